"""The names under which a content is known. Several documents may point to one content."""

import mimetypes
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

import sqlalchemy as sa

from eagle_rag.catalog import kinds
from eagle_rag.db import Exclusive, Reader
from eagle_rag.db.schema import contents, documents, jobs
from eagle_rag.db.sql import among
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.queries import matching
from eagle_rag.tasks.state import NewJob

# A document's name, as it came with its newest version.
LATEST_NAME = sa.func.coalesce(documents.c.pending["name"].as_string(), documents.c.name)
CLEANUP_WEIGHT = 2000


def names_of(db: Reader, content_ids: Iterable[int]) -> dict[int, list[str]]:
    names, ids = defaultdict(list), list(content_ids)
    for column, name in (
        (documents.c.content_id, documents.c.name),
        (documents.c.latest_id, LATEST_NAME),
    ):
        for content_id, found in db.execute(sa.select(column, name).where(among(column, ids))):
            names[content_id].append(found)
    return names


def name_of_url(url: str) -> str:
    parts = urlsplit(url)
    return unquote(parts.path.rstrip("/").rpartition("/")[2])[-200:].strip() or parts.hostname or ""


def use_titles(conn: Exclusive, content_ids: Collection[int]) -> None:
    """Name the fetched web pages that nobody has named by their titles."""
    query = sa.select(*documents.c["id", "name", "url"], *contents.c["title", "survey"])
    query = query.join(contents, contents.c.id == documents.c.content_id)
    fetched = (documents.c.url.is_not(None), documents.c.stamp.is_(None), contents.c.title != "")
    for row in conn.execute(
        query.where(among(documents.c.content_id, content_ids), *fetched)
    ).all():
        with suppress(ValueError):  # a caller's own id may only look like a URL
            if row.survey["format"] == "html" and row.name == name_of_url(row.url):
                name = " ".join(row.title.split())[:200] or row.name
                conn.execute(documents.update().filter_by(id=row.id).values(name=name))


def with_ending(name: str, sent_as: str, media_type: str) -> str:
    """A name under which a saved file opens."""
    ending = ending_of(sent_as)
    if not ending and media_type not in ("text/plain", "application/octet-stream"):
        ending = mimetypes.guess_extension(media_type) or ""
    return name if name.lower().endswith(ending.lower()) else name + ending


def ending_of(name: str) -> str:
    """Such as ".pdf"; none for "Fees v1.2"."""
    found = re.search(r"\.(?:[A-Za-z][A-Za-z0-9]{0,7}|7z)$", name)
    return found[0] if found else ""


def learn(ledger: Ledger, conn: Exclusive, content_ids: Iterable[int]) -> None:
    """Have the index learn the names of documents that have joined these contents."""
    query = sa.select(*contents.c["kb_id", "id"]).where(among(contents.c.id, content_ids))
    rows = conn.execute(query.where(contents.c.chunks > 0)).all()
    ledger.add(conn, [NewJob(kinds.LABEL, row.kb_id, row.id, CLEANUP_WEIGHT) for row in rows])


def forget(ledger: Ledger, conn: Exclusive, content_ids: Iterable[int | None]) -> None:
    """Remove from contents the names and URLs of documents that left them or were renamed."""
    if not (ids := set(filter(None, content_ids))):
        return
    names = names_of(conn, ids)
    theirs = among(documents.c.content_id, ids) | among(documents.c.latest_id, ids)
    sources = set(conn.scalars(sa.select(documents.c.source).where(theirs)))
    query = sa.select(*contents.c["id", "kb_id", "name", "blob"], jobs.c.payload)
    query = query.outerjoin(jobs, jobs.c.job_id == contents.c.job_id)
    rows = conn.execute(query.where(among(contents.c.id, names))).all()
    for row in rows:
        if row.name not in names[row.id]:
            suffix = PurePosixPath(row.name).suffix  # it tells the parser which text format
            name = min(names[row.id]).removesuffix(suffix) + suffix
            conn.execute(contents.update().filter_by(id=row.id).values(name=name))
        if row.blob and (url := (row.payload or {}).get("url")) and url not in sources:
            ledger.amend(conn, matching(*kinds.READING, content_id=row.id), payload={})
    ledger.add(conn, [NewJob(kinds.UNLABEL, row.kb_id, row.id, CLEANUP_WEIGHT) for row in rows])
