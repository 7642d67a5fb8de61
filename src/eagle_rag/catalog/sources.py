"""Which folders, buckets, sites and the like feed which knowledge bases."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from eagle_rag.access import audit, readers
from eagle_rag.access.readers import Readers
from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, editing
from eagle_rag.catalog.contents import touch
from eagle_rag.catalog.holdings import Stored, is_under
from eagle_rag.catalog.paths import and_above, lies_in, prefix_of
from eagle_rag.db import Condition, Database, Exclusive, Reader
from eagle_rag.db.schema import documents, sources
from eagle_rag.db.sql import among, columns, upsert

HAS_STAMP = documents.c.stamp.is_not(None) | documents.c.sync_root.is_not(None)  # so is no upload
_LATE_RUNS, _GRACE = 3, 600  # after which a source is stale; seconds


@dataclass(frozen=True, slots=True)
class SourceRow:
    id: str = ""
    kb_id: int = 0
    address: str = ""  # a folder's is its resolved path
    synced: bool = False  # if not, only its names or its readers are kept
    files: int = 0
    last_good_at: float | None = None
    error: str | None = None  # why the last run did nothing, or could delete nothing
    failed_at: float | None = None
    problems: Sequence[str] = ()  # some of the items that the last run could not take
    memory: Mapping[str, Any] = field(default_factory=dict)  # what one run tells the next
    names: Sequence[str] = ()  # the paths by which a folder was named, with their links
    readers: Readers = None  # for the documents that it adds
    saved: Mapping[str, Any] | None = None  # see sources/requests.py
    every: float | None = None
    paused: bool = False
    due_at: float | None = None
    job_id: str | None = None
    run: int = 0  # only the run with this number may write
    is_reported: bool = False  # that it is failing or stale

    def is_stale(self, now: float) -> bool:
        if not (self.every and self.saved) or self.paused:
            return False
        since = max(self.last_good_at or 0, self.saved["at"])
        return now > since + _LATE_RUNS * self.every + _GRACE


@dataclass(frozen=True, slots=True)
class SyncedFolder:
    kb_name: str
    folder: str  # or another source's address
    files: int = 0
    last_good_at: float | None = None
    error: str | None = None  # why the last sync did nothing
    failed_at: float | None = None
    readers: Readers = None


def every(db: Reader, **equal: Any) -> list[SourceRow]:
    query = sa.select(*columns(sources, SourceRow)).filter_by(**equal)
    return [SourceRow(*row) for row in db.execute(query.order_by(*sources.c["kb_id", "address"]))]


def of_base(db: Reader, base: bases.Base | None) -> dict[str, SourceRow]:
    return {row.address: row for row in every(db, kb_id=base.id)} if base else {}


def shown_to(db: Database, access: Access) -> list[tuple[bases.Base, SourceRow]]:
    own = {base.id: base for base in bases.every(db, access)}
    theirs = ((own[row.kb_id], row) for row in every(db, synced=True) if row.kb_id in own)
    return [(base, row) for base, row in theirs if is_open_to(db, access, base, row)]


def last_syncs(db: Database, access: Access) -> list[SyncedFolder]:
    return [
        SyncedFolder(base.name, s.address, s.files, s.last_good_at, s.error, s.failed_at, s.readers)
        for base, s in shown_to(db, access)
    ]


def is_open_to(db: Database, access: Access, base: bases.Base, row: SourceRow) -> bool:
    """Whether the caller may read all that a source has given, and will give."""
    if not bases.hides_from(access, base):
        return True
    hidden = sa.exists().where(_given_by(base.id, row.address), ~readers.readable(access))
    return not db.scalar(sa.select(hidden)) and readers.is_among(access, base.name, row.readers)


def readers_by_place(db: Reader, kb_id: int) -> Callable[[str], Readers]:
    """The readers of a new file: those of the nearest source around it that has any."""
    query = sa.select(*sources.c["address", "readers"]).where(sources.c.readers.is_not(None))
    given = dict(db.execute(query.filter_by(kb_id=kb_id)).all())
    return lambda path: next(filter(None, map(given.get, and_above(path))), None) if given else None


def record(conn: Exclusive, base: bases.Base, address: str, **values: Any) -> SourceRow:
    """Set these columns of a source, which may be new."""
    bases.require_alive(conn, base)
    new = {"id": secrets.token_hex(4), "kb_id": base.id, "address": address}
    insert = upsert(conn, sources).values(new | values)
    change = insert.on_conflict_do_update(
        index_elements=["kb_id", "address"], set_=values or {"address": address}
    )
    return SourceRow(*conn.execute(change.returning(*columns(sources, SourceRow))).one())


def amend(conn: sa.Connection, source_id: str, **values: Any) -> None:
    conn.execute(sources.update().filter_by(id=source_id).values(values))


def forget(conn: Exclusive, row: SourceRow) -> None:
    """Its readers stay, for whatever comes from there again."""
    conn.execute(sources.delete().filter_by(id=row.id))
    if row.readers:
        place = {"kb_id": row.kb_id, "address": row.address, "readers": row.readers}
        conn.execute(sources.insert().values(id=secrets.token_hex(4), **place))


def forget_all(conn: Exclusive, kb_id: int) -> None:
    conn.execute(sources.delete().filter_by(kb_id=kb_id))


def release(conn: Exclusive, row: SourceRow) -> Sequence[str]:
    """Let a source's documents stand by themselves. Returns their ids."""
    change = documents.update().filter_by(kb_id=row.kb_id, sync_root=row.address)
    return conn.scalars(change.values(sync_root=None).returning(documents.c.id)).all()


def share(
    conn: Exclusive, access: Access, base: bases.Base, address: str, given: Readers, to_all: bool
) -> None:
    """Give a source its readers. With `to_all`, the documents that it has given get them too."""
    record(conn, base, address, readers=given)
    readers.register(conn, base.id, [given])
    if to_all:
        # A source within it that has readers of its own keeps them.
        others = (row.address for row in every(conn, kb_id=base.id) if row.readers)
        inner = (place for place in others if place != address and lies_in(place, [address]))
        outside = (~is_under(prefix_of(place)) for place in inner)
        editing.share(conn, access, sa.and_(_given_by(base.id, address), *outside), given)


def _given_by(kb_id: int, address: str) -> Condition:
    return (documents.c.kb_id == kb_id) & is_under(prefix_of(address)) & HAS_STAMP


def move(db: Database, access: Access, address: str, moves: Collection[tuple[Stored, str]]) -> None:
    """Give each document its new source below `address`, unless another has taken that source.

    Its new name comes when the file is submitted, so that it switches with the text.
    """
    other = documents.alias()
    with db.exclusive() as conn:
        for old, source in moves:
            taken = sa.exists().where(other.c.kb_id == old.kb_id, other.c.source == source)
            # An empty stamp fits no file, but still tells that the document is no upload.
            chosen = documents.update().filter_by(id=old.id, source=old.source).where(~taken)
            conn.execute(
                chosen.values(source=source, stamp="", sync_root=old.sync_root and address)
            )
        _follow_readers(conn, access, moves)
        touch(conn, {old.content_id or old.latest_id for old, _ in moves})
        what = {"what": ["source"]}
        events = (audit.Event("changed", "document", old.id, old.kb_id, what) for old, _ in moves)
        audit.record(conn, access.caller, *events)


def _follow_readers(conn: Exclusive, access: Access, moves: Collection[tuple[Stored, str]]) -> None:
    """A file that moves into a folder with readers gets them, unless it has some of its own."""
    for kb_id in {old.kb_id for old, _ in moves}:
        readers_at, joining = readers_by_place(conn, kb_id), defaultdict(list)
        for old, source in moves:
            before, after = readers_at(old.source), readers_at(source)
            if after and after != before and old.readers in (None, before):
                joining[tuple(after)].append(old.id)
        for given, ids in joining.items():
            editing.share(conn, access, among(documents.c.id, ids), list(given))
