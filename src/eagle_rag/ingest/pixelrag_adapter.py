"""The `:visual` sub-job: OCR, then the tiles of visual search. It never holds up the text."""

from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa

from eagle_rag import keys, steps
from eagle_rag.catalog import bases
from eagle_rag.catalog.contents import publish
from eagle_rag.db.schema import contents, documents
from eagle_rag.errors import Crash
from eagle_rag.ingest import isolated, stored
from eagle_rag.parsing import tiles
from eagle_rag.parts import Parts
from eagle_rag.records import Problem, Reading, Survey
from eagle_rag.tasks.state import Lease, Order
from eagle_rag.tasks.work import Work

_PAGES_PER_CORE = 2
_POISON_PAGES = 10  # with more, the fault is hardly in the pages


def dispatch_visual_chunks(
    parts: Parts, base: bases.Base, lease: Lease, survey: Survey, scans: bool
) -> list[Order]:
    """The sub-job that a parsed file needs, if any."""
    shows = _wants_tiles(parts, base) and (
        survey.renders or survey.format == "html" or tiles.has_figures(survey)
    )
    if not (scans or shows):
        return []
    name, step = f"{lease.job_id}:visual", steps.OCR if scans else steps.TILES
    work = (lease.content_id, lease.weight, lease.payload)
    return [Order(name, "visual", step.name, base.id, *work)]


def after_embedding(parts: Parts, base: bases.Base) -> str:
    """The sub-job's step once its OCR text has vectors."""
    return (steps.TILES if _wants_tiles(parts, base) else steps.VERIFY).name


def _wants_tiles(parts: Parts, base: bases.Base) -> bool:
    return parts.visual_encoder is not None and base.routing != "text"


def gives_up_page(parts: Parts, lease: Lease, content: stored.Content) -> bool:
    """Whether to name a page that has crashed on every try, and go on with the others."""
    last_try = lease.failures >= max(parts.settings.celery.max_retries, 1)
    return last_try and len(content.problems) < _POISON_PAGES


def pixelrag_build(parts: Parts, work: Work) -> None:
    (lease,) = work.leases
    base = bases.by_id(parts.db, lease.kb_id)
    content = stored.contents_of(parts, work.leases)[lease.content_id]
    survey, cores = Survey(**content.survey), parts.settings.cores
    # After a failure, go page by page: the pages before a poison one are then kept.
    count = 1 if lease.failures else _PAGES_PER_CORE * cores
    pages, rest = content.unread_pages[:count], content.unread_pages[count:]

    with stored.file_of(parts, content) as file, ThreadPoolExecutor(cores) as pool:

        def read(page: int) -> isolated.Slice:
            typed = keys.key(content.id, page), keys.key(content.id, page, keys.Layer.OCR) - 1
            with parts.db.read() as conn:
                rows = stored.rows_between(conn, *typed)
            known = "\n".join(f"{row.section}\n{row.text}" for row in rows)
            try:
                return parts.sandbox.call(work.halt, isolated.ocr, file, survey, page, known)
            except Crash as error:
                if not (gives_up_page(parts, lease, content) and (rest or content.chunks)):
                    raise
                unread = Reading(problems=[Problem(str(error), page)])
                return isolated.Slice([], [], unread, keys.FIRST_RUN)

        slices = list(pool.map(read, pages))

    entries = [entry for piece in slices for entry in piece.entries]
    if entries and not content.chunks:
        first = {content.id: [row for piece in slices for row in piece.rows]}
        entries += stored.document_entries(parts, [content.id], first)
    parts.index(base.namespace).put_terms(base.id, entries)

    done = content.ocr_pages + pages
    with parts.ledger.fenced([lease], exclusive=True) as conn:
        stored.add_slices(conn, [(content, slices)])
        progress = contents.update().filter_by(id=content.id)
        conn.execute(progress.values(unread_pages=rest, ocr_pages=done))
        if rest:
            # A long scan can be searched as it is read, unless that would displace a whole version.
            served = sa.select(documents.c.content_id).filter_by(latest_id=content.id)
            if entries and not any(conn.scalars(served).all()):
                publish(parts.ledger, conn, [content.id])
            total = len(done) + len(rest)
            parts.ledger.advance(conn, [lease], steps.OCR.name, done=len(done), total=total)
        else:
            publish(parts.ledger, conn, [content.id])
            parts.ledger.advance(conn, [lease], steps.EMBED.name)
