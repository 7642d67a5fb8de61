"""Put a content's chunks together again, as Markdown."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from eagle_rag.catalog import packing
from eagle_rag.records import ChunkRow

# What Markdown would take for a heading, a fence or HTML. A picture, which it would fetch, is "![".
_MARKUP = re.compile(r"(?m)^ {0,3}(?=#{1,6}(?:\s|$)|```|~~~|[=-]+ *$)")
_TAG = re.compile("<(?=[A-Za-z/!?])")
_HEADER = re.compile(r"\A\|.*\n\|(?:---\|)+(?:\n|\Z)")


@dataclass(slots=True)
class _Block:
    role: str
    pieces: list[str]
    level: int = 0


def render(rows: Iterable[ChunkRow], language: str) -> str:
    """`language` is that of a source file, and otherwise empty."""
    return "".join(f"{_written(block, language)}\n\n" for block in _blocks(rows, language))[:-1]


def under(rows: Sequence[ChunkRow], heading: str) -> list[ChunkRow]:
    """A small section shares its chunk, which then has another. Letter case decides a tie."""
    titles = [
        [*row.section.split(" > "), *packing.defined_names(row)]
        + [text for part, text in packing.blocks(row) if part.role == "heading"]
        for row in rows
    ]
    pairs = list(zip(rows, titles, strict=True))
    return [row for row, own in pairs if f" > {heading} > " in f" > {' > '.join(own)} > "] or [
        row for row, own in pairs if heading.casefold() in map(str.casefold, own)
    ]


def comment(text: str) -> str:
    return f"<!-- {text.replace('>', '&gt;')} -->"


def _blocks(rows: Iterable[ChunkRow], language: str) -> list[_Block]:
    made: list[_Block] = []
    latest: dict[str, _Block] = {}  # by role; a table goes on past the footer of a page
    shown: set[str] = set()  # the headings of the open section and of the chunk before
    page = None
    for row in rows:
        parts = list(packing.blocks(row))
        titles = {text for part, text in parts if part.role == "heading"}
        # An enclosed file's name is in no text, nor is a heading before the first page asked for.
        path = row.section.split(" > ")[: 0 if language else 1 if row.lines else None]
        for level, title in enumerate(path, 1):
            if title and not any(known.startswith(title) for known in (*shown, *titles)):
                made.append(_Block("heading", [title], level))
        shown = titles.union(path, shown if len(parts) == len(titles) else ())
        if row.lines:  # of a source file, whose chunks end to end are the file
            if not (made and made[-1].role == "code"):
                made.append(_Block("code", []))
            made[-1].pieces.append(row.text)
            continue
        for part, text in parts:
            if part.gap is not None and (before := latest.get(part.role)):
                before.pieces += part.gap, _rows_of(text) if part.role == "table" else text
                continue
            if row.page not in (page, None):
                made.append(_Block("comment", [f"page {(page := row.page)}"]))
            if part.role == "table":
                caption, _, text = text.rpartition("\n\n")
                above = " ".join(piece for block in made[-5:] for piece in block.pieces[-2:])
                lines = (line for line in caption.split("\n\n") if line.strip("…") not in above)
                made += [_Block("text", [line]) for line in lines]
            made.append(_Block(part.role, [text], part.level))
            latest[part.role] = made[-1]
    return made


def _rows_of(table: str) -> str:
    """Without the caption and header that each piece repeats."""
    return _HEADER.sub("", table.rpartition("\n\n")[2])


def _written(block: _Block, language: str) -> str:
    text = "".join(block.pieces)
    if block.role == "comment":
        return comment(text)
    if block.role == "code":
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
        return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"
    text = _TAG.sub(r"\\<", _MARKUP.sub(r"\g<0>\\", text)).replace("![", "!\\[")
    if block.role == "table" and not _HEADER.match(text):  # Markdown has no table without one
        width = len(re.findall(r"(?<!\\)\|", text.partition("\n")[0])) - 1
        return f"|{' |' * width}\n|{'---|' * width}\n{text}"
    return f"{'#' * min(block.level, 6)} {text}" if block.role == "heading" else text
