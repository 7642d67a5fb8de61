"""Write a knowledge base's index again from its chunks, and change its model on the way.

While `next_encoder` is set, new chunks enter both models' collections and this job fills in the
older ones. Searches use `encoder` until one transaction swaps them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from eagle_rag import terms
from eagle_rag.catalog import bases, contents, inventory, kinds, vectors, versions
from eagle_rag.db import Exclusive
from eagle_rag.errors import Fatal
from eagle_rag.ingest import embed
from eagle_rag.ingest.indexer import Indexer
from eagle_rag.storage import Store
from eagle_rag.tasks import phases
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.queries import find, matching
from eagle_rag.tasks.state import UNFINISHED, More, NewJob, TaskState
from eagle_rag.tasks.work import Work
from eagle_rag.upkeep import reparse, walk

_SUPERSEDED = "A later rebuild took its place."
SLICE = 50


@dataclass
class _Notes(phases.Notes):
    newest: int = -1  # the last content that was there before any was parsed again
    last: int = 0  # and the last one after that
    reparsed: bool = False


Phase = phases.Phase[_Notes]


def enqueue(ledger: Ledger, kb_id: int, encoder: Mapping[str, Any], reparse: bool) -> str:
    """Queue a rebuild, in place of any other that is under way."""
    asked = {"encoder": encoder, "reparse": reparse}
    with ledger.db.exclusive() as conn:
        for other in find(conn, matching(kinds.REBUILD, kb_id=kb_id, states=UNFINISHED)):
            if other.payload != asked:
                # One that aims at the same model hands its vectors on.
                code = "superseded" if other.payload["encoder"] == encoder else kinds.CANCELLED
                ledger.fail(conn, [other.job_id], code, _SUPERSEDED)
        return ledger.add_once(conn, NewJob(kinds.REBUILD, kb_id, payload=asked))


@dataclass(frozen=True, slots=True)
class Rebuild:
    ledger: Ledger
    indexer: Indexer
    store: Store
    grace: float  # seconds for which a search that chose the old model may still run

    def run(self, work: Work) -> None:
        phases.run(work, _Notes, self._rewrite, _note_newest, self._reparse, _await_parsing)

    def give_up(self, conn: Exclusive, job_ids: Sequence[str]) -> None:
        """End the change of model of a failed rebuild. Its vectors stay if it may be retried."""
        for job in find(conn, matching(job_ids=job_ids, state=TaskState.FAILED)):
            aim = bases.by_id(conn, job.kb_id).next_encoder
            if aim == job.payload["encoder"] and job.error_code != "superseded":
                bases.update(conn, [job.kb_id], next_encoder=None)
                if job.error_code in (kinds.CANCELLED, contents.DELETED):
                    self._drop(conn, job.kb_id, aim)

    def _drop(
        self, conn: Exclusive, kb_id: int, encoder: Mapping[str, Any] | None, wait: float = 0
    ) -> None:
        payload = {"model": self.indexer.spaces.encoders(encoder).identity}
        self.ledger.add_once(conn, NewJob(kinds.DROP_MODEL, kb_id, payload=payload, wait=wait))

    def _rewrite(self, job: Phase) -> More | None:
        indexer, target, check = self.indexer, job.payload["encoder"], job.work.check
        base, encoders = bases.by_id(indexer.db, job.work.kb_id), indexer.spaces.encoders
        changing = encoders(base.encoder).identity != encoders(target).identity
        if changing and base.next_encoder != target:  # also after a failure, which clears it
            return self._begin_change(job, base.id, target)

        def visit(pages: walk.Pages) -> vectors.Unsaved:
            aim = replace(base, encoder=target, next_encoder=None)  # the old model may be gone
            indexer.rewrite_terms(base, pages.rows)
            new = indexer.embed(aim, indexer.by_space(aim, pages.rows), check)
            if not changing:
                indexer.keep_encoder(base)
            indexer.mend(aim, pages.rows, check)  # pictures, and proof of the rest
            return new

        if more := walk.walk(job, inventory.in_base(base.id), visit, changing * embed.SLICE):
            return more
        with job.work.commit() as conn:
            bases.update(conn, [base.id], terms_version=terms.VERSION)
            if changing or base.encoder:
                bases.update(conn, [base.id], encoder=target, next_encoder=None)
                bases.free_if_empty(conn, [base.id])
                if changing:
                    self._drop(conn, base.id, base.encoder, self.grace)
        return None

    def _begin_change(self, job: Phase, kb_id: int, target: Mapping[str, Any]) -> More:
        db, encoder = job.work.db, self.indexer.spaces.encoders(target)
        if find(db, matching(kinds.REBUILD, kb_id=kb_id))[0].job_id != job.work.leases[0].job_id:
            raise Fatal("superseded", _SUPERSEDED)
        # Or the collection that is about to be filled might be dropped.
        drops = find(db, matching(kinds.DROP_MODEL, kb_id=kb_id, states=UNFINISHED))
        same = [drop.job_id for drop in drops if drop.payload["model"] == encoder.identity]
        if waiting := job.wait_for(matching(job_ids=same)):
            return waiting
        encoder.encode(["A test."])  # a model that fails must not hold up ingest
        with job.work.commit() as conn:
            bases.update(conn, [kb_id], next_encoder=target)
        return More()

    def _reparse(self, job: Phase) -> More | None:
        which = inventory.in_base(job.work.kb_id) & versions.IS_NEWEST & inventory.HAS_ORIGINAL
        which &= inventory.in_range((job.last.cursor or 0) + 1, job.notes.newest)
        if not job.payload["reparse"]:
            if (visual := self.indexer.spaces.visual) is None:
                return None
            which &= vectors.of_other_visual_model(visual.identity)
        found = contents.find(job.work.db, which, SLICE)
        total = job.last.total or inventory.count(job.work.db, which)
        for content in found:
            job.work.check()
            job.notes.reparsed = True
            reparse.parse_again(self.store, job.work, content)
        return More(found[-1].id, job.last.done + len(found), total) if found else None


def _note_newest(job: Phase) -> More | None:
    """In a slice of its own, or a repeated slice would parse its own new versions again."""
    if job.notes.newest >= 0:
        return None
    job.notes.newest = inventory.newest_id(job.work.db)
    return More()


def _await_parsing(job: Phase) -> More | None:
    db, kb_id, notes = job.work.db, job.work.kb_id, job.notes
    if not (job.payload["reparse"] or notes.reparsed):
        return None
    notes.last = notes.last or inventory.newest_id(db)  # later arrivals are not waited for
    made = range(notes.newest + 1, notes.last + 1)
    if waiting := job.wait_for(matching(*kinds.READING, kb_id=kb_id, content_ids=made)):
        return waiting
    left = inventory.not_reparsed(db, kb_id, notes.newest, job.payload["reparse"])
    notes.result = {"not_parsed": left}
    return None
