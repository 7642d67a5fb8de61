"""Record what was submitted: its contents, their jobs and its documents, in one transaction."""

import datetime
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any

import sqlalchemy as sa

from eagle_rag.access import audit, readers
from eagle_rag.access.readers import Readers
from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, editing, facets, kinds, names, sources, versions
from eagle_rag.catalog.contents import touch
from eagle_rag.catalog.holdings import DocumentRow, Stored, Version, by_source
from eagle_rag.catalog.uploads import Revoked, Upload
from eagle_rag.db import Exclusive, Reader
from eagle_rag.db.schema import contents, documents
from eagle_rag.db.sql import among, columns, now, upsert
from eagle_rag.parsing.version import READER
from eagle_rag.records import Receipt, Submission
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.queries import matching
from eagle_rag.tasks.state import NewJob

_URL_WEIGHT = 10_000_000  # a URL's size is unknown; this keeps it out of batches


@dataclass(slots=True)
class Arrival:
    """A submission whose bytes were read."""

    item: Submission
    source: str
    sha256: str | None = None
    size: int = 0
    data: IO[bytes] | None = None
    blob: str | None = None  # its key in the store, if the bytes were new
    readers: Readers = None  # that its document will have
    twin: Version | None = None  # the content that it will share

    @property
    def sameness(self) -> tuple[str | None, str]:
        """Arrivals in which this is equal share a content."""
        return self.sha256, readers.audience_of(self.readers)


def match(
    db: Reader, access: Access, base: bases.Base, arrivals: Sequence[Arrival]
) -> dict[str, Stored]:
    """Give each arrival its readers and its twin. Returns the documents that they replace."""
    known = by_source(db, access, base.id, (arrival.source for arrival in arrivals))
    had = {source: row.newest.readers for source, row in known.items()}
    inherited = sources.readers_by_place(db, base.id)
    groups: dict[str, list[Arrival]] = defaultdict(list)
    for arrival in arrivals:
        item, source = arrival.item, arrival.source
        if item.readers is not None:
            had[source] = readers.stored(item.readers)
        elif source not in had:
            had[source] = None if item.stamp is None else inherited(source)
        arrival.readers = had[source]
        groups[arrival.sameness[1]].append(arrival)
    for audience, group in groups.items():
        _find_twins(db, access, base.id, audience, group, known)
    return known


def _find_twins(
    db: Reader,
    access: Access,
    kb_id: int,
    audience: str,
    arrivals: Sequence[Arrival],
    known: Mapping[str, Stored],
) -> None:
    rows = {a.source: row for a in arrivals if (row := known.get(a.source))}
    own = {source: (row.latest_id, row.content_id or 0) for source, row in rows.items()}
    hashes = among(contents.c.sha256, {arrival.sha256 for arrival in arrivals if arrival.sha256})
    fits = versions.is_shared_by(audience, readers.readable(access))
    fits |= among(contents.c.id + 0, {item for pair in own.values() for item in pair})
    query = sa.select(*columns(contents, Version)).filter_by(kb_id=kb_id).where(hashes, fits)
    found: dict[str | None, list[Version]] = defaultdict(list)
    for each in db.execute(query):
        found[each.sha256].append(Version(*each))
    for arrival in arrivals:
        mine = own.get(arrival.source, ())
        arrival.twin = min(
            found[arrival.sha256], key=lambda v: (v.id not in mine, v.id), default=None
        )


def receipt(base: bases.Base, document: DocumentRow, version: Version, dedup_hit: bool) -> Receipt:
    named = (document.newest.name, document.source, document.id, version.job_id)
    return Receipt(*named, version.status, dedup_hit, None, base.name)


def accept(
    ledger: Ledger, access: Access, base: bases.Base, arrivals: Sequence[Arrival], upload: Upload
) -> list[Receipt]:
    with ledger.db.exclusive(base.id) as conn:
        bases.require_alive(conn, base)
        known = match(conn, access, base, arrivals)
        troubled = {a.twin.id: a.twin.status for a in arrivals if a.twin and a.twin.had_trouble}
        if troubled and ledger.revive(conn, matching(*kinds.READING, content_ids=troubled)):
            known = match(conn, access, base, arrivals)
        twins = [arrival.twin for arrival in arrivals if arrival.twin]
        revived = {twin.id for twin in twins if troubled.get(twin.id, twin.status) != twin.status}
        targets, hits = _add_contents(ledger, conn, base.id, arrivals, revived)
        used = {target.blob for target in targets}
        upload.keep(conn, [a.blob for a in arrivals if a.blob and a.blob in used])
        rows = _point_documents(ledger, conn, access, base, {**known}, arrivals, targets)
    return [receipt(base, *found) for found in zip(rows, targets, hits, strict=True)]


def _add_contents(
    ledger: Ledger, conn: Exclusive, kb_id: int, arrivals: Sequence[Arrival], revived: set[int]
) -> tuple[list[Version], list[bool]]:
    """For each arrival its content, and whether that was there already and needs no new work."""
    added: dict[tuple[str | None, str], Version] = {}
    targets, hits, new, rows = [], [], {}, []
    for arrival in arrivals:
        target = (arrival.twin or added.get(arrival.sameness)) if arrival.sha256 else None
        hits.append(target is not None and target.id not in revived)
        if target is None:
            if arrival.data and not arrival.blob:
                raise Revoked("The same bytes were deleted since we looked.")
            url = arrival.item.url
            weight, payload = (_URL_WEIGHT, {"url": url}) if url else (arrival.size, {})
            job = NewJob(kinds.INGEST, kb_id, None, weight, payload)
            target = Version(0, job.job_id, arrival.sha256, arrival.blob, arrival.size)
            new[job.job_id], added[arrival.sameness] = (job, target), target
            row = {
                "kb_id": kb_id,
                "job_id": job.job_id,
                "name": arrival.item.file_name or arrival.item.name,
            }
            row["audience"] = arrival.sameness[1]
            row["reader"] = READER  # until the first step finds that another takes it
            rows.append(row | {"sha256": target.sha256, "blob": target.blob, "size": target.size})
        targets.append(target)
    if rows:
        for made in conn.execute(contents.insert().returning(*contents.c["job_id", "id"]), rows):
            job, target = new[made.job_id]
            job.content_id = target.id = made.id
        ledger.add(conn, [job for job, _ in new.values()])
    return targets, hits


def _point_documents(
    ledger: Ledger,
    conn: Exclusive,
    access: Access,
    base: bases.Base,
    current: dict[str, DocumentRow],
    arrivals: Sequence[Arrival],
    targets: list[Version],
) -> list[DocumentRow]:
    """Give each source's document its newest version. The old one serves until that can."""
    kb_id, moment = base.id, conn.execute(sa.select(now())).scalar_one()
    rows, left, joined, renamed = [], set(), set(), set()
    events: list[audit.Event] = []
    for arrival, target in zip(arrivals, targets, strict=True):
        item, source = arrival.item, arrival.source
        old = current.get(source) or DocumentRow(uuid.uuid4().hex, kb_id, source, moment)
        # The bytes that serve keep their own labels, not those of a version that never did.
        before = old if target.id == old.content_id else old.newest
        wanted = before.readers if old.latest_id and item.readers is None else arrival.readers
        changes = _labels(item, before) | readers.columns_for(wanted)
        if old.content_id in (None, target.id):
            changes["pending"] = None
        else:
            both = readers.meanwhile(access, base.name, old.readers, wanted)
            changes = {"pending": changes} | readers.columns_for(both)
        changes |= {"stamp": item.stamp, "sync_root": item.sync_root or old.sync_root}
        changes["url"] = next(filter(_is_web, (item.link, item.url, source)), None)
        rows.append(replace(old, latest_id=target.id, updated_at=moment, **changes))
        current[source] = rows[-1]
        events += editing.events(vars(old.newest), vars(rows[-1].newest))
        left |= {old.latest_id} - {old.content_id, target.id}
        if target.id not in (old.content_id, old.latest_id):
            joined.add(target.id)
        elif item.name != before.name:
            renamed.add(target.id)
    readers.register(conn, kb_id, (each.readers for row in rows for each in (row, row.newest)))
    audit.record(conn, access.caller, *events)
    final = [{n: v for n, v in vars(row).items() if n != "latest"} for row in current.values()]
    insert = upsert(conn, documents)
    new = {name: value for name, value in insert.excluded.items() if name != "id"}
    conn.execute(insert.on_conflict_do_update(index_elements=["id"], set_=new), final)
    facets.store(conn, final)
    touch(conn, {row.content_id for row in rows} | {a.twin.id for a in arrivals if a.twin})
    if searchable := {target.id for target in targets if target.searchable}:
        versions.switch(ledger, conn, searchable)
    versions.retire(ledger, conn, left)
    names.learn(ledger, conn, joined - left)
    names.forget(ledger, conn, renamed - left)
    bases.update(conn, [kb_id])
    return rows


def _labels(item: Submission, before: DocumentRow) -> dict[str, Any]:
    tags = before.tags if item.tags is None else item.tags
    metadata = before.metadata if item.metadata is None else item.metadata
    day = item.date or str(datetime.date.today())
    dates = {"source_date": day, "date": facets.date_of(metadata, day)}
    return {"name": item.name, "tags": tags, "metadata": metadata, **dates}


def _is_web(address: str | None) -> bool:
    return (address or "").lower().startswith(("http://", "https://"))
