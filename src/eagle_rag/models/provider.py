"""Call a model server: one deadline for a whole call, Retry-After, and errors that name a cure.

Requests run on an event loop of their own, because only there can a deadline or a cancellation
end a read that keep-alives would otherwise prolong for ever.
"""

import asyncio
import email.utils
import json
import queue
import random
import re
import threading
import time
from collections.abc import AsyncIterator, Callable, Generator
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx

from eagle_rag.config.models import Served
from eagle_rag.errors import Unavailable
from eagle_rag.models.files import SECTIONS
from eagle_rag.models.lazy import Lazy

T = TypeVar("T")

_ATTEMPTS = 3
_FIRST_PAUSE = 0.25
_LONGEST_REST = 600  # an absurd Retry-After must not shut a provider out until a restart
_PATIENCE = 10  # seconds for a call that a person is waiting on
_BAD_KEY = {"InvalidApiKey", "invalid_api_key"}
_SPENT = {"Arrearage", "insufficient_quota", "AllocationQuota.FreeTierOnly"}


def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="providers", daemon=True).start()
    return loop


_loop = Lazy(_start_loop)


class Provider:
    def __init__(self, part: str, settings: Served) -> None:
        self._part, self._section, self._settings = part, SECTIONS[part], settings
        self._key = settings.api_key.get_secret_value() if settings.api_key else ""
        self._client = Lazy(self._connect)
        self._rest_until = 0.0  # Retry-After binds all our calls, not just the one that met it

    def call(self, path: str, body: Any, read: Callable[[Any], T], *, urgent: bool = False) -> T:
        """POST JSON, or GET if there is no body. `read` takes the reply apart."""
        seconds = min(self._settings.timeout, _PATIENCE) if urgent else self._settings.timeout
        client, deadline = self._client(), time.monotonic() + seconds

        async def fetch() -> bytes:
            async with self._reply(client, path, body, deadline) as response:
                return await response.aread()

        return self._decode(asyncio.run_coroutine_threadsafe(fetch(), _loop()).result(), read)

    def events(
        self,
        path: str,
        body: Any,
        read: Callable[[Any], T],
        deadline: float,
        cancel: threading.Event | None,
    ) -> Generator[T | None]:
        """Yield server-sent events, with None for `[DONE]`. Leaving closes the connection."""
        client = self._client()
        lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

        async def pump() -> None:
            async with self._reply(client, path, body, deadline) as response:
                rest = b""
                # Not `aiter_lines`, which also splits at the U+2028 that JSON may hold.
                async for received in response.aiter_bytes():
                    *whole, rest = (rest + received).split(b"\n")
                    for line in whole:
                        if line.startswith(b"data:") and line[5:].strip():
                            lines.put(line[5:].strip().decode(errors="replace"))

        pumping = asyncio.run_coroutine_threadsafe(pump(), _loop())
        pumping.add_done_callback(lambda _: lines.put(None))
        try:
            while not (cancel and cancel.is_set()):
                try:
                    line = lines.get(timeout=0.05)
                except queue.Empty:
                    continue
                if line is None:
                    return pumping.result()
                yield None if line == "[DONE]" else self._decode(line, read)
        finally:
            pumping.cancel()

    def _connect(self) -> httpx.AsyncClient:
        local = urlsplit(self._settings.base_url).hostname in ("localhost", "127.0.0.1", "::1")
        return httpx.AsyncClient(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(None, connect=_PATIENCE),
            # A transport of its own keeps a call to this machine away from any proxy.
            transport=httpx.AsyncHTTPTransport() if local else None,
        )

    @asynccontextmanager
    async def _reply(
        self, client: httpx.AsyncClient, path: str, body: Any, deadline: float
    ) -> AsyncIterator[httpx.Response]:
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                response = await self._send(client, path, body, deadline)
                try:
                    yield response
                finally:
                    await response.aclose()
        except TimeoutError:
            raise self._failure("did not answer in time", "timeout") from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL) as error:
            what = f"cannot be reached ({str(error) or type(error).__name__})"
            raise self._failure(what, "base_url") from None
        except httpx.HTTPError as error:
            raise self._failure(f"broke off its reply ({type(error).__name__})") from None

    async def _send(
        self, client: httpx.AsyncClient, path: str, body: Any, deadline: float
    ) -> httpx.Response:
        request = client.build_request(
            "GET" if body is None else "POST",
            self._settings.base_url + path,
            content=None if body is None else json.dumps(body),
            headers={"Content-Type": "application/json"},
        )
        pause = 0.0
        for attempt in range(_ATTEMPTS):
            rest = self._rest_until - time.monotonic()
            if time.monotonic() + rest >= deadline and rest > 0:
                raise self._failure(f"is over its limit, and asked for {rest:.0f} s of rest")
            await asyncio.sleep(max(pause, rest))
            pause = _FIRST_PAUSE * 2**attempt * random.uniform(0.75, 1.25)
            try:
                response = await client.send(request, stream=True)
            except (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
                failure = self._failure("closed the connection without a reply")
                continue
            if response.is_success:
                return response
            reply = None
            with suppress(ValueError):
                reply = json.loads(await response.aread())
            failure = self._refusal(response.status_code, reply)
            if failure.certain or not (response.is_server_error or response.status_code == 429):
                break
            self._rest_until = max(self._rest_until, time.monotonic() + _retry_after(response))
        raise failure

    def _decode(self, text: bytes | str, read: Callable[[Any], T]) -> T:
        try:
            reply = json.loads(text)
            if reply.get("error") or reply.get("code") not in (None, "", 0, 200):
                raise self._refusal(200, reply)  # DashScope, and most streams, fail inside a 200
            return read(reply)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._failure("sent a reply that does not fit the protocol", "base_url") from None

    def _refusal(self, status: int, reply: Any) -> Unavailable:
        code = _error_code(reply)
        shown = code if not (self._key and self._key in code) else ""
        said = f"(HTTP {status} {shown}".strip() + ")"
        if status == 402 or code in _SPENT:
            return self._failure(f"says that the quota is spent {said}", "api_key", certain=True)
        if status in (401, 403) or code in _BAD_KEY:
            return self._failure(f"refused the key {said}", "api_key", certain=True)
        if status == 404 or 300 <= status < 400:
            what = f"does not serve {self._settings.model} {said}"
            return self._failure(what, "model", "base_url", certain=True)
        if status == 429 or code.startswith("Throttling"):
            return self._failure(f"is over its limit {said}")
        if 400 <= status < 500:
            limits = ("batch_size", "dimensions", "candidates", "context_chars", "images")
            suspects = (name for name in limits if getattr(self._settings, name, None))
            return self._failure(f"refused the request {said}", "model", *suspects)
        return self._failure(f"failed {said}")

    def _failure(self, what: str, *settings: str, certain: bool = False) -> Unavailable:
        names = ", ".join(f"{self._section}.{name}" for name in settings)
        reason = f"The server at {urlsplit(self._settings.base_url).netloc} {what}."
        return Unavailable(self._part, f"{reason} Check {names}." if names else reason, certain)


def _error_code(reply: Any) -> str:
    """Only the code: a provider's message may quote the key, or the text that was sent."""
    error = (reply.get("error") or reply) if isinstance(reply, dict) else None
    code = (error.get("code") or error.get("type")) if isinstance(error, dict) else None
    return code if isinstance(code, str) and re.fullmatch(r"[\w.-]{1,60}", code) else ""


def _retry_after(response: httpx.Response) -> float:
    header, seconds = response.headers.get("retry-after", "0"), 0.0
    with suppress(ValueError):
        if milliseconds := response.headers.get("retry-after-ms"):
            seconds = float(milliseconds) / 1000
        elif header[:1].isdigit():
            seconds = float(header)
        else:
            seconds = email.utils.parsedate_to_datetime(header).timestamp() - time.time()
    return min(max(0.0, seconds), _LONGEST_REST)


def in_order(items: list[Any], field: str, count: int) -> list[Any]:
    """Give one field of each item of a reply, in the order of the request."""
    placed = {item.get("index", place): item[field] for place, item in enumerate(items)}
    if len(items) != count:
        raise ValueError("not one item for each input")
    return [placed[index] for index in range(count)]
