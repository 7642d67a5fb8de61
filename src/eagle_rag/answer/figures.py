"""Find the figures in a text, and tell whether one is another, rounded or in other units."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

_SCALES = {
    **dict.fromkeys(("thousand", "k", "tsd", "tausend", "тыс", "千"), 1e3),
    **dict.fromkeys(
        ("million", "m", "mm", "mn", "mio", "millionen", "millones", "млн", "百万"), 1e6
    ),
    **dict.fromkeys(("billion", "b", "bn", "md", "mrd", "milliard", "milliarden", "млрд"), 1e9),
    **{"trillion": 1e12, "万": 1e4, "亿": 1e8, "lakh": 1e5, "crore": 1e7},
}
_SCALE = "|".join(sorted(_SCALES, key=len, reverse=True))
_FIGURE = re.compile(
    r"(?i)(\d{1,3}(?:[ \u00a0\u202f'’]\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
    rf"\)?(?: ?(?:(%|per ?cent)|({_SCALE})s?(?![a-z])))?"
)
_SPELT = "|".join(word for word in _SCALES if word[2:] or not word.isascii())
_STATED = re.compile(rf"(?i)(?<![a-z])({_SPELT})|[’'(]000|[$€£] ?(m|bn)\b")
_WORDS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety hundred".split()  # noqa: SIM905
_IN_WORDS = re.compile(
    rf"(?i)\b(?:({'|'.join(_TENS)})(?:[- ]({'|'.join(_WORDS[:9])}))?|({'|'.join(_WORDS)}))\b"
)
_HEDGE = re.compile(
    r"(?i)(?:about|around|approximately|roughly|nearly|almost|over|than|some|[~≈])\W*$"
)
ANY_SCALE = (1.0, 1e3, 1e6, 1e9)


@dataclass(frozen=True, slots=True)
class Figure:
    start: int
    end: int
    digits: str
    readings: tuple[tuple[float, float], ...]  # each value, and by how much rounding may move it
    scale: float | None = None
    is_percent: bool = False

    @property
    def value(self) -> float:
        return self.readings[0][0] if self.readings else 0

    @property
    def is_year(self) -> bool:
        return bool(re.fullmatch(r"(?:19|20)\d\d", self.digits)) and not (
            self.scale or self.is_percent
        )


def figures(text: str) -> Iterator[Figure]:
    for found in _FIGURE.finditer(text):
        is_hedged = bool(_HEDGE.search(text, max(found.start() - 20, 0), found.start()))
        scale = _SCALES.get((found[3] or "").lower())
        is_english = text.endswith(("$", "£"), 0, found.start())  # where 1,234 is never a fraction
        readings = _readings(found[1], is_hedged)[: 1 if is_english else 2]
        yield Figure(*found.span(), found[1], readings, scale, bool(found[2]))


def stated(text: str, has_decimal_commas: bool) -> Iterator[Figure]:
    """All that a source may mean: also numbers in words, and the parts of `12 100` or `80,443`."""
    for figure in figures(text):
        yield figure if has_decimal_commas else replace(figure, readings=figure.readings[:1])
        if " " in figure.digits or not figure.readings:
            for part in re.split(r"[ ,]", figure.digits):
                yield Figure(figure.start, figure.end, part, _readings(part, False))
    for found in _IN_WORDS.finditer(text):
        tens, unit = (found[1] or "").lower(), (found[2] or found[3] or "").lower()
        value = (10 * _TENS.index(tens) + 20 if tens else 0) + (
            _WORDS.index(unit) + 1 if unit else 0
        )
        yield Figure(*found.span(), str(value), ((value, 0.5),))


def scales_in(text: str) -> set[float]:
    return {
        _SCALES.get((found[1] or found[2] or "k").lower(), 1e3) for found in _STATED.finditer(text)
    }


def is_same(
    said: Figure, its_scales: Collection[float], source: Figure, scales: Collection[float]
) -> bool:
    """The scales are those that each may have if it states none, as a table's cells do."""
    if said.digits == source.digits and not (said.scale or said.readings):  # as 1.2.3
        return True
    pairs = [(a, b) for a in _or(said.scale, its_scales) for b in _or(source.scale, scales)]
    pairs += [(1, 1)] * (not said.scale)
    return any(
        abs(value * a - other * b) <= leeway * a * 1.000001
        for value, leeway in said.readings
        for other, _ in source.readings
        for a, b in pairs
    )


def _or(own: float | None, others: Collection[float]) -> Collection[float]:
    return [own] if own else {1, *others}


def _readings(digits: str, is_hedged: bool) -> tuple[tuple[float, float], ...]:
    """With a decimal dot, and with a decimal comma, as far as each is possible."""
    found = {}
    for point, mark in (".,", ",."):
        whole, _, decimals = re.sub(r"[^\d.,]", "", digits).partition(point)
        first, *groups = whole.split(mark)
        is_grouped = not groups or (len(groups[-1]) == 3 and 0 < len(first) <= 3 and first != "0")
        if is_grouped and (not decimals or decimals.isdigit()) and len(digits) < 30:
            whole = whole.replace(mark, "")
            zeros = 0 if decimals else len(whole) - len(whole.rstrip("0"))
            # 93,500 may be rounded, but 5,000 stands for 5,400 only after a word such as "about".
            is_round = 0 < zeros < len(whole) and (is_hedged or 1 < zeros < len(whole) - 1)
            step = 10.0 ** (zeros if is_round else -len(decimals))
            found[float(f"{whole or 0}.{decimals}0")] = step if is_hedged and is_round else step / 2
    return tuple(found.items())
