"""A short seeded run of the fault suite, and the proofs that it can fail."""

import os
import random
import signal
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import sqlalchemy as sa

from eagle_rag import EagleRAG
from eagle_rag.db.schema import jobs
from eagle_rag.errors import Unavailable
from eagle_rag.ingest.sources import from_text
from tests import providers
from tests.faults import corpus, faults, storm, writes
from tests.faults.library import Library
from tests.faults.rig import LEASE, Rig, Servers, fill, settings, small_disk, until
from tests.servers import Postgres

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="sends signals"),
    pytest.mark.timeout(600),
]


@pytest.fixture(scope="module")
def servers():
    with Servers() as started:
        yield started


def test_one_of_each_fault_loses_nothing(servers, tmp_path):
    with Rig(servers, tmp_path, workers=2, children=2, api=True) as rig:
        hits = storm.storm(rig, list(faults.FAULTS), seed=1)
        assert rig.library.audit().faults == []
    assert set(hits) >= {name for name in faults.FAULTS if rig.disk or "disk" not in name}


@pytest.mark.parametrize("without", ["", "fencing"])
def test_a_thawed_worker_does_harm_only_without_fencing(servers, tmp_path, without):
    """It wakes in a file's first slice, which is blank, when another worker has read further."""
    with Rig(servers, tmp_path, workers=2, without=without) as rig:
        (tmp_path / "freeze").write_text("knowhere_parse")
        rig.library.send(corpus.make("pdf", random.Random(1), tmp_path, pages=48, blank_pages=2))
        (first,) = until(lambda: stopped(rig))
        (tmp_path / "dawdle").write_text("0.5")
        assert until(lambda: rig.library.query(sa.select(jobs).where(jobs.c.done > 2)))
        (second,) = [worker for worker in rig.workers if first not in worker.family()]
        second.popen.terminate()
        second.popen.wait()
        (tmp_path / "dawdle").unlink()

        first.send_signal(signal.SIGCONT)

        assert bool(rig.library.audit().lost) == bool(without)


def stopped(rig):
    processes = map(psutil.Process, rig.busy())
    return [process for process in processes if process.status() == psutil.STATUS_STOPPED]


def test_a_killed_workers_job_is_stuck_without_the_sweeper(servers, tmp_path):
    with Rig(servers, tmp_path, workers=1, without="sweeper") as rig:
        (tmp_path / "freeze").write_text("knowhere_parse")
        rig.library.send(corpus.make("note", random.Random(1), tmp_path))
        until(lambda: stopped(rig))[0].kill()
        assert len(rig.library.audit(patience=3 * LEASE).stuck) == 1


@pytest.mark.parametrize("runner", ["embedded", "celery"])
def test_a_sample_of_failed_writes_loses_nothing(runner, request, tmp_path):
    dice = random.Random(1)
    counts = {"database": 10, "storage": 1, "index": 4}
    if runner == "celery":
        counts["broker"] = 3
        opened = writes.celery(request.getfixturevalue("servers"), tmp_path)
    else:
        opened = writes.embedded(tmp_path)
    with opened as library:
        for part, count in counts.items():
            when, number = dice.choice(["before", "after"]), dice.randint(1, count)
            assert writes.sweep(library, tmp_path, part, when, [writes.ingest], [number]) == 1
        assert library.audit().faults == []


@pytest.fixture
def provider():
    with providers.Provider(key="key") as server:
        yield server


def test_an_outage_of_the_database_costs_a_running_job_nothing(cluster_parts, provider):
    def cut_off(call):
        cluster_parts.gates["database"].refuse()
        providers.work(call)

    provider.then(cut_off)
    chosen = settings(provider) | {"celery": {"lease": 4, "max_retries": 0, "sweep_interval": 0.2}}
    with EagleRAG(**chosen) as rag:
        receipt = rag.ingest_text("Otters hold hands.", wait="none")
        assert until(lambda: provider.requests)
        time.sleep(5)  # past the lease
        cluster_parts.gates["database"].open()
        # A wait ends at once if the job is still parked.
        assert until(lambda: rag.wait([receipt])[0].status == "ready")


@pytest.mark.parametrize("holds", ["the home", "PostgreSQL"])
def test_a_full_disk_is_named_and_loses_nothing(holds, provider, tmp_path, request):
    # Not under tmp_path, which PostgreSQL's own user may not enter.
    place = Path(tempfile.gettempdir()) / f"eagle-disk-{os.getpid()}"
    request.addfinalizer(place.rmdir)
    with small_disk(place, 96) as disk, ExitStack() as stack:
        if not disk:
            pytest.skip("mounting a tmpfs needs root on Linux")
        where = {"home": disk}
        if holds == "PostgreSQL":
            server = stack.enter_context(Postgres(None, tempfile.mkdtemp(dir=disk)))
            where = {"database": {"url": server.new_database()}}
        rag = stack.enter_context(EagleRAG(**settings(provider), **where))
        library, dice = Library(rag), random.Random(1)
        library.send(corpus.make("note", dice, tmp_path))
        numbers = " ".join(map(str, range(9999)))
        receipts = list(rag.submit([from_text(numbers, "numbers")]))
        library.files["numbers"] = corpus.File("numbers", numbers.encode())
        ballast = fill(disk)

        try:
            assert "disk is full" in rag.wait(receipts)[0].waiting_for
        except Unavailable as error:  # there was no room even to say so in the job's row
            assert "disk is full" in str(error) or "No space left" in str(error)

        ballast.unlink()
        verdict = library.audit()
        assert (verdict.faults, verdict.replayed) == ([], 0)
