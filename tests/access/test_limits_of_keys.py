"""A caller who may see only some things gains nothing by time, by proxy or by arithmetic."""

import asyncio
import os
import shutil
import subprocess
import sys

import pytest

from eagle_rag import Scope
from eagle_rag.catalog.jobs import JobFilter
from eagle_rag.errors import Forbidden
from eagle_rag.ingest.sources import from_text
from tests.api.serving import bearer, refused, serving
from tests.mcp_server.agents import agent, use


def test_a_deleted_base_leaves_every_key(api):
    for name in ("hr", "faq", "default"):
        api.add("The old text.", kb_name=name)
    only, both = bearer(api.key("write", ["hr"])), bearer(api.key("read", ["hr", "faq", "default"]))
    assert api.ok("POST", "/search", json={"query": "text"}, headers=only)["hits"]
    api.rag.kbs.delete("hr")
    api.rag.kbs.delete("default")
    for name in ("hr", "default"):
        api.rag.ingest_text("The new director earns 9,000.", kb_name=name)

    assert [key.kb_names for key in api.rag.keys.list()] == [[], ["default", "faq"]]
    for key in (only, both):
        refused(api.post("/search", json={"query": "director", "kb_name": "hr"}, headers=key), 404)
    assert api.ok("POST", "/search", json={"query": "director"}, headers=only)["hits"] == []
    refused(api.post("/ingest", json={"text": "Mine.", "kb_name": "hr"}, headers=only), 404)
    assert api.ok("GET", "/knowledge_bases", headers=only)["items"] == []
    assert api.ok("POST", "/search", json={"query": "director"}, headers=both)["hits"]


def test_where_a_proxy_is_expected_nobody_is_local():
    with serving(work=False, server={"allowed_hosts": ["rag.example.com"]}) as api:
        proxied = {"X-Real-IP": "203.0.113.9", "X-Forwarded-Host": "rag.example.com"}
        for headers in (proxied, {}):
            refused(api.get("/admin/keys", headers=headers), 401)
        assert api.get("/admin/keys", headers=bearer(api.key("admin"))).is_success


def test_any_sign_of_a_proxy_needs_a_key(api):
    assert api.get("/admin/keys").is_success
    for name in ("X-Real-IP", "X-Forwarded-Host", "X-Forwarded-Proto", "Via", "CF-Connecting-IP"):
        refused(api.get("/admin/keys", headers={name: "203.0.113.9"}), 401)


AS_NOBODY = """
import encodings.idna, http.client, os, sys
os.setuid(65534)
connection = http.client.HTTPConnection(sys.argv[1])
connection.request("GET", "/admin/keys")
print(connection.getresponse().status)
"""


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="it needs root on Linux")
def test_another_user_of_this_machine_needs_a_key(api):
    words = [sys.executable, "-c", AS_NOBODY, api.address.removeprefix("http://")]
    assert subprocess.check_output(words, text=True).strip() == "401"
    assert api.get("/admin/keys").is_success


def test_a_limited_key_cannot_take_in_another_bases_files(inbox):
    for folder in ("hr", "legal", "faq"):
        (inbox / folder).mkdir()
        (inbox / folder / "a.txt").write_text(f"A note of the {folder} team.")
    with serving(server={"allowed_folders": [str(inbox)]}) as api:
        api.rag.folders.sync(inbox / "hr", kb_name="hr", settle=0)
        api.rag.ingest(inbox / "legal" / "a.txt", kb_name="legal")
        (inbox / "hr" / "new.txt").write_text("Not synced yet.")
        key = bearer(api.key("write", ["faq"]))
        for path in ("hr", "hr/a.txt", "hr/new.txt", "legal", "legal/a.txt", "faq/../hr", ""):
            refused(api.post("/ingest", json={"path": str(inbox / path)}, headers=key), 403)
            refused(api.post("/sync", json={"path": str(inbox / path)}, headers=key), 403)
        api.ok("POST", "/ingest", json={"path": str(inbox / "faq")}, headers=key)
        (inbox / "faq" / "link.txt").symlink_to(inbox / "hr" / "a.txt")
        refused(api.post("/ingest", json={"path": str(inbox / "faq")}, headers=key), 403)
        api.ok("POST", "/sync", json={"path": str(inbox / "faq")}, headers=key)
        held = api.rag.documents.list(Scope(["faq"])).items
        assert [document.source for document in held] == [str(inbox / "faq" / "a.txt")]

        api.rag.folders.sync(inbox / "hr", kb_name="faq", settle=0)  # the owner shares it
        api.ok("POST", "/sync", json={"path": str(inbox / "hr")}, headers=key)


def test_links_and_mcp_lead_to_no_other_bases_files(inbox):
    for folder in ("hr", "all/faq", "all/pay", "store"):
        (inbox / folder).mkdir(parents=True)
        (inbox / folder / "a.txt").write_text(f"A note in {folder}.")
    (inbox / "hr" / "link.txt").symlink_to(inbox / "store" / "a.txt")

    async def ingest(api, key, path):
        async with agent(api.address, key) as client:
            return await use(client, "ingest", path=str(inbox / path))

    with serving(server={"allowed_folders": [str(inbox)]}) as api:
        for folder, kb_name in (("hr", "hr"), ("all", "board"), ("all/faq", "faq")):
            api.rag.folders.sync(inbox / folder, kb_name=kb_name, settle=0)
        key = api.key("write", ["faq"])
        assert asyncio.run(ingest(api, key, "all/faq"))["statuses"] == {"ready": 1}
        shutil.rmtree(inbox / "all" / "faq")
        (inbox / "all" / "faq").symlink_to(inbox / "hr")
        outside = asyncio.run(ingest(api, key, ".."))
        for path in ("hr", "store/a.txt", "all/pay", "all/faq"):
            error = asyncio.run(ingest(api, key, path))["error"]
            assert (error["code"], error["message"]) == ("forbidden", outside["error"]["message"])
        assert "documents that you cannot see" in error["message"]


def test_a_view_cannot_widen_itself(rag, inbox):
    (inbox / "a.txt").write_text("A note.")
    rag.folders.sync(inbox, kb_name="hr", settle=0)
    view = rag.view(kb_names=["faq"])
    for call in (lambda: view.keys.create("mine", "admin"), lambda: view.keys.list()):
        with pytest.raises(Forbidden):
            call()
    with pytest.raises(Forbidden):
        rag.view(role="write").view(role="admin").keys.create("mine", "admin")
    assert rag.keys.list() == []
    assert rag.health().synced_folders
    assert str(inbox) not in repr(view.health())


def test_a_view_holds_to_its_role(rag, inbox):
    note = rag.ingest_text("A note.")
    (inbox / "a.txt").write_text("Another note.")
    writes = [
        lambda view: view.ingest_text("More."),
        lambda view: view.folders.sync(inbox, settle=0),
        lambda view: view.documents.update(note.document_id, name="b"),
        lambda view: view.jobs.retry_all(JobFilter()),
        lambda view: view.kbs.create("club", description="Notes"),
        lambda view: view.delete(note.document_id),
    ]
    manages = [
        lambda view: view.kbs.update("club", description=""),
        lambda view: view.kbs.rebuild("club"),
        lambda view: view.jobs.discard(JobFilter()),
        lambda view: view.kbs.delete("club"),
    ]
    with pytest.raises(Forbidden):
        rag.view(role="read").jobs.cancel(note.job_id)
    for too_low, enough, calls in (("read", "write", writes), ("write", "admin", manages)):
        for call in calls:
            with pytest.raises(Forbidden):
                call(rag.view(role=too_low))
            call(rag.view(role=enough))


def test_closing_a_view_leaves_its_parent_at_work(rag, eventually):
    rag.runner.start()
    with rag.view(kb_names=["faq"]):
        pass
    (receipt,) = rag.submit([from_text("The ferry leaves at dawn.")])
    eventually(lambda: rag.documents.get(receipt.document_id).status == "ready", 30)


def test_scores_tell_a_limited_key_nothing_of_other_bases(api):
    for text in ("Zephyr is a boat.", "Merger talks on Monday.", "The zephyr merger is off."):
        api.add(text, kb_name="faq")
    key = bearer(api.key("read", ["faq"]))

    def figures():
        hits = api.ok("POST", "/search", json={"query": "zephyr merger"}, headers=key)["hits"]
        return [hit["score"] for hit in hits], {hit["text"]: hit["similarity"] for hit in hits}

    before = figures()
    for number in range(5):
        api.rag.ingest_text(f"Project Zephyr, memo {number}.", kb_name="board")
    assert figures() == before
    assert len(set(before[0])) == 3
    assert before[0] == sorted(before[0], reverse=True)
