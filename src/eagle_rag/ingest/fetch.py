"""Give a URL's content its bytes. If the knowledge base has them already, its job ends here."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

from eagle_rag import scratch
from eagle_rag.catalog import contents, status, versions
from eagle_rag.catalog.uploads import Upload
from eagle_rag.ingest.originals import Originals
from eagle_rag.records import Problem
from eagle_rag.tasks.queries import matching
from eagle_rag.tasks.work import Work
from eagle_rag.validation import storable

SCRIPTED = "what its scripts show"


@dataclass(frozen=True, slots=True)
class Fetched:
    name: str
    origin: dict[str, Any]  # JSON that `Web.strips` needs, to load what the page links to
    problems: Sequence[Problem]


class Web(Protocol):
    """What the steps need of `sources.web`."""

    def fetch(self, url: str, name: str, path: Path, halt: threading.Event) -> Fetched: ...

    def lacks_browser(self) -> str | None:
        """How to get one, if there is none."""

    def strips(
        self, path: Path, origin: dict[str, Any] | None, wanted: range, halt: threading.Event
    ) -> tuple[Sequence[tuple[str, bytes]], int]:
        """Some screenshots of a stored page, each with its section, and the number of all."""


def run(originals: Originals, web: Web, work: Work) -> None:
    first = contents.of_jobs(work.db, work.leases)[work.leases[0].content_id]
    if not first.blob:  # so it is in no batch
        return _fetch(originals, web, work, first.name)
    with work.commit() as conn:  # as when a stored page is parsed again
        work.complete(conn, work.leases)


def _fetch(originals: Originals, web: Web, work: Work, name: str) -> None:
    (lease,), ledger, store = work.leases, work.ledger, originals.store
    with (
        Upload(work.db, store, lease.kb_id) as upload,
        scratch.folder(originals.settings.home) as folder,
    ):
        path = folder / "download"
        try:
            got = web.fetch(lease.payload["url"], name, path, work.halt)
        finally:
            work.check()  # a stop is no failure of the site
        (blob,), size = upload.reserve(1), path.stat().st_size
        problems = list(map(asdict, got.problems))
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
            upload.put({blob: file})
        with work.commit() as conn:
            if twin := versions.twin_of(conn, lease, sha256):
                ledger.finish(conn, [lease])
                versions.join_twin(ledger, conn, lease, twin)
                # What its scripts lacked before may have come now, or the reverse.
                problems = [p for p in twin.problems if p["part"] != SCRIPTED] + problems
                if problems != twin.problems:
                    contents.update(conn, {twin.id: {"problems": problems}})
                    status.settle(ledger, conn, [twin.job_id])
                return
            upload.keep(conn, [blob])
            stored = {"sha256": sha256, "blob": blob, "size": size, "name": storable(got.name)}
            contents.update(conn, {lease.content_id: {**stored, "problems": problems}})
            payload = {**lease.payload, "fetched": got.origin}
            ledger.amend(conn, matching(job_id=lease.job_id), weight=size, payload=payload)
            work.complete(conn, [lease])
