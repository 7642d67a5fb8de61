"""What runs in a parser's process: all that touches a file's bytes, and the work on its text."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eagle_rag import chunk_keys as keys
from eagle_rag import parsing
from eagle_rag.config import Settings
from eagle_rag.errors import Fatal
from eagle_rag.index import Entry
from eagle_rag.ingest import built_in, entries
from eagle_rag.plugins import Parser, Plugins, blaming
from eagle_rag.records import Box, ChunkRow, Passage, Problem, Reading, Routing, Survey

_NO_LAYOUT: Mapping[str, Any] = {"parts": (), "tables": (), "defines": ()}
_loaded: list[Plugins] = []  # a process serves one parent, and so one set of settings


@dataclass(frozen=True, slots=True)
class File:
    settings: Settings
    content_id: int
    path: Path
    name: str


@dataclass(frozen=True, slots=True)
class Parsed:
    """One slice of a file, ready to be stored and indexed."""

    rows: Sequence[ChunkRow]
    entries: Sequence[Entry]
    reading: Reading  # without its passages, which became the rows
    next_run: int


@dataclass(frozen=True, slots=True)
class Identity:
    survey: Survey
    reader: str


def read(
    file: File, found: Survey, routing: Routing, cursor: Mapping[str, Any]
) -> tuple[Parsed, Identity | None]:
    """Read a slice. Before the first, find out what the file is."""
    identity = None
    with _parser(file) as (plugin, parser):
        if not cursor:
            found = parser.survey(file.path, file.name)
            reader = parser.reader(found) if isinstance(parser, built_in.OwnParser) else plugin
            identity = Identity(found, reader)
        reading = parser.read(file.path, file.name, found, cursor.get("resume"))
    if routing == "text":
        reason = "it needs OCR, and this knowledge base reads only text"
        skipped = [Problem(reason, page) for page in reading.scans]
        reading = replace(reading, scans=(), problems=[*reading.problems, *skipped])
    elif routing != "auto" and found.renders:
        pages = range(1, (found.pages or 0) + 1) if reading.resume is None else ()
        typed = reading.passages if routing == "both" else ()
        reading = replace(reading, scans=list(pages), passages=typed)
    return _parsed(file, keys.Layer.TYPED, reading, cursor.get("run", keys.FIRST_RUN)), identity


def ocr(file: File, found: Survey, page: int, known: str) -> Parsed:
    try:
        reading = Reading(parsing.ocr(file.path, found, page, file.settings.parsing, known))
    except Fatal as error:
        legible = error.passages if isinstance(error, parsing.PartlyRead) else ()
        reading = Reading(legible, problems=[Problem(error.message, page)])
    return _parsed(file, keys.Layer.OCR, reading, keys.FIRST_RUN)


def fingerprint(
    file: File, found: Survey, page: int, known: str, read: Sequence[Box] | None
) -> str | None:
    from eagle_rag.parsing import fingerprints

    return fingerprints.of_page(file.path, found, page, known, read)


def _plugins(settings: Settings) -> Plugins:
    if not _loaded:
        _loaded.append(Plugins(settings, built_in))
    for name, reason in _loaded[0].failures.items():
        # Going on would store the file as if that plugin had seen it.
        raise Fatal("plugin", f"The plugin {name} did not load: {reason}")
    return _loaded[0]


@contextmanager
def _parser(file: File) -> Iterator[tuple[str, Parser]]:
    """The first parser that is offered, and its plugin. The built-in one takes any file."""
    for subscriber in _plugins(file.settings).subscribers("parse"):
        with blaming(subscriber.plugin, "parse"):
            if parser := subscriber.call(path=file.path, name=file.name, settings=file.settings):
                yield subscriber.plugin, parser
                return


def _parsed(file: File, layer: keys.Layer, reading: Reading, run: int) -> Parsed:
    plugins = _plugins(file.settings)
    passages = reading.passages
    for subscriber in plugins.subscribers("chunk") if passages else ():
        with blaming(subscriber.plugin, "chunk"):
            changed = subscriber.call(passages=passages)
        if changed is not None:
            # Cells must not keep what a plugin has taken out of the text.
            same = {passage.text for passage in passages}
            passages = [p if p.text in same else replace(p, **_NO_LAYOUT) for p in changed]
    rows, next_run = entries.rows(file.content_id, layer, passages, run)
    if plugins.subscribers("classify"):
        rows = [replace(row, collection=_classify(plugins, row)) for row in rows]
    return Parsed(rows, entries.text_entries(rows), replace(reading, passages=()), next_run)


def _classify(plugins: Plugins, row: ChunkRow) -> str | None:
    passage = Passage(row.text, row.page, row.section, tuple(row.boxes), row.kind, row.lines)
    for subscriber in plugins.subscribers("classify"):
        with blaming(subscriber.plugin, "classify"):
            if name := subscriber.call(passage=passage):
                return str(name)
    return None
