"""Measure the cluster on servers of its own: python -m benchmarks.cluster WHAT [PATH…]

recovery     seconds from the SIGKILL of a worker until its job runs again, at default settings
scaling      one worker against four, with an encoder that takes a fixed time for each call
backlog      submit, sweep and claim, before and after 50,000 jobs are queued
submit       the first documents of a bulk submission, and the last of 100,000
locks        writers in a knowledge base each, against writers in one, where each commit is slow
ranking SET  the scores of `eagle-rag eval` on the embedded index, and restored into the cluster
costs PATH…  CPU, bytes and time under a knowledge base's lock, for each page of these files
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any
from unittest import mock

import psutil
import sqlalchemy as sa

from eagle_rag import EagleRAG
from eagle_rag.db import Database, schema
from eagle_rag.ingest.sources import from_text
from eagle_rag.retrieval import evaluation
from eagle_rag.tasks.state import QUEUES, NewJob
from tests import providers
from tests.faults.rig import Servers, until, variables
from tests.inside import beside
from tests.servers import Cluster, fresh_name

Figures = dict[str, Any]


@contextmanager
def deployment(servers: Servers, **more: Any) -> Iterator[tuple[EagleRAG, Cluster]]:
    with tempfile.TemporaryDirectory() as home:
        chosen = {
            "home": home,
            "database": {"url": servers.postgres.new_database()},
            "index": {"url": f"{servers.milvus.url}/{fresh_name()}"},
            "storage": servers.s3.new_bucket(),
            "celery": {"broker_url": servers.redis.url},
        } | more
        urls = (chosen[part]["url"] for part in ("database", "index"))
        cluster = Cluster(Path(home), *urls, servers.s3.new_bucket())
        cluster.variables = variables(chosen)  # round the gates, and with the default sweep
        try:
            with EagleRAG(**chosen) as rag:
                yield rag, cluster
        finally:
            cluster.close(quiet=True)


def scripted(provider: providers.Provider) -> Figures:
    return {"text": {"provider": "openai", "model": "scripted", "base_url": provider.url}}


def scalar(rag: EagleRAG, query: Any) -> Any:
    with beside(rag).db.read() as conn:
        return conn.scalar(query)


def start_workers(rag: EagleRAG, cluster: Cluster, number: int) -> None:
    reported = partial(scalar, rag, sa.select(sa.func.count()).select_from(schema.workers))
    wanted = reported() + number
    for _ in range(number):
        cluster.worker()
    assert until(lambda: reported() == wanted)


def recovery(servers: Servers) -> Figures:
    seconds = []
    with (
        providers.Provider() as encoder,
        deployment(servers, embedding=scripted(encoder)) as (rag, cluster),
    ):
        start_workers(rag, cluster, 1)
        for trial in range(5):
            encoder.requests.clear()
            encoder.then(providers.hang)
            receipt = rag.ingest_text(f"Trial {trial}.", wait="none")
            assert until(lambda: encoder.requests)
            start_workers(rag, cluster, 1)
            time.sleep(random.Random(trial).uniform(0, 4))  # anywhere between two heartbeats
            cluster.workers[-2].kill()
            began = time.monotonic()
            assert until(lambda: len(encoder.requests) > 1)
            seconds.append(round(time.monotonic() - began, 1))
            assert rag.wait([receipt])[0].status == "ready"
    return {"seconds": seconds}


def scaling(servers: Servers, documents: int = 48, delay: float = 0.6) -> Figures:
    def slowly(call: Any) -> None:
        time.sleep(delay)
        providers.work(call)

    def text(name: object) -> str:
        return "\n".join(f"# Part {n}\n\nLine {n} of {name}. {'Kelp. ' * 40}\n" for n in range(100))

    seconds = {}
    for number in (4, 1):
        with (
            providers.Provider() as encoder,
            deployment(servers, embedding=scripted(encoder)) as (rag, cluster),
        ):
            start_workers(rag, cluster, number)
            rag.ingest_text("This makes the collections.")
            encoder.always, began = slowly, time.monotonic()
            items = [from_text(text(n), f"{n}.md") for n in range(documents)]
            receipts = rag.wait(list(rag.submit(items)))
            seconds[number] = round(time.monotonic() - began, 1)
            assert {receipt.status for receipt in receipts} == {"ready"}
    return {"seconds_by_workers": seconds, "ratio": round(seconds[1] / seconds[4], 2)}


def backlog(servers: Servers, size: int = 50_000) -> Figures:
    names = count()

    def send(number: int) -> None:
        list(rag.submit(from_text(f"Note {next(names)}.") for _ in range(number)))

    def sweep() -> None:
        for chore in (*beside(rag).workshop.sweeper.chores, rag.runner.top_up):
            chore()

    def claim() -> None:
        for queue in QUEUES:
            if leases := beside(rag).ledger.claim(queue=queue):
                beside(rag).ledger.release(leases)

    def milliseconds(action: Callable[[], None]) -> float:
        def once() -> float:
            began = time.perf_counter()
            action()
            return time.perf_counter() - began

        return round(1000 * statistics.median(once() for _ in range(100)), 1)

    def measure() -> Figures:
        actions = {"submit": partial(send, 1), "sweep": sweep, "claim": claim}
        found = {f"{name}_ms": milliseconds(action) for name, action in actions.items()}
        jobs = scalar(rag, sa.select(sa.func.count()).select_from(schema.jobs))
        return found | {"jobs": jobs, "messages": sum(map(rag.runner.broker.depth, QUEUES))}

    # A folder, as the S3 stand-in would take most of the time.
    with (
        tempfile.TemporaryDirectory() as folder,
        deployment(servers, storage={"url": folder}) as (rag, _),
    ):
        before = measure()
        kb_id = scalar(rag, sa.select(schema.jobs.c.kb_id))
        for _ in range(size // 1000):  # jobs with no documents, which are quicker to make
            orders = [NewJob("ingest", kb_id, 1, 20) for _ in range(1000)]
            with beside(rag).db.write() as conn:
                beside(rag).ledger.add(conn, orders)
        at_once = measure()
        with beside(rag).db.write() as conn:  # as autovacuum does within a minute
            conn.execute(sa.text("ANALYZE"))
        return {"before": before, "at_once": at_once, "analysed": measure()}


def submit(servers: Servers, documents: int = 100_000, batch: int = 2500) -> Figures:
    seconds = []
    with (
        tempfile.TemporaryDirectory() as folder,
        deployment(servers, storage={"url": folder}) as (rag, _),
    ):
        rag.submit([from_text("This makes the tables.")])
        for start in range(0, documents, batch):
            items = [from_text(f"Note {n}.", f"{n}.txt") for n in range(start, start + batch)]
            began = time.perf_counter()
            rag.submit(items, tags=["note"], metadata={"batch": start})
            seconds.append(round(time.perf_counter() - began, 2))
    first, last = (statistics.mean(some) for some in (seconds[:4], seconds[-4:]))
    return {"seconds_by_batch": seconds, "last_over_first": round(last / first, 2)}


def locks(servers: Servers, writers: int = 4, notes: int = 20, delay: float = 0.1) -> Figures:
    """Two cores cannot fill a lock, so a trigger stands in for a slow disk or a far database."""
    slow = f"""
        CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_sleep({delay}); RETURN NULL; END';
        CREATE TRIGGER slow AFTER INSERT ON documents EXECUTE FUNCTION slow();
        CREATE TRIGGER slow AFTER INSERT ON chunks EXECUTE FUNCTION slow()"""

    def write(writer: int, kb_name: str) -> None:
        for number in range(notes):
            text = f"Note {number} of writer {writer} in {kb_name}."
            assert not rag.ingest_text(text, kb_name=kb_name, wait="searchable").error

    seconds = {}
    with (
        providers.Provider() as encoder,
        deployment(servers, embedding=scripted(encoder), celery={}, cores=writers) as (rag, _),
        ThreadPoolExecutor(writers) as pool,
    ):
        rounds = {n: [f"base {at % n} of {n}" for at in range(writers)] for n in (writers, 1)}
        for name in {name for names in rounds.values() for name in names}:
            rag.ingest_text("This makes the knowledge base.", kb_name=name)
        with beside(rag).db.write() as conn:
            conn.exec_driver_sql(slow)
        for bases, names in rounds.items():
            began = time.monotonic()
            list(pool.map(write, range(writers), names))
            seconds[bases] = round(time.monotonic() - began, 1)
    return {"seconds_by_bases": seconds, "ratio": round(seconds[1] / seconds[writers], 2)}


def ranking(servers: Servers, labelled: str) -> Figures:
    questions = evaluation.questions_in(Path(labelled))

    def scored(rag: EagleRAG) -> Figures:
        found = evaluation.score("", questions, "default", rag.documents, rag.search)
        return {"hit@5": found.hit_at_5, "ndcg@10": found.ndcg_at_10}

    with (
        tempfile.TemporaryDirectory() as scratch,
        EagleRAG(Path(scratch, "home")) as embedded,
        deployment(servers, celery={}, search={"timeout": 120}) as (rag, _),
    ):
        if (folder := Path(labelled, "documents")).is_dir():
            embedded.ingest(folder)
        else:
            texts = evaluation.texts_in(Path(labelled))
            embedded.wait(embedded.submit([from_text(text, name, name) for text, name in texts]))
        embedded.upkeep.backup(Path(scratch, "backup"))
        rag.upkeep.restore(Path(scratch, "backup"))
        rag.upkeep.compact()  # or Milvus Lite indexes its newest rows again for each search
        return {"embedded": scored(embedded), "cluster": scored(rag)}


def costs(servers: Servers, *paths: str) -> Figures:
    locked, write = [], Database.write

    @contextmanager
    def timed(db: Database, exclusive: bool = False, *base: Any) -> Iterator[sa.Connection]:
        with write(db, exclusive, *base) as conn:
            began = time.perf_counter()
            yield conn
        locked.append(exclusive * (time.perf_counter() - began))

    def cpu(pid: int | None) -> float:
        process = psutil.Process(pid)
        servers_own = [server.process.pid for server in servers.all]
        family = [process, *(p for p in process.children() if p.pid not in servers_own)]
        return sum(sum(member.cpu_times()[:4]) for member in family)

    def spent() -> list[float]:
        size = scalar(rag, sa.text("SELECT pg_database_size(current_database())"))
        return [cpu(None), cpu(servers.postgres.process.pid), size, sum(locked)]

    with (
        mock.patch.object(Database, "write", timed),
        deployment(servers, celery={}, cores=1) as (rag, _),
    ):
        rag.ingest_text("This loads the model.")
        before = spent()
        rag.ingest(*paths)
        worker, database, size, lock = (b - a for a, b in zip(before, spent(), strict=True))
        found = [item for item in rag.documents.list(limit=None).items if item.pages]
        parser = max(psutil.Process().children(), key=psutil.Process.create_time)
        megabytes = [p.memory_info().rss >> 20 for p in (psutil.Process(), parser)]
    pages = sum(item.pages for item in found)
    totals = {
        "worker_cpu_ms": 1000 * worker,
        "database_cpu_ms": 1000 * database,
        "lock_ms": 1000 * lock,
        "chunks": sum(item.chunks for item in found),
        "database_kb": size / 1000,
        "original_kb": sum(item.size for item in found) / 1000,
    }
    each = {name: round(total / pages, 2) for name, total in totals.items()}
    scans = sum(len(item.ocr_pages) for item in found)
    return {"pages": pages, "scans": scans, "worker_and_parser_mb": megabytes, "per_page": each}


if __name__ == "__main__":
    measures = {f.__name__: f for f in (recovery, scaling, backlog, submit, locks, ranking, costs)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=measures)
    parser.add_argument("paths", nargs="*")
    asked = parser.parse_args()
    with Servers() as started:
        print(json.dumps(measures[asked.what](started, *asked.paths)))
