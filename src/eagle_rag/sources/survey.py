"""List a source, and keep only how it differs from its documents."""

from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from eagle_rag.catalog.holdings import Holdings, Stored
from eagle_rag.catalog.paths import is_on_disk, prefix_of
from eagle_rag.ingest.sources import path_fault
from eagle_rag.records import Fault
from eagle_rag.sources.folder.sieve import LeftOut
from eagle_rag.sources.kind import Item, Source, Unread
from eagle_rag.sources.spool import Spool

T = TypeVar("T")
BUSY = Fault("busy", "It is still changing. The next sync will take it.")
_AT_ONCE, _OF_A_CRAWL = 2000, 20


@dataclass(slots=True)
class Survey:
    """An item that is unchanged leaves only a number of 8 bytes here."""

    differing: Spool[Item] = field(default_factory=Spool)  # new, changed, or not simply ready
    absent: dict[str, Stored] = field(default_factory=dict)  # by source, as are the next two
    skipped: dict[str, Fault] = field(default_factory=dict)  # their documents stay as they are
    left_out: dict[str, LeftOut] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)  # what the listing could not cover
    given_up: set[str] = field(default_factory=set)  # folders whose documents the caller lets go
    files: int = 0
    unchanged: int = 0
    managed: int = 0  # documents
    emptied: int = 0
    newest: float = 0  # change of a differing item
    seen: "array[int]" = field(default_factory=lambda: array("q"))  # a hash of each source
    versions: "array[int]" = field(default_factory=lambda: array("q"))  # and of each differing one


@dataclass(frozen=True, slots=True)
class Surveyor:
    source: Source
    held: Holdings
    tags: Sequence[str]
    moved: Mapping[str, Stored]  # from where a link led before, by the sources that they will have
    mark: str  # ends each version, so that other options for it count as a change

    def known(self, sources: Collection[str]) -> dict[str, Stored]:
        return self.held.at(sources) | {s: self.moved[s] for s in sources if s in self.moved}

    def survey(
        self,
        entries: Iterable[Item | Unread | LeftOut],
        earlier: Survey | None = None,
        take: Callable[[Sequence[Item]], None] | None = None,
    ) -> Survey:
        """What differs from an `earlier` look is still changing. `take` gets items as they come."""
        found, prefix = Survey(), prefix_of(self.source.address)
        for batch in batched(self._items(entries, found), _OF_A_CRAWL if take else _AT_ONCE):
            self.source.context.check()
            by_source = {prefix + item.id: item for item in batch}
            found.seen.extend(map(hash, by_source))
            stamps, mark = self.held.stamps(by_source, self.tags), self.mark
            rest = {s: it for s, it in by_source.items() if stamps.get(s) != it.version + mark}
            found.unchanged += len(by_source) - len(rest)
            differing = self._differing(rest, found, earlier) if rest else []
            found.files += len(by_source) - len(rest) + len(differing)
            (take or found.differing.extend)(differing)
        self._find_absent(found)
        for source in found.absent.keys() - earlier.absent.keys() if earlier else ():
            found.skipped[source] = BUSY
        return found

    def _items(self, entries: Iterable[Item | Unread | LeftOut], found: Survey) -> Iterator[Item]:
        address = self.source.address
        for entry in entries:
            if isinstance(entry, Item):
                yield entry
            elif isinstance(entry, LeftOut):
                found.left_out[entry.source] = entry
            else:
                found.unread.append(
                    source := prefix_of(address) + entry.id if entry.id else address
                )
                found.skipped[source] = entry.fault

    def _differing(
        self, items: dict[str, Item], found: Survey, earlier: Survey | None
    ) -> list[Item]:
        known, kept = self.known(items), []
        versions = [hash((source, item.version)) for source, item in items.items()]
        found.versions.extend(versions)
        steady = np.isin(versions, earlier.versions) if earlier else [True] * len(items)
        for (source, item), is_steady in zip(items.items(), steady, strict=True):
            old, is_blank = known.get(source), self.source.is_blank(item)
            if fault := path_fault(source):
                found.skipped[source] = fault
            elif not is_steady:
                found.skipped[source] = BUSY
            elif is_blank and not old:
                found.left_out[source] = LeftOut(source, "empty")
            else:
                found.emptied += bool(is_blank and old and old.sync_root and old.content_id)
                found.newest = max(found.newest, self.source.changed_at(item))
                kept.append(item)
        return kept

    def _find_absent(self, found: Survey) -> None:
        # On disk an absent file is gone, whichever sync took it. Another crawl may still reach it.
        address, seen = self.source.address, np.sort(found.seen)
        own = self.held.managed(prefix_of(address), None if is_on_disk(address) else address)
        for some in own:
            found.managed += len(some)
            if lacking := _lacking(some, seen):
                found.absent |= self.held.at(lacking)
        moved = [source for source, row in self.moved.items() if row.sync_root]
        found.managed += len(moved)
        found.absent |= {source: self.moved[source] for source in _lacking(moved, seen)}


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def _lacking(sources: Sequence[str], seen: NDArray[np.int64]) -> list[str]:
    """Should two hashes ever be equal, a document stays that should have gone."""
    if not len(seen):
        return list(sources)
    hashes = np.fromiter(map(hash, sources), np.int64, len(sources))
    nearest = seen[np.searchsorted(seen, hashes).clip(max=len(seen) - 1)]
    return list(compress(sources, (nearest != hashes).tolist()))
