"""Turn items into submissions, downloading those that need it."""

import hashlib
import io
import threading
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast
from urllib.parse import quote

from eagle_rag import disk
from eagle_rag.catalog.paths import prefix_of
from eagle_rag.errors import BadFile
from eagle_rag.ingest.sources import day_of, name_of
from eagle_rag.parsing.refusals import check_size
from eagle_rag.records import Fault, Submission
from eagle_rag.sources.kind import GaveUp, Item, Source
from eagle_rag.validation import storable

_KEPT_BYTES = 1 << 30  # of what was downloaded to tell a rename
_IN_A_ROW = 4  # items that the server fails for before that counts as an outage


class Fetcher:
    def __init__(self, source: Source, link: str | None, mark: str) -> None:
        """`link` has `{path}` where an item's id goes."""
        self._source, self._link, self._mark = source, link, mark
        self._limit_mb = source.context.settings.parsing.limits.file_mb
        self._files: dict[str, Path] = {}
        self._kept, self._failures, self._lock = 0, 0, threading.Lock()

    def submissions(self, items: Sequence[Item]) -> list[Submission]:
        """One that cannot be had comes with its fault. Call `discard` when they are stored."""
        if self._source.parallel == 1 or len(items) < 2:
            return list(map(self._submission, items))
        pool = ThreadPoolExecutor(self._source.parallel, "fetch")
        try:
            return list(pool.map(self._submission, items))
        finally:
            pool.shutdown(cancel_futures=True)

    def discard(self, items: Sequence[Item], unless_there_is_room: bool = False) -> None:
        for item in items:
            self._kept += (item.size or 0) * unless_there_is_room
            keeps = unless_there_is_room and self._kept < _KEPT_BYTES
            if not keeps and (file := self._files.pop(item.id, None)):
                file.unlink()

    def _submission(self, item: Item) -> Submission:
        source = self._source
        link = self._link and self._link.replace("{path}", quote(item.id.replace("\\", "/")))
        if own := source.at_hand(item):
            return replace(own, stamp=item.version + self._mark, link=link) if link else own
        made = Submission(
            name_of(item.id or source.address, "/"), prefix_of(source.address) + item.id
        )
        try:
            file = self._downloaded(item)
        except BadFile as error:
            return replace(made, fault=Fault(error.code, error.message))
        except (OSError, GaveUp) as error:
            self._count(error)
            why = str(getattr(error, "strerror", None) or error).rstrip(".")
            return replace(made, fault=Fault("unreadable", f"It cannot be read: {why}."))
        self._failures, item = 0, source.described(item, file)
        name = " ".join(storable(item.name or "").split())[:200] or made.name
        return replace(
            made,
            name=name,
            file_name=item.file_name or made.name,
            open=partial(io.FileIO, file),
            date=None if item.modified is None else day_of(item.modified),
            stamp=item.version + self._mark,
            size=file.stat().st_size,
            link=link or source.link(item),
        )

    def _count(self, error: Exception) -> None:
        """One item that always fails must not stop the rest, nor an outage cost a wait for each."""
        if disk.full_disk(error):
            raise error
        with self._lock:
            self._failures += isinstance(error, GaveUp)
            if self._failures >= _IN_A_ROW:
                raise error

    def _downloaded(self, item: Item) -> Path:
        if item.id in self._files:
            return self._files[item.id]
        context = self._source.context
        check_size(item.size or 0, self._limit_mb)
        path = context.scratch() / uuid.uuid4().hex

        def download() -> None:
            with path.open("wb") as file:
                for piece in self._source.open(item):
                    context.check()
                    check_size(file.tell() + len(piece), self._limit_mb)
                    file.write(piece)

        try:
            context.patiently(download)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        self._files[item.id] = path
        return path


def sha256_of(item: Submission) -> str:
    """Empty if it cannot be read; submitting it will say why."""
    if item.open and not item.fault:
        with suppress(OSError), item.open() as file:
            return hashlib.file_digest(cast(io.FileIO, file), "sha256").hexdigest()
    return ""
