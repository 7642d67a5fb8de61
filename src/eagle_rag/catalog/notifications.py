"""What happened while nobody watched: jobs that ended, and outages."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from eagle_rag.access.readers import readable
from eagle_rag.access.rights import Access, Role
from eagle_rag.catalog.jobs import visible
from eagle_rag.catalog.names import LATEST_NAME
from eagle_rag.db import Condition, Connection, Database
from eagle_rag.db.schema import documents, jobs, knowledge_bases, notifications
from eagle_rag.db.sql import among, columns, now, upsert
from eagle_rag.records import Listing


@dataclass(frozen=True, slots=True)
class Notification:
    id: int
    kind: str  # ingest_complete, ingest_failed, outage, index_lost or backup_incomplete
    job_id: str | None
    message: str
    read: bool
    created_at: float


def add(conn: Connection, news: Sequence[tuple[str, str, str | None]]) -> None:
    """Each is a kind, a message and a job's id. A document's name is looked up when it is read."""
    if rows := [{"kind": kind, "message": text, "job_id": job} for kind, text, job in news]:
        once = upsert(conn, notifications).values(created_at=now()).on_conflict_do_nothing()
        conn.execute(once, rows)


def _message(access: Access) -> sa.ColumnElement[str]:
    """After the name of the oldest document that has the content of the notification's job."""

    def name_of(name: sa.ColumnElement[str], content_id: sa.Column[int]) -> sa.ScalarSelect[str]:
        query = sa.select(name).join_from(documents, jobs, jobs.c.content_id == content_id)
        query = query.where(jobs.c.job_id == notifications.c.job_id, readable(access))
        return query.order_by(documents.c.created_at, documents.c.id).limit(1).scalar_subquery()

    newest = name_of(LATEST_NAME, documents.c.latest_id)
    name = sa.func.coalesce(newest, name_of(documents.c.name, documents.c.content_id))
    return sa.func.coalesce(name + ": ", "") + notifications.c.message


class Notifications:
    def __init__(self, db: Database, access: Access) -> None:
        self._db, self._access = db, access

    def list(
        self,
        *,
        unread: bool = False,
        kind: str | None = None,
        limit: int | None = 100,
        offset: int = 0,
    ) -> Listing[Notification]:
        """The newest first."""
        wanted, message = columns(notifications, Notification), _message(self._access)
        query = sa.select(*(message if column.name == "message" else column for column in wanted))
        query = query.where(self._visible("read"))
        if unread:
            query = query.where(~notifications.c.read)
        if kind:
            query = query.where(notifications.c.kind == kind)
        query = query.order_by(notifications.c.id.desc())
        return self._db.page(query, limit, offset, lambda row: Notification(*row))

    def mark_read(self, ids: Sequence[int] | None = None) -> int:
        """These, or all. Returns how many were unread."""
        self._access.require("write")
        change = notifications.update().filter_by(read=False).where(self._visible("write"))
        if ids is not None:
            change = change.where(among(notifications.c.id, ids))
        with self._db.exclusive() as conn:
            return conn.execute(change.values(read=True)).rowcount

    def _visible(self, role: Role) -> Condition:
        access = self._access
        mine = sa.select(jobs.c.job_id).join(knowledge_bases).where(visible(access))
        mine = mine.where(access.condition(role), jobs.c.job_id == notifications.c.job_id)
        if access.reach(role) is None:  # an outage may come from any knowledge base's jobs
            return notifications.c.job_id.is_(None) | mine.exists()
        return mine.exists()
