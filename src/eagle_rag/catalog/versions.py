"""A document moves from one content to the next: the new one is published, the old one retired.

`latest_id` is its newest version and `content_id` the one that serves. Only `switch` changes that.
A *stand-in* is a new reading of a content's bytes. No document sees it until it is whole.
"""

from collections.abc import Collection, Iterable, Sequence

import sqlalchemy as sa

from eagle_rag.catalog import bases, facets, kinds, names
from eagle_rag.catalog.contents import (
    DELETED,
    GONE,
    LATEST_AUDIENCE,
    LIVE,
    Content,
    find,
    touch,
    update,
    with_ids,
)
from eagle_rag.db import Condition, Exclusive, Reader
from eagle_rag.db.schema import contents, dead_letters, documents, jobs, notifications
from eagle_rag.db.sql import among
from eagle_rag.parsing.version import READER
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.queries import matching
from eagle_rag.tasks.state import Lease, NewJob

IS_NEWEST = sa.exists().where(documents.c.latest_id == contents.c.id)
IN_USE = sa.exists().where(documents.c.content_id == contents.c.id) | IS_NEWEST
IS_STAND_IN = contents.c.replaces.is_not(None)


def publish(ledger: Ledger, conn: Exclusive, content_ids: Sequence[int]) -> None:
    """Let these contents serve, in place of their documents' earlier versions."""
    if content_ids:
        chosen = contents.update().where(with_ids(content_ids), ~IS_STAND_IN)
        chosen = chosen.values(searchable=True, status="searchable")
        bases.update(conn, set(conn.scalars(chosen.returning(contents.c.kb_id))))
        switch(ledger, conn, content_ids)


def replaces_text(conn: Exclusive, content_id: int) -> bool:
    """Whether any of its documents has a version that serves."""
    serving = sa.select(documents.c.content_id).filter_by(latest_id=content_id)
    return any(conn.scalars(serving).all())


def with_earlier_scans(db: Reader, content_ids: Collection[int]) -> dict[int, int]:
    """By content, the one that it replaces, where that has pages which were read by OCR."""
    served = sa.select(documents.c.latest_id.label("new"), documents.c.content_id.label("old"))
    stand_ins = sa.select(contents.c.id, contents.c.replaces).where(with_ids(content_ids))
    pairs = sa.union(served.where(among(documents.c.latest_id, content_ids)), stand_ins).subquery()
    query = sa.select(pairs).join(contents, contents.c.id == pairs.c.old)
    scanned = sa.func.json_array_length(contents.c.ocr_pages) > 0
    query = query.where(pairs.c.new != pairs.c.old, scanned).order_by(pairs.c.old)
    return dict(db.execute(query).all())


def switch(
    ledger: Ledger, conn: Exclusive, content_ids: Collection[int], empty: bool = False
) -> None:
    """End the earlier versions of the documents whose newest version is one of these contents.

    Name, tags, metadata and readers switch with the text. After an `empty` version, no text serves.
    """
    serving = None if empty else documents.c.latest_id
    waiting = among(documents.c.latest_id, content_ids)
    waiting &= documents.c.content_id.is_distinct_from(serving)
    wanted = documents.c["id", "content_id", "pending", "readers", "audience"]
    rows = conn.execute(sa.select(*wanted).where(waiting)).all()
    conn.execute(documents.update().where(waiting).values(content_id=serving, pending=None))
    if relabelled := [row for row in rows if row.pending]:
        change = documents.update().where(documents.c.id == sa.bindparam("document"))
        kept = (
            {"document": r.id, "readers": r.readers, "audience": r.audience} for r in relabelled
        )
        conn.execute(change, [own | row.pending for own, row in zip(kept, relabelled, strict=True)])
        facets.store(conn, [row.pending | {"id": row.id} for row in relabelled])
    names.use_titles(conn, content_ids)
    touch(conn, content_ids if rows else ())
    retire(ledger, conn, {row.content_id for row in rows})


def retire(ledger: Ledger, conn: Exclusive, left: Iterable[int | None]) -> None:
    """Follow up on contents that a document has left: purge those that now have none."""
    if not (ids := set(filter(None, left))):
        return
    touch(conn, ids)
    hide = contents.update().where(~IN_USE, LIVE).returning(*contents.c["id", "kb_id"])
    hide = hide.values(status=DELETED, searchable=False, sha256=None)
    gone: dict[int, int] = dict(conn.execute(hide.where(with_ids(ids))).all())
    gone |= dict(conn.execute(hide.where(IS_STAND_IN, among(contents.c.replaces, gone))).all())
    theirs = matching(content_ids=gone)
    audience = sa.select(contents.c.audience).where(contents.c.id == jobs.c.content_id)
    conn.execute(jobs.update().where(theirs).values(audience=audience.scalar_subquery()))
    suspect = sa.or_(jobs.c.lease_until.is_not(None), jobs.c.failures > 0)
    running = set(conn.scalars(sa.select(jobs.c.content_id).where(theirs, suspect)))
    ledger.abort(conn, theirs, DELETED, GONE)
    job_ids = sa.select(jobs.c.job_id).where(theirs)
    for table in (dead_letters, notifications):
        conn.execute(table.delete().where(table.c.job_id.in_(job_ids)))
    ledger.add(conn, [purge_job(kb_id, item) for item, kb_id in gone.items()])
    # A worker may write to the index after that purge, and die before it can say so.
    ledger.add(conn, [purge_job(gone[item], item, 4 * ledger.settings.lease) for item in running])
    bases.free_if_empty(conn, set(gone.values()))
    names.forget(ledger, conn, ids - set(gone))


def purge_job(kb_id: int, content_id: int, wait: float = 0) -> NewJob:
    return NewJob(kinds.PURGE, kb_id, content_id, names.CLEANUP_WEIGHT, wait=wait)


def supersede(ledger: Ledger, conn: Exclusive, old: Content, blob: str, idle: bool) -> bool:
    """Queue a copy of the same bytes as a new version. False if no document wants it any more.

    With `idle` its jobs yield to new work, and a content that serves gets a stand-in.
    """
    stands_in = idle and old.searchable
    wanted = IN_USE if stands_in else IS_NEWEST
    if not conn.scalar(sa.select(contents.c.id).where(contents.c.id == old.id, wanted)):
        return False
    payload = conn.scalar(sa.select(jobs.c.payload).filter_by(job_id=old.job_id))  # a page's URL
    payload = (payload or {}) | {"reparsed": True, "idle": idle}
    job = NewJob(kinds.INGEST, old.kb_id, None, old.size, payload, lag=kinds.lag(payload))
    audience = conn.scalar(sa.select(contents.c.audience).filter_by(id=old.id))
    same = {"kb_id": old.kb_id, "size": old.size, "name": old.name, "audience": audience}
    place = {"replaces": old.id} if stands_in else {"sha256": old.sha256}
    if not stands_in:
        forget_hashes(conn, [old.id])
    insert = contents.insert().values(**same, **place, blob=blob, job_id=job.job_id, reader=READER)
    job.content_id = conn.execute(insert.returning(contents.c.id)).scalar_one()
    ledger.add(conn, [job])
    if not stands_in:
        _repoint(ledger, conn, old.kb_id, old.id, job.content_id)
    return True


def promote(ledger: Ledger, conn: Exclusive, stand_in: int, old_id: int) -> None:
    """Put a finished stand-in in the place of its content."""
    sha256 = conn.scalar(sa.select(contents.c.sha256).filter_by(id=old_id))
    forget_hashes(conn, [old_id])
    update(conn, {stand_in: {"sha256": sha256, "replaces": None, "searchable": True}})
    for column in documents.c["content_id", "latest_id"]:
        conn.execute(documents.update().where(column == old_id).values({column: stand_in}))
    touch(conn, [stand_in])
    retire(ledger, conn, [old_id])
    names.learn(ledger, conn, [stand_in])


def forget_hashes(conn: Exclusive, content_ids: Iterable[int]) -> None:
    """Let the same bytes count as new when they come again."""
    update(conn, {item: {"sha256": None} for item in content_ids})


def is_shared_by(audience: str, *which: Condition) -> Condition:
    """Whether a content has a document with these readers.

    Only such documents share one: a shared job, or a quick receipt, would tell others of them.
    """
    newest = (documents.c.latest_id == contents.c.id, LATEST_AUDIENCE.in_([audience]))
    serving = (documents.c.content_id == contents.c.id, documents.c.audience == audience)
    return sa.exists().where(*newest, *which) | sa.exists().where(*serving, *which)


def twin_of(conn: Exclusive, lease: Lease, sha256: str) -> Content | None:
    """The content that has these bytes already, for the document of a URL's job."""
    wanted = sa.select(LATEST_AUDIENCE, documents.c.content_id)
    wanted = wanted.where(documents.c.latest_id == lease.content_id)
    audience, serving = conn.execute(wanted).first() or ("", None)
    same = (contents.c.kb_id == lease.kb_id) & (contents.c.sha256 == sha256)
    found = find(conn, same & (is_shared_by(audience) | (contents.c.id == serving)))
    return min(found, key=lambda content: content.id != serving, default=None)


def join_twin(ledger: Ledger, conn: Exclusive, lease: Lease, twin: Content) -> None:
    """A URL gave bytes that are there already: point its document to their content."""
    query = sa.select(documents.c.content_id, documents.c.name != names.LATEST_NAME)
    before = conn.execute(query.where(documents.c.latest_id == lease.content_id)).all()
    _repoint(ledger, conn, lease.kb_id, lease.content_id, twin.id)
    if twin.searchable:
        switch(ledger, conn, [twin.id])
    if all(served != twin.id for served, _ in before):
        names.learn(ledger, conn, [twin.id])
    elif any(renamed for _, renamed in before):
        names.forget(ledger, conn, [twin.id])
    ledger.revive(conn, matching(*kinds.READING, content_id=twin.id))


def _repoint(ledger: Ledger, conn: Exclusive, kb_id: int, old_id: int, new_id: int) -> None:
    change = documents.update().filter_by(latest_id=old_id).values(latest_id=new_id)
    if old_id not in conn.scalars(change.returning(documents.c.content_id)).all():
        retire(ledger, conn, [old_id])
    bases.update(conn, [kb_id])
