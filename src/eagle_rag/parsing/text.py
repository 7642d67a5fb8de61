"""Plain text, and the tables and records that are kept as text: CSV and JSON."""

import codecs
import csv
import hashlib
import io
import json
import re
import threading
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from cachetools import LRUCache, cached

from eagle_rag.parsing import tables
from eagle_rag.parsing.blocks import TERMINAL_CODE, Block, Content, label
from eagle_rag.records import Problem

_BLANK_LINE = re.compile(r"\n\s*\n|\f")
_TERMINAL_CODE = re.compile(TERMINAL_CODE.encode())
_STATED = re.compile(r'"?sep=(.)"?.*\n', re.IGNORECASE)  # how Excel is told the separator
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
_FENCE = re.compile(r"\A\s*```\w*\n|\n```\s*\Z")  # as copied from a chat
_ENCODED = re.compile(r"(?:data:[\w/+.-]+;base64,)?[A-Za-z0-9+/\n]{1000,}=*\n?")

csv.field_size_limit(2**31 - 1)


def decode(data: bytes) -> str | None:
    """Give the text of a file, with plain line ends; None if it is not text."""
    if (encoding := _encoding(data)) is None:
        return None
    return (
        data.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")
    )


# A small file is decoded to tell its format and again to read it, which is most of its cost.
@cached(LRUCache(16), key=lambda data: hashlib.sha256(data).digest(), lock=threading.Lock())
def _encoding(data: bytes) -> str | None:
    import chardet

    words = _TERMINAL_CODE.sub(b"", data)
    return chardet.detect(words, max_bytes=len(data) or 1, prefer_superset=True)["encoding"]


def checked(
    data: bytes, problems: list[Problem], part: str = "", first_line: int = 1
) -> str | None:
    """Decode, and add a problem if the text came out garbled."""
    text = decode(data)
    if text and (at := _garbled_at(data, text)) is not None:
        line = data.count(b"\n", 0, at) + first_line
        reason = (
            f"Line {line:,} has a byte that does not fit the encoding of the rest, so they came out"
            " garbled. Open the file as UTF-8, mend that line, and save it again."
        )
        place = " in ".join(filter(None, ("letters beyond ASCII", part)))
        problems.append(Problem(reason, part=place))
    return text


def _garbled_at(data: bytes, text: str) -> int | None:
    """Give the place of the first stray byte, if it has cost the text its other letters."""
    try:
        data.decode()
    except UnicodeDecodeError as error:
        as_utf8 = data.decode(errors="replace")
        stray = as_utf8.count("\ufffd")
        sound = len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) - stray
        # In other encodings, at most a third of the letters are sound UTF-8 by chance.
        misread = sound >= stray and text.count("\ufffd") != stray
        lost = text.count("\ufffd") > max(sound, 2) and data.startswith(codecs.BOM_UTF8)
        return error.start if misread or lost else None
    return None


def read_plain(text: str) -> Content:
    return Content(map(Block, _paragraphs(text)))


def _paragraphs(text: str) -> Iterator[str]:
    """An indented paragraph stays with the one before, which keeps its indent."""
    start = 0
    for gap in _BLANK_LINE.finditer(text):
        if not text.startswith((" ", "\t"), gap.end()):
            yield text[start : gap.start()]
            start = gap.end()
    yield text[start:]


def separator(text: str) -> tuple[str, float]:
    """Give the likeliest separator of cells, and the share of rows that it cuts alike."""
    if stated := _STATED.match(text):
        return stated[1], 1

    def evenness(mark: str) -> tuple[float, bool]:
        rows = [row for row in islice(_rows(text[:200_000], mark), 500) if any(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, alike = max(widths.items(), key=lambda pair: pair[1], default=(0, 0))
        # Rows may be ragged, and a comma may well stand in every row without parting cells.
        share = (alike + 0.5 * (widths.total() - alike)) / max(len(rows), 1)
        return share, width > 2 or mark != "|"

    best = max("\t;|,", key=evenness)
    return best, evenness(best)[0]


def read_csv(text: str) -> Content:
    return Content(tables.blocks_of(cells(_unfenced(text)), title_level=1))


def cells(text: str) -> tables.Grid:
    mark, evenness = separator(text)
    if stated := _STATED.match(text):
        text = text[stated.end() :]
    # In a file of one column, a stray comma is part of its line.
    rows = _rows(text, mark if evenness > 0.3 else "\x1f")
    return [[cell.strip() for cell in row] for row in rows]


def _unfenced(text: str) -> str:
    return _FENCE.sub("", text) if text[:100].lstrip().startswith("```") else text


def _rows(text: str, mark: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)


class _Object(list[tuple[str, Any]]):
    """The members of a JSON object. A dictionary would lose those that share a name."""


def read_json(text: str) -> Content:
    """Read one JSON value or many. What is not valid JSON is still text."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_Object, parse_float=str, parse_int=str, parse_constant=str, strict=False
    )
    text = _unfenced(text)
    values, at, value_start = [], 0, re.compile(r"\S")
    try:
        while start := value_start.search(text, at):
            value, at = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError:
        return read_plain(_ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), text))
    return Content(Block("\n".join(record)) for record in _records(values, ""))


def _records(value: Any, path: str) -> Iterator[list[str]]:
    """Give `path: value` lines. Each object in a list makes a record of its own."""
    if isinstance(value, _Object):
        own: list[str] = []
        for name, member in value:
            inner = f"{path}.{name}" if path else name
            if _nests(member) and label(inner) != inner:
                own.append(f"{inner}:")  # in full only once
                inner = label(inner)
            records = _records(member, inner)
            if type(member) is list and _nests(member):
                yield own
                yield from records
                own = []
            else:
                own += (line for record in records for line in record)
        yield own
    elif _nests(value):
        for item in value:
            yield from _records(item, path)
    elif shown := ", ".join(filter(None, map(_scalar, value if type(value) is list else [value]))):
        yield [f"{path}: {shown}" if path else shown]


def _nests(value: Any) -> bool:
    """Whether it is an object, or a list that holds objects or lists."""
    return isinstance(value, _Object) or (
        isinstance(value, list) and any(isinstance(item, list) for item in value)
    )


def _scalar(value: str | bool | None) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None or _ENCODED.fullmatch(value) else value.strip()


READERS = {"text": read_plain, "csv": read_csv, "json": read_json}
