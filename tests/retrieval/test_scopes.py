"""Each interface has the same scope, and says when it is why nothing was found."""

import asyncio

import pytest

from eagle_rag import Scope
from tests import samples
from tests.api.serving import bearer, refused
from tests.evidence import write
from tests.mcp_server.agents import agent, use

pytestmark = pytest.mark.usefixtures("scripted_encoder")


@pytest.fixture
def filled(api, inbox):
    write(inbox, {"new/a.md": "The ferry leaves at six.", "new-old/b.txt": "The ferry is blue."})
    samples.pdf(inbox / "c.pdf", ["The ferry takes cars."])
    for day, place in enumerate(("c.pdf", "new-old", "new"), 1):
        api.rag.ingest(inbox / place, kb_name="sea", metadata={"date": f"2031-01-0{day}"})
    api.rag.ingest_text(
        "The ferry is late.", name="d.txt", kb_name="log", metadata={"date": "2030-01-01"}
    )
    return api


def test_format_folder_bases_and_newest_in_every_interface(filled, inbox, command):
    api, both = filled, ["sea", "log"]

    async def by_mcp(**more):
        async with agent(api.address) as client:
            return (await use(client, "search", query="ferry", kb_names=both, **more))["hits"]

    def by_http(order="relevance", **scope):
        body = {"query": "ferry", "order": order, "scope_filter": {"kb_names": both, **scope}}
        return api.ok("POST", "/search", json=body)["hits"]

    def names(hits):
        return [hit["name"] for hit in hits]

    words = ("search", "ferry", "--kb", "sea", "--kb", "log")
    for hits in (
        by_http("newest"),
        asyncio.run(by_mcp(order="newest")),
        command.rows(*words, "--newest"),
    ):
        assert names(hits) == ["a.md", "b.txt", "c.pdf", "d.txt"]
    formats = [".PDF", "markdown"]
    options = [word for each in formats for word in ("--format", each)]
    for hits in (
        by_http(formats=formats),
        asyncio.run(by_mcp(formats=formats)),
        command.rows(*words, *options),
    ):
        assert sorted(names(hits)) == ["a.md", "c.pdf"]
    assert names(asyncio.run(by_mcp(folder=str(inbox / "new")))) == ["a.md"]
    assert names(asyncio.run(by_mcp(where={"date": {"lt": "2031-01-01"}}))) == ["d.txt"]
    listing = {"kb_name": both, "where": '{"date": {"lt": "2031-01-01"}}'}
    assert names(api.ok("GET", "/documents", params=listing)["items"]) == ["d.txt"]
    refused(api.get("/documents", params={"where": "team=legal"}), 422)
    assert api.rag.documents.list(Scope(both, formats=["md"])).total == 1


def test_an_empty_result_names_its_cause(filled, command):
    (notice,) = filled.rag.search("ferry", scope=Scope(["sea"], where={"tema": "a"})).notices
    assert (notice.code, "'tema'" in notice.message) == ("unknown_field", True)
    assert not filled.rag.search(
        "ferry", scope=Scope(["sea"], where={"date": "1999-01-01"})
    ).notices
    assert "Name another: log, sea." in command("search", "ferry").stderr
    assert "Name another: log, sea." in command("docs", "list").stderr
    filled.rag.ingest_text("The ferry is full.", kb_name="sea", tags=["boats"])
    for tags in (["baots"], ["boats", "baots"]):
        (notice,) = filled.rag.search("ferry", scope=Scope(["sea"], tags=tags)).notices
        assert (notice.code, "'baots'" in notice.message) == ("unknown_tag", True)
    assert "Name another: log, sea." in command("ask", "When is the ferry?").stderr
    (notice,) = filled.rag.view(kb_names=["default", "log"]).search("ferry").notices
    assert notice.message.endswith("Name another: log.")


def test_a_key_that_cannot_see_default_searches_its_own_bases(filled):
    filled.rag.ingest_text("The ferry is secret.", kb_name="private")
    key = bearer(filled.key("read", ["sea", "log"]))
    hits = filled.ok("POST", "/search", json={"query": "ferry"}, headers=key)["hits"]
    assert {hit["kb_name"] for hit in hits} == {"sea", "log"}
    assert filled.ok("GET", "/documents", headers=key)["total"] == 4
