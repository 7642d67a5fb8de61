"""Split a passage into what can be quoted alone: sentences, list items and table rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from eagle_rag.records import Hit

_LONGEST = 400  # characters
_ITEM = re.compile(r"\n(?= *(?:[-*+•▪]|\d+[.)])\s)")
_BULLET = re.compile(r"^\s*(?:[-*+•▪]|#+)\s+")
_END = re.compile(r"""[.!?]["')”’]*\s+(?=[^a-z\s])|[。！？।؟][”’」』）]*\s*""")
_ABBREVIATION = re.compile(
    r"(?:\b[A-Za-z]|\b(?:Mrs?|Ms|Dr|Prof|St|No|Fig|Inc|Corp|Co|Ltd|vs|al|approx)|^\d+)\.\s+$"
)
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_RULE = re.compile(r"[\s|:-]*")


@dataclass(frozen=True, slots=True)
class Statement:
    quote: str  # as it stands in the passage
    shown: str  # as it reads alone: a row's cells carry their column names


def statements(hit: Hit) -> list[Statement]:
    blocks = [block for block in hit.text.split("\n\n") if block.strip()]
    if hit.kind == "code":
        return [Statement(block, block) for block in blocks]
    return [s for block in blocks for s in (_rows if block.startswith("|") else _prose)(block)]


def _prose(paragraph: str) -> Iterator[Statement]:
    for item in _ITEM.split(paragraph):
        for sentence in _sentences(_BULLET.sub("", item)):
            for piece in filter(None, _within_limit(sentence)):
                yield Statement(piece, " ".join(piece.split()))


def _sentences(block: str) -> Iterator[str]:
    start = 0
    for end in _END.finditer(block):
        if not _ABBREVIATION.search(block[max(start, end.start() - 8) : end.end()]):
            yield block[start : end.end()].strip()
            start = end.end()
    yield block[start:].strip()


def _within_limit(text: str) -> Iterator[str]:
    while len(text) > _LONGEST:
        breaks = (text.rfind(mark, _LONGEST // 2, _LONGEST) for mark in "\n;；,， ")
        cut = next((place + 1 for place in breaks if place > 0), _LONGEST)
        yield text[:cut].strip()
        text = text[cut:]
    yield text.strip()


def _rows(table: str) -> Iterator[Statement]:
    lines = table.splitlines()
    headed = len(lines) > 2 and _RULE.fullmatch(lines[1])
    names = _cells(lines[0]) if headed else []
    for line in lines[2:] if headed else lines:
        pairs = zip_longest(names, _cells(line), fillvalue="")
        shown = "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)
        if not _RULE.fullmatch(line):
            yield Statement(line, shown)


def _cells(row: str) -> list[str]:
    cells = _CELL_EDGE.split(row.removeprefix("|"))
    return [cell.strip().replace("\\|", "|") for cell in cells]
