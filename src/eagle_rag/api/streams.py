"""Server-sent events that beat while idle, end with a last word, and stop with the client."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Any, TypeVar

from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from eagle_rag.api.access import site_of
from eagle_rag.errors import Unavailable
from eagle_rag.remote_calls import Unauthorized, explain

T = TypeVar("T")
DESCRIBED: dict[int | str, dict[str, Any]] = {
    200: {"description": "Server-sent events.", "content": {"text/event-stream": {}}}
}


def event(name: str | None, data: object) -> bytes:
    named = f"event: {name}\n".encode() if name else b""
    return b"%sdata: %s\n\n" % (named, to_json(data, inf_nan_mode="null"))


class EventStream(Response):
    """`events` ends with its own `done`. If it fails or is cut short, an `error` follows."""

    def __init__(self, request: Request, events: AsyncGenerator[bytes]) -> None:
        self._request, self._events, self._site = request, events, site_of(request)
        self.status_code, self.background, self.media_type = 200, None, "text/event-stream"
        self.init_headers({"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(data: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": data, "more_body": more})

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        last = b""
        try:
            if scope["method"] != "HEAD":
                await write(b": open\n\n")  # some proxies hold headers back until a body comes
                await first(self._relay(write), self._beat(write), gone(receive), self._closing())
        except ClientDisconnect:
            return
        except Exception as error:
            last = event("error", explain(error, self._site.redact)[1])
        await write(last, more=False)

    async def _relay(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        async with aclosing(self._events):
            async for data in self._events:
                await self._check_caller()
                await write(data)

    async def _beat(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        while True:
            await asyncio.sleep(self._site.rag.settings.server.heartbeat)
            await self._check_caller()
            await write(b": heartbeat\n\n")

    async def _check_caller(self) -> None:
        """A revoked key, an ended session and a lost group each end their open streams too."""
        if await self._site.gate.identify(self._request, in_outage=True) != self._request["caller"]:
            raise Unauthorized("Your rights have changed since this stream began. Open it again.")

    async def _closing(self) -> None:
        await self._site.closing.wait()
        raise Unavailable("server", "it is shutting down")


async def gone(receive: Receive) -> Any:
    """Raise when the client leaves. The request's body must have been read."""
    while (await receive())["type"] != "http.disconnect":
        pass
    raise ClientDisconnect


async def first(*calls: Awaitable[T]) -> T:
    """The outcome of whichever ends first. The others are cancelled."""
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task.done()).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
