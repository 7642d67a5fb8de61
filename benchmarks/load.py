"""Search under load: python benchmarks/load.py FOLDER [--clients 16] [--seconds 60]

Starts `eagle-rag serve` on a fresh home and ingests every tenth file of FOLDER. Then it times a
lone client and many on the idle server, and both again while the other files are ingested.
Queries are words from the documents; each request opens a connection.
Prints one JSON object, and exits with 1 if a request failed or was degraded.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx


async def search(port, query):
    """Plain streams, as a full client would take as much CPU as the server."""
    body = json.dumps({"query": query}).encode()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(
        b"POST /search HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
        b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    )
    head, _, reply = (await reader.read()).partition(b"\r\n\r\n")
    writer.close()
    return json.loads(reply) if head.startswith(b"HTTP/1.1 200") else None


async def load(port, queries, clients, seconds):
    times, replies, end = [], [], time.monotonic() + seconds

    async def client():
        while (began := time.monotonic()) < end:
            try:
                reply = await asyncio.wait_for(search(port, next(queries)), 30)
            except OSError:
                reply = None
            times.append((time.monotonic() - began) * 1000)
            replies.append(reply and (bool(reply["degraded"]), reply["pending"] > 0))

    await asyncio.gather(*(client() for _ in range(clients)))
    return {
        "requests": len(times),
        "errors": sum(reply is None or reply[0] for reply in replies),
        "during_ingest": sum(reply is not None and reply[1] for reply in replies),
        "per_second": round(len(times) / seconds),
        "p50_ms": round(statistics.median(times), 1),
        "p95_ms": round(sorted(times)[int(len(times) * 0.95)], 1),
    }


def upload(api, files, **fields):
    for path in files:
        with path.open("rb") as file:
            api.post("/ingest", files={"file": file}, data=fields).raise_for_status()


def phrases(api):
    """Without end, and nearly without repeats, so that no cache helps."""
    texts = [
        chunk["text"].split()
        for document in api.get("/documents").json()["items"]
        for chunk in api.get(f"/documents/{document['document_id']}/chunks").json()["items"]
    ]
    chance = random.Random(0)
    while True:
        words = chance.choice(texts)
        yield " ".join(chance.choices(words, k=8))[:500]


def measure(api, files, clients, seconds):
    upload(api, files[::10])
    while api.post("/search", json={"query": "ready"}).json()["pending"]:
        time.sleep(0.5)
    port, queries = api.base_url.port, phrases(api)
    figures = {"idle": asyncio.run(load(port, queries, 1, seconds / 6))}
    asyncio.run(load(port, queries, clients, 3))  # in which the search processes start
    figures["idle_many"] = asyncio.run(load(port, queries, clients, seconds / 6))
    upload(api, [path for number, path in enumerate(files) if number % 10])
    figures["lone"] = asyncio.run(load(port, queries, 1, seconds / 2))
    figures["many"] = asyncio.run(load(port, queries, clients, seconds))
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60)
    asked = parser.parse_args()
    files = sorted(path for path in asked.folder.rglob("*") if path.is_file())
    words = [sys.executable, "-m", "eagle_rag", "serve", "--port", "0"]
    with tempfile.TemporaryDirectory() as home, Path(home, "stderr").open("w") as log:
        variables = {k: v for k, v in os.environ.items() if not k.startswith("EAGLE_RAG_")}
        with subprocess.Popen(
            words, env=variables | {"EAGLE_RAG_HOME": home}, stderr=log
        ) as server:
            try:
                while not (said := Path(log.name).read_text()).endswith("\n"):
                    time.sleep(0.1)
                if not said.startswith("Open "):
                    raise SystemExit(said)
                with httpx.Client(base_url=said.split()[1], timeout=120, trust_env=False) as api:
                    figures = measure(api, files, asked.clients, asked.seconds)
            finally:
                server.terminate()
    ratios = {
        "many_over_one": figures["idle_many"]["requests"] / figures["idle"]["requests"],
        "lone_p95_over_idle": figures["lone"]["p95_ms"] / figures["idle"]["p95_ms"],
    }
    print(json.dumps(figures | {name: round(ratio, 2) for name, ratio in ratios.items()}))
    return any(run["errors"] for run in figures.values())


if __name__ == "__main__":
    sys.exit(main())
