"""Requests to one model server, through OpenAI's SDK. Import this late: the SDK is slow to load.

The SDK's own retries are off. They would repeat a call whose quota is spent, and they hold back
only the call that met a Retry-After.
"""

import asyncio
import email.utils
import json
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2
import openai

from eagle_rag.errors import Unavailable
from eagle_rag.models.refusals import NoModel, Refusals

T = TypeVar("T")

_ATTEMPTS = 3
_FIRST_PAUSE = 0.25
_LONGEST_REST = 600  # an absurd Retry-After must not shut a provider out until a restart
_TO_CONNECT, _TO_LIST = 10, 3  # seconds
_DROPPED = (httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.WriteError)


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The SDK's would add an organisation, a project and any header from its variables."""
        kind = "application/json"
        return {"Accept": kind, "Content-Type": kind, "User-Agent": "eagle-rag"}


class _Events(openai.AsyncStream[object]):
    """Notes `[DONE]`, which the SDK hides, and which is all that some servers end a reply with."""

    done = False

    async def _iter_events(self) -> AsyncIterator[Any]:
        async for event in super()._iter_events():
            self.done = event.data.startswith("[DONE]")
            if event.data.strip():  # the SDK would try to parse a keep-alive that has no data
                yield event


class Connection:
    def __init__(self, root: str, key: str, refusals: Refusals, listing: str | None) -> None:
        self._refusals, self._listing = refusals, listing
        self._rest_until = 0.0  # Retry-After binds all our calls, not just the one that met it
        self._options: openai.RequestOptions = {
            "headers": {"Authorization": f"Bearer {key}" if key else openai.omit}
        }
        local = urlsplit(root).hostname in ("localhost", "127.0.0.1", "::1")
        # A transport of its own keeps a call to this machine away from any proxy.
        http = httpx2.AsyncClient(transport=httpx2.AsyncHTTPTransport() if local else None)
        with self._explained():
            self._client = _Client(
                base_url=root,
                api_key="unused",  # or the SDK would look for one; the header above replaces it
                max_retries=0,
                timeout=httpx2.Timeout(None, connect=_TO_CONNECT),
                http_client=http,
            )

    async def whole(self, path: str, body: Any, deadline: float) -> AsyncIterator[Any]:
        """Yield the one reply to a POST, or to a GET if there is no body."""
        send = partial(self._client.get, path, cast_to=httpx2.Response, options=self._options)
        if body is not None:
            send = partial(self._post, path, body, cast_to=httpx2.Response)
        with self._explained():
            yield (await self._retrying(send, deadline)).json()

    async def events(self, path: str, body: Any, deadline: float) -> AsyncIterator[Any]:
        """Yield server-sent events, with None for `[DONE]`."""
        with self._explained():
            async with await self._open(path, body, deadline) as stream:
                async for event in stream:
                    yield event
                if stream.done:
                    yield None

    async def lines(self, path: str, body: Any, deadline: float) -> AsyncIterator[Any]:
        """Yield the values of a stream of JSON Lines."""
        with self._explained():
            async with await self._open(path, body, deadline) as stream:
                rest = b""
                # Not `aiter_lines`, which also splits at the U+2028 that JSON may hold.
                async for received in stream.response.aiter_bytes():
                    *whole, rest = (rest + received).split(b"\n")
                    for line in filter(bytes.strip, whole):
                        yield json.loads(line)
                if rest.strip():
                    yield json.loads(rest)

    async def _open(self, path: str, body: Any, deadline: float) -> _Events:
        send = partial(self._post, path, body, cast_to=object, stream=True, stream_cls=_Events)
        stream: _Events = await self._retrying(send, deadline)
        return stream

    async def _post(self, path: str, body: Any, **how: Any) -> Any:
        content = json.dumps(body).encode()  # the SDK's encoder fails on a lone surrogate
        return await self._client.post(path, content=content, options=self._options, **how)

    async def _retrying(self, send: Callable[[], Awaitable[T]], deadline: float) -> T:
        pause = 0.0
        for attempt in range(_ATTEMPTS):
            rest = self._rest_until - time.monotonic()
            if time.monotonic() + rest >= deadline and rest > 0:
                what = f"is over its limit, and asked for {rest:.0f} s of rest"
                raise self._refusals.failure(what)
            await asyncio.sleep(max(pause, rest))
            pause = _FIRST_PAUSE * 2**attempt * random.uniform(0.75, 1.25)
            try:
                return await send()
            except openai.APIConnectionError as error:
                if not isinstance(error.__cause__, _DROPPED):
                    raise
                failure = self._refusals.failure("closed the connection without a reply")
            except openai.APIStatusError as error:
                failure = self._refusals.of(error.status_code, error.body)
                passing = error.status_code == 429 or error.status_code >= 500
                # An error of a narrower kind has a cause that waiting does not mend.
                if not passing or failure.certain or type(failure) is not Unavailable:
                    break
                rest_until = time.monotonic() + _retry_after(error.response)
                self._rest_until = max(self._rest_until, rest_until)
        if isinstance(failure, NoModel):
            failure = self._refusals.naming(failure, await self._served())
        raise failure

    async def _served(self) -> list[str]:
        if self._listing:
            with suppress(openai.APIError, TimeoutError, ValueError, LookupError, TypeError):
                async with asyncio.timeout(_TO_LIST):
                    reply = await self._client.get(
                        self._listing, cast_to=httpx2.Response, options=self._options
                    )
                return [str(model["id"]) for model in reply.json()["data"]]
        return []

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """The SDK's errors go no further, as they hold the request and the server's message."""
        try:
            yield
        except (openai.APIConnectionError, httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = error.__cause__ if isinstance(error, openai.APIError) else error
            name = type(cause).__name__
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.InvalidURL):
                what = f"cannot be reached ({str(cause) or name})"
                raise self._refusals.failure(what, "base_url") from None
            raise self._refusals.failure(f"broke off its reply ({name})") from None
        except openai.APIError as error:
            raise self._refusals.of(200, error.body) from None
        except ValueError:
            raise self._refusals.unfit() from None


def _retry_after(response: httpx2.Response) -> float:
    header, seconds = response.headers.get("retry-after", "0"), 0.0
    with suppress(ValueError):
        if milliseconds := response.headers.get("retry-after-ms"):
            seconds = float(milliseconds) / 1000
        elif header[:1].isdigit():
            seconds = float(header)
        else:
            seconds = email.utils.parsedate_to_datetime(header).timestamp() - time.time()
    return min(max(0.0, seconds), _LONGEST_REST)
