"""Answer with no language model: quote the statements that best fit the question."""

import math
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate

from eagle_rag.answer.citations import cite
from eagle_rag.answer.markers import unmarked
from eagle_rag.answer.questions import Question, understand
from eagle_rag.answer.statements import Statement, statements
from eagle_rag.errors import Unavailable
from eagle_rag.models import Reranker, TextEncoder
from eagle_rag.models.protocols import CloseReader
from eagle_rag.records import Answer, Degraded, Hit, Results, under_heading
from eagle_rag.terms import terms

_HITS = 8
_COMPARED, _COMPARED_CHARACTERS = 16, 1500  # for the encoder; it reads _ROWS however long
_RERANKED = 8
_QUOTES = 3
_ROWS = 8  # rows that fit equally well are a list, and a list is wanted whole

# What a statement scores, beside the weighted share of the question that it holds.
_FOR_MEANING = 10
_FOR_ITS_PASSAGE = 0.5
_FOR_RANK = 0.6
_FOR_A_FIGURE = 0.6
_FOR_A_PRICE = 1.5
_FOR_AN_EARLIER_QUESTION = 0.3
_RUNNER_UP = 0.8  # of the best score

# A statement answers if its passage holds enough of the question, or it means much the same.
_ENOUGH_WORDS = 0.5
_ENOUGH_MEANING = 0.45
_WORDS_AS_MEANING = 0.15  # what the whole question in its passage adds
_ENOUGH_FOR_A_STRANGER = 0.6  # when a short question names someone whom no passage does

_PRICE = re.compile(r"[$€£¥] ?\d|\d ?[$€£¥]|\b(?:charge|cost|fare|fee|price)s?\b.{,40}\d", re.I)


@dataclass(slots=True)
class _Candidate:
    hit: Hit
    statement: Statement
    matched: frozenset[str]  # the question's terms that the statement holds
    around: frozenset[str]  # those that its passage holds
    score: float
    weight: float  # of its meaning
    meaning: float | None = None

    @property
    def text(self) -> str:
        return under_heading(self.hit.section, self.statement.shown)


def quoted_answer(
    question: str,
    results: Results,
    encoder: TextEncoder | None,
    reranker: Reranker | None = None,
    earlier: str = "",
) -> Answer:
    """`earlier` holds the questions that a follow-up leans on."""
    hits, asked = results.hits[:_HITS], understand(question)
    if not asked.terms:
        asked = understand(earlier)
    candidates = _candidates(asked, frozenset(terms(earlier)), hits)
    degraded = list(results.degraded)
    down = {item.part for item in degraded}  # and so not to be waited for again
    if encoder and candidates and not down & {"encoder", "vectors"}:
        with _noted(degraded):
            _compare(asked.text, candidates, encoder)
    candidates = _answering(asked, candidates)
    if reranker and len(candidates) > 1 and "reranker" not in down:
        with _noted(degraded):
            _rerank(asked.text, candidates[:_RERANKED], reranker)
    results, chosen = replace(results, degraded=degraded), _choose(candidates)
    lines = [f"{unmarked(c.statement.shown)} [{n}]" for n, c in enumerate(chosen, 1)]
    citations = [cite(n, c.hit, c.statement.quote, results.hits) for n, c in enumerate(chosen, 1)]
    if not chosen and hits and not hits[0].text.strip():
        lines = ["No text answers this. The closest picture is [1]."]
        citations = [cite(1, hits[0], "", results.hits)]
    if not citations:
        return not_found(results)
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


@contextmanager
def _noted(degraded: list[Degraded]) -> Iterator[None]:
    """Without a model, words alone still choose."""
    try:
        yield
    except Unavailable as error:
        degraded.append(Degraded(error.part, error.reason))


def _candidates(asked: Question, earlier: frozenset[str], hits: Sequence[Hit]) -> list[_Candidate]:
    # The words of a file's name chose the file. They hold for each statement in it alike.
    named = [asked.terms.intersection(terms(hit.name)) for hit in hits]
    found = [
        (rank, statement, named[rank].union(terms(statement.shown)))
        for rank, hit in enumerate(hits)
        for statement in statements(hit)
    ]
    if not found or not asked.terms:
        return []
    frequency = Counter(term for _, _, own in found for term in own & asked.terms)
    rarity = {term: math.log(1 + len(found) / count) for term, count in frequency.items()}

    def share(held: frozenset[str]) -> float:
        return sum(rarity.get(term, 0) for term in held) / (sum(rarity.values()) or 1)

    around = [asked.terms.intersection(terms(f"{h.name} {h.section} {h.text}")) for h in hits]
    candidates = []
    for rank, statement, own in found:
        score = share(own) + _FOR_ITS_PASSAGE * share(around[rank]) + _FOR_RANK / (1 + rank)
        if asked.wants_a_figure and any(term[0].isdigit() for term in own - asked.terms):
            score += _FOR_A_FIGURE
        if asked.wants_a_price and _PRICE.search(statement.shown):
            score += _FOR_A_PRICE
        if earlier:
            score += _FOR_AN_EARLIER_QUESTION * len(own & earlier) / len(earlier)
        # A follow-up means little by itself, so its words and the earlier ones lead.
        weight, held = 1.0 if earlier else _FOR_MEANING, own & asked.terms
        if own <= asked.terms:  # it only repeats the question, as a title does
            score, weight = score / 2, weight / 2
        candidates.append(_Candidate(hits[rank], statement, held, around[rank], score, weight))
    best = sorted(candidates, key=lambda c: -c.score)[:_COMPARED]
    read = list(accumulate(len(candidate.text) for candidate in best))
    return best[: max(_ROWS, bisect(read, _COMPARED_CHARACTERS))]


def _compare(question: str, candidates: list[_Candidate], encoder: TextEncoder) -> None:
    if encoder.familiarity(question) < 0.5:
        return
    texts = [candidate.text for candidate in candidates]
    if isinstance(encoder, CloseReader):
        meanings = encoder.likeness(question, texts)
    else:
        meanings = encoder.encode(texts) @ encoder.encode_query(question)
    for candidate, meaning in zip(candidates, meanings.tolist(), strict=True):
        candidate.meaning = meaning
        candidate.score += candidate.weight * max(meaning, 0)


def _rerank(question: str, ranked: list[_Candidate], reranker: Reranker) -> None:
    """Share out the candidates' scores again, in the model's order."""
    order = (-reranker.score(question, [c.text for c in ranked])).argsort(kind="stable")
    for place, score in zip(order, [c.score for c in ranked], strict=True):
        ranked[place].score = score


def _answering(asked: Question, candidates: list[_Candidate]) -> list[_Candidate]:
    """The best first."""
    short = len(asked.terms) <= 4
    stranger = short and asked.names and not any(asked.names & c.around for c in candidates)

    def answers(candidate: _Candidate) -> bool:
        coverage, meaning = asked.coverage(candidate.around), candidate.meaning
        if meaning is None:  # one word of two, as `capital` of `capital of France`, is not enough
            return coverage == 1 or (coverage >= _ENOUGH_WORDS and len(asked.terms) > 2)
        enough = _ENOUGH_FOR_A_STRANGER if stranger else _ENOUGH_MEANING
        return coverage == 1 or meaning + _WORDS_AS_MEANING * coverage >= enough

    return sorted(filter(answers, candidates), key=lambda c: -c.score)


def _choose(candidates: list[_Candidate]) -> list[_Candidate]:
    distinct: dict[str, _Candidate] = {}
    for candidate in sorted(candidates, key=lambda c: -c.score):
        distinct.setdefault(candidate.statement.shown.casefold(), candidate)
    if not distinct:
        return []
    best, *_ = ranked = list(distinct.values())
    close = [c for c in ranked if c.score >= _RUNNER_UP * best.score]
    alike = [c for c in close if c.statement.is_row and c.matched == best.matched]
    return alike[:_ROWS] if best.statement.is_row and len(alike) > _QUOTES else close[:_QUOTES]
