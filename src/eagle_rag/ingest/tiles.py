"""The step that draws a slice of a file's tiles, and gives them their vectors."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import sqlalchemy as sa

from eagle_rag import keys, steps
from eagle_rag.catalog import bases, spaces
from eagle_rag.db import among, now
from eagle_rag.db.schema import chunks, contents, outages
from eagle_rag.errors import BadFile, Crash, Unavailable
from eagle_rag.ingest import entries, pixelrag_adapter, stored, vectors
from eagle_rag.ingest.isolated import File
from eagle_rag.models import VisualEncoder
from eagle_rag.parsing import tiles
from eagle_rag.parsing.tiles import Tile
from eagle_rag.parts import Parts
from eagle_rag.records import Problem, Survey
from eagle_rag.tasks.state import Lease, TaskState
from eagle_rag.tasks.work import Work

_SLICE_SECONDS = 5  # then other jobs get their turn
_STRIPS_AT_ONCE, _MOST_STRIPS = 20, 200
# Tiles with no page are numbered from here, away from the runs of text with no page.
_UNPAGED = keys.PAGES // 2


@dataclass(slots=True)
class _Slice:
    """What one slice has made, and where the next begins."""

    start: int | None  # a page, figure or strip, from 0; None after the last
    count: int  # tiles so far, in all slices
    rows: list[entries.Row] = field(default_factory=list)
    known: dict[str, bytes] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    note: str | None = None


def knowhere_visual_chunks(parts: Parts, work: Work) -> None:
    (lease,) = work.leases
    base = bases.by_id(parts.db, lease.kb_id)
    content = stored.contents_of(parts, work.leases)[lease.content_id]
    encoder = parts.visual_encoder
    made = _Slice(**(lease.cursor or {"start": 0, "count": 0}))
    fresh: vectors.Fresh = []
    if encoder is None:
        made.start, made.note = None, "no tiles: embedding.visual.provider is not set"
    else:
        _wait_out_outage(parts)
        # After a failure, go page by page: the pages before a poison one are then kept.
        deadline = time.monotonic() + (0 if lease.failures else _SLICE_SECONDS)
        with stored.file_of(parts, content) as file:
            while made.start is not None:
                drawn = _draw(parts, work, file, content, made)
                _encode(parts, encoder, content.id, drawn, made, work.check)
                if time.monotonic() > deadline:
                    break
        if made.rows:
            parts.index(base.namespace).put_vectors(
                spaces.collection_name(spaces.VISUAL, encoder.identity),
                base.id,
                [row.key for row in made.rows],
                vectors.unpacked([made.known[row.digest] for row in made.rows]),
            )
        fresh = vectors.to_save(encoder.identity, made.known)
    _save(parts, lease, content, made, fresh)


def _wait_out_outage(parts: Parts) -> None:
    """Park at once in a known outage. Meeting it again would tie up a worker for a timeout."""
    ongoing = sa.select(outages.c.reason).filter_by(part="visual_encoder", ended_at=None)
    with parts.db.read() as conn:
        if reason := conn.scalar(ongoing):
            raise Unavailable("visual_encoder", reason, certain=True)


def _draw(
    parts: Parts, work: Work, file: File, content: stored.Content, made: _Slice
) -> Sequence[Tile]:
    """The next page, or the next few figures or strips."""
    start, survey = made.start or 0, Survey(**content.survey)
    if survey.format == "html":
        return _web_strips(parts, work, file, made)
    if not survey.renders:
        drawn, made.start = parts.sandbox.call(
            work.halt, tiles.of_figures, file.path, survey, start
        )
        return drawn
    page = start + 1
    made.start = page if page < (survey.pages or 0) else None
    try:
        return parts.sandbox.call(work.halt, tiles.of_page, file.path, survey, page)
    except (BadFile, Crash) as error:
        if isinstance(error, Crash) and not pixelrag_adapter.gives_up_page(
            parts, work.leases[0], content
        ):
            raise
        made.problems.append(Problem(f"it cannot be drawn: {error}", page))
        return []


def _web_strips(parts: Parts, work: Work, file: File, made: _Slice) -> Sequence[Tile]:
    from eagle_rag.parsing import text
    from eagle_rag.parsing.web import browser
    from eagle_rag.parsing.web.relay import Source

    wanted = range(made.start or 0, (made.start or 0) + _STRIPS_AT_ONCE)
    made.start = None
    if remedy := browser.lacking(parts.settings.urls):
        made.note = f"no tiles: a web page needs a browser. {remedy}."
        return []
    html = (text.decode(file.path.read_bytes()) or "").encode(errors="replace")
    fetched = work.leases[0].payload.get("fetched", {"url": None})
    source = Source(html, "text/html; charset=utf-8", **fetched)
    try:
        strips, total = browser.strips(source, parts.settings, work.halt, wanted)
    finally:
        work.check()
    if wanted.stop < min(total, _MOST_STRIPS):
        made.start = wanted.stop
    elif total > _MOST_STRIPS:
        made.note = f"only the first {_MOST_STRIPS} of its {total} strips are tiles"
    return [Tile(png, None, section) for section, png in strips if not tiles.is_blank(png)]


def _encode(
    parts: Parts,
    encoder: VisualEncoder,
    content_id: int,
    drawn: Sequence[Tile],
    made: _Slice,
    check: Callable[[], None],
) -> None:
    """Add the tiles' rows and vectors to the slice. A picture seen before is not encoded again."""
    pictures = {}
    for tile in drawn:
        # The count goes on across slices, so a slide's figures never share a position.
        position = made.count % keys.POSITIONS if tile.page else 0
        key = keys.key(content_id, tile.page or _UNPAGED + made.count, keys.Layer.PICTURE, position)
        section = entries.storable(tile.section) or _section(parts, content_id, tile.page)
        digest = entries.digest(tile.png)
        made.rows.append(entries.Row(key, tile.page, section, "", "picture", tile.boxes, digest))
        made.count += 1
        pictures[digest] = tile.png
    made.known |= vectors.saved(parts.db, encoder.identity, list(pictures))
    wanted = [digest for digest in pictures if digest not in made.known]
    batch = parts.settings.embedding.visual.batch_size
    for first in range(0, len(wanted), batch):
        check()
        some = wanted[first : first + batch]
        found = encoder.encode_images([pictures[digest] for digest in some])
        made.known |= zip(some, map(vectors.packed, found), strict=True)


def _section(parts: Parts, content_id: int, page: int | None) -> str:
    """The section of a page's first text, or else the one that was open before it."""
    if page is None:
        return ""
    start, end = keys.key(content_id, page), keys.key(content_id, page + 1) - 1
    texts = sa.select(chunks.c.section).where(chunks.c.kind != "picture").limit(1)
    on_it = texts.where(chunks.c.key.between(start, end)).order_by(chunks.c.key)
    before = texts.where(chunks.c.key.between(keys.key(content_id), start))
    with parts.db.read() as conn:
        found = conn.scalar(on_it)
        return conn.scalar(before.order_by(chunks.c.key.desc())) or "" if found is None else found


def _save(
    parts: Parts, lease: Lease, content: stored.Content, made: _Slice, fresh: vectors.Fresh
) -> None:
    changes: dict[str, Any] = {"problems": content.problems + list(map(asdict, made.problems))}
    if made.rows:
        changes["collections"] = sorted({*content.collections, f"eagle_{spaces.VISUAL}"})
    with parts.ledger.fenced([lease], exclusive=True) as conn:
        conn.execute(chunks.delete().where(among(chunks.c.key, (row.key for row in made.rows))))
        stored.add_rows(conn, made.rows)
        vectors.save(conn, fresh)
        conn.execute(contents.update().filter_by(id=content.id).values(changes))
        bases.touch(conn, {lease.kb_id})
        if made.note:
            parts.ledger.move(conn, [lease.job_id], TaskState.EMBEDDING, made.note, due_at=now())
        if made.start is None:
            parts.ledger.advance(conn, [lease], steps.VERIFY.name)
        else:
            total = content.survey["pages"] if content.survey["renders"] else 0
            cursor = {"start": made.start, "count": made.count}
            parts.ledger.advance(
                conn, [lease], steps.TILES.name, cursor=cursor, done=made.start, total=total
            )
