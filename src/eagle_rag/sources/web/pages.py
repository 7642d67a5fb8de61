"""Fetch a URL, with a browser if the page needs one."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eagle_rag import parsing
from eagle_rag.config import Settings
from eagle_rag.errors import BadFile, Fatal
from eagle_rag.ingest.fetch import SCRIPTED, Fetched
from eagle_rag.records import Problem
from eagle_rag.tasks.sandbox import Sandbox

if TYPE_CHECKING:
    from eagle_rag.sources.web.download import Download


@dataclass(frozen=True, slots=True)
class WebPages:
    """Its methods import what they need, as most processes never fetch a URL."""

    settings: Settings
    sandbox: Sandbox

    def fetch(self, url: str, name: str, path: Path, halt: threading.Event) -> Fetched:
        from eagle_rag.sources.web import download

        return self.rendered(download.download(url, name, path, self.settings, halt), path, halt)

    def rendered(self, got: "Download", path: Path, halt: threading.Event) -> Fetched:
        """If what was downloaded is a page that needs its scripts, write what they make of it."""
        from eagle_rag.sources.web import browser, relay, scripts

        render = self.settings.urls.render
        as_sent = Fetched(got.name, {"url": got.url, "private": got.private}, [])
        if render == "never" or not self._is_html(path, got.name, halt):
            return as_sent
        reliance = self.sandbox.call(halt, scripts.reliance, path)
        if reliance == "none" and render == "auto":
            return as_sent
        if remedy := self.lacks_browser():
            advice = f"{remedy}; or set urls.render to never, to read the page as it is sent."
            if reliance != "some":
                raise Fatal("needs_browser", f"The page needs a browser to show its text. {advice}")
            lacking = Problem(f"it needs a browser. {advice}", part=SCRIPTED)
            return replace(as_sent, problems=[lacking])
        media_type = f"text/html;{got.content_type.partition(';')[2]}"
        source = relay.Source(path.read_bytes(), media_type, got.url, got.private)
        page = browser.render(source, self.settings, halt)
        path.write_bytes(page.html)
        if page.missed and self.sandbox.call(halt, scripts.reliance, path, True) == "all":
            raise page.missed[0].cause
        problems = [Problem(str(miss.cause), part=SCRIPTED) for miss in page.missed if miss.own]
        return Fetched(got.name, as_sent.origin | {"url": page.url}, problems[:1])

    def lacks_browser(self) -> str | None:
        from eagle_rag.sources.web import browser

        return browser.lacking(self.settings.urls)

    def strips(
        self, path: Path, origin: dict[str, Any] | None, wanted: range, halt: threading.Event
    ) -> tuple[Sequence[tuple[str, bytes]], int]:
        from eagle_rag.parsing import text
        from eagle_rag.sources.web import browser, relay

        html = (text.decode(path.read_bytes()) or "").encode(errors="replace")
        source = relay.Source(html, "text/html; charset=utf-8", **origin or {"url": None})
        return browser.strips(source, self.settings, halt, wanted)

    def _is_html(self, path: Path, name: str, halt: threading.Event) -> bool:
        with suppress(BadFile):  # the next slice says so, or a plugin reads it
            survey = self.sandbox.call(halt, parsing.survey, path, name, self.settings.parsing)
            return survey.format == "html"
        return False
