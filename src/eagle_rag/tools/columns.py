"""Read a column's numbers and dates as people type them. The column as a whole decides how."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import filterfalse

from dateutil import parser

_NUMBER = re.compile(
    r"(?P<open>[-−–+(]?) ?(?P<before>[A-Z]{0,3}[$€£¥₹]|[A-Z]{3}(?= ))? ?(?P<sign>[-−–(]?)"
    r"(?P<digits>\d+(?:[ \u00a0\u202f'’]\d{3})*(?:[.,]\d+)*|[.,]\d+)(?P<power>[eE][-+]?\d{1,2})?\)?"
    r" ?(?P<after>[^\d\s()/:-][^\d\s()]{0,11})?\)?(?P<minus>-?)"
)
_COMMA_DECIMAL = re.compile(
    r".*,(?:\d\d?|\d{4,})|0?,\d+|.*\..*,\d+|\d+(?:\.\d{3}){2,}|(?:.*\D)?\d{4,},\d+"
)
_DOT_DECIMAL = re.compile(
    r".*\.(?:\d\d?|\d{4,})|0?\.\d+|.*,.*\.\d+|\d+(?:,\d{2,3}){2,}|(?:.*\D)?\d{4,}\.\d+"
)
_NUMERIC_DATE = re.compile(r"(\d\d?)([./-])(\d\d?)\2(?:\d{4}|\d\d)(?: \d\d?:\d\d.*)?")
_OTHER_DATE = re.compile(
    r"\d{4}([./-])\d\d?\1\d\d?(?:[ T].*)?|(?=.*[A-Za-z]{3})\w+\.?[ -]\w+[.,]?[ -]\d{2,4}"
)
_FACTORS = {
    **dict.fromkeys(("k", "tsd", "thousand"), 10**3),
    **dict.fromkeys(("m", "mn", "mio", "million"), 10**6),
    **dict.fromkeys(("b", "bn", "mrd", "billion"), 10**9),
}
_SCALE = re.compile(rf"(?i)({'|'.join(_FACTORS)})\.?([$€£¥₹]?)$")
_MOST = 0.8  # of a column's cells, for it to be of one kind

Value = float | str | None


@dataclass(frozen=True, slots=True)
class Column:
    kind: str  # number, date or text
    values: Sequence[Value]
    units: Sequence[str] = ()  # of each value, if they differ
    note: str = ""


def has_decimal_comma(cells: Sequence[str]) -> bool | None:
    """None if each number could be read either way, as 1.234 can."""
    digits = [
        found["digits"]
        for found in map(_NUMBER.fullmatch, filterfalse(_NUMERIC_DATE.match, set(cells)))
        if found
    ]
    comma, dot = (
        sum(bool(kind.fullmatch(d)) for d in digits) for kind in (_COMMA_DECIMAL, _DOT_DECIMAL)
    )
    return None if comma == dot else comma > dot


def read(cells: Sequence[str], comma_elsewhere: bool | None) -> Column:
    """`comma_elsewhere` is how the table's other columns write decimals."""
    filled = Counter(cell for cell in cells if any(map(str.isalnum, cell)))
    column = filled and (_dates(cells, filled) or _numbers(cells, filled, comma_elsewhere))
    return column or Column("text", [cell or None for cell in cells])


def _numbers(
    cells: Sequence[str], filled: Counter[str], comma_elsewhere: bool | None
) -> Column | None:
    found = {cell: match for cell in filled if (match := _NUMBER.fullmatch(cell))}
    # A postcode or an account is no quantity.
    is_code = any(re.fullmatch(r"0\d+|\d{16,}|\+[\d ]{9,}|\d+E\d+", cell) for cell in found)
    own = has_decimal_comma(list(found))
    comma = comma_elsewhere if own is None else own
    values = {
        cell: value
        for cell, match in found.items()
        if (value := _value(match, bool(comma))) is not None
    }
    if is_code or not _are_most(values, filled):
        return None
    units = {cell: _unit(found[cell])[0] for cell in values}
    notes = [_unread(values, filled)]
    if comma is None and (example := next((c for c in values if "." in found[c]["digits"]), None)):
        notes.append(f"{example} was read as {values[example]:g}, but the dot may part thousands")
    kinds = sorted(set(units.values()) - {""})
    kinds += ["none"] * (kinds == ["%"] and "" in units.values())  # 0.1 may be 10%
    if kinds:
        notes.append(
            f"its units differ ({', '.join(kinds[:6])})" if kinds[1:] else f"in {kinds[0]}"
        )
    each = [units.get(cell, "") for cell in cells] if kinds[1:] else ()
    return Column("number", list(map(values.get, cells)), each, "; ".join(filter(None, notes)))


def _unit(match: re.Match[str]) -> tuple[str, int]:
    """With its factor. An m is metres, unless it follows a sum of money."""
    before, after = match["before"] or "", match["after"] or ""
    scale = _SCALE.match(after)
    if scale and (before or scale[1][1:] or scale[2] or scale[1] in "kK"):
        return before or scale[2], _FACTORS[scale[1].lower()]
    return before or after, 1


def _value(match: re.Match[str], comma: bool) -> float | None:
    whole, *decimals = re.sub(r"[^\d.,]", "", match["digits"]).split("," if comma else ".")
    groups = whole.split("." if comma else ",")
    if (
        decimals[1:]
        or not "".join(decimals or "0").isdigit()
        or (groups[1:] and len(groups[-1]) != 3)
    ):
        return None
    value = float(f"{''.join(groups) or 0}.{''.join(decimals)}0{match['power'] or ''}")
    value = round(value * _unit(match)[1], 12)
    value = -value if (match["open"] + match["sign"] + match["minus"]).strip("+") else value
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _dates(cells: Sequence[str], filled: Counter[str]) -> Column | None:
    numeric = {cell: match for cell in filled if (match := _NUMERIC_DATE.fullmatch(cell))}
    shaped = [cell for cell in filled if cell in numeric or _OTHER_DATE.fullmatch(cell)]
    if not _are_most(dict.fromkeys(shaped), filled):
        return None
    day_first = any(int(m[1]) > 12 or m[2] == "." for m in numeric.values())
    month_first = any(int(m[3]) > 12 for m in numeric.values())
    if day_first == month_first and (doubtful := [c for c, m in numeric.items() if m[1] != m[3]]):
        note = f"left as text, since {doubtful[0]} may have its day or its month first"
        return Column("text", [cell or None for cell in cells], note=note)

    @cache
    def date(cell: str) -> str | None:
        try:
            is_iso = cell[4:5] == "-" and len(cell) >= len("2024-01-01")
            read = (
                datetime.fromisoformat(cell)
                if is_iso
                else parser.parse(cell, dayfirst=day_first and cell in numeric)
            )
        except (ValueError, OverflowError):
            return None
        return read.isoformat(" ").removesuffix(" 00:00:00")

    values = {cell: day for cell in shaped if (day := date(cell))}
    if not _are_most(values, filled):
        return None
    return Column("date", list(map(values.get, cells)), note=_unread(values, filled))


def _are_most(read: Mapping[str, object], filled: Counter[str]) -> bool:
    """In a short column one "n/a" is a large share."""
    count = sum(filled[cell] for cell in read)
    return count >= _MOST * filled.total() or (count > 1 and len(filled) - len(read) == 1)


def _unread(read: Mapping[str, object], filled: Counter[str]) -> str:
    others = [cell for cell in filled if cell not in read]
    count = sum(filled[cell] for cell in others)
    return f"{count:,} cells such as {others[0][:40]!r} are NULL" if others else ""
