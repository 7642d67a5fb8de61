"""Load a backup into an empty deployment, all of it or nothing."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import IO

import sqlalchemy as sa

from eagle_rag import scratch
from eagle_rag.access.people import FIRST_ISSUER
from eagle_rag.catalog import bases, binding
from eagle_rag.catalog.uploads import Upload
from eagle_rag.config import Settings
from eagle_rag.db import Database, Exclusive, Reader, facts, schema
from eagle_rag.db.schema import contents, knowledge_bases
from eagle_rag.db.sql import AnyRow, upsert
from eagle_rag.errors import Conflict
from eagle_rag.storage import Store
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.upkeep import archive, backup, recovery

_ORIGINALS = sa.select(*contents.c["id", "blob", "sha256"]).where(contents.c.blob.is_not(None))


# Their rows join those that are there: one of these keys or people may be making the call.
_MERGED = (schema.api_keys, schema.people, schema.usage, schema.audit)


def refuse_to_overwrite(db: Reader) -> None:
    own = sa.select(knowledge_bases.c.id).where(knowledge_bases.c.name != bases.DEFAULT)
    tables = (contents, schema.conversations)
    if any(db.scalar(query.limit(1)) for query in (own, *(sa.select(it.c.id) for it in tables))):
        raise Conflict(
            "There are documents, knowledge bases or conversations here already, and a restore "
            "overwrites nothing. Point EAGLE_RAG_HOME, or database.url, at an empty one."
        )


def restore(
    settings: Settings, ledger: Ledger, file: IO[bytes], namespace: str, report: backup.Copying
) -> tuple[dict[str, str], int]:
    """Returns the jobs that write the indexes, by namespace, and how many originals are missing.

    `namespace` always has a job.
    """
    reader = archive.Reader(file)
    # Unguarded, as the store may hold the originals of the database that was lost.
    db, store = ledger.db.unguarded(), Store(settings.storage, settings.home)
    refuse_to_overwrite(db)
    identity, stamp = binding.identity_of(db), store.identity()
    with scratch.folder(settings.home) as folder, Upload(db, store, None) as upload:
        reader.extract(archive.DATABASE, folder / archive.DATABASE)
        with closing(Database(None, folder)) as copy, copy.read() as source:  # this upgrades it
            rows = sum(backup.count(source, table) for table in backup.TABLES)
            originals = source.execute(_ORIGINALS).all()
            kept = _still_stored(store, originals)
            rest = {row.id: row.sha256 for row in originals if row.id not in kept}
            new = _store_originals(upload, reader, rest, folder / "original", report)
            blobs = kept | new
            with db.exclusive() as conn:
                refuse_to_overwrite(conn)
                _load(conn, source, blobs, lambda done: report("Loading the database", done, rows))
                upload.keep(conn, list(new.values()))
                binding.take_over(conn, identity, stamp)
                _continue_ids(conn, reader.manifest.last_content_id)
                ledger.requeue_all(conn)
                job_ids = _enqueue_indexing(ledger, conn, namespace)
    store.stamp(identity)
    packed = {item: reader.manifest.sha256.get(archive.original(item)) for item in rest}
    return job_ids, sum(not found or rest[i] not in (None, found) for i, found in packed.items())


def _still_stored(store: Store, originals: Sequence[AnyRow]) -> dict[int, str]:
    """A second copy of these would outlive its document. Returns their keys by content."""
    stored = {key for key, _ in store.listing()}
    found = (row for row in originals if row.blob in stored and row.sha256)
    return {row.id: row.blob for row in found if store.matches(row.blob, row.sha256)}


def _store_originals(
    upload: Upload,
    reader: archive.Reader,
    wanted: Iterable[int],
    spool: Path,
    report: backup.Copying,
) -> dict[int, str]:
    """Returns their new keys by content."""
    ids = [item for item in wanted if archive.original(item) in reader.manifest.sha256]
    blobs = dict(zip(ids, upload.reserve(len(ids)), strict=True))
    for done, content_id in enumerate(ids):
        report("Copying originals", done, len(ids))
        reader.extract(archive.original(content_id), spool)
        with spool.open("rb") as data:
            upload.put({blobs[content_id]: data})
    return blobs


def _load(
    conn: sa.Connection, source: sa.Connection, blobs: dict[int, str], report: Callable[[int], None]
) -> None:
    issuers = [facts.recall(db, FIRST_ISSUER) for db in (conn, source)]
    if all(issuers) and issuers[0] != issuers[1]:
        raise Conflict(
            "People of another provider have signed in here, and would take the ids of the "
            "backup's people. Restore into a deployment where nobody has signed in."
        )
    for table in reversed([table for table in backup.TABLES if table not in _MERGED]):
        conn.execute(table.delete())
    if issuers[0] and not issuers[1]:
        facts.record(conn, FIRST_ISSUER, issuers[0])
    done = 0
    for table in backup.TABLES:
        insert = upsert(conn, table)
        insert = insert.on_conflict_do_nothing() if table in _MERGED else insert
        for rows in backup.batches(source, table):
            for row in rows if table is contents else ():
                lost = f"originals/lost/{row['id']}"
                row["blob"] = row["blob"] and blobs.get(row["id"], lost)
            for row in rows if table is schema.audit else ():
                del row["id"]
            conn.execute(insert, rows)
            report(done := done + len(rows))


def _continue_ids(conn: sa.Connection, last_content_id: int) -> None:
    """New rows must get ids beyond the loaded ones, and beyond those of deleted contents."""
    if conn.dialect.name == "sqlite":
        last = "(SELECT max(seq) FROM sqlite_sequence WHERE name = 'contents')"
        highest = max(last_content_id, conn.exec_driver_sql(f"SELECT {last}").scalar() or 0)
        conn.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = 'contents'")
        conn.exec_driver_sql("INSERT INTO sqlite_sequence VALUES ('contents', ?)", (highest,))
        return
    for table in backup.TABLES:
        if (column := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
            floor = last_content_id if table is contents else 0
            highest_id = sa.func.greatest(sa.func.max(column), sa.func.nextval(sequence), floor)
            conn.execute(sa.select(sa.func.setval(sequence, highest_id)))


def _enqueue_indexing(ledger: Ledger, conn: Exclusive, own: str) -> dict[str, str]:
    """What an index holds from before is thrown away: its keys meant other chunks."""
    namespaces = {own, *(base.namespace for base in bases.every(conn))}
    defaults = [bases.add(conn, namespace, bases.DEFAULT) for namespace in namespaces]
    return {base.namespace: recovery.enqueue(ledger, conn, base, reset=True) for base in defaults}
