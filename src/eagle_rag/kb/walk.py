"""Pass over stored chunks in slices, while documents come and go."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from eagle_rag import keys, steps
from eagle_rag.catalog import bases, spaces
from eagle_rag.catalog.contents import DELETED, chore
from eagle_rag.db import among
from eagle_rag.db.schema import chunks, contents, knowledge_bases
from eagle_rag.db.schema import vectors as saved
from eagle_rag.ingest import entries, stored, vectors
from eagle_rag.ingest.verify import whole_pages
from eagle_rag.kb.phases import More, Slice

CHUNKS = 5000
LIVE = contents.c.status != DELETED


@dataclass(frozen=True, slots=True)
class Pages:
    """Whole pages of one knowledge base."""

    base: bases.Base
    rows: Sequence[entries.Row]
    statuses: Mapping[int, str]  # by content

    def of(self, *statuses: str) -> list[entries.Row]:
        return [row for row in self.rows if self.statuses[keys.content_of(row.key)] in statuses]


def in_namespace(namespace: str) -> sa.ColumnElement[bool]:
    """Matches the contents of a namespace's knowledge bases, but not of deleted ones."""
    named = sa.select(knowledge_bases.c.id).where(knowledge_bases.c.name.is_not(None))
    return (contents.c.kb_id + 0).in_(named.filter_by(namespace=namespace))


def its_chunks() -> sa.ColumnElement[bool]:
    """Matches the chunks of the content that the enclosing query is at."""
    first = contents.c.id * sa.literal(keys.key(1), sa.BigInteger)
    return chunks.c.key.between(first, first + keys.span(0)[1])


def owner() -> sa.ColumnElement[int]:
    """The id of a chunk's content."""
    return chunks.c.key.bitwise_rshift(sa.literal_column(str(keys.CONTENT_SHIFT)))


def of_other_visual_model(identity: str) -> sa.ColumnElement[bool]:
    """Matches contents with a page image that this model has not encoded."""
    encoded = sa.exists().where(
        saved.c.digest == chunks.c.digest, saved.c.model == spaces.model_key(identity)
    )
    return sa.exists().where(its_chunks(), chunks.c.kind == "picture", ~encoded)


def live(conn: sa.Connection, content_ids: Iterable[int]) -> set[int]:
    return set(
        conn.scalars(sa.select(contents.c.id).where(among(contents.c.id, content_ids), LIVE))
    )


def walk(
    job: Slice,
    which: sa.ColumnElement[bool],
    visit: Callable[[Pages], vectors.Fresh | None],
    about: int | None = None,
) -> More | None:
    """Visit the next chunks of the contents that were there when the walk began."""
    parts, about = job.parts, about or CHUNKS
    with parts.db.read() as conn:
        if job.last.place:
            (start, newest), done, total = job.last.place, job.last.done, job.last.total
        else:
            figures = sa.select(sa.func.max(contents.c.id), sa.func.sum(contents.c.chunks))
            newest, total = (int(n or 0) for n in conn.execute(figures.where(which, LIVE)).one())
            start = done = 0
        ahead = sa.select(*contents.c["id", "kb_id", "status"]).where(
            which, LIVE, contents.c.id.between(keys.content_of(start), newest)
        )
        found = conn.execute(ahead.order_by(contents.c.id).limit(about)).all()

    by_base: dict[int, list[entries.Row]] = defaultdict(list)
    count = 0
    for content in found:
        first, last = keys.span(content.id)
        rows = whole_pages(parts, max(first, start), last, about - count)
        by_base[content.kb_id] += rows
        count += len(rows)
        start = rows[-1].key + 1 if count >= about else last + 1
        if count >= about:
            break
    statuses = {content.id: content.status for content in found}
    for kb_id, rows in by_base.items():
        if rows:
            job.work.check()
            _save(job, kb_id, rows, visit(Pages(bases.by_id(parts.db, kb_id), rows, statuses)))
    ended = count < about and len(found) < about
    return None if ended else More([start, newest], done + count, total)


def _save(job: Slice, kb_id: int, rows: Sequence[entries.Row], fresh: vectors.Fresh | None) -> None:
    """A content that was purged during the visit may be in the index again, so purge it anew."""
    visited = {keys.content_of(row.key) for row in rows}
    with job.fenced() as conn:
        kept = live(conn, visited)
        digests = {row.digest for row in rows if keys.content_of(row.key) in kept}
        vectors.save(conn, [vector for vector in fresh or () if vector["digest"] in digests])
        job.parts.ledger.add(conn, [chore(steps.PURGE, kb_id, gone) for gone in visited - kept])


def put_terms(job: Slice, pages: Pages) -> None:
    """Write the keyword entries again, whether or not the index has them."""
    texts = [row for row in pages.rows if row.kind != "picture"]
    labels = stored.document_entries(job.parts, list({keys.content_of(r.key) for r in pages.rows}))
    index = job.parts.index(pages.base.namespace)
    index.put_terms(pages.base.id, entries.text_entries(texts) + labels)


def strays(job: Slice) -> list[int]:
    """Contents that the index has, though no chunk of theirs is stored or on its way."""
    indexed = job.parts.index(job.base.namespace).content_ids()  # first, as their rows are older
    barren = (contents.c.status == "failed") & (contents.c.chunks == 0)
    with job.parts.db.read() as conn:
        return sorted(indexed - set(conn.scalars(sa.select(contents.c.id).where(~barren))))
