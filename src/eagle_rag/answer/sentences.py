"""Find sentences that may answer: words pick, the judge ranks, and the finder reads the best."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from operator import add

from eagle_rag.answer import belonging
from eagle_rag.answer.asked import Asked
from eagle_rag.answer.findings import Finding, Kind
from eagle_rag.answer.statements import Statement, statements
from eagle_rag.models.reader import SURELY_NOT, Reader, Span
from eagle_rag.records import Hit
from eagle_rag.retrieval.spotting import content_words
from eagle_rag.terms import is_unspaced, terms, words

_FIGURE_OR_NAME = re.compile(r"\d|(?<=[a-z,] )[A-Z]")
_JUDGED, _JUDGED_SIZE = 20, 4000  # sentences and characters
_READ, _AROUND = 3, 250  # sentences, and characters on either side of each
_SHOWN = 290  # characters
_USUAL_COSINE, _ON_THREAD = 0.35, 0.5


@dataclass(slots=True)
class _Sentence:
    hit: Hit
    among: Sequence[Statement]
    at: int
    held: frozenset[str]
    signs: dict[str, float] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return self.among[self.at].shown

    def finding(self, asked: Asked, kind: Kind, span: Span | None = None) -> Finding:
        """With its neighbour on the same matter, which may hold the rule or the exception."""
        own = self.among[self.at]
        run = [own]
        for at in (self.at + 1, self.at - 1):
            if 0 <= at < len(self.among) and _goes_with(asked, run, self.among[at], self.hit):
                run = [*run, self.among[at]] if at > self.at else [self.among[at], *run]
        start = self.hit.text.index(run[0].quote)
        end = self.hit.text.index(run[-1].quote, start) + len(run[-1].quote)
        shown = " ".join(each.shown for each in run)
        shown = _up_to(shown, span.start, span.end) if span and len(run) == 1 else shown
        return Finding(kind, self.hit, self.hit.text[start:end], shown, self.signs, own.shown[-40:])


def _without_headings(statement: Statement, hit: Hit) -> Statement:
    """The citation has those."""
    quote, lines = statement.quote, statement.shown.split("\n")
    while lines[1:] and lines[0] in (hit.title, *hit.section.split(" > ")):
        quote = quote.removeprefix(lines.pop(0)).lstrip()
    return replace(statement, quote=quote, shown="\n".join(lines))


def _goes_with(asked: Asked, run: Sequence[Statement], other: Statement, hit: Hit) -> bool:
    every = [*run, other]
    is_prose = not any(each.is_row or each.shown.startswith("```") for each in every)
    has_room = sum(len(each.shown) for each in every) < _SHOWN
    ends = run[0].quote, run[-1].quote
    is_adjacent = any(
        f"{a} {b}" in hit.text for a, b in ((other.quote, ends[0]), (ends[1], other.quote))
    )
    return (
        is_prose
        and has_room
        and is_adjacent
        and 2 * len(asked.held_by(other.shown)) >= len(asked.terms)
    )


def certain(asked: Asked, hits: Sequence[Hit], tabled: set[str]) -> Iterator[Finding]:
    """With no reader: those that have every word of the question, and more."""
    for each in _candidates(asked, hits, tabled):
        if each.held == asked.terms and each.signs["period"] >= 0:
            yield each.finding(asked, "certain")


def read(asked: Asked, hits: Sequence[Hit], tabled: set[str], reader: Reader) -> list[Finding]:
    """`tabled` has the chunks whose tables are read by their cells."""
    every = _candidates(asked, hits, tabled)
    judged = _within_budget(sorted(every, key=_promise, reverse=True))
    _judge(asked, judged, reader)
    judged.sort(key=lambda each: -each.signs["judge"] - 2 * _promise(each))
    windows: list[dict[int, _Sentence]] = []
    seen: set[int] = set()
    for each in judged:
        if len(windows) < _READ and id(each) not in seen:
            near = _neighbours(each)
            windows.append({o.at: o for o in every if o.among is each.among and o.at in near})
            seen.update(map(id, windows[-1].values()))
    return list(_read_closely(asked, windows, reader))


def _candidates(asked: Asked, hits: Sequence[Hit], tabled: set[str]) -> list[_Sentence]:
    found, seen = [], set()
    for rank, hit in enumerate(hits):
        own = [_without_headings(each, hit) for each in statements(hit)]
        own = [each for each in own if not (each.is_row and hit.chunk_id in tabled)]
        heading = hit.section.rpartition(" > ")[2]
        around = asked.share(asked.held_by(f"{hit.name} {hit.section} {hit.text}"))
        lacking = belonging.names_lacking(asked, belonging.all_of(hit))
        for at, statement in enumerate(own):
            text = statement.shown
            period = belonging.period_fit(asked, hit, text)
            if period is None or belonging.speaks_for_another(asked, hit, f"{heading} {text}"):
                continue
            if hit.subject and asked.wants_a_figure and not _may_state_it(asked, hit.subject, text):
                continue
            # One that only repeats the question, as a title does, is no answer.
            news = min(len(asked.terms_of(text) - asked.said), 4) / 4
            is_a_yes = not asked.wants_a_fact and text.endswith((".", "。"))
            if (news or is_a_yes) and (key := (hit.subject, hit.period, text)) not in seen:
                seen.add(key)
                signs = {"rank": (1 + rank) ** -0.5, "passage_words": around, "period": period}
                signs["news"] = news
                signs["names_lacking"] = lacking
                found.append(_Sentence(hit, own, at, asked.held_by(f"{heading} {text}"), signs))
    counts = Counter(term for each in found for term in each.held)
    rarity = {term: math.log(1 + len(found) / count) for term, count in counts.items()}
    for each in found:
        each.signs["words"] = asked.share(each.held)
        each.signs["rare_words"] = sum(map(rarity.__getitem__, each.held)) / (
            sum(rarity.values()) or 1
        )
    return found


def _may_state_it(asked: Asked, subject: str, text: str) -> bool:
    """A report also defines what it counts. And "other income, net" is not the net income."""
    name = tuple(term for term in terms(asked.topic) if term in asked.terms)
    is_scattered = (
        len(name) == 2 and asked.held_by(text) == asked.terms and name not in pairwise(terms(text))
    )
    is_one_name = " ".join(content_words(asked.topic)) in " ".join(words(asked.topic))
    return bool(_FIGURE_OR_NAME.search(text.replace(subject, ""))) and not (
        is_scattered and is_one_name
    )


def _promise(each: _Sentence) -> float:
    signs = each.signs
    return float(
        signs["rare_words"]
        + 0.5 * signs["passage_words"]
        + 0.6 * signs["rank"]
        + 0.2 * signs["period"]
        + 0.3 * signs["news"]
    )


def _within_budget(ranked: Sequence[_Sentence]) -> list[_Sentence]:
    kept, room = [], _JUDGED_SIZE
    for each in ranked[:_JUDGED]:
        room -= len(each.text) * (3 if is_unspaced(each.text) else 1)
        kept.append(each)
        if room < 0:
            break
    return kept


def _judge(asked: Asked, some: Sequence[_Sentence], reader: Reader) -> None:
    texts = [_heading(each.hit) + each.text for each in some]
    for each, logit in zip(some, reader.relevance(asked.gist, texts), strict=True):
        each.signs["judge"] = logit


def _neighbours(each: _Sentence) -> list[int]:
    near = (at for at in (each.at - 1, each.at + 1) if 0 <= at < len(each.among))
    return [each.at, *(at for at in near if len(each.among[at].shown) <= _AROUND)]


def _read_closely(
    asked: Asked, windows: Sequence[dict[int, _Sentence]], reader: Reader
) -> Iterator[Finding]:
    hits = [next(iter(window.values())).hit for window in windows]
    texts = [" ".join(each.text for each in window.values()) for window in windows]
    leads = [belonging.whose(asked, hit) + _heading(hit) for hit in hits]
    logits = reader.relevance(
        asked.gist, [_heading(h) + t for h, t in zip(hits, texts, strict=True)]
    )
    spans = reader.spans(asked.text, list(map(add, leads, texts))) if reader.finder else None
    shared = [{"judge_around": logit} for logit in logits]
    # To stay on the subject is no proof of an answer, so that counts only so far.
    for name, text, most in (("meaning", asked.gist, 1), ("thread", asked.thread, _ON_THREAD)):
        if reader.encoder and text and hits:
            for signs, cosine in zip(
                shared, reader.likeness(text, [h.text for h in hits]), strict=True
            ):
                signs[name] = min(cosine, most) - _USUAL_COSINE
    kept: list[tuple[_Sentence, Span | None]] = []
    for number, window in enumerate(windows):
        start, own = len(leads[number]), []
        for each in window.values():
            each.signs |= shared[number]
            span = None
            if spans:
                span = spans[number].best(start, start + len(each.text))
                span = Span(span.start - start, span.end - start, span.margin)
                each.signs["finder"] = max(span.margin, SURELY_NOT)
                each.signs["finder_says_no"] = span.margin < 0
            own.append((each, span))
            start += len(each.text) + 1
        likeliest = max(each.signs.get("finder", 0) for each, _ in own)
        for each, span in own:
            if "judge" in each.signs or (span and span.margin == likeliest):
                kept.append((each, span))
    _judge(asked, [each for each, _ in kept if "judge" not in each.signs], reader)
    kind: Kind = "fact" if asked.wants_a_fact else "remark"
    kind = kind if asked.is_english else "other_language"
    return (each.finding(asked, kind, span) for each, span in kept)


def _heading(hit: Hit) -> str:
    heading = hit.section.rpartition(" > ")[2][:100]
    return f"{heading}. " if heading else ""


def _up_to(text: str, start: int, end: int) -> str:
    """A long sentence whose answer comes late begins at a later clause."""
    if end <= _SHOWN or text.startswith("```"):
        return text
    cuts = (text.find(mark, end - _SHOWN, start) for mark in ("\n", "; ", ", "))
    return next((f"… {text[cut + 1 :].lstrip()}" for cut in cuts if cut >= 0), text)
