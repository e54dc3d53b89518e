"""Writes files that contain secrets."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def private_file(path: Path) -> Iterator[IO[bytes]]:
    """Write or replace a file that only its owner can read. It appears only when complete and on disk.

    On Linux a new file has no name until then, so even a killed process leaves nothing behind.
    """
    writing = _renamed_at_the_end(path)
    if not path.exists():  # A link cannot replace a file.
        with suppress(AttributeError, OSError):  # This is not Linux, or it is a file system such as NFS.
            writing = _named_at_the_end(os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o600), path)
    with writing as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def _named_at_the_end(descriptor: int, path: Path) -> Iterator[IO[bytes]]:
    with open(descriptor, "wb") as file:
        yield file
        # Python follows the link in /proc only if it gets a folder's descriptor, which Linux ignores here.
        os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)


@contextmanager
def _renamed_at_the_end(path: Path) -> Iterator[IO[bytes]]:
    descriptor, partial = tempfile.mkstemp(".partial", f"{path.name}.", path.parent)
    try:
        with open(descriptor, "wb") as file:
            yield file
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)
