"""Time each feature through each interface: make bench [ARGS=PAGES]

The input is made up: a PDF of PAGES pages, as many notes, and a table of 15 times as many rows.
It runs with 2 pages, then with 2,000. A scripted server plays the language model.
"""

import compileall
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import httpx
from anyio.from_thread import start_blocking_portal
from mcp import Client

from eagle_rag import EagleRAG, Scope
from tests import providers, samples
from tests.servers import free_port

ROOT = Path(__file__).parent.parent
WORDS = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8").lower().split()
WORDS = [word for word in WORDS if word.isalpha()]
REPEATS, WRITTEN = 9, "Ask a language model"
REMEMBERED = ("Markdown", "SQL on a table")  # by a process, after the first call
dice = random.Random(0)


def prose(count):
    return " ".join(dice.choices(WORDS, k=count))


def median_ms(action, repeats=REPEATS):
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - began)
    return 1000 * statistics.median(seconds)


def command(*words):
    subprocess.run(
        [sys.executable, "-m", "eagle_rag", *map(str, words)], check=True, capture_output=True
    )


@contextmanager
def server():
    port = free_port()
    words = [sys.executable, "-m", "eagle_rag", "serve", "--port", str(port)]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    transport = httpx.HTTPTransport(retries=8)
    hooks = {"response": [httpx.Response.raise_for_status]}
    try:
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}", transport=transport, timeout=60, event_hooks=hooks
        ) as http:
            http.get("/health")
            yield http
    finally:
        process.terminate()
        process.wait()


def features(folder, text, table, rag, http, tool):
    """For each feature, its call by command, Python, HTTP and MCP, where there is one."""
    dated = {"date": {"gte": "2020-01-01"}}

    def search(flags=(), **scope):
        return (
            lambda: command("search", prose(8), *flags),
            lambda: rag.search(prose(8), scope=Scope(**scope)),
            lambda: http.post("/search", json={"query": prose(8), "scope_filter": scope}),
            lambda: tool("search", query=prose(8), **scope),
        )

    def ask(question):
        return (
            lambda: command("ask", question()),
            lambda: rag.ask(question()),
            lambda: http.post("/query", json={"query": question()}),
            lambda: tool("ask", question=question()),
        )

    def add():
        (note := folder.with_suffix(".txt")).write_text(prose(60))
        command("ingest", note)

    return {
        "Search": search(),
        "Search by date and format": search(
            ["--format", "txt", "--where", "date>=2020-01-01"], formats=["txt"], where=dated
        ),
        "Ask, with quotes": ask(lambda: f"What is the {prose(5)}?"),
        "Ask for a cell": ask(lambda: f"What is the price of part {dice.randrange(30)}?"),
        "Ask in a saved conversation": (
            lambda: command("ask", prose(8), "--conversation", "one"),
            lambda: rag.ask(prose(8), conversation_id="two"),
            lambda: http.post("/query", json={"query": prose(8), "conversation_id": "three"}),
            None,
        ),
        "List documents": (
            lambda: command("docs", "list"),
            lambda: rag.documents.list(),
            lambda: http.get("/documents"),
            lambda: tool("list_documents"),
        ),
        "List knowledge bases": (
            lambda: command("kb", "list"),
            lambda: rag.kbs.list(),
            lambda: http.get("/knowledge_bases"),
            lambda: tool("list_knowledge_bases"),
        ),
        "Outline": (
            lambda: command("docs", "show", text),
            lambda: rag.documents.structure(text),
            lambda: http.get(f"/documents/{text}/structure"),
            lambda: tool("outline", document=text),
        ),
        "Markdown": (
            lambda: command("docs", "markdown", text),
            lambda: rag.documents.markdown(text),
            lambda: http.get(f"/documents/{text}/markdown"),
            lambda: tool("markdown", document=text, last_page=10_000),
        ),
        "Read the start": (
            None,
            lambda: rag.documents.chunks(text),
            lambda: http.get(f"/documents/{text}/chunks"),
            lambda: tool("read", document=text),
        ),
        "Tables": (
            lambda: command("docs", "tables", table),
            lambda: rag.documents.tables(table),
            lambda: http.get(f"/documents/{table}/tables"),
            lambda: tool("tables", document=table),
        ),
        "SQL on a table": (
            *[None] * 3,
            lambda: tool("query_tables", document=table, sql="SELECT sum(price) FROM t1"),
        ),
        "Page image": (
            None,
            lambda: rag.page_image(text, dice.randint(1, 2)),
            lambda: http.get(f"/documents/{text}/pages/{dice.randint(1, 2)}/image"),
            lambda: tool("page_image", document=text, page=dice.randint(1, 2)),
        ),
        "Sync, with nothing changed": (
            lambda: command("sync", folder),
            lambda: rag.folders.sync(folder),
            lambda: http.post("/sync", json={"path": str(folder)}),
            None,
        ),
        "Ingest a note": (
            add,
            lambda: rag.ingest_text(prose(60)),
            lambda: http.post("/ingest", data={"text": prose(60), "wait": "complete"}),
            lambda: tool("ingest", text=prose(60)),
        ),
        WRITTEN: ask(lambda: f"What is the {prose(5)}?"),
    }


@contextmanager
def agent(address):
    """A function that calls an MCP tool."""
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(f"{address}/mcp")) as client,
    ):

        def tool(name, **arguments):
            reply = portal.call(client.call_tool, name, arguments)
            assert not reply.is_error, reply

        yield tool


def make(folder, pages):
    folder.mkdir()
    texts = [f"# {prose(3)}\n" + "\n".join(f"{prose(60)}." for _ in range(5)) for _ in range(pages)]
    samples.pdf(folder / "text.pdf", texts)
    rows = (f"part {n},{prose(2)},{dice.randrange(900)}\n" for n in range(15 * pages))
    (folder / "table.csv").write_text("Part,Kind,Price\n" + "".join(rows))
    for number in range(pages):
        (folder / f"{prose(2)} {number}.txt").write_text(f"{prose(40)}.")


def measure(folder, model):
    """Milliseconds by feature and interface. One process at a time has the home."""
    os.environ["EAGLE_RAG_HOME"] = str(folder.with_suffix(".home"))
    os.environ["EAGLE_RAG_SERVER__ALLOWED_FOLDERS"] = json.dumps([str(folder)])
    times = {
        "Ingest until searchable": {
            0: median_ms(lambda: command("ingest", folder, "--wait", "searchable"), 1)
        }
    }
    command("sync", folder)
    with EagleRAG() as rag:
        ids = [rag.documents.list(name=it).items[0].document_id for it in (".pdf", ".csv")]

    def record(columns, is_written, rag=None, http=None, tool=None):
        for name, calls in features(folder, *ids, rag, http, tool).items():
            for column in columns if (name == WRITTEN) == is_written else ():
                if call := calls[column]:
                    row = name
                    if column and name in REMEMBERED:
                        times.setdefault(name, {})[column] = median_ms(call, 1)
                        row = f"{name}, again"
                    times.setdefault(row, {})[column] = median_ms(call, REPEATS if column else 3)

    for variables in ({}, model):
        with mock.patch.dict(os.environ, variables):
            record([0], bool(variables))
            with EagleRAG() as rag:
                record([1], bool(variables), rag)
            with server() as http, agent(str(http.base_url).rstrip("/")) as tool:
                record([2, 3], bool(variables), http=http, tool=tool)
    return times


def main(pages):
    compileall.compile_dir(ROOT / "src", quiet=1)  # as an install does
    with tempfile.TemporaryDirectory() as scratch, providers.Provider() as provider:
        llm = {"PROVIDER": "openai", "MODEL": "scripted", "BASE_URL": provider.url}
        model, runs = {f"EAGLE_RAG_LLM__{name}": value for name, value in llm.items()}, []
        for size in (2, pages):
            make(folder := Path(scratch, f"{size} pages"), size)
            runs.append(measure(folder, model))
    print(f"--help: {median_ms(lambda: command('--help')):.0f} ms\n")
    print("| Feature | Command | Python | HTTP | MCP |\n|---|---|---|---|---|")
    for name in runs[0]:
        pairs = ([run[name][at] for run in runs if at in run[name]] for at in range(4))
        print(
            f"| {name} |",
            *(f"{'; '.join(f'{ms:,.0f}' for ms in pair)} |".lstrip() for pair in pairs),
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
