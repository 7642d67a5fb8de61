"""What a synced folder holds now, and which absent files are not known to be deleted."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from eagle_rag.catalog.folders import and_above, lies_in
from eagle_rag.catalog.holdings import Stored
from eagle_rag.errors import BadRequest, Conflict
from eagle_rag.ingest.sources import prefix_of, source_of
from eagle_rag.records import Fault, Submission
from eagle_rag.sources.folder import ignoring, walker
from eagle_rag.sources.folder.sieve import KEPT_OUT, LeftOut

CONFIRM = "sync with --yes (`confirm` in Python and HTTP)"
_DANGLING = Fault("dangling_link", "It links to nothing. To remove its document, delete the link.")


@dataclass(frozen=True, slots=True)
class Scan:
    files: dict[str, Submission] = field(default_factory=dict)  # by source
    left_out: dict[str, LeftOut] = field(default_factory=dict)
    skipped: dict[str, Fault] = field(default_factory=dict)  # their documents stay as they are
    foreign: set[str] = field(default_factory=set)  # ignored here, but another sync's documents
    given_up: set[str] = field(default_factory=set)  # folders whose documents the caller lets go
    mounts: list[str] = field(default_factory=list)  # a point twice, if two are mounted on it

    def has_files_under(self, folder: str) -> bool:
        there = (*KEPT_OUT, "empty", "dangling_link")
        others = (source for source, left in self.left_out.items() if left.reason in there)
        prefix = prefix_of(folder)
        return any(source.startswith(prefix) for source in (*self.files, *others))


@dataclass(frozen=True, slots=True)
class Folder:
    root: Path
    home: Path
    ignore: Sequence[str]
    check_link: walker.Check | None
    allow_empty: bool
    confirm: bool

    @property
    def name(self) -> str:
        return source_of(self.root)

    def scan(self, known: Mapping[str, Stored], mounted: Sequence[str]) -> Scan:
        """`known` has the folder's documents by source, and `mounted` the last scan's mounts."""
        if self.root.is_relative_to(self.home):
            raise BadRequest(f"{self.name} holds Eagle-RAG's own data.")
        found = self._walk(known) if os.path.lexists(self.root) else Scan()
        if fault := found.skipped.get(self.name):
            raise Conflict(f"{self.name}: {fault.message} Nothing was changed.")
        found.mounts.extend(self._mounts())  # after the walk, which makes an automounter mount
        absent = {s: row for s, row in known.items() if row.sync_root and s not in found.files}
        unexplained = [*self._keep_those_left_out(found, absent)]
        synced = {row.sync_root for row in absent.values() if row.sync_root}
        vanished = Counter(mounted) - Counter(found.mounts)
        for place in sorted({self.name, *synced, *mounted}):
            if any(source.startswith(prefix_of(place)) for source in unexplained):
                self._keep_if_unmounted(found, place, vanished[place])
        return found

    def _walk(self, known: Collection[str]) -> Scan:
        found = Scan()
        for item in walker.walk(self.root, self.home, self.ignore, self.check_link):
            source = item.source or ""
            if isinstance(item, LeftOut):
                found.left_out[source] = item
            elif item.fault:
                found.skipped[source] = item.fault
            elif source not in known and walker.is_blank(item):
                found.left_out[source] = LeftOut(source, "empty")
            else:
                found.files[source] = item
        return found

    def _mounts(self) -> list[str]:
        """Those that the folder lies on or holds. Only the system's table shows a bind mount."""
        points = (source_of(mount.mountpoint) for mount in psutil.disk_partitions(all=True))
        return [p for p in points if lies_in(p, [self.name]) or lies_in(self.name, [p])]

    def _keep_those_left_out(self, found: Scan, absent: Mapping[str, Stored]) -> Iterator[str]:
        """Keep the documents of dangling links and ignored files. Yields the other absent ones."""
        own_rules = None
        for source, row in absent.items():
            left = next(filter(None, map(found.left_out.get, and_above(source))), None)
            if left is None or left.reason not in (*KEPT_OUT, "dangling_link"):
                yield source
            elif left.reason == "dangling_link":
                found.skipped[left.source] = _DANGLING
            elif row.sync_root != self.name and row.source == source:
                found.foreign.add(source)
            elif left.is_folder and _is_deleted(source):  # the walk does not look in there
                yield source
            elif not self.confirm:
                # Other rules may have been written with no thought of this knowledge base.
                own_rules = own_rules or ignoring.our_file(str(self.root), self.ignore)
                if not own_rules.ignores_as_written(source):
                    by = left.ignored_by
                    why = f"{by} ignores it" if by else "It links to a hidden file"
                    fault = Fault("ignored", f"{why}. To remove its document, {CONFIRM}.")
                    found.skipped[source] = fault

    def _keep_if_unmounted(self, found: Scan, place: str, vanished_mounts: int) -> None:
        """Files are absent from `place`, which lies in the folder, or is it, or holds it."""
        part = place if lies_in(place, [self.name]) else self.name
        empty = not found.has_files_under(part)
        if not (empty or vanished_mounts):
            return
        if self.confirm or (empty and self.allow_empty):
            found.given_up.add(part)
            return
        if empty:
            state = "empty" if os.path.lexists(part) else "missing"
            why, how = (
                f"{part} is {state}, as an unmounted share would be",
                "sync with --allow-empty",
            )
        else:
            why, how = f"{place} is no longer mounted", CONFIRM
        if part == self.name:
            raise Conflict(f"{why}, so nothing was changed. To remove its documents, {how}.")
        fault = Fault("unmounted", f"{why}. To remove its documents, {how}.")
        found.skipped.setdefault(part, fault)
        for source in [s for s in found.files if s.startswith(prefix_of(part))]:
            del found.files[source]  # the bare mount point's own, which must replace nothing
        found.mounts.extend([place] * vanished_mounts)  # so that the next sync misses it too


def _is_deleted(source: str) -> bool:
    try:
        os.lstat(source)
    except OSError as error:
        escaped = os.sep == "/" and "\\x" in source  # not the path's real bytes, so no proof
        return isinstance(error, FileNotFoundError | NotADirectoryError) and not escaped
    return False
