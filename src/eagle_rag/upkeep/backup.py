"""Copy everything as it is at one moment, while work goes on. Deleted documents are left out."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from eagle_rag import scratch
from eagle_rag.access.people import FIRST_ISSUER
from eagle_rag.catalog import bases, kinds, notifications
from eagle_rag.catalog.chunks import CONTENT_ID
from eagle_rag.catalog.contents import LIVE, live
from eagle_rag.db import Condition, Database, schema
from eagle_rag.db.schema import chunks, contents, jobs, knowledge_bases
from eagle_rag.errors import NotFound, Unavailable
from eagle_rag.storage import Store
from eagle_rag.tasks.queries import matching
from eagle_rag.tasks.state import UNFINISHED
from eagle_rag.telemetry import log
from eagle_rag.upkeep import archive

Copying = Callable[[str, int, int], None]
"""Told what is being copied, and how many of how many are done."""

_ROWS = 2000
_BASES = knowledge_bases.c.name.is_not(None)
_BASE_IDS = sa.select(knowledge_bases.c.id).where(_BASES)
_CONTENTS = LIVE & (contents.c.kb_id + 0).in_(_BASE_IDS)
_CONTENT_IDS = sa.select(contents.c.id).where(_CONTENTS)
_CHUNKS = CONTENT_ID.in_(_CONTENT_IDS)
_JOBS = sa.or_(
    matching(*kinds.READING) & jobs.c.content_id.in_(_CONTENT_IDS),
    matching(kinds.REBUILD, kinds.DROP_MODEL, states=UNFINISHED) & jobs.c.kb_id.in_(_BASE_IDS),
)
_JOB_IDS = sa.select(jobs.c.job_id).where(_JOBS)

# In the order of their foreign keys. The other tables describe the running system.
TABLES: Mapping[sa.Table, Condition] = {
    knowledge_bases: _BASES,
    contents: _CONTENTS,
    schema.documents: sa.true(),
    schema.facets: sa.true(),
    schema.keywords: schema.keywords.c.content_id.in_(_CONTENT_IDS),
    chunks: _CHUNKS,
    schema.vectors: sa.exists().where(chunks.c.digest == schema.vectors.c.digest, _CHUNKS),
    jobs: _JOBS,
    schema.job_log: schema.job_log.c.job_id.in_(_JOB_IDS),
    schema.dead_letters: schema.dead_letters.c.job_id.in_(_JOB_IDS),
    schema.sources: sa.true(),
    schema.audiences: sa.true(),
    schema.conversations: sa.true(),
    schema.turns: sa.true(),
    schema.turn_sources: sa.true(),
    schema.api_keys: sa.true(),
    schema.people: sa.true(),
    schema.usage: sa.true(),
    schema.audit: sa.true(),
    schema.facts: schema.facts.c.name == FIRST_ISSUER,
}


def batches(conn: sa.Connection, table: sa.Table) -> Iterator[list[dict[str, Any]]]:
    query = table.select().where(TABLES[table]).execution_options(yield_per=_ROWS)
    with conn.execute(query) as result:
        yield from ([dict(row) for row in rows] for rows in result.mappings().partitions())


def count(conn: sa.Connection, table: sa.Table) -> int:
    query = sa.select(sa.func.count()).select_from(table).where(TABLES[table])
    return conn.execute(query).scalar_one()


def has_anything(db: Database) -> bool:
    own = sa.exists().where(knowledge_bases.c.name != bases.DEFAULT)
    tables = (schema.documents, schema.api_keys, schema.people, schema.conversations)
    others = (sa.exists().select_from(table) for table in tables)
    return bool(db.scalar(sa.select(sa.or_(own, *others))))


def stream(db: Database, store: Store, home: Path, report: Copying) -> Generator[bytes]:
    writer = archive.Writer()
    lost: set[int] = set()
    with scratch.folder(home) as folder:
        manifest = None
        # A purge may take an original that the snapshot still names. Then try a later snapshot:
        # only the originals that came meanwhile are left to copy, so each try is shorter.
        while manifest is None:
            with _snapshot(db) as conn:
                if (yield from _add_originals(db, store, conn, writer, lost, report)):
                    manifest = _copy_tables(conn, folder, len(lost), report)
        size = (folder / archive.DATABASE).stat().st_size
        with (folder / archive.DATABASE).open("rb") as file:
            for piece in writer.add(archive.DATABASE, iter(lambda: file.read(archive.PIECE), b"")):
                report("Packing", file.tell(), size)
                yield piece
    if lost:  # over HTTP, the reply has long begun and cannot say so
        message = (
            f"A backup lacks {len(lost):,} of the originals, which the store has lost or damaged. "
            "Run `eagle-rag verify --repair`, and back up again."
        )
        log.error("%s", message)
        with suppress(Unavailable), db.write() as conn:
            notifications.add(conn, [("backup_incomplete", message, None)])
    yield from writer.end(manifest.model_copy(update={"sha256": writer.sha256}))


@contextmanager
def _snapshot(db: Database) -> Iterator[sa.Connection]:
    with db.read() as conn:
        if db.embedded:
            conn.exec_driver_sql("BEGIN")
        else:
            conn.execution_options(isolation_level="REPEATABLE READ")
            conn.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield conn


def _add_originals(
    db: Database,
    store: Store,
    conn: sa.Connection,
    writer: archive.Writer,
    lost: set[int],
    report: Copying,
) -> Generator[bytes, None, bool]:
    """Returns whether the file now has each original of the snapshot that the store ever will."""
    query = sa.select(*contents.c["id", "blob", "sha256"])
    query = query.where(_CONTENTS, contents.c.blob.is_not(None))
    wanted, complete = conn.execute(query.order_by(contents.c.id)).all(), True
    for done, (content_id, blob, sha256) in enumerate(wanted):
        if archive.original(content_id) in writer.sha256:
            continue
        report("Copying originals", done, len(wanted))
        pieces = store.stream(blob)
        try:
            first = next(pieces, b"")
        except NotFound:
            if live(db, [content_id]):
                lost.add(content_id)
            else:
                complete = False
            continue
        yield from writer.add(archive.original(content_id), chain([first], pieces), pack=False)
        if sha256 not in (None, writer.sha256[archive.original(content_id)]):
            lost.add(content_id)  # what is left of it stays in the file
    return complete


def _copy_tables(conn: sa.Connection, folder: Path, lost: int, report: Copying) -> archive.Manifest:
    counts, done = {table: count(conn, table) for table in TABLES}, 0
    with closing(Database(None, folder)) as copy:
        copy.migrate()
        for table in TABLES:
            for rows in batches(conn, table):
                with copy.write() as target:
                    target.execute(table.insert(), rows)
                report("Copying the database", done := done + len(rows), sum(counts.values()))
    # Jobs outlive their contents, so they know the highest id that was ever given out.
    highest = (sa.func.max(contents.c.id), sa.func.max(jobs.c.content_id))
    return archive.Manifest(
        format=archive.FORMAT,
        created_at=time.time(),
        documents=counts[schema.documents],
        chunks=counts[chunks],
        missing_originals=lost,
        last_content_id=max(conn.scalar(sa.select(column)) or 0 for column in highest),
        sha256={},
    )
