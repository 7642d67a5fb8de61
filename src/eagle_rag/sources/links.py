"""Follow a folder that is named by a link, such as `current`, when the link is pointed elsewhere.

A document's source is its resolved path, so the names by which a folder was reached are recorded.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, sources
from eagle_rag.catalog.holdings import Holdings, Stored
from eagle_rag.catalog.paths import prefix_of
from eagle_rag.catalog.sources import SourceRow
from eagle_rag.db import Database
from eagle_rag.ingest.sources import source_of


@dataclass(frozen=True, slots=True)
class Route:
    """The name by which a folder is ingested, and the documents from where it led before."""

    name: str
    folder: str
    moves: Sequence[tuple[Stored, str]]  # each with its new source
    stranded: Mapping[str, Sequence[Stored]]  # by former folder: those that no file replaces


def as_named(path: str | os.PathLike[str]) -> Path:
    """Absolute, but with its links, also those by which a shell reached the working folder."""
    given, shells = Path(path).expanduser(), os.environ.get("PWD", "")
    with suppress(OSError):
        if Path(shells).is_absolute() and Path(shells).samefile(Path.cwd()):
            return shells / given
    return given.absolute()


def forerunners(states: Mapping[str, SourceRow], name: str) -> dict[str, SourceRow]:
    """The folders to which `name` led, unless another of their names still leads to them."""
    return {
        old: state
        for old, state in states.items()
        if name in state.names and old not in (source_of(os.path.realpath(n)) for n in state.names)
    }


def from_disk(held: Holdings, old: str) -> dict[str, Stored]:
    """A folder's documents, without uploads and those that another folder's sync manages."""
    rows = held.under(prefix_of(old)).items()
    return {s: r for s, r in rows if r.sync_root == old or not (r.sync_root or r.stamp is None)}


def trace(held: Holdings, name: str, folder: str, files: Collection[str]) -> Route:
    """`files` are the sources that are about to be ingested."""
    if not (before := forerunners(sources.of_base(held.db, held.base), name)):
        return Route(name, folder, (), {})
    free = set(files) - held.under(prefix_of(folder)).keys()
    moves, stranded = [], dict[str, list[Stored]]()
    for old in before:
        stranded[old] = []
        for source, row in from_disk(held, old).items():
            if (there := prefix_of(folder) + source.removeprefix(prefix_of(old))) in free:
                free.remove(there)
                moves.append((row, there))
            elif source not in files:
                stranded[old].append(row)
    return Route(name, folder, moves, stranded)


def follow(db: Database, access: Access, base: bases.Base, route: Route) -> None:
    """Move the documents, and record the name. What a sync recorded is left to that sync."""
    if route.moves:
        sources.move(db, access, route.folder, route.moves)
    states = sources.of_base(db, base)
    state = states.get(route.folder, SourceRow())
    former = [states[old] for old in route.stranded if old in states]
    is_linked = os.path.normpath(route.name) != route.folder or state.names
    is_new_name = is_linked and not state.synced and route.name not in state.names
    if not (former or is_new_name):
        return
    with db.exclusive() as conn:
        if readers := next((row.readers for row in (state, *former) if row.readers), None):
            sources.share(conn, access, base, route.folder, readers, to_all=False)
        for row in former:
            if not (row.synced or route.stranded[row.address]):
                sources.forget(conn, row)
        if is_new_name:
            sources.record(conn, base, route.folder, names=[*state.names, route.name])


def as_if_moved(held: Holdings, former: Collection[str], new: str) -> dict[str, Stored]:
    """The documents of the former folders, by the sources that they will have in the new one."""
    known, moved = held.under(prefix_of(new)) if former else {}, {}
    for old in former:
        for source, row in from_disk(held, old).items():
            if source not in known:
                there = prefix_of(new) + source.removeprefix(prefix_of(old))
                taken = there in known or there in moved
                moved[source if taken else there] = row  # no file has the old source
    return moved
