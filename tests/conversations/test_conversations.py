"""Conversations are kept, are private, and lose what their owner loses."""

import json
import time

import pytest

from eagle_rag import EagleRAG, Scope
from eagle_rag.errors import BadRequest, NotFound
from tests.api.serving import bearer, refused
from tests.providers import say

FERRY, KILN = "The ferry leaves at dawn.", "The kiln is fired on Saturdays."


def test_a_conversation_by_http(database, api):
    api.add(FERRY, kb_name="port", name="boats")
    mine, other, admin = (bearer(api.key(role)) for role in ("read", "read", "admin"))
    api.headers.update(mine)
    api.ok("POST", "/query", json={"query": "When does the ferry leave?", "kb_name": "port"})
    assert api.ok("GET", "/conversations")["total"] == 0

    made = api.ok("POST", "/conversations", json={"scope_filter": {"kb_names": ["port"]}})
    path, asked = (
        f"/conversations/{made['conversation_id']}",
        {"conversation_id": made["conversation_id"]},
    )
    first = api.ok("POST", "/query", json=asked | {"query": "When does the ferry leave?"})
    api.post("/query/stream", json=asked | {"query": "Who is the <b>captain</b>?"})
    saved = api.ok("GET", path)
    assert "dawn" in first["answer"] and saved["turns"][0]["answer"] == first
    assert (saved["title"], len(saved["turns"])) == ("When does the ferry leave?", 2)
    totals = [api.ok("GET", f"/conversations?search={w}")["total"] for w in ("DAWN captain", "%")]
    assert totals == [1, 0]
    api.ok("PATCH", path, json={"title": "Trip"})
    exported = api.get(f"{path}/markdown").text
    assert exported.startswith("# Trip") and "[1] boats" in exported and "\\<b>" in exported
    for stranger in (other, admin):
        assert api.ok("GET", "/conversations", headers=stranger)["total"] == 0
        refused(api.get(path, headers=stranger), 404)
        refused(api.delete(path, headers=stranger), 404)
    assert api.delete(path).status_code == 204
    refused(api.get(path), 404)


def test_the_command_continues_a_conversation_in_its_scope(rag, command):
    rag.ingest_text("Norvik Ltd has 40 employees.\nThe Norvik depot is in Leeds.", kb_name="firms")
    command("ask", "Where is the Norvik depot?", "--kb", "firms", "--conversation", "work")
    assert "40" in command("ask", "How many employees has it?", "--conversation", "work").stdout
    assert [row["conversation_id"] for row in command.rows("conversations", "list", "leeds")] == [
        "work"
    ]
    assert "## 2. How many" in command("conversations", "show", "work").stdout
    command("conversations", "rm", "work")
    command("conversations", "show", "work", status=1)
    with pytest.raises(BadRequest):
        rag.ask("And?", conversation_id="x", history=[{"role": "user", "content": "Hello"}])


def test_an_answer_goes_with_its_document_and_leaves_the_disk(rag, home):
    ferry, kiln = rag.ingest_text(FERRY), rag.ingest_text(KILN, kb_name="club")
    bob = rag.view(user="bob")
    bob.ask("When does the ferry leave?", conversation_id="a")
    bob.ask("When is the kiln fired?", conversation_id="a", scope=Scope(["club"]))
    bob.ask("Is the quagga extinct?", conversation_id="b")
    bob.conversations.rate("a", 1, "good", comment="Yes, at dawn.")

    def shown():
        return [turn.answer is not None for turn in bob.conversations.get("a").turns]

    rag.documents.update(kiln.document_id, readers=["group:potters"])
    assert shown() == [True, False] and not bob.conversations.list("Saturdays").total
    assert "Saturdays" not in bob.conversations.export("a")
    rag.documents.update(kiln.document_id, readers=["user:bob"])
    rag.delete(ferry.document_id)
    assert shown() == [False, True] and not rag.feedback.list().total
    rag.kbs.delete("club")
    bob.conversations.delete("b")
    rag.upkeep.compact()
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert [
        word for word in (b"dawn", b"Saturdays", b"quagga", b"kiln fired") if word in stored
    ] == [b"kiln fired"]


def test_a_written_answer_draws_on_what_it_used_even_uncited(provider, model):
    with EagleRAG(llm=model) as rag:
        ids = [rag.ingest_text(text).document_id for text in (FERRY, KILN, "Bees need a ferry.")]
        provider.then(say("The ferry leaves at dawn [S1], also on Saturdays."))
        rag.ask("When does the ferry leave?", conversation_id="a")
        rag.delete(ids[2])
        assert rag.conversations.get("a").turns[0].answer
        rag.delete(ids[1])
        assert rag.conversations.get("a").turns[0].answer is None


def test_feedback_shares_one_turn_and_becomes_a_set_for_eval(api, command, tmp_path):
    api.add(FERRY, name="boats")
    kiln = api.add(KILN, name="pots")["document_id"]
    reader, admin, elsewhere = (
        bearer(api.key("read")),
        api.key("admin", ["default"]),
        api.key("admin", ["x"]),
    )
    api.headers.update(reader)
    for question in ("When does the ferry leave?", "A private matter?", "When is pottery baked?"):
        api.ok("POST", "/query", json={"query": question, "conversation_id": "a"})
    api.ok("PUT", "/conversations/a/turns/1/feedback", json={"rating": "good"})
    api.ok("PUT", "/conversations/a/turns/2/feedback", json={"rating": "bad"})
    api.ok("DELETE", "/conversations/a/turns/2/feedback")
    api.ok("PUT", "/conversations/a/turns/3/feedback", json={"rating": "bad", "document_id": kiln})
    refused(api.put("/conversations/a/turns/4/feedback", json={"rating": "good"}), 404)
    refused(api.get("/admin/feedback"), 403)
    shared = api.get("/admin/feedback", headers=bearer(admin))
    assert shared.json()["total"] == 2 and "private" not in shared.text
    assert api.ok("GET", "/admin/feedback", headers=bearer(elsewhere))["total"] == 0

    exported = command("feedback", "export").stdout
    assert exported == api.get("/admin/feedback/questions", headers=bearer(admin)).text
    assert [json.loads(line)["relevant"][0]["document"] for line in exported.splitlines()] == [
        "pots",
        "boats",
    ]
    (tmp_path / "queries.jsonl").write_text(exported)
    (score,) = command.rows("eval", "queries.jsonl")
    assert (score["questions"], score["hit_at_1"]) == (2, 1)


def test_retention(scripted_encoder, eventually):
    with EagleRAG() as rag:
        rag.ask("An old question?", conversation_id="old")
    time.sleep(0.1)
    brief = {"conversation_days": 0.1 / 86_400}
    with EagleRAG(retention=brief, celery={"sweep_interval": 0.1}) as rag:
        rag.runner.start()
        eventually(lambda: not rag.conversations.list().total)
        with pytest.raises(NotFound):
            rag.conversations.get("old")


def test_all_of_it_is_in_a_backup(deployment, rag, monkeypatch):
    rag.ingest_text(FERRY, readers=["group:crew"])
    rag.keys.create("mate", groups=["crew"], expires_at=time.time() + 999)
    bob = rag.view(user="bob", groups=["crew"])
    bob.ask("When does the ferry leave?", conversation_id="a")
    bob.conversations.rate("a", 1, "good")
    made, trail = rag.upkeep.backup("all.zip"), rag.audit.list().items
    embedded = {name: {"url": None} for name in ("database", "storage", "index")}
    with EagleRAG("second", **embedded) as new:
        new.keys.create("first", "admin")
        new.upkeep.restore(made.path)
        again = new.view(user="bob", groups=["crew"])
        assert (
            again.conversations.get("a") == bob.conversations.get("a")
            and again.search("ferry").hits
        )
        assert not new.view(user="eve").search("ferry").hits and new.feedback.list().total == 1
        assert new.keys.list()[0] == rag.keys.list()[0]
        assert new.audit.list().total == len(trail) + 2  # that key, and the restore
