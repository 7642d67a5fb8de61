"""The Celery application: `celery -A eagle_rag.tasks.celery_app worker -Q knowhere_queue -c 8`."""

import os
import signal
import threading
import time
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any

from celery import Task, signals
from celery.concurrency.prefork import TaskPool
from celery.utils.log import current_process_index

from eagle_rag import config, wiring
from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases
from eagle_rag.errors import Unavailable
from eagle_rag.index.milvus_connection import import_pymilvus
from eagle_rag.monitoring.logs import recording
from eagle_rag.tasks import history
from eagle_rag.tasks.broker import make_app
from eagle_rag.tasks.state import Interrupted, NewJob, Step
from eagle_rag.tasks.workers import Presence
from eagle_rag.telemetry import log

_GRACE = 1  # seconds for a step to notice that its jobs were handed back
_ABOUT = "EAGLE_RAG_WORKER"  # a pool that spawns, as on macOS, inherits only the environment

# Celery's processes give the parallelism: each has one parser process and one encoder thread.
_settings = config.load(cores=1)
_wired = wiring.Wiring(_settings)
_shop = _wired.workshop
ledger, _executor, _sweeper = _wired.ledger, _shop.executor, _shop.sweeper
app = make_app(_settings.celery, ledger.steps)
app.set_default()
app.conf.imports = _wired.plugins.celery_modules()
_leaving, _idle = threading.Event(), threading.Event()
_idle.set()
_until_exit = ExitStack()


class DeadLetterTask(Task):  # type: ignore[misc]
    """A task whose retries and dead letter are the ledger's, and so outlive Redis."""

    step: Step
    carries_arguments = False

    def run(self, job_id: str) -> None:
        if _leaving.is_set():
            return
        _idle.clear()
        try:
            if leases := ledger.claim(queue=self.step.queue):
                _shop.plan.wake([self.step.queue])
                _executor.run(leases)
        except Interrupted:
            pass
        except Unavailable as error:
            log.warning("%s; a sweep will call for the job again", error)
        finally:
            _idle.set()

    def apply_async(self, args: Any = None, kwargs: Any = None, **options: Any) -> Any:
        """A call of a `with_retry` function becomes a job. The result's id is the job's."""
        if not self.carries_arguments:
            return super().apply_async(args, kwargs, **options)
        base = bases.ensure(ledger.db, Access(_settings.plugins.default_namespace), bases.DEFAULT)
        payload = {"args": list(args or ()), "kwargs": dict(kwargs or {})}
        wait = options.get("countdown") or 0
        job = NewJob("task", base.id, payload=payload, wait=wait, step=self.step)
        with ledger.db.write() as conn:
            ledger.add(conn, [job])
        return self.AsyncResult(job.job_id)


def add_task(step: Step, function: Any = None, base: type = DeadLetterTask) -> Task:
    """Give a step its Celery task, and register its function if it is a new one."""
    if function:
        _executor.register(step, function)
    about = {"name": step.name, "queue": step.queue, "step": step}
    made = type("Step", (base,), about | {"carries_arguments": bool(function)})
    return app.register_task(made())


for _step in ledger.steps.values():
    add_task(_step)


@app.task(name="eagle_rag.admin.metrics.sample_queue_metrics")  # type: ignore[untyped-decorator]
def sample_queue_metrics() -> None:
    history.sample_queue_metrics(ledger.db)


app.conf.beat_schedule = {
    "sample-queue-metrics": {
        "task": sample_queue_metrics.name,
        "schedule": float(history.SAMPLE_SECONDS),
        "options": {"expires": history.SAMPLE_SECONDS},
    }
}


def _presence() -> Presence:
    name, *queues = os.environ[_ABOUT].split()
    return Presence(ledger.db, _wired.plugins.versions(), queues, name)


def _sweep() -> None:
    log.info("serving %s", ", ".join(os.environ[_ABOUT].split()[1:]))
    _shop.runner.start()
    _sweeper.start(_leaving, [*_sweeper.chores, _shop.scheduler, _presence().renew])


def _hand_back() -> None:
    """Give the jobs back first. Then it does not matter how roughly their step is ended."""
    _leaving.wait()
    began = time.monotonic()
    while not _idle.is_set():
        _executor.interrupt()  # again and again, as a claim may have been on its way
        if _idle.wait(_GRACE):
            return
        if time.monotonic() - began > 8 * _GRACE:
            os._exit(0)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR2)


def _on_signal(*_: object) -> None:
    if _leaving.is_set() and not _idle.is_set() and not _executor.busy:
        raise Interrupted  # in the step, which waits for something slow
    _leaving.set()


def _on_setup(instance: Any, **_: Any) -> None:
    os.environ[_ABOUT] = " ".join([instance.hostname, *app.amqp.queues.consume_from])
    _until_exit.enter_context(recording(_settings, echo=True))
    with suppress(ImportError):  # once, for all the children to share
        import_pymilvus()
        import_module("psycopg")

    def on_shutting_down(**_: Any) -> None:
        _leaving.set()
        if isinstance(instance.pool, TaskPool):
            for pid in instance.pool.info["processes"]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGUSR2)
        else:
            threading.Thread(target=_executor.interrupt, daemon=True).start()

    def on_ready(**_: Any) -> None:
        if not isinstance(instance.pool, TaskPool):
            _sweep()

    signals.worker_shutting_down.connect(on_shutting_down, weak=False)
    signals.worker_ready.connect(on_ready, weak=False)


def _on_child_init(**_: Any) -> None:
    """The parent forks again whenever a child dies, so it holds no thread, channel or model."""
    if not current_process_index():
        return  # the solo pool: there is no child
    _until_exit.enter_context(recording(_settings, echo=True))  # if it was spawned
    signal.signal(signal.SIGUSR2, _on_signal)
    threading.Thread(target=_hand_back, daemon=True).start()
    if current_process_index() == 1:
        _sweep()
    else:
        _sweeper.start(_leaving, [_shop.sandbox.trim])


def _on_exit(**_: Any) -> None:
    if not current_process_index():
        _presence().leave()
    _wired.close()
    _until_exit.close()


signals.celeryd_after_setup.connect(_on_setup)
signals.worker_process_init.connect(_on_child_init)
signals.worker_process_shutdown.connect(_on_exit)
signals.worker_shutdown.connect(_on_exit)
