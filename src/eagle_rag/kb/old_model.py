"""The job that removes a text model's collections and vectors, once they serve no more."""

from contextlib import suppress

import sqlalchemy as sa

from eagle_rag.catalog import bases, spaces
from eagle_rag.db import among
from eagle_rag.db.schema import chunks, contents
from eagle_rag.db.schema import vectors as saved
from eagle_rag.errors import Unavailable
from eagle_rag.kb import walk
from eagle_rag.kb.phases import More, Slice

_FORGOTTEN = 5000


def _drop_collections(job: Slice) -> None:
    parts, base = job.parts, job.base
    manifests = [plugin.manifest for plugin in parts.plugins.loaded.values()]
    for purpose in {spaces.TEXT}.union(*(m.provides_specialized_collections for m in manifests)):
        used = None
        with suppress(Unavailable):  # a plugin's encoder is missing, so it may be this model
            used = {space.collection for space in spaces.written(parts, base, purpose)}
        collection = spaces.collection_name(purpose, job.payload["model"])
        if used is not None and collection not in used:
            parts.index(base.namespace).drop(collection, base.id)


def _forget_vectors(job: Slice) -> More | None:
    """Delete the model's vectors, but for those of chunks that still use it."""
    parts, identity = job.parts, job.payload["model"]
    of_model = saved.c.model == spaces.model_key(identity)
    ahead = sa.select(saved.c.digest).where(of_model, saved.c.digest > (job.last.place or ""))
    with job.fenced() as conn:
        digests = conn.scalars(ahead.order_by(saved.c.digest).limit(_FORGOTTEN)).all()
        users = [
            base.id
            for base in bases.every(conn)
            for record in (base.encoder, base.next_encoder or base.encoder)
            if parts.encoder(record).identity == identity
        ]
        used = sa.exists().where(
            chunks.c.digest == saved.c.digest,
            contents.c.id == walk.owner(),
            (contents.c.kb_id + 0).in_(users) | chunks.c.collection.is_not(None),
        )
        conn.execute(saved.delete().where(of_model, among(saved.c.digest, digests), ~used))
    return More(digests[-1]) if len(digests) == _FORGOTTEN else None


PHASES = (_drop_collections, _forget_vectors)
