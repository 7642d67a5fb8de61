"""The Python API for asyncio: each call runs in a thread."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from eagle_rag.records import Answer

if TYPE_CHECKING:
    from eagle_rag.service import EagleRAG

P = ParamSpec("P")
T = TypeVar("T")


def _threaded(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    async def call(*arguments: P.args, **options: P.kwargs) -> T:
        return await asyncio.to_thread(function, *arguments, **options)

    return call


class AwaitableRAG:
    def __init__(self, rag: "EagleRAG") -> None:
        self._rag = rag
        self.ingest = _threaded(rag.ingest)
        self.ingest_text = _threaded(rag.ingest_text)
        self.search = _threaded(rag.search)
        self.ask = _threaded(rag.ask)
        self.delete = _threaded(rag.delete)
        self.list = _threaded(rag.documents.list)

    async def stream(self, question: str, **options: Any) -> AsyncIterator[str | Answer]:
        """As `EagleRAG.stream`. Leaving the loop, or cancelling its task, ends the model's call."""
        cancel = threading.Event()
        try:
            pieces = await asyncio.to_thread(self._rag.stream, question, cancel=cancel, **options)
            while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
                yield piece
        finally:
            cancel.set()
