"""Resolve a scope in SQL, and load hits under it, so that a stale index entry shows nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from eagle_rag import keys
from eagle_rag.catalog import bases, facets
from eagle_rag.db import among
from eagle_rag.db.schema import chunks, contents, documents
from eagle_rag.index import Within
from eagle_rag.records import Hit, Scope


@dataclass(frozen=True, slots=True)
class Resolved:
    bases: Sequence[bases.Base]
    within: Within
    conditions: Sequence[sa.ColumnElement[bool]]
    pending: int
    unfinished: bool  # whether any chunk in scope may lack its vector

    @property
    def empty(self) -> bool:
        return not self.bases or self.within.only == []


def resolve(conn: sa.Connection, access: bases.Access, scope: Scope) -> Resolved:
    conditions = facets.conditions(scope)
    names = None if scope.kb_names is None else facets.listed(scope.kb_names, "kb_names")
    found = bases.named(conn, access, names)
    kb_ids = [base.id for base in found]
    in_bases = contents.c.kb_id.in_(kb_ids)
    if conditions:
        # As an expression, so that the planner starts from the narrower conditions.
        query = sa.select(documents.c.content_id).where((documents.c.kb_id + 0).in_(kb_ids))
        within = Within(kb_ids, only=list(set(conn.scalars(query.where(*conditions))) - {None}))
    else:
        hidden = sa.select(contents.c.id).where(in_bases, contents.c.chunks > 0)
        within = Within(kb_ids, without=conn.scalars(hidden.filter_by(searchable=False)).all())
    in_work = (
        sa.select(contents.c.status, sa.func.count())
        .join_from(contents, documents, documents.c.latest_id == contents.c.id)
        .where(in_bases, contents.c.status.in_(["queued", "searchable", "partial"]), *conditions)
        .group_by(contents.c.status)
    )
    counts = dict(conn.execute(in_work).all())
    pending = counts.get("queued", 0) + counts.get("searchable", 0)
    return Resolved(found, within, conditions, pending, bool(counts))


def unembedded(conn: sa.Connection, content_ids: set[int]) -> set[int]:
    """Those of the contents whose chunks may lack vectors."""
    query = sa.select(contents.c.id).where(among(contents.c.id, content_ids))
    return set(conn.scalars(query.where(contents.c.status != "ready")))


def load(
    conn: sa.Connection,
    scope: Resolved,
    scores: Mapping[int, float],
    cosines: Mapping[int, float],
) -> list[Hit]:
    """Hits for these keys, in their order. Of a content's documents in scope, the oldest shows."""
    names = {base.id: base.name for base in scope.bases}
    owners = (
        sa.select(*documents.c["content_id", "id", "name", "source", "metadata", "kb_id"])
        .where(among(documents.c.content_id, set(map(keys.content_of, scores))), *scope.conditions)
        .order_by(documents.c.created_at.desc(), documents.c.source.desc())
    )
    shown = {row.content_id: row for row in conn.execute(owners) if row.kb_id in names}
    texts = sa.select(*chunks.c["key", "page", "section", "text", "boxes", "kind"])
    rows = {row[0]: row for row in conn.execute(texts.where(among(chunks.c.key, scores)))}
    hits = []
    for key, score in scores.items():
        if key in rows and (owner := shown.get(keys.content_of(key))):
            _, document_id, name, source, metadata, kb_id = owner
            _, page, section, text, boxes, kind = rows[key]
            place = (document_id, name, source, page, section, text, round(score, 4), boxes)
            hits.append(Hit(*place, metadata, kind, names[kb_id], str(key), cosines.get(key)))
    return hits
