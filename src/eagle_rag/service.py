"""EagleRAG: the Python API, and the one layer that every other interface calls."""

import asyncio
import copy
import math
import os
import threading
from collections.abc import (
    AsyncIterator,
    Callable,
    Collection,
    Coroutine,
    Generator,
    Iterable,
    Mapping,
    Sequence,
)
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar, get_args

from eagle_rag import config
from eagle_rag.access.keys import Keys
from eagle_rag.access.rights import Access, Role
from eagle_rag.catalog import bases
from eagle_rag.catalog.documents import Documents
from eagle_rag.catalog.jobs import Jobs
from eagle_rag.catalog.labels import Labels
from eagle_rag.catalog.notifications import Notifications
from eagle_rag.errors import BadRequest
from eagle_rag.ingest import sources, waiting
from eagle_rag.ingest.submit import checked
from eagle_rag.ingest.waiting import Progress, Wait
from eagle_rag.monitoring.health import Report
from eagle_rag.records import (
    Answer,
    Mode,
    Order,
    Receipt,
    Results,
    Scope,
    Step,
    Submission,
    Turn,
)
from eagle_rag.retrieval.search import Query
from eagle_rag.upkeep.knowledge_bases import KnowledgeBases
from eagle_rag.validation import listed, turns
from eagle_rag.wiring import Wiring

if TYPE_CHECKING:
    from eagle_rag.monitoring.metrics import Metrics
    from eagle_rag.sources.gathering import Receipts
    from eagle_rag.sources.links import Route
    from eagle_rag.sources.sync import Folders
    from eagle_rag.tools.library import Library
    from eagle_rag.upkeep.operations import Upkeep

P = ParamSpec("P")
T = TypeVar("T")
_ANYWHERE = Scope()


class EagleRAG:
    """Documents in; search and cited answers out. One instance may serve many threads.

    Settings come from the usual places; `home` and keyword arguments, such as
    `llm={"provider": "ollama", "model": "qwen3"}`, win over them.
    """

    def __init__(self, home: str | os.PathLike[str] | None = None, **overrides: Any) -> None:
        self.settings = config.load(**overrides, **({"home": home} if home else {}))
        self._wired, self._is_view = Wiring(self.settings), False
        self.runner, self.queues = self._wired.runner, self._wired.queues
        self.plugins = self._wired.plugins
        self.access = Access(self.settings.plugins.default_namespace)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop work at once. What is unfinished resumes the next time that jobs run.

        A view owns nothing, so closing one does nothing.
        """
        if not self._is_view:
            self._wired.close()

    def view(
        self,
        *,
        namespace: str | None = None,
        kb_names: Iterable[str] | None = None,
        role: Role = "admin",
    ) -> Self:
        """The same service in another namespace, or with only some knowledge bases in sight.

        A view can only narrow. Keys and upkeep need the role admin, in all knowledge bases.
        """
        access = self.access.in_namespace(namespace, self.settings.plugins.allow_namespace_override)
        names = None if kb_names is None else listed(kb_names, "kb_names")  # type: ignore[arg-type]
        narrowed = copy.copy(self)
        narrowed.access, narrowed._is_view = access.narrowed(names, role), True
        return narrowed

    def health(self, only: Collection[str] | None = None) -> Report:
        """Probe each part, or `only` these. Reasons are for those who may see everything."""
        report = self._wired.health(only)
        return report if self.access.sees_all else report.terse()

    def prepare_answers(self) -> None:
        """Begin the reader's download, if it needs one, so that no question has to."""
        if self._wired.readers and not self._wired.llm:
            self._wired.readers.fetch_early()

    def metrics(self) -> "Metrics":
        from eagle_rag.monitoring.metrics import Metrics

        self.access.require("read", everywhere=True)
        return Metrics(self._wired.db, self.queues, self.health)

    def migrate(self) -> None:
        """Make or upgrade the tables and collections, and check each server. Safe to repeat."""
        self.access.require("admin", everywhere=True)
        self._wired.db.migrate()
        self._wired.store.probe()
        self._wired.indexes[self.access.namespace].prepare()
        if "broker" in self._wired.probes:
            self._wired.probes["broker"]()

    @property
    def keys(self) -> Keys:
        self.access.require("admin", everywhere=True)
        return Keys(self._wired.db)

    @property
    def documents(self) -> Documents:
        return Documents(self._wired.ledger, self._wired.store, self.access)

    @property
    def jobs(self) -> Jobs:
        return Jobs(self._wired.ledger, self.access)

    @property
    def kbs(self) -> KnowledgeBases:
        wired, keyed = self._wired, self.access.namespace == self.settings.plugins.default_namespace
        parts = (wired.ledger, wired.spaces.encoders, wired.rereading)
        return KnowledgeBases(*parts, self.access, wired.follow, keyed)

    @property
    def folders(self) -> "Folders":
        from eagle_rag.sources.sync import Folders

        submitter = self._wired.submitter
        return Folders(self.settings, submitter, self.documents, self.access, self.runner.start)

    @property
    def upkeep(self) -> "Upkeep":
        from eagle_rag.upkeep.operations import Upkeep

        wired = self._wired
        return Upkeep(self.settings, wired.ledger, wired.store, self.access, wired.follow)

    @property
    def labels(self) -> Labels:
        return Labels(self._wired.db, self.access)

    @property
    def notifications(self) -> Notifications:
        return Notifications(self._wired.db, self.access)

    @property
    def aio(self) -> "AwaitableRAG":
        """The same calls, to be awaited."""
        return AwaitableRAG(self)

    def ingest(
        self,
        *places: str | os.PathLike[str],
        kb_name: str = bases.DEFAULT,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        wait: Wait = "complete",
        on_progress: Callable[[Progress], None] | None = None,
    ) -> "Receipts":
        """Ingest files, folders and URLs. A bad file gives a failed receipt; the rest go on."""
        _check_wait(wait)
        self.runner.start()
        found = self.folders.gather(*places, kb_name=kb_name)
        receipts = self.submit(found.items, kb_name, tags, metadata, routes=found.routes)
        return found.report(self.wait(receipts, wait, on_progress))

    def ingest_text(
        self,
        text: str,
        *,
        source: str | None = None,
        name: str | None = None,
        kb_name: str = bases.DEFAULT,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        wait: Wait = "complete",
    ) -> Receipt:
        """Ingest a string. `source` is your own id for it: sending it again replaces the text."""
        _check_wait(wait)
        self.runner.start()
        item = sources.from_text(text, source, name)
        return self.wait(self.submit([item], kb_name, tags, metadata), wait)[0]

    def submit(
        self,
        items: Iterable[Submission],
        kb_name: str = bases.DEFAULT,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        *,
        create_kb: bool = True,
        routes: Sequence["Route"] = (),
    ) -> list[Receipt]:
        """Store items and queue their jobs, but neither run them nor wait.

        If any item is wrong, none is stored. `routes` come with the items of `folders.gather`.
        """
        self.access.require("write")
        said = {k: v for k, v in {"tags": tags, "metadata": metadata}.items() if v is not None}
        if said:
            items = (replace(item, **said) for item in items)  # type: ignore[arg-type]
        items = checked(items)
        base = bases.ensure(self._wired.db, self.access, kb_name, create_kb)
        if routes:
            self.folders.follow(base, routes)
        return self._wired.submitter.submit(base, items)

    def wait(
        self,
        receipts: Sequence[Receipt],
        until: Wait = "complete",
        on_progress: Callable[[Progress], None] | None = None,
        enough: Callable[[Progress], bool] | None = None,
    ) -> list[Receipt]:
        """Run or await jobs until the documents reach `until`, or an outage blocks the rest."""
        _check_wait(until)
        if until != "none":
            self.runner.start()
        return waiting.settled(self._wired.db, self.documents, receipts, until, on_progress, enough)

    def delete(self, *document_ids: str, wait: bool = True) -> int:
        """Hide documents at once, and by default wait until they have left the disk."""
        count = self.documents.delete(document_ids)
        if wait:
            self.runner.start()
            waiting.wait_for_cleanup(self._wired.db)
        return count

    def search(
        self,
        query: str = "",
        *,
        top_k: int = 10,
        scope: Scope = _ANYWHERE,
        mode: Mode = "auto",
        image: bytes | None = None,
        order: Order = "relevance",
    ) -> Results:
        asked = Query(query, top_k, mode, image, order)
        return self._wired.retriever.search(self.access, asked, scope)

    def ask(
        self,
        question: str,
        *,
        top_k: int = 10,
        scope: Scope = _ANYWHERE,
        mode: Mode = "auto",
        history: Sequence[Turn | Mapping[str, str]] = (),
        instructions: str = "",
    ) -> Answer:
        *_, answer = self.work(
            question,
            top_k=top_k,
            scope=scope,
            mode=mode,
            history=history,
            instructions=instructions,
        )
        assert isinstance(answer, Answer)
        return answer

    def stream(self, question: str, **options: Any) -> Generator[str | Answer]:
        """As `work`, without its steps."""
        items = self.work(question, **options)

        def pieces() -> Generator[str | Answer]:
            with closing(items):
                yield from (item for item in items if not isinstance(item, Step))

        return pieces()

    def work(
        self,
        question: str,
        *,
        top_k: int = 10,
        scope: Scope = _ANYWHERE,
        mode: Mode = "auto",
        history: Sequence[Turn | Mapping[str, str]] = (),
        instructions: str = "",
        cancel: threading.Event | None = None,
        patience: float = math.inf,
    ) -> Generator[str | Step | Answer]:
        """Yield a language model's steps and pieces of the text as they come, and last the Answer.

        The model gets `patience` seconds, if that is less than `llm.timeout`.
        """
        from eagle_rag.answer.responding import Responder

        # Refuse a wrong call now, not at the first piece.
        Query(question, top_k, mode, None)
        found = bases.named(self._wired.db, self.access, scope.kb_names)
        told = dict.fromkeys([*(base.instructions for base in found), instructions])
        models = (self._wired.readers, self._wired.llm)
        responder = Responder(
            self.library(scope, mode), *models, cancel or threading.Event(), patience
        )
        return responder.respond(question, top_k, turns(history), "\n".join(filter(None, told)))

    def library(self, scope: Scope, mode: Mode = "auto") -> "Library":
        """What tools work on."""
        from eagle_rag.tools.library import Library

        first = iter([True])

        def find(text: str, top_k: int, within: Scope, order: Order) -> Results:
            asked = Query(text, top_k, mode, None, order, is_logged=next(first, False))
            return self._wired.retriever.search(self.access, asked, within)

        def image(document_id: str, page: int, picture: str | None) -> bytes:
            return (
                self.picture(document_id, picture)
                if picture
                else self.page_image(document_id, page, 1100)
            )

        return Library(self.documents, find, image, scope)

    def page_image(self, document_id: str, page: int, width: int = 1400) -> bytes:
        """A PNG of a page of a PDF or a picture."""
        return self._wired.images.page(self.documents.original(document_id), page, width)

    def picture(self, document_id: str, chunk_id: str) -> bytes:
        """A PNG of a hit whose kind is `picture`."""
        return self._wired.images.picture(self.documents.original(document_id), chunk_id)


class AwaitableRAG:
    """The Python API for asyncio: each call runs in a thread."""

    def __init__(self, rag: EagleRAG) -> None:
        self._rag, self.list = rag, _threaded(rag.documents.list)
        self.ingest, self.ingest_text = _threaded(rag.ingest), _threaded(rag.ingest_text)
        self.search, self.ask = _threaded(rag.search), _threaded(rag.ask)
        self.delete = _threaded(rag.delete)

    async def stream(self, question: str, **options: Any) -> AsyncIterator[str | Answer]:
        """As `EagleRAG.stream`. Leaving the loop, or cancelling its task, ends the model's call."""
        cancel = threading.Event()
        try:
            pieces = await asyncio.to_thread(self._rag.stream, question, cancel=cancel, **options)
            while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
                yield piece
        finally:
            cancel.set()


def _threaded(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    async def call(*arguments: P.args, **options: P.kwargs) -> T:
        return await asyncio.to_thread(function, *arguments, **options)

    return call


def _check_wait(wait: str) -> None:
    if wait not in get_args(Wait):
        raise BadRequest(f"wait must be one of {', '.join(get_args(Wait))}.")
