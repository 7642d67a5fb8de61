"""Read, change and delete documents."""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from eagle_rag import chunk_keys as keys
from eagle_rag.access import audit
from eagle_rag.access.readers import readable, visible
from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, editing, facets, layouts, markdown, names
from eagle_rag.catalog.contents import described
from eagle_rag.catalog.memo import Memo
from eagle_rag.db.schema import chunks, contents, documents, knowledge_bases
from eagle_rag.db.sql import AnyRow, AnySelect, among, columns, from_row
from eagle_rag.errors import BadRequest, Conflict, NotFound
from eagle_rag.parsing.technical import languages
from eagle_rag.records import (
    Chunk,
    ChunkRow,
    Document,
    Fault,
    Heading,
    Listing,
    Problem,
    Scope,
    Served,
    Status,
    Survey,
    Table,
)
from eagle_rag.storage import Store
from eagle_rag.tasks.ledger import Ledger

T = TypeVar("T", bound=Sized)
Text = Callable[[], Iterator[ChunkRow]]  # reads a content's chunks, each time that it is called
_SERVED = contents.alias("served")
_OF_SERVED = ("sha256", "size", "survey", "chunks", "ocr_pages")
_SELECT = (
    sa.select(documents, knowledge_bases.c.name.label("kb_name"))
    .add_columns(*contents.c["status", "job_id", "survey", "title", "size", "sha256", "chunks"])
    .add_columns(*contents.c["problems", "unread_pages", "ocr_pages", "collections"])
    .add_columns(*contents.c["error_code", "error_message", "reader", "about"])
    .join(knowledge_bases, knowledge_bases.c.id == documents.c.kb_id)
    .join(contents, contents.c.id == documents.c.latest_id)
    .add_columns(*(_SERVED.c[name].label(f"served_{name}") for name in _OF_SERVED))
    .outerjoin(_SERVED, _SERVED.c.id == sa.func.nullif(*documents.c["content_id", "latest_id"]))
)


@dataclass(frozen=True, slots=True)
class Original:
    """The stored bytes that a document's chunks and citations come from."""

    name: str
    content_id: int
    blob: str | None
    size: int
    chunks: int
    survey: Survey | None
    searchable: bool
    unread_pages: int  # that wait for OCR
    kb_id: int
    file_name: str  # the name, with the ending of its format


class Outcome(NamedTuple):
    status: Status
    job_id: str
    error: Fault | None


class Documents:
    def __init__(self, ledger: Ledger, store: Store, memo: Memo, access: Access) -> None:
        self._ledger, self._db, self._store, self._access = ledger, ledger.db, store, access
        self._memo = memo

    def list(
        self,
        scope: Scope | None = None,
        *,
        status: str | None = None,
        name: str | None = None,
        file_names: Sequence[str] | None = None,
        limit: int | None = 100,
        offset: int = 0,
    ) -> Listing[Document]:
        """The newest first. `name` is any part of a name, in any letter case.

        `file_names` are what sources end in, but for the `#2` of a second file of that name.
        """
        scope = scope or Scope()
        query = _SELECT.where(*facets.conditions(scope), readable(self._access))
        if status:
            query = query.where(contents.c.status == status)
        if name:
            query = query.where(documents.c.name.icontains(name.strip(), autoescape=True))
        if file_names is not None:
            query = query.where(sa.or_(sa.false(), *map(_is_called, file_names)))
        found = bases.named(self._db, self._access, scope.kb_names)
        query = query.where(documents.c.kb_id.in_([base.id for base in found]))
        query = query.order_by(documents.c.updated_at.desc(), documents.c.source)
        return self._db.page(query, limit, offset, _document)

    def get(self, document_id: str) -> Document:
        for document in self.several([document_id]):
            return document
        raise _unknown(document_id)

    def several(self, document_ids: Sequence[str]) -> Sequence[Document]:
        """Those of the documents that exist."""
        query = _SELECT.where(visible(self._access), among(documents.c.id, document_ids))
        return [_document(row) for row in self._db.execute(query)]

    def outcomes(self, document_ids: Sequence[str]) -> dict[str, Outcome]:
        """As `several`, for callers who wait for thousands and want no more than this."""
        query = _SELECT.where(visible(self._access), among(documents.c.id, document_ids))
        told = contents.c["status", "job_id", "error_code", "error_message"]
        query = query.with_only_columns(
            documents.c.id, *told, *contents.c["problems", "unread_pages"]
        )
        rows = self._db.execute(query)
        return {row.id: Outcome(row.status, row.job_id, _trouble(row)[0]) for row in rows}

    def by_source(self, source: str, kb_name: str = bases.DEFAULT) -> Document:
        """Find a document by its path, its URL or the caller's own id."""
        query = _SELECT.where(visible(self._access), knowledge_bases.c.name == kb_name)
        query = query.where(documents.c.source == source).order_by(documents.c.created_at)
        if row := self._db.execute(query).first():
            return _document(row)
        raise _unknown(source)

    def chunks(
        self,
        document_id: str,
        *,
        pages: tuple[int, int] | None = None,
        section: str | None = None,
        limit: int | None = 100,
        offset: int = 0,
    ) -> Listing[Chunk]:
        """In reading order; if asked, only a range of pages, or under one heading."""
        query = _text_of(self.original(document_id).content_id, pages, section)
        return self._db.page(query, limit, offset, _chunk)

    def markdown(
        self, document_id: str, *, pages: tuple[int, int] | None = None, section: str | None = None
    ) -> str:
        """Its text as one piece of Markdown, which ends by naming what was not read."""
        original, document = self._readable(document_id, pages), self.get(document_id)
        kind = original.survey.format if original.survey else ""

        def render(read: Text) -> str:
            rows = [*read()]
            if section and not (rows := markdown.under(rows, section)):
                raise NotFound(
                    f"There is no text under {section!r}. The outline shows the headings."
                )
            return markdown.render(rows, kind if kind in languages.FORMATS else "")

        text = self._derived(original, pages, ("markdown", section), render)
        self.opened(document_id, {"what": "text"})
        if document.status == "partial" and document.error:
            text += f"\n{markdown.comment(document.error.message)}\n"
        elif original.unread_pages:
            text += f"\n{markdown.comment(f'{original.unread_pages} pages wait for OCR.')}\n"
        return text

    def tables(
        self,
        document_id: str,
        *,
        page: int | None = None,
        chunk_id: str | None = None,
        limit: int | None = 100,
        offset: int = 0,
        row_limit: int = 1000,
        row_offset: int = 0,
    ) -> Listing[Table]:
        """Whole tables in reading order; if asked, only those that reach a page or a chunk."""
        rows = self.stored(document_id)
        self._readable(document_id, (page, page) if page else None)
        found = [
            each.table
            for each in layouts.tables(rows, range(row_offset, row_offset + row_limit))
            if (not page or page in each.pages) and (not chunk_id or chunk_id in each.chunk_ids)
        ]
        return Listing(found[offset:][:limit], len(found))

    def near(self, chunk_ids: Sequence[str], reach: int) -> dict[str, Sequence[ChunkRow]]:
        """Each of these chunks, among `reach` more on either side."""
        seen = sa.select(documents.c.content_id).join(knowledge_bases)
        owners = {id: keys.content_of(int(id)) for id in chunk_ids}
        seen = seen.where(visible(self._access), among(documents.c.content_id, owners.values()))
        with self._db.read() as conn:
            shown = set(conn.scalars(seen))
            return {id: layouts.near(conn, int(id), reach) for id in owners if owners[id] in shown}

    def stored(self, document_id: str, pages: tuple[int, int] | None = None) -> Iterator[ChunkRow]:
        """Its chunks with their layout, one at a time."""
        return self._stored(self._readable(document_id, pages), pages)

    def derived(self, document_id: str, what: Hashable, make: Callable[[Text], T]) -> T:
        """What `make` makes of its chunks. That is kept a while, for all who may read them."""
        return self._derived(self._readable(document_id, None), None, what, make)

    def structure(self, document_id: str) -> Sequence[Heading]:
        query = sa.select(contents.c.outline).filter_by(id=self.original(document_id).content_id)
        lines = self._db.scalar(query) or ()
        outline: list[Heading] = []
        path: list[str] = []
        for line in lines:  # the ids are made here, as documents share their content's outline
            path[line["level"] - 1 :] = [line["title"]]
            named = f"{document_id}:{' > '.join(path)}".encode(errors="replace")
            digest = hashlib.sha1(named, usedforsecurity=False).hexdigest()
            outline.append(Heading(**line | {"section_id": f"sec_{digest[:16]}"}))
        return outline

    def original(self, document_id: str) -> Original:
        shown = sa.func.coalesce(documents.c.content_id, documents.c.latest_id)
        query = (
            sa.select(*documents.c["name", "kb_id"], *contents.c["id", "blob", "size", "survey"])
            .add_columns(*contents.c["searchable", "chunks"], contents.c.name.label("sent_as"))
            .add_columns(sa.func.json_array_length(contents.c.unread_pages).label("unread"))
            .join_from(documents, knowledge_bases)
            .join(contents, contents.c.id == shown)
            .where(visible(self._access), documents.c.id == document_id)
        )
        if (row := self._db.execute(query).first()) is None:
            raise _unknown(document_id)
        survey = row.survey and Survey(**row.survey)
        stored = (row.id, row.blob, row.size, row.chunks, survey)
        file_name = names.with_ending(row.name, row.sent_as, survey.media_type if survey else "")
        return Original(row.name, *stored, row.searchable, row.unread, row.kb_id, file_name)

    def opened(self, document_id: str, detail: Mapping[str, Any]) -> Original:
        """As `original`, for one that is about to be shown: that goes into the audit trail."""
        original, caller = self.original(document_id), self._access.caller
        event = audit.Event("read", "document", document_id, original.kb_id, detail)
        audit.note(self._db, caller, event)
        return original

    def file(self, document_id: str) -> Iterator[bytes]:
        """The bytes as they were sent."""
        blob = self.opened(document_id, {"what": "file"}).blob
        if blob is None:
            raise NotFound("This document's URL has not been fetched yet.")
        return self._store.stream(blob)

    def update(
        self,
        document_id: str,
        *,
        name: str | None = None,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        readers: Sequence[str] | None = None,
    ) -> Document:
        """Replace what is given. Nothing is parsed or embedded."""
        changes = editing.checked(name, tags, metadata, readers)
        editing.update(self._ledger, self._access, document_id, changes)
        return self.get(document_id)

    def delete(self, document_ids: Sequence[str]) -> int:
        """Hide the documents at once, and queue their purge. Returns how many there were."""
        return editing.delete(self._ledger, self._access, document_ids)

    def _stored(self, original: Original, pages: tuple[int, int] | None) -> Iterator[ChunkRow]:
        with self._db.read() as conn:
            yield from (
                ChunkRow(*row) for row in conn.execute(_text_of(original.content_id, pages))
            )

    def _derived(
        self,
        original: Original,
        pages: tuple[int, int] | None,
        what: Hashable,
        make: Callable[[Text], T],
    ) -> T:
        # A content's id is never reused, and its text only grows.
        key = (original.content_id, original.chunks, pages and tuple(pages), what)
        return self._memo.through(key, lambda: make(partial(self._stored, original, pages)))

    def _readable(self, document_id: str, pages: tuple[int, int] | None) -> Original:
        original = self.original(document_id)
        if not original.searchable:
            error = self.get(document_id).error
            raise Conflict(error.message if error else "This document has not been read yet.")
        check_pages(pages, original.survey.pages if original.survey else None)
        return original


def page_range(first: int | None, last: int | None) -> tuple[int, int] | None:
    """A first page alone is that page, and a last one alone is all up to it."""
    return (first or 1, end) if (end := last or first) else None


def check_pages(pages: tuple[int, int] | None, count: int | None) -> None:
    if pages and not 1 <= pages[0] <= min(pages[1], count or 0):
        has = f"pages 1 to {count}" if count else "no pages; read it by section"
        raise BadRequest(f"There are no such pages. This document has {has}.")


def _is_called(file_name: str) -> sa.ColumnElement[bool]:
    path, last = "/" + documents.c.source, f"/{file_name}"
    return path.endswith(last, autoescape=True) | path.contains(f"{last}#", autoescape=True)


def _text_of(
    content_id: int, pages: tuple[int, int] | None = None, section: str | None = None
) -> AnySelect:
    query = sa.select(*columns(chunks, ChunkRow)).where(chunks.c.kind != "picture")
    if pages:
        query = query.where(chunks.c.page.between(*pages))
    if section:
        path = " > " + chunks.c.section + " > "
        query = query.where(path.icontains(f" > {section} > ", autoescape=True))
    return query.where(chunks.c.key.between(*keys.span(content_id))).order_by(chunks.c.key)


def _trouble(row: AnyRow) -> tuple[Fault | None, list[Problem]]:
    problems = [Problem(**problem) for problem in row.problems]
    if row.status == "partial":
        problems += [Problem("OCR did not finish", number) for number in row.unread_pages]
    error = Fault(row.error_code, row.error_message) if row.error_code else None
    if row.status == "partial" and problems:
        cause = f" {error.message}" if error else ""
        error = Fault(error.code if error else "partial", _unread(problems) + cause)
    return error, problems


def _document(row: AnyRow) -> Document:
    survey, (error, problems) = row.survey or {}, _trouble(row)
    kind = {name: survey.get(name) for name in ("format", "media_type", "pages")}
    previous = row.content_id not in (None, row.latest_id)
    state = {"error": error, "problems": problems, "serving_previous": previous}
    kind["is_synced"] = row.sync_root is not None
    kind["previous"] = _served(row) if previous else None
    renamed = {"document_id": row.id, "collections_used": row.collections}
    kind |= described(row.title, row.about)
    return from_row(Document, row, **kind, **state, **renamed, renders=survey.get("renders", False))


def _served(row: AnyRow) -> Served:
    survey = Survey(**row.served_survey)
    read = (survey.pages, survey.renders, row.served_chunks, row.served_ocr_pages)
    return Served(row.served_sha256, row.served_size, survey.format, *read)


def _chunk(row: AnyRow) -> Chunk:
    return from_row(Chunk, row, chunk_id=str(row.key), lines=row.lines and tuple(row.lines))


def _unread(problems: Sequence[Problem]) -> str:
    named = [
        f"{problem.part or f'page {problem.page}'} ({problem.reason.rstrip('.')})"
        for problem in problems[:5]
    ]
    more = f", and {len(problems) - 5} more" if len(problems) > 5 else ""
    return f"Not read: {'; '.join(named)}{more}."


def _unknown(what: str) -> NotFound:
    return NotFound(f"There is no document {what!r}. `eagle-rag docs list` shows them.")
