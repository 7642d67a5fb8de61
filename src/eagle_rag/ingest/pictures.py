"""Show the tile that a search found. Tiles are not stored, so it is drawn again."""

import threading

import sqlalchemy as sa

from eagle_rag import keys
from eagle_rag.catalog.documents import Original
from eagle_rag.db.schema import chunks
from eagle_rag.errors import NotFound
from eagle_rag.parsing import tiles
from eagle_rag.parts import Parts
from eagle_rag.tasks.sandbox import Sandbox


def picture(parts: Parts, renderer: Sandbox, original: Original, chunk_id: str) -> bytes:
    key = int(chunk_id) if chunk_id.isdecimal() and len(chunk_id) < 20 else 0
    survey, png = original.survey, None
    if survey and survey.format == "html":
        raise NotFound("A web page's pictures are not kept. Open its source.")
    if survey and original.blob and keys.content_of(key) == original.content_id:
        first = keys.page_key(key) if survey.renders else keys.key(original.content_id)
        query = sa.select(chunks.c.key, chunks.c.page).filter_by(kind="picture")
        with parts.db.read() as conn:
            pages = dict(conn.execute(query.where(chunks.c.key.between(first, key))).all())
        if key in pages:
            with parts.store.local(original.blob) as path:
                call = (tiles.again, path, survey, pages[key], len(pages) - 1)
                png = renderer.call(threading.Event(), *call)
    if png is None:
        raise NotFound("The document has no such picture.")
    return png
