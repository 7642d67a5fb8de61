"""Store the items that differ, a batch at a time, and report what became of each."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from eagle_rag.catalog import sources, versions
from eagle_rag.catalog.accept import receipt
from eagle_rag.catalog.bases import Base
from eagle_rag.catalog.holdings import Stored
from eagle_rag.catalog.paths import prefix_of
from eagle_rag.config.parsing import Parsing
from eagle_rag.ingest.submit import Submitter, checked
from eagle_rag.records import Fault, Receipt, Status, Submission
from eagle_rag.sources import limits
from eagle_rag.sources.fetching import Fetcher, sha256_of
from eagle_rag.sources.folder.sieve import LeftOut
from eagle_rag.sources.folder.walker import is_empty
from eagle_rag.sources.kind import Item
from eagle_rag.sources.survey import Surveyor

Action = Literal["added", "changed", "emptied", "renamed", "removed", "unchanged", "skipped"]
_PROBLEMS = 20


@dataclass(frozen=True, slots=True)
class Change:
    action: Action
    source: str
    document_id: str | None = None
    status: Status | None = None  # None in a dry run, and if it was emptied, removed or skipped
    error: Fault | None = None
    renamed_from: str | None = None
    waiting_for: str | None = None  # the outage that holds it up


@dataclass(slots=True)
class Report:
    """A job keeps only counts, so that its memory does not grow with a first import."""

    is_full: bool
    counts: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    changes: list[tuple[Change, Receipt | None]] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    incomplete: str | None = None  # why nothing could be deleted
    readers: Sequence[str] | None = None
    reshared: int = 0

    def add(self, change: Change, taken: Receipt | None = None) -> None:
        self.counts[change.action] += 1
        if (fault := change.error or (taken and taken.error)) and len(self.problems) < _PROBLEMS:
            self.problems.append(f"{change.source}: {fault.message}")
        if self.is_full:
            self.changes.append((change, taken))

    def receipts(self) -> list[Receipt]:
        return [taken for _, taken in self.changes if taken]

    def settled(self, receipts: Sequence[Receipt]) -> list[Change]:
        """The changes, given those receipts as they are now."""
        latest, changes = iter(receipts), []
        for change, taken in self.changes:
            now = next(latest) if taken else None
            if now is None:
                changes.append(change)
            elif is_empty(now.error) and change.action == "changed":
                changes.append(Change("emptied", now.source, now.document_id))
            elif is_empty(now.error):  # it had no text before either
                self.left_out.append(LeftOut(now.source, "empty"))
            elif change.action != "unchanged" or now.error or now.waiting_for:
                outcome = (now.status, now.error, change.renamed_from, now.waiting_for)
                changes.append(Change(change.action, now.source, now.document_id, *outcome))
        return changes


@dataclass(frozen=True, slots=True)
class Taker:
    surveyor: Surveyor
    fetcher: Fetcher
    submitter: Submitter
    report: Report
    claim: Callable[[], Base] | None  # raises if this run may not write; None in a dry run

    def take(self, items: Sequence[Item], renamed: Mapping[str, Stored]) -> None:
        if not items:
            return
        surveyor, base = self.surveyor, self.claim and self.claim()
        by_source = {prefix_of(surveyor.source.address) + item.id: item for item in items}
        known = surveyor.known(by_source) | {s: renamed[s] for s in by_source if s in renamed}
        parsing = surveyor.source.context.settings.parsing
        retried = {s for s, row in known.items() if _is_worth_another_try(row, parsing)}
        for source in known.keys() - retried:
            if self._is_as_stored(source, by_source[source], row := known[source]):
                self._note_unchanged(base, row)
                del by_source[source]
        if not base:
            for source, item in by_source.items():
                self._foresee(source, item, known.get(source), source in retried)
            return
        fetched = self.fetcher.submissions(wanted := [*by_source.values()])
        self._prepare({s: known[s] for s in by_source if s in known}, retried)
        marked = (self._marked(item, known.get(item.source or "")) for item in fetched)
        for taken in self.submitter.submit(base, checked(marked)):
            old = known.get(taken.source)
            is_same = old is not None and taken.job_id == old.latest.job_id
            self.report.add(
                _change(taken.source, old, is_same and taken.source not in retried), taken
            )
        self.fetcher.discard(wanted)

    def _is_as_stored(self, source: str, item: Item, old: Stored) -> bool:
        is_untouched = (source, item.version + self.surveyor.mark) == (old.source, old.stamp)
        return is_untouched and bool(old.sync_root) and {*self.surveyor.tags} <= {*old.newest.tags}

    def _note_unchanged(self, base: Base | None, row: Stored) -> None:
        if row.latest.is_empty:
            self.report.left_out.append(LeftOut(row.source, "empty"))
        if base and not row.latest.is_empty:
            self.report.add(Change("unchanged", row.source), receipt(base, row, row.latest, True))
        else:
            self.report.counts["unchanged"] += 1

    def _foresee(self, source: str, item: Item, old: Stored | None, is_retried: bool) -> None:
        is_same = False
        if old and not is_retried and item.size in (None, old.latest.size):
            is_same = sha256_of(*self.fetcher.submissions([item])) == old.latest.sha256
            self.fetcher.discard([item])
        change = _change(source, old, is_same)
        if change.action == "unchanged":
            self.report.counts["unchanged"] += 1
        elif change.action == "changed" and self.surveyor.source.is_blank(item):
            self.report.add(replace(change, action="emptied"))
        else:
            self.report.add(change)

    def _prepare(self, known: Mapping[str, Stored], retried: set[str]) -> None:
        db, access = self.surveyor.held.db, self.surveyor.held.access
        if moves := [(row, source) for source, row in known.items() if source != row.source]:
            sources.move(db, access, self.surveyor.source.address, moves)
        # A job that skipped a part has succeeded and cannot run again, so the bytes must seem new.
        if in_part := [known[s].latest_id for s in retried if known[s].latest.problems]:
            with db.exclusive() as conn:
                versions.forget_hashes(conn, in_part)

    def _marked(self, item: Submission, row: Stored | None) -> Submission:
        tags = self.surveyor.tags
        all_tags = sorted({*tags, *(row.newest.tags if row else ())}) if tags else None
        owner = row.sync_root if row and row.source == item.source else None
        return replace(item, tags=all_tags, sync_root=owner or self.surveyor.source.address)


def _change(source: str, old: Stored | None, is_same: bool) -> Change:
    if old is None:
        return Change("added", source)
    if is_same and old.source != source:
        return Change("renamed", source, old.id, renamed_from=old.source)
    return Change("unchanged" if is_same else "changed", source, old.id)


def _is_worth_another_try(row: Stored, parsing: Parsing) -> bool:
    if not row.latest.had_trouble:
        return False
    if row.latest.is_empty:
        return row.content_id is not None  # an earlier text still answers, and must stop
    reasons = (problem["reason"] for problem in row.latest.problems)
    return limits.raised([row.latest.error_message or "", *reasons], parsing)
