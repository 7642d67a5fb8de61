"""A content is a file's bytes, with what was read from them. The steps of an ingest fill it in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, cast

import sqlalchemy as sa

from eagle_rag.catalog import bases, chunks, kinds, vectors
from eagle_rag.db import Condition, Exclusive, Reader
from eagle_rag.db.schema import contents, documents, jobs, keywords, knowledge_bases
from eagle_rag.db.sql import among, columns, upsert
from eagle_rag.records import About, ChunkRow, Problem, Reading, Survey
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.state import Lease, LeaseLost
from eagle_rag.validation import storable

DELETED = "deleted"
GONE = "Its document was deleted or replaced."
LIVE, HAS_TEXT = contents.c.status != DELETED, contents.c.chunks > 0
# A content's status is derived from its jobs, so those must stay for as long as it does.
NEEDS_JOB = sa.exists().where(contents.c.id == jobs.c.content_id)
LATEST_AUDIENCE = sa.func.coalesce(
    documents.c.pending["audience"].as_string(), documents.c.audience
)


@dataclass(slots=True)
class Content:
    id: int
    kb_id: int
    sha256: str | None
    blob: str  # null until its URL is fetched
    size: int
    name: str
    job_id: str
    searchable: bool
    survey: Survey
    title: str | None
    chunks: int
    outline: list[dict[str, Any]]
    problems: list[dict[str, Any]]
    unread_pages: list[int]
    ocr_pages: list[int]
    collections: list[str]
    reader: str | None
    replaces: int | None


def find(db: Reader, which: Condition, limit: int | None = None) -> list[Content]:
    """The oldest first."""
    query = sa.select(*columns(contents, Content)).where(which).order_by(contents.c.id)
    found = [Content(*row) for row in db.execute(query.limit(limit))]
    for item in found:
        item.survey = Survey(**cast(Any, item.survey)) if item.survey else Survey("", "")
    return found


def described(title: str | None, stored: Mapping[str, Any] | None) -> dict[str, Any]:
    """A title that the file states goes before one that was found in its text."""
    about = About(**stored or {})
    subject = about.names[0] if about.names else None
    return {"title": title or about.title, "subject": subject, "period": about.period}


def with_ids(ids: Iterable[int]) -> Condition:
    return among(contents.c.id, ids)


def of_jobs(db: Reader, leases: Sequence[Lease]) -> dict[int, Content]:
    ids = {lease.content_id for lease in leases}
    found = {content.id: content for content in find(db, with_ids(ids))}
    if len(found) < len(ids):
        raise LeaseLost  # purged, so its job was cancelled
    return found


def with_unread_pages(db: Reader, ids: Iterable[int]) -> list[int]:
    has_some = sa.func.json_array_length(contents.c.unread_pages) > 0
    return list(db.scalars(sa.select(contents.c.id).where(with_ids(ids), has_some)))


def live(db: Reader, ids: Iterable[int]) -> set[int]:
    return set(db.scalars(sa.select(contents.c.id).where(with_ids(ids), LIVE)))


def chunk_count(db: Reader, which: Condition) -> int:
    return int(db.scalar(sa.select(sa.func.sum(contents.c.chunks)).where(which)) or 0)


def update(conn: Exclusive, changes: Mapping[int, Mapping[str, Any]]) -> None:
    """Set the same columns of each content."""
    if rows := [{**values, "content": content_id} for content_id, values in changes.items()]:
        conn.execute(contents.update().where(contents.c.id == sa.bindparam("content")), rows)


def touch(conn: Exclusive, ids: Iterable[int | None]) -> None:
    """Call when documents have joined or left these contents, or were given other labels.

    A remembered scope then looks again at these contents alone.
    """
    if not (touched := set(filter(None, ids))):
        return
    chosen = with_ids(touched)
    bases.update(conn, conn.scalars(sa.select(contents.c.kb_id).where(chosen).distinct()).all())
    version = sa.select(knowledge_bases.c.version).where(knowledge_bases.c.id == contents.c.kb_id)
    audiences = (
        sa.select(audience).where(column == contents.c.id).limit(1).scalar_subquery()
        for audience, column in (
            (LATEST_AUDIENCE, documents.c.latest_id),
            (documents.c.audience, documents.c.content_id),
        )
    )
    audience = sa.func.coalesce(*audiences, contents.c.audience)
    change = contents.update().where(chosen)
    conn.execute(change.values(changed=version.scalar_subquery(), audience=audience))


def save_slices(
    conn: Exclusive, read: Sequence[tuple[Content, Sequence[Reading], Sequence[ChunkRow]]]
) -> None:
    """Add what was read. One job at a time does this for a content, so nothing is overwritten."""
    changes = {}
    for content, readings, rows in read:
        title = content.title or next((r.title for r in readings if r.title), None)
        special = {row.collection for row in rows if row.collection}
        changes[content.id] = {
            "title": title and storable(title),
            "chunks": content.chunks + len(rows),
            "outline": content.outline + [asdict(h) for r in readings for h in r.outline],
            "problems": content.problems + [asdict(p) for r in readings for p in r.problems],
            "unread_pages": content.unread_pages + [n for r in readings for n in r.scans],
            "collections": sorted({"eagle_text", *content.collections, *special}),
        }
        upsert_document_keywords(conn, {content.id: [w for r in readings for w in r.keywords]})
    chunks.add(conn, [row for _, _, rows in read for row in rows])
    update(conn, changes)


def save_ocr_progress(conn: Exclusive, content: Content, pages: Sequence[int]) -> None:
    """Note that these scanned pages were read."""
    done = set(pages)
    rest = [page for page in content.unread_pages if page not in done]
    read = sorted(done.union(content.ocr_pages))
    update(conn, {content.id: {"unread_pages": rest, "ocr_pages": read}})


def save_pictures(
    conn: Exclusive, content: Content, rows: Sequence[ChunkRow], problems: Sequence[Problem]
) -> None:
    chunks.add(conn, rows, replacing=True)
    used = sorted({*content.collections, *(["eagle_visual"] if rows else [])})
    faults = content.problems + list(map(asdict, problems))
    update(conn, {content.id: {"problems": faults, "collections": used}})
    bases.update(conn, [content.kb_id])


def upsert_document_keywords(conn: Exclusive, found: Mapping[int, Sequence[str]]) -> None:
    pairs = ((content_id, word) for content_id, words in found.items() for word in words)
    if rows := [{"content_id": item, "keyword": storable(word)[:100]} for item, word in pairs]:
        conn.execute(upsert(conn, keywords).on_conflict_do_nothing(), rows)


def purge(ledger: Ledger, conn: Exclusive, ids: Sequence[int]) -> None:
    """Remove retired contents, with their chunks and the vectors that no other chunk has."""
    vectors.delete_if_unused(conn, {digest for item in ids for digest in chunks.delete(conn, item)})
    conn.execute(contents.delete().where(with_ids(ids)))
    ledger.erase(conn, among(jobs.c.content_id, ids) & (jobs.c.kind != kinds.PURGE), GONE)
