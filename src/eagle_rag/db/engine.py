"""Connections and transactions."""

import copy
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NewType, TypeVar, cast

import sqlalchemy as sa

from eagle_rag import disk
from eagle_rag.db import upgrade
from eagle_rag.db.sql import AnyRow, AnySelect, now
from eagle_rag.errors import BadRequest, BadSetting, Unavailable
from eagle_rag.records import Listing

T = TypeVar("T")
_CATALOGUE_LOCK = 0xEA61E
_FULL = "Its disk is full. Free some space."
_FULL_SECONDS = 3
_GONE = "Its file was deleted or moved. Put it back, or run `eagle-rag restore FILE`."
_DAMAGED = "Move eagle.db, eagle.db-wal and eagle.db-shm away, and run `eagle-rag restore FILE`."

Exclusive = NewType("Exclusive", sa.Connection)
"""A transaction that may change documents and end jobs. Those of one knowledge base run one at a
time, as all do on SQLite, so they can neither deadlock nor miss each other's changes."""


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
        # Raises if this database must not be used. It is given a copy that has no guard.
        self.guard: Callable[[Database], None] | None = None
        self.connections = 20  # the most to PostgreSQL; set it before the first use
        self._engine: sa.Engine | None = None
        self._inode: int | None = None
        self._pid, self._checked, self._allowed, self._full_until = 0, False, False, 0.0
        # Threads queue here instead of in SQLite's busy handler, which sleeps.
        self._opening, self._writing = threading.Lock(), threading.Lock()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection on which each statement sees the latest commit."""
        with self._translated(), self._open().connect() as conn:
            yield conn if self.embedded else conn.execution_options(isolation_level="AUTOCOMMIT")

    def execute(self, query: AnySelect, given: Any = None) -> sa.Result[*tuple[Any, ...]]:
        """Run one query, on a connection of its own."""
        with self.read() as conn:
            return conn.execute(query, given).freeze()()

    def scalar(self, query: AnySelect) -> Any:
        return self.execute(query).scalar()

    def scalars(self, query: AnySelect) -> sa.ScalarResult[Any]:
        return self.execute(query).scalars()

    def page(
        self, query: AnySelect, limit: int | None, offset: int, make: Callable[[AnyRow], T]
    ) -> Listing[T]:
        """Some of an ordered query's rows, and the number of all."""
        total = self.scalar(sa.select(sa.func.count()).select_from(query.order_by(None).subquery()))
        return Listing(list(map(make, self.execute(query.limit(limit).offset(offset)))), total)

    def time(self) -> float:
        return float(self.scalar(sa.select(now())))

    def exclusive(self, kb_id: int | None = None) -> AbstractContextManager[Exclusive]:
        """Without `kb_id` it may change anything, and all others wait for it. Keep it short.

        With one, it must keep to that knowledge base's rows, and delete no document or vector.
        """
        return cast(AbstractContextManager[Exclusive], self.write(True, kb_id))

    @contextmanager
    def write(self, exclusive: bool = False, kb_id: int | None = None) -> Iterator[sa.Connection]:
        actions: list[Callable[[], None]] = []
        turn = self._writing if self.embedded else nullcontext()
        with self._translated():
            engine = self._open()  # outside the turn, as the guard may write
            with turn, engine.begin() as conn:
                conn.info.update(after_commit=actions, exclusive=exclusive)
                if self.embedded:
                    conn.exec_driver_sql("BEGIN IMMEDIATE")
                elif exclusive:
                    conn.exec_driver_sql(_locking(kb_id))
                yield conn
        for action in actions:
            action()

    def migrate(self) -> None:
        """Bring the tables up to date. Safe to repeat."""
        patient = Database(self._given, self._home, self._patience, timeout=86_400)
        with self._translated(), closing(patient):
            patient._connect(migrate=True)

    def unguarded(self) -> "Database":
        """The same connections, for those who check or mend what the guard objects to."""
        with self._translated():
            self._connect()
        twin = copy.copy(self)
        twin.guard = None
        return twin

    def exists(self) -> bool:
        """Whether there is anything to open. Opening an embedded database makes it."""
        return not self.embedded or Path(str(self.url.database)).exists()

    def probe(self) -> None:
        self.execute(sa.select(1))
        try:
            if self.guard:  # again, as the database may have been swapped
                self.guard(self.unguarded())
        except BadSetting:
            self._allowed = False
            raise
        if self._is_full() or time.monotonic() < self._full_until:
            raise Unavailable("database", _FULL, certain=True)

    def is_sound(self) -> bool:
        """Whether the embedded database's file passes SQLite's own check."""
        with self.read() as conn:
            return conn.exec_driver_sql("PRAGMA quick_check(1)").scalar() == "ok"

    def analyse_if_new(self) -> None:
        """Until autovacuum has seen a table, PostgreSQL scans it for any long list of keys."""
        if not self.embedded:
            from eagle_rag.db import postgres

            with self.read() as conn:
                if conn.scalar(postgres.IS_NEW):
                    conn.execute(postgres.ANALYSE)

    def evict_frozen(self) -> None:
        """End the sessions that have stopped in mid-statement while others wait for their locks."""
        if not self.embedded:
            from eagle_rag.db import postgres

            with self.read() as conn:
                conn.execute(postgres.EVICT_FROZEN, {"seconds": self._patience})

    def close(self) -> None:
        if self._engine and self._pid == os.getpid():
            self._engine.dispose()

    def _is_full(self) -> bool:
        return self.embedded and disk.is_full(Path(str(self.url.database)).parent)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DataError, UnicodeEncodeError, OverflowError) as error:
            message = "A value holds a character or a number that cannot be stored."
            raise BadRequest(message) from error
        except (sa.exc.IntegrityError, sa.exc.ProgrammingError):
            raise
        except sa.exc.DBAPIError as error:
            reason = str(error.orig).partition("\n")[0]
            if "No space left" in reason:  # reads go on, so only this can tell the probe
                self._full_until = time.monotonic() + _FULL_SECONDS
            if self._is_full():  # SQLite may say no more than "disk I/O error"
                raise Unavailable("database", _FULL, certain=True) from error
            if getattr(error.orig, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                reason = f"its file is damaged ({reason}). {_DAMAGED}"
            raise Unavailable("database", reason) from error
        except sa.exc.TimeoutError as error:
            raise Unavailable("database", "all connections are busy") from error

    def _open(self) -> sa.Engine:
        engine = self._connect()
        if self.guard and not self._allowed:
            self.guard(self.unguarded())
            self._allowed = True
        return engine

    def _connect(self, migrate: bool = False) -> sa.Engine:
        with self._opening:
            if self._engine is None or self._pid != os.getpid():
                if self._engine:
                    self._engine.dispose(close=False)  # those sockets are the parent's
                self._engine, self._pid = self._create_engine(), os.getpid()
                self._inode = self._present_inode()
            elif self._inode != (inode := self._present_inode()):
                # Open connections would go on writing to a file that was deleted or replaced.
                self._engine.dispose()
                self._inode = 0  # the next file may get the same number
                if inode is None:
                    raise Unavailable("database", _GONE, certain=True)
                self._inode, self._checked, self._allowed = inode, False, False
        if not self._checked:
            upgrade.ensure_current(self._engine, migrate=migrate or self.embedded)
            self._checked = True
        return self._engine

    def _present_inode(self) -> int | None:
        try:
            return os.stat(str(self.url.database)).st_ino if self.embedded else None  # noqa: PTH116
        except OSError:
            return None

    def _create_engine(self) -> sa.Engine:
        if self.embedded:
            if sqlite3.sqlite_version_info < (3, 35):  # for RETURNING
                found = f"This Python has SQLite {sqlite3.sqlite_version}"
                raise BadSetting(f"{found}; Eagle-RAG needs 3.35. Install a newer Python.")
            path = Path(str(self.url.database))
            disk.make_private_folder(path.parent)
            disk.touch_private(path)  # its log gets the same rights
            engine = sa.create_engine(
                self.url,
                connect_args={"timeout": 60, "isolation_level": None},
                max_overflow=-1,
                pool_use_lifo=True,  # each connection has a cache of its own
                hide_parameters=True,
            )
            sa.event.listen(engine, "connect", _set_up_sqlite)
            return engine
        try:
            from eagle_rag.db import postgres
        except ImportError:
            raise BadSetting("PostgreSQL needs the `cluster` extra of eagle-rag.") from None
        return postgres.create_engine(self.url, self._patience, self._timeout, self.connections)


Reader = Database | sa.Connection
"""What a query runs on: the database, or a transaction whose own changes it must see."""


def _locking(kb_id: int | None) -> str:
    if kb_id is None:
        return f"SELECT pg_advisory_xact_lock({_CATALOGUE_LOCK})"
    own = (_CATALOGUE_LOCK << 32) + kb_id
    return f"SELECT pg_advisory_xact_lock_shared({_CATALOGUE_LOCK}), pg_advisory_xact_lock({own})"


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
