"""Resolve a scope in SQL, and load hits under it, so that a stale index entry shows nothing."""

import threading
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache
from numpy.typing import NDArray

from eagle_rag import chunk_keys as keys
from eagle_rag.access import readers
from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, facets
from eagle_rag.catalog.contents import HAS_TEXT, described
from eagle_rag.db import Condition, Database
from eagle_rag.db.schema import chunks, contents, documents
from eagle_rag.db.sql import AnyRow, AnySelect, among, among_given
from eagle_rag.index import Within
from eagle_rag.records import About, Hit, Scope
from eagle_rag.validation import listed

_WIDE, _MOST_CHANGED = 500, 2000  # contents
_ROOM, _OVERHEAD = 10_000_000, 2000  # of the remembered scopes, in ids of 8 bytes
# Built once: building and hashing a statement takes longer than running it.
_IN_BASES = among_given(contents.c.kb_id, "kb_ids")
# With `kb_id` as an expression, the planner starts from the narrower conditions.
# One string, as making a row of each id takes half as long again as finding them.
_SERVING = sa.select(
    sa.func.aggregate_strings(sa.cast(documents.c.content_id, sa.Text), " ")
).where((documents.c.kb_id + 0).in_(sa.bindparam("kb_ids", expanding=True)))
_CHANGED = (
    sa.select(contents.c.id)
    .where(contents.c.kb_id == sa.bindparam("kb_id"), contents.c.changed > sa.bindparam("version"))
    .limit(_MOST_CHANGED)
)
_HIDDEN = sa.select(contents.c.id).filter_by(searchable=False).where(_IN_BASES, HAS_TEXT)
_UNFINISHED = (
    sa.select(contents.c.status, sa.func.count())
    .join_from(contents, documents, documents.c.latest_id == contents.c.id)
    .where(_IN_BASES, among(contents.c.status, ["queued", "searchable", "partial"]))
    .group_by(contents.c.status)
)
_OWNERS = (
    sa.select(
        *documents.c["content_id", "id", "name", "source", "metadata", "date", "kb_id", "url"]
    )
    .add_columns(*contents.c["title", "about"])
    .join_from(documents, contents, contents.c.id == documents.c.content_id)
    .where(among_given(documents.c.content_id, "content_ids"))
    .order_by(documents.c.created_at.desc(), documents.c.source.desc())
)
_TEXTS = sa.select(*chunks.c["key", "page", "section", "text", "boxes", "kind", "lines"]).where(
    among_given(chunks.c.key, "keys")
)


@dataclass(frozen=True, slots=True)
class Resolved:
    bases: Sequence[bases.Base]
    within: Within
    conditions: Sequence[Condition]
    pending: int
    unfinished: bool  # whether any chunk in scope may lack its vector
    readable: Condition | None = None  # None for a caller who may read all

    @property
    def empty(self) -> bool:
        return not self.bases or (self.within.only is not None and not self.within.only)

    @property
    def unfiltered(self) -> Condition:
        """All that the caller may read in its knowledge bases."""
        theirs = among(documents.c.kb_id, self.within.kb_ids)
        return theirs if self.readable is None else theirs & self.readable


@dataclass(frozen=True, slots=True)
class Subject:
    """A document, and what it is about."""

    content_id: int
    document_id: str
    about: About


class Resolver:
    """Remembers scopes for each set of readers, and after a change looks only at what changed."""

    def __init__(self) -> None:
        self._known: LRUCache[str, Resolved] = LRUCache(_ROOM, _size)
        self._lock = threading.Lock()

    def resolve(self, conn: sa.Connection, access: Access, scope: Scope) -> Resolved:
        names = None if scope.kb_names is None else listed(scope.kb_names, "kb_names")
        found = bases.named(conn, access, names)
        readable = None if access.is_operator else readers.readable(access)
        hiding = [base.id for base in found if bases.hides_from(access, base)]
        who = hiding and (hiding, readers.names_for(access))
        name = repr((_spelt_out(scope), [(base.id, base.created_at) for base in found], who))
        with self._lock:
            resolved = known = self._known.get(name)
        # Ingests change what is visible without a new version, so trust only wide scopes then.
        is_steady = known and (not known.pending or len(known.within.only or ()) > _WIDE)
        if not (resolved and is_steady and resolved.bases == found):
            resolved = _resolve(conn, found, scope, access if hiding else None, known)
            if _size(resolved) <= _ROOM:
                with self._lock:
                    self._known[name] = resolved
        # Also where nothing is hidden: a document may get readers while the search runs.
        return replace(resolved, readable=readable)


def _size(resolved: Resolved) -> int:
    only, without = resolved.within.only or (), resolved.within.without
    return (_OVERHEAD + len(only) + len(without)) * (1 + 20 * bool(resolved.conditions))


def _spelt_out(scope: Scope) -> list[object]:
    """The `repr` of a long array or column leaves out its middle, so two could look the same."""
    values = (getattr(scope, item.name) for item in fields(scope))
    return [value if isinstance(value, str | Mapping | None) else list(value) for value in values]


def _resolve(
    conn: sa.Connection,
    found: Sequence[bases.Base],
    scope: Scope,
    reader: Access | None,
    before: Resolved | None,
) -> Resolved:
    filters = facets.conditions(scope, of_a_few=True)
    conditions = [*filters, readers.readable(reader)] if reader else filters
    given = {"kb_ids": (kb_ids := [base.id for base in found])}

    def serving(*which: Condition) -> NDArray[np.int64]:
        text = conn.scalar(_SERVING.where(*which), given) or ""
        ids = np.sort(np.fromstring(text, np.int64, sep=" "))
        return ids[np.diff(ids, prepend=0) > 0]  # `unique` takes five times as long

    if not conditions:
        within = Within(kb_ids, without=conn.scalars(_HIDDEN, given).all())
    elif before and (changed := _changed(conn, before.bases, found)) is not None:
        kept = np.asarray(before.within.only)
        again = serving(among(documents.c.content_id, changed), *conditions)
        within = _only(kb_ids, np.concatenate([kept[~np.isin(kept, changed)], again]))
    else:
        rights = [readers.readable(reader, leads=not filters)] if reader else []
        within = _only(kb_ids, serving(*facets.conditions(scope, joined=True), *rights))
    counts: dict[str, int] = dict(conn.execute(_narrowed(_UNFINISHED, conditions), given).all())
    pending = counts.get("queued", 0) + counts.get("searchable", 0)
    return Resolved(found, within, filters, pending, bool(counts))


def _only(kb_ids: Sequence[int], content_ids: NDArray[np.int64]) -> Within:
    return Within(kb_ids, only=array("q", content_ids.tobytes()))


def _changed(
    conn: sa.Connection, before: Sequence[bases.Base], found: Sequence[bases.Base]
) -> list[int] | None:
    """The contents that were touched since. None if it is better to start afresh."""
    changed: list[int] = []
    for old, new in zip(before, found, strict=True):
        changed += conn.scalars(_CHANGED, {"kb_id": old.id, "version": old.version})
        if new.version < old.version or len(changed) >= _MOST_CHANGED:
            return None
    return changed


def own_names(db: Database, scope: Resolved, content_ids: Iterable[int]) -> dict[int, list[str]]:
    """For those contents that a hidden document shares, the names that the caller may see."""
    ids = list(content_ids)
    if scope.readable is None or not ids or not any(base.has_readers for base in scope.bases):
        return {}
    hidden = sa.select(contents.c.id).where(among(contents.c.id, ids))
    with db.read() as conn:
        shared = conn.scalars(
            hidden.where(bases.has_document(contents.c.id, ~scope.readable))
        ).all()
        rows = _owners(conn, scope, shared) if shared else []
    return {item: [row.name for row in rows if row.content_id == item] for item in shared}


def unembedded(conn: sa.Connection, content_ids: set[int]) -> set[int]:
    """Those of the contents whose chunks may lack vectors."""
    query = sa.select(contents.c.id).where(among(contents.c.id, content_ids))
    whole = contents.c.status.in_(["ready", "partial"]) & contents.c.error_code.is_(None)
    return set(conn.scalars(query.where(~whole)))


def load(
    conn: sa.Connection,
    scope: Resolved,
    scores: Mapping[int, float],
    cosines: Mapping[int, float],
) -> list[Hit]:
    """Hits for these keys, in their order. Of a content's documents in scope, the oldest shows."""
    names = {base.id: base.name for base in scope.bases}
    shown: dict[int, dict[str, Any]] = {
        row.content_id: {"document_id": row.id, "name": row.name, "source": row.source}
        | {"metadata": row.metadata, "kb_name": names[row.kb_id], "date": row.date, "url": row.url}
        | described(row.title, row.about)
        for row in _owners(conn, scope, set(map(keys.content_of, scores)))
    }
    rows = {row[0]: row for row in conn.execute(_TEXTS, {"keys": list(scores)}).all()}
    hits = []
    for key, score in scores.items():
        if key in rows and (owner := shown.get(keys.content_of(key))):
            _, page, section, text, boxes, kind, lines = rows[key]
            hit = Hit(
                **owner,
                page=page,
                section=section,
                text=text,
                score=round(score, 4),
                boxes=boxes,
                kind=kind,
                chunk_id=str(key),
                similarity=cosines.get(key),
                lines=lines and tuple(lines),
            )
            hits.append(hit)
    return hits


def subjects(db: Database, scope: Resolved, content_ids: Iterable[int]) -> list[Subject]:
    with db.read() as conn:
        rows = _owners(conn, scope, content_ids)
    return [Subject(row.content_id, row.id, About(**row.about or {})) for row in reversed(rows)]


def _owners(conn: sa.Connection, scope: Resolved, content_ids: Iterable[int]) -> list[AnyRow]:
    """The documents in scope that these contents serve, the oldest last."""
    kb_ids, given = set(scope.within.kb_ids), {"content_ids": list(content_ids)}
    found = conn.execute(_narrowed(_OWNERS, [*scope.conditions, *_listed(scope.readable)]), given)
    return [row for row in found.all() if row.kb_id in kb_ids]


def _narrowed(query: AnySelect, conditions: Sequence[Condition]) -> AnySelect:
    return query.where(*conditions) if conditions else query


def _listed(condition: Condition | None) -> list[Condition]:
    return [] if condition is None else [condition]
