"""A million chunks on one machine: python benchmarks/scale.py FOLDER [DOCUMENTS]

Made-up files go through the real pipeline, but their vectors are synthetic, as embedding them
would take hours. Queries use the real encoder. Give the same FOLDER again to skip the ingest.
"""

import json
import os
import statistics
import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import psutil
import sqlalchemy as sa

from eagle_rag import EagleRAG, Scope
from eagle_rag.catalog import bases
from eagle_rag.db.schema import chunks, vectors
from eagle_rag.index import Within
from eagle_rag.ingest.indexer import unpacked
from eagle_rag.models.onnx_encoder import OnnxEncoder
from eagle_rag.models.vectors import unit
from eagle_rag.wiring import Wiring

SECTIONS, WORDS, GROUP = 20, 100, 1000
dice = np.random.default_rng(0)
SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
VOCABULARY = np.array(["".join(dice.choice(SYLLABLES, 3)) for _ in range(60_000)])
# Zipf's law, less the commonest words, which in real text are stop words.
ODDS = np.cumsum(1 / np.arange(30, len(VOCABULARY) + 30))
TOPICS = dice.standard_normal((2000, 384), np.float32)


def prose(count):
    return " ".join(VOCABULARY[np.searchsorted(ODDS, dice.random(count) * ODDS[-1])])


def synthetic(texts):
    topics = [zlib.crc32(text.encode()) % len(TOPICS) for text in texts]
    noise = np.random.default_rng(topics).standard_normal((len(texts), 384), np.float32)
    return unit(TOPICS[topics] + noise)


def ingest(folder, documents):
    seconds = []
    OnnxEncoder.encode = lambda _, texts: synthetic(texts)
    with EagleRAG(folder / "home") as rag:
        for group in range(documents // GROUP):
            inbox = folder / "files" / str(group)
            inbox.mkdir(parents=True)
            for number in range(GROUP):
                text = "\n\n".join(f"# {prose(3)}\n\n{prose(WORDS)}." for _ in range(SECTIONS))
                (inbox / f"{prose(2)} {number}.md").write_text(text)
            began, cpu = time.perf_counter(), time.process_time()
            receipts = rag.ingest(inbox, tags=[f"group {group}", f"half {group % 2}"])
            assert {receipt.status for receipt in receipts} == {"ready"}
            seconds.append(
                (round(time.perf_counter() - began, 1), round(time.process_time() - cpu, 1))
            )
            print(f"thousand {group + 1}: {seconds[-1]} wall and CPU s", file=sys.stderr)
    return {"first_thousand_s": seconds[0], "last_thousand_s": seconds[-1]}


def command(folder, *words):
    began, variables = time.perf_counter(), os.environ | {"EAGLE_RAG_HOME": str(folder / "home")}
    program = [sys.executable, "-m", "eagle_rag", *map(str, words)]
    subprocess.run(program, env=variables, check=True, capture_output=True)
    return round(time.perf_counter() - began, 2)


def latencies(rag):
    one = [rag.documents.list(limit=1).items[0].document_id]

    def changed():
        rag.documents.update(one[0], metadata={"note": prose(1)})
        return Scope(tags=["half 0", "none"])

    scopes = {
        "no scope": Scope,
        "one document": lambda: Scope(document_ids=one),
        "a thousand documents": lambda: Scope(tags=["group 0"]),
        "half of them": lambda: Scope(tags=["half 0", "none"]),
        "a thousand, in a new scope": lambda: Scope(tags=["group 0", prose(2)]),
        "half, in a new scope": lambda: Scope(tags=["half 0", prose(2)]),
        "half, after a change": changed,
    }
    figures = {}
    for name, make in scopes.items():
        seconds = []
        for _ in range(105):
            query, scope, began = prose(7), make(), time.perf_counter()
            results = rag.search(query, scope=scope)
            seconds.append(time.perf_counter() - began)
            assert results.hits and not results.degraded
        cuts = statistics.quantiles(seconds[5:], n=20)
        figures[name] = {"p50_ms": round(1000 * cuts[9], 1), "p95_ms": round(1000 * cuts[18], 1)}
    return figures


def recall(rag):
    """Against exact search over the stored floats."""
    queries, exact, found_keys = synthetic([prose(9) for _ in range(30)]), [], []
    wired = Wiring(rag.settings)
    with wired.db.read() as conn:
        (base,) = bases.named(conn, rag.access, None)
        rows = conn.execute(
            sa.select(chunks.c.key, vectors.c.vector).join(
                vectors, vectors.c.digest == chunks.c.digest
            )
        )
        for block in rows.partitions(20_000):
            exact.append(unpacked([row.vector for row in block]) @ queries.T)
            found_keys += [row.key for row in block]
    best = np.array(found_keys)[np.argsort(-np.concatenate(exact), axis=0)[:10].T]
    index, collection = wired.indexes[base.namespace], wired.spaces.serving(base).collection
    shares = [
        len(set(keys) & set(index.nearest(collection, query, Within([base.id]), 10))) / 10
        for query, keys in zip(queries, best.tolist(), strict=True)
    ]
    return {"chunks": len(found_keys), "recall_at_10": round(statistics.mean(shares), 3)}


def main(folder, documents):
    if not (folder / "home").exists():
        print(json.dumps(ingest(folder, documents)))
        os.execv(sys.executable, [sys.executable, *sys.argv])  # to measure a fresh process
    figures = {"search_command_s": command(folder, "search", prose(5))}
    with EagleRAG(folder / "home") as rag:
        figures |= latencies(rag)
        figures["resident_mb"] = psutil.Process().memory_info().rss >> 20
        print(json.dumps(figures), flush=True)
        print(json.dumps({"unchanged_rerun_s": command(folder, "ingest", folder / "files")}))
        print(json.dumps(recall(rag)))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 50_000)
