"""Prometheus metrics. Requests are counted by each process; the rest is read from the database."""

from collections.abc import Callable, Iterator
from dataclasses import fields
from types import SimpleNamespace
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily

from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases
from eagle_rag.db import Database
from eagle_rag.errors import Unavailable
from eagle_rag.monitoring.health import Report
from eagle_rag.records import Answer, Status
from eagle_rag.tasks.queues import Queue, Queues

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self, db: Database, queues: Queues, health: Callable[[], Report]) -> None:
        self._db, self._queues, self._health = db, queues, health
        self.registry = CollectorRegistry()
        self.requests = Histogram(
            "eagle_rag_request_seconds",
            "Time to serve an HTTP request.",
            ["method", "route", "status"],
            buckets=_BUCKETS,
            registry=self.registry,
        )
        self.degraded = Counter(
            "eagle_rag_degraded_replies",
            "Replies to which a part did not contribute.",
            ["part"],
            registry=self.registry,
        )
        self._calls = Counter(
            "eagle_rag_llm_calls", "Calls of the language model.", registry=self.registry
        )
        self._tokens = Counter(
            "eagle_rag_llm_tokens",
            "Tokens of the language model.",
            ["kind"],
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)

    def count(self, answer: Answer) -> None:
        if spent := answer.usage:
            self._calls.inc(spent.calls)
            self._tokens.labels("prompt").inc(spent.prompt_tokens)
            self._tokens.labels("completion").inc(spent.completion_tokens)

    def scrape(self, access: Access) -> bytes:
        """Documents are counted as far as the caller may read them."""
        metrics = [*self.registry.collect(), *self._probed(access)]
        return generate_latest(SimpleNamespace(collect=lambda: metrics))

    def _probed(self, access: Access) -> Iterator[Metric]:
        report = self._health()
        probes = _gauge("up", "Whether a configured part passes its probe.", "part")
        for part, probe in report.probes.items():
            if probe.status != "unknown":
                probes.add_metric([part], probe.status == "up")
        yield probes
        if report.probes["database"].status == "up":  # or the scrape would hang with it
            try:
                yield from (*self._jobs(), *self._totals(access))
            except Unavailable:
                return

    def _jobs(self) -> Iterator[Metric]:
        found = self._queues.depths()
        counts = _gauge("jobs", "Unfinished jobs.", "queue", "state")
        for state in (item.name for item in fields(Queue) if item.type is int):
            for queue in found:
                counts.add_metric([queue.queue, state], getattr(queue, state))
        yield counts
        for state in ("waiting", "parked"):
            ages = _gauge(f"oldest_{state}_job_seconds", f"How long a job is {state}.", "queue")
            for queue in found:
                ages.add_metric([queue.queue], getattr(queue, f"oldest_{state}_seconds"))
            yield ages

    def _totals(self, access: Access) -> Iterator[Metric]:
        found, dead = bases.statuses(self._db, access).values(), self._queues.dead_letters()
        counts = _gauge("documents", "Documents.", "status")
        for status in get_args(Status):
            counts.add_metric([status], sum(of_base[status] for of_base in found))
        yield counts
        yield GaugeMetricFamily("eagle_rag_dead_letters", "Jobs that ran out of retries.", dead)


def _gauge(name: str, description: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"eagle_rag_{name}", description, labels=labels)
