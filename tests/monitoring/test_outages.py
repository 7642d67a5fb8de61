"""Break each dependency in turn, by refusal and by hanging: replies and health tell the truth."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from urllib.parse import urlsplit

import psutil
import pytest

from eagle_rag.db.schema import jobs
from eagle_rag.tasks.workers import Presence
from tests import samples
from tests.api.serving import refused, serving
from tests.gate import Gate
from tests.inside import beside
from tests.providers import Provider, refuse, work


@dataclass(frozen=True)
class Expected:
    """While one part is out. A list is the parts in `degraded`; a number is a refusal."""

    search: list | int
    query: list | int
    upload: int = 202
    download: int = 200
    ready: int = 200


TABLE = {
    "database": Expected(503, 503, upload=503, download=503, ready=503),
    "index": Expected(503, 503, ready=503),
    "storage": Expected([], [], upload=503, download=503),
    "broker": Expected([], []),
    "encoder": Expected(["encoder"], ["encoder"]),
    "visual_encoder": Expected(["visual"], ["visual"]),
    "reranker": Expected(["reranker"], ["reranker"]),
    "llm": Expected([], ["llm"]),
    "knowhere": Expected([], []),
}
MODELS = {"encoder": "openai", "visual_encoder": "vllm", "reranker": "api", "llm": "openai"}
PATIENCE = 3


@pytest.fixture
def deployment(cluster, provider, inbox, eventually):
    """Every part at once, each behind a gate. A document is ready, and nothing works the queue."""
    gates, port = cluster.gates, urlsplit(provider.url).port
    models = {}
    for part in (*MODELS, "knowhere"):
        gates[part] = Gate("127.0.0.1", port)
        address = f"http://127.0.0.1:{gates[part].port}"
        models[part] = {"provider": MODELS.get(part), "model": "scripted", "timeout": PATIENCE}
        models[part]["base_url"] = f"{address}/v1"
    settings = {
        "embedding": {"text": models["encoder"], "visual": models["visual_encoder"]},
        "rerank": models["reranker"],
        "llm": models["llm"],
        "search": {"timeout": 2 * PATIENCE},
    }
    with serving(celery={"broker_url": None}, **settings) as api:
        pages = ["The kettle has a warranty of seven years.", "The kettle holds two litres."]
        (receipt,) = api.rag.ingest(samples.pdf(inbox / "kettle.pdf", pages))
    provider.always = knowhere_too
    settings["knowhere"] = {"base_url": address, "api_key": "dummy"}
    settings |= {part: {"timeout": PATIENCE} for part in ("database", "index", "storage")}
    with serving(work=False, **settings) as api:
        api.gates, api.file = gates, f"/documents/{receipt.document_id}/file"
        yield api
        for gate in gates.values():
            gate.open()


def knowhere_too(call):
    if call.path.endswith("/health"):
        return call.send_json({})
    return refuse(404)(call) if "/jobs/" in call.path else work(call)


def down(api):
    probes = api.ok("GET", "/health")["probes"]
    return {part for part, probe in probes.items() if probe["status"] == "down"} - {"workers"}


def observe(api, note):
    """All at once, as each may wait for a timeout."""

    def ask(path):
        reply = api.post(path, json={"query": f"How long is the kettle's warranty? {note}"})
        if reply.status_code != 200:
            assert refused(reply, 503)["part"]
            return 503
        assert reply.json().get("hits") or reply.json()["citations"]
        return sorted({item["part"] for item in reply.json()["degraded"]})

    sent = {"text": note, "kb_name": "inbox"}
    with ThreadPoolExecutor(5) as pool:
        found = [
            pool.submit(ask, "/search"),
            pool.submit(ask, "/query"),
            pool.submit(lambda: api.post("/ingest", json=sent).status_code),
            pool.submit(lambda: api.get(api.file).status_code),
            pool.submit(lambda: api.get("/health/ready").status_code),
        ]
    return Expected(*(item.result() for item in found))


@pytest.mark.timeout(900)
@pytest.mark.parametrize("fault", ["refuse", "hang"])
def test_each_dependency_in_turn(deployment, eventually, fault):
    api, seen = deployment, {}

    def well():
        time.sleep(0.2)
        return not down(api) and observe(api, f"well {time.time()}") == Expected([], [])

    for part in TABLE:
        eventually(well)
        getattr(api.gates[part], fault)()
        eventually(lambda part=part: part in down(api))
        probe = api.ok("GET", "/admin/probes")["probes"][part]
        assert probe["reason"] and probe["fix"]
        assert f'eagle_rag_up{{part="{part}"}} 0.0' in api.get("/metrics").text
        seen[part] = observe(api, f"without {part}")
        api.gates[part].open()
    assert seen == TABLE
    eventually(well)


def test_health_answers_in_time_with_every_probe_hanging(deployment, eventually):
    api, seconds = deployment, []
    eventually(lambda: not down(api))
    for gate in api.gates.values():
        gate.hang()

    def in_time():
        began = time.monotonic()
        found = down(api)
        seconds.append(time.monotonic() - began)
        return found >= set(TABLE)

    eventually(in_time)
    print(f"slowest /health: {max(seconds):.2f} s")
    # The limit is 3 s, and probes in a row would take 27. The rest is room for a busy machine.
    assert 2.5 < max(seconds) < 3.5 + 2 * busy()
    assert api.get("/health/live").status_code == 200


def busy():
    return psutil.getloadavg()[0] > psutil.cpu_count()


def test_a_rotated_key_parks_jobs_and_health_names_the_setting(eventually):
    with ExitStack() as stack:
        provider = stack.enter_context(Provider(key="the-new-key"))
        model = {"provider": "openai", "model": "scripted", "base_url": provider.url}
        settings = {"embedding": {"text": model | {"api_key": "the-old-key"}}}
        api = stack.enter_context(serving(celery={"sweep_interval": 0.1}, **settings))
        sent = api.add("Herons wade.")
        assert (sent["status"], "embedding.text.api_key" in sent["waiting_for"]) == (
            "searchable",
            True,
        )
        health = api.ok("GET", "/health")
        assert health["status"] == "degraded"
        assert "embedding.text.api_key" in health["probes"]["encoder"]["reason"]
        metrics = api.get("/metrics").text
        assert 'eagle_rag_jobs{queue="knowhere_queue",state="parked"} 1.0' in metrics
        assert 'eagle_rag_oldest_parked_job_seconds{queue="knowhere_queue"} 0.0\n' not in metrics
        assert api.ok("GET", "/notifications?kind=outage")["total"] == 1
        provider.key = "the-old-key"
        eventually(lambda: api.ok("GET", f"/tasks/{sent['job_id']}")["state"] == "SUCCESS")


def test_a_queue_with_work_and_no_consumer_is_named(command, eventually):
    with serving(work=False) as api:
        probes = api.ok("GET", "/health")["probes"]
        assert (probes["workers"]["status"], probes["llm"]["status"]) == ("up", "unknown")
        api.add("Herons wade.", wait="none")
        printed = command("health", status=1).stdout
        assert "knowhere_queue has 1 waiting job and no consumer" in printed
        assert "To mend workers: Start `eagle-rag worker`" in printed
        (queue,) = [q for q in api.ok("GET", "/admin/queues")["queues"] if q["waiting"]]
        assert queue["queue"] == "knowhere_queue" and queue["oldest_waiting_seconds"] > 0
        api.rag.runner.start()
        eventually(lambda: api.ok("GET", "/health")["status"] == "up")


def test_a_consumer_that_takes_no_jobs_is_named(eventually):
    with serving(work=False) as api:
        api.add("Herons wade.", wait="none")
        with beside(api.rag).db.write() as conn:
            conn.execute(jobs.update().values(due_at=jobs.c.due_at - 600))
        Presence(beside(api.rag).db, {}).renew()  # it reports, and that is all
        eventually(lambda: "took none" in str(api.ok("GET", "/health")["probes"]["workers"]))
