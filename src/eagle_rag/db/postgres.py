"""Connections to PostgreSQL on which neither a hung server nor a frozen client blocks for ever."""

from typing import Any

import psycopg
import sqlalchemy as sa

_CONNECT_SECONDS, _PING_SECONDS = 3, 2
_KEPT = 4  # idle connections

# The server's own limit on idle transactions misses a client that froze while sending a statement.
EVICT_FROZEN = sa.text(
    """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
      AND application_name = 'eagle-rag' AND wait_event IN ('ClientRead', 'ClientWrite')
      AND state = 'active' AND query_start < now() - make_interval(secs => :seconds)
      AND (backend_xid IS NOT NULL OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory'))
    """
)
IS_NEW = sa.text("SELECT reltuples < 2000 FROM pg_class WHERE oid = 'documents'::regclass")
ANALYSE = sa.text("ANALYZE (SKIP_LOCKED) documents, facets, contents, task_audit")


class _Connection(psycopg.Connection[Any]):
    """libpq has no limit on a reply, and TCP's sees nothing wrong with a server that is frozen."""

    seconds: float = _CONNECT_SECONDS

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.seconds)
        except psycopg.OperationalError as error:
            if self.pgconn.transaction_status == psycopg.pq.TransactionStatus.ACTIVE and (
                not error.sqlstate and not self.broken
            ):
                self.close()
                raise psycopg.OperationalError("PostgreSQL did not answer in time.") from error
            raise


def create_engine(url: sa.URL, patience: float, timeout: float, connections: int) -> sa.Engine:
    usual = {"connect_timeout": _CONNECT_SECONDS, "application_name": "eagle-rag"}
    engine = sa.create_engine(
        url,
        connect_args={name: value for name, value in usual.items() if name not in url.query},
        pool_size=min(connections, _KEPT),
        max_overflow=max(connections - _KEPT, 0),
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: Any, _record: Any, arguments: Any, options: Any) -> _Connection:
        connection = _Connection.connect(*arguments, **options)
        connection.seconds = timeout
        # Otherwise a frozen worker would hold its locks for ever.
        connection.execute(f"SET idle_in_transaction_session_timeout = {int(patience * 1000)}")
        # A plan cached while a table was small would go on scanning it during a big first ingest.
        connection.execute("SET plan_cache_mode = force_custom_plan")
        connection.commit()
        return connection

    @sa.event.listens_for(engine, "checkout")
    def ping(connection: _Connection, *_: Any) -> None:
        """Like `pool_pre_ping`, but quick to give up: a new connection costs little."""
        connection.seconds = min(timeout, _PING_SECONDS)
        try:
            engine.dialect.do_ping(connection)  # type: ignore[arg-type]
        except psycopg.Error as error:
            raise sa.exc.InvalidatePoolError from error
        finally:
            connection.seconds = timeout

    return engine
