"""Connections, transactions and migrations, on SQLite or PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, ColumnElement, Connection, create_engine, delete, event, make_url, select, tuple_
from sqlalchemy.exc import (
    ArgumentError,
    DataError,
    DBAPIError,
    IntegrityError,
    InterfaceError,
    InternalError,
    OperationalError,
)
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.orm import Session

from msdgr.errors import SetupError
from msdgr_service.store.database.sqlite_log import number_commit, require_own_log
from msdgr_service.store.database.tables import Base

DRIVERS = {"sqlite": "sqlite", "postgresql": "postgresql+psycopg", "postgres": "postgresql+psycopg"}
BUSY_SECONDS, SCRUB_SECONDS = 30, 10
# By default, libpq waits many minutes for a server that has stopped answering.
POSTGRES_TIMEOUTS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "15000"}
# These are set for each transaction that writes, because connection poolers do not pass on a session's.
SET_WRITE_TIMEOUTS = (
    "SELECT set_config('idle_in_transaction_session_timeout', ?, true), set_config('lock_timeout', ?, true)"
)
MIGRATION_LOCK = int.from_bytes(b"msdgr")

DatabaseError = DBAPIError
# The errors of a database that is unreachable, busy, full or read-only. A later try may succeed.
TEMPORARY_ERRORS = (OperationalError, InterfaceError, InternalError, PoolTimeout)
# The errors for a row that repeats an id, or whose values do not fit their columns.
BAD_ROW_ERRORS = (IntegrityError, DataError, OverflowError)


class Database:
    def __init__(self, location: str | Path, connections: int = 8, lock_seconds: float = 10) -> None:
        """Open and migrate the database at a URL, or in an SQLite file.

        PostgreSQL rolls back a write that is idle for `lock_seconds`, so a frozen process loses its locks.
        A write waits twice that long for a lock, and so outlasts a frozen process.
        """
        self._write_timeouts = [f"{round(1000 * seconds)}ms" for seconds in (lock_seconds, 2 * lock_seconds)]
        try:
            url = (
                URL.create("sqlite", database=str(location))
                if isinstance(location, Path)
                else make_url(location)
            )
            url = url.set(drivername=DRIVERS[url.get_backend_name()])
        except (ArgumentError, KeyError, ValueError):
            raise SetupError("The database URL must start with sqlite:/// or postgresql://.") from None
        self._sqlite, self._writers = url.drivername == "sqlite", threading.Lock()
        if not self._sqlite:
            url = url.set(query={**POSTGRES_TIMEOUTS, **url.query})
        elif url.database:
            require_own_log(Path(url.database))
        self._engine = create_engine(
            url,
            pool_size=connections,
            pool_use_lifo=True,  # SQLite drops a connection's cached pages when another one has written.
            pool_pre_ping=not self._sqlite,
            hide_parameters=True,
            # A pooler such as PgBouncer may give each transaction another connection, which lacks the
            # statements that were prepared on the last one.
            connect_args={} if self._sqlite else {"prepare_threshold": None},
        )
        if self._sqlite:
            event.listen(self._engine, "connect", _set_up_sqlite)
            event.listen(self._engine, "begin", _begin_sqlite)
            event.listen(self._engine, "commit", _commit_sqlite)
        self._scrub_stopped_at: int | None = None
        self._writer = self._engine.execution_options(writes=True)
        self._autocommitter = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        self._reader = (
            self._engine
            if self._sqlite
            else self._engine.execution_options(isolation_level="REPEATABLE READ")
        )
        try:
            self._migrate()
        except DBAPIError as error:
            raise SetupError(f"The database cannot be opened: {error.orig}") from None
        except CommandError as error:
            raise SetupError(f"A newer msdgr wrote this database. Upgrade msdgr. ({error})") from None

    @property
    def kind(self) -> str:
        return self._engine.name

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option(
            "script_location", str(Path(__file__).parent / "migrations").replace("%", "%%")
        )
        with self._writer.begin() as connection:
            if not self._sqlite:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """Open a session in which all queries see the same state of the database."""
        with Session(self._reader) as session:
            yield session

    def rows(self, statement: str, *values: object) -> list[Any]:
        """Run one query as `rows_of` does. That is much faster than opening a session for it."""
        with self._engine.connect() as connection:
            return _rows(connection, statement, values)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """Open a session that commits when the block ends, and rolls back on an error."""
        with self._write_lock(), Session(self._writer) as session, session.begin():
            if self._sqlite:
                session.connection()  # This waits for the write lock, so that callers can time that wait.
            else:
                rows_of(session, SET_WRITE_TIMEOUTS, *self._write_timeouts)
            yield session

    @contextmanager
    def autocommitting(self) -> Iterator[Session]:
        """Open a session for writes that need no transaction around them.

        PostgreSQL commits each statement by itself, so a process that freezes in between holds no lock.
        """
        with self.writing() if self._sqlite else Session(self._autocommitter) as session:
            yield session

    @contextmanager
    def _write_lock(self) -> Iterator[None]:
        """Let one thread at a time write to SQLite. This is faster than SQLite's sleeping and retrying."""
        if not self._sqlite:
            yield
            return
        if not self._writers.acquire(timeout=BUSY_SECONDS):
            raise TimeoutError("the database is locked")
        try:
            yield
        finally:
            self._writers.release()

    def reuse_log(self) -> None:
        """Let SQLite write its log from the start again, so that it needs no more room on the disk."""
        if self._sqlite:
            with self._engine.connect() as connection, _driver_of(connection) as driver:
                driver.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def scrub(self, timeout: float = SCRUB_SECONDS) -> bool:
        """Empty SQLite's write-ahead log, which still holds the old pages after a delete.

        Return False if a long read, such as an export, needs those pages for longer than `timeout`
        seconds. While that read goes on, later calls return False at once, and block no writer.
        """
        if not self._sqlite:
            return True
        deadline = time.monotonic() + timeout
        with self._engine.connect() as connection:
            cursor = connection.connection.cursor()
            # A passive checkpoint waits for nobody. It copies the log as far as the oldest reader allows.
            _, frames, copied = cursor.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            if copied < frames and copied == self._scrub_stopped_at:
                return False
            self._scrub_stopped_at = None
            # This checkpoint blocks writers while it waits for readers, so each wait is kept short.
            cursor.execute("PRAGMA busy_timeout=50")
            try:
                # The first column is 1 if a reader or another checkpoint was in the way.
                while cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    if time.monotonic() > deadline:
                        self._scrub_stopped_at = copied
                        return False
                    time.sleep(0.05)
            finally:
                cursor.execute(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")
        return True

    def close(self) -> None:
        self._engine.dispose()


def rows_of(session: Session, statement: str, *values: object) -> list[Any]:
    """Run plain SQL, and return its rows. Write `?` for each value. It must work on both databases.

    This is for the few statements that every call runs, where SQLAlchemy would take longer than the
    query.
    """
    return _rows(session.connection(), statement, values)


def _rows(connection: Connection, statement: str, values: tuple[object, ...]) -> list[Any]:
    driver, cursor = connection.dialect.loaded_dbapi, connection.connection.cursor()
    statement = statement if connection.dialect.name == "sqlite" else statement.replace("?", "%s")
    try:
        cursor.execute(statement, values)
        return list(cursor.fetchall()) if cursor.description else []
    except driver.Error as error:
        raise DBAPIError.instance(statement, None, error, driver.Error) from None
    finally:
        cursor.close()


def insert_if_absent(session: Session, table: type[Base], **values: object) -> bool:
    """Insert the row unless it exists, and return whether it is new. Replicas may do this at once."""
    names, marks = ",".join(f'"{name}"' for name in values), ",".join("?" * len(values))
    statement = f"INSERT INTO {table.__tablename__} ({names}) VALUES ({marks}) ON CONFLICT DO NOTHING"
    return bool(rows_of(session, f"{statement} RETURNING 1", *values.values()))


def delete_some(session: Session, table: type[Base], limit: int, *where: ColumnElement[bool]) -> int:
    """Delete up to `limit` of the rows that meet the conditions, and return how many there were."""
    key = list(table.__table__.primary_key)
    chosen = select(*key).where(*where).limit(limit).correlate(None)
    return session.connection().execute(delete(table).where(tuple_(*key).in_(chosen))).rowcount


def _set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # The driver would not begin a transaction for reads.
    pragmas = (
        f"busy_timeout={BUSY_SECONDS * 1000}", "journal_mode=WAL", "synchronous=FULL",
        "secure_delete=ON", "foreign_keys=ON",
    )  # fmt: skip
    for pragma in pragmas:
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    # Writers lock at the start. Locking later fails at once if another transaction wrote meanwhile.
    writes = connection.get_execution_options().get("writes")
    with _driver_of(connection) as driver:
        driver.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
        connection.info["changes"] = driver.total_changes


def _commit_sqlite(connection: Connection) -> None:
    with _driver_of(connection) as driver:
        if driver.total_changes != connection.info["changes"]:
            number_commit(driver)


@contextmanager
def _driver_of(connection: Connection) -> Iterator[sqlite3.Connection]:
    """Yield SQLite's own connection, and raise its errors as SQLAlchemy would."""
    try:
        yield cast(sqlite3.Connection, connection.connection.driver_connection)
    except sqlite3.Error as error:
        raise DBAPIError.instance(None, None, error, sqlite3.Error) from None
