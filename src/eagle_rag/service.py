"""EagleRAG: the Python API, and the one layer that every other interface calls."""

from __future__ import annotations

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
from functools import partial
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar, get_args

from eagle_rag import config
from eagle_rag.access import readers as rights
from eagle_rag.access.keys import Keys, checked_groups
from eagle_rag.access.rights import Access, Caller, Grant, Role
from eagle_rag.catalog import bases
from eagle_rag.errors import BadRequest
from eagle_rag.records import (
    Answer,
    Box,
    Mode,
    Order,
    Receipt,
    Results,
    Scope,
    Step,
    Submission,
    Turn,
    Wait,
)
from eagle_rag.validation import listed, plain
from eagle_rag.wiring import Wiring

# Each call imports what it needs, as imports are most of a command's time.
if TYPE_CHECKING:
    from eagle_rag.access.audit import Audit
    from eagle_rag.access.oidc import Provider
    from eagle_rag.access.people import People, Sessions
    from eagle_rag.access.usage import Meter, Usage
    from eagle_rag.answer.model_choice import LanguageModels
    from eagle_rag.catalog.documents import Documents
    from eagle_rag.catalog.jobs import Jobs
    from eagle_rag.catalog.labels import Labels
    from eagle_rag.catalog.notifications import Notifications
    from eagle_rag.conversations.feedback import SharedTurns
    from eagle_rag.conversations.saved import Conversations
    from eagle_rag.ingest.waiting import Progress
    from eagle_rag.monitoring.health import Report
    from eagle_rag.monitoring.metrics import Metrics
    from eagle_rag.plugins import Plugins
    from eagle_rag.sources.folders import Folders
    from eagle_rag.sources.gathering import Receipts
    from eagle_rag.sources.links import Route
    from eagle_rag.sources.sync import Sources
    from eagle_rag.tasks.dispatch import CeleryRunner
    from eagle_rag.tasks.local import LocalRunner
    from eagle_rag.tasks.queues import Queues
    from eagle_rag.tools.library import Library
    from eagle_rag.upkeep.knowledge_bases import KnowledgeBases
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
        role: Role | None = None,
        user: str | None = None,
        groups: Sequence[str] | None = None,
    ) -> Self:
        """The same service in another namespace, or with only some of it in sight.

        A view can only narrow. With `user` or `groups` it acts for that person, by default as a
        reader; only an admin of all knowledge bases may make such a view.
        """
        access = self.access.in_namespace(namespace, self.settings.plugins.allow_namespace_override)
        if user is not None or groups is not None:
            access.require("admin", everywhere=True)
            caller = replace(access.caller, groups=frozenset(checked_groups(groups or ())))
            if user is not None:
                name = plain(user, "A user", 500).removeprefix("user:")
                caller = replace(caller, id=f"user:{name}", name=name)
            access, role = replace(access, caller=caller), role or "read"
        names = None if kb_names is None else listed(kb_names, "kb_names")  # type: ignore[arg-type]
        return self._with(access.narrowed(Grant.of(role or "admin", names)))

    def acting_for(self, caller: Caller) -> Self:
        """A view for someone whom an interface has identified."""
        self.access.require("admin", everywhere=True)
        return self._with(replace(self.access, caller=caller))

    def _with(self, access: Access) -> Self:
        view = copy.copy(self)
        view.access, view._is_view = access, True
        return view

    def health(self, only: Collection[str] | None = None) -> Report:
        """Probe each part, or `only` these. Reasons are for those who see every knowledge base."""
        report = self._wired.workshop.health(self.access, only)
        return report if self.access.sees_all else report.terse()

    def prepare_answers(self) -> None:
        """Begin the reader's download, if it needs one, so that no question has to."""
        if self._wired.readers and not self.settings.llm.provider:
            self._wired.readers.fetch_early()

    def share_searches(self) -> None:
        """From now on, let other processes take searches that come in a crowd. `serve` does."""
        self.access.require("admin", everywhere=True)
        self._wired.shares_searches = True

    def metrics(self) -> Metrics:
        from eagle_rag.monitoring.metrics import Metrics

        self.access.require("read", everywhere=True)
        return Metrics(self._wired.db, self.queues, self.health)

    def migrate(self) -> None:
        """Make or upgrade the tables and collections, and check each server. Safe to repeat."""
        self.access.require("admin", everywhere=True)
        self._wired.db.migrate()
        self._wired.store.probe()
        self._wired.indexes[self.access.namespace].prepare()
        if "broker" in self._wired.workshop.probes:
            self._wired.workshop.probes["broker"]()

    @property
    def runner(self) -> CeleryRunner | LocalRunner:
        return self._wired.workshop.runner

    @property
    def queues(self) -> Queues:
        return self._wired.workshop.queues

    @property
    def plugins(self) -> Plugins:
        return self._wired.plugins

    @property
    def keys(self) -> Keys:
        return Keys(self._wired.db, self.access)

    @property
    def people(self) -> People:
        from eagle_rag.access.people import People

        return People(self._wired.db, self.access)

    @property
    def audit(self) -> Audit:
        from eagle_rag.access.audit import Audit

        return Audit(self._wired.db, self.access)

    @property
    def conversations(self) -> Conversations:
        from eagle_rag.conversations.saved import Conversations

        return Conversations(self._wired.db, self.access)

    @property
    def feedback(self) -> SharedTurns:
        from eagle_rag.conversations.feedback import SharedTurns

        return SharedTurns(self._wired.db, self.access)

    @property
    def language_model(self) -> LanguageModels:
        from eagle_rag.answer.model_choice import LanguageModels

        return LanguageModels(self._wired.llm, self.access)

    def usage(self, days: int = 30) -> Sequence[Usage]:
        """Requests and tokens by caller. Only an admin of all knowledge bases gets others'."""
        return self._wired.meter.usage(self.access, days)

    def door(self) -> tuple[Meter, Sessions, Provider | None]:
        """What a server needs to let people in, and to hold them to their limits."""
        self.access.require("admin", everywhere=True)
        return self._wired.meter, self._wired.sessions, self._wired.provider

    @property
    def documents(self) -> Documents:
        from eagle_rag.catalog.documents import Documents

        return Documents(self._wired.ledger, self._wired.store, self._wired.memo, self.access)

    @property
    def jobs(self) -> Jobs:
        from eagle_rag.catalog.jobs import Jobs

        return Jobs(self._wired.ledger, self.access)

    @property
    def kbs(self) -> KnowledgeBases:
        from eagle_rag.upkeep.knowledge_bases import KnowledgeBases

        wired, keyed = self._wired, self.access.namespace == self.settings.plugins.default_namespace
        parts = (wired.ledger, wired.spaces.encoders, wired.rereading)
        return KnowledgeBases(*parts, self.access, wired.follow, keyed)

    @property
    def folders(self) -> Folders:
        from eagle_rag.sources.folders import Folders

        return Folders(self.settings, self._wired.db, self.access, self.sources, self.runner.start)

    @property
    def sources(self) -> Sources:
        from eagle_rag.sources.sync import Sources

        wired = self._wired
        return Sources(
            wired.workshop.scheduler,
            self.documents,
            self.access,
            self.runner.start,
            wired.follow,
        )

    def keep_schedules(self) -> None:
        """Run the sources that have a schedule, until this is closed. `serve` and workers do."""
        self.access.require("admin", everywhere=True)
        self.runner.start()
        self._wired.workshop.sweeper.start(
            self._wired.workshop.closed, [self._wired.workshop.scheduler]
        )

    @property
    def upkeep(self) -> Upkeep:
        from eagle_rag.upkeep.operations import Upkeep

        wired = self._wired
        return Upkeep(self.settings, wired.ledger, wired.store, self.access, wired.follow)

    @property
    def labels(self) -> Labels:
        from eagle_rag.catalog.labels import Labels

        return Labels(self._wired.db, self.access)

    @property
    def notifications(self) -> Notifications:
        from eagle_rag.catalog.notifications import Notifications

        return Notifications(self._wired.db, self.access)

    @property
    def aio(self) -> AwaitableRAG:
        """The same calls, to be awaited."""
        return AwaitableRAG(self)

    def ingest(
        self,
        *places: str | os.PathLike[str],
        kb_name: str = bases.DEFAULT,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        readers: Sequence[str] | None = None,
        wait: Wait = "complete",
        on_progress: Callable[[Progress], None] | None = None,
    ) -> Receipts:
        """Ingest files, folders and URLs. A bad file gives a failed receipt; the rest go on."""
        _check_wait(wait)
        self.runner.start()
        found = self.folders.gather(*places, kb_name=kb_name)
        receipts = self.submit(
            found.items, kb_name, tags, metadata, readers=readers, routes=found.routes
        )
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
        readers: Sequence[str] | None = None,
        wait: Wait = "complete",
    ) -> Receipt:
        """Ingest a string. `source` is your own id for it: sending it again replaces the text."""
        from eagle_rag.ingest.sources import from_text

        _check_wait(wait)
        self.runner.start()
        item = from_text(text, source, name)
        return self.wait(self.submit([item], kb_name, tags, metadata, readers=readers), wait)[0]

    def submit(
        self,
        items: Iterable[Submission],
        kb_name: str = bases.DEFAULT,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        *,
        readers: Sequence[str] | None = None,
        create_kb: bool = True,
        routes: Sequence[Route] = (),
    ) -> list[Receipt]:
        """Store items and queue their jobs, but neither run them nor wait.

        If any item is wrong, none is stored. `routes` come with the items of `folders.gather`.
        """
        from eagle_rag.catalog.holdings import Holdings
        from eagle_rag.ingest.submit import checked
        from eagle_rag.sources import moved

        self.access.require("write", kb_name)
        labels = {"tags": tags, "metadata": metadata, "readers": readers}
        if said := {name: value for name, value in labels.items() if value is not None}:
            items = (replace(item, **said) for item in items)  # type: ignore[arg-type]
        items = checked(items)
        if self.access.allows(kb_name):
            for given in {tuple(item.readers) for item in items if item.readers and not item.fault}:
                rights.require_among(self.access, kb_name, rights.stored(given))
        base = bases.ensure(self._wired.db, self.access, kb_name, create_kb)
        if routes:
            self.folders.follow(base, routes)
        moved.refuse_to_open(Holdings(self._wired.db, self.access, base), items)
        return self._wired.workshop.submitter(self.access).submit(base, items)

    def wait(
        self,
        receipts: Sequence[Receipt],
        until: Wait = "complete",
        on_progress: Callable[[Progress], None] | None = None,
        enough: Callable[[Progress], bool] | None = None,
    ) -> list[Receipt]:
        """Run or await jobs until the documents reach `until`, or an outage blocks the rest."""
        from eagle_rag.ingest import waiting

        _check_wait(until)
        if until != "none":
            self.runner.start()
        return waiting.settled(self._wired.db, self.documents, receipts, until, on_progress, enough)

    def delete(self, *document_ids: str, wait: bool = True) -> int:
        """Hide documents at once, and by default wait until they have left the disk."""
        from eagle_rag.ingest import waiting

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
        from eagle_rag.retrieval.search import Query

        asked = Query(query, top_k, mode, image, order)
        return self._wired.search(self.access, asked, scope)

    def ask(
        self,
        question: str,
        *,
        top_k: int = 10,
        scope: Scope | None = None,
        mode: Mode = "auto",
        history: Sequence[Turn | Mapping[str, str]] = (),
        instructions: str = "",
        conversation_id: str | None = None,
    ) -> Answer:
        *_, answer = self.work(
            question,
            top_k=top_k,
            scope=scope,
            mode=mode,
            history=history,
            instructions=instructions,
            conversation_id=conversation_id,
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
        scope: Scope | None = None,
        mode: Mode = "auto",
        history: Sequence[Turn | Mapping[str, str]] = (),
        instructions: str = "",
        conversation_id: str | None = None,
        cancel: threading.Event | None = None,
        patience: float = math.inf,
    ) -> Generator[str | Step | Answer]:
        """Yield a language model's steps and pieces of the text as they come, and last the Answer.

        The model gets `patience` seconds, if that is less than `llm.timeout`. With a
        `conversation_id` the turn is saved; that conversation gives the history and, unless this
        call has one, the scope.
        """
        from eagle_rag.answer.desk import Desk
        from eagle_rag.retrieval.search import Query

        Query(question, top_k, mode, None)  # refuse a wrong call now, not at the first piece
        wired, library = self._wired, partial(self.library, mode=mode)
        desk = Desk(wired.db, self.access, wired.meter, wired.readers, wired.llm, library)
        asked = (question, top_k, scope, history, instructions, conversation_id)
        return desk.take(*asked, cancel or threading.Event(), patience)

    def library(self, scope: Scope, mode: Mode = "auto") -> Library:
        """What tools work on."""
        from eagle_rag.retrieval.search import Query
        from eagle_rag.tools.library import Library

        first = iter([True])

        def find(text: str, top_k: int, within: Scope, order: Order) -> Results:
            asked = Query(text, top_k, mode, None, order, is_logged=next(first, False))
            return self._wired.search(self.access, asked, within)

        def image(document_id: str, page: int, picture: str | None) -> bytes:
            return (
                self.picture(document_id, picture)
                if picture
                else self.page_image(document_id, page, 1100)
            )

        return Library(self.documents, find, image, scope)

    def page_image(self, document_id: str, page: int, width: int = 1400) -> bytes:
        """A PNG of a page of a PDF or a picture."""
        original = self.documents.opened(document_id, {"what": "page", "page": page})
        return self._wired.images.page(original, page, width)

    def marks(
        self, document_id: str, chunk_id: str, page: int | None, quote: str, boxes: Sequence[Box]
    ) -> Sequence[Box]:
        """A citation's boxes, narrowed to its very words where the page has a text layer."""
        original = self.documents.original(document_id)
        return self._wired.images.marks(original, chunk_id, page, quote, boxes)

    def picture(self, document_id: str, chunk_id: str) -> bytes:
        """A PNG of a hit whose kind is `picture`."""
        original = self.documents.opened(document_id, {"what": "picture"})
        return self._wired.images.picture(original, chunk_id)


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
