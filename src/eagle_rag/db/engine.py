"""Connections and transactions."""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import sqlalchemy as sa

from eagle_rag.db import upgrade
from eagle_rag.errors import BadRequest, BadSetting, Unavailable

_CATALOGUE_LOCK = 0xEA61E
_ROOM = 4 << 20  # bytes; with less, SQLite's next transaction may not fit
_FULL_SECONDS = 3


def after_commit(conn: sa.Connection, action: Callable[[], None]) -> None:
    """Run `action` once the present `Database.write` has committed."""
    conn.info["after_commit"].append(action)


class Database:
    """Connects on first use, and again after a fork."""

    def __init__(
        self, url: str | None, home: Path, patience: float = 15, timeout: float = 60
    ) -> None:
        """A transaction may idle for `patience` seconds, and a statement take `timeout`."""
        self.url, self._given, self._home = _complete(url, home), url, home
        self.embedded = self.url.get_backend_name() == "sqlite"
        self._patience, self._timeout = patience, timeout
        self._engine: sa.Engine | None = None
        self._pid, self._checked, self._full_until = 0, False, 0.0
        # Threads queue here instead of in SQLite's busy handler, which sleeps.
        self._opening, self._writing = threading.Lock(), threading.Lock()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection on which each statement sees the latest commit."""
        with _translated(), self._open().connect() as conn:
            yield conn if self.embedded else conn.execution_options(isolation_level="AUTOCOMMIT")

    @contextmanager
    def write(self, exclusive: bool = False) -> Iterator[sa.Connection]:
        """A transaction.

        Those that change documents, or end jobs, are `exclusive`: they run one at a time, as all
        do on SQLite, so they can neither deadlock nor miss each other's changes. Keep them short.
        """
        actions: list[Callable[[], None]] = []
        turn = self._writing if self.embedded else nullcontext()
        with self._noting_a_full_disk(), _translated(), turn, self._open().begin() as conn:
            conn.info["after_commit"] = actions
            if self.embedded:
                conn.exec_driver_sql("BEGIN IMMEDIATE")
            elif exclusive:
                conn.execute(sa.select(sa.func.pg_advisory_xact_lock(_CATALOGUE_LOCK)))
            yield conn
        for action in actions:
            action()

    def migrate(self) -> None:
        """Bring the tables up to date. Safe to repeat."""
        patient = Database(self._given, self._home, self._patience, timeout=86_400)
        with _translated(), closing(patient):
            patient._open(migrate=True)

    def probe(self) -> None:
        with self.read() as conn:
            conn.execute(sa.select(1))
        cramped = self.embedded and shutil.disk_usage(str(self.url.database)).free < _ROOM
        if cramped or time.monotonic() < self._full_until:
            raise Unavailable("database", "Its disk is full. Free some space.", certain=True)

    def evict_frozen(self) -> None:
        """End the sessions that have stopped in mid-statement while others wait for their locks."""
        if not self.embedded:
            from eagle_rag.db import postgres

            with self.read() as conn:
                conn.execute(postgres.EVICT_FROZEN, {"seconds": self._patience})

    def close(self) -> None:
        if self._engine and self._pid == os.getpid():
            self._engine.dispose()

    @contextmanager
    def _noting_a_full_disk(self) -> Iterator[None]:
        """Reads go on when it is full, so only a failed write can tell the probe."""
        try:
            yield
        except Unavailable as error:
            if error.part == "database" and "No space left" in error.reason:
                self._full_until = time.monotonic() + _FULL_SECONDS
            raise

    def _open(self, migrate: bool = False) -> sa.Engine:
        with self._opening:
            if self._engine is None or self._pid != os.getpid():
                if self._engine:
                    self._engine.dispose(close=False)  # those sockets are the parent's
                self._engine, self._pid = self._create_engine(), os.getpid()
        if not self._checked:
            upgrade.ensure_current(self._engine, migrate=migrate or self.embedded)
            self._checked = True
        return self._engine

    def _create_engine(self) -> sa.Engine:
        if self.embedded:
            if sqlite3.sqlite_version_info < (3, 35):  # for RETURNING
                found = f"This Python has SQLite {sqlite3.sqlite_version}"
                raise BadSetting(f"{found}; Eagle-RAG needs 3.35. Install a newer Python.")
            Path(str(self.url.database)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            engine = sa.create_engine(
                self.url,
                connect_args={"timeout": 60, "isolation_level": None},
                max_overflow=-1,
                hide_parameters=True,
            )
            sa.event.listen(engine, "connect", _set_up_sqlite)
            return engine
        try:
            from eagle_rag.db import postgres
        except ImportError:
            raise BadSetting("PostgreSQL needs the `cluster` extra of eagle-rag.") from None
        return postgres.create_engine(self.url, self._patience, self._timeout)


def _complete(url: str | None, home: Path) -> sa.URL:
    if url is None:
        return sa.URL.create("sqlite", database=str(home / "eagle.db"))
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        parsed = None
    if parsed is None or parsed.get_backend_name() not in ("postgres", "postgresql"):
        raise BadSetting("database.url must look like postgresql://user:password@host/name.")
    return parsed.set(drivername="postgresql+psycopg")


def _set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.create_function("lower", 1, _lower, deterministic=True)  # its own knows only ASCII
    # FULL, because an acknowledged upload must survive a power cut.
    connection.executescript(
        "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
        "PRAGMA cache_size = -16000; PRAGMA journal_size_limit = 16000000"
    )


def _lower(value: str | None) -> str | None:
    return value.lower() if isinstance(value, str) else value


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (sa.exc.DataError, UnicodeEncodeError, OverflowError) as error:
        raise BadRequest("A value holds a character or a number that cannot be stored.") from error
    except (sa.exc.IntegrityError, sa.exc.ProgrammingError):
        raise
    except sa.exc.DBAPIError as error:
        raise Unavailable("database", str(error.orig).partition("\n")[0]) from error
    except sa.exc.TimeoutError as error:
        raise Unavailable("database", "all connections are busy") from error
