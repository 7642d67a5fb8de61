"""Put cells into words: "Net sales, 2018: $32,765 million"."""

import re

from eagle_rag.answer import grids
from eagle_rag.answer.picking import Cells
from eagle_rag.terms import periods

_CURRENCY = re.compile("[$€£¥₹]")
_UNSCALED = re.compile(r"(?i)\bper\b|\bEPS\b|%")


def shown(cells: Cells, with_group: bool = True) -> str:
    row = cells.row
    has_group = with_group and row.group and row.group.casefold() not in cells.label.casefold()
    label = f"{row.group}: {cells.label}" if has_group else cells.label
    pairs = [(_heading(row.columns[at]), _with_unit(cells, at)) for at in cells.picked]
    said = "; ".join(f"{column}: {value}" if column else value for column, value in pairs)
    return f"{label}{', ' if pairs[0][0] else ': '}{said}" if label else said


def for_the_judge(cells: Cells) -> str:
    title = cells.table.caption.partition("\n")[0][:120]
    return f"{title}. {shown(cells)}" if title else shown(cells)


def for_the_finder(cells: Cells) -> tuple[str, str]:
    """It was trained on sentences. The second part is the value."""
    row = cells.row
    at = next((at for at in cells.picked if grids.is_figure(row.cells[at])), cells.picked[0])
    words = (row.cells[n] for n in cells.picked if n != at and not grids.is_figure(row.cells[n]))
    column = _heading(row.columns[at])
    column = f"in {column}" if periods.years(column) else column
    return " ".join(
        filter(None, [row.group, cells.label, *words, column])
    ), f" was {row.cells[at]}."


def _heading(column: str) -> str:
    without_scale = grids.ASIDE.sub(lambda aside: "" if grids.scale(aside[0]) else aside[0], column)
    return "" if column.lower() == "value" else " ".join(without_scale.split())


def _with_unit(cells: Cells, at: int) -> str:
    """A table's scale does not hold for all its rows, so it joins only a sum of money."""
    row = cells.row
    value = re.sub(r"(?<=[$€£¥₹]) ", "", " ".join(row.cells[at].split()))
    places = (cells.label, row.columns[at], row.group, row.columns[0], cells.table.caption)
    scale = grids.scale(*places)
    has_its_own = value[-1:].isalpha() or grids.scale(_heading(row.columns[at]))
    is_unscaled = _UNSCALED.search(f"{row.group} {cells.label} {row.columns[at]} {value}")
    if not (scale and grids.is_figure(value)) or has_its_own or is_unscaled:
        return value
    return (
        f"{value} {scale}"
        if _CURRENCY.search(value)
        else f"{value} (table in {scale}s{grids.currency(*places)})"
    )
