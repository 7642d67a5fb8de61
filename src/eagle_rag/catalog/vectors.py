"""Stored vectors, by their model and the hash of what was embedded."""

import hashlib
from collections.abc import Collection, Iterable, Mapping

import sqlalchemy as sa

from eagle_rag.catalog.chunks import CONTENT_ID, OF_CONTENT
from eagle_rag.db import Condition, Connection, Exclusive, Reader
from eagle_rag.db.schema import chunks, contents, vectors
from eagle_rag.db.sql import among, upsert

Unsaved = dict[tuple[str, str], bytes]
"""Vectors by digest and model, to be saved in a step's transaction."""

_UNUSED = ~sa.exists().where(chunks.c.digest == vectors.c.digest)


def model_key(identity: str) -> str:
    return hashlib.sha256(identity.encode()).hexdigest()[:12]


def saved(db: Reader, identity: str, digests: Iterable[str]) -> dict[str, bytes]:
    query = sa.select(vectors.c.digest, vectors.c.vector).filter_by(model=model_key(identity))
    return dict(db.execute(query.where(among(vectors.c.digest, set(digests)))).all())


def unsaved(identity: str, by_digest: Mapping[str, bytes]) -> Unsaved:
    model = model_key(identity)
    return {(digest, model): data for digest, data in by_digest.items()}


def save(conn: Connection, new: Unsaved) -> None:
    # In one order, against deadlock.
    if rows := [{"digest": d, "model": m, "vector": new[d, m]} for d, m in sorted(new)]:
        conn.execute(upsert(conn, vectors).on_conflict_do_nothing(), rows)


def unused(db: Reader) -> list[str]:
    return list(db.scalars(sa.select(vectors.c.digest).where(_UNUSED)))


def delete_if_unused(conn: Exclusive, digests: Iterable[str]) -> None:
    conn.execute(vectors.delete().where(among(vectors.c.digest, digests), _UNUSED))


def drop_model(
    conn: Exclusive, identity: str, users: Collection[int], after: str, limit: int
) -> list[str]:
    """Delete a model's next vectors, but for those in the knowledge bases that still use it.

    Returns the digests that were looked at.
    """
    of_model = vectors.c.model == model_key(identity)
    ahead = sa.select(vectors.c.digest).where(of_model, vectors.c.digest > after)
    digests = list(conn.scalars(ahead.order_by(vectors.c.digest).limit(limit)))
    used = sa.exists().where(
        chunks.c.digest == vectors.c.digest,
        contents.c.id == CONTENT_ID,
        (contents.c.kb_id + 0).in_(users) | chunks.c.collection.is_not(None),
    )
    conn.execute(vectors.delete().where(of_model, among(vectors.c.digest, digests), ~used))
    return digests


def of_other_visual_model(identity: str) -> Condition:
    """Matches contents with a picture that this model has not encoded."""
    of_model = vectors.c.model == model_key(identity)
    encoded = sa.exists().where(vectors.c.digest == chunks.c.digest, of_model)
    return sa.exists().where(OF_CONTENT, chunks.c.kind == "picture", ~encoded)
