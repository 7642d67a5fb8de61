"""The kinds of job. `ingest.pipeline` and `upkeep.jobs` say which steps each one takes."""

from collections.abc import Mapping
from typing import Any

INGEST, VISUAL = READING = ("ingest", "visual")  # a content's status is derived from these
# The last two index a content's names again. UNLABEL also makes a compaction due, for the old name.
PURGE, LABEL, UNLABEL = CLEANUP = ("purge", "label", "unlabel")
DELETE, REBUILD, DROP_MODEL = "delete", "rebuild", "drop_model"
REREAD, REINDEX = "reread", "reindex"  # after an upgrade
SYNC = "sync"
# These are filed under the default knowledge base, but concern its whole namespace.
VERIFY, COMPACT, RECOVER = NAMESPACE_WIDE = ("verify", "compact", "recover")
UNSTOPPABLE = (PURGE, UNLABEL, DELETE, RECOVER)


def visual_job(job_id: str) -> str:
    """The id of an ingest's sub-job."""
    return f"{job_id}:{VISUAL}"


def lag(payload: Mapping[str, Any]) -> float:
    """An ingest that nobody asked for yields to a day's new work."""
    return 86_400 if payload.get("idle") else 0


CANCELLED = "cancelled"  # the error code of a job that someone stopped
