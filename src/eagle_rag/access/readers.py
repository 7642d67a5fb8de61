"""Who may read a document: the one predicate, which every query of documents applies.

A list of readers is stored under its digest, the *audience*. So the predicate compares one column
with the few audiences that name the caller, however many documents and groups there are.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from eagle_rag.access.rights import Access
from eagle_rag.db import Condition
from eagle_rag.db.schema import audiences, documents, knowledge_bases
from eagle_rag.db.sql import among, upsert
from eagle_rag.errors import BadRequest, Forbidden
from eagle_rag.validation import listed, plain

Readers = Sequence[str] | None
"""As they are stored. None lets in all who may read the knowledge base."""

EVERYONE, OPEN = "everyone", ""  # what a caller writes for None, and its audience
_KINDS, _MOST, _LONGEST = ("group", "user", "key"), 1000, 600
_NEXT = re.compile(rf"(?i)[,;]\s*(?=(?:{'|'.join(_KINDS)})\s*:)")


def admits(access: Access, audience: Any, kb_id: Any, leads: bool = False) -> Condition:
    """Whether the caller may read a row with these two columns, if they may read its base.

    If it `leads`, a query starts from the caller's audiences. Otherwise it tests each of its rows.
    """
    if access.is_operator:
        return sa.true()
    names, theirs = names_for(access), sa.select(audiences.c.audience)
    if leads:
        tests = [audience == OPEN, audience.in_(theirs.where(among(audiences.c.reader, names)))]
    else:
        own = theirs.where(audiences.c.audience == audience, among(audiences.c.reader + "", names))
        tests = [audience + "" == OPEN, own.correlate_except(audiences).exists()]
    if access.has("admin"):
        managed = sa.select(knowledge_bases.c.id).where(access.condition("admin"))
        tests.append(kb_id.in_(managed.correlate(None)))
    return sa.or_(*tests)


@lru_cache(256)  # building it takes longer than running it
def readable(access: Access, leads: bool = False) -> Condition:
    """For a query of `documents`."""
    return admits(access, documents.c.audience, documents.c.kb_id, leads)


def visible(access: Access) -> Condition:
    """For a query that joins `documents` and `knowledge_bases`."""
    return access.condition() & readable(access)


def sees_whole(access: Access) -> Condition:
    """Whether nothing is, or ever was, hidden from the caller in a row of `knowledge_bases`."""
    return ~knowledge_bases.c.has_readers | access.condition("admin")


def names_for(access: Access) -> list[str]:
    return sorted([access.caller.id, *(f"group:{group}" for group in access.caller.groups)])


def is_among(access: Access, kb_name: str, readers: Readers) -> bool:
    """For a list that no row has yet."""
    return (
        readers is None
        or access.has("admin", kb_name)
        or not set(readers).isdisjoint(names_for(access))
    )


def require_among(access: Access, kb_name: str, readers: Readers) -> None:
    """Or the next version that they sent could not replace this one, and both would answer."""
    if not is_among(access, kb_name, readers):
        raise Forbidden(
            "You are not among these readers, so you could never update or delete the document. "
            f"Add {access.caller.id!r} or a group of yours, or ask an admin."
        )


def checked(given: Sequence[str]) -> list[str]:
    if len(listed(given, "readers")) > _MOST:
        raise BadRequest(f"A document may have at most {_MOST:,} readers. Name a group.")
    if not given:
        raise BadRequest(f'`readers` is empty. Name someone, or open it with ["{EVERYONE}"].')
    parts = (part for each in given for part in _NEXT.split(plain(each, "A reader", 50_000)))
    names = sorted({_reader(plain(part, "A reader", _LONGEST)) for part in parts})
    if EVERYONE in names and names[1:]:
        raise BadRequest(f'"{EVERYONE}" lets all read, so it goes with no other reader.')
    return names


def stored(given: Sequence[str]) -> Readers:
    return None if EVERYONE in given else given


def audience_of(readers: Readers) -> str:
    return (
        OPEN if readers is None else hashlib.sha256(json.dumps(readers).encode()).hexdigest()[:32]
    )


def columns_for(readers: Readers) -> dict[str, Any]:
    return {"readers": readers, "audience": audience_of(readers)}


def register(conn: sa.Connection, kb_id: int, lists: Iterable[Readers]) -> None:
    """Call in the transaction that gives these lists to documents."""
    distinct = {tuple(each) for each in lists if each is not None}
    # In one order, against deadlock: knowledge bases share these rows.
    pairs = sorted((audience_of(each), name) for each in distinct for name in each)
    if rows := [{"audience": audience, "reader": name} for audience, name in pairs]:
        conn.execute(upsert(conn, audiences).on_conflict_do_nothing(), rows)
    if distinct:
        conn.execute(knowledge_bases.update().filter_by(id=kb_id).values(has_readers=True))


def meanwhile(access: Access, kb_name: str, old: Readers, new: Readers) -> Readers:
    """While an old version serves beside a new one's record, a reader must be one of both."""
    if old is None or new is None:
        return new if old is None else old
    both = sorted({*old} & {*new})
    return both if is_among(access, kb_name, both) else sorted([*both, access.caller.id])


def _reader(text: str) -> str:
    kind, _, name = (part.strip() for part in text.partition(":"))
    if kind.lower() == EVERYONE and not name:
        return EVERYONE
    if kind.lower() not in _KINDS or not name:
        raise BadRequest(f"Write the reader {text!r} as group:NAME, user:ID or key:ID.")
    if "," in name and "=" not in name:  # as in LDAP's CN=hr,OU=groups
        raise BadRequest(f"If {text!r} is several readers, write each as group:NAME or user:ID.")
    return f"{kind.lower()}:{name}"
