"""Whether a sentence's figures stand in its sources, or follow from a calculation it shows."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import combinations, permutations
from typing import NamedTuple

from eagle_rag.answer.evidence import Evidence, Source
from eagle_rag.answer.figures import ANY_SCALE, Figure, figures, is_same, scales_in, stated
from eagle_rag.errors import BadRequest
from eagle_rag.terms import exact, terms
from eagle_rag.tools.arithmetic import evaluate

_NO_CLAIM = re.compile(
    r"```.*?```|`[^`\n]+`|\b\w+://\S+|\w\[\d+\]"
    r"|^\W*\d{1,2}(?:[.)](?= |$)| \|)|\(\d\)|\b(?i:step) \d{1,2}\b"  # the items of a list
    r"|(?<=\b(?:19|20)\d\d)[-–/]\d\d\b(?![-/])",
    re.S,
)
_NAME = re.compile(
    r"(?!(?:EUR|USD|GBP|CHF)\d)(?<![A-Za-z])[A-Za-z]+-?\d(?:[\w.-]*\w)?|\d+-[A-Z]\b", re.ASCII
)
_FRACTION = re.compile(r"\\frac\{([^{}]*)\}\{([^{}]*)\}")
_LINE = re.compile(r"\n|(?<=[a-z)][.;]) (?=[A-Z])")
_SIGNS = str.maketrans("×÷−–[]", "*/--()")
_CONSTANTS = {*range(13), 24, 30, 52, 60, 100, 360, 365, 366, 1e3, 1e6, 1e9, 0.5}
_NEAR = 60  # characters on either side of a figure, which say what it is
_SURE = 4  # digits, with which no figure matches by chance
_PAIRED, _LONGEST_SUM = 4, 40  # figures, and signs


@dataclass(slots=True)
class Support:
    evidence: Evidence
    question: str
    _vouched: set[Figure] = field(default_factory=set)  # in other sentences

    def lacking(self, sentence: str, cited: Sequence[Source]) -> list[Figure]:
        text = _NO_CLAIM.sub(lambda found: " " * len(found[0]), sentence)
        text = _FRACTION.sub(r"(\1) / (\2)", text).replace("\\times", "*").replace("\\%", "%")
        names = [found.span() for found in _NAME.finditer(text) if self._is_known(found[0])]
        said = [f for f in figures(text) if not any(a <= f.start < b for a, b in names)]
        scales = scales_in(f"{self.question} {text}")
        open_ = [figure for figure in said if not self._stands(figure, text, scales, cited)]
        for _ in range(3):  # a result may enter the next calculation
            known = [figure for figure in said if figure not in open_]
            results = list(_calculated(text, said, known)) if open_ else []
            open_ = [f for f in open_ if not (_is_result(f, results) or _is_constant(text, f))]
        if not open_:
            self._vouched.update(said)
        return open_

    def has_operands(self, expression: str) -> bool:
        """Whether a tool's calculation starts from figures that some source has."""
        own = (figure for figure in figures(expression) if figure.value not in _CONSTANTS)
        return all(self._stands(f, "", ANY_SCALE, self.evidence.sources) for f in own)

    def _is_known(self, name: str) -> bool:
        """A code or a version must stand somewhere as it is. Q2 and FY23 may be the model's own."""
        every = [self.question, *(f"{s.text} {_about(s)}" for s in self.evidence.sources)]
        code = exact.without_v(name).lower()
        return not exact.is_code(name) or any(code in text.lower() for text in every)

    def _stands(
        self,
        figure: Figure,
        text: str,
        scales: Collection[float],
        cited: Sequence[Source],
    ) -> bool:
        forms = [figure]
        if not figure.is_percent and 0 < figure.value < 10 and "." in figure.digits:  # 0.89 is 89%
            readings = tuple((100 * value, 100 * leeway) for value, leeway in figure.readings)
            forms.append(replace(figure, readings=readings, is_percent=True))
        given = (*figures(self.question), *self._vouched)
        pairs = (
            (form, each) for form in forms for each in given if each.is_percent >= form.is_percent
        )
        if (figure.readings and not figure.value) or any(
            is_same(a, scales, b, scales) for a, b in pairs
        ):
            return True
        if figure.is_year:
            every = (f"{s.text} {_about(s)}" for s in cited or self.evidence.sources)
            return any(figure.digits in each for each in every)
        if _is_result(figure, self.evidence.results):
            return True
        word, before = text[figure.start : figure.end], text[: figure.start].lower()
        if figure.scale and any(word in _about(source).split() for source in self.evidence.sources):
            return not before.endswith(tuple("$€£"))  # as 3M
        if before.endswith(("page ", "p. ")):
            return any(source.hits[0].page == figure.value for source in cited)
        near = _words(text[max(figure.start - _NEAR, 0) : figure.end + _NEAR])
        topics = (near, _words(f"{self.question} {text}")) if text else ()
        texts = [source.text for source in cited if not _is_made_up(figure, source)]
        return any(_is_in(form, scales, topics, each) for form in forms for each in texts)


def _is_made_up(figure: Figure, source: Source) -> bool:
    """As by `SELECT 999`."""
    chosen = re.split(r"(?i)\bfrom\b", source.text)[0] if source.is_a_query else ""
    return any(each.value == figure.value not in _CONSTANTS for each in figures(chosen))


def _about(source: Source) -> str:
    hit = source.hits[0]
    return f"{hit.name} {hit.subject} {hit.period} {hit.page} {hit.title} {hit.section}"


def _words(text: str) -> set[str]:
    return {term for term in terms(text) if not (term[0].isdigit() or scales_in(term))}


def _is_in(
    figure: Figure, its_scales: Collection[float], topics: Sequence[set[str]], text: str
) -> bool:
    """A page has so many figures that a short one must also stand on a line about the same."""
    lines, scales = _lines(text)
    if figure.is_percent and not re.search(r"(?i)%|per ?cent|prozent", text):
        return False
    length = len(figure.digits.replace(",", "").replace(".", "").strip("0"))
    is_verbatim = any(each.digits == figure.digits for line in lines for each in line.figures)
    if length + is_verbatim < _SURE:
        related = ([line for line in lines if line.terms & topic] for topic in topics)
        lines = next(filter(None, related), lines)
    return any(
        # A table's scale may stand on another page. Then the answer's own is taken on trust.
        is_same(
            figure, its_scales, each, scales or (ANY_SCALE if line.is_row and figure.scale else ())
        )
        for line in lines
        for each in line.figures
        if _units_agree(figure, each, line.is_row)
    )


def _units_agree(said: Figure, source: Figure, is_in_a_row: bool) -> bool:
    """A cell's unit may stand in its heading, and so may that of a large sum in a sentence."""
    if said.is_percent or source.is_percent:
        is_bare = not (said.scale or source.scale)
        return said.is_percent == source.is_percent or (
            is_bare and (is_in_a_row or source.is_percent)
        )
    return is_in_a_row or not said.scale or bool(source.scale) or len(source.digits) > 2


class _Line(NamedTuple):
    terms: set[str]
    figures: list[Figure]
    is_row: bool


@lru_cache(256)
def _lines(text: str) -> tuple[list[_Line], set[float]]:
    """Each row or sentence, and the scales that the text may be in."""
    has_commas = bool(re.search(r"\d,\d\d?(?![\d,])|\d\.\d{3}(?!\d)", text))  # for decimals
    lines, above, header = [], set[str](), set[str]()
    for line in _LINE.split(text):
        own, numbers, is_row = _words(line), list(stated(line, has_commas)), line.startswith("|")
        header = (header or own) if is_row else set()
        # A label may stand above its figures, and a column's name far above.
        lines.append(_Line(own | above | header, numbers, is_row))
        if own and all(figure.is_year for figure in numbers):
            above = own
    return lines, scales_in(text)


def _may_be_constant(figure: Figure) -> bool:
    return (
        figure.value in _CONSTANTS
        and not figure.scale
        and (not figure.is_percent or figure.value == 100)
    )


def _is_constant(text: str, figure: Figure) -> bool:
    """One may divide by 12 or add 1, but an added 100 is a claim."""
    around = text[: figure.start].rstrip()[-1:] + text[figure.end :].lstrip()[:1]
    signs = "*/^x+-" if figure.value == 1 else "*/^x"
    return _may_be_constant(figure) and any(sign in around.translate(_SIGNS) for sign in signs)


def _is_result(figure: Figure, results: Sequence[float]) -> bool:
    factors = (
        (1, 100) if figure.is_percent else (1, 1e3, 1e-3, 1e-6, 1e-9) if figure.scale else (1,)
    )
    return any(
        abs(abs(result) * factor - value) <= leeway * 1.1
        for value, leeway in figure.readings[:2]
        for result in results
        for factor in factors
    )


def _calculated(text: str, said: Sequence[Figure], known: Sequence[Figure]) -> Iterator[float]:
    """What its expressions come to, and the plain relations of two figures that it shows."""
    amounts = [figure for figure in known if not figure.is_year]
    yield from (figure.value / 100 for figure in amounts if figure.is_percent)
    for a, b in permutations(amounts if len(amounts) <= _PAIRED else (), 2):
        x, y = a.value * (a.scale or b.scale or 1) / (b.scale or a.scale or 1), b.value
        if x and y and a.is_percent == b.is_percent:
            yield from (x - y, x + y, x / y, x / y - 1)
    tokens, last = [], 0
    for figure in (each for each in said if not each.is_year):
        between = re.sub(r"(?<=\w)-(?=\w)|\*\*", "", text[last : figure.start]).replace(" x ", "*")
        tokens += re.findall(r"[-+*/()=≈^]", between.translate(_SIGNS))
        is_known = figure in known or _is_constant(text, figure)
        tokens.append(repr(figure.value) if is_known else "?")
        tokens += ")" * (")" in text[figure.start : figure.end])
        last = figure.end
    tokens += re.findall(r"\)", text[last:].translate(_SIGNS))
    for start, end in combinations(range(min(len(tokens), 2 * _LONGEST_SUM) + 1), 2):
        run = " ".join(tokens[start:end])
        if (
            2 < end - start <= _LONGEST_SUM
            and re.search(r"\d.*[-+*/^].*\d", run)
            and not re.search(r"[?=≈]", run)
        ):
            with suppress(BadRequest):
                yield evaluate(run)
