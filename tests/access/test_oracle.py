"""Random people, readers and shared bytes, against a plain oracle, on every route and tool.

The calls come from the OpenAPI document and the list of tools, so a new one is tested too.
Each document has marks in its name, source, tag and metadata, and its text has one that it shares
with its twins. No reply may hold a mark that only hidden documents have.
"""

import asyncio
import json
import random
import re
from dataclasses import dataclass, field

import httpx
import pytest

from tests.access.calls import calls
from tests.access.signing_in import founded
from tests.api.serving import bearer, serving
from tests.mcp_server.agents import agent

BASES, GROUPS = ("default", "annex"), ("red", "blue", "green")
ROLES = [
    {"group": "staff", "role": "read"},
    {"group": "clerks", "role": "write"},
    {"group": "annex", "role": "admin", "kb_names": ["annex"]},
]
TEXTS = ("zebra", "otter", "heron", "bison", "gecko")


def word(kind, number):
    """In letters alone, as a search would part it at a digit."""
    return f"{kind}{number:03}".translate(str.maketrans("0123456789", "bcdfghjklm"))


@dataclass
class Someone:
    id: str
    groups: set
    client: httpx.Client
    token: str

    def is_admin(self, kb_name):
        return "annex" in self.groups and kb_name == "annex"

    def may_write(self, kb_name):
        return "clerks" in self.groups or self.is_admin(kb_name)

    def is_among(self, kb_name, readers):
        own = {self.id, *(f"group:{group}" for group in self.groups)}
        return readers is None or self.is_admin(kb_name) or bool(own & set(readers))


@dataclass
class Paper:
    id: str
    kb_name: str
    source: str
    mark: str
    text: str
    readers: list | None
    jobs: set = field(default_factory=set)

    def marks(self):
        return {self.id, self.source, self.mark, self.text, *self.jobs}


class World:
    def __init__(self, seed, api, company):
        self.random, self.api, self.company = random.Random(seed), api, company
        self.papers, self.turns, self.made, self.told = {}, [], 0, set()
        self.admin = bearer(api.key("admin"))
        self.people = [self.hire(name) for name in ("ann", "bob")]
        key = api.rag.keys.create("bot", "write", groups=["red"])
        client = httpx.Client(base_url=api.address, headers=bearer(key.key), timeout=300)
        self.people.append(Someone(f"key:{key.id}", {"clerks", "red"}, client, key.key))
        api.rag.kbs.create("annex")

    def hire(self, name):
        pick = self.random
        groups = {"staff", *pick.sample(GROUPS, pick.randint(0, 2))}
        groups |= {
            group for group, odds in (("clerks", 0.7), ("annex", 0.3)) if pick.random() < odds
        }
        self.company.employ(name, sorted(groups))
        client = self.company.sign_in(name)
        return Someone(f"user:{name}", groups, client, self.company.token(name))

    def seen_by(self, who):
        return [p for p in self.papers.values() if who.is_among(p.kb_name, p.readers)]

    def some_readers(self):
        names = [*(f"group:{group}" for group in GROUPS), *(who.id for who in self.people)]
        return sorted(self.random.sample(names, self.random.randint(0, 2))) or None

    def step(self):
        steps = [self.send] * 5 + [self.share] * 3 + [self.delete, self.ask, self.ask, self.regroup]
        self.random.choice(steps if self.papers else [self.send])(self.random.choice(self.people))

    def send(self, who):
        pick, self.made = self.random, self.made + 1
        by_admin, old = pick.random() < 0.5, pick.choice([None, *self.papers.values()])
        old = old if pick.random() < 0.4 else None
        kb_name = old.kb_name if old else pick.choice(BASES)
        source, mark = old.source if old else word("from", self.made), word("mark", self.made)
        text, given = pick.choice(TEXTS), self.some_readers()
        body = {"text": f"# Notes\n\nThe animal is a {text}.\n\n|Kind|Legs|\n|-|-|\n|{text}|4|"}
        body |= {"source": source, "name": f"{mark}.md", "tags": [mark], "metadata": {mark: 1}}
        body |= {"kb_name": kb_name, "readers": given, "wait": "complete"}
        reply = who.client.post("/ingest", json=body, headers=self.admin if by_admin else {})
        if not (by_admin or (who.may_write(kb_name) and who.is_among(kb_name, given))):
            assert reply.status_code == 403
            return
        known = [*self.papers.values()] if by_admin else self.seen_by(who)
        known, receipt = [paper for paper in known if paper.kb_name == kb_name], reply.json()
        same = next((paper for paper in known if paper.source == source), None)
        readers = given or (same and same.readers)
        twins = [p for p in known if p.text == text and (p is same or p.readers == readers)]
        assert (receipt["status"], receipt["dedup_hit"]) == ("ready", bool(twins))
        assert (
            receipt["document_id"] == same.id if same else receipt["document_id"] not in self.papers
        )
        assert bool(twins) == any(receipt["job_id"] in p.jobs for p in self.papers.values())
        paper = Paper(
            receipt["document_id"], kb_name, source, mark, text, readers, {receipt["job_id"]}
        )
        self.papers[paper.id] = paper

    def outcome(self, who, paper, readers=None):
        if not (who.may_write(paper.kb_name) or "annex" in who.groups):
            return 403
        if paper not in self.seen_by(who):
            return 404
        return 200 if who.may_write(paper.kb_name) and who.is_among(paper.kb_name, readers) else 403

    def share(self, who):
        paper, readers = self.random.choice([*self.papers.values()]), self.some_readers()
        by_admin, body = self.random.random() < 0.5, {"readers": readers or ["everyone"]}
        reply = who.client.patch(
            f"/documents/{paper.id}", json=body, headers=self.admin if by_admin else {}
        )
        assert reply.status_code == (200 if by_admin else self.outcome(who, paper, readers))
        paper.readers = readers if reply.is_success else paper.readers

    def delete(self, who):
        paper = self.random.choice([*self.papers.values()])
        reply = who.client.delete(f"/documents/{paper.id}")
        assert reply.status_code == self.outcome(who, paper)
        if reply.is_success:
            del self.papers[paper.id]

    def ask(self, who):
        body = {"query": "Which animal is it?", "conversation_id": "talk"}
        reply = who.client.post("/query", json=body | {"scope_filter": {"kb_names": BASES}}).json()
        drawn = {item["document_id"] for item in (*reply["citations"], *reply["closest"])}
        assert drawn <= {paper.id for paper in self.seen_by(who)}
        self.turns.append((who.id, drawn))

    def regroup(self, who):
        if who.id.startswith("user:"):
            new = self.hire(who.id.removeprefix("user:"))
            who.groups, who.token = new.groups, new.token  # the old session stays

    def check_what_is_shown(self, who):
        get, seen, both = who.client.get, self.seen_by(who), {"kb_name": BASES}
        ids = {paper.id for paper in seen}
        assert {d["document_id"] for d in get("/documents", params=both).json()["items"]} == ids
        assert {t["name"] for t in get("/tags", params=both).json()["items"]} == {
            p.mark for p in seen
        }
        counts = {b["name"]: b["documents"] for b in get("/knowledge_bases").json()["items"]}
        assert counts == {name: sum(p.kb_name == name for p in seen) for name in BASES}
        assert f'eagle_rag_documents{{status="ready"}} {len(seen)}.0' in get("/metrics").text
        jobs = {job["job_id"] for job in get("/tasks", params={"limit": 500}).json()["items"]}
        assert {job for paper in seen for job in paper.jobs} <= jobs
        for text in TEXTS:  # with room for one hit, so a hidden one would crowd it out
            asked = {"query": text, "top_k": 1, "scope_filter": {"kb_names": BASES}}
            hits = who.client.post("/search", json=asked).json()["hits"]
            assert {hit["document_id"] for hit in hits} <= ids
            assert any(text in hit["text"] for hit in hits) == any(p.text == text for p in seen)
        own = [drawn <= ids for owner, drawn in self.turns if owner == who.id]
        turns = get("/conversations/talk").json().get("turns", [])
        assert [turn["answer"] is not None for turn in turns] == own

    def check_every_call(self, who):
        seen = self.seen_by(who)
        hidden = [paper for paper in self.papers.values() if paper not in seen]
        secrets = {m for p in hidden for m in p.marks()} - {m for p in seen for m in p.marks()}
        if not hidden:
            return
        paper, before = self.random.choice(hidden), self.state()
        job_id = next(iter(paper.jobs & secrets), "none")

        def check(sent, said):
            assert not [mark for mark in secrets if mark in said and mark not in sent], (sent, said)

        for method, route, path, query, body in calls(
            self.api, paper.id, job_id, paper.kb_name, paper.mark
        ):
            names_it = re.search("document_id|job_id", route)
            if method != "GET" and not (names_it or re.search("search|query|chat", route)):
                continue  # it would change what the caller may change
            reply = who.client.request(method, path, params=query, json=body)
            assert reply.status_code < 500, (path, reply.text)
            if not route.startswith("/conversations"):  # its answers may be of older versions
                check(f"{path} {body}", reply.text)
            if names_it:
                absent = re.sub("[0-9a-f]{32}", "absent", path)
                twin = who.client.request(method, absent, params=query, json=body)
                assert reply.status_code == twin.status_code >= 403, path
            self.told.add(route)
        for sent, said in asyncio.run(self.every_tool(who, paper, job_id)):
            check(sent, said)
        for mark in {paper.mark, paper.text} & secrets:  # it finds no more than a word of nobody's
            asked = ({"query": each, "kb_name": paper.kb_name} for each in (mark, word("mark", 0)))
            found, control = (who.client.post("/search", json=body).json() for body in asked)
            assert found["notices"][:1] == control["notices"][:1]
        assert self.state() == before

    async def every_tool(self, who, paper, job_id):
        values = {"query": f"animal {paper.text}", "question": "Which animal is it?"}
        values |= {"job_id": job_id, "sql": "SELECT * FROM t1", "kb_name": paper.kb_name}
        results = []
        async with agent(self.api.address, who.token) as client:
            for tool in (await client.list_tools()).tools:
                for named in (None, paper.id, paper.source, paper.mark):
                    given = values | {"document": named, "documents": named and [named]}
                    takes = tool.input_schema["properties"]
                    arguments = {name: it for name, it in given.items() if name in takes and it}
                    (content,) = (await client.call_tool(tool.name, arguments)).content
                    sent = json.dumps(arguments).replace(values["query"], "")
                    results.append((sent, content.text))
                    self.told.add(tool.name)
        return results

    def state(self):
        return self.api.get("/documents", params={"kb_name": BASES}, headers=self.admin).json()


@pytest.mark.parametrize("seed", [1, 2])
def test_everyone_sees_what_the_oracle_says_and_no_more(seed, deployment):
    with (
        founded() as company,
        serving(**company.settings(roles=ROLES), reader={"enabled": False}) as api,
    ):
        world = World(seed, api, company)
        for number in range(1, 37):
            world.step()
            if number % 2 == 0:
                world.check_what_is_shown(world.random.choice(world.people))
            if number % 12 == 0:
                for who in world.people:
                    world.check_what_is_shown(who)
                world.check_every_call(min(world.people, key=lambda who: len(world.seen_by(who))))
        assert world.told >= {"/notifications", "/documents/{document_id}/file", "query_tables"}
