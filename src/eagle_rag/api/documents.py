"""List, read, change and delete documents; their tags and keywords."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field, TypeAdapter, ValidationError

from eagle_rag.api.access import Paged, Reader, Writer
from eagle_rag.api.replies import Json
from eagle_rag.api.shapes import Readers
from eagle_rag.catalog.documents import page_range
from eagle_rag.catalog.labels import Label
from eagle_rag.errors import BadRequest
from eagle_rag.records import Box, Chunk, Document, Heading, Listing, Scope, Status, Table
from eagle_rag.remote_calls import Body

router = APIRouter(tags=["documents"])
_PNG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/png": {}}}}
_WHERE = TypeAdapter(dict[str, Any])
Several = Annotated[list[str] | None, Query(description="May be repeated; any of them.")]
Page = Annotated[int | None, Query(ge=1, le=10**6)]
Section = Annotated[str | None, Query(max_length=1000, description="A heading.")]


class Change(Body):
    """What is given replaces what the document had."""

    name: str | None = None
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None
    readers: Readers = None


class Quoted(Body):
    """These fields of a citation."""

    chunk_id: str = Field(max_length=30)
    page: int | None = Field(None, ge=1, le=10**6)
    quote: str = Field("", max_length=20_000)
    boxes: list[Box] = Field([], max_length=1000)


@dataclass(frozen=True, slots=True)
class Marks:
    boxes: Sequence[Sequence[float]]  # each is left, top, right and bottom


@dataclass(frozen=True, slots=True)
class Structure:
    document_id: str
    doc_nav: Sequence[Heading]


@dataclass(frozen=True, slots=True)
class Deleted:
    document_id: str
    deleted: bool = True


@router.get("/documents", response_model=Listing[Document])
def list_documents(
    rag: Reader,
    window: Paged,
    kb_name: Several = None,
    tag: Several = None,
    status: Status | None = None,
    name: Annotated[str | None, Query(max_length=1000, description="Any part of it.")] = None,
    source_prefix: str | None = None,
    format: Several = None,
    file_name: Annotated[
        list[str] | None, Query(max_length=100, description="The last part of its source.")
    ] = None,
    where: Annotated[str | None, Query(description="As a search's `where`, in JSON.")] = None,
) -> Response:
    """The newest first."""
    scope = Scope(
        kb_name, tags=tag, source_prefix=source_prefix, formats=format, where=_where(where)
    )
    return Json(rag.documents.list(scope, status=status, name=name, file_names=file_name, **window))


@router.get("/documents/{document_id}", response_model=Document)
def get_document(document_id: str, rag: Reader) -> Response:
    return Json(rag.documents.get(document_id))


@router.patch("/documents/{document_id}", response_model=Document)
def change_document(document_id: str, body: Change, rag: Writer) -> Response:
    """Nothing is parsed or embedded again."""
    return Json(rag.documents.update(document_id, **dict(body)))


@router.delete("/documents/{document_id}", response_model=Deleted)
def delete_document(document_id: str, rag: Writer) -> Response:
    """It is gone from every interface at once, and from the disk soon after."""
    rag.delete(rag.documents.get(document_id).document_id, wait=False)
    return Json(Deleted(document_id))


@router.get("/documents/{document_id}/chunks", response_model=Listing[Chunk])
def list_chunks(
    document_id: str,
    rag: Reader,
    window: Paged,
    page: Page = None,
    section: Section = None,
) -> Response:
    """In reading order."""
    pages = (page, page) if page else None
    return Json(rag.documents.chunks(document_id, pages=pages, section=section, **window))


@router.get(
    "/documents/{document_id}/markdown",
    response_class=Response,
    responses={200: {"content": {"text/markdown": {}}}},
)
def get_markdown(
    document_id: str,
    rag: Reader,
    page: Page = None,
    last_page: Page = None,
    section: Section = None,
) -> Response:
    """All of its text, one section, or the pages from `page` to `last_page`."""
    text = rag.documents.markdown(document_id, pages=page_range(page, last_page), section=section)
    return Response(text, media_type="text/markdown")


@router.get("/documents/{document_id}/tables", response_model=Listing[Table])
def list_tables(
    document_id: str,
    rag: Reader,
    window: Paged,
    page: Page = None,
    chunk_id: Annotated[str | None, Query(description="That of a hit or a citation.")] = None,
    row_limit: Annotated[int, Query(ge=0, le=100_000)] = 1000,
    row_offset: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    """Whole tables, with a box for each cell on a page."""
    rows = {"row_limit": row_limit, "row_offset": row_offset}
    return Json(rag.documents.tables(document_id, page=page, chunk_id=chunk_id, **window, **rows))


@router.get("/documents/{document_id}/structure", response_model=Structure)
def get_structure(document_id: str, rag: Reader) -> Response:
    """The outline."""
    return Json(Structure(document_id, rag.documents.structure(document_id)))


@router.get(
    "/documents/{document_id}/file",
    response_class=Response,
    responses={200: {"content": {"*/*": {}}}},
)
def get_file(document_id: str, rag: Reader) -> Response:
    """The bytes as they were sent. They are always a download, and never run in a browser."""
    original, pieces = rag.documents.original(document_id), rag.documents.file(document_id)
    start = next(pieces, b"")  # so that a missing file or an outage still gets its status
    kind = original.survey.media_type if original.survey else ""
    inert = kind and not any(word in kind for word in ("html", "+xml", "/xml", "script", "css"))
    headers = {
        "Content-Type": kind if inert else "application/octet-stream",
        "Content-Length": str(original.size),
        "Content-Disposition": f"attachment; {_file_name(original.file_name)}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    return StreamingResponse(itertools.chain([start], pieces), headers=headers)


@router.get("/documents/{document_id}/pages/{page}/image", response_class=Response, responses=_PNG)
def get_page_image(
    document_id: str,
    page: Annotated[int, Path(ge=1, le=10**6)],
    rag: Reader,
    width: Annotated[int, Query(ge=16, le=4000)] = 1400,
) -> Response:
    """A page of a PDF, or a picture."""
    return Response(rag.page_image(document_id, page, width), media_type="image/png")


@router.post("/documents/{document_id}/marks", response_model=Marks)
def find_marks(document_id: str, body: Quoted, rag: Reader) -> Response:
    """Narrow a citation's boxes to its very words. 409 if it is of a version that is gone."""
    return Json(Marks(rag.marks(document_id, **dict(body))))


@router.get("/documents/{document_id}/pictures/{chunk_id}", response_class=Response, responses=_PNG)
def get_picture(document_id: str, chunk_id: str, rag: Reader) -> Response:
    """What a hit of the kind `picture` shows."""
    return Response(rag.picture(document_id, chunk_id), media_type="image/png")


@router.get("/tags", response_model=Listing[Label])
def list_tags(rag: Reader, window: Paged, kb_name: Several = None) -> Response:
    """The tags that users gave, the most used first."""
    return Json(rag.labels.tags(kb_name, **window))


@router.get("/keywords", response_model=Listing[Label])
def list_keywords(rag: Reader, window: Paged, kb_name: Several = None) -> Response:
    """The keywords that were found in documents, the most used first."""
    return Json(rag.labels.keywords(kb_name, **window))


def _where(text: str | None) -> dict[str, Any] | None:
    try:
        return None if text is None else _WHERE.validate_json(text)
    except ValidationError:
        raise BadRequest('`where` must be a JSON object, such as {"team": "legal"}.') from None


def _file_name(name: str) -> str:
    encoded = quote(name, safe="")
    if quote(name, safe=" ()[],&+") == name:  # `curl -OJ` knows only this form
        return f'filename="{name}"'
    return f"filename=\"{encoded}\"; filename*=UTF-8''{encoded}"
