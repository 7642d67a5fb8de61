"""The audit trail, keys that expire, and limits that hold across servers."""

import csv
import io
import time

import pytest

from tests import samples
from tests.api.serving import bearer, refused, serving

pytestmark = pytest.mark.usefixtures("scripted_encoder")


def test_the_trail_says_who_did_what_and_holds_no_text(database, api, inbox, command):
    admin = bearer(api.key("admin"))
    clerk = api.rag.keys.create('=HYPERLINK("x");@cmd', "write", groups=["hr"])
    api.ok("POST", "/session", json={"key": clerk.key})
    upload = {"file": ("zebra.pdf", samples.pdf(inbox / "a.pdf", ["The zebra."]).read_bytes())}
    for _ in range(2):
        document = api.ok("POST", "/ingest", files=upload, data={"wait": "complete"})["document_id"]
    path = f"/documents/{document}"
    api.get(f"{path}/file"), api.get(f"{path}/pages/1/image")
    api.patch(path, json={"tags": ["zebra"], "readers": ["group:hr"]})
    api.delete(path)

    reply = api.get("/admin/audit", params={"caller": f"key:{clerk.id}"}, headers=admin)
    entries = reply.json()["items"][::-1]
    done = ["signed_in", "added", "read", "read", "changed", "changed_access", "deleted"]
    assert [entry["action"] for entry in entries] == done and "zebra" not in reply.text
    assert {entry["target"] for entry in entries[1:]} == {document}
    assert entries[-2]["detail"] == {"readers": ["group:hr"]}
    refused(api.get("/admin/audit"), 403)
    for names, total in ((["default"], 6), (["other"], 0)):
        assert (
            api.ok("GET", "/admin/audit", headers=bearer(api.key("admin", names)))["total"] == total
        )
    assert set(api.ok("GET", "/openapi.json")["paths"]["/admin/audit"]) == {"get"}

    sheet = api.get("/admin/audit?format=csv", headers=admin).content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(sheet)))
    assert len(rows) == len(command.rows("audit", "--since", "1h")) == 11
    assert "'=HYPERLINK(\"x\");'@cmd" in {row["caller_name"] for row in rows}


def test_a_key_has_groups_an_expiry_and_a_last_use(api, command, eventually):
    api.add("The bonus is forty.", readers=["group:hr"])
    (made,) = command.rows("keys", "create", "hr", "--group", "hr", "--expires", "90d")
    assert not command.rows("keys", "list")[0]["last_used_at"]
    assert api.ok("GET", "/documents", headers=bearer(made["key"]))["total"] == 1
    eventually(lambda: api.rag.keys.list()[0].last_used_at)
    brief = bearer(api.rag.keys.create("brief", expires_at=time.time() + 1).key)
    eventually(lambda: "has expired" in api.get("/documents", headers=brief).text)
    command("keys", "create", "late", "--expires", "2020-01-01", status=2)


def test_requests_are_limited_over_all_servers(database):
    limits = {"requests_a_minute": 10}
    with serving(limits=limits) as one, serving(limits=limits, work=False) as two:
        busy, calm, admin = (bearer(one.key(role)) for role in ("read", "read", "admin"))
        if (left := 60 - time.time() % 60) < 10:  # or a new minute would begin meanwhile
            time.sleep(left)
        replies = [server.get("/tags", headers=busy) for server in (one, two) * 8]
        assert [reply.status_code for reply in replies] == [200] * 10 + [429] * 6
        assert refused(replies[-1], 429)["code"] == "rate_limited"
        assert 1 <= int(replies[-1].headers["retry-after"]) <= 60
        assert one.post("/mcp", json={}, headers=busy).status_code == 429
        assert one.get("/health", headers=busy).is_success
        two.ok("GET", "/usage", headers=admin)  # each server saves its counts soon, or when asked
        assert [u["requests"] for u in one.ok("GET", "/usage", headers=calm)["items"]] == [1]
        assert one.ok("GET", "/usage", headers=admin)["items"][0]["requests"] == 10


def test_tokens_are_limited_over_all_servers(provider, model, command):
    settings = {"llm": model, "limits": {"tokens_a_day": 5}}
    with serving(**settings) as one, serving(**settings, work=False) as two:
        one.add("The ferry leaves at dawn.")
        key, asked = bearer(one.key("read")), {"query": "When does the ferry leave?"}
        one.ok("POST", "/query", json=asked, headers=key)
        for route in ("/query", "/query/stream"):
            reply = two.post(route, json=asked, headers=key)
            assert "tokens a day" in refused(reply, 429)["message"] and reply.headers["retry-after"]
        two.ok("POST", "/search", json=asked, headers=key)
        two.ok("POST", "/query", json=asked, headers=bearer(one.key("read")))
        assert [(row["calls"], row["prompt_tokens"] > 5) for row in command.rows("usage")] == [
            (1, True)
        ] * 2
