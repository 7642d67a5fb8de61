"""What runs jobs and watches over them: the steps, the runner, the chores and the probes."""

import threading
from functools import partial

from eagle_rag.access.rights import Access, Grant, Role
from eagle_rag.catalog import contents, sources
from eagle_rag.ingest import pipeline
from eagle_rag.ingest.originals import Originals
from eagle_rag.ingest.submit import Submitter
from eagle_rag.models import LanguageModel, Readers
from eagle_rag.monitoring.health import Health
from eagle_rag.monitoring.secrets import redactor
from eagle_rag.parsing import knowhere
from eagle_rag.sources.engine import Engine
from eagle_rag.sources.schedule import Scheduler
from eagle_rag.sources.web.pages import WebPages
from eagle_rag.tasks import history
from eagle_rag.tasks.broker import Broker
from eagle_rag.tasks.dispatch import CeleryRunner
from eagle_rag.tasks.failure import NotInUse, Probes
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.local import LocalRunner
from eagle_rag.tasks.queues import Queues
from eagle_rag.tasks.sandbox import Sandbox
from eagle_rag.tasks.state import Plan
from eagle_rag.tasks.sweeper import Chore, Sweeper
from eagle_rag.tasks.work import Executor
from eagle_rag.upkeep import compaction
from eagle_rag.upkeep import jobs as upkeep_jobs
from eagle_rag.upkeep.reindex import Reindexing
from eagle_rag.upkeep.retention import Retention
from eagle_rag.wiring.parts import Parts


class Workshop:
    def __init__(self, parts: Parts) -> None:
        settings, db, store, plugins = parts.settings, parts.db, parts.store, parts.plugins
        home, parsing = settings.home, settings.parsing
        self.plan, self._indexes = Plan(), parts.indexes
        ledger = Ledger(db, settings.celery, lambda: self.plan)
        self.queues = Queues(ledger)
        self.sandbox = Sandbox(home, settings.cores, parsing.timeout, parsing.memory_mb)
        self.submitter = partial(Submitter, ledger, store, parsing.limits.file_mb)
        self.probes = _probes(parts, self.queues)

        def last_syncs(role: Role) -> list[sources.SyncedFolder]:
            everything = Access(settings.plugins.default_namespace)
            return sources.last_syncs(db, everything.narrowed(Grant(role)))

        self.health = Health(self.probes, last_syncs, redactor(settings))

        self.executor = executor = Executor(ledger, self.probes)
        web, mender = WebPages(settings, self.sandbox), parts.watch.recovery
        pipeline.install(executor, Originals(settings, store, self.sandbox), mender.indexer, web)
        self.scheduler = Scheduler(ledger, Engine(settings, db, plugins, web, self.submitter))
        self.scheduler.install(executor)
        self.probes["sources"], self.closed = self.scheduler.probe, threading.Event()
        rereading, reindexing = parts.rereading, Reindexing(ledger, mender.indexer)
        upkeep_jobs.install(executor, settings, plugins, store, mender, rereading, reindexing)
        prune = partial(history.prune, db, settings.celery.history_days, contents.NEEDS_JOB)
        trims = (self.sandbox.trim, parts.images.sandbox.trim, store.trim, parts.memo.trim)
        chores: list[Chore] = [prune, *trims, parts.watch.sweep, compaction.Schedule(ledger)]
        chores += [rereading.schedule, reindexing.schedule, Retention(db, settings.retention)]
        self.sweeper = Sweeper(ledger, self.probes, chores)
        self.runner: CeleryRunner | LocalRunner
        if settings.celery.broker_url:
            self.runner = CeleryRunner(ledger, broker := Broker(settings.celery, ledger.steps))
            self.probes["broker"] = broker.probe
        else:
            here = (home / "runner.lock", settings.cores, self._release_runner, plugins.versions())
            self.runner = LocalRunner(executor, self.sweeper, *here)

    def close(self) -> None:
        self.closed.set()
        self.runner.stop()
        self.sandbox.trim(0)

    def _release_runner(self) -> None:
        """Free what only a runner needs: the parser processes and the index's write locks."""
        self.sandbox.trim(0)
        self._indexes.close()


def _probes(parts: Parts, queues: Queues) -> Probes:
    settings, llm = parts.settings, parts.llm
    namespace = settings.plugins.default_namespace
    optional = {"visual_encoder": parts.spaces.visual, "reranker": parts.reranker}
    probes: Probes = {
        "database": parts.db.probe,
        "storage": parts.store.probe,
        "index": lambda: parts.indexes[namespace].probe(),
        "index_contents": partial(parts.watch.probe, namespace),
        "encoder": lambda: parts.spaces.encoders().probe(),
        "workers": queues.probe,
        **{part: model.probe for part, model in optional.items() if model},
        "llm": lambda: _probe(llm()),
        "reader": lambda: _probe(None if llm() else parts.readers),
    }
    if settings.knowhere.base_url:
        probes["knowhere"] = partial(knowhere.probe, settings.knowhere)
    if parts.provider:
        probes["sign_in"] = parts.provider.probe
    if settings.plugins.enabled:
        probes["plugins"] = parts.plugins.probe
    return probes


def _probe(model: LanguageModel | Readers | None) -> None:
    if model is None:
        raise NotInUse
    model.probe()
