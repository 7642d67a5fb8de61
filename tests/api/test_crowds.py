"""A crowd's searches are shared among processes, and nobody can tell by the replies."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from eagle_rag import EagleRAG
from tests.api.serving import bearer


@pytest.fixture
def server(command, scripted_encoder):
    with EagleRAG() as rag:
        rag.ingest_text("Otters hold hands.", source="open")
        rag.ingest_text("Otters keep a favourite stone.", source="secret", readers=["group:zoo"])
        keys = [rag.keys.create(role, role).key for role in ("admin", "read")]
    process = command.start("serve", "--port", 0, EAGLE_RAG_SERVER__SEARCH_PROCESSES="2")
    address = process.stderr.readline().split()[1]
    with httpx.Client(base_url=address, timeout=280, trust_env=False) as api:
        api.admin, api.reader, api.process = *map(bearer, keys), psutil.Process(process.pid)
        yield api


def searchers(server):
    found = []
    for child in server.process.children():
        with suppress(psutil.NoSuchProcess):
            found += [child] * ("eagle_rag.wiring.searcher" in child.cmdline())
    return found


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def search(server, key, **fields):
    reply = server.post("/search", json={"query": "otters", **fields}, headers=key)
    found = reply.json()
    return found if reply.is_success else (reply.status_code, found["error"]["message"])


def crowd(server, asked, meanwhile=lambda: None):
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda it: search(server, it[0], **it[1]), asked * 20)
        meanwhile()
        return list(replies)


def has_searched(child):
    """Only a search opens the database."""
    if url := os.environ.get("EAGLE_RAG_DATABASE__URL"):
        return any(
            it.raddr and it.raddr.port == urlsplit(url).port for it in child.net_connections()
        )
    return any(file.path.endswith("eagle.db") for file in child.open_files())


def test_a_crowd_gets_what_a_lone_caller_does(deployment, server, home, eventually):
    asked = [(server.admin, {}), (server.reader, {}), (server.admin, {"kb_name": "none"})]
    alone = [search(server, key, **fields) for key, fields in asked]
    assert [len(reply["hits"]) for reply in alone[:2]] == [2, 1] and alone[2][0] == 404
    assert not searchers(server)

    def is_shared():
        assert crowd(server, asked) == alone * 20
        return sum(map(has_searched, searchers(server))) == 2

    eventually(is_shared)
    lines = (home / "logs" / "events.jsonl").read_text().splitlines()
    assert all(row["request_id"] for row in map(json.loads, lines) if row["event"] == "query")

    secret = next(hit for hit in alone[0]["hits"] if hit["source"] == "secret")
    server.delete(f"/documents/{secret['document_id']}", headers=server.admin).raise_for_status()
    after = crowd(server, asked[:1], searchers(server)[0].kill)
    assert all([hit["source"] for hit in reply["hits"]] == ["open"] for reply in after)

    eventually(lambda: "died" in (home / "logs" / "eagle-rag.log").read_text())

    left = searchers(server)
    server.process.kill()
    assert left
    eventually(lambda: not any(map(is_alive, left)))


def test_a_frozen_process_is_ended_and_its_searches_are_answered(server, home, eventually):
    asked = [(server.admin, {})]
    eventually(lambda: crowd(server, asked * 3) and sum(map(has_searched, searchers(server))) == 2)
    frozen = searchers(server)[0]
    frozen.suspend()
    assert crowd(server, asked) == [search(server, server.admin)] * 20
    eventually(lambda: "froze" in (home / "logs" / "eagle-rag.log").read_text())
    assert not is_alive(frozen)
