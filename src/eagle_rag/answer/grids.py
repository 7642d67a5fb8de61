"""Read a table as people do: each row under its group, and each cell under all its headings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from eagle_rag.records import Table, TableRow
from eagle_rag.terms import periods

_FIGURE = re.compile(r"[-+−–(\s]*(?:[A-Z]{0,3}[$€£¥₹])?[-−(\s]*\d[\d\s.,'’]*\)?\s*\S{0,8}\s*\)?")
_SCALE = re.compile(
    r"(?i)\b(thousand|million|billion)s\b|(?:(?<=[$€£])\s?['’]?|\(['’]?(?=000))(000|m|bn)s?\b"
)
_OF = re.compile(r"(?i)(?:thousand|[mb]illion)s( of [^,;:()\d\n]{3,20})(?=[,;:)\n]|$)")
_SCALES = {"000": "thousand", "m": "million", "bn": "billion"}
ASIDE = re.compile(r"\([^()]*\)|\[[^]]*\]")
_DATE = re.compile(
    r"(?i)\b(?:(?:for the )?(?:fiscal |financial |\d+ )?(?:year|week)s? end(?:ed|ing)|as (?:of|at)"
    r"|fiscal(?: year)?|(?:\d\d? )?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?(?: \d\d?\b)?)"
)
_FOOTNOTE = re.compile(r"(?<=[a-z]{3})\d\b")
_DAY = re.compile(r"\d\d? [A-Z][a-z]+\.?")


@dataclass(frozen=True, slots=True)
class Row:
    source: TableRow
    cells: Sequence[str]  # the first is its label
    columns: Sequence[str]  # the headings over each cell
    group: str  # the label with no figures that it stands under


def is_figure(cell: str) -> bool:
    is_date = _DAY.fullmatch(cell) or periods.years(cell)
    return bool(_FIGURE.fullmatch(cell)) and not is_date


def currency(*places: str) -> str:
    """Such as " of euros", if a place states its scale so."""
    found = next(filter(None, map(_OF.search, places)), None)
    return found[1] if found else ""


def scale(*places: str) -> str:
    """Such as million: that of the first of these places that states one."""
    for found in filter(None, map(_SCALE.search, places)):
        word = found[found.lastindex or 0].lower()
        return _SCALES.get(word, word)
    return ""


@lru_cache(4096)  # as for `periods.years`
def bare(heading: str) -> str:
    """What a label or a heading says beside its period, its unit and its asides."""
    rest = _FOOTNOTE.sub("", _DATE.sub(" ", periods.PERIOD.sub(" ", ASIDE.sub(" ", heading))))
    return " ".join(
        word for word in rest.split() if any(map(str.isalnum, word)) and not scale(word)
    )


def rows(table: Table) -> Iterator[Row]:
    figured = [any(map(is_figure, row.cells[1:])) for row in table.rows]
    last = max((at for at, has in enumerate(figured) if has), default=-1)
    heads, group, is_heading = [table.header] if table.header else [], "", True
    columns = _columns(heads)
    for at, row in enumerate(table.rows):
        label, *values = row.cells
        if at < last and not figured[at] and _names_columns(row.cells, is_heading):
            heads = [*heads, row.cells] if is_heading else [row.cells]
            columns, is_heading = _columns(heads), True
        elif at < last and not any(values):
            is_wrapped = at and not any(table.rows[at - 1].cells[1:])
            group = f"{group if is_wrapped else ''} {label}".strip(" :：")
        elif any(row.cells):
            # A row of figures with no label adds up those above it.
            label = label or (f"Total {group}".strip() if figured[at] and not is_heading else "")
            padded = [*columns, *[""] * len(row.cells)][: len(row.cells)]
            yield Row(row, [label, *values], padded, group)
            group, is_heading = "" if label.lower().startswith("total") else group, False


def _names_columns(cells: Sequence[str], is_at_top: bool) -> bool:
    """Further down, a row of words is data, unless it names periods."""
    label, *values = cells
    if not any(any(map(str.isalnum, value)) for value in values):
        return False
    dated = sum(bool(periods.years(value)) for value in values)
    return not label or dated > 1 or (is_at_top and bool(dated or scale(*cells)))


def _columns(heads: Sequence[Sequence[str]]) -> list[str]:
    """A heading that has others below it also covers the empty cells beside it."""
    spread = []
    for at, (corner, *cells) in enumerate(heads):
        filled = [cell for cell in cells if cell]
        if len(filled) == 1 and len(heads) > 1:
            cells = filled * len(cells)
        elif at < len(heads) - 1:
            for n in range(1, len(cells)):
                cells[n] = cells[n] or cells[n - 1]
        spread.append([corner, *cells])
    stacks = zip(*spread, strict=False)
    return [" ".join(dict.fromkeys(filter(None, stack))) for stack in stacks]
