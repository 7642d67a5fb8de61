"""Every step of an ingest, and every transition.

    ingest job:   [fetch] → parse → [keep_ocr] → embed → verify
                                               └ starts, for a file with scans or pictures:
    visual job:                                  ocr → embed → tiles → verify

`fetch` runs for a URL, and `keep_ocr` where a file with scans replaces another. A step repeats
until its last slice. One that fails is retried, parked or given up, as `tasks.failure` decides.
Whenever a job ends or is revived, its content's status is settled.
"""

from collections.abc import Sequence
from functools import partial

from eagle_rag.catalog import bases, contents, kinds, status, versions
from eagle_rag.db import Connection, Exclusive
from eagle_rag.ingest import cleanup, embed, fetch, keep_ocr, ocr, parse, tiles, verify
from eagle_rag.ingest.fetch import Web
from eagle_rag.ingest.indexer import Indexer
from eagle_rag.ingest.originals import Originals
from eagle_rag.parsing.knowhere.errors import FAILED
from eagle_rag.parsing.tiles import has_figures
from eagle_rag.tasks.queries import matching
from eagle_rag.tasks.state import QUEUES, JobType, Lease, NewJob, Step, TaskState
from eagle_rag.tasks.work import Executor, Transition

_BATCH = 400_000  # bytes of small files that make one batch
ROUTER_QUEUE, KNOWHERE_QUEUE, PIXELRAG_QUEUE = QUEUES
_READING, _EMBEDDING, _INDEXING = TaskState.RENDERING, TaskState.EMBEDDING, TaskState.INDEXING
_Local = partial(Step, keeps_to_its_base=True)

# The names are stored in jobs' rows, and so cannot change. Parsing is far cheaper than OCR or
# embedding, so it has the shortest delay, and makes the whole corpus searchable first.
# "knowhere" means work on text and "pixelrag" work on pictures, whether or not either is in use.
FETCH = _Local("eagle_rag.tasks.ingest_router", ROUTER_QUEUE, _READING, 0, _BATCH)
PARSE = _Local("eagle_rag.tasks.knowhere_parse", KNOWHERE_QUEUE, _READING, 0, _BATCH)
KEEP_OCR = _Local("eagle_rag.tasks.keep_ocr", KNOWHERE_QUEUE, _READING)
OCR = _Local("eagle_rag.tasks.pixelrag_build", PIXELRAG_QUEUE, _READING, 300)
EMBED = _Local("eagle_rag.tasks.embed_text", KNOWHERE_QUEUE, _EMBEDDING, 600, _BATCH)
TILES = _Local("eagle_rag.tasks.knowhere_visual_chunks", PIXELRAG_QUEUE, _EMBEDDING, 900)
VERIFY = _Local("eagle_rag.tasks.verify_index", KNOWHERE_QUEUE, _INDEXING, 590, _BATCH)
# Jobs of one step, after a deletion or a change of name. A purge deletes shared vectors.
PURGE = Step("eagle_rag.tasks.purge", ROUTER_QUEUE, _INDEXING, -60, _BATCH)
LABEL = _Local("eagle_rag.tasks.label", ROUTER_QUEUE, _INDEXING, 0, _BATCH)


def install(executor: Executor, originals: Originals, indexer: Indexer, web: Web) -> None:
    ledger = executor.ledger

    def go_to(step: Step) -> Transition:
        return lambda conn, leases: ledger.advance(conn, leases, step)

    def first_of_ingest(job: NewJob) -> Step:
        return FETCH if "url" in job.payload else PARSE

    def wants_tiles(conn: Connection, lease: Lease) -> bool:
        return bool(indexer.spaces.visual) and bases.by_id(conn, lease.kb_id).routing != "text"

    def after_parse(conn: Connection, leases: Sequence[Lease]) -> None:
        scanned = contents.with_unread_pages(conn, [lease.content_id for lease in leases])
        earlier = versions.with_earlier_scans(conn, scanned) if scanned else {}
        ledger.advance(conn, [job for job in leases if job.content_id in earlier], KEEP_OCR)
        after_reading(conn, [job for job in leases if job.content_id not in earlier])

    def after_reading(conn: Connection, leases: Sequence[Lease]) -> None:
        known, tiled = contents.of_jobs(conn, leases), bool(leases) and wants_tiles(conn, leases[0])
        for lease in leases:
            content = known[lease.content_id]
            survey = content.survey
            pictured = tiled and (survey.renders or survey.format == "html" or has_figures(survey))
            first = OCR if content.unread_pages else EMBED if content.ocr_pages else TILES
            if first is not TILES or pictured:
                same = (lease.kb_id, lease.content_id, lease.weight, lease.payload)
                lag, job_id = kinds.lag(lease.payload), kinds.visual_job(lease.job_id)
                ledger.add(conn, [NewJob(kinds.VISUAL, *same, lag=lag, step=first, job_id=job_id)])
        ledger.advance(conn, leases, EMBED)

    def after_embed(conn: Connection, leases: Sequence[Lease]) -> None:
        tiled = [job for job in leases if job.kind == kinds.VISUAL and wants_tiles(conn, job)]
        ledger.advance(conn, tiled, TILES)
        ledger.advance(conn, [lease for lease in leases if lease not in tiled], VERIFY)

    def on_outcome(conn: Exclusive, job_ids: Sequence[str]) -> None:
        status.settle(ledger, conn, job_ids)
        # Knowhere's own job has failed, so a retry must send the file again.
        ledger.amend(conn, matching(job_ids=job_ids, error_code=FAILED), cursor=None)

    executor.register(FETCH, partial(fetch.run, originals, web), then=go_to(PARSE))
    executor.register(PARSE, partial(parse.run, originals, indexer), then=after_parse)
    executor.register(KEEP_OCR, partial(keep_ocr.run, originals, indexer), then=after_reading)
    executor.register(OCR, partial(ocr.run, originals, indexer), then=go_to(EMBED))
    executor.register(EMBED, partial(embed.run, indexer), then=after_embed)
    executor.register(TILES, partial(tiles.run, originals, indexer, web), then=go_to(VERIFY))
    executor.register(VERIFY, partial(verify.run, indexer))
    executor.register(PURGE, partial(cleanup.purge, indexer.indexes, originals.store))
    executor.register(LABEL, partial(cleanup.label, indexer))

    on_cut_short = partial(cleanup.purge_late_writes, ledger)
    ledger.plan().types |= {
        kinds.INGEST: JobType(first_of_ingest, on_outcome, on_cut_short),
        kinds.VISUAL: JobType(OCR, on_outcome, on_cut_short),
        kinds.PURGE: JobType(PURGE),
        kinds.LABEL: JobType(LABEL, None, on_cut_short),
        kinds.UNLABEL: JobType(LABEL, None, on_cut_short),
    }
