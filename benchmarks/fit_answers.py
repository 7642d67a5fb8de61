"""Fit answer/weights.py: python benchmarks/fit_answers.py HOME=QUERIES.jsonl ...

Each set, in the form that answers.py takes, counts the same. The findings of a question compete
with each other and with "no answer", in a softmax. If a set has no unanswerable question, every
third one is asked again without its documents.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
from answers import PATIENT, is_answerable, is_right, questions

from eagle_rag import EagleRAG, Scope
from eagle_rag.answer import looking
from eagle_rag.answer.findings import Finding
from eagle_rag.answer.weights import WEIGHTS

NAMES = [(kind, name) for kind, own in WEIGHTS.items() if kind != "certain" for name in own]
SHRINK = 0.02
# Added to the fitted biases, to trade right answers against wrong ones.
LENIENCE = {"fact": 0.15, "remark": 0.75, "other_language": 0.8}

Case = list[tuple[Finding, bool]]


def cases(home: str, path: str) -> Iterator[Case]:
    with EagleRAG(home, **PATIENT) as rag:
        asked = list(questions(rag, Path(path)))
        if all(is_answerable(query) for query, _ in asked):
            every = rag.documents.list(limit=None).items
            for query, _ in asked[::3]:
                if own := {place["document"] for place in query.get("relevant", ())}:
                    others = [item.document_id for item in every if item.name not in own]
                    asked.append(({**query, "answers": []}, Scope(document_ids=others)))
        for query, scope in asked:
            with mock.patch.object(looking, "chosen", return_value=[]) as choice:
                rag.ask(query["query"], scope=scope, history=query.get("history", ()))
            found = choice.call_args_list[0].args[0] if choice.called else []
            yield [(each, is_right(query, each.shown, each.hit.name)) for each in found]


def without_their_rows(some: list[Case]) -> Iterator[Case]:
    """Most sets never lack the right row, and would teach that any row is better than none."""
    for case in some:
        if any(is_good and found.kind == "cell" and found.hit.subject for found, is_good in case):
            wrong = (found for found, is_good in case if not is_good and found.kind == "cell")
            yield [(found, False) for found in wrong if found.signs["exact"] < 1]


def fit(sets: list[list[Case]]) -> dict[str, dict[str, float]]:
    sets = [[*each, *without_their_rows(each)] for each in sets]
    every = [case for each in sets for case in each]
    shares = np.array([1 / len(each) / len(sets) for each in sets for _ in each])
    shape = (len(every), max(map(len, every)) + 1)  # the last is "no answer"
    signs, used, good = np.zeros((*shape, len(NAMES))), np.zeros(shape), np.zeros(shape)
    for row, case in enumerate(every):
        for column, (found, is_good) in enumerate(case):
            own = {"bias": 1, **found.signs}
            signs[row, column] = [own.get(name, 0) * (kind == found.kind) for kind, name in NAMES]
            used[row, column], good[row, column] = 1, is_good
    used[:, -1], good[:, -1] = 1, ~good.any(axis=1)
    of_kind = {kind: signs[..., NAMES.index((kind, "bias"))] > 0 for kind, _ in NAMES}
    spread = np.array(
        [signs[of_kind[kind]][:, at].std() or 1 for at, (kind, _) in enumerate(NAMES)]
    )
    shrink = np.array([SHRINK * (name != "bias") for _, name in NAMES])
    signs, weights, speed = signs / spread, np.zeros(len(NAMES)), 0
    for _ in range(4000):
        odds = np.exp(signs @ weights) * used
        error = odds / odds.sum(1, keepdims=True) - odds * good / (odds * good).sum(
            1, keepdims=True
        )
        speed = 0.9 * speed + np.einsum("q,qf,qfs->s", shares, error, signs) + shrink * weights
        weights -= 0.3 * speed
    fitted: dict[str, dict[str, float]] = {}
    for (kind, name), weight in zip(NAMES, weights / spread, strict=True):
        lenience = LENIENCE.get(kind, 0) * (name == "bias")
        fitted.setdefault(kind, {})[name] = round(float(weight + lenience), 2)
    return WEIGHTS | fitted


if __name__ == "__main__":
    print(json.dumps(fit([list(cases(*pair.split("="))) for pair in sys.argv[1:]]), indent=4))
