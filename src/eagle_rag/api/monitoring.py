"""Health, metrics, queues, plugins and live logs."""

import asyncio
import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from eagle_rag.access.rights import Caller
from eagle_rag.api import streams
from eagle_rag.api.access import Operator, Reader, caller_of, needs, site_of
from eagle_rag.api.replies import Json
from eagle_rag.errors import EagleError
from eagle_rag.monitoring import logs
from eagle_rag.monitoring.health import ESSENTIAL, Report
from eagle_rag.remote_calls import threaded
from eagle_rag.service import EagleRAG
from eagle_rag.tasks.history import Sample
from eagle_rag.tasks.queues import Queue
from eagle_rag.tasks.workers import Worker

router = APIRouter(tags=["monitoring"])
_STRANGER = Caller("", "", ())
_OPEN: dict[str, Any] = {"security": [{}]}
# These are wanted most while the database is down.
_OPERATOR = [Depends(needs("admin", everywhere=True, in_outage=True))]
Scraper = Annotated[EagleRAG, Depends(needs("read", everywhere=True, in_outage=True))]


@dataclass(frozen=True, slots=True)
class Queues:
    queues: Sequence[Queue]
    workers: Sequence[Worker]
    history: Sequence[Sample]


@dataclass(frozen=True, slots=True)
class PluginReport:
    default_namespace: str
    enabled_modules: Sequence[str]
    manifests: Sequence[Mapping[str, Any]]
    celery_modules: Sequence[str]
    failures: Mapping[str, str]
    workers_that_differ: Sequence[Worker]


@router.get("/health", response_model=Report, openapi_extra=_OPEN)
async def health(request: Request) -> Response:
    """Always 200. Reasons and fixes are shown to callers who may see all knowledge bases."""
    return Json(await _report(request, None))


@router.get("/health/live", response_model=Mapping[str, str], openapi_extra=_OPEN)
async def live() -> Response:
    """200 while the process serves. It probes nothing."""
    return Json({"status": "up"})


@router.get(
    "/health/ready", response_model=Report, responses={503: {"model": Report}}, openapi_extra=_OPEN
)
async def ready(request: Request) -> Response:
    """503 while the database or the index is down."""
    report = await _report(request, ESSENTIAL)
    return Json(report, 503 if report.status == "down" else 200)


@router.get("/health/plugins", response_model=PluginReport)
def plugin_health(rag: Reader, request: Request) -> Response:
    """What was loaded, what failed, and which workers have other plugins."""
    found = rag.plugins.report(rag.settings.index.database_of, site_of(request).redact)
    differ = [worker for worker in rag.queues.workers() if worker.plugins != rag.plugins.versions()]
    return Json(PluginReport(**found, workers_that_differ=differ))


@router.get("/admin/probes", response_model=Report, dependencies=_OPERATOR)
async def probes(request: Request) -> Response:
    """Each probe, with its time, and the reason and the fix if it fails."""
    return Json(await threaded(site_of(request).rag.health))


@router.get("/admin/queues", response_model=Queues)
def queue_depths(rag: Operator, hours: Annotated[float, Query(gt=0, le=168)] = 1) -> Response:
    """The queues now and over the last hours, and the live workers."""
    return Json(Queues(rag.queues.depths(), rag.queues.workers(), rag.queues.history(hours * 3600)))


@router.get(
    "/admin/logs", response_class=Response, responses=streams.DESCRIBED, dependencies=_OPERATOR
)
async def live_logs(
    request: Request,
    tail: Annotated[int, Query(ge=0, le=1000, description="Earlier lines to begin with.")] = 100,
    follow: Annotated[bool, Query(description="If false, `done` follows those lines.")] = True,
) -> Response:
    """Events `log`, from this process and, through Redis, from all the others."""
    asked, (earlier, position) = time.time(), logs.feed.since(0)
    if len(earlier) < tail:
        first = min((line.at for line in earlier), default=asked)
        earlier[:0] = await threaded(logs.written_before, site_of(request).rag.settings, first)

    async def events(lines: Sequence[object], position: int) -> AsyncGenerator[bytes]:
        while True:
            for line in lines:
                yield streams.event("log", line)
            if not follow:
                break
            await asyncio.sleep(0.2)
            lines, position = logs.feed.since(position)
        yield streams.event("done", {})

    return streams.EventStream(request, events(earlier[-tail:] if tail else [], position))


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
async def metrics(rag: Scraper, request: Request) -> Response:
    """For Prometheus."""
    text = await threaded(site_of(request).metrics.scrape, rag.access)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _report(request: Request, only: Sequence[str] | None) -> Report:
    caller = _STRANGER
    with suppress(EagleError):
        caller = await caller_of(request, in_outage=True)
    return await threaded(site_of(request).rag.acting_for(caller).health, only)
