"""What readers cost a search: python -m benchmarks.readers FOLDER [DOCUMENTS]

Each made-up document has one or two of 200 groups as its readers, and the caller sees a third of
them. Vectors are synthetic, as in `scale`. Give the same FOLDER again to skip the ingest.
"""

import json
import statistics
import sys
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

from benchmarks.scale import WORDS, dice, prose, synthetic
from eagle_rag import EagleRAG
from eagle_rag.ingest.sources import from_text
from eagle_rag.models.onnx_encoder import OnnxEncoder

GROUPS, OWN, SEARCHES = 200, 48, 300


def some_readers():
    return [f"group:{number}" for number in dice.choice(GROUPS, dice.integers(1, 3))]


def fill(rag, documents):
    real, OnnxEncoder.encode = OnnxEncoder.encode, lambda _, texts: synthetic(texts)
    texts = (f"# {prose(3)}\n\n{prose(WORDS)}." for _ in range(documents))
    rag.wait(rag.submit(replace(from_text(text), readers=some_readers()) for text in texts))
    OnnxEncoder.encode = real


def p95s(callers, before):
    """The callers take turns at the same queries, so that both meet the same noise."""
    seconds = {name: [] for name in callers}
    for _ in range(SEARCHES):
        query = prose(7)
        for name in dice.permutation(list(callers)):
            caller = callers[name]()
            before()
            began = time.perf_counter()
            assert caller.search(query).hits
            seconds[name].append(time.perf_counter() - began)
    found = {name: 1000 * statistics.quantiles(its[5:], n=20)[18] for name, its in seconds.items()}
    ratio = found["caller"] / found["admin"]
    return {f"{name}_p95_ms": round(it, 1) for name, it in found.items()} | {
        "ratio": round(ratio, 2)
    }


def main(folder, documents):
    with EagleRAG(folder) as rag:
        if not rag.documents.list(limit=1).total:
            fill(rag, documents)
        groups, names = list(map(str, range(OWN))), map(str, count())
        ids = [item.document_id for item in rag.documents.list(limit=2000).items]
        ann = rag.view(user="ann", groups=groups)
        print(json.dumps({"sees": ann.kbs.get("default").documents, "of": documents}))

        def change():
            rag.documents.update(str(dice.choice(ids)), readers=some_readers())

        both = {"admin": lambda: rag, "caller": lambda: ann}
        new = both | {"caller": lambda: rag.view(user=next(names), groups=groups)}
        for name, callers, before in (
            ("steady", both, list),
            ("just after a change", both, change),
            ("a person's first search", new, list),
        ):
            print(json.dumps({name: p95s(callers, before)}), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 50_000)
