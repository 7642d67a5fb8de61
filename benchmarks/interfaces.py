"""Time each feature through each interface: make bench [ARGS=PAGES]

The small input is examples/documents; the large one is made up, as PDFs of 100 pages.
"""

import asyncio
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import httpx
from mcp import Client

from eagle_rag import EagleRAG
from tests import samples
from tests.servers import free_port

ROOT = Path(__file__).parent.parent
WORDS = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8").lower().split()
WORDS = [word for word in WORDS if word.isalpha()]
REPEATS = 9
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


def through_command(document, scratch):
    def add():
        (scratch / "note.txt").write_text(prose(60))
        command("ingest", scratch / "note.txt")

    return {
        "search": lambda: command("search", prose(8)),
        "ask": lambda: command("ask", prose(8)),
        "list documents": lambda: command("docs", "list"),
        "outline": lambda: command("docs", "show", document),
        "ingest a note": add,
    }


def through_python(rag, document):
    return {
        "search": lambda: rag.search(prose(8)),
        "ask": lambda: rag.ask(prose(8)),
        "list documents": rag.documents.list,
        "outline": lambda: rag.documents.structure(document),
        "page image": lambda: rag.page_image(document, dice.randint(1, 2)),
        "ingest a note": lambda: rag.ingest_text(prose(60)),
    }


def through_http(http, document):
    return {
        "search": lambda: http.post("/search", json={"query": prose(8)}),
        "ask": lambda: http.post("/query", json={"query": prose(8)}),
        "list documents": lambda: http.get("/documents"),
        "outline": lambda: http.get(f"/documents/{document}/structure"),
        "page image": lambda: http.get(f"/documents/{document}/pages/{dice.randint(1, 2)}/image"),
        "ingest a note": lambda: http.post("/ingest", data={"text": prose(60), "wait": "complete"}),
    }


async def time_mcp(address, document):
    calls = {
        "search": ("search", lambda: {"query": prose(8)}),
        "ask": ("ask", lambda: {"question": prose(8)}),
        "list documents": ("list_documents", dict),
        "outline": ("outline", lambda: {"document": document}),
        "page image": ("page_image", lambda: {"document": document, "page": dice.randint(1, 2)}),
        "ingest a note": ("ingest", lambda: {"text": prose(60)}),
    }
    async with Client(f"{address}/mcp") as client:
        loop = asyncio.get_running_loop()

        def timed(tool, arguments):
            def call():
                reply = asyncio.run_coroutine_threadsafe(client.call_tool(tool, arguments()), loop)
                assert not reply.result().is_error, reply.result()

            return median_ms(call)

        return {name: await asyncio.to_thread(timed, *call) for name, call in calls.items()}


def measure(label, folder, scratch):
    os.environ["EAGLE_RAG_HOME"] = str(scratch / label)
    searchable = median_ms(lambda: command("ingest", folder, "--wait", "searchable"), 1)
    complete = searchable + median_ms(lambda: command("ingest", folder), 1)
    rerun = median_ms(lambda: command("ingest", folder), 3)
    table = defaultdict(dict)

    def record(interface, actions):
        for feature, action in actions.items():
            table[feature][interface] = median_ms(action, 3 if interface == "Command" else REPEATS)

    with EagleRAG() as rag:
        document = rag.documents.list(name=".pdf").items[0].document_id
        record("Python", through_python(rag, document))
    record("Command", through_command(document, scratch))
    with server() as http:
        record("HTTP", through_http(http, document))
        for feature, ms in asyncio.run(time_mcp(str(http.base_url).rstrip("/"), document)).items():
            table[feature]["MCP"] = ms

    print(
        f"\n{label}: searchable {searchable:.0f}, complete {complete:.0f}, rerun {rerun:.0f} ms\n"
    )
    interfaces = ("Command", "Python", "HTTP", "MCP")
    print(f"| Median, ms | {' | '.join(interfaces)} |\n|---|---|---|---|---|")
    for feature, times in table.items():
        cells = (f"{times[name]:.0f}" if name in times else "" for name in interfaces)
        print(f"| {feature} | {' | '.join(cells)} |")


def main(pages):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "made").mkdir()
        for number in range(pages // 100):
            texts = [
                f"# {prose(3)}\n" + "\n".join(f"{prose(60)}." for _ in range(5)) for _ in range(100)
            ]
            samples.pdf(scratch / "made" / f"{prose(2)} {number}.pdf", texts)
        print(f"--help: {median_ms(lambda: command('--help')):.0f} ms")
        measure("small", ROOT / "examples" / "documents", scratch)
        measure(f"{pages} pages", scratch / "made", scratch)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
