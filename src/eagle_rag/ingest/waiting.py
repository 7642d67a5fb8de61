"""Wait for submitted documents, whichever process works on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from eagle_rag.catalog import kinds
from eagle_rag.catalog.documents import Documents
from eagle_rag.catalog.in_work import InWork, in_work, parked
from eagle_rag.db import Database
from eagle_rag.ingest.pipeline import EMBED, FETCH, OCR, PARSE
from eagle_rag.records import Fault, Receipt, Wait
from eagle_rag.tasks import waiting
from eagle_rag.tasks.queries import matching
from eagle_rag.tasks.state import UNFINISHED


@dataclass(frozen=True, slots=True)
class Progress:
    """What is left to do for the documents that a call waits for."""

    documents: int
    unsearchable: int
    unread_bytes: int
    unread_scans: int
    unembedded: int  # chunks, of the text that was read so far
    retrying: str | None  # why a job waits before its next try


def settled(
    db: Database,
    documents: Documents,
    receipts: Sequence[Receipt],
    until: Wait,
    report: Callable[[Progress], None] | None = None,
    enough: Callable[[Progress], bool] | None = None,
) -> list[Receipt]:
    """The receipts as they are once the documents reach `until`, or only parked jobs remain."""
    ids = {r.document_id for r in receipts if r.document_id and r.status != "ready"}
    for _ in waiting.polls(db) if until != "none" else ():
        progress = _progress(rows := in_work(db, ids, unsearchable=until == "searchable"))
        if report:
            report(progress)
        if all(row.parked_on for row in rows) or (enough and enough(progress)):
            break
    outages = parked(db, ids) if until != "none" else {}
    if until == "complete" and not outages and not enough:
        wait_for_cleanup(db)  # replaced versions leave the disk
    current = documents.outcomes(list(ids))

    def refreshed(receipt: Receipt) -> Receipt:
        if receipt.document_id not in ids:
            return receipt
        if found := current.get(receipt.document_id):
            return replace(
                receipt,
                status=found.status,
                error=found.error,
                waiting_for=outages.get(receipt.document_id),
                # A URL turns out to be a duplicate only once it is fetched.
                dedup_hit=receipt.dedup_hit or found.job_id != receipt.job_id,
            )
        return replace(receipt, status="failed", error=Fault("deleted", "It was deleted."))

    return list(map(refreshed, receipts))


def wait_for_cleanup(db: Database) -> None:
    """Give the purges and relabellings that can run now the time to end."""
    waiting.wait_for(db, matching(*kinds.CLEANUP, states=UNFINISHED), patience=30)


def _progress(rows: Sequence[InWork]) -> Progress:
    rows = [row for row in rows if row.kind in kinds.READING]
    reading = [row for row in rows if row.step in (FETCH.name, PARSE.name)]
    embedding = [row for row in rows if row.step == EMBED.name]
    unembedded = {row.id: row.chunks - row.done for row in embedding}
    return Progress(
        documents=len({row.id for row in rows}),
        unsearchable=len({row.id for row in rows if not row.searchable}),
        unread_bytes=int(sum(row.size * (1 - row.done / (row.total or 1)) for row in reading)),
        unread_scans=sum(row.scans for row in rows if row.step == OCR.name),
        unembedded=sum(unembedded.values()),
        retrying=next((row.error_message for row in rows if row.later and row.error_message), None),
    )
