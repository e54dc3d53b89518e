"""Makes sure that SQLite's write-ahead log belongs to the database file beside it.

After a crash the log stays on disk. If a backup is then copied over the database file, SQLite applies the
log to the backup, and corrupts it. SQLite has no check for this. So every commit here is numbered, in the
field `user_version` of the first page. The database file must have the number of a commit in its log, or
of the commit just before those.
"""

import sqlite3
import struct
from contextlib import closing
from pathlib import Path
from typing import IO, NamedTuple

from msdgr.errors import SetupError

NUMBERS = 2**31
# The layouts are those of https://sqlite.org/fileformat2.html.
LOG_HEADER = struct.Struct(">8xI4x8s8x")  # the size of a page, and the salt
FRAME_HEADER = struct.Struct(">I4x8s8x")  # the number of a page, and the salt
FIRST_PAGE = struct.Struct(">40xi16xi")


class _Versions(NamedTuple):
    schema: int  # A backup starts this again from 1.
    commit: int


def number_commit(connection: sqlite3.Connection) -> None:
    """Give the open transaction the next number."""
    (last,) = connection.execute("PRAGMA user_version").fetchone()
    connection.execute(f"PRAGMA user_version = {(last + 1) % NUMBERS}")


def require_own_log(file: Path) -> None:
    """Raise an error if the log was written for another state of the database file. Neither is changed."""
    file = file.resolve()
    try:
        with open(f"{file}-wal", "rb", buffering=0) as log:
            header = log.read(LOG_HEADER.size)
            stored, logged = _in_database_file(file), _in_log(log, header)
            log.seek(0)
            if log.read(LOG_HEADER.size) != header:
                return  # A running server has started the log again meanwhile.
    except (FileNotFoundError, sqlite3.Error):
        return  # There is no log, or SQLite itself will report what is wrong with the file.
    if not logged or not logged[0].commit:
        return  # Older releases did not number their commits.
    # The first commit may repeat the file's number, if another program made it.
    if stored not in logged and (logged[0].commit - stored.commit) % NUMBERS > 1:
        raise SetupError(
            f"{file} was replaced, but the log of the earlier database is still beside it, and would "
            f"corrupt it. Nothing was changed. To use this file, stop every msdgr that has it open, move "
            f"{file.name}-wal and {file.name}-shm out of the folder, and run msdgr restore with the latest "
            "erasures file. Then start the server."
        )


def _in_database_file(file: Path) -> _Versions:
    # `immutable` ignores the log. Python's `open` would do too, but closing it drops this process's locks.
    with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1&mode=ro", uri=True)) as connection:
        connection.execute("PRAGMA writable_schema = ON")  # This accepts a half-finished checkpoint.
        names = ("schema_version", "user_version")
        return _Versions(*(connection.execute(f"PRAGMA {name}").fetchone()[0] for name in names))


def _in_log(log: IO[bytes], header: bytes) -> list[_Versions]:
    """Return the versions in each copy of the first page, oldest first."""
    if len(header) < LOG_HEADER.size:
        return []
    (page_size, salt), found = LOG_HEADER.unpack(header), []
    while len(frame := log.read(FRAME_HEADER.size + page_size)) == FRAME_HEADER.size + page_size:
        page, frame_salt = FRAME_HEADER.unpack_from(frame)
        if frame_salt != salt:
            break  # The rest is left over from an earlier use of the file.
        if page == 1:
            found.append(_Versions(*FIRST_PAGE.unpack_from(frame, FRAME_HEADER.size)))
    return found
