"""Workers, as operators start and stop them, and the runbook."""

import json
import os
import signal
import subprocess
import sys
import textwrap

import pytest
import redis as redis_client
import sqlalchemy as sa

from eagle_rag import EagleRAG, config
from eagle_rag.db import schema
from eagle_rag.errors import BadSetting, Unavailable
from eagle_rag.ingest.sources import from_text
from eagle_rag.tasks.dispatch import WINDOW
from tests.faults.rig import install_plugin
from tests.inside import beside
from tests.providers import Provider, hang
from tests.servers import Process, Redis

CELERY = [sys.executable, "-m", "celery", "-A", "eagle_rag.tasks.celery_app"]


@pytest.fixture
def encoder(monkeypatch):
    with Provider() as provider:
        chosen = {"provider": "openai", "model": "scripted", "base_url": provider.url}
        monkeypatch.setenv("EAGLE_RAG_EMBEDDING__TEXT", json.dumps(chosen))
        yield provider


def note(rag, text="Otters hold hands."):
    return rag.ingest_text(text, wait="none")


def rows(rag, table):
    with beside(rag).db.read() as conn:
        return conn.execute(sa.select(table)).all()


def test_the_worker_command_serves_every_queue_and_hands_work_back_on_sigterm(
    cluster, encoder, monkeypatch, command, eventually
):
    monkeypatch.setenv("EAGLE_RAG_CELERY__LEASE", "1000")  # so no lease can have run out
    sizes = {"router_queue": {"concurrency": 1}, "knowhere_queue": {"concurrency": 2}}
    command("migrate")
    command("migrate")
    encoder.always = hang
    queues = ("-Q", "router_queue,knowhere_queue", "-Q", "pixelrag_queue")
    worker = cluster.worker(*queues, EAGLE_RAG_CELERY__QUEUES=json.dumps(sizes))
    with EagleRAG() as rag:
        job_id = note(rag).job_id
        eventually(lambda: encoder.requests and len(rows(rag, schema.workers)) == 3)
        served = sorted(row.queues for row in rows(rag, schema.workers))
        assert served == [["knowhere_queue"], ["pixelrag_queue"], ["router_queue"]]
        assert len(eventually(lambda: rows(rag, schema.metric_samples))) % 3 == 0
        command("worker", "--check")
        family = worker.family()

        worker.popen.terminate()

        assert worker.popen.wait() == 0
        job = rag.jobs.get(job_id)
        assert (job.step, job.running, job.failures, job.error) == ("embed_text", False, 0, None)
        command("worker", "--check", status=1)
        eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))
    assert "Traceback" not in worker.log.read_text()


def test_workers_hand_their_jobs_back_when_their_supervisor_is_killed(
    cluster, encoder, monkeypatch, eventually
):
    if sys.platform != "linux":
        pytest.skip("only Linux tells a process of its parent's death")
    monkeypatch.setenv("EAGLE_RAG_CELERY__LEASE", "1000")  # so no lease can have run out
    sizes = {"router_queue": {"concurrency": 1}, "knowhere_queue": {"concurrency": 1}}
    encoder.always = hang
    with EagleRAG() as rag:
        job_id = note(rag).job_id
        queues = ("-Q", "router_queue,knowhere_queue")
        worker = cluster.worker(*queues, EAGLE_RAG_CELERY__QUEUES=json.dumps(sizes))
        eventually(lambda: encoder.requests and len(rows(rag, schema.workers)) == 2)
        family = worker.family()

        worker.popen.kill()

        eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))
        job = rag.jobs.get(job_id)
        assert (job.running, job.failures) == (False, 0)


def test_another_programs_celery_variables_steer_nothing(
    cluster, redis, encoder, tmp_path, monkeypatch, eventually
):
    with Redis() as other:
        for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
            monkeypatch.setenv(f"CELERY_{name}", other.url)
        theirs = redis_client.Redis.from_url(other.url)
        connections = theirs.info("stats")["total_connections_received"]
        with EagleRAG() as rag:
            job_id = note(rag).job_id
            ours = redis_client.Redis.from_url(redis.url)
            eventually(lambda: ours.llen("knowhere_queue") or theirs.dbsize())
            assert theirs.dbsize() == 0
            worker = cluster.worker(
                CELERY_CONFIG_MODULE="their_config",
                CELERY_LOADER="their_loader:Loader",
                CELERY_WORKER_EXCLUDE_QUEUES="knowhere_queue",
                CELERY_WORKDIR=str(tmp_path / "theirs"),
            )
            eventually(lambda: rag.jobs.get(job_id).state == "SUCCESS" or worker.popen.poll())
            assert worker.popen.poll() is None
        assert theirs.info("stats")["total_connections_received"] == connections
        assert os.environ["CELERY_BROKER_URL"] == other.url


def test_a_worker_runs_no_code_from_the_working_folder(cluster, encoder, tmp_path, eventually):
    for name in ("eagle_rag", "sqlalchemy", "tantivy"):
        (tmp_path / f"{name}.py").write_text("open('ran', 'w')")
    worker = cluster.worker(PYTHONSAFEPATH="1")  # as the installed command starts
    with EagleRAG() as rag:
        job_id = note(rag).job_id
        eventually(lambda: rag.jobs.get(job_id).state == "SUCCESS" or worker.popen.poll())
    assert not (tmp_path / "ran").exists() and worker.popen.poll() is None


def test_a_backlog_sends_few_messages_and_lost_ones_are_made_up_for(cluster, redis, eventually):
    server = redis_client.Redis.from_url(redis.url)
    with EagleRAG() as rag:
        list(rag.submit(from_text(f"Note {n}.", None, None) for n in range(40)))
        eventually(lambda: server.llen("knowhere_queue"))
        for _ in range(5):
            rag.runner.stop()
            rag.runner.top_up()
        assert server.llen("knowhere_queue") == WINDOW
        message = json.loads(server.lindex("knowhere_queue", 0))
        assert message["headers"]["task"] == "eagle_rag.tasks.knowhere_parse"

        server.flushall()
        rag.runner.start()

        eventually(lambda: server.llen("knowhere_queue") == WINDOW)
        assert server.llen("router_queue") == server.llen("pixelrag_queue") == 0


@pytest.mark.parametrize("outage", ["refuse", "hang"])
def test_uploads_are_accepted_while_redis_is_out_and_name_it(cluster, outage):
    getattr(cluster.gates["broker"], outage)()
    with EagleRAG(celery={"lease": 2}) as rag:
        receipt = rag.ingest_text("Otters hold hands.")
        assert receipt.status == "queued" and "broker is unavailable" in receipt.waiting_for
        assert [row.kind for row in rows(rag, schema.notifications)] == ["outage"]


TASKS = """
    from pathlib import Path
    from eagle_rag.tasks.dead_letter import retry_on_failure, with_retry

    @with_retry(name="acme.copy", queue="router_queue", bind=True, max_retries=2, retry_backoff=0)
    def copy(self, source, to):
        with open("tries", "a") as tries:
            tries.write(str(self.request.retries))
        try:
            Path(to).write_text(Path(source).read_text())
        except OSError as error:
            retry_on_failure(self, error)
"""
PLUGIN = """
    from eagle_rag.plugins import hookimpl

    @hookimpl
    def celery_modules():
        return ["acme_tasks"]
"""


def test_a_plugins_task_retries_in_the_ledger_and_the_runbook_replays_it(
    cluster, tmp_path, monkeypatch, eventually
):
    from eagle_rag.ingest.runner import get_job_status
    from eagle_rag.tasks.dead_letter import drain_dead_letter, replay_dead_letter

    (tmp_path / "acme_tasks.py").write_text(textwrap.dedent(TASKS))
    (tmp_path / "acme.py").write_text(textwrap.dedent(PLUGIN))
    install_plugin(tmp_path, "acme", "acme")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    own = os.environ | {"EAGLE_RAG_PLUGINS__ENABLED": "[acme]"}
    words = [*CELERY, "worker", "-Q", "router_queue", "-c", 1, "-B", "--without-mingle"]
    cluster.workers.append(Process(words, tmp_path / "celery.log", env=own))
    call = "from acme_tasks import copy; print(copy.delay('source', to='copy').id)"
    job_id = subprocess.check_output([sys.executable, "-c", call], env=own, text=True).strip()

    (letter,) = eventually(drain_dead_letter)

    assert letter["job_id"] == job_id and "FileNotFoundError" in letter["error"]["message"]
    assert (tmp_path / "tries").read_text() == "012"
    assert drain_dead_letter(limit=50) == [letter]
    (tmp_path / "source").write_text("here now")
    replay_dead_letter(job_id)
    eventually(lambda: get_job_status(job_id)["state"] == "SUCCESS")
    assert (tmp_path / "copy").read_text() == "here now" and drain_dead_letter() == []


def test_the_runbook_and_the_worker_command_also_serve_an_embedded_home(
    encoder, command, eventually
):
    from eagle_rag.ingest.runner import get_job_status
    from eagle_rag.tasks import dead_letter

    with EagleRAG() as rag:
        (receipt,) = rag.submit([from_text("Otters hold hands.", None, None)])
    dead_letter.send_to_dead_letter(receipt.job_id, error="Not now.")
    assert [job["error"]["message"] for job in dead_letter.drain_dead_letter()] == ["Not now."]
    dead_letter.replay_dead_letter(receipt.job_id)
    worker = command.start("worker")
    eventually(lambda: get_job_status(receipt.job_id)["state"] == "SUCCESS")
    worker.send_signal(signal.SIGTERM)
    assert worker.wait() == 0


def test_a_hung_postgresql_does_not_hang_its_callers(cluster_parts):
    with EagleRAG(database={"timeout": 2}) as rag:
        rag.documents.list()
        with pytest.raises(Unavailable, match="answer in time"), beside(rag).db.write() as conn:
            cluster_parts.gates["database"].hang()
            conn.execute(sa.select(1))
        with pytest.raises(Unavailable, match="database is unavailable"):
            rag.documents.list()
        cluster_parts.gates["database"].open()
        assert rag.documents.list().total == 0


def test_a_client_frozen_in_mid_statement_loses_its_locks(postgres_url):
    with EagleRAG(database={"url": postgres_url}, celery={"lease": 1}) as rag:
        db = beside(rag).db
        with pytest.raises(Unavailable), db.exclusive() as frozen:
            # Like `executemany` before its end: the server waits for more, and is not "idle".
            wire = frozen.connection.driver_connection.pgconn
            wire.enter_pipeline_mode()
            wire.send_query_params(b"SELECT 1", None)
            wire.send_flush_request()
            wire.flush()
            locks = sa.text(
                "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database"
                " WHERE locktype = 'advisory' AND datname = current_database()"
            )
            while True:
                db.evict_frozen()
                with db.read() as other:
                    if not other.scalar(locks):
                        break
                    other.execute(sa.select(sa.func.pg_sleep(0.1)))


def test_old_history_is_pruned_but_not_the_jobs_of_living_documents(encoder, database):
    with EagleRAG(celery={"sweep_interval": 1000, "history_days": 1e-9}) as rag:
        kept, gone = rag.ingest_text("Otters hold hands."), rag.ingest_text("Owls do not.")
        rag.delete(gone.document_id)
        rag.runner.stop()
        for chore in beside(rag).workshop.sweeper.chores:
            chore()
        assert [job.job_id for job in rag.jobs.list().items] == [kept.job_id]
        assert rows(rag, schema.notifications) == []


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"celery": {"broker_url": "redis://127.0.0.1:1"}}, "also needs database.url and index"),
        ({"celery": {"broker_url": "amqp://127.0.0.1:1"}}, "redis://host:6379/0"),
        ({"celery": {"result_backend": "redis://127.0.0.1:1"}}, "the database's job table"),
        ({"index": {"url": "milvus:19530"}}, "http://host:19530"),
        ({"index": {"url": "http://root:secret@127.0.0.1:1"}}, "use `token`"),
        ({"storage": {"url": "http://127.0.0.1:1/bucket"}}, "goes in `endpoint`"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, advice):
    with pytest.raises(BadSetting, match=advice):
        config.load(**settings)
