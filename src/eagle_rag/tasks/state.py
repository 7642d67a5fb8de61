"""What a job is, and the states that it may pass through."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any

from eagle_rag.db.schema import jobs
from eagle_rag.errors import Conflict

ROUTER_QUEUE, KNOWHERE_QUEUE, PIXELRAG_QUEUE = QUEUES = (
    "router_queue",
    "knowhere_queue",
    "pixelrag_queue",
)


class TaskState(StrEnum):
    PENDING = "PENDING"
    RENDERING = "RENDERING"
    EMBEDDING = "EMBEDDING"
    INDEXING = "INDEXING"
    RETRYING = "RETRYING"
    SUCCESS = "SUCCESS"
    FAILED = "FAILED"


_STAGES = {TaskState.RENDERING, TaskState.EMBEDDING, TaskState.INDEXING}
_SETBACKS = {TaskState.RETRYING, TaskState.FAILED}

# A stage follows itself once for each slice.
ALLOWED_TRANSITIONS: Mapping[TaskState, set[TaskState]] = {
    TaskState.PENDING: _STAGES | _SETBACKS,
    TaskState.RENDERING: {TaskState.RENDERING, TaskState.EMBEDDING} | _SETBACKS,
    TaskState.EMBEDDING: {TaskState.EMBEDDING, TaskState.INDEXING} | _SETBACKS,
    TaskState.INDEXING: {TaskState.INDEXING, TaskState.SUCCESS} | _SETBACKS,
    TaskState.RETRYING: {TaskState.PENDING, TaskState.FAILED},
    TaskState.FAILED: {TaskState.PENDING},
    TaskState.SUCCESS: set(),
}

UNFINISHED = sorted(_STAGES | {TaskState.PENDING, TaskState.RETRYING})


class IllegalTransition(Conflict):
    pass


class LeaseLost(Exception):
    """The job was taken back or cancelled, so this worker may write nothing more for it."""


class Interrupted(Exception):
    """The worker is stopping. Its jobs go back at no cost."""


@dataclass(frozen=True, slots=True)
class Order:
    """A job to be made."""

    job_id: str
    kind: str
    step: str
    kb_id: int
    content_id: int | None = None
    weight: int = 0  # about how many bytes it handles; light jobs run in batches
    payload: Mapping[str, Any] = field(default_factory=dict)
    wait: float = 0  # seconds before it is due


@dataclass(frozen=True, slots=True)
class Lease:
    """A claimed job. Its token fences every write that is made for it."""

    job_id: str
    token: int
    kind: str
    step: str
    kb_id: int
    content_id: int
    weight: int
    payload: Mapping[str, Any]
    cursor: Mapping[str, Any] | None
    done: int
    total: int
    failures: int
    trace: Mapping[str, str] | None


LEASE_COLUMNS = [jobs.c[item.name] for item in fields(Lease)]
