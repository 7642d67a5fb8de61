"""Choose what runs the jobs."""

from collections.abc import Callable, Mapping
from typing import Protocol

from eagle_rag.config import Settings
from eagle_rag.tasks.broker import Broker
from eagle_rag.tasks.dispatch import CeleryRunner
from eagle_rag.tasks.local import LocalRunner
from eagle_rag.tasks.sweeper import Sweeper
from eagle_rag.tasks.work import Executor


class Runner(Protocol):
    def start(self) -> None:
        """See to it that waiting jobs run. Safe to repeat."""

    def stop(self) -> None: ...


def make_runner(
    settings: Settings,
    executor: Executor,
    sweeper: Sweeper,
    plugins: Mapping[str, str],
    on_stop: Callable[[], None],
) -> Runner:
    """`plugins` has the loaded plugins' versions; `on_stop` frees what only a runner needs."""
    ledger = executor.ledger
    if settings.celery.broker_url:
        broker = Broker(settings.celery, ledger.steps)
        executor.probes["broker"] = broker.probe
        return CeleryRunner(ledger, broker)
    lock = settings.home / "runner.lock"
    return LocalRunner(executor, sweeper, lock, settings.cores, on_stop, plugins)
