"""The parts that the settings choose.

Each is imported and built when it is first used, as imports are most of a command's time.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from eagle_rag import disk
from eagle_rag.catalog import binding
from eagle_rag.config import Settings
from eagle_rag.db import Database
from eagle_rag.storage import Store
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.state import Plan

if TYPE_CHECKING:
    from eagle_rag.access.oidc import Provider
    from eagle_rag.access.people import Sessions
    from eagle_rag.access.usage import Meter
    from eagle_rag.answer.model_choice import CurrentModel
    from eagle_rag.catalog.memo import Memo
    from eagle_rag.catalog.spaces import Spaces
    from eagle_rag.index import Indexes
    from eagle_rag.models import Readers, Reranker
    from eagle_rag.plugins import Plugins
    from eagle_rag.retrieval.page_images import PageImages
    from eagle_rag.retrieval.search import RetrieverOrchestrator
    from eagle_rag.upkeep.index_watch import IndexWatch
    from eagle_rag.upkeep.reread import Rereading

T = TypeVar("T")


class part(Generic[T]):
    """As `cached_property`, which from Python 3.12 on lets two threads each build their own."""

    def __init__(self, build: Callable[[Any], T]) -> None:
        self._build = build

    def __get__(self, parts: Parts, _: object = None) -> T:
        built: dict[str, T] = vars(parts)
        with parts.building:
            if (name := self._build.__name__) not in built:
                built[name] = self._build(parts)
        return built[name]


class Parts:
    def __init__(self, settings: Settings, plan: Callable[[], Plan]) -> None:
        self.settings, self.building = settings, threading.RLock()
        disk.tighten_home(home := settings.home)
        url = settings.database.url.get_secret_value() if settings.database.url else None
        self.db = Database(url, home, settings.celery.lease, settings.database.timeout)
        self.store = Store(settings.storage, home)
        binding.install(self.db, self.store)
        self.ledger = Ledger(self.db, settings.celery, plan)

    def close(self) -> None:
        built = vars(self)
        if "images" in built:
            self.images.sandbox.trim(0)
        if "indexes" in built:
            self.indexes.close()
        if "meter" in built:
            self.meter.save()
        self.db.close()

    @part
    def plugins(self) -> Plugins:
        from eagle_rag.ingest import built_in
        from eagle_rag.plugins import Plugins

        return Plugins(self.settings, built_in)

    @part
    def memo(self) -> Memo:
        from eagle_rag.catalog.memo import Memo

        return Memo()

    @part
    def rereading(self) -> Rereading:
        from eagle_rag.upkeep.reread import Rereading

        return Rereading(self.settings, self.plugins, self.ledger, self.store)

    @part
    def indexes(self) -> Indexes:
        from eagle_rag.index import Indexes

        return Indexes(self.settings)

    @part
    def spaces(self) -> Spaces:
        from eagle_rag.catalog.spaces import Spaces
        from eagle_rag.models import get_visual_encoder
        from eagle_rag.models.text_encoders import TextEncoders

        chosen, cores = self.settings.embedding, self.settings.cores
        visual = get_visual_encoder(chosen.visual, cores)
        return Spaces(TextEncoders(chosen.text, cores), self.plugins, visual)

    @part
    def watch(self) -> IndexWatch:
        from eagle_rag.ingest.indexer import Indexer
        from eagle_rag.upkeep.index_watch import IndexWatch
        from eagle_rag.upkeep.recovery import Recovery

        return IndexWatch(Recovery(self.ledger, Indexer(self.db, self.indexes, self.spaces)))

    @part
    def reranker(self) -> Reranker | None:
        from eagle_rag import models

        return models.reranker(self.settings.rerank, self.settings.cores)

    @part
    def retriever(self) -> RetrieverOrchestrator:
        from eagle_rag.retrieval.search import RetrieverOrchestrator

        watch = self.watch
        notices = [watch.notice, watch.visual_notice] if self.spaces.visual else [watch.notice]
        searched = (self.db, self.indexes, self.spaces, self.reranker, self.plugins)
        return RetrieverOrchestrator(self.settings, *searched, notices)

    @part
    def images(self) -> PageImages:
        from eagle_rag.retrieval.page_images import PageImages

        return PageImages(self.settings, self.db, self.store)

    @part
    def readers(self) -> Readers | None:
        from eagle_rag import models

        return models.readers(self.settings)

    @part
    def llm(self) -> CurrentModel:
        from eagle_rag.answer.model_choice import CurrentModel

        return CurrentModel(self.settings, self.db)

    @part
    def meter(self) -> Meter:
        from eagle_rag.access.usage import Meter

        return Meter(self.db, self.settings.limits)

    @part
    def sessions(self) -> Sessions:
        from eagle_rag.access.people import Sessions

        return Sessions(self.db, self.settings.sign_in)

    @part
    def provider(self) -> Provider | None:
        if not self.settings.sign_in.issuer:
            return None
        from eagle_rag.access.oidc import Provider

        return Provider(self.settings.sign_in)
