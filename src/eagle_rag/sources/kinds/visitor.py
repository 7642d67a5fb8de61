"""Ask one site for its pages, as far as its robots.txt allows and at a polite pace."""

import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import httpx
from protego import Protego

from eagle_rag.parsing.refusals import check_size
from eagle_rag.sources.kind import Context
from eagle_rag.sources.kinds import outline
from eagle_rag.sources.kinds.session import Session
from eagle_rag.sources.web import guard

_AGENT, _REDIRECTS, _SLOWEST = "Eagle-RAG", 5, 60


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: httpx.Headers
    file: Path | None = None  # with the body of a 200
    leads_to: str | None = None


class Visitor:
    def __init__(self, origin: str, delay: float, context: Context) -> None:
        self._origin, self._delay, self._context = origin, delay, context
        url, allowed = httpx.URL(origin), context.settings.urls.allow_private
        found = context.patiently(lambda: guard.addresses(url.host, allowed))
        self.is_private = not all(map(guard.is_public, found))
        if context.secret and url.scheme == "http":
            guard.refuse_in_the_clear(url.host, allowed, "https://")
        login = (context.options.get("user", ""), context.secret) if context.secret else None
        self._session, self._free_at = Session(context.settings, login), 0.0

    def close(self) -> None:
        self._session.close()

    def may_fetch(self, url: str) -> bool:
        return bool(self.robots.can_fetch(url, _AGENT))

    @cached_property
    def robots(self) -> Protego:
        """One that is absent allows all. While it gives a server error, nothing is fetched."""
        found = Protego.parse(
            self.small_file(f"{self._origin}/robots.txt").decode("utf-8-sig", "replace")
        )
        self._delay = max(self._delay, min(found.crawl_delay(_AGENT) or 0, _SLOWEST))
        return found

    def small_file(self, url: str) -> bytes:
        """Empty if it is not there, or is on another site."""
        for _ in range(_REDIRECTS):
            if not url.startswith(f"{self._origin}/"):
                break
            reply = self.get(url)
            if reply.file:
                with reply.file.open("rb") as file:
                    data = file.read(outline.LARGEST)
                reply.file.unlink()
                return data
            url = reply.leads_to or ""
        return b""

    def get(self, url: str, headers: Mapping[str, str] = {}) -> Reply:
        return self._context.patiently(lambda: self._get(url, headers))

    def _get(self, url: str, headers: Mapping[str, str]) -> Reply:
        context = self._context
        context.sleep(max(0, self._free_at - time.monotonic()))
        self._free_at = time.monotonic() + self._delay
        with self._session.request("GET", url, headers=headers) as response:
            if response.status_code != 200:
                onward = outline.normal(str(it.url)) if (it := response.next_request) else None
                return Reply(response.status_code, response.headers, None, onward)
            path, deadline = (
                context.scratch() / uuid.uuid4().hex,
                time.monotonic() + context.settings.urls.timeout,
            )
            try:
                with path.open("wb") as file:
                    for piece in response.iter_bytes():
                        check_size(
                            file.tell() + len(piece), context.settings.parsing.limits.file_mb
                        )
                        if time.monotonic() > deadline:
                            raise TimeoutError("the download took too long (urls.timeout)")
                        file.write(piece)
            except BaseException:
                path.unlink()
                raise
            return Reply(200, response.headers, path)
