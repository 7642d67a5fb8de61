"""The `docs` commands."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from eagle_rag.cli import options, output
from eagle_rag.errors import NotFound
from eagle_rag.records import Document, Scope, Status

if TYPE_CHECKING:
    from eagle_rag.service import EagleRAG


@click.group()
def docs() -> None:
    """List, show, read, share and delete documents."""


@docs.command("list")
@options.scoped
@click.option("--status", type=click.Choice(get_args(Status)))
@click.option("--name", metavar="TEXT", help="Only documents whose name has this text.")
@options.paged
@options.as_json
def list_(
    scope: Scope, status: str | None, name: str | None, limit: int, offset: int, as_json: bool
) -> None:
    """List documents, the newest first."""
    rag = options.service()
    found = rag.documents.list(scope, status=status, name=name, limit=limit, offset=offset)
    restricted = any(d.readers for d in found.items)
    rows = [
        (d.document_id, d.status, d.pages, d.chunks, d.subject, d.period, d.source)
        + (", ".join(d.readers or ()),) * restricted
        for d in found.items
    ]
    header = ("DOCUMENT", "STATUS", "PAGES", "CHUNKS", "SUBJECT", "PERIOD", "SOURCE")
    output.listing(found.items, as_json, header + ("READERS",) * restricted, rows)
    output.more(len(found.items), offset, found.total, "document")
    output.tell_of_earlier_versions(found.items)
    if not found.total and scope.kb_names is None:
        filled = [base.name for base in rag.kbs.list().items if base.documents]
        if filled and "default" not in filled:
            others = ", ".join(filled[:20])
            output.note(f"The knowledge base default is empty. Name another: {others}.")


@docs.command()
@click.argument("document", metavar="ID")
@options.one_kb
@options.as_json
def show(document: str, kb: str, as_json: bool) -> None:
    """Show a document and its outline. ID may also be its path or other source."""
    rag = options.service()
    found = _find(rag, document, kb)
    if as_json:
        output.json_lines([found])
        return
    output.record(found)
    for number, heading in enumerate(rag.documents.structure(found.document_id)):
        page = f" (page {heading.page})" if heading.page else ""
        label = "" if number else "outline"
        output.show(f"{label:<17} {'  ' * (heading.level - 1)}{heading.title}{page}")


def _pages(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"\s*(\d{1,6})\s*(?:[-–]\s*(\d{1,6})\s*)?", text)):
        raise ValueError("write a page or a range, as 3 or 3-5.")
    return int(found[1]), int(found[2] or found[1])


@docs.command()
@click.argument("document", metavar="ID")
@click.option("--pages", "--page", type=_pages, metavar="RANGE", help="Such as 3 or 3-5.")
@click.option("--section", metavar="HEADING", help="Only the text under this heading.")
@options.one_kb
def markdown(document: str, pages: tuple[int, int] | None, section: str | None, kb: str) -> None:
    """Print a document's text as Markdown."""
    rag = options.service()
    found = _find(rag, document, kb).document_id
    output.show(rag.documents.markdown(found, pages=pages, section=section), nl=False)


@docs.command()
@click.argument("document", metavar="ID")
@click.option("--page", type=click.IntRange(1), help="Only tables that reach this page.")
@options.one_kb
@options.as_json
def tables(document: str, page: int | None, kb: str, as_json: bool) -> None:
    """Print a document's tables. With --json, each cell on a page has its box."""
    rag = options.service()
    found = _find(rag, document, kb).document_id
    whole = rag.documents.tables(found, page=page, limit=None, row_limit=sys.maxsize).items
    if as_json:
        return output.json_lines(whole)
    for number, table in enumerate(whole, 1):
        place = f", page {table.page}" if table.page else ""
        output.show(f"Table {number}{place}\n{table.caption}".strip(), bold=True)
        rows = [table.header, *(row.cells for row in table.rows)]
        width = max(map(len, rows))
        header, *body = ([*row, *[""] * (width - len(row))] for row in rows)
        output.table(header, body)
        output.show()
    output.note(f"{output.count(len(whole), 'table')}.")


@docs.command()
@click.argument("documents", metavar="ID...", nargs=-1, required=True)
@options.readers
@options.one_kb
@options.as_json
def share(documents: Sequence[str], readers: Sequence[str] | None, kb: str, as_json: bool) -> None:
    """Say who may read documents, in place of their present readers."""
    if not readers:
        raise click.UsageError("Give --reader, as --reader group:hr or --reader everyone.")
    rag = options.service()
    found = [_find(rag, document, kb) for document in documents]
    options.tell_of_strangers(rag, readers)
    changed = [rag.documents.update(each.document_id, readers=readers) for each in found]
    if as_json:
        output.json_lines(changed)
    who = ", ".join(changed[0].readers or ["all who may read the knowledge base"])
    output.note(f"{output.count(len(changed), 'document')} can be read by {who}, and by admins.")


@docs.command()
@click.argument("documents", metavar="ID...", nargs=-1, required=True)
@options.one_kb
@options.as_json
def rm(documents: Sequence[str], kb: str, as_json: bool) -> None:
    """Delete documents from Eagle-RAG. Your own files are not touched."""
    rag = options.service()
    found = [_find(rag, document, kb, exactly=True) for document in documents]
    number = rag.delete(*(document.document_id for document in found))
    if as_json:
        output.json_lines({"document_id": d.document_id, "deleted": True} for d in found)
    output.note(f"Deleted {output.count(number, 'document')}.")


def _find(rag: "EagleRAG", given: str, kb: str, exactly: bool = False) -> Document:
    """By id, by source or, unless it is to be deleted, by a name that only it has."""
    from eagle_rag.ingest.sources import source_of

    for found in rag.documents.several([source_of(given)]):
        return found
    try:
        return rag.documents.by_source(source_of(Path(given).expanduser().resolve()), kb)
    except NotFound:
        named = rag.documents.list(Scope([kb]), name=source_of(given), limit=1000).items
        same = [each for each in named if each.name == given]
        is_a_source = rag.documents.list(Scope([kb], sources=[source_of(given)]), limit=1).total
        is_elsewhere = Path(given).exists()  # then the name means that file, and not its namesake
        if len(same) == 1 and not (is_a_source or is_elsewhere or exactly):
            return same[0]
        return rag.documents.by_source(source_of(given), kb)


COMMANDS = [docs]
