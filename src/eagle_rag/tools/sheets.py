"""Make a stored table fit for SQL: plain column names, typed values, and no rows of totals."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from eagle_rag.records import Table
from eagle_rag.tools import columns
from eagle_rag.tools.columns import Column, Value

_TOTAL = re.compile(
    r"(?i)\b(?:(?:sub-?|sous-)?tota(?:l|ls|le|al|ux)|sum|summa|(?:zwischen|gesamt)?summe|gesamt|ergebnis"
    r"|razem|итого|всего)\b|[合总總小][计計]"
)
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
    cells = [[row[at].strip()[:_LONGEST_CELL] for row in rows] for at in range(width)]
    votes = {columns.has_decimal_comma(column[:2000]) for column in cells} - {None}
    read = [columns.read(column, _only(votes)) for column in cells]
    totals = set(_totals(cells, read))
    named: dict[str, Column] = {}
    for at, column in enumerate(read):
        name = _name("".join(header[at : at + 1]), at, named)
        named[name] = column
        if column.units:
            named[_name(f"{name}_unit", at, named)] = Column("text", column.units)
    notes = [f"{name}: {column.note}" for name, column in named.items() if column.note]
    if totals:
        notes.append(f"{len(totals):,} {'rows' if len(totals) > 1 else 'row'} of totals left out")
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


def _totals(cells: Sequence[Sequence[str]], read: Sequence[Column]) -> Iterator[int]:
    """Such a row adds up those above, and says so or says nothing. A firm may be called Total."""
    numbers = [column.values for column in read if column.kind == "number"]
    texts = [own for own, column in zip(cells, read, strict=True) if column.kind != "number"]
    usual = sorted(map(_filled, zip(*cells, strict=True)))[len(cells[0]) // 2] if numbers else 0
    since, ever, count = [0.0] * len(numbers), [0.0] * len(numbers), 0
    for at, (row, values) in enumerate(
        zip(zip(*cells, strict=True), zip(*numbers, strict=True), strict=False)
    ):
        says_so = _TOTAL.search("\n".join(cell for cell in row if len(cell) < 60))
        if says_so or (texts and not any(own[at] for own in texts)):
            sums = zip(values, since, ever, strict=True)
            adds_up = at > 1 and any(_is_sum(value, a) or _is_sum(value, b) for value, a, b in sums)
            is_last = at == len(cells[0]) - 1
            if (adds_up and (says_so or count > 1)) or (
                says_so and (_filled(row) < usual or (is_last and _is_bare(row)))
            ):
                since, count = [0.0] * len(numbers), 0
                yield at
                continue
        count += 1
        for n, value in enumerate(values):
            if isinstance(value, int | float):
                since[n] += value
                ever[n] += value


def _filled(row: Sequence[str]) -> int:
    return len(row) - row.count("")


def _is_bare(row: Sequence[str]) -> bool:
    return any(_TOTAL.fullmatch(cell.lower().removeprefix("grand ").strip(" :")) for cell in row)


def _is_sum(value: Value, total: float) -> bool:
    return (
        isinstance(value, int | float) and bool(value) and math.isclose(value, total, rel_tol=1e-4)
    )
