"""Search, and answer questions."""

import threading
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from fastapi import APIRouter, Request, Response

from eagle_rag.api import streams
from eagle_rag.api.access import Reader, in_namespace, site_of
from eagle_rag.api.replies import Json
from eagle_rag.api.shapes import Question, Search
from eagle_rag.records import Answer, Degraded, Results, Step
from eagle_rag.remote_calls import threaded
from eagle_rag.service import EagleRAG

router = APIRouter(tags=["search"])
Pieces = AsyncGenerator[str | Step | Answer]


@router.post("/search", response_model=Results)
async def search(body: Search, rag: Reader, request: Request) -> Response:
    """Find passages. `degraded` names the parts that did not contribute."""
    rag = in_namespace(rag, body.plugin_namespace)
    results = await threaded(
        rag.search, body.query, image=body.image, order=body.order, **body.options()
    )
    _count(request, results.degraded)
    return Json(results)


@router.post("/query", response_model=Answer)
async def query(body: Question, rag: Reader, request: Request) -> Response:
    """Answer a question, with citations."""
    return Json(await whole(request, await answering(request, rag, body)))


@router.post("/query/stream", response_class=Response, responses=streams.DESCRIBED)
async def query_stream(body: Question, rag: Reader, request: Request) -> Response:
    """Events `step`, and `token` with `{text}`; last `done`, with the whole answer, or `error`."""
    pieces = await answering(request, rag, body)

    async def events() -> AsyncGenerator[bytes]:
        async with aclosing(pieces):
            async for piece in pieces:
                if isinstance(piece, str):
                    yield streams.event("token", {"text": piece})
                else:
                    yield streams.event("step" if isinstance(piece, Step) else "done", piece)

    return streams.EventStream(request, events())


async def answering(request: Request, rag: EagleRAG, body: Question) -> Pieces:
    """Refuse a wrong question now. Closing the pieces ends the model's call."""
    rag, cancel = in_namespace(rag, body.plugin_namespace), threading.Event()
    blocking = await threaded(rag.work, body.query, cancel=cancel, **body.options())

    async def pieces() -> Pieces:
        try:
            while (piece := await threaded(lambda: next(blocking, None))) is not None:
                if isinstance(piece, Answer):
                    _count(request, piece.degraded)
                    site_of(request).metrics.count(piece)
                yield piece
        finally:
            cancel.set()

    return pieces()


async def whole(request: Request, pieces: Pieces) -> Answer:
    async def last() -> Answer:
        async with aclosing(pieces):
            (answer,) = [piece async for piece in pieces if isinstance(piece, Answer)]
        return answer

    return await streams.first(last(), streams.gone(request.receive))


def _count(request: Request, degraded: Sequence[Degraded]) -> None:
    for item in degraded:
        site_of(request).metrics.degraded.labels(item.part).inc()
