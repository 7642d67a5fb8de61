"""What a knowledge base holds from each source, as far as one caller may know."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import sqlalchemy as sa

from eagle_rag.access.readers import OPEN, Readers, readable
from eagle_rag.access.rights import Access
from eagle_rag.catalog.bases import Base
from eagle_rag.catalog.facets import TAG
from eagle_rag.db import Condition, Database, Reader
from eagle_rag.db.schema import contents, documents, facets
from eagle_rag.db.sql import among, columns
from eagle_rag.records import Status

_AT_ONCE = 5000


@dataclass(slots=True)
class Version:
    """A content, as far as a submission needs to know it."""

    id: int
    job_id: str
    sha256: str | None
    blob: str | None
    size: int
    status: Status = "queued"
    searchable: bool = False
    error_code: str | None = None
    error_message: str | None = None
    problems: Sequence[Mapping[str, Any]] = ()

    @property
    def is_empty(self) -> bool:
        return self.error_code == "empty"

    @property
    def had_trouble(self) -> bool:
        return self.status in ("failed", "partial")


@dataclass
class DocumentRow:
    id: str
    kb_id: int
    source: str
    created_at: float
    updated_at: float = 0
    content_id: int | None = None
    latest_id: int = 0
    name: str = ""
    tags: Sequence[str] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    date: str = ""
    source_date: str = ""
    pending: Mapping[str, Any] | None = None  # the labels and dates of the next version
    stamp: str | None = None
    sync_root: str | None = None
    readers: Readers = None
    audience: str = OPEN
    url: str | None = None

    @property
    def newest(self) -> "DocumentRow":
        """With the name, tags, metadata and readers of its newest version."""
        return replace(self, **self.pending) if self.pending else self


@dataclass(kw_only=True)
class Stored(DocumentRow):
    latest: Version


@dataclass(frozen=True, slots=True)
class Holdings:
    db: Database
    access: Access
    base: Base | None  # None if it is yet to be made

    def at(self, sources: Iterable[str]) -> dict[str, Stored]:
        return by_source(self.db, self.access, self.base.id, sources) if self.base else {}

    def under(self, prefix: str) -> dict[str, Stored]:
        return _stored(self.db, self.access, self.base.id, is_under(prefix)) if self.base else {}

    def with_readers(self, sizes: Iterable[int]) -> dict[str, Stored]:
        """Those that are no uploads, and have one of these sizes."""
        which = (documents.c.audience > OPEN) & documents.c.stamp.is_not(None)
        which &= among(contents.c.size, sizes)
        return _stored(self.db, self.access, self.base.id, which) if self.base else {}

    def stamps(self, sources: Iterable[str], tags: Sequence[str]) -> dict[str, str]:
        """For those that a sync manages, and that are ready and have these tags."""
        if not self.base:
            return {}
        query = sa.select(*documents.c["source", "stamp"]).where(among(documents.c.source, sources))
        query = query.join(contents, contents.c.id == documents.c.latest_id)
        query = query.where(contents.c.status + "" == "ready", self._managed())
        for tag in tags:
            has = (
                facets.c.document_id == documents.c.id,
                facets.c.key == TAG,
                facets.c.text == tag,
            )
            query = query.where(sa.exists().where(*has))
        with self.db.read() as conn:
            return dict(conn.execute(query).all())

    def managed(self, prefix: str, by: str | None) -> Iterator[Sequence[str]]:
        """In batches, the sources of the documents that this sync, or any, manages."""
        query = sa.select(documents.c.source).where(self._managed())
        query = query.where(documents.c.sync_root + "" == by) if by else query
        query, start = query.order_by(documents.c.source).limit(_AT_ONCE), prefix
        while self.base:
            with self.db.read() as conn:
                some = conn.scalars(query.where(is_under(prefix, start))).all()
            if not some:
                return
            yield some
            start = some[-1] + "\x01"

    def count_managed(self, by: str) -> int:
        theirs = (documents.c.sync_root == by, self._managed())
        return int(self.db.scalar(sa.select(sa.func.count()).select_from(documents).where(*theirs)))

    def _managed(self) -> Condition:
        mine = documents.c.kb_id == (self.base.id if self.base else 0)
        return mine & (documents.c.sync_root + "").is_not(None) & readable(self.access)


def by_source(db: Reader, access: Access, kb_id: int, sources: Iterable[str]) -> dict[str, Stored]:
    return _stored(db, access, kb_id, among(documents.c.source, sources))


def is_under(prefix: str, start: str = "") -> Condition:
    beyond = prefix[:-1] + chr(ord(prefix[-1]) + 1)
    return (documents.c.source >= (start or prefix)) & (documents.c.source < beyond)


def _stored(db: Reader, access: Access, kb_id: int, which: Condition) -> dict[str, Stored]:
    """Documents with their newest versions, by source.

    Of two with one source the older counts, as the other's writer could not see it.
    """
    own = columns(documents, DocumentRow)
    query = sa.select(*own, *columns(contents, Version)).where(documents.c.kb_id == kb_id, which)
    query = query.join(contents, contents.c.id == documents.c.latest_id).where(readable(access))
    rows = sorted(db.execute(query), key=lambda row: -row.created_at)
    return {r.source: Stored(*r[: len(own)], latest=Version(*r[len(own) :])) for r in rows}
