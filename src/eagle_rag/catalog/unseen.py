"""The places on disk that a remote caller must not name, as that would show what is hidden."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import sqlalchemy as sa

from eagle_rag.access import readers
from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, sources
from eagle_rag.catalog.paths import and_above, is_on_disk, lies_in
from eagle_rag.db import Database
from eagle_rag.db.schema import documents
from eagle_rag.db.sql import among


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
    own = {base.id: base for base in bases.every(db, access)}
    folders = [state for state in sources.every(db) if is_on_disk(state.address)]
    states = {(state.kb_id, state.address): state for state in folders if state.synced}
    others = {base.id for base in bases.every(db)} - own.keys()
    taken = sa.select(documents.c.source).where(sources.HAS_STAMP)
    files = filter(is_on_disk, db.scalars(taken.where(among(documents.c.kb_id, others))))
    hidden = db.scalars(taken.where(among(documents.c.kb_id, own), ~readers.readable(access)))
    closed = {
        os.path.realpath(name)
        for state in folders
        if state.kb_id in own and not readers.is_among(access, own[state.kb_id].name, state.readers)
        for name in (state.address, *state.names)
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
    places |= closed | set(map(resolved, filter(is_on_disk, hidden)))
    shared = {folder for folder in shared if not lies_in(folder, closed)}
    return Unseen(places, {above for place in places for above in and_above(place)}, shared)
