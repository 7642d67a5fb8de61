"""Knowledge bases: find, make, change and hide them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from eagle_rag.access import audit, readers
from eagle_rag.access.rights import Access
from eagle_rag.conversations import erasing
from eagle_rag.db import Condition, Database, Exclusive, Reader
from eagle_rag.db.schema import contents, documents
from eagle_rag.db.schema import knowledge_bases as bases
from eagle_rag.db.sql import among, among_given, columns, now, upsert
from eagle_rag.errors import BadRequest, Conflict, NotFound
from eagle_rag.records import Routing

DEFAULT = "default"
_NAME = re.compile(r"\w[\w .-]{0,63}(?<! )")


@dataclass(frozen=True, slots=True)
class Base:
    id: int
    namespace: str
    name: str
    routing: Routing
    encoder: Mapping[str, Any] | None
    next_encoder: Mapping[str, Any] | None
    version: int
    description: str
    created_at: float
    languages: Sequence[str]
    terms_version: int
    instructions: str
    has_readers: bool


_SELECT = sa.select(*columns(bases, Base))
_NAMED = _SELECT.where(among_given(bases.c.name, "names"), bases.c.namespace == sa.bindparam("ns"))
# Whether it has chunks, which tie it to its model.
_HAS_TEXT = sa.exists().where(
    contents.c.kb_id == bases.c.id, contents.c.status != "deleted", contents.c.chunks > 0
)


def by_id(db: Reader, kb_id: int) -> Base:
    return Base(*db.execute(_SELECT.filter_by(id=kb_id)).one())


def every(db: Reader, access: Access | None = None) -> list[Base]:
    query = _SELECT.where(bases.c.name.is_not(None)).order_by(bases.c.name)
    return [Base(*row) for row in db.execute(query.where(access.condition()) if access else query)]


def find(db: Reader, access: Access, name: str) -> Base | None:
    row = db.execute(_SELECT.filter_by(name=name).where(access.condition())).first()
    return None if row is None else Base(*row)


def named_or_own(access: Access, name: str | None) -> str:
    """With no name, `default`; but a caller who sees one knowledge base means that one."""
    own = access.kb_names or ()
    return name if name is not None else next(iter(own)) if len(own) == 1 else DEFAULT


def named(db: Reader, access: Access, names: Sequence[str] | None) -> list[Base]:
    """Find knowledge bases. `default` always exists, but has a row only once it was written.

    With no names it is `default` or, for a caller who may not see that, all of their own.
    """
    if names is None and not access.allows(DEFAULT):
        return every(db, access)
    names = [DEFAULT] if names is None else names
    wanted = {"ns": access.namespace, "names": list(filter(access.allows, names))}
    found = [Base(*row) for row in db.execute(_NAMED, wanted)]
    for name in set(names) - {base.name for base in found}:
        if name != DEFAULT or not access.allows(name):
            raise unknown(name)
    return found


def hides_from(access: Access, base: Base) -> bool:
    """Whether it may have documents that the caller may not read."""
    return base.has_readers and not access.has("admin", base.name)


def any_hides_from(db: Reader, access: Access) -> bool:
    if access.is_operator or not access.sees_all:
        return not access.is_operator
    return bool(
        db.scalar(sa.select(sa.exists().where(access.condition(), ~readers.sees_whole(access))))
    )


def ensure(db: Database, access: Access, name: str, create: bool = True) -> Base:
    """Find a knowledge base, or make it. `default` exists even without `create`."""
    if not access.allows(name):
        raise unknown(name)
    if not _NAME.fullmatch(name[:1] + "".join("_" if _joins(c) else c for c in name[1:])):
        raise BadRequest(
            "A knowledge base's name has up to 64 letters, digits, spaces, dots and dashes, and "
            "starts with a letter or digit. It cannot end in a space."
        )
    if found := find(db, access, name):
        return found
    if not (create or name == DEFAULT):
        raise unknown(name)
    with db.exclusive() as conn:
        is_new = not find(conn, access, name)
        if is_new and name != DEFAULT:
            for other in [DEFAULT, *(base.name for base in every(conn, access))]:
                if _folded(other) == _folded(name):
                    raise Conflict(f"The knowledge base {other!r} exists already. Spell it so.")
        base = add(conn, access.namespace, name)
        if is_new and name != DEFAULT:
            audit.record(conn, access.caller, audit.Event("added", "knowledge_base", name, base.id))
        return base


def _joins(character: str) -> bool:
    """Vowel signs, accents and joiners belong to words, though `\\w` leaves them out."""
    return unicodedata.category(character).startswith("M") or character in "\u200c\u200d"


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def add(conn: Exclusive, namespace: str, name: str) -> Base:
    """Unless it exists."""
    from eagle_rag import terms  # its patterns take long to compile

    new = upsert(conn, bases).values(namespace=namespace, name=name, created_at=now())
    new = new.values(terms_version=terms.VERSION)
    conn.execute(new.on_conflict_do_nothing())
    return Base(*conn.execute(_SELECT.filter_by(namespace=namespace, name=name)).one())


def require_alive(db: Reader, base: Base) -> None:
    if db.scalar(sa.select(bases.c.name).filter_by(id=base.id)) is None:
        raise NotFound(f"The knowledge base {base.name!r} was deleted meanwhile.")


def update(conn: Exclusive, kb_ids: Iterable[int], **values: Any) -> None:
    """Raise the version, which tells caches that results may have changed, and set any values."""
    chosen = bases.update().where(among(bases.c.id, kb_ids))
    conn.execute(chosen.values(version=bases.c.version + 1, **values))


def add_languages(conn: Exclusive, kb_id: int, languages: set[str]) -> None:
    known = set(conn.scalar(sa.select(bases.c.languages).filter_by(id=kb_id)) or ())
    if not languages <= known:
        update(conn, [kb_id], languages=sorted(known | languages))


def hide(conn: Exclusive, kb_id: int) -> None:
    """Free its name and drop its documents. Its contents are left for a job to purge."""
    update(conn, [kb_id], name=None, description="")
    erasing.answers_from(conn, documents.c.kb_id == kb_id)
    conn.execute(documents.delete().filter_by(kb_id=kb_id))


def keep_encoder(conn: Exclusive, kb_id: int, record: Mapping[str, Any]) -> None:
    """Tie a knowledge base that has text to the model that embedded it."""
    unset = bases.update().filter_by(id=kb_id, encoder=sa.null()).where(_HAS_TEXT)
    conn.execute(unset.values(encoder=record))


def free_if_empty(conn: Exclusive, kb_ids: Iterable[int]) -> None:
    """An emptied knowledge base's next document gets the configured model."""
    emptied = bases.update().where(among(bases.c.id, kb_ids), ~_HAS_TEXT)
    conn.execute(emptied.where(bases.c.next_encoder.is_(None)).values(encoder=None))


def statuses(
    db: Reader, access: Access, kb_ids: Sequence[int] | None = None
) -> dict[int, Counter[str]]:
    """By knowledge base, how many of the documents that the caller may read have each status."""
    groups = contents.c["kb_id", "status"]
    query = sa.select(*groups, sa.func.count()).group_by(*groups).where(readers.readable(access))
    query = query.join(documents, documents.c.latest_id == contents.c.id)
    if kb_ids is not None:
        query = query.where(among(contents.c.kb_id, kb_ids))
    found: dict[int, Counter[str]] = defaultdict(Counter)
    for kb_id, status, number in map(tuple, db.execute(query)):
        found[kb_id][status] = number
    return found


def sizes(db: Reader, access: Access, found: Sequence[Base]) -> dict[int, tuple[int, int]]:
    """By knowledge base, its chunks and the bytes of its originals."""
    query = sa.select(contents.c.kb_id, *map(sa.func.sum, contents.c["chunks", "size"]))
    query = query.where(among(contents.c.kb_id, [base.id for base in found]))
    if any(hides_from(access, base) for base in found):
        query = query.where(has_document(contents.c.id, readers.readable(access)))
    rows = db.execute(query.where(contents.c.status != "deleted").group_by(contents.c.kb_id))
    return {row[0]: (int(row[1]), int(row[2])) for row in rows}


def has_document(content_id: Any, *which: Condition) -> Condition:
    """Whether such a document has this content, as the version that serves or as its newest."""
    pointers = documents.c["latest_id", "content_id"]
    tests = (sa.exists().where(column == content_id, *which) for column in pointers)
    return sa.or_(*(test.correlate_except(documents) for test in tests))


def unknown(name: str) -> NotFound:
    return NotFound(f"There is no knowledge base {name!r}. `eagle-rag kb list` shows them.")
