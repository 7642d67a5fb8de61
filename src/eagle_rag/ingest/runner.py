"""A job's record, for runbooks."""

from dataclasses import asdict
from typing import Any

from eagle_rag.service import EagleRAG


def get_job_status(job_id: str) -> dict[str, Any]:
    """The job's state, progress, error and log, under the settings in force."""
    with EagleRAG() as rag:
        return asdict(rag.jobs.get(job_id))
