"""Keep a knowledge base like a folder.

The scan runs in the calling process, as workers may not see the folder. What it finds becomes
ordinary jobs, and a sync that was killed is simply run again.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from eagle_rag.catalog import bases
from eagle_rag.catalog.contents import relabel
from eagle_rag.catalog.documents import Documents
from eagle_rag.catalog.facets import checked_tags
from eagle_rag.db import AnyRow, Database, schema
from eagle_rag.db.schema import documents
from eagle_rag.errors import BadRequest, Conflict, EagleError, Unavailable
from eagle_rag.ingest import waiting
from eagle_rag.ingest.sources import Submission
from eagle_rag.ingest.submit import submit
from eagle_rag.kb import changes, facts, phases, watching
from eagle_rag.kb.folder import Folder
from eagle_rag.records import Fault, Receipt, Status

Action = Literal["added", "changed", "renamed", "removed", "unchanged", "skipped"]


@dataclass(frozen=True, slots=True)
class Change:
    action: Action
    source: str
    document_id: str | None = None
    status: Status | None = None  # None in a dry run, and for what was removed or skipped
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


@dataclass(frozen=True, slots=True)
class SyncedFolder:
    kb_name: str
    folder: str
    files: int = 0
    last_good_at: float | None = None
    error: str | None = None  # why the last sync did nothing
    failed_at: float | None = None


def last_syncs(db: Database, access: bases.Access) -> list[SyncedFolder]:
    with db.read() as conn:
        names = {str(base.id): base.name for base in bases.every(conn, access)}
        rows = conn.execute(schema.facts.select().where(facts.of_syncs()).order_by("name")).all()
    found = []
    for row in rows:
        _, kb_id, path = row.name.split(":", 2)
        if kb_id in names:
            row.value.pop("mounts", None)
            found.append(SyncedFolder(names[kb_id], path, **row.value))
    return found


class Folders(phases.Caller):
    def list(self) -> Sequence[SyncedFolder]:
        return last_syncs(self._db, self._access)

    def sync(
        self,
        path: str | os.PathLike[str],
        *,
        kb_name: str = bases.DEFAULT,
        ignore: Sequence[str] = (),
        tags: Sequence[str] = (),
        dry_run: bool = False,
        allow_empty: bool = False,
        settle: float = 1,
        check_link: Callable[[str], object] | None = None,
        wait: waiting.Wait = "complete",
        on_progress: Callable[[waiting.Progress], None] | None = None,
    ) -> Synced:
        """Add, replace, rename and remove documents, as the folder's files were.

        A file is taken once it has not changed for `settle` seconds. A folder that is missing or
        empty is refused, unless `allow_empty` confirms that its documents are to go. `check_link`
        may raise Forbidden for a path, which is then not read.
        """
        if isinstance(ignore, str):
            raise BadRequest("ignore must be a list of patterns.")
        root, began = Path(path).expanduser().resolve(), time.time()
        folder = Folder(root, self._parts.settings.home.resolve(), ignore, check_link)
        with self._db.read() as conn:
            base = next((b for b in bases.every(conn, self._access) if b.name == kb_name), None)
            known = changes.documents_under(conn, base.id, folder.name) if base else {}
            before = facts.recall(conn, _fact(base, folder)) if base else {}
        synced = {row.sync_root for row in known.values() if row.sync_root}
        there = os.path.isdir(root)  # noqa: PTH112 (Path.is_dir may raise)
        if not (there or synced or before):
            raise BadRequest(f"There is no folder {folder.name}.")
        expected = {folder.name, *synced, *before.get("mounts", ())}
        look = partial(folder.scan, expected if synced and not allow_empty else ())
        try:
            found, plan = changes.settled_plan(folder.name, look, known, checked_tags(tags), settle)
        except Conflict as error:
            if base and not dry_run:
                self._note(base, folder, before | {"error": str(error), "failed_at": began})
            raise
        rows = [Change("removed", row.source, row.id) for row in plan.removed]
        rows += [Change("skipped", source, error=why) for source, why in found.skipped.items()]
        same = len(plan.unchanged) + len(plan.touched)
        if dry_run:
            return Synced(folder.name, kb_name, [*_foreseen(plan, known), *rows], same, True)

        base = base or bases.ensure(self._db, self._access, kb_name)
        if wait != "none":
            self._start()
        taken = self._apply(base, plan)
        state = {"files": len(found.files), "last_good_at": began, "mounts": folder.mounts(found)}
        self._note(base, folder, state if there else None)
        return Synced(folder.name, kb_name, [*self._settled(taken, wait, on_progress), *rows], same)

    def watch(
        self,
        path: str | os.PathLike[str],
        *,
        rescan: float = 300,
        stop: threading.Event | None = None,
        **options: Any,
    ) -> Iterator[Synced | EagleError]:
        """Sync now, after each change, and every `rescan` seconds, as shares miss events.

        Takes the options of `sync`. A folder or a server that is away yields its error.
        """
        root, home = Path(path).expanduser().resolve(), self._parts.settings.home.resolve()
        options.setdefault("wait", "none")
        self._start()
        for _ in watching.occasions(root, home, rescan, stop or threading.Event()):
            try:
                yield self.sync(root, **options)
            except (Conflict, Unavailable) as error:
                yield error

    def _apply(self, base: bases.Base, plan: changes.Plan) -> Sequence[Change]:
        """Removals go last, so that bytes which only moved are still there to be shared."""
        if plan.renamed:
            with self._db.write(exclusive=True) as conn:
                moved = [_rename(conn, base, old, item) for old, item in plan.renamed]
                relabel(self._parts.ledger, conn, {item for item in moved if item})
                bases.touch(conn, {base.id})
        actions: dict[str | None, Action] = {item.source: "added" for item in plan.added}
        actions |= {item.source: "changed" for item in plan.changed}
        actions |= {item.source: "renamed" for _, item in plan.renamed}
        origins = {item.source: old.source for old, item in plan.renamed}

        def change(receipt: Receipt) -> Change:
            action, origin = actions.get(receipt.source, "unchanged"), origins.get(receipt.source)
            said = (receipt.document_id, receipt.status, receipt.error)
            return Change(action, receipt.source, *said, origin)

        taken = [change(r) for r in submit(self._parts, base, [*plan.arriving, *plan.touched])]
        if plan.removed:
            Documents(self._parts, self._access).delete([row.id for row in plan.removed])
        unready = [row for row in plan.unchanged if row.status != "ready"]
        return taken + [Change("unchanged", row.source, row.id, row.status) for row in unready]

    def _settled(
        self,
        taken: Sequence[Change],
        wait: waiting.Wait,
        report: Callable[[waiting.Progress], None] | None,
    ) -> Iterator[Change]:
        ids = {item.document_id for item in taken if item.document_id and item.status != "ready"}
        parked = waiting.wait_for(self._db, ids, wait, report)
        if wait == "complete" and not parked:
            waiting.wait_for_chores(self._db)
        current = {d.document_id: d for d in Documents(self._parts, self._access).several([*ids])}
        for item in taken:
            if now := current.get(item.document_id or ""):
                outage = parked.get(now.document_id)
                item = replace(item, status=now.status, error=now.error, waiting_for=outage)
            if item.action != "unchanged" or item.error or item.waiting_for:
                yield item

    def _note(self, base: bases.Base, folder: Folder, state: dict[str, Any] | None) -> None:
        with self._db.write() as conn:
            if state is None:
                conn.execute(schema.facts.delete().filter_by(name=_fact(base, folder)))
            else:
                facts.record(conn, _fact(base, folder), state)


def _fact(base: bases.Base, folder: Folder) -> str:
    return f"sync:{base.id}:{folder.name}"


def _foreseen(plan: changes.Plan, known: dict[str, AnyRow]) -> Iterator[Change]:
    for item in plan.added:
        yield Change("added", item.source or "")
    for item in plan.changed:
        yield Change("changed", item.source or "", known[item.source or ""].id)
    for old, item in plan.renamed:
        yield Change("renamed", item.source or "", old.id, renamed_from=old.source)


def _rename(conn: sa.Connection, base: bases.Base, old: AnyRow, item: Submission) -> int | None:
    """Move a document to its new path. Returns the content that serves under a new name."""
    other = documents.alias()
    taken = sa.exists().where(other.c.kb_id == base.id, other.c.source == item.source)
    move = documents.update().filter_by(id=old.id, source=old.source).where(~taken)
    move = move.values(source=item.source, name=item.name, stamp=None)
    content_id = conn.scalar(move.returning(documents.c.content_id))
    return content_id if item.name != old.name else None
