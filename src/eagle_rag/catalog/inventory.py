"""What upkeep asks about many contents at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from eagle_rag.catalog import kinds
from eagle_rag.catalog.chunks import OF_CONTENT
from eagle_rag.catalog.contents import HAS_TEXT, LIVE
from eagle_rag.catalog.versions import IN_USE, IS_STAND_IN
from eagle_rag.db import Condition, Reader
from eagle_rag.db.schema import chunks, contents, documents, jobs, knowledge_bases, uploads
from eagle_rag.db.sql import among, columns
from eagle_rag.parsing.version import OLDER_READERS
from eagle_rag.tasks.queries import matching
from eagle_rag.tasks.state import UNFINISHED

# Conditions on contents. Columns that stand in an expression keep the planner off their index.
HAS_ORIGINAL = contents.c.blob.is_not(None)
_COLLECTIONS = sa.cast(contents.c.collections, sa.Text)
HAS_PICTURES = contents.c.searchable & _COLLECTIONS.contains('"eagle_visual"')
_OTHERS = contents.alias()
HAS_STAND_IN = sa.exists().where(_OTHERS.c.replaces == contents.c.id)
LACKS_CHUNKS = contents.c.chunks > (
    sa.select(sa.func.count()).where(OF_CONTENT, chunks.c.kind != "picture").scalar_subquery()
)


@dataclass(frozen=True, slots=True)
class Item:
    id: int
    kb_id: int
    status: str


def in_base(kb_id: int) -> Condition:
    return (contents.c.kb_id + 0 == kb_id) & LIVE


def in_namespace(namespace: str) -> Condition:
    named = sa.select(knowledge_bases.c.id).where(knowledge_bases.c.name.is_not(None))
    return (contents.c.kb_id + 0).in_(named.filter_by(namespace=namespace)) & LIVE


def outdated(kb_id: int) -> Condition:
    """What an older reader made or refused, but for what its owner cancelled."""
    older = (contents.c.kb_id == kb_id) & contents.c.reader.in_(OLDER_READERS)
    return older & IN_USE & HAS_ORIGINAL & contents.c.error_code.is_distinct_from(kinds.CANCELLED)


def in_range(first: int, last: int = 2**62) -> Condition:
    return contents.c.id.between(first, last)


def items(db: Reader, which: Condition, limit: int | None = None) -> list[Item]:
    """The oldest first."""
    query = sa.select(*columns(contents, Item)).where(which).order_by(contents.c.id)
    return [Item(*row) for row in db.execute(query.limit(limit))]


def count(db: Reader, which: Condition) -> int:
    return int(db.scalar(sa.select(sa.func.count()).select_from(contents).where(which)) or 0)


def newest_id(db: Reader) -> int:
    return int(db.scalar(sa.select(sa.func.max(contents.c.id))) or 0)


def sample(db: Reader, kb_id: int, status: str, newest: bool) -> Any:
    """The id of the oldest or the newest content that has this status, and text."""
    ids = sa.select(contents.c.id).filter_by(kb_id=kb_id, status=status).where(HAS_TEXT)
    return db.scalar(ids.order_by(contents.c.id.desc() if newest else contents.c.id).limit(1))


def oldest_passes(db: Reader, which: Condition, test: Condition) -> bool:
    query = sa.select(test).select_from(contents).where(which).order_by(contents.c.id)
    return bool(db.scalar(query.limit(1)))


def indexable(db: Reader) -> set[int]:
    """The contents that have chunks, or may yet get some."""
    barren = (contents.c.status == "failed") & (contents.c.chunks == 0)
    return set(db.scalars(sa.select(contents.c.id).where(~barren)))


def named_blobs(db: Reader) -> set[str]:
    """The keys of the originals of contents, and of uploads in flight."""
    return set(db.scalars(sa.select(uploads.c.blob))) | set(db.scalars(sa.select(contents.c.blob)))


def abandoned(db: Reader, namespace: str) -> list[Item]:
    """Contents that have no document, and that no job is removing."""
    busy = matching(states=UNFINISHED)
    leaving = sa.select(jobs.c.kb_id).where(busy, jobs.c.kind == kinds.DELETE)
    mine = sa.select(knowledge_bases.c.id).filter_by(namespace=namespace)
    idle = ~sa.exists().where(busy, jobs.c.content_id == contents.c.id)
    unused = ~IN_USE & ~(IS_STAND_IN & LIVE)
    return items(db, contents.c.kb_id.in_(mine) & unused & idle & contents.c.kb_id.not_in(leaving))


def waiting_versions(db: Reader) -> list[int]:
    """The contents that are to replace one that still serves."""
    replacing = documents.c.content_id != documents.c.latest_id
    return list(db.scalars(sa.select(documents.c.latest_id).where(replacing)))


def not_reparsed(db: Reader, kb_id: int, newest_before: int, all_were_due: bool) -> int:
    """Documents whose new version failed or, if all were due, that got none."""
    failed = (contents.c.status == "failed") & (contents.c.id > newest_before)
    if all_were_due:
        failed |= (contents.c.id <= newest_before) & HAS_ORIGINAL
    theirs = (documents.c.latest_id == contents.c.id) & (documents.c.kb_id == kb_id)
    return count(db, theirs & failed)


def document_ids(db: Reader, content_ids: Iterable[int], limit: int) -> list[str]:
    ids = list(content_ids)
    owners = among(documents.c.content_id, ids) | among(documents.c.latest_id, ids)
    return list(db.scalars(sa.select(documents.c.id).where(owners).limit(limit)))


def source_files(db: Reader, content_id: int) -> list[str]:
    """Only a file that was read from disk has a stamp; an upload may claim any source."""
    query = sa.select(documents.c.source).filter_by(latest_id=content_id)
    return list(db.scalars(query.where(documents.c.stamp.is_not(None))))
