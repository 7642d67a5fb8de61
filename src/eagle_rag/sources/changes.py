"""Compare a folder with its documents."""

import hashlib
import io
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import cast

from eagle_rag.catalog.folders import lies_in
from eagle_rag.catalog.holdings import Stored
from eagle_rag.config.parsing import Parsing
from eagle_rag.errors import Conflict
from eagle_rag.ingest.sources import prefix_of
from eagle_rag.records import Fault, Submission
from eagle_rag.sources import limits
from eagle_rag.sources.folder.scan import CONFIRM, Scan
from eagle_rag.sources.folder.walker import is_blank

BUSY = Fault("busy", "It is still changing. The next sync will take it.")
_A_FEW = 10  # documents that a sync may remove unasked, unless they are all


@dataclass(frozen=True, slots=True)
class SyncPlan:
    added: list[Submission] = field(default_factory=list)
    changed: list[Submission] = field(default_factory=list)
    touched: list[Submission] = field(default_factory=list)  # the same bytes, so only noted
    renamed: list[tuple[Stored, Submission]] = field(default_factory=list)
    retried: list[Stored] = field(default_factory=list)  # their files are in `changed`
    removed: list[Stored] = field(default_factory=list)
    unchanged: list[Stored] = field(default_factory=list)

    @property
    def arriving(self) -> list[Submission]:
        return [*self.added, *self.changed, *(item for _, item in self.renamed)]


def as_if_moved(
    theirs: Mapping[str, Stored], old: str, new: str, known: Mapping[str, Stored]
) -> dict[str, Stored]:
    """The documents of the folder `old`, by the sources that they will have in `new`."""
    moved = {}
    for source, row in theirs.items():
        if source not in known:
            there = prefix_of(new) + source.removeprefix(prefix_of(old))
            moved[source if there in known else there] = row  # no file has the old source
    return moved


def settled_plan(
    folder: str,
    look: Callable[[], Scan],
    known: Mapping[str, Stored],
    tags: Sequence[str],
    settle: float,
    parsing: Parsing,
) -> tuple[Scan, SyncPlan]:
    """Look twice where it matters: a file may be growing, or away while an editor saves it."""
    began, first = time.time(), look()
    made = _plan(folder, first, known, tags, parsing)
    stamps = (item.stamp or "" for item in made.arriving)
    latest = max((int(ns) / 1e9 for stamp in stamps for ns in stamp.split(":")[1:]), default=0)
    pause = min(latest + settle - began, settle)  # no longer, even if a share's clock is ahead
    if pause <= 0 and not made.removed:
        return first, made
    time.sleep(max(0, began + pause - time.time()))
    found, before = look(), {source: item.stamp for source, item in first.files.items()}
    after = {source: item.stamp for source, item in found.files.items()}
    if after == before and (found.skipped, found.left_out) == (first.skipped, first.left_out):
        return found, made
    for source, _ in before.items() ^ after.items():
        found.files.pop(source, None)
        found.skipped[source] = BUSY
    return found, _plan(folder, found, known, tags, parsing)


def refuse_mass_removal(
    folder: str, found: Scan, plan: SyncPlan, known: Mapping[str, Stored]
) -> None:
    """Whatever the cause, it is likelier a mishap than the owner's wish."""
    gone = {row.id for row in plan.removed}
    held = {s: row for s, row in known.items() if row.sync_root and not lies_in(s, found.given_up)}
    removed = sum(row.id in gone for row in held.values())
    with_text = {source for source, row in held.items() if row.content_id}
    lost = removed + sum(item.source in with_text and is_blank(item) for item in plan.changed)
    if 2 * lost > len(held) and (lost > _A_FEW or removed == len(held)):
        raise Conflict(
            f"This sync of {folder} would remove or empty {lost:,} of its {len(held):,} documents, "
            f"so nothing was changed. If that is right, {CONFIRM}; add --dry-run to list them."
        )


def _plan(
    folder: str, found: Scan, known: Mapping[str, Stored], tags: Sequence[str], parsing: Parsing
) -> SyncPlan:
    made = SyncPlan()
    gone: dict[str | None, list[Stored]] = defaultdict(list)
    for source, row in known.items():
        kept = source in found.files or source in found.foreign
        if row.sync_root and not kept and not lies_in(source, found.skipped):
            gone[row.latest.sha256].append(row)
    sizes = {rows[0].latest.size for rows in gone.values()}

    def marked(item: Submission, row: Stored | None) -> Submission:
        all_tags = sorted({*tags, *(row.newest.tags if row else ())}) if tags else None
        owner = row.sync_root if row and row.source == item.source else None
        return replace(item, tags=all_tags, sync_root=owner or folder)

    for source, item in found.files.items():
        if old := known.get(source):
            was = old.latest
            untouched = (source, item.stamp) == (old.source, old.stamp)
            same = untouched or (item.size == was.size and _hash(item) == was.sha256)
            if not same:
                made.changed.append(marked(item, old))
            elif _is_worth_another_try(old, parsing):
                made.changed.append(marked(item, old))
                made.retried.append(old)
            elif old.source != source:
                made.renamed.append((old, marked(item, old)))
            elif untouched and old.sync_root and set(tags) <= set(old.newest.tags):
                made.unchanged.append(old)
            else:
                made.touched.append(marked(item, old))
        elif item.size in sizes and (twins := gone[_hash(item)]):
            old = next((twin for twin in twins if twin.newest.name == item.name), twins[0])
            twins.remove(old)
            made.renamed.append((old, marked(item, old)))
        else:
            made.added.append(marked(item, None))
    made.removed.extend(row for rows in gone.values() for row in rows)
    return made


def _is_worth_another_try(row: Stored, parsing: Parsing) -> bool:
    if not row.latest.had_trouble:
        return False
    if row.latest.is_empty:
        return row.content_id is not None  # an earlier text still answers, and must stop
    reasons = (problem["reason"] for problem in row.latest.problems)
    return limits.raised([row.latest.error_message or "", *reasons], parsing)


def _hash(item: Submission) -> str:
    """Empty if the file cannot be read; submitting it will say why."""
    assert item.open
    with suppress(OSError), item.open() as file:
        return hashlib.file_digest(cast(io.FileIO, file), "sha256").hexdigest()
    return ""
