"""A folder on disk as a source, and which of its absent files are not known to be deleted."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import psutil

from eagle_rag.catalog.paths import lies_in, prefix_of
from eagle_rag.errors import BadRequest, Conflict
from eagle_rag.ingest.sources import source_of
from eagle_rag.records import Fault, Submission
from eagle_rag.sources import links, removals
from eagle_rag.sources.folder import walker
from eagle_rag.sources.folder.ignoring import our_file
from eagle_rag.sources.folder.sieve import KEPT_OUT, LeftOut
from eagle_rag.sources.kind import Context, Item, Source, Unread
from eagle_rag.sources.removals import CONFIRM
from eagle_rag.sources.requests import Request
from eagle_rag.sources.survey import Survey

_THERE = (*KEPT_OUT, "dangling_link")  # reasons that show a folder not to be empty


class Folder(Source):
    """Its walk applies the ignore files itself, so as not to enter what they keep out."""

    parallel = 1

    def __init__(self, address: str, context: Context) -> None:
        self.named = links.as_named(address)
        self.root, self.context, self.place = (
            Path(os.path.realpath(self.named)),
            context,
            str(self.named),
        )
        self.address, self._home = source_of(self.root), context.settings.home.resolve()
        if self.root.is_relative_to(self._home):
            raise BadRequest(f"{self.address} holds Eagle-RAG's own data.")
        self.ignore: Sequence[str] = ()
        self.check_link: walker.Check | None = None
        self.mounts: list[str] = []  # a point twice, if two are mounted on it
        self._filled: set[str] = set()  # the folders that hold a file

    def exists(self) -> bool:
        return os.path.isdir(self.root)  # noqa: PTH112 (Path.is_dir may raise)

    def items(self) -> Iterator[Item | Unread | LeftOut]:
        start, self._filled = len(prefix_of(self.address)), set()
        there = os.path.lexists(self.root)
        for found in (
            walker.walk(self.root, self._home, self.ignore, self.check_link) if there else ()
        ):
            source = found.source or ""
            entry: Item | Unread | LeftOut
            if isinstance(found, LeftOut):
                is_file, entry = found.reason in _THERE, found
            elif found.fault and source == self.address:
                raise Conflict(f"{source}: {found.fault.message} Nothing was changed.")
            elif found.fault:
                is_file, entry = False, Unread(source[start:], found.fault)
            else:
                is_file, entry = (
                    True,
                    Item(source[start:], found.stamp or "", found.size, handle=found),
                )
            if is_file:
                self._filled.add(source[: source.rfind(os.sep) + 1])
            yield entry

    def open(self, item: Item) -> Iterable[bytes]:
        with item.handle.open() as file:
            yield from iter(lambda: file.read(1 << 20), b"")

    def at_hand(self, item: Item) -> Submission:
        own: Submission = item.handle
        return own

    def is_blank(self, item: Item) -> bool:
        return walker.is_blank(item.handle)

    def changed_at(self, item: Item) -> float:
        return max(map(int, item.version.split(":")[1:])) / 1e9

    def explain(self, found: Survey, request: Request, mounted: Sequence[str]) -> None:
        """Keep the documents of what is only away. `mounted` has the last run's mounts."""
        found.unread.clear()  # such as lost+found, which tells nothing of the other files
        self.mounts = self._mounts()  # after the walk, which makes an automounter mount
        synced = {row.sync_root for row in found.absent.values() if row.sync_root}
        rules = partial(our_file, str(self.root), self.ignore)
        unexplained = [
            *removals.keep_those_left_out(found, self.address, request, rules, _is_deleted)
        ]
        vanished = Counter(mounted) - Counter(self.mounts)
        for place in sorted({self.address, *synced, *mounted}):
            if any(source.startswith(prefix_of(place)) for source in unexplained):
                self._keep_if_unmounted(found, request, place, vanished[place])

    def _mounts(self) -> list[str]:
        """Those that the folder lies on or holds. Only the system's table shows a bind mount."""
        points = (source_of(mount.mountpoint) for mount in psutil.disk_partitions(all=True))
        return [p for p in points if lies_in(p, [self.address]) or lies_in(self.address, [p])]

    def _keep_if_unmounted(
        self, found: Survey, request: Request, place: str, vanished_mounts: int
    ) -> None:
        """Files are absent from `place`, which lies in the folder, or is it, or holds it."""
        part = place if lies_in(place, [self.address]) else self.address
        empty = not any(folder.startswith(prefix_of(part)) for folder in self._filled)
        if not (empty or vanished_mounts):
            return
        if request.confirm or (empty and request.allow_empty):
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
        if part == self.address:
            raise Conflict(f"{why}, so nothing was changed. To remove its documents, {how}.")
        fault = Fault("unmounted", f"{why}. To remove its documents, {how}.")
        found.skipped.setdefault(part, fault)  # so the bare mount point's files replace nothing
        self.mounts.extend([place] * vanished_mounts)  # so that the next sync misses it too


def _is_deleted(source: str) -> bool:
    try:
        os.lstat(source)
    except OSError as error:
        escaped = os.sep == "/" and "\\x" in source  # not the path's real bytes, so no proof
        return isinstance(error, FileNotFoundError | NotADirectoryError) and not escaped
    return False
