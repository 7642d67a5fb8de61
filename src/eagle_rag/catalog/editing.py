"""Change a document's labels and readers, and delete documents."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from eagle_rag.access import audit, readers
from eagle_rag.access.rights import Access
from eagle_rag.catalog import facets, names, versions
from eagle_rag.catalog.contents import touch
from eagle_rag.conversations import erasing
from eagle_rag.db import Condition, Exclusive
from eagle_rag.db.schema import documents, knowledge_bases
from eagle_rag.db.sql import AnyRow, among, now
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.validation import plain


def checked(
    name: str | None,
    tags: Sequence[str] | None,
    metadata: Mapping[str, Any] | None,
    given_readers: Sequence[str] | None,
) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if name is not None:
        changes["name"] = plain(name, "A name", 1000)
    if tags is not None:
        changes["tags"] = facets.checked_tags(tags)
    if metadata is not None:
        changes["metadata"] = facets.checked_metadata(metadata)
    if given_readers is not None:
        changes |= readers.columns_for(readers.stored(readers.checked(given_readers)))
    return changes


def update(ledger: Ledger, access: Access, document_id: str, changes: dict[str, Any]) -> None:
    with ledger.db.exclusive() as conn:
        for row in _writable(conn, access, [document_id]):
            if "readers" in changes:
                readers.require_among(access, row.kb_name, changes["readers"])
                readers.register(conn, row.kb_id, [changes["readers"]])
            labels = _relabelled(row._asdict(), changes)
            pending = row.pending and row.pending | _relabelled(row.pending, changes)
            change = documents.update().filter_by(id=document_id)
            conn.execute(change.values(**labels, pending=pending, updated_at=now()))
            facets.store(conn, [row._asdict() | labels])
            touch(conn, [row.content_id, row.latest_id])
            audit.record(conn, access.caller, *events(row._asdict(), row._asdict() | labels))
            if "name" in changes:
                names.forget(ledger, conn, [row.content_id, row.latest_id])


def share(conn: Exclusive, access: Access, which: Condition, given: readers.Readers) -> None:
    """Give these readers to the matching documents that the caller may read."""
    new, change = readers.columns_for(given), documents.update()
    rows = conn.execute(documents.select().where(which, readers.readable(access))).all()
    changes = [
        new | {"document": row.id, "pending": row.pending and row.pending | new} for row in rows
    ]
    if changes:
        conn.execute(change.where(documents.c.id == sa.bindparam("document")), changes)
    touch(conn, {item for row in rows for item in (row.content_id, row.latest_id)})
    done = (event for row in rows for event in events(row._asdict(), row._asdict() | new))
    audit.record(conn, access.caller, *done)


def delete(ledger: Ledger, access: Access, document_ids: Sequence[str]) -> int:
    with ledger.db.exclusive() as conn:
        rows = _writable(conn, access, document_ids)
        chosen = among(documents.c.id, [row.id for row in rows])
        erasing.answers_from(conn, chosen)
        conn.execute(documents.delete().where(chosen))
        versions.retire(
            ledger, conn, {it for row in rows for it in (row.content_id, row.latest_id)}
        )
        done = (audit.Event("deleted", "document", row.id, row.kb_id) for row in rows)
        audit.record(conn, access.caller, *done)
    return len(rows)


def events(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[audit.Event]:
    """What the audit trail says of a change from one row of `documents` to another."""
    found: list[tuple[audit.Action, dict[str, Any] | None]] = []
    who = {"readers": new["readers"] or [readers.EVERYONE]}
    if not old["latest_id"]:
        found.append(("added", who if new["readers"] else None))
    else:
        labels = {"latest_id": "file", "name": "name", "tags": "tags", "metadata": "metadata"}
        if what := [said for column, said in labels.items() if old[column] != new[column]]:
            found.append(("changed", {"what": what}))
        if old["readers"] != new["readers"]:
            found.append(("changed_access", who))
    return [audit.Event(it, "document", new["id"], new["kb_id"], detail) for it, detail in found]


def _writable(conn: Exclusive, access: Access, ids: Sequence[str]) -> Sequence[AnyRow]:
    access.require("write")
    query = sa.select(documents, knowledge_bases.c.name.label("kb_name"))
    # As an expression, or SQLite would go through the knowledge base's documents to find these.
    query = query.join(knowledge_bases, knowledge_bases.c.id == documents.c.kb_id + 0)
    rows = conn.execute(query.where(readers.visible(access), among(documents.c.id, ids))).all()
    for kb_name in {row.kb_name for row in rows}:
        access.require("write", kb_name)
    return rows


def _relabelled(labels: Mapping[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    metadata = changes.get("metadata", labels["metadata"])
    return changes | {"date": facets.date_of(metadata, labels["source_date"])}
