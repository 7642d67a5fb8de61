"""Score answers: python benchmarks/answers.py QUERIES.jsonl

The documents must be in the default knowledge base already. Each line of the file is
{"query", "answer"}; a list answer is written as "['a', 'b']", and null means that the documents
have none. `questions.jsonl` is such a file, for examples/documents.

A line may keep to one file, with "within". It is then also asked of another file, to make a
question that cannot be answered. If it names "relevant" pages, its answer counts as literal only
if it is short, is more than a lone digit, and stands on one of them. Even and odd lines are scored
apart: choose on one, confirm on the other.
"""

import argparse
import ast
import json
import random
import re
import statistics
import time
from collections import defaultdict
from pathlib import Path

from eagle_rag import EagleRAG
from eagle_rag.records import Scope
from eagle_rag.terms import words

LONGEST_LITERAL = 80  # characters


def contains(text: str, answer: str) -> bool:
    parts = ast.literal_eval(answer) if answer.startswith("[") else [answer]
    return all(plain(str(part)) in plain(text) for part in parts)


def plain(text: str) -> str:
    return " " + " ".join(re.sub(r"\.0+$|,", "", word) for word in words(text)) + " "


def is_literal(rag: EagleRAG, document_id: str, query: dict) -> bool:
    answer, pages = query["answer"], {place.get("page") for place in query["relevant"]}
    chunks = rag.documents.chunks(document_id, limit=None).items
    evidence = " ".join(chunk.text for chunk in chunks if chunk.page in pages)
    return 1 < len(answer) <= LONGEST_LITERAL and contains(evidence, answer)


def measure(rag: EagleRAG, queries: list[dict]) -> dict[str, object]:
    ids = {document.name: document.document_id for document in rag.documents.list(limit=500).items}
    counts: dict[str, list[bool]] = defaultdict(list)
    lengths, seconds = [], []
    for query in queries:
        own = ids[query["within"]] if "within" in query else None
        start = time.perf_counter()
        answer = rag.ask(query["query"], scope=Scope(document_ids=own and [own]))
        seconds.append(time.perf_counter() - start)
        if own:
            other = random.Random(query["query"]).choice(sorted(set(ids) - {query["within"]}))
            astray = rag.ask(query["query"], scope=Scope(document_ids=[ids[other]]))
            counts["rightly_not_found"].append(not astray.citations)
        if query["answer"] is None:
            counts["rightly_not_found"].append(not answer.citations)
            continue
        counts["wrongly_not_found"].append(not answer.citations)
        if answer.citations:
            lengths.append(len(answer.answer))
        if "relevant" not in query or is_literal(rag, own, query):
            quotes = re.split(r"\[\d+\]", answer.answer)
            counts["literal_in_answer"].append(contains(" ".join(quotes), query["answer"]))
            counts["literal_in_first_quote"].append(contains(quotes[0], query["answer"]))
    return {
        **{name: f"{sum(flags)}/{len(flags)}" for name, flags in sorted(counts.items())},
        "median_characters": round(statistics.median(lengths or [0])),
        "p50_ms": round(1000 * statistics.median(seconds)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", type=Path)
    queries = [json.loads(line) for line in parser.parse_args().queries.read_bytes().splitlines()]
    with EagleRAG() as rag:
        for half, some in (("even", queries[::2]), ("odd", queries[1::2])):
            print(json.dumps({"half": half, **measure(rag, some)}))


if __name__ == "__main__":
    main()
