"""The Python API for sources: sync one, and list, run, pause and remove those that are known."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import unquote

from eagle_rag.access import audit
from eagle_rag.access import readers as rights
from eagle_rag.access.rights import Access, Role
from eagle_rag.catalog import bases, kinds, sources
from eagle_rag.catalog.documents import Documents
from eagle_rag.catalog.jobs import Follow, Job
from eagle_rag.catalog.sources import SourceRow
from eagle_rag.db import Exclusive
from eagle_rag.errors import Conflict, EagleError, Forbidden, NotFound
from eagle_rag.ingest import waiting
from eagle_rag.records import Listing, Wait
from eagle_rag.sources.changes import Change
from eagle_rag.sources.engine import Place
from eagle_rag.sources.folder.sieve import LeftOut
from eagle_rag.sources.requests import Request, may_change
from eagle_rag.sources.schedule import Scheduler
from eagle_rag.sources.survey import batched
from eagle_rag.tasks.queries import find, matching
from eagle_rag.tasks.state import UNFINISHED

State = Literal["new", "ok", "running", "failing", "stale", "paused"]


@dataclass(frozen=True, slots=True)
class Synced:
    folder: str  # or another source's address
    kb_name: str
    changes: Sequence[Change]  # an unchanged file is here only if it has an error
    unchanged: int
    dry_run: bool = False
    left_out: Sequence[LeftOut] = ()
    incomplete: str | None = None  # why nothing could be deleted
    source_id: str | None = None
    readers: Sequence[str] | None = None
    reshared: int = 0  # documents that got them in place of their own


@dataclass(frozen=True, slots=True)
class KnownSource:
    source_id: str
    address: str
    kb_name: str
    state: State
    files: int
    last_good_at: float | None
    error: str | None
    failed_at: float | None
    problems: Sequence[str]  # some of the items that its last run could not take
    readers: Sequence[str] | None
    every: float | None
    due_at: float | None
    job_id: str | None
    place: str  # as it was given: a site's may name the page or sitemap to begin at
    saved_by: str | None = None  # this and the rest only if it was saved
    secret: str | None = None  # where it is kept
    tags: Sequence[str] = ()
    ignore: Sequence[str] = ()
    options: Mapping[str, str] = field(default_factory=dict)
    link: str | None = None


class Sources:
    def __init__(
        self,
        scheduler: Scheduler,
        documents: Documents,
        access: Access,
        start_jobs: Callable[[], None],
        follow: Follow,
    ) -> None:
        self._scheduler, self._engine, self._db = scheduler, scheduler.engine, scheduler.ledger.db
        self._documents, self._access = documents, access
        self._start, self._follow = start_jobs, follow

    def sync(
        self,
        address: Place,
        *,
        kb_name: str = bases.DEFAULT,
        wait: Wait = "complete",
        on_progress: Callable[[waiting.Progress], None] | None = None,
        **said: Any,
    ) -> Synced:
        """Add, replace, rename and remove documents as the source's items were, in this process.

        It takes the fields of `Request`. With `save` or `every`, it is remembered, unless it
        fails before it stores anything.
        """
        target = self._engine.target(self._access, address, kb_name, Request(**said))
        request = target.request
        saves = (request.save or request.every is not None) and not request.dry_run
        if saves:  # so that a secret which cannot be stored is refused before the work
            request.to_save(target.place, self._access, self._engine.settings)
        if wait != "none" and not request.dry_run:
            self._start()
        try:
            report = self._engine.run(target)
        except EagleError:
            if saves and (row := self._row(kb_name, target.address)).id and not row.saved:
                self._engine.save(target)  # it is listed, so it must be possible to run it
            raise
        if saves:
            self._engine.save(target)
        receipts = report.receipts()
        if not request.dry_run:
            receipts = waiting.settled(self._db, self._documents, receipts, wait, on_progress)
        return Synced(
            target.address,
            kb_name,
            report.settled(receipts),
            report.counts["unchanged"],
            request.dry_run,
            report.left_out,
            report.incomplete,
            self._row(kb_name, target.address).id or None,
            report.readers,
            report.reshared,
        )

    def add(self, address: Place, *, kb_name: str = bases.DEFAULT, **said: Any) -> KnownSource:
        """Save a source, or change a saved one, and queue a job that runs it."""
        request = replace(Request(**said), save=True)
        target = self._engine.target(self._access, address, kb_name, request)
        row, readers = self._engine.save(target), target.request.readers
        with self._db.exclusive() as conn:
            if readers and (wanted := rights.stored(readers)) != row.readers:
                base = bases.by_id(conn, row.kb_id)
                sources.share(conn, self._access, base, row.address, wanted, to_all=True)
            self._stop_job(conn, row)
            self._scheduler.enqueue(
                conn, row, confirm=request.confirm, allow_empty=request.allow_empty
            )
        return self.get(row.id)

    def list(self, *, limit: int | None = None, offset: int = 0) -> Listing[KnownSource]:
        found = sources.shown_to(self._db, self._access)
        return Listing([self._known(*pair) for pair in found[offset:][:limit]], len(found))

    def get(self, source_id: str) -> KnownSource:
        """Here and below, an address will do for an id."""
        return self._known(*self._find(source_id))

    def run(
        self, source_id: str, *, confirm: bool = False, allow_empty: bool = False, wait: bool = True
    ) -> Job:
        """Run a saved source as a job, or join the one that is under way."""
        _, row = self._find(source_id, "write")
        if not row.saved:
            raise Conflict("This source was not saved. Sync it again, with --save or --every.")
        with self._db.exclusive() as conn:
            (row,) = sources.every(conn, id=row.id) or [row]
            job_id = self._scheduler.enqueue(conn, row, confirm=confirm, allow_empty=allow_empty)
        return self._follow(job_id, wait, None)

    def pause(self, source_id: str) -> KnownSource:
        """Stop its schedule and its job. Its documents stay."""
        return self._set_paused(source_id, True)

    def resume(self, source_id: str) -> KnownSource:
        return self._set_paused(source_id, False)

    def remove(self, source_id: str, *, delete_documents: bool = False) -> int:
        """Forget a source, and its secret. Returns how many documents it had."""
        base, row = self._find(source_id, "write")
        if row.saved and not (
            may_change(row.saved, self._access) or self._access.has("admin", base.name)
        ):
            raise Forbidden(
                "Someone else has saved this source. Only they, or an admin, may remove it."
            )
        with self._db.exclusive() as conn:
            self._stop_job(conn, row)
            sources.forget(conn, row)
            ids = sources.release(conn, row)
            audit.record(
                conn, self._access.caller, audit.Event("deleted", "source", row.id, base.id)
            )
        for some in batched(ids if delete_documents else (), 2000):
            self._documents.delete(some)
        return len(ids)

    def _row(self, kb_name: str, address: str) -> SourceRow:
        states = sources.of_base(self._db, bases.find(self._db, self._access, kb_name))
        return states.get(address, SourceRow())

    def _set_paused(self, source_id: str, paused: bool) -> KnownSource:
        base, row = self._find(source_id, "write")
        with self._db.exclusive() as conn:
            # From now on, so that a long pause does not count as staleness.
            saved = row.saved and {**row.saved, "at": time.time()}
            sources.amend(conn, row.id, paused=paused, saved=saved)
            if paused:
                self._stop_job(conn, row)
            what = {"what": ["paused" if paused else "resumed"]}
            audit.record(
                conn, self._access.caller, audit.Event("changed", "source", row.id, base.id, what)
            )
        return self.get(row.id)

    def _stop_job(self, conn: Exclusive, row: SourceRow) -> None:
        theirs = matching(job_id=row.job_id or "")
        self._scheduler.ledger.abort(
            conn, theirs, kinds.CANCELLED, "Its source was changed or removed."
        )

    def _find(self, given: str, role: Role = "read") -> tuple[bases.Base, SourceRow]:
        self._access.require(role)
        names = {given, given.rstrip("/"), os.path.realpath(given)} if "\0" not in given else set()
        shown = sources.shown_to(self._db, self._access)
        names |= set(map(unquote, names))
        found = [(base, row) for base, row in shown if given == row.id or row.address in names]
        if not found:
            raise NotFound("There is no such source. `eagle-rag sources list` shows them.")
        if found[1:]:
            raise Conflict("Several knowledge bases sync this address. Give the source's id.")
        self._access.require(role, found[0][0].name)
        return found[0]

    def _known(self, base: bases.Base, row: SourceRow) -> KnownSource:
        under_way = matching(job_id=row.job_id or "", states=UNFINISHED, parked_on=None)
        states: dict[State, object] = {
            "paused": row.paused,
            "failing": row.error,
            "stale": row.is_stale(time.time()),
            "running": row.job_id and find(self._db, under_way),
            "ok": row.last_good_at,
        }
        state: State = next((name for name, holds in states.items() if holds), "new")
        past = (row.files, row.last_good_at, row.error, row.failed_at, row.problems, row.readers)
        plan = (row.every, None if row.paused else row.due_at, row.job_id)
        place = row.saved["place"] if row.saved else row.address
        known = KnownSource(row.id, row.address, base.name, state, *past, *plan, place)
        if not (saved := row.saved):
            return known
        ways = {"secret": "stored", "secret_env": "in a variable", "secret_file": "in a file"}
        secret = next((said for way, said in ways.items() if saved[way]), None)
        given = {name: saved[name] for name in ("tags", "ignore", "options", "link") if saved[name]}
        return replace(known, saved_by=saved["by"]["name"], secret=secret, **given)
