"""MCP, through the official client."""

import asyncio
import base64
import io
import json
import os
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

from eagle_rag.ingest.waiting import wait_for_cleanup
from tests import providers, samples
from tests.api.serving import serving
from tests.inside import beside
from tests.mcp_server.agents import agent, use

PAGES = ["# Warranty\nThe kettle has a warranty of seven years.", "# Care\nDescale it monthly."]


async def tour(client, path):
    """Use every tool as an agent would: by names, not ids."""
    sent = await use(client, "ingest", path=str(path), tags=["manual"])
    job_id = sent["documents"][0]["job_id"]
    while (await use(client, "job_status", job_id=job_id))["state"] != "SUCCESS":
        await asyncio.sleep(0.05)
    (base,) = (await use(client, "list_knowledge_bases"))["knowledge_bases"]
    assert (base["name"], base["documents"]) == ("default", 1)
    (listed,) = (await use(client, "list_documents", tags=["manual"]))["documents"]
    assert listed["name"] == "kettle.pdf"
    hit = (await use(client, "search", query="warranty", documents=["Kettle.PDF"]))["hits"][0]
    assert (hit["document_id"], hit["page"]) == (listed["document_id"], 1)
    assert (
        "seven years" in (await use(client, "ask", question="How long is the warranty?"))["answer"]
    )
    outline = (await use(client, "outline", document="kettle"))["outline"]
    assert [line["title"] for line in outline] == ["Warranty", "Care"]
    for place in ({"first_page": 2}, {"section": "care"}):
        (passage,) = (await use(client, "read", document=str(path), **place))["passages"]
        assert "Descale" in passage["text"]
        whole = await use(client, "markdown", document=str(path), **place)
        assert "# Care\n\nDescale" in whole["markdown"] and "Warranty" not in whole["markdown"]
    shown = await client.call_tool("page_image", {"document": listed["document_id"], "page": 2})
    assert Image.open(io.BytesIO(base64.b64decode(shown.content[0].data))).width > 500

    for tool, arguments, words in [
        ("search", {"query": "a", "tag": "x"}, "tag: there is no such field"),
        ("search", {}, "query"),
        ("read", {"document": "teapot"}, "list_documents"),
        ("read", {"document": "kettle", "first_page": 3}, "pages 1 to 2"),
        ("read", {"document": "kettle", "section": "Price"}, "outline"),
        ("guess", {}, "Choose from"),
    ]:
        assert words in (await use(client, tool, **arguments))["error"]["message"]


def stdio(*arguments):
    words = ["-m", "eagle_rag", "mcp", *arguments]
    return Client(StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ)))


def test_on_stdio_and_again_after_a_restart(inbox):
    async def session():
        async with stdio() as client:
            await tour(client, samples.pdf(inbox / "kettle.pdf", PAGES))
        async with stdio("--read-only") as client:
            assert (await use(client, "search", query="descale"))["hits"][0]["page"] == 2
            assert "ingest" not in [tool.name for tool in (await client.list_tools()).tools]
            assert (await use(client, "ingest", text="No."))["error"]["code"] == "forbidden"

    asyncio.run(session())


def test_on_stdio_a_signal_ends_it_while_the_pipe_is_open():
    words, pipe = [sys.executable, "-m", "eagle_rag", "mcp"], subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["id"] == 1
        process.terminate()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


@pytest.mark.parametrize(("mode", "path"), [("auto", "/mcp"), ("legacy", "/mcp/")])
def test_on_http_one_session_outlives_a_restart(inbox, tmp_path, mode, path):
    async def session():
        first = serving(server={"allowed_folders": [inbox]})
        api = first.__enter__()
        async with agent(api.address, path=path, mode=mode) as client:
            try:
                await tour(client, samples.pdf(inbox / "kettle.pdf", PAGES))
                outside = await use(client, "ingest", path=str(tmp_path))
                assert outside["error"]["code"] == "forbidden"
            finally:
                await asyncio.to_thread(first.__exit__, None, None, None)
            with serving(server={"port": api.base_url.port}):
                assert (await use(client, "search", query="descale"))["hits"][0]["page"] == 2

    asyncio.run(session())


def test_long_results_come_in_parts_and_lose_nothing():
    text = "\n\n".join(f"# Part {n}\n\n" + f"Gulls fly over pier {n}. " * 20 for n in range(30))

    async def session(api):
        async with agent(api.address) as client:
            read, place = [], {"next_offset": 0}
            while "next_offset" in place:
                place = await use(client, "read", document="g.md", offset=place["next_offset"])
                assert len(json.dumps(place)) < 2500
                read += [passage["text"] for passage in place["passages"]]
            found = await use(client, "search", query="gulls", top_k=30)
            assert len(found["hits"]) + found["hits_left_out"] == 30
            api.add("Terns.", name="g.md")
            assert "Give an id" in (await use(client, "read", document="g.md"))["error"]["message"]
            return read

    with serving(mcp={"result_chars": 2000}) as api:
        chunks = api.rag.documents.chunks(api.add(text, name="g.md")["document_id"]).items
        assert asyncio.run(session(api)) == [chunk.text for chunk in chunks]


def test_the_cache_holds_only_whole_and_current_results(home, provider, model):
    def searches():
        return (home / "logs/events.jsonl").read_text().count('"event": "query"')

    async def session(api):
        async with agent(api.address) as client:

            async def twice(query="puffins", **options):
                before = searches()
                found = [await use(client, "search", query=query, **options) for _ in "12"]
                assert found[0] == found[1]
                return found[0], searches() - before

            first = api.add("Puffins nest in burrows.")
            assert (await twice())[1] == 1
            assert (await twice(top_k=3))[1] == 1
            api.add("Puffins eat sand eels.")
            assert len((await twice())[0]["hits"]) == 2
            api.ok("DELETE", f"/documents/{first['document_id']}")
            assert ["eels" in hit["text"] for hit in (await twice())[0]["hits"]] == [True]

            wait_for_cleanup(beside(api.rag).db)  # the purge shifts scores
            provider.always = providers.refuse(400)
            found, count = await twice("eels")
            assert found["degraded"] and found["hits"] and count == 2
            provider.always = None
            assert not (await twice("eels"))[0]["degraded"]

            api.rag.runner.stop()
            api.add("Puffins dive.", wait="none")
            found, count = await twice()
            assert (found["pending"], count) == (1, 2)

    with serving(embedding={"text": model}) as api:
        asyncio.run(session(api))


def test_ask_quotes_when_the_model_is_slower_than_a_tool_may_be(provider, model):
    async def session(api):
        async with agent(api.address) as client:
            provider.always = providers.hang
            while "error" in (found := await use(client, "ask", question="Where do puffins nest?")):
                assert found["error"]["code"] == "timeout"  # a machine that is very busy
            return found

    with serving(llm=model, mcp={"tool_timeout": 3, "circuit_fail_threshold": 100}) as api:
        api.add("Puffins nest in burrows.")
        found = asyncio.run(session(api))
    assert "burrows" in found["answer"] and [item["part"] for item in found["degraded"]] == ["llm"]


def test_a_tool_times_out_rests_and_recovers(provider, model):
    async def session(api):
        async with agent(api.address) as client:

            async def code(query):
                return (await use(client, "search", query=query)).get("error", {}).get("code")

            async def recovered(query):
                while await code(query):
                    await asyncio.sleep(0.1)

            await recovered("puffins")
            assert [await code(" ") for _ in range(4)] == ["bad_request"] * 4
            provider.always = providers.hang
            assert [await code(query) for query in "abc"] == ["timeout", "timeout", "circuit_open"]
            provider.always = None
            assert (await use(client, "list_documents"))["total"] == 1
            await recovered("burrows")

    limits = {"tool_timeout": 2, "circuit_fail_threshold": 2, "circuit_reset": 3}
    with serving(embedding={"text": model}, mcp=limits) as api:
        api.add("Puffins nest in burrows.")
        asyncio.run(session(api))


def test_ask_takes_a_history_and_shows_close_passages_as_such(api):
    async def session():
        async with agent(api.address) as client:
            history = [{"role": "user", "content": "Where do puffins nest?"}]
            more = await use(client, "ask", question="What do they eat?", history=history)
            return more, await use(client, "ask", question="How old do puffins get?")

    api.add("Puffins nest in burrows. Puffins eat sand eels.")
    api.add("Cows eat grass.")
    more, unknown = asyncio.run(session())
    assert "sand eels" in more["answer"] and "closest" not in more
    assert not unknown["citations"] and "burrows" in unknown["closest"][0]["text"]


def test_an_agent_reads_around_a_hit_names_a_path_and_queries_a_table(api):
    async def session():
        async with agent(api.address) as client:
            hit = (await use(client, "search", query="Buoy 7"))["hits"][0]
            read = await use(client, "read", document="b/notes.md", around=hit["chunk_id"])
            listed = await use(client, "tables", document="sheet.csv")
            sql = "SELECT SUM(n) FROM t1"
            return hit, read, listed, await use(client, "query_tables", document="sheet", sql=sql)

    notes = "\n\n".join(f"# Day {n}\n\n" + f"Buoy {n} was painted. " * 40 for n in range(15))
    api.rag.ingest_text("Other.", name="notes.md", source="/repo/a/notes.md")
    api.rag.ingest_text(notes, name="notes.md", source="/repo/b/notes.md")
    api.rag.ingest_text("Name,N\na,1\nb,2\n", name="sheet.csv")
    hit, read, listed, summed = asyncio.run(session())
    assert hit["source"] == "/repo/b/notes.md"
    assert [each["section"] for each in read["passages"]] == [f"Day {n}" for n in range(5, 10)]
    assert listed["tables"][0]["columns"] == "name (text), n (number)" and summed["rows"] == [[3]]
