"""Jobs, dead letters and notifications."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field

from eagle_rag.api import streams
from eagle_rag.api.access import Admin, Paged, Reader, Writer
from eagle_rag.api.replies import Count, Json, some_of
from eagle_rag.catalog.jobs import Activity, Cause, Job, JobFilter
from eagle_rag.catalog.notifications import Notification
from eagle_rag.errors import NotFound
from eagle_rag.records import Listing
from eagle_rag.remote_calls import Body, threaded
from eagle_rag.tasks.state import UNFINISHED, TaskState

router = APIRouter(tags=["jobs"])
_POLL = 0.25  # the ledger is the truth, whichever process runs the job


async def _which(
    state: TaskState | None = None,
    code: Annotated[str | None, Query(description="The error's code.")] = None,
    kb_name: str | None = None,
    since: Annotated[float | None, Query(ge=0, le=1e11, description="Unix seconds.")] = None,
    activity: Activity | None = None,
    kind: str | None = None,
) -> JobFilter:
    kinds = [kind] if kind else None
    return JobFilter(None, state, code, kb_name, since, kinds=kinds, activity=activity)


async def _dead(which: Annotated[JobFilter, Depends(_which)]) -> JobFilter:
    return replace(which, dead_letter=True)


Which = Annotated[JobFilter, Depends(_which)]
Dead = Annotated[JobFilter, Depends(_dead)]


class Read(Body):
    ids: list[Annotated[int, Field(ge=0, lt=2**63)]] | None = Field(None, description="Or all.")


@router.get("/tasks", response_model=Listing[Job])
def list_jobs(rag: Reader, which: Which, window: Paged) -> Response:
    """The newest first."""
    return Json(rag.jobs.list(which, **window))


@router.get("/tasks/summary", response_model=Listing[Cause])
def sum_up_jobs(rag: Reader, which: Which) -> Response:
    """Jobs counted by state and cause."""
    return some_of(rag.jobs.summary(which))


@router.post("/tasks/retry", response_model=Count)
def retry_jobs(rag: Writer, which: Which) -> Response:
    """Run again each FAILED job that matches. Only an admin's call covers more than ingests."""
    return Json(Count(len(rag.jobs.retry_all(which))))


@router.get("/tasks/{job_id}", response_model=Job)
def get_job(job_id: str, rag: Reader) -> Response:
    """A job, with its log."""
    return Json(rag.jobs.get(job_id))


@router.get("/tasks/{job_id}/stream", response_class=Response, responses=streams.DESCRIBED)
async def follow_job(job_id: str, rag: Reader, request: Request) -> Response:
    """Events `progress` at each change; last `done` when the job has ended, or `error`."""

    async def events(job: Job) -> AsyncGenerator[bytes]:
        shown = None
        while job.state in UNFINISHED:
            if job != shown:
                yield streams.event("progress", shown := job)
            await asyncio.sleep(_POLL)
            job = await threaded(rag.jobs.get, job_id)
        yield streams.event("done", job)

    return streams.EventStream(request, events(await threaded(rag.jobs.get, job_id)))


@router.post("/tasks/{job_id}/retry", response_model=Job)
def retry_job(job_id: str, rag: Writer) -> Response:
    return Json(rag.jobs.retry(job_id))


@router.post("/tasks/{job_id}/cancel", response_model=Job)
def cancel_job(job_id: str, rag: Writer) -> Response:
    return Json(rag.jobs.cancel(job_id))


@router.get("/admin/dead-letters", response_model=Listing[Job])
def list_dead_letters(rag: Admin, which: Dead, window: Paged) -> Response:
    """Jobs that ran out of retries."""
    return Json(rag.jobs.list(which, **window))


@router.get("/admin/dead-letters/summary", response_model=Listing[Cause])
def sum_up_dead_letters(rag: Admin, which: Dead) -> Response:
    return some_of(rag.jobs.summary(which))


@router.post("/admin/dead-letters/replay", response_model=Count)
def replay_dead_letters(rag: Admin, which: Dead) -> Response:
    """All that match."""
    return Json(Count(len(rag.jobs.retry_all(which))))


@router.post("/admin/dead-letters/discard", response_model=Count)
def discard_dead_letters(rag: Admin, which: Dead) -> Response:
    """All that match. Their jobs stay FAILED."""
    return Json(Count(rag.jobs.discard(which)))


@router.post("/admin/dead-letters/{job_id}/replay", response_model=Count)
def replay_dead_letter(job_id: str, rag: Admin) -> Response:
    return _one(len(rag.jobs.retry_all(JobFilter([job_id], dead_letter=True))))


@router.post("/admin/dead-letters/{job_id}/discard", response_model=Count)
def discard_dead_letter(job_id: str, rag: Admin) -> Response:
    return _one(rag.jobs.discard(JobFilter([job_id])))


@router.get("/notifications", response_model=Listing[Notification])
def list_notifications(
    rag: Reader,
    window: Paged,
    unread: bool = False,
    kind: Annotated[list[str] | None, Query(description="May be repeated; any of them.")] = None,
) -> Response:
    """The newest first."""
    return Json(rag.notifications.list(unread=unread, kind=kind, **window))


@router.post("/notifications/read", response_model=Count)
def mark_notifications_read(rag: Reader, body: Read | None = None) -> Response:
    """For the caller alone."""
    return Json(Count(rag.notifications.mark_read(body.ids if body else None)))


def _one(count: int) -> Response:
    if not count:
        raise NotFound("There is no such dead letter. GET /admin/dead-letters lists them.")
    return Json(Count(count))
