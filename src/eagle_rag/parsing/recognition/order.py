"""Order the pieces of text that OCR found, by cutting the page along its white space."""

from collections.abc import Callable
from itertools import pairwise

from eagle_rag.parsing.layout import Cell, Line, is_prose

_Span = Callable[[Line], tuple[float, float]]


def arranged(pieces: list[Line]) -> list[Line]:
    """Give columns of text one after the other, and join the pieces of a table's row."""
    ordered: list[Line] = []
    regions = [pieces] if pieces else []
    while regions:
        region = regions.pop()
        parts = _parted(region, lambda piece: (piece.left, piece.right))
        if len(parts) > 1 and _is_table(parts):
            parts = [region]
        elif len(parts) == 1:
            parts = _parted(region, _core)
        if len(parts) == 1:
            ordered += _rows(region)
        else:
            regions += reversed(parts)
    return ordered


def _core(piece: Line) -> tuple[float, float]:
    margin = (piece.bottom - piece.top) / 4  # the boxes of close lines overlap
    return piece.top + margin, piece.bottom - margin


def _parted(region: list[Line], span: _Span) -> list[list[Line]]:
    """Cut a region at its widest gaps along one axis."""
    region = sorted(region, key=span)
    gaps, reach = {}, span(region[0])[1]
    for at, piece in enumerate(region):
        start, end = span(piece)
        if start > reach:
            gaps[at] = start - reach
        reach = max(reach, end)
    widest = max(gaps.values(), default=0)
    cuts = [0, *(at for at, gap in gaps.items() if gap > 0.8 * widest), len(region)]
    return [region[start:end] for start, end in pairwise(cuts)]


def _is_table(columns: list[list[Line]]) -> bool:
    """Whether columns share their rows, and none runs on from line to line."""
    stacks = [_rows(column) for column in columns]
    if any(map(is_prose, stacks)):
        return False
    counts = [len(stack) for stack in stacks]
    shared = sum(counts) - len(_rows([piece for column in columns for piece in column]))
    return shared >= 0.8 * (sum(counts) - max(counts))


def _rows(region: list[Line]) -> list[Line]:
    rows: list[list[Line]] = []
    for piece in sorted(region, key=lambda piece: piece.top + piece.bottom):
        if rows and _core(piece)[0] < _core(rows[-1][0])[1] - piece.size / 8:
            rows[-1].append(piece)
        else:
            rows.append([piece])
    return [_joined(sorted(row, key=lambda piece: piece.left)) for row in rows]


def _joined(row: list[Line]) -> Line:
    cells: list[Cell] = []
    for piece in row:
        if cells and piece.left - cells[-1].right < 0.5 * piece.size:
            cells[-1] = Cell(f"{cells[-1].text} {piece.text}", cells[-1].left, piece.right)
        else:
            cells.append(Cell(piece.text, piece.left, piece.right))
    return max(row, key=lambda piece: len(piece.text)).of(cells)
