"""Answer with no language model: quote the statements that best fit the question."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from eagle_rag.answer.citations import cite
from eagle_rag.answer.markers import unmarked
from eagle_rag.answer.statements import Statement, statements
from eagle_rag.errors import Unavailable
from eagle_rag.models import TextEncoder
from eagle_rag.records import Answer, Hit, Results
from eagle_rag.terms import terms

_HITS = 8
_COMPARED = 24
_QUOTES = 3


@dataclass(slots=True)
class _Candidate:
    hit: Hit
    statement: Statement
    score: float
    support: float


def quoted_answer(
    question: str, results: Results, encoder: TextEncoder | None, earlier: str = ""
) -> Answer:
    chosen = _choose(question, results.hits[:_HITS], encoder)
    if not chosen:
        return not_found(results)
    lines = [f"{unmarked(c.statement.shown)} [{n}]" for n, c in enumerate(chosen, 1)]
    citations = [cite(n, c.hit, c.statement.quote, results.hits) for n, c in enumerate(chosen, 1)]
    return Answer("\n\n".join(lines), citations, results.degraded, results.pending)


def not_found(results: Results) -> Answer:
    doubts = []
    if results.pending:
        count = results.pending
        doubts.append(f"{count} {'document is' if count == 1 else 'documents are'} still in work")
    if parts := dict.fromkeys(d.part for d in results.degraded if d.part != "llm"):
        doubts.append(f"the search ran without: {', '.join(parts)}")
    text = "The answer was not found in these documents."
    if doubts:
        text = f"The answer was not found so far, but it may be there: {', and '.join(doubts)}."
    return Answer(text, [], results.degraded, results.pending)


def _choose(question: str, hits: Sequence[Hit], encoder: TextEncoder | None) -> list[_Candidate]:
    asked = set(terms(question))
    found = [(rank, hit, s) for rank, hit in enumerate(hits) for s in statements(hit)]
    if not found or not asked:
        return []
    held = [asked & set(terms(s.shown)) for _, _, s in found]
    frequency = Counter(term for some in held for term in some)
    weight = {term: math.log(1 + len(found) / (1 + frequency[term])) for term in asked}
    total = sum(weight.values())
    around = [asked & set(terms(f"{h.name} {h.section} {h.text}")) for h in hits]
    candidates = [
        _Candidate(
            hit,
            statement,
            score=sum(weight[term] for term in own) / total + 0.3 / (1 + rank),
            support=len(around[rank]) / len(asked),
        )
        for (rank, hit, statement), own in zip(found, held, strict=True)
    ]
    candidates = sorted(candidates, key=lambda c: -c.score)[:_COMPARED]
    cosines = _cosines(question, [c.statement.shown for c in candidates], encoder)
    for candidate, cosine in zip(candidates, cosines, strict=False):
        candidate.score += cosine
        candidate.support = max(candidate.support, cosine)
    ranked = sorted((c for c in candidates if c.support >= 0.45), key=lambda c: -c.score)
    distinct: dict[str, _Candidate] = {}
    for candidate in ranked:
        if candidate.score >= 0.75 * ranked[0].score:
            distinct.setdefault(candidate.statement.shown.casefold(), candidate)
    return list(distinct.values())[:_QUOTES]


def _cosines(question: str, texts: list[str], encoder: TextEncoder | None) -> list[float]:
    try:
        if encoder is None or encoder.familiarity(question) < 0.5:
            return []
        return [float(c) for c in encoder.encode(texts) @ encoder.encode_query(question)]
    except Unavailable:
        return []
