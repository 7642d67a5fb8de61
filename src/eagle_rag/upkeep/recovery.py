"""Tell whether an index was lost or damaged, and write it again from the database."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from eagle_rag import chunk_keys as keys
from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, chunks, inventory, kinds, notifications
from eagle_rag.db import Exclusive, facts
from eagle_rag.errors import Unavailable
from eagle_rag.ingest.indexer import Indexer
from eagle_rag.tasks import phases
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.state import More, NewJob
from eagle_rag.tasks.work import Work
from eagle_rag.telemetry import log
from eagle_rag.upkeep import walk

_FACT = "index:{}"  # of a namespace: its index's `identity`, or that it is `lost`
_SAMPLES = (("ready", False), ("searchable", False), ("partial", False), ("ready", True))


@dataclass
class _Notes(phases.Notes):
    identity: str | None = None


def enqueue(ledger: Ledger, conn: Exclusive, base: bases.Base, reset: bool = False) -> str:
    """Mark the base's index as lost, and queue its recovery."""
    facts.record(conn, _FACT.format(base.namespace), {"lost": True})
    return ledger.add_once(conn, NewJob(kinds.RECOVER, base.id, payload={"reset": reset}))


@dataclass(frozen=True, slots=True)
class Recovery:
    ledger: Ledger
    indexer: Indexer

    def is_lost(self, namespace: str, found: Sequence[bases.Base] | None = None) -> bool:
        """Whether the index is known to be incomplete, is another one, or fails a spot check."""
        db, indexes, fact = self.ledger.db, self.indexer.indexes, _FACT.format(namespace)
        if (known := facts.recall(db, fact)).get("lost"):
            return True

        def suspect() -> bool:
            try:
                if known.get("identity") not in (None, identity := indexes[namespace].identity()):
                    # Read again, as a recovery may just have ended.
                    return bool(facts.recall(db, fact).get("identity") != identity)
                return any(map(self._lacks_samples, found or bases.every(db, Access(namespace))))
            except Unavailable as error:
                if error.part != "index" or not indexes.embedded:
                    raise  # an outage, which passes
                return True

        return suspect() and suspect()  # the first look may have crossed a write

    def report_loss(self, namespace: str) -> None:
        """Start a recovery, once for each loss."""
        db, fact = self.ledger.db, _FACT.format(namespace)
        if facts.recall(db, fact).get("lost"):
            return
        with db.exclusive() as conn:
            if not facts.recall(conn, fact).get("lost"):
                enqueue(self.ledger, conn, bases.add(conn, namespace, bases.DEFAULT))
                news = "The index was lost or damaged. It is being written again from the database."
                notifications.add(conn, [("index_lost", news, None)])
                log.error("%s", news)

    def learn_identity(self, namespace: str, identity: str) -> None:
        db, fact = self.ledger.db, _FACT.format(namespace)
        if any(facts.recall(db, fact).values()):
            return
        with db.exclusive() as conn:
            if not any(facts.recall(conn, fact).values()):
                facts.record(conn, fact, {"identity": identity})

    def run(self, work: Work) -> None:
        namespace = bases.by_id(work.db, work.kb_id).namespace
        indexer, indexes = self.indexer, self.indexer.indexes
        index = indexes[namespace]

        def prepare(job: phases.Phase[_Notes]) -> None:
            if indexes.embedded:
                index.close()  # its writers may hold files that have gone
            if job.payload["reset"] or indexes.is_damaged(namespace):
                index.reset()

        def visit(pages: walk.Pages) -> None:
            if found := indexer.restorable(pages.base, pages.rows):
                indexer.fill(pages.base, pages.rows, found, work.check)

        def refill(job: phases.Phase[_Notes]) -> More | None:
            try:
                more = walk.walk(job, inventory.in_namespace(namespace), visit)
            except Unavailable:
                if not indexes.is_damaged(namespace):
                    raise
                index.reset()
                return More()
            before, job.notes.identity = job.notes.identity, index.identity()
            if before not in (None, job.notes.identity):
                return More()  # it was lost again
            if more is None:
                with work.commit() as conn:
                    facts.record(conn, _FACT.format(namespace), {"identity": job.notes.identity})
                    bases.update(conn, [base.id for base in bases.every(conn, Access(namespace))])
            return more

        phases.run(work, _Notes, prepare, refill)

    def _lacks_samples(self, base: bases.Base) -> bool:
        """Look for the first page of the oldest contents, and of the newest that is ready."""
        for status, newest in _SAMPLES:
            if sample := inventory.sample(self.ledger.db, base.id, status, newest):
                rows = chunks.whole_pages(self.ledger.db, *keys.span(sample), 1)
                found = self.indexer.restorable(replace(base, next_encoder=None), rows)
                if found.pages or found.labels or (status == "ready" and found):
                    return True
        return False
