"""A key for one knowledge base learns nothing of another, and a role is a limit.

The calls are made from the lists of routes and tools, so a new one is tested without a change here.
"""

import asyncio
import json
import re

import pytest

from eagle_rag.tasks.failure import dead_letter
from tests import samples
from tests.access.calls import calls
from tests.api.serving import bearer, serving
from tests.inside import beside
from tests.mcp_server.agents import agent

MARK = "zebra"  # in the other base's text, folder, file name, tag, metadata and description
OPEN = {"GET /health", "GET /health/live", "GET /health/ready"}
READING_POSTS = {
    "/documents/{document_id}/marks",
    "/search",
    "/query",
    "/query/stream",
    "/v1/chat/completions",
    "/session",
}


@pytest.fixture
def world(inbox):
    """`default` is the other base: upkeep is filed under it, and an unnamed base means it."""
    with serving(server={"allowed_folders": [inbox]}) as api:
        rag = api.rag
        (folder := inbox / MARK).mkdir()
        samples.pdf(folder / f"{MARK}.pdf", [f"# The {MARK}\nThe animal is a {MARK}, a {MARK}."])
        rag.folders.sync(folder, tags=[MARK])
        (other,) = rag.documents.list().items
        rag.documents.update(other.document_id, metadata={MARK: MARK})
        rag.kbs.update("default", description=MARK)
        mine = rag.ingest_text("The animal is a heron.", kb_name="mine", tags=["bird"])
        rag.upkeep.verify()
        rag.runner.stop()
        dead = api.add(f"A second {MARK}.", name=f"{MARK}-2", wait="none")
        with beside(rag).db.exclusive() as conn:
            dead_letter(beside(rag).ledger, conn, dead["job_id"], "crash", f"The {MARK} broke.")
        api.other, api.dead, api.mine = other, dead, mine
        yield api


def state(api):
    rag = api.rag.view(kb_names=["default"])
    return rag.documents.list(), rag.jobs.list(), rag.notifications.list(), rag.kbs.list()


def test_no_route_shows_or_changes_another_base(world):
    api, other = world, world.other
    key, everything = bearer(world.key("admin", ["mine"])), bearer(world.key("admin"))
    before, leaks = state(api), set()
    hidden = {MARK, other.document_id, other.job_id, other.sha256, api.dead["job_id"]}
    for job_id in (other.job_id, api.dead["job_id"]):
        for method, route, path, query, body in calls(
            api, other.document_id, job_id, "default", MARK
        ):
            reply = api.request(method, path, params=query, json=body, headers=key)
            assert reply.status_code < 500, (path, reply.text)
            text = reply.text.replace(f"No document has the tag '{MARK}'.", "")  # as it was asked
            assert not [word for word in hidden if word in text and word not in path], path
            if "{" in route:
                # It cannot be told from one that does not exist.
                absent = re.sub(r"[0-9a-f]{32}|default", "absent", path)
                twin = api.request(method, absent, params=query, json=body, headers=key)
                assert reply.status_code == twin.status_code >= 403, path
            if method == "GET" or route in READING_POSTS:
                control = api.request(method, path, params=query, json=body, headers=everything)
                leaks |= {route} if MARK in control.text else set()
    assert state(api) == before
    # The same calls do show the mark to a key that may see it.
    assert leaks >= {"/search", "/query/stream", "/tags", "/keywords", "/notifications", "/tasks"}
    assert leaks >= {"/health", "/sync", "/admin/dead-letters", "/documents/{document_id}/chunks"}
    for path in ("/admin/logs", "/metrics", "/admin/queues", "/admin/probes", "/admin/keys"):
        assert api.get(path, headers=key).status_code == 403
    own = api.post("/search", json={"query": "animal"}, headers=key).json()["hits"]
    assert [hit["document_id"] for hit in own] == [api.mine.document_id]


def test_a_key_for_default_does_not_see_the_upkeep_of_all(world):
    jobs = world.ok("GET", "/tasks", headers=bearer(world.key("admin", ["default"])))["items"]
    assert jobs and "verify" not in {job["kind"] for job in jobs}


def test_no_tool_shows_or_changes_another_base_even_from_the_cache(world):
    other = world.other
    values = {"query": "animal", "question": "Which animal?", "job_id": other.job_id}
    values["sql"] = "SELECT * FROM t1"
    sheet = world.rag.ingest_text(f"Animal,Count\n{MARK},1\nyak,2\n", name="sheet.csv")

    async def results(key):
        found = {}
        async with agent(world.address, key) as client:
            for tool in (await client.list_tools()).tools:
                takes, texts = tool.input_schema["properties"], []
                for document in (other.document_id, other.name, other.source, sheet.document_id):
                    for more in ({}, {"kb_name": "default"}, {"documents": [document]}):
                        given = values | {"document": document} | more
                        arguments = {name: given[name] for name in given if name in takes}
                        if tool.name == "ingest" and more.get("kb_name"):
                            arguments["text"] = "New."
                        (content,) = (await client.call_tool(tool.name, arguments)).content
                        shown = MARK if content.type == "image" else content.text
                        texts.append(
                            shown.replace(json.dumps(document)[1:-1], "", "error" in shown)
                        )
                found[tool.name] = MARK in "".join(texts)
        del found["calculate"]  # it reads nothing
        return found

    before = state(world)
    assert all(asyncio.run(results(world.key("read"))).values())  # which also fills the cache
    limited = asyncio.run(results(world.key("admin", ["mine"])))
    assert "ingest" in limited and not any(limited.values()), limited
    assert state(world) == before


def test_every_route_needs_a_key_and_its_role(world):
    api, mine = world, world.mine
    keys = {role: bearer(api.key(role)) for role in ("read", "write")}
    for method, route, path, query, body in calls(api, mine.document_id, mine.job_id, "mine", MARK):
        statuses = {}
        changes = method != "GET" and route not in READING_POSTS
        changes &= not route.startswith(("/conversations", "/notifications"))  # each caller's own
        if f"{method} {route}" not in OPEN and route != "/session":
            statuses[None] = 401
        if changes or route.startswith("/admin"):
            statuses["read"] = 403
        if route.startswith("/admin"):
            statuses["write"] = 403
        for role, status in statuses.items():
            reply = api.request(method, path, params=query, json=body, headers=keys.get(role))
            assert reply.status_code == status, (role, method, path)
    for path in ("/mcp", "/mcp/"):
        assert api.post(path, json={}).status_code == 401
    assert MARK not in api.get("/health").text


def test_a_writer_does_not_steer_an_admins_job(world):
    job = world.rag.kbs.rebuild("mine", wait=False)
    writer, admin = bearer(world.key("write")), bearer(world.key("admin"))
    assert world.post(f"/tasks/{job.job_id}/cancel", headers=writer).status_code == 403
    world.ok("POST", f"/tasks/{job.job_id}/cancel", headers=admin)
    assert world.post(f"/tasks/{job.job_id}/retry", headers=writer).status_code == 403
    assert world.ok("POST", "/tasks/retry?kb_name=mine", headers=writer) == {"count": 0}
    assert world.ok("POST", "/tasks/retry?kb_name=mine", headers=admin) == {"count": 1}
