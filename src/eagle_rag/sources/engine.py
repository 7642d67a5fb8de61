"""Open a source of the right kind, with what it may use, and run its sync."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from eagle_rag import disk, scratch
from eagle_rag.access import audit
from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, sources
from eagle_rag.catalog.holdings import Holdings
from eagle_rag.catalog.paths import prefix_of
from eagle_rag.catalog.sources import SourceRow
from eagle_rag.config import Settings
from eagle_rag.db import Database
from eagle_rag.errors import BadRequest, Conflict, EagleError, Fatal, Forbidden, Unavailable
from eagle_rag.ingest.sources import source_of
from eagle_rag.ingest.submit import Submitter
from eagle_rag.plugins import Plugins
from eagle_rag.sources import allowed, kinds, links
from eagle_rag.sources.changes import Report
from eagle_rag.sources.kind import Context, Copy, GaveUp, Source
from eagle_rag.sources.kinds.folder import Folder
from eagle_rag.sources.requests import Request
from eagle_rag.sources.run import Overtaken, Run
from eagle_rag.sources.sifting import Sifter
from eagle_rag.sources.web.pages import WebPages
from eagle_rag.tasks.state import Interrupted, LeaseLost
from eagle_rag.telemetry import log

Place = str | os.PathLike[str]
_TRIES = 3  # when another run began to write while this one listed


@dataclass(frozen=True, slots=True)
class Target:
    """A source that was named, and is not yet open."""

    kind: type[Source]
    place: str  # as it is saved: a folder's path keeps its links
    address: str
    access: Access
    kb_name: str
    request: Request


@dataclass(frozen=True, slots=True)
class Engine:
    settings: Settings
    db: Database
    plugins: Plugins
    pages: WebPages
    submitter: Callable[[Access], Submitter]

    def target(self, access: Access, place: Place, kb_name: str, request: Request) -> Target:
        """Check a request, and complete it with what was saved. No server is called."""
        request, kind = request.checked(access, kb_name), kinds.kind_of(place, self.plugins)
        if kind is Folder and request.is_remote:
            allowed.path_check(self.settings, self.db, access)(str(place))
        with closing(kind(str(place), self._context(access, Request()))) as source:
            address, place = source.address, source.place
        states = sources.of_base(self.db, bases.find(self.db, access, kb_name))
        rows = (states.get(address), *links.forerunners(states, source_of(place)).values())
        saved = next((row.saved for row in rows if row and row.saved), None)
        request = request.completed(saved, access, self.settings)
        for name in (request.options or {}).keys() - kind.options.keys():
            known = ", ".join(kind.options) or "none"
            raise BadRequest(f"This kind of source has no option {name!r}. It has: {known}.")
        return Target(kind, place, address, access, kb_name, request)

    def save(self, target: Target, due_in: float | None = None) -> SourceRow:
        """Remember its options and its schedule. The next run is `due_in` seconds, or as usual."""
        access, request = target.access, target.request
        saved = request.to_save(target.place, access, self.settings)
        base = bases.ensure(self.db, access, target.kb_name, request.create_kb)
        before = sources.of_base(self.db, base).get(target.address)
        require_open(self.db, access, base, before or SourceRow(address=target.address))
        every = (before and before.every) if request.every is None else request.every or None
        due = time.time() + (every if due_in is None else due_in) if every else None
        with self.db.exclusive() as conn:
            news = {"saved": saved, "every": every, "due_at": due, "synced": True}
            row = sources.record(conn, base, target.address, **news)
            action: audit.Action = "changed" if before and before.synced else "added"
            audit.record(conn, access.caller, audit.Event(action, "source", row.id, base.id))
        return row

    def run(
        self,
        target: Target,
        is_full: bool = True,
        halt: threading.Event | None = None,
        check: Callable[[], None] = lambda: None,
    ) -> Report:
        for _ in range(_TRIES - 1):
            if report := self._try(target, Report(is_full), halt, check, may_yield=True):
                return report
        return self._try(target, Report(is_full), halt, check, may_yield=False) or Report(is_full)

    def _try(
        self,
        target: Target,
        report: Report,
        halt: threading.Event | None,
        check: Callable[[], None],
        may_yield: bool,
    ) -> Report | None:
        access, request, address = target.access, target.request, target.address
        held = Holdings(self.db, access, bases.find(self.db, access, target.kb_name))
        before = sources.of_base(self.db, held.base).get(address) or SourceRow(address=address)
        if held.base:
            require_open(self.db, access, held.base, before)
        sifter = Sifter(address, request.ignore or (), before.memory.get("ignore_files", {}))
        submitter, lock = self.submitter(access), threading.Lock()

        def copy_of(item_id: str) -> Copy | None:
            for row in held.at([prefix_of(address) + item_id]).values():
                if row.stamp and row.latest.blob:
                    return Copy(row.stamp, partial(submitter.store.stream, row.latest.blob))
            return None

        def stored_ids() -> Iterator[str]:
            for some in held.managed(prefix := prefix_of(address), address):
                yield from (source.removeprefix(prefix) for source in some)

        with ExitStack() as stack:
            make = cache(lambda: stack.enter_context(scratch.folder(self.settings.home)))

            def folder() -> Path:
                with lock:
                    return make()

            context = replace(self._context(access, request), scratch=folder, check=check)
            context = replace(context, copy_of=copy_of, left_out=sifter.left_out)
            context = replace(context, stored_ids=stored_ids)
            context = replace(context, halt=halt or context.halt, secret=request.the_secret())
            source = stack.enter_context(closing(target.kind(target.place, context)))
            if isinstance(source, Folder):
                source.ignore = request.ignore or ()
                if request.is_remote:
                    source.check_link = allowed.path_check(self.settings, self.db, access)
            run = Run(source, sifter, request, held, target.kb_name, submitter, report)
            try:
                with _explained(address, context.secret):
                    run.run()
            except Overtaken:
                if run.has_written or not may_yield:
                    raise
                return None
            except (Conflict, GaveUp, Fatal) as error:
                run.note_failure(str(error))
                raise
        return report

    def _context(self, access: Access, request: Request) -> Context:
        return Context(
            self.settings,
            request.options or {},
            None,
            access.is_operator,
            scratch=Path,
            copy_of=lambda _: None,
            stored_ids=lambda: iter(()),
            left_out=lambda _: None,
            pages=self.pages,
            halt=threading.Event(),
            check=lambda: None,
        )


def require_open(db: Database, access: Access, base: bases.Base, row: SourceRow) -> None:
    if not sources.is_open_to(db, access, base, row):
        raise Forbidden("This source feeds documents that you cannot see.")


@contextmanager
def _explained(address: str, secret: str | None) -> Iterator[None]:
    """Name the source, and keep its secret out of whatever a library or a server said."""

    def masked(text: str) -> str:
        return text.replace(secret, "***") if secret and len(secret) > 3 else text

    try:
        yield
    except (Interrupted, LeaseLost, Unavailable):
        raise
    except GaveUp as error:
        said = masked(str(error)).rstrip(".")
        raise GaveUp(f"{address} cannot be reached: {said}. Nothing was deleted.") from None
    except EagleError as error:
        if masked(str(error)) == str(error):
            raise
        raise Conflict(masked(str(error))) from None
    except Exception as error:
        if full := disk.full_disk(error):
            raise full from None
        log.error("a sync failed", exc_info=error)
        said = masked(f"{type(error).__name__}: {error}").partition("\n")[0][:500].rstrip(".")
        raise Conflict(f"{address} could not be read ({said}). Nothing was deleted.") from None
