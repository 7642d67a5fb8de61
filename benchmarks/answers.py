"""Score answers: python benchmarks/answers.py QUERIES.jsonl [--against-reader]

The documents must be in the default knowledge base already. Each line of the file has a "query"
and its right "answers", of which there are none if the documents hold none. It may also have a
"history", keep "within" one file, or name the "relevant" files in place of answers.
`questions.jsonl` is such a file, for examples/documents.

--against-reader also times the usual extractive pipeline, roberta-base-squad2 on five passages,
with the same search and in the same 8 bits. It downloads 500 MB.
"""

import argparse
import json
import re
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from eagle_rag import EagleRAG, Scope

READ = 300  # characters of an answer that count
WORD = re.compile(r"[\u3400-\u9fff]|\d+(?:[.,:]\d+)*|[^\W\d\u3400-\u9fff]+")
PATIENT = {"search": {"timeout": 60}, "reader": {"wait": 3600}}


def is_answerable(query: dict) -> bool:
    return bool(query.get("answers", query.get("relevant")))


def is_right(query: dict, text: str, file: str) -> bool:
    """It needs four fifths of an answer's words, or the figure of one that is a figure."""
    files = [place["document"] for place in query.get("relevant", ())]
    if not is_answerable(query) or (files and file not in files):
        return False
    said = set(WORD.findall(re.sub(r"\[\d+\]", " ", text)[:READ].casefold()))
    for words in (WORD.findall(answer.casefold()) for answer in query.get("answers", [""])):
        figures = [word for word in words if word[0].isdigit()]
        needed = figures if figures and len(words) - len(figures) <= 1 else words
        if sum(word in said for word in needed) >= 0.8 * len(needed):
            return True
    return False


def questions(rag: EagleRAG, path: Path) -> Iterator[tuple[dict, Scope]]:
    ids = {item.name: item.document_id for item in rag.documents.list(limit=None).items}
    for query in map(json.loads, path.read_bytes().splitlines()):
        yield query, Scope(document_ids=[ids[query["within"]]] if "within" in query else None)


def usual_pipeline(rag: EagleRAG) -> Callable[[str, Scope], object]:
    from eagle_rag.config.models import Runnable
    from eagle_rag.models.files import ModelFiles
    from eagle_rag.models.graphs import bert
    from eagle_rag.models.reader import PairModel

    needed = ["config.json", "model.safetensors"]
    files = ModelFiles("reader", "deepset/roberta-base-squad2", Runnable(), needed)
    # It comes with no tokenizer.json, and our finder has the same vocabulary.
    ours = rag._wired.readers.files(is_english=True)[1].pull(None) / "tokenizer.json"
    (files.pull(None) / ours.name).write_bytes(ours.read_bytes())
    model = PairModel(files, bert.span_scores, ThreadPoolExecutor(rag.settings.cores))

    def answer(question: str, scope: Scope) -> object:
        return model.read(
            question, [h.text for h in rag.search(question, top_k=5, scope=scope).hits]
        )

    return answer


def measure(rag: EagleRAG, path: Path, against_reader: bool) -> dict[str, float]:
    usual = usual_pipeline(rag) if against_reader else None
    right, declined, misleading, ours, theirs, waits = [], [], [], [], [], []
    for number, (query, scope) in enumerate(questions(rag, path)):
        if not number:
            rag.ask(query["query"], scope=scope)  # the models load
        cpu, start = time.process_time(), time.perf_counter()
        answer = rag.ask(query["query"], scope=scope, history=query.get("history", ()))
        waits.append(time.perf_counter() - start)
        ours.append(time.process_time() - cpu)
        assert not answer.degraded, answer.degraded
        good = bool(answer.citations) and is_right(query, answer.answer, answer.citations[0].name)
        right += [good] * is_answerable(query)
        declined += [not answer.citations] * (not is_answerable(query))
        misleading.append(bool(answer.citations) and not good)
        if usual:
            cpu = time.process_time()
            usual(query["query"], scope)
            theirs.append(time.process_time() - cpu)
    lists = {"right": right, "declined": declined, "misleading": misleading}
    lists |= {"cpu_s": ours, "usual_cpu_s": theirs}
    means = {name: round(statistics.mean(each), 3) for name, each in lists.items() if each}
    return {"questions": len(ours), **means, "p50_ms": round(1000 * statistics.median(waits))}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("queries", type=Path)
    parser.add_argument("--against-reader", action="store_true")
    given = parser.parse_args()
    with EagleRAG(**PATIENT) as rag:
        print(json.dumps(measure(rag, given.queries, given.against_reader)))


if __name__ == "__main__":
    main()
