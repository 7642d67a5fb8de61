"""What happened while nobody watched: jobs that ended, and outages."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import sqlalchemy as sa

from eagle_rag.catalog.bases import Access
from eagle_rag.catalog.documents import page
from eagle_rag.db import Database, among
from eagle_rag.db.schema import jobs, knowledge_bases, notifications
from eagle_rag.records import Listing


@dataclass(frozen=True, slots=True)
class Notification:
    id: int
    kind: str  # ingest_complete, ingest_failed or outage
    job_id: str | None
    message: str
    read: bool
    created_at: float


class Notifications:
    def __init__(self, db: Database, access: Access) -> None:
        self._db = db
        mine = sa.select(jobs.c.job_id).join(knowledge_bases).where(access.condition())
        self._visible: sa.ColumnElement[bool] = mine.where(
            jobs.c.job_id == notifications.c.job_id
        ).exists()
        if access.kb_names is None:  # an outage may come from any knowledge base's jobs
            self._visible = notifications.c.job_id.is_(None) | self._visible

    def list(
        self,
        *,
        unread: bool = False,
        kind: str | None = None,
        limit: int | None = 100,
        offset: int = 0,
    ) -> Listing[Notification]:
        """The newest first."""
        columns = (notifications.c[item.name] for item in fields(Notification))
        query = sa.select(*columns).where(self._visible)
        if unread:
            query = query.filter_by(read=False)
        if kind:
            query = query.filter_by(kind=kind)
        with self._db.read() as conn:
            rows, total = page(conn, query, [notifications.c.id.desc()], limit, offset)
        return Listing([Notification(*row) for row in rows], total)

    def mark_read(self, ids: Sequence[int] | None = None) -> int:
        """These, or all. Returns how many were unread."""
        change = notifications.update().filter_by(read=False).where(self._visible)
        if ids is not None:
            change = change.where(among(notifications.c.id, ids))
        with self._db.write(exclusive=True) as conn:
            return conn.execute(change.values(read=True)).rowcount
