"""Build the parts that the settings choose, and hand each what it uses.

Building them opens, loads and connects nothing. Only the service and Celery's entry point see this.
"""

import threading
from functools import partial
from typing import TYPE_CHECKING

from eagle_rag import disk, models
from eagle_rag.access import people, usage
from eagle_rag.access.rights import Access, Grant, Role
from eagle_rag.answer.model_choice import CurrentModel
from eagle_rag.catalog import binding, contents, jobs, sources
from eagle_rag.catalog.spaces import Spaces
from eagle_rag.config import Settings
from eagle_rag.db import Database
from eagle_rag.index import Indexes
from eagle_rag.ingest import built_in, pipeline
from eagle_rag.ingest.indexer import Indexer
from eagle_rag.ingest.originals import Originals
from eagle_rag.ingest.submit import Submitter
from eagle_rag.models.text_encoders import TextEncoders
from eagle_rag.monitoring.health import Health
from eagle_rag.monitoring.secrets import redactor
from eagle_rag.parsing import knowhere
from eagle_rag.plugins import Plugins
from eagle_rag.retrieval.page_images import PageImages
from eagle_rag.retrieval.search import RetrieverOrchestrator
from eagle_rag.sources.engine import Engine
from eagle_rag.sources.schedule import Scheduler
from eagle_rag.sources.web.pages import WebPages
from eagle_rag.storage import Store
from eagle_rag.tasks import history
from eagle_rag.tasks.broker import Broker
from eagle_rag.tasks.dispatch import CeleryRunner
from eagle_rag.tasks.failure import NotInUse, Probes
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.local import LocalRunner
from eagle_rag.tasks.queues import Queues
from eagle_rag.tasks.sandbox import Sandbox
from eagle_rag.tasks.sweeper import Chore, Sweeper
from eagle_rag.tasks.work import Executor
from eagle_rag.upkeep import compaction, index_watch, recovery
from eagle_rag.upkeep import jobs as upkeep_jobs
from eagle_rag.upkeep.reindex import Reindexing
from eagle_rag.upkeep.reread import Rereading
from eagle_rag.upkeep.retention import Retention

if TYPE_CHECKING:
    from eagle_rag.access.oidc import Provider
    from eagle_rag.models.protocols import LanguageModel
    from eagle_rag.models.readers import Readers


class Wiring:
    def __init__(self, settings: Settings) -> None:
        home, parsing = settings.home, settings.parsing
        namespace = settings.plugins.default_namespace
        disk.tighten_home(home)
        url = settings.database.url.get_secret_value() if settings.database.url else None
        self.db = db = Database(url, home, settings.celery.lease, settings.database.timeout)
        self.store = store = Store(settings.storage, home)
        binding.install(db, store)
        self.ledger = ledger = Ledger(db, settings.celery)
        self.plugins = plugins = Plugins(settings, built_in)
        self.indexes, self.queues = Indexes(settings), Queues(ledger)
        self.sandbox = Sandbox(home, settings.cores, parsing.timeout, parsing.memory_mb)
        self.images = PageImages(settings, db, store)
        self.submitter = partial(Submitter, ledger, store, parsing.limits.file_mb)
        self.meter = usage.Meter(db, settings.limits)
        self.sessions = people.Sessions(db, settings.sign_in)

        encoders = TextEncoders(settings.embedding.text, settings.cores)
        visual = models.get_visual_encoder(settings.embedding.visual, settings.cores)
        self.reranker = models.reranker(settings.rerank, settings.cores)
        self.readers = models.readers(settings)
        self.llm = CurrentModel(settings, db)
        self.spaces = Spaces(encoders, plugins, visual)
        indexer = Indexer(db, self.indexes, self.spaces)
        watch = index_watch.IndexWatch(mender := recovery.Recovery(ledger, indexer))
        notices = [watch.notice, watch.visual_notice] if visual else [watch.notice]
        searched = (db, self.indexes, self.spaces, self.reranker, plugins)
        self.retriever = RetrieverOrchestrator(settings, *searched, notices)

        optional = {"visual_encoder": visual, "reranker": self.reranker}
        self.probes: Probes = {
            "database": db.probe,
            "storage": store.probe,
            "index": lambda: self.indexes[namespace].probe(),
            "index_contents": partial(watch.probe, namespace),
            "encoder": lambda: encoders().probe(),
            "workers": self.queues.probe,
            **{part: model.probe for part, model in optional.items() if model},
            "llm": lambda: _probe(self.llm()),
            "reader": lambda: _probe(None if self.llm() else self.readers),
        }
        if settings.knowhere.base_url:
            self.probes["knowhere"] = partial(knowhere.probe, settings.knowhere)
        self.provider: Provider | None = None
        if settings.sign_in.issuer:
            from eagle_rag.access import oidc

            self.provider = oidc.Provider(settings.sign_in)
            self.probes["sign_in"] = self.provider.probe
        if settings.plugins.enabled:
            self.probes["plugins"] = plugins.probe

        def last_syncs(role: Role) -> list[sources.SyncedFolder]:
            return sources.last_syncs(db, Access(namespace).narrowed(Grant(role)))

        self.health = Health(self.probes, last_syncs, redactor(settings))

        self.executor = executor = Executor(ledger, self.probes)
        web = WebPages(settings, self.sandbox)
        pipeline.install(executor, Originals(settings, store, self.sandbox), indexer, web)
        self.scheduler = Scheduler(ledger, Engine(settings, db, plugins, web, self.submitter))
        self.scheduler.install(executor)
        self.probes["sources"], self.closed = self.scheduler.probe, threading.Event()
        self.rereading = Rereading(settings, plugins, ledger, store)
        reindexing = Reindexing(ledger, indexer)
        upkeep_jobs.install(executor, settings, plugins, store, mender, self.rereading, reindexing)
        prune = partial(history.prune, db, settings.celery.history_days, contents.NEEDS_JOB)
        trims = (self.sandbox.trim, self.images.sandbox.trim, store.trim)
        chores: list[Chore] = [prune, *trims, watch.sweep, compaction.Schedule(ledger)]
        chores += [self.rereading.schedule, reindexing.schedule, Retention(db, settings.retention)]
        self.sweeper = Sweeper(ledger, self.probes, chores)
        self.runner: CeleryRunner | LocalRunner
        if settings.celery.broker_url:
            self.runner = CeleryRunner(ledger, broker := Broker(settings.celery, ledger.steps))
            self.probes["broker"] = broker.probe
        else:
            here = (home / "runner.lock", settings.cores, self._release_runner, plugins.versions())
            self.runner = LocalRunner(executor, self.sweeper, *here)
        self.follow = partial(jobs.follow, db, self.runner.start)

    def close(self) -> None:
        self.closed.set()
        self.runner.stop()
        self.images.sandbox.trim(0)
        self._release_runner()
        self.meter.save()
        self.db.close()

    def _release_runner(self) -> None:
        """Free what only a runner needs: the parser processes and the index's write locks."""
        self.sandbox.trim(0)
        self.indexes.close()


def _probe(model: "LanguageModel | Readers | None") -> None:
    if model is None:
        raise NotInUse
    model.probe()
