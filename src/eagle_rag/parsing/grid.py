"""Find the tables among the lines of a page, and line their cells up in columns."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise

from eagle_rag.parsing.blocks import Block, union, unwrap
from eagle_rag.parsing.layout import Cell, Line
from eagle_rag.records import Box

_MARKER = re.compile(
    r"[^\w\s]|o|\(?(?:\d{1,2}(?:\.\d{1,2})*|[a-zA-Z]|[ivx]{1,4})[.)]"
    r"|[A-Za-z]+ \d[\d.]*[A-Z]?\."
)
_AMOUNT = re.compile(r"(?!(?:19|20)\d\d\b)[-−–($€£¥ ]*\d[\d,. ]*[)% ]*|[$ ]*[—–-]")
_SIGNS = frozenset("$€£¥")
_TALLEST_CELL = 6  # in lines; anything taller that stands side by side is a column of text


def tables_apart(lines: list[Line], asides: Collection[int]) -> Iterator[tuple[bool, list[Line]]]:
    """Part lines into runs that are tables and runs that are not."""
    for line in lines:
        if line.cells:
            line.cells = () if id(line) in asides else _tidy(line.cells)
    lines = _with_wrapped_rows(lines)
    rows = [number for number, line in enumerate(lines) if line.cells]
    done = first = 0
    for at, row in enumerate(rows):
        if at + 1 < len(rows) and _continues(lines[row : rows[at + 1] + 1]):
            continue
        if at > first:
            before = lines[done : rows[first]]
            if _is_title(lines[rows[first] : row + 1]):
                title = lines[rows[first]]
                before += [title.of([cell]) for cell in title.cells]
                before += lines[rows[first] + 1 : rows[first + 1]]
                first += 1
            if before:
                yield False, before
            yield True, lines[rows[first] : row + 1]
            done = row + 1
        first = at + 1
    if done < len(lines):
        yield False, lines[done:]


def table(lines: list[Line], page: int | None, shown: Callable[[Box], Box]) -> Block:
    heads = next((n for n, line in enumerate(lines) if _has_amount(line)), 1)
    while heads and not lines[heads - 1].cells and lines[heads - 1].left < lines[0].parts[0].right:
        heads -= 1  # a label between the header and the figures
    if heads > 6:
        heads = 1
    if heads == 1 and 2 * len(lines[0].cells) < max(len(line.cells) for line in lines):
        heads = 0  # the rest of a row from the page before
    columns = _columns(lines[heads:])
    rows = [_placed(line.parts, columns) for line in lines[heads:]]
    boxes = [shown(line.box) for line in lines[heads:]]
    header: list[str] = []
    if heads:
        stacked = zip(*(_placed(line.parts, columns) for line in lines[:heads]), strict=True)
        header = [unwrap(names) for names in stacked]
        boxes.insert(0, shown(union(line.box for line in lines[:heads])))
    return Block(kind="table", page=page, boxes=boxes, header=header, rows=rows)


def _is_title(lines: list[Line]) -> bool:
    """Whether a table's first row is a title, with another at the far end of its line."""
    first, second, *_ = rows = [line for line in lines if line.cells]
    return (
        len(rows) > 3
        and len(first.cells) == 2 < len(rows[2].cells)
        and len(first.cells[0].text) > 15
        and first.left < rows[2].cells[0].right
        and not (_has_amount(first) or _has_amount(second))
    )


def _has_amount(line: Line) -> bool:
    return any(_AMOUNT.fullmatch(cell.text) for cell in line.cells[1:])


def _tidy(cells: Sequence[Cell]) -> Sequence[Cell]:
    """Join currency signs to their amounts, and a bullet or a number to its item."""
    if len(cells) == 2 and _MARKER.fullmatch(cells[0].text):
        return ()
    tidy: list[Cell] = []
    sign = ""
    for text, left, right in cells:
        text = text.removesuffix("…").rstrip() or text
        if sign:
            text, sign = sign + text, ""
        if text[-1] in _SIGNS and text[-2:-1] in ("", " ") and right != cells[-1].right:
            text, sign = text[:-1].rstrip(), text[-1]
        if tidy and text in (")", "%", ")%"):
            tidy[-1] = Cell(tidy[-1].text + text, tidy[-1].left, tidy[-1].right)
        elif text:
            tidy.append(Cell(text, left, right))
    return tidy if len(tidy) > 1 else ()


def _with_wrapped_rows(lines: list[Line]) -> list[Line]:
    """Make one line of each row that is stored cell by cell, with cells of several lines."""
    joined: list[Line] = []
    for line in lines:
        last = joined[-1] if joined else None
        if last is None or line.left < last.right or line.top > last.bottom - line.size / 2:
            if last and _wraps(last, line):
                *others, cell = last.cells
                more, *rest = line.parts
                wider = min(cell.left, more.left), max(cell.right, more.right)
                last.cells = [*others, Cell(unwrap([cell.text, more.text]), *wider), *rest]
                last.text, last.right = unwrap([last.text, line.text]), max(last.right, line.right)
                last.bottom = max(last.bottom, line.bottom)
                last.wrapped = line.bottom
            else:
                joined.append(line)
            continue
        start = len(joined) - 1
        while start and _stands_beside(joined[start - 1], line, joined[start]):
            start -= 1
        stack = joined[start:]
        near = line.left - last.right < line.size and len(stack) == 1
        if near or len(stack) > _TALLEST_CELL or line.bottom < stack[0].top - 3 * line.size:
            joined.append(line)
            continue
        left, top, right, bottom = union(each.box for each in stack)
        cells = last.parts
        if len(stack) > 1:
            cells = [Cell(unwrap(each.text for each in stack), left, right)]
        row = last.of([*cells, *line.parts])
        row.cells = _tidy(row.cells)
        row.top, row.bottom, row.wrapped = min(top, line.top), max(bottom, line.bottom), line.bottom
        joined[start:] = [row]
    return joined


def _stands_beside(above: Line, line: Line, below: Line) -> bool:
    return (
        not above.cells
        and not below.cells
        and above.right < line.left
        and above.bottom > line.top + line.size / 2
        and 0 < below.bottom - above.bottom < 1.6 * above.size
    )


def _wraps(row: Line, line: Line) -> bool:
    """Whether a line goes on with the last cell of a row."""
    if not row.cells or line.left < row.cells[-2].right or line.left > row.cells[-1].right:
        return False
    if _AMOUNT.fullmatch(row.cells[-1].text) or _AMOUNT.fullmatch(line.parts[0].text):
        return False
    return 0.5 < (line.bottom - (row.wrapped or row.bottom)) / line.size < 1.5


def _continues(lines: list[Line]) -> bool:
    """Whether two rows belong to one table, given the lines from the one to the other."""
    if len(lines) > 6:
        return False
    if _has_amount(lines[0]) and not _has_amount(lines[-1]) and len(lines) > 2:
        return False  # a title and the header of another table
    edge = max(lines[0].cells[-1].left, lines[-1].cells[-1].left)
    return all(line.right < edge or len(line.text) < 40 for line in lines[1:-1]) and all(
        -above.size < below.top - above.bottom < 2.5 * above.size
        for above, below in pairwise(lines)
    )


def _columns(lines: list[Line]) -> list[tuple[float, float]]:
    """Take the spans of the columns from the rows that have most cells."""
    most = max(len(line.cells) for line in lines)
    fullest = [line.parts for line in lines if len(line.cells) == most]
    return [
        (min(cell.left for cell in column), max(cell.right for cell in column))
        for column in zip(*fullest, strict=True)
    ]


def _placed(cells: Sequence[Cell], columns: list[tuple[float, float]]) -> list[str]:
    if len(cells) == len(columns):
        return [cell.text for cell in cells]
    row = [""] * len(columns)
    at = 0
    for text, left, right in cells:
        overlaps = [min(right, end) - max(left, start) for start, end in columns[at:]]
        at += overlaps.index(max(overlaps))
        row[at] = f"{row[at]} {text}" if row[at] else text
    return row
