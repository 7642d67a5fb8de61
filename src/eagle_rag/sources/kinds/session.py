"""Blocking HTTP for a source: guarded, with connections kept, and errors as the engine's."""

import email.utils
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx

from eagle_rag.config import Settings
from eagle_rag.errors import Fatal
from eagle_rag.sources.kind import Passing
from eagle_rag.sources.web import download
from eagle_rag.sources.web.tunnel import Tunnel


class Session:
    """It follows no redirect: a source must decide whether one leads to its own."""

    def __init__(self, settings: Settings, auth: tuple[str, str] | None = None) -> None:
        self._tunnel = Tunnel(settings)
        self._client = httpx.Client(
            transport=httpx.HTTPTransport(proxy=self._tunnel.url),
            auth=auth,
            headers=download.HEADERS,
            timeout=settings.sources.timeout,
            trust_env=False,
        )

    def close(self) -> None:
        self._client.close()
        self._tunnel.close()

    @contextmanager
    def request(self, method: str, url: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._client.stream(method, url, **options) as response:
                if response.status_code == 403:
                    self._tunnel.raise_fault()
                if download.is_passing(response):
                    said = f"{response.status_code} {response.reason_phrase}".strip()
                    raise Passing(f"the server answered {said}", _asked_pause(response))
                download.check_packing(response)
                yield response
        except httpx.HTTPError as error:
            self._tunnel.raise_fault()
            found = download.explained(error)
            raise found if isinstance(found, Fatal) else Passing(str(found)) from None


def _asked_pause(response: httpx.Response) -> float | None:
    said = response.headers.get("Retry-After", "").strip()
    if said.isdecimal():
        return float(said)
    moment = moment_of(said)
    return moment and max(0, moment - time.time())


def moment_of(date: str | None) -> float | None:
    """An HTTP date in Unix seconds."""
    with suppress(ValueError):
        return email.utils.parsedate_to_datetime(date or "").timestamp()
    return None
