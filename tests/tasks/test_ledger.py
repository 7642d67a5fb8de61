"""The job ledger's rules, on each database."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from eagle_rag import EagleRAG
from eagle_rag.catalog.jobs import JobFilter
from eagle_rag.db import schema
from eagle_rag.db.sql import now
from eagle_rag.errors import BadFile, Conflict, Crash, Unavailable
from eagle_rag.ingest.sources import from_text
from eagle_rag.tasks import failure
from eagle_rag.tasks.state import ALLOWED_TRANSITIONS, IllegalTransition, LeaseLost, More, TaskState
from tests.inside import beside

pytestmark = pytest.mark.usefixtures("database")


@pytest.fixture
def ledger(rag):
    return beside(rag).ledger


def submit(rag, count=1):
    return [r.job_id for r in rag.submit(from_text(f"Note {n}.") for n in range(count))]


def let_time_pass(ledger):
    with ledger.db.write() as conn:
        for column in (schema.jobs.c.due_at, schema.jobs.c.lease_until):
            conn.execute(schema.jobs.update().where(column.is_not(None)).values({column: 0}))


def test_the_migrations_give_the_declared_schema(ledger):
    with ledger.db.read() as conn:
        assert compare_metadata(MigrationContext.configure(conn), schema.metadata) == []


def test_the_update_refuses_exactly_the_edges_that_are_not_allowed(rag, ledger):
    (job,) = submit(rag)

    def timing(state):
        return {} if state in ("SUCCESS", "FAILED") else {"due_at": now()}

    taken = {state: set() for state in TaskState}
    for origin in TaskState:
        for target in TaskState:
            try:
                with ledger.db.exclusive() as conn:
                    start = {"state": origin, "due_at": None} | timing(origin)
                    conn.execute(schema.jobs.update().values(start))
                    ledger.move(conn, [job], target, error_message="Why.", **timing(target))
                taken[origin].add(target)
            except IllegalTransition:
                pass

    assert taken == ALLOWED_TRANSITIONS
    assert taken[TaskState.SUCCESS] == set() and taken[TaskState.FAILED] == {TaskState.PENDING}


def test_the_database_refuses_a_job_that_nothing_would_ever_run(rag, ledger):
    submit(rag)
    with pytest.raises(sa.exc.IntegrityError), ledger.db.write() as conn:
        conn.execute(schema.jobs.update().values(due_at=None))


def test_no_job_is_claimed_twice(rag, ledger):
    jobs = submit(rag, 450)

    def drain(_):
        return [lease.job_id for batch in iter(ledger.claim, []) for lease in batch]

    with ThreadPoolExecutor(6) as pool:
        claimed = [job for found in pool.map(drain, range(6)) for job in found]
    assert sorted(claimed + drain(None)) == sorted(jobs)


def test_an_expired_lease_is_fenced_and_costs_one_failure(rag, ledger):
    submit(rag)
    old = ledger.claim()
    assert failure.expire(ledger) == 0
    let_time_pass(ledger)
    assert failure.expire(ledger) == 1

    (new,) = ledger.claim()

    assert (new.token > old[0].token, new.failures) == (True, 1)
    assert not ledger.renew(old) and ledger.renew([new])
    with pytest.raises(LeaseLost), ledger.fenced(old):
        pass


def test_a_passing_fault_backs_off_then_leaves_a_dead_letter_that_can_be_replayed(rag, ledger):
    (job,) = submit(rag)
    for wait in (60, 120, 240):
        failure.handle(ledger, ledger.claim(), OSError("flaky"), {})
        seen = rag.jobs.get(job)
        assert seen.state == "RETRYING"
        assert seen.due_at - seen.updated_at == pytest.approx(wait, rel=0.11)
        assert ledger.claim() == []
        let_time_pass(ledger)
    failure.handle(ledger, ledger.claim(), OSError("flaky"), {})

    (letter,) = rag.jobs.list(JobFilter(dead_letter=True)).items
    assert (letter.job_id, letter.state) == (job, "FAILED")
    assert rag.documents.get(letter.document_id).status == "failed"

    rag.jobs.retry(job)
    rag.runner.start()
    rag.jobs.wait([job])
    assert rag.documents.get(letter.document_id).status == "ready"
    assert rag.jobs.list(JobFilter(dead_letter=True)).total == 0
    with pytest.raises(Conflict):
        rag.jobs.retry(job)


def test_progress_forgives_failures(rag, ledger):
    submit(rag)
    failure.handle(ledger, ledger.claim(), Crash("died"), {})
    leases = ledger.claim()
    assert leases[0].failures == 1
    with ledger.fenced(leases) as conn:
        ledger.advance(conn, leases, ledger.steps[leases[0].step], More({"page": 9}))
    assert [(lease.failures, lease.cursor) for lease in ledger.claim()] == [(0, {"page": 9})]


def test_a_failed_batch_retries_singly_at_no_cost(rag, ledger):
    submit(rag, 3)
    batch = ledger.claim()
    assert len(batch) == 3
    failure.handle(ledger, batch, BadFile("damaged", "One of them is bad."), {})
    assert [[lease.failures for lease in found] for found in iter(ledger.claim, [])] == [[0]] * 3


def test_an_outage_parks_jobs_at_no_cost_and_notifies_once(rag, ledger):
    def down():
        raise Unavailable("storage", "refused")

    jobs = submit(rag, 300)
    for _ in range(2):
        failure.handle(ledger, ledger.claim(), Unavailable("storage", "refused"), {"storage": down})
        failure.unpark(ledger, {"storage": down})
        parked = rag.jobs.list(limit=None).items
        assert {(job.parked_on, job.failures) for job in parked} == {("storage", 0)}
        assert ledger.claim() == []
        failure.unpark(ledger, {"storage": lambda: None})

    assert sum(map(len, iter(ledger.claim, []))) == len(jobs)
    with ledger.db.read() as conn:
        assert conn.scalars(sa.select(schema.notifications.c.kind)).all() == [
            "outage",
            "outage_ended",
        ]


def test_cancel_fences_the_worker_and_sending_again_retries(rag, ledger):
    (job,) = submit(rag)
    leases = ledger.claim()
    assert rag.jobs.cancel(job).error.code == "cancelled"
    with pytest.raises(LeaseLost), ledger.fenced(leases):
        pass
    with EagleRAG() as other:
        again = other.ingest_text("Note 0.")
    assert (again.job_id, again.status, again.dedup_hit) == (job, "ready", False)
