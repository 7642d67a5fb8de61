"""Pick the cells of a row that a question means: by their column's words and period."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from eagle_rag.answer import belonging, grids
from eagle_rag.answer.asked import Asked
from eagle_rag.answer.grids import Row
from eagle_rag.records import Hit, Table
from eagle_rag.terms import periods

_WHOLE = re.compile(r"(?i)(?:total|consolidated)\b")


@dataclass(slots=True)
class Cells:
    hit: Hit
    table: Table
    row: Row
    keys: Sequence[int]  # the cells that name the row
    picked: Sequence[int]
    held: frozenset[str]  # the question's terms that they have, with their headings
    signs: dict[str, float] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.row.cells[at] for at in self.keys)))

    @property
    def value(self) -> str:
        return "".join(filter(str.isalnum, self.row.cells[self.picked[0]]))

    @property
    def column(self) -> str:
        return self.row.columns[self.picked[0]]


def pick(asked: Asked, hit: Hit, table: Table, row: Row) -> Cells | None:
    keys = _keys(asked, row)
    label = " ".join([row.group, *(row.cells[at] for at in keys)])
    others = [
        at for at, cell in enumerate(row.cells) if at not in keys and any(map(str.isalnum, cell))
    ]
    wanted = asked.years - periods.years(label)  # the years that a column must give
    period: float | None = float(bool(asked.years))
    if asked.years and wanted == asked.years:
        if any(map(periods.years, row.columns[1:])):
            others = _in_period(asked, row, others)
        elif periods.years(label):
            return None
        else:
            sheet = table.section.rpartition(" > ")[2]
            period = belonging.period_fit(
                asked, hit, " ".join([table.caption, row.columns[0], sheet])
            )
    # A report's figures are dated. A table with no date is its contents, or lost its header.
    if period is None or not others or (asked.years and hit.subject and period < 1):
        return None
    held = asked.held_by(" ".join([label, *(row.columns[at] for at in keys)]))
    picked = _best_columns(asked, row, others, held, wanted)
    column = row.columns[picked[0]]
    blank = [at for at, cell in enumerate(row.cells) if at and not cell]
    if any(asked.held_by(row.columns[at]) - held - asked.held_by(column) for at in blank):
        return None  # it is the empty cell that was asked for
    if not (own := asked.held_by(column) - held):
        own = asked.held_by(
            " ".join(row.cells[at] for at in picked if not grids.is_figure(row.cells[at]))
        )
    signs = {"period": period, "words": asked.share(held | own)}
    is_a_part = asked.terms_of(grids.bare(column)) - asked.said and not _WHOLE.match(column)
    signs["other_column"] = bool(is_a_part and any(map(periods.years, row.columns[1:])))
    signs["several"] = len(picked) > len(asked.years) > 0  # as the quarters of a year
    return Cells(hit, table, row, keys, sorted(set(picked)), held | own, signs)


def _keys(asked: Asked, row: Row) -> list[int]:
    """A row may be named by any of its cells, as a person is by surname or by number."""
    said, first = asked.said.union(map(str, asked.years)), asked.terms_of(row.cells[0])
    keys = []
    for at, cell in enumerate(row.cells[1:], 1):
        is_amount = grids.is_figure(cell) and not (
            cell.isdigit() and asked.held_by(row.columns[at])
        )
        own = asked.terms_of(cell)
        if not is_amount and own - first and 3 * len(own & said) >= 2 * len(own):
            keys.append(at)
    return [0, *keys] if not keys or asked.held_by(row.cells[0]) else keys


def _in_period(asked: Asked, row: Row, among: Sequence[int]) -> list[int]:
    has_year = asked.years & periods.years(" ".join(row.columns))

    def fits(column: str) -> bool:
        if not (years := periods.years(column)):
            # Between two dated columns may stand what changed from the one to the other.
            return bool(has_year and asked.held_by(column))
        return years <= asked.years if len(asked.years) > 1 else bool(years & asked.years)

    return [at for at in among if fits(row.columns[at])]


def _best_columns(
    asked: Asked, row: Row, among: Sequence[int], in_label: frozenset[str], years: frozenset[int]
) -> list[int]:
    dated = {at: periods.years(row.columns[at]) for at in among}

    def fit(at: int) -> tuple[int, ...]:
        column = row.columns[at]
        adds = len(asked.held_by(column) - in_label)
        # With no year in the question, the latest is meant.
        latest = 0 if asked.years else max(dated[at], default=0)
        is_whole = bool(_WHOLE.match(grids.bare(column)))
        extra = len(asked.terms_of(grids.bare(column)) - asked.said) if adds or dated[at] else 0
        return adds, latest, is_whole and not adds, -extra, len(dated[at] & asked.years)

    best = max(map(fit, among))
    picked = [at for at in among if fit(at) == best]
    for year in sorted(years.difference(*(dated[at] for at in picked))):
        picked += sorted((at for at in among if year in dated[at]), key=fit)[-1:]
    return picked
