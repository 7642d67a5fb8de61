"""Compare a folder with its documents."""

import hashlib
import io
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import cast

import sqlalchemy as sa

from eagle_rag.db import AnyRow
from eagle_rag.db.schema import contents, documents
from eagle_rag.ingest.sources import Submission
from eagle_rag.kb.folder import Scan, prefix_of
from eagle_rag.records import Fault

BUSY = Fault("busy", "It is still changing. The next sync will take it.")


@dataclass(frozen=True, slots=True)
class Plan:
    added: list[Submission] = field(default_factory=list)
    changed: list[Submission] = field(default_factory=list)
    touched: list[Submission] = field(default_factory=list)  # the same bytes, so only noted
    renamed: list[tuple[AnyRow, Submission]] = field(default_factory=list)
    removed: list[AnyRow] = field(default_factory=list)
    unchanged: list[AnyRow] = field(default_factory=list)

    @property
    def arriving(self) -> list[Submission]:
        return [*self.added, *self.changed, *(item for _, item in self.renamed)]


def documents_under(conn: sa.Connection, kb_id: int, folder: str) -> dict[str, AnyRow]:
    prefix = prefix_of(folder)
    beyond = prefix[:-1] + chr(ord(prefix[-1]) + 1)
    query = (
        sa.select(*documents.c["id", "source", "name", "stamp", "sync_root", "tags"])
        .add_columns(*contents.c["sha256", "size", "status"])
        .join(contents, contents.c.id == documents.c.latest_id)
        .where(documents.c.kb_id == kb_id, documents.c.source >= prefix)
        .where(documents.c.source < beyond)
    )
    return {row.source: row for row in conn.execute(query)}


def settled_plan(
    folder: str,
    look: Callable[[], Scan],
    known: Mapping[str, AnyRow],
    tags: Sequence[str],
    settle: float,
) -> tuple[Scan, Plan]:
    """Look twice where it matters: a file may be growing, or away while an editor saves it."""
    began, first = time.time(), look()
    made = _plan(folder, first, known, tags)
    stamps = (item.stamp or "" for item in made.arriving)
    latest = max((int(ns) / 1e9 for stamp in stamps for ns in stamp.split(":")[1:]), default=0)
    pause = min(latest + settle - began, settle)  # no longer, even if a share's clock is ahead
    if pause <= 0 and not made.removed:
        return first, made
    time.sleep(max(0, began + pause - time.time()))
    found, before = look(), {source: item.stamp for source, item in first.files.items()}
    after = {source: item.stamp for source, item in found.files.items()}
    if after == before and found.skipped == first.skipped:
        return found, made
    for source, _ in before.items() ^ after.items():
        found.files.pop(source, None)
        found.skipped[source] = BUSY
    return found, _plan(folder, found, known, tags)


def _plan(folder: str, found: Scan, known: Mapping[str, AnyRow], tags: Sequence[str]) -> Plan:
    made, hidden = Plan(), tuple(map(prefix_of, found.skipped))
    gone: dict[str | None, list[AnyRow]] = defaultdict(list)
    for source, row in known.items():
        # What is ignored here stays if the sync of another folder brought it.
        kept = source in found.files or (source in found.ignored and row.sync_root != folder)
        if row.sync_root and not kept and not prefix_of(source).startswith(hidden):
            gone[row.sha256].append(row)
    sizes = {rows[0].size for rows in gone.values()}

    def marked(item: Submission, row: AnyRow | None) -> Submission:
        all_tags = sorted({*tags, *(row.tags if row else ())}) if tags else None
        return replace(item, tags=all_tags, sync_root=(row and row.sync_root) or folder)

    for source, item in found.files.items():
        if old := known.get(source):
            if item.stamp == old.stamp and old.sync_root and set(tags) <= set(old.tags):
                made.unchanged.append(old)
            elif item.stamp == old.stamp or (item.size == old.size and _hash(item) == old.sha256):
                made.touched.append(marked(item, old))
            else:
                made.changed.append(marked(item, old))
        elif item.size in sizes and (twins := gone[_hash(item)]):
            old = next((twin for twin in twins if twin.name == item.name), twins[0])
            twins.remove(old)
            made.renamed.append((old, replace(marked(item, old), sync_root=folder)))
        else:
            made.added.append(marked(item, None))
    made.removed.extend(row for rows in gone.values() for row in rows)
    return made


def _hash(item: Submission) -> str:
    """Empty if the file cannot be read; submitting it will say why."""
    assert item.open
    with suppress(OSError), item.open() as file:
        return hashlib.file_digest(cast(io.FileIO, file), "sha256").hexdigest()
    return ""
