"""Create, list, change, delete and rebuild knowledge bases."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from eagle_rag.access import audit, keys
from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, kinds, sources
from eagle_rag.catalog.contents import DELETED
from eagle_rag.catalog.jobs import Follow, Job, Report
from eagle_rag.db import Exclusive
from eagle_rag.errors import BadRequest, Conflict
from eagle_rag.models.text_encoders import TextEncoders
from eagle_rag.records import Listing, Routing
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.queries import matching
from eagle_rag.tasks.state import NewJob
from eagle_rag.upkeep import rebuild
from eagle_rag.upkeep.reread import Rereading
from eagle_rag.validation import plain


@dataclass(frozen=True, slots=True)
class KnowledgeBase:
    name: str
    description: str = ""
    routing: Routing = "auto"
    documents: int = 0
    statuses: Mapping[str, int] = field(default_factory=dict)  # its documents, by status
    chunks: int = 0
    size: int = 0  # of its originals, in bytes
    model: str | None = None  # the text model that its searches use
    next_model: str | None = None  # the one that a rebuild is changing it to
    notice: str | None = None  # says so if the settings name another model, or its text is old
    created_at: float | None = None
    instructions: str = ""  # for a language model that answers from it


class KnowledgeBases:
    def __init__(
        self,
        ledger: Ledger,
        encoders: TextEncoders,
        rereading: Rereading,
        access: Access,
        follow: Follow,
        keyed: bool,
    ) -> None:
        """`keyed` says whether this is the namespace whose knowledge bases keys name."""
        self._ledger, self._db, self._encoders = ledger, ledger.db, encoders
        self._access, self._follow, self._keyed = access, follow, keyed
        self._rereading = rereading

    def list(self, *, limit: int | None = None, offset: int = 0) -> Listing[KnowledgeBase]:
        """In the order of their names."""
        names = self.names()
        return Listing(self._described(sorted(names)[offset:][:limit]), len(names))

    def names(self) -> set[str]:
        names = {base.name for base in bases.every(self._db, self._access)}
        return names | set(filter(self._access.allows, [bases.DEFAULT]))

    def versions(self, names: Sequence[str] | None) -> Sequence[tuple[int, int]]:
        """For a cache's key: it changes whenever their search results may."""
        return [(base.id, base.version) for base in bases.named(self._db, self._access, names)]

    def get(self, name: str) -> KnowledgeBase:
        found = self._described([name]) if self._access.allows(name) else ()
        if not found:
            raise bases.unknown(name)
        return found[0]

    def notice(self, name: str) -> str | None:
        """That of `get`, without the cost of its counts."""
        found = bases.find(self._db, self._access, name)
        return self._notice(found) if found else None

    def create(
        self, name: str, *, description: str = "", routing: Routing = "auto", instructions: str = ""
    ) -> KnowledgeBase:
        self._access.require("write", name)
        changes = _checked(description, routing, instructions)
        if name in {bases.DEFAULT, *self.names()}:
            raise Conflict(f"The knowledge base {name!r} exists already.")
        return self._changed(bases.ensure(self._db, self._access, name), changes)

    def update(
        self,
        name: str,
        *,
        description: str | None = None,
        routing: Routing | None = None,
        instructions: str | None = None,
    ) -> KnowledgeBase:
        """Replace what is given. A new routing applies to what is parsed from now on."""
        changes = _checked(description, routing, instructions)
        return self._changed(self._managed(name), changes)

    def delete(self, name: str, *, wait: bool = True, on_progress: Report | None = None) -> Job:
        """Hide it and its documents at once; the job purges them. `default` is left empty."""
        base = self._managed(name)
        with self._db.exclusive() as conn:
            self._record(conn, "deleted", base)
            bases.hide(conn, base.id)
            sources.forget_all(conn, base.id)
            rebuilds = matching(
                kinds.REBUILD, kinds.REREAD, kinds.REINDEX, kinds.SYNC, kb_id=base.id
            )
            self._ledger.abort(conn, rebuilds, DELETED, "Its knowledge base was deleted.")
            job_id = self._ledger.add_once(conn, NewJob(kinds.DELETE, base.id))
            changed = self._keyed and name != bases.DEFAULT and keys.forget_base(conn, name)
        if changed:
            time.sleep(keys.FRESH)
        return self._follow(job_id, wait, on_progress)

    def rebuild(
        self,
        name: str = bases.DEFAULT,
        *,
        reparse: bool = False,
        wait: bool = True,
        on_progress: Report | None = None,
    ) -> Job:
        """Index the stored chunks again, with the configured model. Searches go on meanwhile.

        With `reparse`, the originals are then parsed again too.
        """
        base, target = self._managed(name), self._encoders.record()
        job_id = rebuild.enqueue(self._ledger, base.id, target, reparse)
        return self._follow(job_id, wait, on_progress)

    def _changed(self, base: bases.Base, changes: Mapping[str, str]) -> KnowledgeBase:
        if changes:
            with self._db.exclusive() as conn:
                bases.update(conn, [base.id], **changes)
                if what := [
                    name for name, value in changes.items() if getattr(base, name) != value
                ]:
                    self._record(conn, "changed", base, {"what": what})
        return self.get(base.name)

    def _record(
        self, conn: Exclusive, action: audit.Action, base: bases.Base, detail: Any = None
    ) -> None:
        event = audit.Event(action, "knowledge_base", base.name, base.id, detail)
        audit.record(conn, self._access.caller, event)

    def _managed(self, name: str) -> bases.Base:
        """Only an admin may change, delete or rebuild one."""
        self._access.require("admin", name)
        found = bases.find(self._db, self._access, name)
        if not (found or name == bases.DEFAULT):
            raise bases.unknown(name)
        return found or bases.ensure(self._db, self._access, name)

    def _described(self, names: Sequence[str]) -> Sequence[KnowledgeBase]:
        rows = {base.name: base for base in bases.every(self._db, self._access)}
        found, configured = [rows[n] for n in names if n in rows], self._encoders.record()
        statuses, sizes = (
            bases.statuses(self._db, self._access, [base.id for base in found]),
            bases.sizes(self._db, self._access, found),
        )

        def described(row: bases.Base) -> KnowledgeBase:
            return KnowledgeBase(
                row.name,
                row.description,
                row.routing,
                statuses[row.id].total(),
                dict(statuses[row.id]),
                *sizes.get(row.id, (0, 0)),
                model=_model(row.encoder or configured),
                next_model=_model(row.next_encoder) if row.next_encoder else None,
                notice=self._notice(row),
                created_at=row.created_at,
                instructions=row.instructions,
            )

        unwritten = KnowledgeBase(bases.DEFAULT, model=_model(configured))
        kept = [name for name in names if name in rows or name == bases.DEFAULT]
        return [described(rows[name]) if name in rows else unwritten for name in kept]

    def _notice(self, base: bases.Base) -> str | None:
        counts = None if bases.hides_from(self._access, base) else self._rereading.notice(base)
        notices = (self._model_notice(base), counts)
        return " ".join(filter(None, notices)) or None

    def _model_notice(self, base: bases.Base) -> str | None:
        aim, configured = base.next_encoder or base.encoder, self._encoders.record()
        if not aim or aim == configured or self._encoders(aim) is self._encoders():
            return None
        varied = " with other options" if _model(aim) == _model(configured) else ""
        return (
            f"The settings name {_model(configured)}{varied}, but this knowledge base keeps its "
            "own model until `eagle-rag kb rebuild` changes it."
        )


def _model(record: Mapping[str, Any]) -> str:
    return f"{record['provider']}:{record['model']}"


def _checked(
    description: str | None, routing: str | None, instructions: str | None
) -> dict[str, str]:
    if routing not in (None, *get_args(Routing)):
        raise BadRequest(f"routing must be one of {', '.join(get_args(Routing))}.")
    if description:
        plain(description, "A description", 2000)
    if instructions:
        plain(" ".join(instructions.split("\n")), "The instructions", 8000)
    said = {"description": description, "routing": routing, "instructions": instructions}
    return {key: value for key, value in said.items() if value is not None}
