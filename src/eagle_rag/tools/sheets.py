"""Make a stored table fit for SQL: plain column names, typed values, and no rows of totals."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import add

from eagle_rag.records import Table
from eagle_rag.tools import columns
from eagle_rag.tools.columns import Column, Value

_TOTAL = re.compile(
    r"(?i)\b(?:(?:sub-?|sous-)?tota(?:l|ls|le|al|ux)|sum|summa|(?:zwischen|gesamt)?summe|gesamt|ergebnis"
    r"|razem|итого|всего)\b|[合总總小][计計]"
)
_STATISTICS = {"average", "avg", "mean", "median", "max", "min", "count", "durchschnitt", "moyenne"}
_FOOTER, _NAMED = 8, 5  # rows
_LONGEST_CELL = 4000  # characters


@dataclass(frozen=True, slots=True)
class Sheet:
    columns: dict[str, Column]
    kept: Sequence[int]  # the rows that are no totals
    notes: Sequence[str]

    def rows(self) -> Iterator[tuple[Value, ...]]:
        every = list(zip(*(column.values for column in self.columns.values()), strict=True))
        return (every[at] for at in self.kept)


def of(table: Table) -> Sheet:
    width = max([len(table.header), *(len(row.cells) for row in table.rows)])
    rows = [[*row.cells, *[""] * (width - len(row.cells))] for row in table.rows]
    header = list(table.header) or _header_of(rows)
    rows = [row for row in rows if row != header]  # as each printed page has
    rows, footer = _without_footer(rows)
    cells = [[row[at].strip()[:_LONGEST_CELL] for row in rows] for at in range(width)]
    votes = {columns.has_decimal_comma(column[:2000]) for column in cells} - {None}
    read = [columns.read(column, _only(votes)) for column in cells]
    totals = set(_totals(cells, read))
    read[:1] = map(_filled_down, read[:1])
    named: dict[str, Column] = {}
    for at, column in enumerate(read):
        name = _name("".join(header[at : at + 1]), at, named)
        named[name] = column
        if column.units:
            named[_name(f"{name}_unit", at, named)] = Column("text", column.units)
    notes = [f"{name}: {column.note}" for name, column in named.items() if column.note]
    if left_out := [*(rows[at] for at in sorted(totals)), *footer]:
        some = " / ".join(" | ".join(filter(None, row))[:100] for row in left_out[-_NAMED:])
        notes.append(f"rows of totals left out: {len(left_out):,}, such as {some}")
    return Sheet(named, [at for at in range(len(rows)) if at not in totals], notes)


def _header_of(rows: Sequence[list[str]]) -> list[str]:
    """A reader in doubt leaves a table with none. Words over a column of numbers are one."""
    first, *below = rows[:20] or [[]]
    is_words = all(cell and not any(map(str.isdigit, cell)) for cell in first)
    has_numbers = any(columns.read(own, None).kind != "text" for own in zip(*below, strict=True))
    return first if is_words and has_numbers else []


def _only(votes: set[bool | None]) -> bool | None:
    return next(iter(votes)) if len(votes) == 1 else None


def _name(heading: str, at: int, taken: Collection[str]) -> str:
    name = re.sub(r"\W+", "_", heading.lower()).strip("_")[:60] or f"column_{at + 1}"
    name = f"_{name}" if name[0].isdigit() else name
    while name in taken:
        name += f"_{at + 1}"
    return name


def _without_footer(rows: list[list[str]]) -> tuple[list[list[str]], list[list[str]]]:
    """The last rows from a bare "Total" or "Average" on, as an invoice has its tax below them."""
    usual, start = max(map(_filled, rows), default=0), len(rows)
    for at in reversed(range(max(len(rows) - _FOOTER, 2), len(rows))):
        labels = (cell.lower().removeprefix("grand ").strip(" :") for cell in rows[at])
        if any(_TOTAL.fullmatch(label) or label in _STATISTICS for label in labels):
            if (
                _filled(rows[at]) < usual
                or sum(not cell[:1].isalpha() for cell in rows[at]) >= usual - 1
            ):
                start = at
        elif _filled(rows[at]) >= usual or rows[at][0]:
            break
    return rows[:start], rows[start:]


def _totals(cells: Sequence[Sequence[str]], read: Sequence[Column]) -> Iterator[int]:
    """Such a row adds up others, and says so or says nothing. A firm may be called Total."""
    numbers = [column.values for column in read if column.kind == "number"]
    texts = [own for own, column in zip(cells, read, strict=True) if column.kind != "number"]
    amounts = [
        [v if isinstance(v, int | float) else 0 for v in row] for row in zip(*numbers, strict=True)
    ]
    said = [
        at
        for at in range(len(amounts))
        if any(len(own[at]) < 60 and _TOTAL.search(own[at]) for own in texts)
    ]
    # A total may also head its rows, up to the next.
    ends = dict(pairwise([*said, len(amounts)]))
    since, ever, count = [0.0] * len(numbers), [0.0] * len(numbers), 0
    for at, values in enumerate(amounts):
        if at in ends or (count > 1 and texts and not any(own[at] for own in texts)):
            below = list(map(sum, zip(*amounts[at + 1 : ends.get(at, at)], strict=True)))
            sums = (
                pair
                for totals in (since, ever, below)
                for pair in zip(values, totals, strict=False)
            )
            leeway = 5e-3 if at in ends else 1e-6  # cells may be shown rounded
            if any(value and math.isclose(value, total, rel_tol=leeway) for value, total in sums):
                since, count = [0.0] * len(numbers), 0
                yield at
                continue
        count += 1
        since, ever = list(map(add, since, values)), list(map(add, ever, values))


def _filled_down(first: Column) -> Column:
    """A group's name may be written only on its first row."""
    values = first.values
    if first.kind != "text" or not (values and values[0]) or 4 * values.count(None) < len(values):
        return first
    filled: list[Value] = []
    for value in values:
        filled.append(value or filled[-1])
    return Column("text", filled, note="empty cells take the name above them")


def _filled(row: Sequence[str]) -> int:
    return len(row) - row.count("")
