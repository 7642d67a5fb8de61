"""What a job is, and the states that it may pass through."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from eagle_rag.db import Exclusive
from eagle_rag.errors import Conflict

QUEUES = ("router_queue", "knowhere_queue", "pixelrag_queue")


class TaskState(StrEnum):
    PENDING = "PENDING"
    RENDERING = "RENDERING"  # routing, parsing or OCR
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
class Step:
    """Where and when one part of a job runs."""

    name: str  # stored in the job's row, and also its Celery task's name
    queue: str
    stage: TaskState
    # Its jobs yield to those made up to this many seconds later: a priority that cannot starve.
    delay: float = 0
    batch_weight: int = 0  # light jobs run together, up to this weight in all
    max_retries: int | None = None  # if set, these two override the celery settings
    retry_backoff: float | None = None
    # It mostly waits for another server, and cannot be sliced. So it gets a thread of its own, and
    # `celery.time_limit` counts from its last `Work.check`.
    runs_aside: bool = False
    keeps_to_its_base: bool = False  # so its commits hold up no other knowledge base


@dataclass(frozen=True, slots=True)
class JobType:
    """How jobs of one kind begin, and what follows from their end."""

    first: Step | Callable[["NewJob"], Step]
    # Given the ids of jobs that ended or were revived, inside that transaction.
    on_outcome: Callable[[Exclusive, Sequence[str]], None] | None = None
    # Given jobs whose step failed or was stopped: it may have written outside the database.
    on_cut_short: Callable[[Sequence["Lease"]], None] | None = None


@dataclass(slots=True)
class Plan:
    """The jobs that this release knows, and who runs them."""

    steps: dict[str, Step] = field(default_factory=dict)
    types: dict[str, JobType] = field(default_factory=dict)  # by kind
    # The runner's: told, after the commit, in which queues jobs have come to wait.
    wake: Callable[[Sequence[str]], None] = lambda queues: None


@dataclass(slots=True)
class NewJob:
    kind: str
    kb_id: int
    content_id: int | None = None
    weight: int = 0  # about how many bytes it handles; light jobs run in batches
    payload: Mapping[str, Any] = field(default_factory=dict)
    wait: float = 0  # seconds before it is due
    lag: float = 0  # added to the delay of each of its steps
    step: Step | None = None  # if not the first of its kind
    job_id: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True, slots=True)
class More:
    """A step has another slice to do, which starts at `cursor`."""

    cursor: Any = None
    done: int = 0
    total: int = 0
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
