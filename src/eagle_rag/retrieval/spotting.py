"""Find a query's words in the text of hits. Stemming all of that text would double a search."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import pairwise, takewhile

from eagle_rag.records import Hit
from eagle_rag.retrieval import wording
from eagle_rag.retrieval.wording import Wording
from eagle_rag.terms import STOP_WORDS, as_bare, exact, folded, is_unspaced, spaced, terms, words

_FORM = re.compile(r"\d+(?:[.,]\d+)*|(?<![^\W\d_])[^\W\d_]+(?:\+\+|#(?!\w))?")
_Place = tuple[int, int]
_GAP = 14  # characters of stop words between two words that still are neighbours
_PART = 4  # the fewest letters of a compound's part
_PIECE = re.compile(r"\d+|[a-z]+|[^-]")
_NEEDS_FOLDING = re.compile(r"[^\x00-\x7f\u2010-\u2027$€£¥®©™]").search


@dataclass(slots=True)
class _Word:
    folded: str
    start: str  # with which all its forms begin
    stems: Sequence[tuple[str, set[str]]]  # by language
    in_others: tuple[str, ...]  # the forms that count within a longer run of letters
    forms: dict[str, bool] = field(default_factory=dict)

    def end_at(self, text: str, at: int) -> int:
        """Where the form of it ends that begins here; 0 if none does."""
        for part in self.in_others:
            if text.startswith(part, at):
                return at + len(part)
        while self.folded[0].isdigit() and text[max(at - 2, 0) : at].rstrip(".,")[-1:].isdigit():
            at -= 1  # to the start of a longer figure, or of a list
        if not (found := _FORM.match(text, at)):
            return 0
        if (is_form := self.forms.get(form := found[0])) is None:
            alike = (
                stems & {as_bare(form) or form, *terms(form, language)}
                for language, stems in self.stems
            )
            is_form = self.forms[form] = any(alike)
        return found.end() * is_form

    def places(
        self, text: str, first: int = 0, last: int | None = None
    ) -> Iterator[tuple[int, int]]:
        at = text.find(self.start, first, last)
        while at >= 0:
            if end := self.end_at(text, at):
                yield at, end
            at = text.find(self.start, at + 1, last)


class Spotter:
    def __init__(self, query: str, of_bases: Wording) -> None:
        self._words: dict[str, _Word] = {}
        self._tokens: dict[str, list[str]] = {}  # as the query spells them, with their words
        self._seen: dict[str, tuple[str, set[str]]] = {}
        self._has_compounds = of_bases.has_compounds
        for token in wording.tokens(spaced(query)):
            bare = exact.without_v(token)
            for word in content_words(bare) or words(bare):
                self._words[word] = _word(word, of_bases)
                self._tokens.setdefault(word if is_unspaced(word) else token, []).append(word)

    def matched(self, hit: Hit) -> list[str]:
        """The query's words that it has, as the query spells them."""
        _, held = self._spot(hit)
        initials = cache(partial(exact.initials, hit.text))
        return [
            token
            for token, its in self._tokens.items()
            if (held.issuperset(its) and self._has_exactly(hit, token))
            or any(term in initials() for term in exact.as_initials(token))
        ]

    def has_a_part(self, hit: Hit) -> bool:
        """Whether it has a word with which a compound of the query begins or ends."""
        parts = {part for part in content_words(hit.text) if len(part) >= _PART}
        return self._has_compounds and any(
            word.startswith(part) or part in word[-len(part) - 2 :]  # but for an ending
            for word in filter(str.isalpha, self._words)
            for part in parts
        )

    def has_all(self, hit: Hit, name: str) -> bool:
        return self._spot(hit)[1].issuperset(content_words(name))

    def _has_exactly(self, hit: Hit, token: str) -> bool:
        """The parts of a code may stand apart by chance, and CAN is not "can"."""
        if token.isupper() and token.lower() in STOP_WORDS:
            return token in hit.text
        if token.isalpha() or not any(map(str.isalpha, exact.without_v(token))):
            return True
        text = self._spot(hit)[0]
        return all(re.search(_pattern(whole[1:]), text) for whole in exact.wholes(token))

    def pairs_in_order(self, hit: Hit, pairs: set[tuple[str, str]]) -> int:
        text, held = self._spot(hit)
        both = ((self._words[a], self._words[b]) for a, b in pairs if a in held and b in held)
        return sum(_are_neighbours(text, first, second) for first, second in both)

    def _spot(self, hit: Hit) -> tuple[str, set[str]]:
        if hit.chunk_id not in self._seen:
            text = f"{hit.section.rpartition(' > ')[2]}\n{hit.text}"
            is_plain = text.isascii() or not _NEEDS_FOLDING(text)
            text = text.lower() if is_plain else spaced(folded(text))
            likely = (word for word in self._words.values() if word.start in text)
            self._seen[hit.chunk_id] = text, {it.folded for it in likely if any(it.places(text))}
        return self._seen[hit.chunk_id]


def content_words(text: str) -> list[str]:
    """In order. Unspaced text has no words to tell apart, so it gives each pair of characters."""
    found = (word for word in words(text) if word not in STOP_WORDS)
    return [
        piece
        for word in found
        for piece in (map("".join, pairwise(word)) if is_unspaced(word) and word[1:] else [word])
    ]


def _word(word: str, of_bases: Wording) -> _Word:
    # 10.0.0.1 has the term 10.0 too, as do its neighbours.
    kept = 1 if word[0].isdigit() and "," not in word else None
    stems = [(its, {as_bare(word) or word, *terms(word, its)[:kept]}) for its in of_bases.languages]
    forms = sorted({stem for _, some in stems for stem in some}, key=len, reverse=True)
    if is_unspaced(word):
        return _Word(word, word, stems, (word,))
    if word[0].isdigit():  # its commas and points may differ
        return _Word(word, word if word.isdigit() else word[0], stems, ())
    parts = (form for form in forms if of_bases.has_compounds and len(form) >= _PART)
    return _Word(word, _common_start(forms) or word[0], stems, tuple(parts))


@lru_cache(256)
def _pattern(whole: str) -> str:
    """A name with or without its hyphens, but not as the start or the end of a longer one."""
    pieces = ("-?".join(map(re.escape, piece)) for piece in _PIECE.findall(whole))
    before = r"(?<!\d)" if whole[0].isdigit() else r"(?<![a-z\d])"
    return rf"{before}{'[- ]?'.join(pieces)}(?![a-z\d])"


def _are_neighbours(text: str, first: _Word, second: _Word) -> bool:
    return any(
        STOP_WORDS.issuperset(words(text[end:at]))
        for start, end in first.places(text)
        for at, _ in second.places(text, start + 1, end + _GAP + len(second.start))
    )


def _common_start(forms: Sequence[str]) -> str:
    """But for its last letter, which an ending may change."""
    columns = takewhile(lambda letters: len(set(letters)) == 1, zip(*forms, strict=False))
    start = "".join(letters[0] for letters in columns)
    return start[: max(len(start) - 1, 2)]
