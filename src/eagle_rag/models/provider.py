"""Call a model server from any thread, with one deadline for a whole call.

Requests run on an event loop of their own, because only there can a deadline or a cancellation
end a read that keep-alives would otherwise prolong for ever.
"""

import asyncio
import queue
import threading
import time
from collections.abc import AsyncIterator, Callable, Generator
from typing import TYPE_CHECKING, Any, TypeVar

from eagle_rag.config.models import Served
from eagle_rag.models.lazy import Lazy
from eagle_rag.models.refusals import Refusals

if TYPE_CHECKING:
    from eagle_rag.models.connection import Connection

T = TypeVar("T")

_PATIENCE = 10  # seconds for a call that a person is waiting on
_END = object()


def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="providers", daemon=True).start()
    return loop


_loop = Lazy(_start_loop)


class Provider:
    """Paths start at `root`, or else at `base_url`. `listing` is the path that lists models."""

    def __init__(
        self, part: str, settings: Served, root: str | None = None, listing: str | None = None
    ) -> None:
        self._settings, self._refusals = settings, Refusals(part, settings)
        self._connection = Lazy(lambda: self._connect(root or settings.base_url, listing))

    def call(self, path: str, body: Any, read: Callable[[Any], T], *, urgent: bool = False) -> T:
        """POST JSON, or GET if there is no body. `read` takes the reply apart."""
        seconds = min(self._settings.timeout, _PATIENCE) if urgent else self._settings.timeout
        connection, deadline = self._connection(), time.monotonic() + seconds
        (reply,) = self._received(connection.whole(path, body, deadline), deadline, None)
        return self._decode(reply, read)

    def stream(
        self,
        path: str,
        body: Any,
        read: Callable[[Any], T],
        deadline: float,
        cancel: threading.Event | None,
        *,
        json_lines: bool = False,
    ) -> Generator[T]:
        """Read server-sent events, with None for `[DONE]`. Leaving closes the connection."""
        connection = self._connection()
        source = connection.lines if json_lines else connection.events
        received = self._received(source(path, body, deadline), deadline, cancel)
        try:
            for event in received:
                yield self._decode(event, read)
        finally:
            received.close()

    def _connect(self, root: str, listing: str | None) -> "Connection":
        from eagle_rag.models.connection import Connection

        key = self._settings.api_key
        return Connection(root, key.get_secret_value() if key else "", self._refusals, listing)

    def _received(
        self, source: AsyncIterator[Any], deadline: float, cancel: threading.Event | None
    ) -> Generator[Any]:
        items: queue.SimpleQueue[Any] = queue.SimpleQueue()

        async def pump() -> None:
            try:
                async with asyncio.timeout(deadline - time.monotonic()):
                    async for item in source:
                        items.put(item)
            except TimeoutError:
                raise self._refusals.failure("did not answer in time", "timeout") from None

        pumping = asyncio.run_coroutine_threadsafe(pump(), _loop())
        pumping.add_done_callback(lambda _: items.put(_END))
        try:
            while not (cancel and cancel.is_set()):
                try:
                    item = items.get(timeout=0.05)
                except queue.Empty:
                    continue
                if item is _END:
                    return pumping.result()
                yield item
        finally:
            pumping.cancel()

    def _decode(self, reply: Any, read: Callable[[Any], T]) -> T:
        if isinstance(reply, dict) and (
            reply.get("error") or reply.get("code") not in (None, "", 0, 200)
        ):
            raise self._refusals.of(200, reply)  # DashScope and Ollama can fail inside a 200
        try:
            return read(reply)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._refusals.unfit() from None


def in_order(items: list[Any], field: str, count: int) -> list[Any]:
    """Give one field of each item of a reply, in the order of the request."""
    placed = {item.get("index", place): item[field] for place, item in enumerate(items)}
    if len(items) != count:
        raise ValueError("not one item for each input")
    return [placed[index] for index in range(count)]
