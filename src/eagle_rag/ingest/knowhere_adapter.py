"""The step that reads a slice of text, with any parser, and makes it searchable after the last."""

from eagle_rag import steps
from eagle_rag.catalog import bases
from eagle_rag.catalog.contents import publish
from eagle_rag.ingest import isolated, pixelrag_adapter, stored
from eagle_rag.parts import Parts
from eagle_rag.records import Survey
from eagle_rag.tasks.state import Lease
from eagle_rag.tasks.work import Work


def knowhere_parse(parts: Parts, work: Work) -> None:
    base = bases.by_id(parts.db, work.leases[0].kb_id)
    known = stored.contents_of(parts, work.leases)

    def read(lease: Lease) -> isolated.Slice:
        content = known[lease.content_id]
        with stored.file_of(parts, content) as file:
            where = (Survey(**content.survey), base.routing, lease.cursor or {})
            return parts.sandbox.call(work.halt, isolated.read, file, *where)

    slices = work.each(read)
    if not slices:
        return
    # The index goes first: its entries show nothing until the database has their rows.
    first = {
        lease.content_id: piece.rows
        for lease, piece in slices
        if piece.rows and not known[lease.content_id].chunks
    }
    entries = [entry for _, piece in slices for entry in piece.entries]
    entries += stored.document_entries(parts, list(first), first)
    parts.index(base.namespace).put_terms(base.id, entries)

    ended = [(lease, piece) for lease, piece in slices if piece.reading.resume is None]
    with parts.ledger.fenced([lease for lease, _ in slices], exclusive=True) as conn:
        stored.add_slices(conn, [(known[lease.content_id], [piece]) for lease, piece in slices])
        for lease, piece in slices:
            if (resume := piece.reading.resume) is not None:
                parts.ledger.advance(
                    conn,
                    [lease],
                    steps.PARSE.name,
                    cursor={"resume": resume, "run": piece.next_run},
                    done=piece.reading.pages_read,
                    total=known[lease.content_id].survey["pages"] or 0,
                    wait=piece.reading.wait,
                )
        orders, searchable = [], []
        for lease, piece in ended:
            content = known[lease.content_id]
            scans = bool(content.unread_pages or piece.reading.scans)
            orders += pixelrag_adapter.dispatch_visual_chunks(
                parts, base, lease, Survey(**content.survey), scans
            )
            # A pure scan has nothing to find yet, and must not displace an earlier version.
            if content.chunks or piece.rows or not scans:
                searchable.append(content.id)
        parts.ledger.add(conn, orders)
        publish(parts.ledger, conn, searchable)
        parts.ledger.advance(conn, [lease for lease, _ in ended], steps.EMBED.name)
