"""Turn the paths and URLs that a caller names into submissions, and say what was left out."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eagle_rag.catalog.holdings import Holdings
from eagle_rag.errors import BadRequest
from eagle_rag.ingest import sources
from eagle_rag.ingest.sources import source_of
from eagle_rag.records import Receipt, Submission
from eagle_rag.sources import links
from eagle_rag.sources.folder import walker
from eagle_rag.sources.folder.sieve import KEPT_OUT, LeftOut
from eagle_rag.sources.folder.walker import is_empty

_NEVER_EMPTY = (".pdf", ".doc", ".docx", ".ppt", ".pptx", ".xls", ".xlsx", ".odt", ".odp", ".ods")


class Receipts(list[Receipt]):
    """A receipt for each file that was taken. `left_out` names what else the folders hold."""

    def __init__(self, receipts: Iterable[Receipt], left_out: Sequence[LeftOut]) -> None:
        super().__init__(receipts)
        self.left_out = left_out


@dataclass(frozen=True, slots=True)
class Gathered:
    items: Sequence[Submission]
    left_out: Sequence[LeftOut] = ()
    may_be_empty: frozenset[str] = frozenset()  # without that being a failure
    routes: Sequence[links.Route] = ()  # to be submitted with the items

    def report(self, receipts: Sequence[Receipt]) -> Receipts:
        """A folder's file that turned out to hold no text counts as left out, not as failed."""
        failed = {r.source for r in receipts if is_empty(r.error)}
        empty = failed & self.may_be_empty
        left_out = [*self.left_out, *(LeftOut(source, "empty") for source in sorted(empty))]
        return Receipts((r for r in receipts if r.source not in empty), left_out)


def gather(
    places: Iterable[str | os.PathLike[str]],
    home: Path,
    held: Holdings,
    check: Callable[[str], Path] | None = None,
) -> Gathered:
    """What is named directly is always taken."""
    given = [str(p) if sources.is_url(p) else links.as_named(p) for p in places]
    resolve = check or (lambda path: Path(path).resolve())
    found = {name: name if isinstance(name, str) else resolve(str(name)) for name in given}
    for place in found.values():  # before any work, so that a slip of the hand is quick to mend
        if isinstance(place, Path) and not (place.is_dir() or place.is_file()):
            raise BadRequest(f"There is no file or folder {source_of(place)}.")
    items: dict[str, Submission] = {}
    left_out: dict[str, LeftOut] = {}
    named, walked = set(map(source_of, found.values())), {}
    for name, place in found.items():
        if isinstance(place, str):
            entries: Iterable[Submission | LeftOut] = [sources.from_url(place)]
        elif place.is_dir():
            entries = walker.walk(place, home.resolve(), check=check)
            walked[source_of(name)] = source_of(place)
        else:
            entries = [sources.from_file(str(place), place.stat())]
        for entry in entries:
            if isinstance(entry, LeftOut):
                left_out[entry.source] = entry
            else:
                items[entry.source or ""] = entry
    routes = [links.trace(held, name, folder, items) for name, folder in walked.items()]
    moving = {source for route in routes for _, source in route.moves}
    # An empty PDF is a copy that failed, and is refused like one that was named.
    may_be_empty = {s for s in items.keys() - named if not s.lower().endswith(_NEVER_EMPTY)}
    blank = {source for source in may_be_empty if walker.is_blank(items[source])}
    for source in sorted(blank - moving - with_text(held, blank)):
        del items[source]
        left_out[source] = LeftOut(source, "empty")
    untaken = [entry for s, entry in left_out.items() if s not in named and s not in items]
    report = [*with_documents(held, untaken, items), *_former_targets(routes)]
    return Gathered([*items.values()], report, frozenset(may_be_empty), routes)


def with_text(held: Holdings, paths: Collection[str]) -> set[str]:
    """Those of the paths whose document is not yet known to be empty: it must learn of that."""
    stored = held.at(paths)
    return {source for source, row in stored.items() if row.content_id or not row.latest.is_empty}


def with_documents(
    held: Holdings,
    left_out: Sequence[LeftOut],
    taken: Collection[str] = (),
    separator: str = os.sep,
) -> Iterator[LeftOut]:
    """Add the documents that paths got before they were kept out. Only their owner removes them."""
    paths = [entry.source for entry in left_out if entry.reason in KEPT_OUT]
    files = held.at(paths)
    for entry in left_out:
        rows = [files[entry.source]] if entry.source in files else []
        if entry.is_folder and entry.reason in KEPT_OUT:
            rows += held.under(entry.source + separator).values()
        yield replace(entry, document_ids=tuple(row.id for row in rows if row.source not in taken))


def _former_targets(routes: Iterable[links.Route]) -> Iterator[LeftOut]:
    for route in routes:
        for old, rows in route.stranded.items():
            if rows:
                yield LeftOut(old, "former_target", None, True, tuple(row.id for row in rows))
