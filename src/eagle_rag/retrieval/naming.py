"""Find the documents that a query names, by their subject and their period.

A report says "we" where a question gives the company's name. So the name chooses the documents,
and the rest of the query scores their passages.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from eagle_rag import chunk_keys as keys
from eagle_rag.catalog.scopes import Subject
from eagle_rag.index import Index, Match, Within
from eagle_rag.records import Name
from eagle_rag.retrieval.wording import Wording
from eagle_rag.terms import STOP_WORDS, exact, words
from eagle_rag.terms.names import ANY_SUBJECT, marked, spellings, whole_spellings
from eagle_rag.terms.periods import PERIOD
from eagle_rag.terms.periods import years as years_in

# O'Reilly and AT&T are one word each, and GPLv2 is two.
_LETTERS = r"(?:(?!(?<=[A-Z])v\d)[^\W_])+"
_TOKEN = re.compile(rf"({_LETTERS}(?:(?:&|['’](?![sS]\b)){_LETTERS})*)(?:['’][sS]\b)?")
_VERSION = re.compile(r"(?i),?[ -]?(?:v|version )?(\d{1,2}(?:\.\d+)*)\b")
_NEXT_WORD = re.compile(r" (\w+)")
_IN_A_CODE = re.compile(r"-\d|_")
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_LONGEST_NAME, _MOST_NAMES, _MOST_DOCUMENTS, _MOST_WORDS = 5, 6, 100, 100
_SAMPLE, _CONCENTRATED = 40, 0.6
_LOOKS_BACK = 2  # years that a report also gives figures for
_ALSO_ASKED, _LATER, _OTHER_PERIOD = 0.8, 0.6, 0.2


@dataclass(frozen=True, slots=True)
class Naming:
    rest: str  # the query without the names that chose documents
    # For each name and period, how well each content fits, up to 1.
    groups: Sequence[dict[int, float]] = ()
    names: Sequence[Name] = ()

    def fit(self, content_id: int) -> float:
        return max((group.get(content_id, 0) for group in self.groups), default=0)


class _Span(NamedTuple):
    text: str
    start: int
    end: int
    spelling: str = ""  # folded, and without spaces


@dataclass(frozen=True, slots=True)
class Namer:
    index: Index
    within: Within
    wording: Wording
    subjects: Callable[[Iterable[int]], Sequence[Subject]]

    def resolve(self, query: str) -> Naming:
        spans = list(_spans(query))
        asked = Match("document", "name", marked({s.spelling for s in spans}), _MOST_DOCUMENTS)
        (found,) = self.index.match([asked], self.within)
        # Where all is about one firm, its name chooses nothing.
        known = self.subjects(map(keys.content_of, found)) if 0 < len(found) < asked.limit else []
        taken: list[_Span] = []
        years = years_in(query)
        groups, names = [], []
        spelt = {each for item in known for name in item.about.names for each in spellings(name)}
        spans = [span for span in spans if span.spelling in spelt]
        for span in sorted(spans, key=lambda span: span.start - span.end):  # the longest first
            if len(taken) < _MOST_NAMES and not _overlaps(span, taken):
                if not (about_it := [item for item in known if _means(span, item)]):
                    continue
                whole, chosen = _with_version(query, span, about_it)
                if is_model := exact.is_code(span.text.split()[0]):  # the X200 is not the X200 Pro
                    same = [
                        it for it in chosen if span.spelling in whole_spellings(it.about.names[0])
                    ]
                    chosen = same or chosen
                if (
                    is_model
                    or _is_title(query, whole, chosen)
                    or self._is_theirs(span, about_it, years)
                ):
                    taken.append(whole)
                    groups += (own := list(_by_period(chosen, years)))
                    chosen.sort(key=lambda item: -max(fit[item.content_id] for fit in own))
                    names.append(Name(whole.text, [item.document_id for item in chosen]))
        rest = query
        for span in sorted(taken, key=lambda span: -span.start):
            rest = rest[: span.start] + rest[span.end :]
        periods = {item.about.period for item in known if any(item.content_id in g for g in groups)}
        if periods.intersection(_latest(years)):
            rest = PERIOD.sub(" ", rest)
        if STOP_WORDS.issuperset(word for word in words(rest) if not word.isdigit()):
            rest = query
        distinct = [group for at, group in enumerate(groups) if group not in groups[:at]]
        return Naming(rest, distinct, [*names, *self._others(query, taken)])

    def _is_theirs(self, span: _Span, chosen: Sequence[Subject], years: frozenset[int]) -> bool:
        """Whether the library uses the name mostly in these documents. "RNA" is everyone's."""
        spelt = (name for name in chosen[0].about.names if span.spelling in spellings(name))
        name, theirs = next(spelt, span.text), {item.content_id for item in chosen}
        # A short form may be in no text. If it is, how it is used counts.
        for text in [span.spelling] if span.spelling in words(name) else [span.spelling, name]:
            asked = Match("chunk", "words", self.wording.stems(text), _SAMPLE)
            if len(uses := list(self.index.match([asked], self.within)[0])) >= _SAMPLE / 4:
                break
        others = [key for key in uses if keys.content_of(key) not in theirs]
        own = len(uses) - len(others)
        if not name.isupper() or any(item.about.period in years for item in chosen):
            # However many notes of one page mention a firm, its reports are still about it.
            others = [key for key in others if keys.page_of(key) not in (1, keys.FIRST_RUN)]
        return own >= _CONCENTRATED * (own + len(others))

    def _others(self, query: str, taken: Sequence[_Span]) -> list[Name]:
        """The capitalised words that chose no document."""
        spans = list(islice(_capitalised(query, taken), _MOST_NAMES))
        # "Compare revenue" looks like "Tesla revenue". A first word is taken for a name only where
        # one is lacking: the documents have subjects, and the query names none of them.
        sure = [span for span in spans if not _is_first_word(query, span)]
        if sure != spans and (taken or not self._has_subjects()):
            spans = sure
        parts = [(span, word) for span in spans for word in span.text.split()]
        matches = [Match("chunk", "words", self.wording.stems(word), 1) for _, word in parts]
        found = self.index.match(matches, self.within) if matches else []
        absent = (part for part, scores in zip(parts, found, strict=True) if not scores)
        unseen = {span for span, word in absent if not self._is_in_compounds(word)}
        return [
            Name(span.text, [], span not in unseen)
            for span in spans
            if span in unseen or not (_opens_sentence(query, span.start) and span.text.istitle())
        ]

    def _has_subjects(self) -> bool:
        return any(self.index.match([Match("document", "name", [ANY_SUBJECT], 1)], self.within))

    def _is_in_compounds(self, word: str) -> bool:
        matches = [Match("gram", "words", [gram], 1) for gram in self.wording.grams(word)[:8]]
        found = self.index.match(matches, self.within) if matches else []
        return 2 * sum(map(bool, found)) > len(found)


def _spans(query: str) -> Iterator[_Span]:
    tokens = islice(_TOKEN.finditer(query), _MOST_WORDS)
    found = [(token, "".join(words(token[1]))) for token in tokens]
    for at, (first, _) in enumerate(found):
        start, spelling = first.start(), ""
        for last, word in found[at : at + _LONGEST_NAME]:
            spelling += word
            yield _Span(query[start : last.end(1)], start, last.end(), spelling)


def _capitalised(query: str, taken: Sequence[_Span]) -> Iterator[_Span]:
    """Neighbours are one name, but for initials, such as CEO."""
    run: _Span | None = None
    for token in _TOKEN.finditer(query):
        word = _Span(token[1], *token.span(1))
        if _may_be_name(query, token) and not _overlaps(word, taken):
            gap = query[run.end : word.start] if run else ""
            if run and gap in (" ", "-") and run.text.isupper() == word.text.isupper():
                word = _Span(query[run.start : word.end], run.start, word.end)
            elif run:
                yield run
            run = word
    if run:
        yield run


def _may_be_name(query: str, token: re.Match[str]) -> bool:
    word = token[1]
    letters = word.replace("'", "").replace("’", "")
    if not (word[0].isupper() and letters.isalpha() and word[1:]):
        return False  # nor is SG&A one, which a text may well write out
    if STOP_WORDS.issuperset(words(word)[:1]) or _IN_A_CODE.match(query, token.end()):
        return False
    if not (word.istitle() and _opens_sentence(query, token.start())) or word != token[0]:
        return True
    # Questions and requests begin with a capital too. "Tesla revenue 2022" is neither.
    following = "".join(query[token.end() :].split()[:1])
    return "?" not in query and following.islower() and following not in STOP_WORDS


def _overlaps(span: _Span, others: Sequence[_Span]) -> bool:
    return any(span.start < other.end and other.start < span.end for other in others)


def _opens_sentence(query: str, at: int) -> bool:
    return query[:at].rstrip()[-1:] in ".?!¿¡"


def _is_first_word(query: str, span: _Span) -> bool:
    """And so may have its capital for that alone."""
    is_plain = span.text.istitle() and span.text.isalpha() and query[span.end :][:1] not in "'’"
    return is_plain and _opens_sentence(query, span.start)


def _is_title(query: str, span: _Span, chosen: Sequence[Subject]) -> bool:
    """Other texts cite a licence or a standard by its title, and it still means that document."""
    name, *others = (about := chosen[0].about).names
    is_title = " " in name and not others and name in (about.title or "")
    return is_title and len(span.spelling) > 2 and not _is_first_word(query, span)


def _with_version(query: str, span: _Span, chosen: list[Subject]) -> tuple[_Span, list[Subject]]:
    """A number after the name chooses those that have it in their title, if any do."""
    # The name's last word may come first, however it is spelt: "Apache licence 2.0".
    end, last = span.end, chosen[0].about.names[0].split()[-1].lower()
    if (kind := _NEXT_WORD.match(query, end)) and _is_spelt_like(kind[1].lower(), last):
        end = kind.end()
    if found := _VERSION.match(query, end):
        same = {found[1], f"{found[1]}.0", found[1].removesuffix(".0")}
        if some := [it for it in chosen if same & set(_NUMBER.findall(it.about.title or ""))]:
            end, chosen = found.end(), some
    return span._replace(text=query[span.start : end], end=end) if end > span.end else span, chosen


def _is_spelt_like(word: str, other: str) -> bool:
    return len(word) == len(other) > 4 and sum(map(str.__ne__, word, other)) <= 1


def _means(span: _Span, item: Subject) -> bool:
    """A whole name counts in any letter case. Its first word alone needs a capital."""
    spelling, names = span.spelling, item.about.names
    if spelling in STOP_WORDS and not span.text.isupper():
        return False
    if any(spelling in whole_spellings(name) for name in names):
        return True
    if not any(spelling in spellings(name) for name in names):
        return False
    if span.text.islower():
        is_a_start = any(it.startswith(spelling) for name in names for it in whole_spellings(name))
        return len(spelling) > 3 and is_a_start == (" " in span.text)
    return " " not in span.text or span.text.istitle()


def _latest(years: frozenset[int]) -> list[int]:
    """The last year of each period that is asked about."""
    latest: list[int] = []
    for year in sorted(years, reverse=True):
        if not latest or latest[-1] - year > _LOOKS_BACK:
            latest.append(year)
    return latest[:2]


def _by_period(chosen: Sequence[Subject], years: frozenset[int]) -> Iterator[dict[int, float]]:
    latest = _latest(years)

    def fit(period: int | None, year: int) -> float:
        if period == year:
            return 1
        if period in years and period not in latest:
            return _ALSO_ASKED
        return _LATER if period is None or 0 < period - year <= _LOOKS_BACK else _OTHER_PERIOD

    for year in latest:
        fits = {item.content_id: fit(item.about.period, year) for item in chosen}
        yield {item: value / max(fits.values()) for item, value in fits.items()}
    if not years:
        yield {item.content_id: 1 for item in chosen}
