"""Write originals so that none is left behind when its writer stops half-way.

A key is recorded before its bytes are written, and the transaction that gives it to a content
removes that record. What is still recorded can be revoked and deleted at any time: a writer that
is alive then fails to commit, and writes its bytes again.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Self

import sqlalchemy as sa

from eagle_rag.db import Condition, Database, Exclusive, after_commit
from eagle_rag.db.schema import contents, uploads
from eagle_rag.db.sql import among, now
from eagle_rag.errors import Conflict, NotFound, Unavailable
from eagle_rag.storage import Store, new_keys
from eagle_rag.tasks.state import Interrupted

_REMOVED = "A compaction removed the files meanwhile. Try again."


class Revoked(Conflict, Interrupted):
    """The work is to be done again. In a job, that costs no retry."""


class Upload:
    """On leaving its `with` block, it deletes the files that no content was given."""

    def __init__(self, db: Database, store: Store, kb_id: int | None) -> None:
        self._db, self._store, self._kb_id = db, store, kb_id
        self._open: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._open:
            return
        with suppress(Unavailable):  # the next compaction takes what is left
            discard(self._db, self._store, among(uploads.c.blob, self._open))
            # A file may have been written after another process discarded its record.
            named = sa.select(contents.c.blob).where(among(contents.c.blob, self._open))
            self._store.delete(sorted(self._open - set(self._db.scalars(named))))

    def reserve(self, count: int) -> list[str]:
        """New keys, to be written to the store."""
        keys = new_keys(count)
        if keys:
            self._open.update(keys)
            with self._db.write() as conn:
                insert = uploads.insert().values(kb_id=self._kb_id, created_at=now())
                conn.execute(insert, [{"blob": key} for key in keys])
        return keys

    def put(self, files: Mapping[str, IO[bytes]]) -> None:
        try:
            self._store.put(files)
        except NotFound:  # it was deleted while it was being written
            raise Revoked(_REMOVED) from None

    def keep(self, conn: Exclusive, keys: Sequence[str]) -> None:
        """Call in the transaction that gives these keys to contents."""
        kept = uploads.delete().where(among(uploads.c.blob, keys), ~uploads.c.revoked)
        if keys and conn.execute(kept).rowcount < len(keys):
            raise Revoked(_REMOVED)
        after_commit(conn, lambda: self._open.difference_update(keys))


def of_base(kb_id: int) -> Condition:
    return uploads.c.kb_id == kb_id


def discard(db: Database, store: Store, *which: Condition) -> None:
    """Delete the files of the matching unfinished uploads, or of all."""
    with db.exclusive() as conn:
        revoke = uploads.update().where(*which).values(revoked=True)
        keys = conn.scalars(revoke.returning(uploads.c.blob)).all()
    if keys:
        store.delete_unfinished(keys)
        with db.write() as conn:
            conn.execute(uploads.delete().where(among(uploads.c.blob, keys)))
