"""Erase saved text: with a document that it draws on, on request, or when it is old."""

import sqlalchemy as sa

from eagle_rag.db import Condition, Database, Exclusive, Reader, facts
from eagle_rag.db.schema import conversations, documents, turn_sources, turns
from eagle_rag.db.sql import now

_AT_ONCE = 1000


def answers_from(conn: Exclusive, which: Condition) -> None:
    """Call before these documents are deleted. Feedback may quote an answer, so it goes too."""
    drawn = sa.select(turn_sources.c.turn_id).join(documents).where(which)
    blank = {"text": None, "answer": None, "feedback": None, "rated_at": None}
    conn.execute(turns.update().where(turns.c.id.in_(drawn)).values(blank))


def remove(conn: Exclusive, namespace: str, which: Condition) -> int:
    """Delete conversations."""
    count = conn.execute(
        conversations.delete().filter_by(namespace=namespace).where(which)
    ).rowcount
    if count:
        note_traces(conn, namespace)
    return count


def older_than(db: Database, days: float) -> None:
    limit = db.time() - days * 86_400
    old = sa.select(turns.c.id, conversations.c.namespace).join(conversations)
    while rows := db.execute(old.where(turns.c.created_at < limit).limit(_AT_ONCE)).all():
        with db.exclusive() as conn:
            conn.execute(turns.delete().where(turns.c.id.in_([row.id for row in rows])))
            for namespace in {row.namespace for row in rows}:
                note_traces(conn, namespace)
    idle = conversations.c.updated_at < limit
    for namespace in db.scalars(sa.select(conversations.c.namespace).where(idle).distinct()):
        with db.exclusive() as conn:
            remove(conn, namespace, idle)


def note_traces(conn: Exclusive, namespace: str) -> None:
    """Make a compaction due, which takes what was deleted out of the database's files."""
    moment, known = conn.scalar(sa.select(now())), traces(conn, namespace)
    compacted = facts.recall(conn, f"compaction:{namespace}").get("at", 0)
    first = known["first"] if known.get("first", 0) > compacted else moment
    facts.record(conn, f"erased:{namespace}", {"first": first, "last": moment})


def traces(db: Reader, namespace: str) -> dict[str, float]:
    """When the `last` text was erased, and the `first` that no compaction had then covered."""
    return dict(facts.recall(db, f"erased:{namespace}"))
