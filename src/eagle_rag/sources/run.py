"""One run of a sync, for any kind of source: list, compare, store, and last remove.

It keeps no plan. Each stored document has its item's version, so a run that was killed is simply
run again.
"""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from eagle_rag.access import audit
from eagle_rag.access import readers as rights
from eagle_rag.access.readers import Readers
from eagle_rag.catalog import bases, editing, sources
from eagle_rag.catalog.holdings import Holdings
from eagle_rag.catalog.paths import lies_in, prefix_of
from eagle_rag.catalog.sources import SourceRow
from eagle_rag.db import Exclusive
from eagle_rag.errors import BadRequest, Conflict
from eagle_rag.ingest.sources import source_of
from eagle_rag.ingest.submit import Submitter
from eagle_rag.sources import links, moved, removals
from eagle_rag.sources.changes import Change, Report, Taker
from eagle_rag.sources.fetching import Fetcher
from eagle_rag.sources.folder.sieve import LeftOut
from eagle_rag.sources.kind import Item, Missing, Source, Unread
from eagle_rag.sources.kinds.folder import Folder
from eagle_rag.sources.removals import Removals
from eagle_rag.sources.requests import Request
from eagle_rag.sources.sifting import Sifter
from eagle_rag.sources.survey import Survey, Surveyor, batched

_ITEMS, _BYTES = 250, 200_000_000  # in one batch
_UNLESS = "so nothing was changed. To remove its documents, sync with --allow-empty."


class Overtaken(Conflict):
    """Another run of the same source has begun to write."""


class Run:
    def __init__(
        self,
        source: Source,
        sifter: Sifter,
        request: Request,
        held: Holdings,
        kb_name: str,
        submitter: Submitter,
        report: Report,
    ) -> None:
        self._source, self._sifter, self._request, self._report = source, sifter, request, report
        self._db, self._access, self._kb_name, self._base = held.db, held.access, kb_name, held.base
        self._folder = source if isinstance(source, Folder) else None
        address, states = source.address, sources.of_base(held.db, held.base)
        self._before = states.get(address) or SourceRow(address=address)
        name = self._folder and source_of(self._folder.named)
        self._former = links.forerunners(states, name) if name else {}
        self._names = sorted({name, *self._before.names}) if name else []
        self._began, self.has_written = time.time(), False
        self._revision: str | None = None
        self._first_readers = self._had_readers()
        mark = f" {_digest(request.link)}" if request.link else ""
        theirs = links.as_if_moved(held, self._former, address)
        self._surveyor = Surveyor(source, held, request.tags or (), theirs, mark)
        self._fetcher = Fetcher(source, request.link, mark)
        claim = None if request.dry_run else self._claim
        self._taker = Taker(self._surveyor, self._fetcher, submitter, report, claim)
        self._ledger = submitter.ledger

    def run(self) -> None:
        request, address = self._request, self._source.address
        with closing((found := self._settled_survey()).differing):
            decided = removals.decide(found, self._surveyor, self._fetcher)
            held_back = len(decided.removed) if found.unread else 0
            decided = replace(decided, removed=[] if found.unread else decided.removed)
            if not request.confirm:
                outcome = "removed" if self._source.is_crawled else "changed"
                removals.refuse_mass_removal(address, found, decided, outcome)
            if self._folder and not (request.readers or self._had_readers()):
                files = (self._folder.at_hand(item) for item in found.differing)
                known = decided.renamed.keys() | self._surveyor.moved.keys()
                moved.refuse_to_open(
                    self._surveyor.held, (f for f in files if f.source not in known)
                )
            self._note_readers(found)
            self._report.counts["unchanged"] += found.unchanged
            self._report.left_out += found.left_out.values()
            wanted = (
                i for i in found.differing if not lies_in(prefix_of(address) + i.id, found.skipped)
            )
            for batch in _by_size(wanted):
                self._taker.take(batch, decided.renamed)
            self._remove(found, decided)
        for source, why in found.skipped.items():
            self._report.add(Change("skipped", source, error=why))
        if not request.dry_run:
            self._conclude(found, held_back)

    def note_failure(self, message: str) -> None:
        """A first run that fails leaves no record, as its address may be a slip of the hand."""
        rows = [row for row in self._former.values() if row.synced] or [self._before]
        for row in () if self._request.dry_run else rows:
            if row.id:
                with self._db.write() as conn:
                    sources.amend(conn, row.id, error=message, failed_at=self._began)

    def _settled_survey(self) -> Survey:
        """Look twice where it matters: a file may be growing, or away while an editor saves it."""
        began, first = time.time(), self._survey()
        settle = self._request.settle
        pause = min(first.newest + settle - began, settle)  # no longer, if a share's clock is ahead
        if self._source.is_crawled or (pause <= 0 and not removals.gone(first)):
            return first
        self._source.context.sleep(max(0, began + pause - time.time()))
        with closing(first.differing):
            return self._survey(first)

    def _survey(self, earlier: Survey | None = None) -> Survey:
        source, request = self._source, self._request
        take = partial(self._taker.take, renamed={}) if source.is_crawled else None
        found = source.context.patiently(
            lambda: self._surveyor.survey(self._listing(), earlier, take)
        )
        if self._folder:
            if not (self._folder.exists() or self._before.id or found.managed):
                raise BadRequest(f"There is no folder {source.address}.")
            self._folder.explain(found, request, self._before.memory.get("mounts", ()))
            return found
        if not (self._is_as_before() or source.is_crawled) and self._sifter.catch_up(
            source, not found.unread
        ):
            found.differing.close()
            return self._survey()
        lost = [
            *removals.keep_those_left_out(found, source.address, request, self._sifter.own_rules)
        ]
        if lost and not (found.files or found.left_out or found.unread):
            if not (request.allow_empty or request.confirm):
                raise Conflict(f"{source.address} is empty, {_UNLESS}")
            found.given_up.add(source.address)
        return found

    def _listing(self) -> Iterator[Item | Unread | LeftOut]:
        source, request = self._source, self._request
        if self._folder:
            yield from source.items()
            return
        try:
            self._revision = source.revision()
            yield from (
                self._stored_items() if self._is_as_before() else self._sifter.sift(source.items())
            )
        except Missing as error:
            if not (self._before.id and (request.allow_empty or request.confirm)):
                advice = f", {_UNLESS}" if self._before.files else "."
                raise Missing(str(error).rstrip(".") + advice) from None

    def _is_as_before(self) -> bool:
        """Whether the source, the options and the number of documents are all as they were."""
        known = self._before.memory.get("revision")
        return bool(self._revision and known) and known == self._fingerprint(self._managed())

    def _fingerprint(self, documents: int) -> str:
        request = self._request
        parsing = self._source.context.settings.parsing.model_dump(mode="json")
        said = [request.ignore, request.tags, request.link, request.options, parsing]
        return _digest([self._revision, documents, *said])

    def _managed(self) -> int:
        held = replace(self._surveyor.held, base=self._base)  # which this run may have made
        return held.count_managed(self._source.address)

    def _stored_items(self) -> Iterator[Item]:
        held, address, mark = self._surveyor.held, self._source.address, self._surveyor.mark
        for some in held.managed(prefix := prefix_of(address), address):
            stamps = held.stamps(some, ())
            if rest := [source for source in some if source not in stamps]:
                stamps |= {source: row.stamp or "" for source, row in held.at(rest).items()}
            for source, stamp in stamps.items():
                yield Item(source[len(prefix) :], stamp.removesuffix(mark))

    def _remove(self, found: Survey, decided: Removals) -> None:
        """Removals go last, so that bytes which only moved are still there to be shared."""
        for row in decided.removed:
            self._report.add(Change("removed", row.source, row.id))
        if self._request.dry_run:
            return
        for rows in batched(decided.removed, 2000):
            self._claim()
            editing.delete(self._ledger, self._access, [row.id for row in rows])
        # What stays of a link's former folder belongs to the new one.
        done = {row.id for row in (*decided.removed, *decided.renamed.values())}
        theirs = self._surveyor.moved.items()
        if rest := [
            (row, s)
            for s, row in theirs
            if row.sync_root and row.id not in done and s != row.source
        ]:
            self._claim()
            sources.move(self._db, self._access, self._source.address, rest)

    def _claim(self) -> bases.Base:
        """Become the source's one writer, or see that we still are."""
        request, address = self._request, self._source.address
        self._source.context.check()
        if not self._base:
            self._base = bases.ensure(self._db, self._access, self._kb_name, request.create_kb)
        with self._db.exclusive(self._base.id) as conn:
            row = sources.record(conn, self._base, address)
            is_anew = self._before.id not in ("", row.id)
            if row.run != self._before.run or is_anew:
                raise Overtaken(f"Another sync of {address} took over, or it was removed.")
            if not self.has_written:
                self._share(conn, self._base)
                if not row.synced:
                    event = audit.Event("added", "source", row.id, self._base.id)
                    audit.record(conn, self._access.caller, event)
                row = sources.record(conn, self._base, address, run=row.run + 1, synced=True)
        self._before, self.has_written = row, True
        return self._base

    def _share(self, conn: Exclusive, base: bases.Base) -> None:
        """When its readers change, all its documents get them. A link takes them along."""
        had, now = self._had_readers(), self._readers()
        if now != had or now != self._before.readers:
            sources.share(conn, self._access, base, self._source.address, now, to_all=now != had)

    def _had_readers(self) -> Readers:
        return next((r.readers for r in (self._before, *self._former.values()) if r.readers), None)

    def _readers(self) -> Readers:
        given = self._request.readers
        return self._had_readers() if given is None else rights.stored(given)

    def _note_readers(self, found: Survey) -> None:
        self._report.readers = self._readers()
        self._report.reshared = found.managed * (self._readers() != self._first_readers)

    def _conclude(self, found: Survey, held_back: int) -> None:
        base, problems = self._claim(), self._report.problems
        memory: dict[str, Any] = {"ignore_files": self._sifter.files}
        if self._folder:
            memory = {"mounts": self._folder.mounts}
        elif self._revision and not (found.skipped or problems):
            memory["revision"] = self._fingerprint(self._managed())
        news = {"files": found.files, "problems": problems, "memory": memory, "names": self._names}
        if found.unread:
            why = found.skipped[found.unread[0]].message
            waits = f" {held_back:,} documents that seem gone were kept." * bool(held_back)
            error = f"The listing is incomplete. {found.unread[0]}: {why}{waits}"
            news |= {"error": error, "failed_at": self._began}
            self._report.incomplete = error
        else:
            news |= {"error": None, "failed_at": None, "is_reported": False}
            news["last_good_at"] = self._began
        with self._db.exclusive() as conn:
            for old in self._former.values():
                sources.forget(conn, old)
                if old.saved and not self._before.saved:
                    news |= {
                        name: getattr(old, name) for name in ("saved", "every", "paused", "due_at")
                    }
            row = sources.record(conn, base, self._source.address, **news)
            if self._folder and not (self._folder.exists() or row.saved):
                sources.forget(conn, row)


def _by_size(items: Iterable[Item]) -> Iterator[list[Item]]:
    """The first batches are small, so that the first documents come soon."""
    batch, size, most = [], 0, 16
    for item in items:
        batch.append(item)
        size += item.size or 0
        if len(batch) >= most or size > _BYTES:
            yield batch
            batch, size, most = [], 0, min(4 * most, _ITEMS)
    yield batch


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
