"""What happened while nobody watched: jobs that ended, and outages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from eagle_rag.access.readers import readable
from eagle_rag.access.rights import Access
from eagle_rag.catalog.jobs import visible
from eagle_rag.catalog.names import LATEST_NAME
from eagle_rag.db import Condition, Connection, Database
from eagle_rag.db.schema import documents, jobs, knowledge_bases, notifications, read_marks
from eagle_rag.db.sql import among, columns, now, upsert
from eagle_rag.records import Listing


@dataclass(frozen=True, slots=True)
class Notification:
    id: int
    # ingest_complete, ingest_failed, source_failed, outage, outage_ended, index_lost or
    # backup_incomplete
    kind: str
    job_id: str | None
    message: str
    read: bool  # by this caller
    created_at: float


def add(conn: Connection, news: Sequence[tuple[str, str, str | None]]) -> None:
    """Each is a kind, a message and a job's id. A document's name is looked up when it is read."""
    if rows := [{"kind": kind, "message": text, "job_id": job} for kind, text, job in news]:
        for kind in {kind for kind, _, _ in news} - {"ingest_complete"}:
            # A job that fails again is news again.
            again = among(notifications.c.job_id, [job for k, _, job in news if k == kind and job])
            conn.execute(notifications.delete().filter_by(kind=kind).where(again))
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
        kind: str | Sequence[str] | None = None,
        limit: int | None = 100,
        offset: int = 0,
    ) -> Listing[Notification]:
        """The newest first."""
        made: dict[str, sa.ColumnElement[Any]] = {
            "message": _message(self._access),
            "read": self._is_read(),
        }
        wanted = (made.get(column.name, column) for column in columns(notifications, Notification))
        query = sa.select(*wanted).where(self._visible())
        if unread:
            query = query.where(~self._is_read())
        if kind:
            query = query.where(notifications.c.kind.in_([kind] if isinstance(kind, str) else kind))
        query = query.order_by(notifications.c.id.desc())
        return self._db.page(query, limit, offset, lambda row: Notification(*row))

    def mark_read(self, ids: Sequence[int] | None = None) -> int:
        """These, or all, for this caller alone. Returns how many were unread."""
        unread = sa.select(notifications.c.id, sa.literal(self._access.caller.id))
        unread = unread.where(self._visible(), ~self._is_read())
        if ids is not None:
            unread = unread.where(among(notifications.c.id, ids))
        marks = read_marks.insert().from_select(["notification_id", "caller"], unread)
        with self._db.exclusive() as conn:
            return len(conn.execute(marks.returning(read_marks.c.notification_id)).all())

    def _is_read(self) -> Condition:
        mark = sa.exists().where(read_marks.c.notification_id == notifications.c.id)
        return notifications.c.read | mark.where(read_marks.c.caller == self._access.caller.id)

    def _visible(self) -> Condition:
        mine = sa.select(jobs.c.job_id).join(knowledge_bases).where(visible(self._access))
        mine = mine.where(jobs.c.job_id == notifications.c.job_id)
        if self._access.sees_all:  # an outage may come from any knowledge base's jobs
            return notifications.c.job_id.is_(None) | mine.exists()
        return mine.exists()
