"""Draw the page or the picture that a hit points to. Neither is stored."""

import threading
from collections.abc import Sequence

from eagle_rag import chunk_keys as keys
from eagle_rag import parsing
from eagle_rag.catalog import chunks
from eagle_rag.catalog.documents import Original
from eagle_rag.config import Settings
from eagle_rag.db import Database
from eagle_rag.errors import Conflict, NotFound
from eagle_rag.parsing import tiles
from eagle_rag.records import Box
from eagle_rag.storage import Store
from eagle_rag.tasks.sandbox import Sandbox


class PageImages:
    def __init__(self, settings: Settings, db: Database, store: Store) -> None:
        self._settings, self._db, self._store = settings.parsing, db, store
        # Not the parsers' processes, or a page would wait for an ingest.
        self.sandbox = Sandbox(settings.home, 2, 30, settings.parsing.memory_mb)

    def page(self, original: Original, page: int, width: int) -> bytes:
        if not (original.blob and original.survey and original.survey.renders):
            raise NotFound("Only PDFs and pictures have page images.")
        with self._store.local(original.blob) as path:
            call = (parsing.render, path, original.survey, page, self._settings, width)
            return self.sandbox.call(threading.Event(), *call)

    def marks(
        self, original: Original, chunk_id: str, page: int | None, quote: str, boxes: Sequence[Box]
    ) -> Sequence[Box]:
        if chunk_id and keys.content_of(_key(chunk_id)) != original.content_id:
            raise Conflict(
                "This document has changed since, so the passage may be gone or elsewhere."
            )
        survey = original.survey
        if not (original.blob and survey and survey.format == "pdf" and boxes and quote):
            return boxes
        if not (page and 1 <= page <= (survey.pages or 0)):
            raise NotFound(f"There is no page {page}: the file has {survey.pages}.")
        with self._store.local(original.blob) as path:
            call = (parsing.boxes_of, path, page, quote, boxes)
            return self.sandbox.call(threading.Event(), *call) or boxes

    def picture(self, original: Original, chunk_id: str) -> bytes:
        key, survey, png = _key(chunk_id), original.survey, None
        if survey and survey.format == "html":
            raise NotFound("A web page's pictures are not kept. Open its source.")
        if survey and original.blob and keys.content_of(key) == original.content_id:
            first = keys.page_key(key) if survey.renders else keys.key(original.content_id)
            if key in (pages := chunks.pictures(self._db, first, key)):
                with self._store.local(original.blob) as path:
                    call = (tiles.again, path, survey, pages[key], len(pages) - 1)
                    png = self.sandbox.call(threading.Event(), *call)
        if png is None:
            raise NotFound("The document has no such picture.")
        return png


def _key(chunk_id: str) -> int:
    return int(chunk_id) if chunk_id.isdecimal() and len(chunk_id) < 20 else 0
