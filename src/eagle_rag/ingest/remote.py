"""Keep the ledger in step with Knowhere's own jobs."""

from collections.abc import Sequence

import sqlalchemy as sa

from eagle_rag.db import among
from eagle_rag.db.schema import jobs
from eagle_rag.parsing.knowhere.errors import FAILED


def forget_failed(conn: sa.Connection, job_ids: Sequence[str]) -> None:
    """Drop the id of a remote job that failed, so that a retry sends the file again."""
    failed = jobs.update().where(among(jobs.c.job_id, job_ids), jobs.c.error_code == FAILED)
    conn.execute(failed.values(cursor=None))
