"""Split a passage into what can be quoted alone: sentences, runs of short lines, table rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise, zip_longest

from eagle_rag.records import Hit
from eagle_rag.terms import STOP_WORDS

_LONGEST = 400  # characters
_TABLE = re.compile(r"((?:^\|.*\n?)+)", re.M)
_BREAK = re.compile(
    r"""\n\s*\n|\n(?= *(?:[-*+•▪]|\d+[.)])\s)"""
    r"""|(?P<stop>[.!?]["')”’]*\s+(?=[^a-z\s])|[。！？।؟][”’」』）]*\s*)"""
)
_ABBREVIATION = re.compile(
    r"(?:\b[A-Za-z]|\b(?:Mrs?|Ms|Dr|Prof|St|No|Fig|Inc|Corp|Co|Ltd|vs|al|approx)|^\d+)\.\s+\Z", re.M
)
# Not a question mark: a question is no answer, but what follows it may be.
_FULL_STOP = re.compile(r"""[.!。！।]["')”’」』）]*\s*\Z""")
_CODE = re.compile(r"^(?:  +|\t)[^\s•]|[=(].*\w\[\d+\]", re.M)  # an indent, or a subscript
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_RULE = re.compile(r"[\s|:-]*")


@dataclass(frozen=True, slots=True)
class Statement:
    quote: str  # as it stands in the passage
    shown: str  # as it reads alone: a row's cells carry their column names
    is_row: bool = False


def statements(hit: Hit) -> list[Statement]:
    """A passage's kind is that of its larger part, so each paragraph is judged for itself."""

    def is_code(paragraph: str) -> bool:
        likely = hit.kind == "code" or _CODE.search(paragraph)
        is_wordy = (
            sum(word in STOP_WORDS for word in paragraph.split()) > 3 and "=" not in paragraph
        )
        if is_wordy and not hit.lines:  # a licence indents its clauses
            return False
        return bool(likely and not _FULL_STOP.search(paragraph) and not _TABLE.match(paragraph))

    found: list[Statement] = []
    for code, paragraphs in groupby(hit.text.split("\n\n"), is_code):
        text = "\n\n".join(paragraphs)
        if not code:
            for number, part in enumerate(_TABLE.split(text)):  # prose and tables, by turns
                found += _rows(part) if number % 2 else _prose(part)
        elif text.strip():
            found.append(Statement(text, f"```\n{text}\n```\n"))
    return found


def _prose(text: str) -> Iterator[Statement]:
    """A heading, label or list item says little alone, so it joins what follows it."""
    runs = [""]
    for piece in _pieces(text):
        if _FULL_STOP.search(runs[-1]) or len(runs[-1]) + len(piece) > _LONGEST:
            runs.append("")
        runs[-1] += piece
    for run in filter(None, map(str.strip, runs)):
        lines = (" ".join(line.split()) for line in re.split(r"\n\s*\n|\n(?=•)", run))
        if not (run.isdigit() and len(run) < 4):  # a page's number
            yield Statement(run, "\n".join(lines))


def _pieces(text: str) -> Iterator[str]:
    cuts = [
        end.end()
        for end in _BREAK.finditer(text)
        if not (end["stop"] and _ABBREVIATION.search(text, max(end.start() - 8, 0), end.end()))
    ]
    for start, end in pairwise([0, *cuts, len(text)]):
        while end - start > _LONGEST:
            window = (start + _LONGEST // 2, start + _LONGEST)
            places = (text.rfind(mark, *window) for mark in "\n;；， ")
            cut = next((place + 1 for place in places if place > 0), start + _LONGEST)
            yield text[start:cut]
            start = cut
        yield text[start:end]


def _rows(table: str) -> Iterator[Statement]:
    lines = table.splitlines()
    headed = len(lines) > 2 and _RULE.fullmatch(lines[1])
    names = _cells(lines[0]) if headed else []
    for line in lines[2:] if headed else lines:
        pairs = zip_longest(names, _cells(line), fillvalue="")
        shown = "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)
        if not _RULE.fullmatch(line):
            yield Statement(line, shown, is_row=True)


def _cells(row: str) -> list[str]:
    cells = _CELL_EDGE.split(row.removeprefix("|"))
    return [cell.strip().replace("\\|", "|") for cell in cells]
