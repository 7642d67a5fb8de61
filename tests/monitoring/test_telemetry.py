"""Logs, events and traces: what they hold, and what they must not."""

import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from obstore import get

from eagle_rag import EagleRAG, telemetry
from eagle_rag.monitoring import logs
from tests.api.serving import bearer, events, refused, serving
from tests.extras import needs
from tests.providers import refuse


def test_events_and_logs_hold_request_ids_but_no_text_and_no_secret(
    home, provider, model, monkeypatch
):
    with serving(llm=model | {"api_key": "sk-very-secret"}, telemetry={"level": "DEBUG"}) as api:
        api.headers.update(bearer(key := api.key("admin")) | {"X-Request-ID": "mine-1"})
        api.add("The walrus hides in the cellar.")
        provider.always = refuse(401)  # its reply quotes the key and the passages
        answer = api.post("/query", json={"query": "Where is the walrus?"})
        assert answer.json()["degraded"] and answer.headers["x-request-id"] == "mine-1"
        api.get("/documents?name=walrus")

        def broken(*_):
            raise ValueError("walrus " + "sk-very-secret")

        monkeypatch.setattr("obstore.get", broken)
        path = f"/documents/{api.rag.documents.list().items[0].document_id}/file"
        fault = api.get(path)
        monkeypatch.setattr("obstore.get", get)
        assert refused(fault, 500)["code"] == "internal"
        telemetry.log.warning("sk-very-secret %s\nredis://:hunter2@host", key)
        shown = [answer, fault, api.get("/health"), api.get("/admin/logs?follow=false&tail=50")]
        assert "sk-very" not in "".join(reply.text for reply in shown)
    rows = [json.loads(row) for row in (home / "logs/events.jsonl").read_text().splitlines()]
    assert [row["event"] for row in rows] == ["route", "ingest", "query"]
    assert {row["request_id"] for row in rows} == {"mine-1"}
    written = (home / "logs/eagle-rag.log").read_text()
    assert "[mine-1] POST /query 200" in written and "ValueError" in written
    assert "*** *** redis://***@host" in written
    everything = written.replace('ValueError("walrus "', "") + json.dumps(rows)
    assert not [word for word in ("walrus", "sk-very", key, "hunter2") if word in everything]


def test_the_library_leaves_logging_to_its_host(home, caplog):
    handlers = list(logging.getLogger().handlers)
    with caplog.at_level("INFO"), EagleRAG() as rag:
        rag.ingest_text("Herons wade.")
    assert "ingest" in caplog.messages
    assert logging.getLogger().handlers == handlers and not (home / "logs").exists()


def test_the_log_rotates_and_events_can_be_turned_off(home):
    rag = EagleRAG(telemetry={"rotation_mb": 0.001, "enabled": False})
    with logs.recording(rag.settings):
        for number in range(500):
            telemetry.log.info("line %d", number)
            telemetry.event("query")
    assert len(list((home / "logs").iterdir())) == 6
    assert "line 499" in (home / "logs/eagle-rag.log").read_text()


def first_line(reply, words):
    return next(data for name, data in events(reply) if name == "log" and words in data["message"])


def test_live_logs_come_through_redis_and_from_memory_without_it(
    cluster, redis, command, eventually
):
    from redis import Redis

    with serving(work=False, server={"admin_key": (key := "k" * 24)}) as api:
        api.headers.update(bearer(key))
        logs.feed.listen()
        eventually(lambda: Redis.from_url(redis.url).pubsub_channels())
        with api.stream("GET", "/admin/logs?tail=0") as reply:
            (made,) = command.rows("keys", "create", "from another process")
            assert first_line(reply, made["id"])["level"] == "INFO"
        cluster.gates["broker"].refuse()
        with api.stream("GET", "/admin/logs?tail=0") as reply:
            api.get("/documents/absent", headers={"X-Request-ID": "mine-2"})
            assert first_line(reply, "404")["request_id"] == "mine-2"


@pytest.fixture
def collector(monkeypatch):
    """An OTLP collector. It gives the list of the spans that it has received."""
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    spans = []

    class Export(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                spans.extend(span for scope in resource.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Export) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("EAGLE_RAG_TELEMETRY__TRACING_ENABLED", "true")
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("EAGLE_RAG_TELEMETRY__OTLP_ENDPOINT", address)
        yield spans
        server.shutdown()


@needs("opentelemetry.sdk")
def test_one_trace_runs_from_the_request_to_the_celery_steps(cluster, collector, eventually):
    trace, caller = "ab" * 16, "cd" * 8
    with serving() as api:
        headers = {"traceparent": f"00-{trace}-{caller}-01"}
        api.ok("POST", "/ingest", json={"text": "The walrus hides."}, headers=headers)
        api.add("Another request, whose job shares a batch with the first.", wait="none")
        eventually(lambda: "no consumer" in str(api.ok("GET", "/health")["probes"]["workers"]))
        cluster.worker()

        def ours():
            found = {span.name: span for span in list(collector) if span.trace_id.hex() == trace}
            return found if any(name.endswith("verify_index") for name in found) else None

        spans = eventually(ours)
        assert api.ok("GET", "/admin/queues")["workers"]
        assert api.ok("GET", "/health/plugins")["workers_that_differ"] == []
    request = spans.pop("POST /ingest")
    assert request.parent_span_id.hex() == caller
    steps = {name.rpartition(".")[2] for name in spans}
    assert steps >= {"knowhere_parse", "embed_text", "verify_index"}
    assert {span.parent_span_id for span in spans.values()} == {request.span_id}
    assert "walrus" not in str(collector)
