"""Loads the master key from the environment, or else from a file in the data folder.

During a rotation there are two keys. The one that decrypts the database is the one in use.
"""

import base64
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from msdgr.errors import SetupError
from msdgr_service.common.files import private_file

KEY_BYTES = 32


@dataclass(frozen=True)
class MasterKeys:
    file: Path
    given: str | None = field(default=None, repr=False)
    given_next: str | None = field(default=None, repr=False)

    @property
    def _next_file(self) -> Path:
        return self.file.with_name(self.file.name + ".next")

    def load(self) -> list[bytes]:
        """Return the current key and the next key, as far as they exist."""
        texts = [text for text in (self.given, self.given_next) if text]
        # The next key's file is read first, because a rotation renames it to the current key's.
        for path in () if self.given else (self._next_file, self.file):
            with suppress(FileNotFoundError):
                texts.append(path.read_text())
        return list(map(_parse, texts))

    def make_first(self) -> None:
        _write(self.file, secrets.token_bytes(KEY_BYTES))

    def next(self) -> bytes:
        """Return the key to rotate to. A generated key is saved to disk before it is used."""
        if self.given and not self.given_next:
            raise SetupError("Set MSDGR_NEXT_MASTER_KEY to the new key, here and on every server.")
        if self.given_next:
            return _parse(self.given_next)
        if not self._next_file.exists():
            _write(self._next_file, secrets.token_bytes(KEY_BYTES))
        return _parse(self._next_file.read_text())

    def advance(self) -> Path | None:
        """Make the next key the current one. Return the file with the old key, which older backups need."""
        if self.given_next:
            return None
        old = self.file.with_name(f"{self.file.name}.until-{datetime.now(UTC):%Y%m%dT%H%M%S%f}")
        _write(old, _parse(self.file.read_text()))
        self._next_file.replace(self.file)
        return old


def _parse(text: str) -> bytes:
    try:
        key = base64.b64decode(text.strip(), validate=True)
    except ValueError:
        key = b""
    if len(key) != KEY_BYTES:
        raise SetupError("The master key must be 32 bytes in base64. `openssl rand -base64 32` makes one.")
    return key


def _write(path: Path, key: bytes) -> None:
    with private_file(path) as file:
        file.write(base64.b64encode(key) + b"\n")
