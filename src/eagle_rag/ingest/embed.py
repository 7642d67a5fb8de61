"""The step that embeds a slice of chunks."""

import sqlalchemy as sa

from eagle_rag import keys, steps
from eagle_rag.catalog import bases
from eagle_rag.db.schema import contents
from eagle_rag.ingest import pixelrag_adapter, stored, vectors
from eagle_rag.ingest.entries import Row
from eagle_rag.parts import Parts
from eagle_rag.tasks.state import Lease
from eagle_rag.tasks.work import Work

SLICE = 400


def layer_of(lease: Lease) -> keys.Layer:
    return keys.Layer.OCR if lease.kind == "visual" else keys.Layer.TYPED


def embed_text(parts: Parts, work: Work) -> None:
    base = bases.by_id(parts.db, work.leases[0].kb_id)
    rows: list[Row] = []
    ended, begun = [], []
    with parts.db.read() as conn:
        for lease in work.leases:
            room = SLICE - len(rows)
            if not room:
                break
            first, last = keys.span(lease.content_id)
            first = lease.cursor["next"] if lease.cursor else first
            found = stored.rows_between(conn, first, last, room + 1, layer_of(lease))
            rows += found[:room]
            if len(found) > room:
                total = conn.scalar(sa.select(contents.c.chunks).filter_by(id=lease.content_id))
                begun.append((lease, found[room].key, lease.done + room, total or 0))
            else:
                ended.append(lease)
    reached = len(ended) + len(begun)
    if waiting := work.leases[reached:]:
        parts.ledger.release(waiting)

    fresh = []
    for space, its_rows in vectors.members(parts, base, rows):
        fresh += vectors.fill(parts, base, space, its_rows, work.check)
    if rows:
        vectors.record_encoder(parts, base)

    with parts.ledger.fenced(work.leases[:reached]) as conn:
        vectors.save(conn, fresh)
        for lease, key, done, total in begun:
            cursor = {"next": key}
            parts.ledger.advance(
                conn, [lease], steps.EMBED.name, cursor=cursor, done=done, total=total
            )
        following = {
            "ingest": steps.VERIFY.name,
            "visual": pixelrag_adapter.after_embedding(parts, base),
        }
        for kind, step in following.items():
            parts.ledger.advance(conn, [lease for lease in ended if lease.kind == kind], step)
