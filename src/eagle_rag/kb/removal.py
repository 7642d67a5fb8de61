"""The job that takes a deleted knowledge base off the disk."""

import sqlalchemy as sa

from eagle_rag.catalog.contents import DELETED, retire
from eagle_rag.db.schema import contents, jobs
from eagle_rag.kb.phases import More, Slice

_SLICE = 1000


def _retire_contents(job: Slice) -> More | None:
    left = sa.select(contents.c.id).where(
        contents.c.kb_id == job.base.id, contents.c.status != DELETED
    )
    with job.fenced() as conn:
        ids = conn.scalars(left.limit(_SLICE)).all()
        retire(job.parts.ledger, conn, ids)
        rest = conn.execute(sa.select(sa.func.count()).select_from(left.subquery())).scalar_one()
    done = job.last.done + len(ids)
    return More(None, done, done + rest) if rest else None


def _await_purges(job: Slice) -> More | None:
    return job.after(jobs.c.kind == "purge", jobs.c.kb_id == job.base.id)


PHASES = (_retire_contents, _await_purges)
