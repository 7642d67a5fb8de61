"""Keep a knowledge base in sync with a folder.

The scan runs in the calling process, as workers may not see the folder. What it finds becomes
ordinary jobs, and a sync that was killed is simply run again.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from eagle_rag.access import readers as rights
from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, folders, versions
from eagle_rag.catalog.accept import receipt
from eagle_rag.catalog.documents import Documents
from eagle_rag.catalog.facets import checked_tags
from eagle_rag.catalog.folders import SyncedFolder, SyncState
from eagle_rag.catalog.holdings import Holdings, Stored
from eagle_rag.config import Settings
from eagle_rag.errors import BadRequest, Conflict, EagleError, Forbidden, Unavailable
from eagle_rag.ingest import waiting
from eagle_rag.ingest.sources import prefix_of, source_of
from eagle_rag.ingest.submit import Submitter, checked
from eagle_rag.records import Fault, Receipt, Status
from eagle_rag.sources import allowed, changes, links, preview
from eagle_rag.sources.folder import watching
from eagle_rag.sources.folder.scan import Folder, Scan
from eagle_rag.sources.folder.sieve import LeftOut
from eagle_rag.sources.folder.walker import Check, is_blank, is_empty
from eagle_rag.sources.gathering import Gathered, gather

Action = Literal["added", "changed", "emptied", "renamed", "removed", "unchanged", "skipped"]


@dataclass(frozen=True, slots=True)
class Change:
    action: Action
    source: str
    document_id: str | None = None
    status: Status | None = None  # None in a dry run, and if it was emptied, removed or skipped
    error: Fault | None = None
    renamed_from: str | None = None
    waiting_for: str | None = None  # the outage that holds it up


@dataclass(frozen=True, slots=True)
class Synced:
    folder: str
    kb_name: str
    changes: Sequence[Change]  # an unchanged file is here only if it has an error
    unchanged: int
    dry_run: bool = False
    left_out: Sequence[LeftOut] = ()


class Folders:
    def __init__(
        self,
        settings: Settings,
        submitter: Submitter,
        documents: Documents,
        access: Access,
        start_jobs: Callable[[], None],
    ) -> None:
        self._settings, self._submitter, self._documents = settings, submitter, documents
        self._db, self._access, self._start = submitter.ledger.db, access, start_jobs

    def list(self) -> Sequence[SyncedFolder]:
        return folders.last_syncs(self._db, self._access)

    def path_check(self) -> Callable[[str], Path]:
        """For remote callers: resolves the paths on the server that they name, or refuses them."""
        return allowed.path_check(self._settings, self._db, self._access)

    def gather(
        self, *places: str | os.PathLike[str], kb_name: str, remote: bool = False
    ) -> Gathered:
        """What these files, folders and URLs hold. A `remote` caller's must be allowed paths."""
        home, held = self._settings.home, self._held(kb_name)
        if not remote:
            return gather(places, home, held)
        paths = [Path(place).absolute() for place in places]  # so that none is read as a URL
        found = gather(paths, home, held, self.path_check())
        for item in found.items:  # one link to a path that is refused refuses them all
            if item.fault and item.fault.code == Forbidden.code:
                raise Forbidden(item.fault.message)
        return found

    def preview(
        self, paths: Mapping[str, int | None], ignore_files: Mapping[str, bytes], kb_name: str
    ) -> Sequence[LeftOut]:
        """What a walk would leave out of a folder that is on the caller's machine."""
        return preview.left_out(self._held(kb_name), paths, ignore_files)

    def follow(self, base: bases.Base, routes: Sequence[links.Route]) -> None:
        """Let a repointed link take its documents along, so that its new files replace them."""
        self._access.require("write", base.name)
        for route in routes:
            links.follow(self._db, self._access, base, route)

    def sync(
        self,
        path: str | os.PathLike[str],
        *,
        kb_name: str = bases.DEFAULT,
        ignore: Sequence[str] = (),
        tags: Sequence[str] = (),
        readers: Sequence[str] | None = None,
        dry_run: bool = False,
        allow_empty: bool = False,
        confirm: bool = False,
        create_kb: bool = True,
        settle: float = 1,
        check_link: Check | None = None,
        wait: waiting.Wait = "complete",
        on_progress: Callable[[waiting.Progress], None] | None = None,
    ) -> Synced:
        """Add, replace, rename and remove documents, as the folder's files were.

        A file is taken once it has not changed for `settle` seconds. A folder that is missing or
        empty is refused, unless `allow_empty` confirms that its documents are to go. `confirm`
        allows every removal that needs confirming: of most of the documents, of an unmounted
        share's, and of ignored files'. `check_link` may raise Forbidden for a path, which is then
        not read. `readers` are remembered, and when they change, all its documents get them.
        """
        self._access.require("write", kb_name)
        wanted = None if readers is None else rights.stored(rights.checked(readers))
        rights.require_among(self._access, kb_name, wanted)
        if isinstance(ignore, str):
            raise BadRequest("ignore must be a list of patterns.")
        named, began, settings = links.as_named(path), time.time(), self._settings
        root, home = Path(os.path.realpath(named)), settings.home.resolve()
        folder = Folder(root, home, ignore, check_link, allow_empty, confirm)
        base = (held := self._held(kb_name)).base
        past = _recall(held, folder.name, named)
        known, before = past.documents, replace(past.state or SyncState(), synced=True)
        if base and not folders.is_open_to(self._db, self._access, base, folder.name, before):
            raise Forbidden("This folder feeds documents that you cannot see.")
        there = os.path.isdir(root)  # noqa: PTH112 (Path.is_dir may raise)
        if not (there or past.state or any(row.sync_root for row in known.values())):
            raise BadRequest(f"There is no folder {folder.name}.")
        look = partial(folder.scan, known, before.mounts)
        try:
            found, plan = changes.settled_plan(
                folder.name, look, known, checked_tags(tags), settle, settings.parsing
            )
            if not confirm:
                changes.refuse_mass_removal(folder.name, found, plan, known)
        except Conflict as error:
            if base and not dry_run:
                synced = {name: s for name, s in past.forerunners.items() if s.synced}
                failed = (synced or {folder.name: before}).items()
                states = {name: replace(s, error=str(error), failed_at=began) for name, s in failed}
                folders.record(self._db, base, states)
            raise
        rows = [Change("removed", row.source, row.id) for row in plan.removed]
        rows += [Change("skipped", source, error=why) for source, why in found.skipped.items()]
        same, left_out = len(plan.unchanged) + len(plan.touched), _left_out(found, plan)
        if dry_run:
            foreseen = [*_foreseen(plan, known), *rows]
            return Synced(folder.name, kb_name, foreseen, same, True, left_out)

        base = base or bases.ensure(self._db, self._access, kb_name, create_kb)
        if wait != "none":
            self._start()
        self._move(folder.name, plan, known)
        had = next(filter(None, (s.readers for s in (before, *past.forerunners.values()))), None)
        if (kept := had if readers is None else wanted) != before.readers or kept != had:
            folders.share(self._db, self._access, base, folder.name, kept, to_all=kept != had)
        receipts = self._apply(base, plan)
        names = sorted({source_of(named), *before.names})
        state = SyncState(len(found.files), began, found.mounts, names) if there else None
        folders.record(self._db, base, dict.fromkeys(past.forerunners) | {folder.name: state})
        receipts = waiting.settled(self._db, self._documents, receipts, wait, on_progress)
        done = [*_made(plan, receipts), *rows]
        textless = {r.source for r in receipts if is_empty(r.error)} - {c.source for c in done}
        left_out += [LeftOut(source, "empty") for source in sorted(textless)]
        return Synced(folder.name, kb_name, done, same, False, left_out)

    def watch(
        self,
        path: str | os.PathLike[str],
        *,
        kb_name: str = bases.DEFAULT,
        rescan: float = 300,
        stop: threading.Event | None = None,
        **options: Any,
    ) -> Iterator[Synced | EagleError]:
        """Sync now, after each change, and every `rescan` seconds, as shares miss events.

        Takes the options of `sync`, but for `confirm`. A folder or a server that is away, or a
        removal that needs confirming, yields its error. Once the knowledge base is deleted, the
        watch raises NotFound.
        """
        if options.get("confirm"):
            raise BadRequest("A watch cannot confirm removals that nobody has seen. Sync once.")
        named, home = links.as_named(path), self._settings.home.resolve()
        options.setdefault("wait", "none")
        self._start()
        base = None
        for _ in watching.occasions(named, home, rescan, stop or threading.Event()):
            try:
                if base := base or bases.find(self._db, self._access, kb_name):
                    bases.require_alive(self._db, base)  # by its id: a new one may have its name
                    options["create_kb"] = False
                done = self.sync(named, kb_name=kb_name, **options)
                base = base or bases.find(self._db, self._access, kb_name)
                options["create_kb"] = False
                yield done
            except (Conflict, Unavailable) as error:
                yield error

    def _held(self, kb_name: str) -> Holdings:
        return Holdings(self._db, self._access, bases.find(self._db, self._access, kb_name))

    def _move(self, folder: str, plan: changes.SyncPlan, known: Mapping[str, Stored]) -> None:
        """Give documents their new paths: a renamed file's, or that in a link's new folder."""
        arriving = {item.source for item in plan.arriving}
        ours = {s: row for s, row in known.items() if row.sync_root or s in arriving}
        moves = {row.id: (row, s) for s, row in ours.items() if s != row.source}
        moves |= {old.id: (old, item.source or "") for old, item in plan.renamed}
        for row in plan.removed:
            moves.pop(row.id, None)
        if moves:
            folders.move(self._db, self._access, folder, moves.values())

    def _apply(self, base: bases.Base, plan: changes.SyncPlan) -> Sequence[Receipt]:
        """Removals go last, so that bytes which only moved are still there to be shared."""
        # A job that skipped a part has succeeded and cannot run again, so the bytes must seem new.
        if in_part := [row.latest_id for row in plan.retried if row.latest.problems]:
            with self._db.exclusive() as conn:
                versions.forget_hashes(conn, in_part)
        taken = self._submitter.submit(base, checked([*plan.arriving, *plan.touched]))
        if plan.removed:
            self._documents.delete([row.id for row in plan.removed])
        unready = (row for row in plan.unchanged if row.latest.status != "ready")
        return taken + [receipt(base, r, r.latest, True) for r in unready if not r.latest.is_empty]


@dataclass(frozen=True, slots=True)
class _Past:
    """What earlier syncs left."""

    documents: dict[str, Stored]  # by the source that each has, or will have, in this folder
    state: SyncState | None
    forerunners: dict[str, SyncState]  # the folders to which the same path led


def _recall(held: Holdings, folder: str, named: Path) -> _Past:
    states = folders.states_of(held.db, held.base.id) if held.base else {}
    known = held.under(prefix_of(folder))
    for old in (forerunners := links.forerunners(states, source_of(named))):
        known |= changes.as_if_moved(links.from_disk(held, old), old, folder, known)
    return _Past(known, states.get(folder), forerunners)


def _made(plan: changes.SyncPlan, receipts: Sequence[Receipt]) -> Iterator[Change]:
    actions: dict[str | None, Action] = {item.source: "added" for item in plan.added}
    actions |= {item.source: "changed" for item in plan.changed}
    actions |= {item.source: "renamed" for _, item in plan.renamed}
    origins = {item.source: old.source for old, item in plan.renamed}
    for r in receipts:
        action = actions.get(r.source, "unchanged")
        if is_empty(r.error):
            if action == "changed":  # any other had no text before, and counts as left out
                yield Change("emptied", r.source, r.document_id)
        elif action != "unchanged" or r.error or r.waiting_for:
            outcome = (r.status, r.error, origins.get(r.source), r.waiting_for)
            yield Change(action, r.source, r.document_id, *outcome)


def _left_out(found: Scan, plan: changes.SyncPlan) -> list[LeftOut]:
    emptied = [LeftOut(row.source, "empty") for row in plan.unchanged if row.latest.is_empty]
    return [*found.left_out.values(), *emptied]


def _foreseen(plan: changes.SyncPlan, known: dict[str, Stored]) -> Iterator[Change]:
    for item in plan.added:
        yield Change("added", item.source or "")
    for item in plan.changed:
        action: Action = "emptied" if is_blank(item) else "changed"
        yield Change(action, item.source or "", known[item.source or ""].id)
    for old, item in plan.renamed:
        yield Change("renamed", item.source or "", old.id, renamed_from=old.source)
