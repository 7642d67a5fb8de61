"""How far the unfinished ingests of all documents are."""

from typing import NamedTuple

import sqlalchemy as sa

from eagle_rag.db import Database
from eagle_rag.db.schema import contents, documents, jobs
from eagle_rag.db.sql import now
from eagle_rag.tasks.state import UNFINISHED


class InWork(NamedTuple):
    """A document, with one of its unfinished jobs."""

    id: str
    searchable: bool
    chunks: int
    size: int
    scans: int  # pages that wait for OCR
    kind: str
    step: str
    done: int
    total: int
    parked_on: str | None
    error_message: str
    later: bool  # it waits, but is not due


_IN_WORK = (
    sa.select(documents.c.id, *contents.c["searchable", "chunks", "size"])
    .add_columns(sa.func.json_array_length(contents.c.unread_pages))
    .add_columns(*jobs.c["kind", "step", "done", "total", "parked_on", "error_message"])
    .add_columns(jobs.c.due_at > now())
    .select_from(jobs)
    .join(contents, contents.c.id == jobs.c.content_id)
    .join(documents, documents.c.latest_id == contents.c.id)
    .where(jobs.c.state.in_(UNFINISHED))
)


def in_work(db: Database, document_ids: set[str], unsearchable: bool = False) -> list[InWork]:
    query = _IN_WORK.where(~contents.c.searchable) if unsearchable else _IN_WORK
    return [InWork(*row) for row in db.execute(query) if row[0] in document_ids]


def parked(db: Database, document_ids: set[str]) -> dict[str, str]:
    """By document, the outage that it waits for."""
    rows = db.execute(_IN_WORK.where(jobs.c.parked_on.is_not(None)))
    return {row.id: row.error_message for row in rows if row.id in document_ids}
