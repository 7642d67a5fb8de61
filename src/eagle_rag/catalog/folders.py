"""Which folders and files on disk feed which knowledge bases."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache

import sqlalchemy as sa

from eagle_rag.access import audit, readers
from eagle_rag.access.readers import Readers
from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, editing
from eagle_rag.catalog.contents import touch
from eagle_rag.catalog.holdings import Stored, is_under
from eagle_rag.db import Condition, Connection, Database, Reader
from eagle_rag.db.schema import documents, facts
from eagle_rag.db.sql import among

_FROM_DISK = documents.c.stamp.is_not(None) | documents.c.sync_root.is_not(None)


@dataclass(frozen=True, slots=True)
class SyncState:
    """What the last sync of a folder recorded."""

    files: int = 0
    last_good_at: float | None = None
    mounts: Sequence[str] = ()
    names: Sequence[str] = ()  # the paths by which it was named, with their links
    error: str | None = None
    failed_at: float | None = None
    synced: bool = True  # False if it was only ingested, by a link: then only `names` is recorded
    readers: Readers = None  # for the documents that it adds


@dataclass(frozen=True, slots=True)
class SyncedFolder:
    kb_name: str
    folder: str
    files: int = 0
    last_good_at: float | None = None
    error: str | None = None  # why the last sync did nothing
    failed_at: float | None = None
    readers: Readers = None


def of_syncs(kb_id: int | None = None) -> Condition:
    """Matches the records of synced folders, which are named `sync:KB_ID:FOLDER`."""
    return facts.c.name.startswith("sync:" if kb_id is None else f"sync:{kb_id}:")


def states_of(db: Reader, kb_id: int) -> dict[str, SyncState]:
    return {folder: state for (_, folder), state in _states(db, kb_id).items()}


def _syncs(db: Database) -> dict[tuple[int, str], SyncState]:
    return {key: state for key, state in _states(db).items() if state.synced}


def _states(db: Reader, kb_id: int | None = None) -> dict[tuple[int, str], SyncState]:
    """By the knowledge base's id and the folder."""
    rows = db.execute(facts.select().where(of_syncs(kb_id)).order_by("name"))
    named = ((row.name.split(":", 2), row.value) for row in rows)
    return {(int(base), folder): SyncState(**state) for (_, base, folder), state in named}


def last_syncs(db: Database, access: Access) -> list[SyncedFolder]:
    own = {base.id: base for base in bases.every(db, access)}
    return [
        SyncedFolder(own[kb].name, path, s.files, s.last_good_at, s.error, s.failed_at, s.readers)
        for (kb, path), s in _syncs(db).items()
        if kb in own and is_open_to(db, access, own[kb], path, s)
    ]


def is_open_to(
    db: Database, access: Access, base: bases.Base, folder: str, state: SyncState
) -> bool:
    """Whether the caller may read all that a folder has given, and will give."""
    if not bases.hides_from(access, base):
        return True
    theirs = (documents.c.kb_id == base.id, _lie_in(folder), _FROM_DISK)
    hidden = db.scalar(sa.select(sa.exists().where(*theirs, ~readers.readable(access))))
    return not hidden and readers.is_among(access, base.name, state.readers)


def readers_by_place(db: Reader, kb_id: int) -> Callable[[str], Readers]:
    """The readers of a new file: those of the nearest synced folder around it that has any."""
    given = {path: s.readers for (_, path), s in _states(db, kb_id).items() if s.readers}
    return lambda path: (
        next((given[p] for p in and_above(path) if p in given), None) if given else None
    )


def record(db: Database, base: bases.Base, states: Mapping[str, SyncState | None]) -> None:
    """Record each folder's state, or forget the folder. Only `share` changes its readers."""
    with db.exclusive() as conn:
        bases.require_alive(conn, base)
        before = states_of(conn, base.id)
        for folder, state in states.items():
            kept = before[folder].readers if folder in before else None
            state = state or (SyncState(synced=False) if kept else None)  # it may come back
            _store(conn, base.id, folder, state and replace(state, readers=kept))


def share(
    db: Database, access: Access, base: bases.Base, folder: str, given: Readers, to_all: bool = True
) -> None:
    """Give a folder its readers. With `to_all`, the documents that it has given get them too."""
    with db.exclusive() as conn:
        bases.require_alive(conn, base)
        states = states_of(conn, base.id)
        state = states.get(folder, SyncState(synced=False))
        _store(conn, base.id, folder, replace(state, readers=given))
        readers.register(conn, base.id, [given])
        # A folder within it that has readers of its own keeps them.
        own = {f for f, s in states.items() if s.readers and f != folder and lies_in(f, [folder])}
        inner = (~_lie_in(each) for each in own)
        theirs = sa.and_(documents.c.kb_id == base.id, _lie_in(folder), _FROM_DISK, *inner)
        if to_all:
            editing.share(conn, access, theirs, given)


def _store(conn: Connection, kb_id: int, folder: str, state: SyncState | None) -> None:
    conn.execute(facts.delete().filter_by(name=(name := f"sync:{kb_id}:{folder}")))
    if state:
        conn.execute(facts.insert().values(name=name, value=asdict(state)))


def _lie_in(folder: str) -> Condition:
    return is_under(folder.rstrip(os.sep) + os.sep)


def forget_all(conn: Connection, kb_id: int) -> None:
    conn.execute(facts.delete().where(of_syncs(kb_id)))


def move(db: Database, access: Access, folder: str, moves: Collection[tuple[Stored, str]]) -> None:
    """Give each document its new source in `folder`, unless another has taken that source.

    Its new name comes when the file is submitted, so that it switches with the text.
    """
    other = documents.alias()
    with db.exclusive() as conn:
        for old, source in moves:
            taken = sa.exists().where(other.c.kb_id == old.kb_id, other.c.source == source)
            # An empty stamp fits no file, but still tells that the document came from disk.
            chosen = documents.update().filter_by(id=old.id, source=old.source).where(~taken)
            conn.execute(chosen.values(source=source, stamp="", sync_root=old.sync_root and folder))
        touch(conn, {old.content_id or old.latest_id for old, _ in moves})
        what = {"what": ["source"]}
        events = (audit.Event("changed", "document", old.id, old.kb_id, what) for old, _ in moves)
        audit.record(conn, access.caller, *events)


def and_above(path: str) -> Iterator[str]:
    """A path, and each folder that it lies in."""
    while True:
        yield path
        if (above := os.path.dirname(path)) == path:  # noqa: PTH120 (for every document)
            return
        path = above


def lies_in(path: str, places: Collection[str]) -> bool:
    return bool(places) and any(place in places for place in and_above(path))


@dataclass(frozen=True, slots=True)
class Unseen:
    """The places on disk that feed what a caller may not see."""

    places: Collection[str] = ()
    holders: Collection[str] = ()  # the places, and every folder above one
    shared: Collection[str] = ()  # the folders that the caller's own knowledge bases sync

    def overlaps(self, path: str) -> bool:
        """Whether a resolved path holds such a place or lies in one. The nearest folder decides."""
        claimed = (p for p in and_above(path) if p in self.places or p in self.shared)
        return path in self.holders or next(claimed, None) in self.places


def unseen_by(db: Database, access: Access) -> Unseen:
    if not bases.any_hides_from(db, access):
        return Unseen()
    own, states = {base.id: base for base in bases.every(db, access)}, _syncs(db)
    others = {base.id for base in bases.every(db)} - own.keys()
    sources = sa.select(documents.c.source).where(_FROM_DISK)
    files = db.scalars(sources.where(among(documents.c.kb_id, others)))
    hidden = db.scalars(sources.where(among(documents.c.kb_id, own), ~readers.readable(access)))
    closed = {
        os.path.realpath(name)
        for (kb_id, folder), state in _states(db).items()
        if kb_id in own and not readers.is_among(access, own[kb_id].name, state.readers)
        for name in (folder, *state.names)
    }
    # Not resolved, or a link put in such a folder's place would claim whatever it leads to.
    shared = {folder for kb_id, folder in states if kb_id in own}
    synced = {
        os.path.realpath(name)
        for (kb_id, folder), state in states.items()
        if kb_id in others
        for name in (folder, *state.names)
    }
    resolve_folder = cache(os.path.realpath)

    def resolved(file: str) -> str:
        if os.path.islink(file):  # noqa: PTH114 (for every document)
            return os.path.realpath(file)
        folder, name = os.path.split(file)
        return os.path.join(resolve_folder(folder), name)  # noqa: PTH118

    places = (synced - shared) | {f for f in map(resolved, files) if not lies_in(f, shared)}
    places |= closed | set(map(resolved, hidden))
    shared = {folder for folder in shared if not lies_in(folder, closed)}
    return Unseen(places, {above for place in places for above in and_above(place)}, shared)
