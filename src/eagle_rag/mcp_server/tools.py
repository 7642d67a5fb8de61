"""The tools that only agents have. They read the docstrings."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import Field

from eagle_rag.catalog.bases import named_or_own
from eagle_rag.catalog.documents import page_range
from eagle_rag.errors import BadRequest
from eagle_rag.ingest import sources
from eagle_rag.mcp_server.context import Call
from eagle_rag.records import Answer, Turn
from eagle_rag.sources.gathering import Gathered
from eagle_rag.tools import arithmetic, reading, tables
from eagle_rag.tools.arguments import (
    Among,
    Base,
    Bases,
    Folder,
    Formats,
    LastPage,
    Named,
    Offset,
    Page,
    Section,
    Tags,
    Where,
    scope_of,
)
from eagle_rag.tools.library import Row, lean, pick

History = Annotated[
    list[Turn] | None, Field(max_length=200, description="The conversation so far, in order.")
]
_AT_ONCE = 500


def ask(
    call: Call,
    question: str,
    kb_name: Base = None,
    documents: Among = None,
    tags: Tags = None,
    where: Where = None,
    kb_names: Bases = None,
    folder: Folder = None,
    formats: Formats = None,
    history: History = None,
) -> Row:
    """Answer a question from the user's documents, with numbered citations. If there is no answer,
    `closest` has passages that are near it, but support nothing."""
    rag, asked = call.rag, scope_of(kb_name, kb_names, folder, formats, tags, where)
    scope = call.library.within(asked, documents, kb_name)
    limits: dict[str, Any] = {"cancel": call.cancel, "patience": _patience(call)}
    pieces = rag.stream(question, scope=scope, history=history or (), **limits)
    if (answer := next((piece for piece in pieces if isinstance(piece, Answer)), None)) is None:
        return {}  # the caller has gone
    shown = ("number", "document_id", "name", "page", "lines", "section", "url", "quote")
    cited = call.fit(pick(citation, *shown) for citation in answer.citations)
    closest = call.fit(pick(hit, *shown[1:-1], "text") for hit in answer.closest)
    return {
        "answer": answer.answer,
        "citations": cited,
        **pick(answer, "degraded", "pending"),
    } | lean({**pick(answer, "notices", "unsupported", "steps", "usage"), "closest": closest})


def list_knowledge_bases(call: Call, offset: Offset = 0) -> Row:
    """The knowledge bases that you may use."""
    found = call.rag.kbs.list(limit=_AT_ONCE, offset=offset)
    rows = [lean(pick(base, "name", "description", "documents")) for base in found.items]
    return call.library.listed("knowledge_bases", rows, offset, found.total)


def markdown(
    call: Call,
    document: Named,
    first_page: Page | None = None,
    last_page: LastPage = None,
    section: Section = None,
    kb_name: str | None = None,
    offset: Offset = 0,
) -> Row:
    """A document as Markdown, with its tables whole: all of it, some pages, or one section."""
    found, pages = call.library.document(document, kb_name), page_range(first_page, last_page)
    text = call.rag.documents.markdown(found.document_id, pages=pages, section=section)
    part = text[offset : offset + call.rag.settings.mcp.result_chars]
    more = {}
    if offset + len(part) < len(text):
        part = part[: part.rfind("\n") + 1 or None]
        more = {"next_offset": offset + len(part)}
    return pick(found, "document_id", "name") | {"markdown": part, "total": len(text), **more}


def ingest(
    call: Call,
    path: Annotated[str | None, Field(description="A file or folder on the server.")] = None,
    url: str | None = None,
    text: str | None = None,
    source: Annotated[str | None, Field(description="Your id for a text, to replace it.")] = None,
    kb_name: Base = None,
    tags: list[str] | None = None,
    metadata: dict[str, Any] | None = None,
    readers: Annotated[list[str] | None, Field(description="Such as group:hr.")] = None,
) -> Row:
    """Add a file, a folder, a URL or a text. It waits a short while for them to be searchable;
    follow what is still `queued` with job_status."""
    rag, deadline = call.rag, time.monotonic() + _patience(call)
    if sum(bool(item) for item in (path, url, text)) != 1:
        raise BadRequest("Give exactly one of `path`, `url` and `text`.")
    kb_name = named_or_own(rag.access, kb_name)
    if path:
        remote = call.remote or bool(rag.settings.server.allowed_folders)
        found = rag.folders.gather(path, kb_name=kb_name, remote=remote)
    else:
        item = sources.from_url(url, source) if url else sources.from_text(text or "", source)
        found = Gathered([item])
    queued = rag.submit(found.items, kb_name, tags, metadata, readers=readers, routes=found.routes)
    waited = rag.wait(queued, "searchable", enough=lambda _: time.monotonic() > deadline)
    receipts = found.report(waited)
    receipts.sort(key=lambda receipt: (receipt.error is None, receipt.status != "queued"))
    shown = ("name", "document_id", "job_id", "status", "dedup_hit", "error", "waiting_for")
    rows = call.fit(pick(receipt, *shown) for receipt in receipts[:20])
    reply = {"statuses": Counter(receipt.status for receipt in receipts), "documents": rows}
    left_out = Counter(entry.ignored_by or entry.reason for entry in receipts.left_out)
    stored = sum(len(entry.document_ids) for entry in receipts.left_out)
    more = {"left_out": dict(left_out.most_common(20)), "left_out_but_searchable": stored}
    return reply | {name: value for name, value in more.items() if value}


def job_status(call: Call, job_id: str) -> Row:
    """How far an ingest job is. It ends in SUCCESS or FAILED."""
    job = call.rag.jobs.get(job_id)
    progress = pick(job, "job_id", "state", "step", "done", "total")
    return lean(progress | pick(job, "document_id", "name", "parked_on", "error"))


READING: Sequence[Callable[..., object]] = (
    *(reading.search, ask, list_knowledge_bases, reading.list_documents, reading.outline),
    *(reading.read, markdown, reading.page_image, tables.tables, tables.query_tables),
    *(arithmetic.calculate, job_status),
)
WRITING: Sequence[Callable[..., object]] = (ingest,)


def _patience(call: Call) -> float:
    """Seconds that a tool may wait for something, and still have time to say so."""
    return call.rag.settings.mcp.tool_timeout * 2 / 3
