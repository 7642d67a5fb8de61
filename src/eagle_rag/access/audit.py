"""The record of who did what. It holds ids, and neither the text nor the name of a document.

An entry is written in the transaction of its change. Only retention removes one.
"""

import csv
import datetime
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import sqlalchemy as sa

from eagle_rag.access.rights import OWNER, Access, Caller
from eagle_rag.db import Database
from eagle_rag.db.schema import audit, knowledge_bases
from eagle_rag.db.sql import AnySelect, columns, now
from eagle_rag.errors import BadRequest, Unavailable
from eagle_rag.records import Listing

Action = Literal[
    "signed_in", "signed_out", "refused", "read", "added", "changed", "deleted", "changed_access"
]
Kind = Literal["document", "knowledge_base", "key", "person", "job", "backup", "source", "setting"]
_AT_ONCE = 2000


@dataclass(frozen=True, slots=True)
class Entry:
    id: int
    at: float
    caller: str
    caller_name: str
    action: Action
    kind: Kind
    target: str  # the id of what it was done to
    kb_name: str | None
    detail: Mapping[str, Any] | None


@dataclass(frozen=True, slots=True)
class Event:
    action: Action
    kind: Kind
    target: str = ""
    kb_id: int | None = None
    detail: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class AuditFilter:
    caller: str | None = None  # an id or a name
    action: Action | None = None
    target: str | None = None
    kb_name: str | None = None
    since: float | None = None
    until: float | None = None


_ALL = AuditFilter()
_KB_NAME = sa.select(knowledge_bases.c.name).where(knowledge_bases.c.id == sa.bindparam("base"))
_INSERT = audit.insert().values(
    at=now(), kb_id=sa.bindparam("base"), kb_name=_KB_NAME.scalar_subquery()
)


def record(conn: sa.Connection, caller: Caller, *events: Event) -> None:
    who = {"caller": caller.id, "caller_name": caller.name}
    rows = [
        who
        | {"action": e.action, "kind": e.kind, "target": e.target}
        | {"base": e.kb_id, "detail": e.detail}
        for e in events
    ]
    if rows:
        conn.execute(_INSERT, rows)


def note(db: Database, caller: Caller, event: Event) -> None:
    """For what changes nothing else. If it cannot be recorded, it must not be done.

    The owner is exempt: they could open the home anyway, and must get files off a full disk.
    """
    try:
        with db.write() as conn:
            record(conn, caller, event)
    except Unavailable:
        if caller.id != OWNER.id:
            raise


def prune(db: Database, days: float) -> None:
    old = sa.select(audit.c.id).where(audit.c.at < now() - days * 86_400).limit(_AT_ONCE)
    while ids := db.scalars(old).all():
        with db.write() as conn:
            conn.execute(audit.delete().where(audit.c.id.in_(ids)))


class Audit:
    """An admin sees the entries of their knowledge bases, and an operator all."""

    def __init__(self, db: Database, access: Access) -> None:
        access.require("admin")
        self._db, self._access = db, access

    def list(
        self, which: AuditFilter = _ALL, *, limit: int | None = 100, offset: int = 0
    ) -> Listing[Entry]:
        """The newest first."""
        return self._db.page(self._query(which), limit, offset, lambda row: Entry(*row))

    def csv(self, which: AuditFilter = _ALL) -> Iterator[str]:
        """All that match, for a spreadsheet. The mark at the start tells it that this is UTF-8."""
        header = ("time", "caller", "caller_name", "action", "kind", "target", "kb_name", "detail")
        rest = query = self._query(which).limit(_AT_ONCE)
        yield "\ufeff" + _lines([header])
        while entries := [Entry(*row) for row in self._db.execute(rest)]:
            yield _lines(map(_cells, entries))
            last = entries[-1]
            rest = query.where(sa.tuple_(audit.c.at, audit.c.id) < (last.at, last.id))

    def _query(self, which: AuditFilter) -> AnySelect:
        if which.action not in (None, *get_args(Action)):
            raise BadRequest(f"action must be one of {', '.join(get_args(Action))}.")
        query = sa.select(*columns(audit, Entry)).order_by(audit.c.at.desc(), audit.c.id.desc())
        if not self._access.is_operator:
            # By both: a name may be given again, and a restore brings other ids.
            own = sa.select(*knowledge_bases.c["id", "name"]).where(self._access.condition("admin"))
            query = query.where(sa.tuple_(audit.c.kb_id, audit.c.kb_name).in_(own))
        if which.caller is not None:
            query = query.where(
                (audit.c.caller == which.caller)
                | (sa.func.lower(audit.c.caller_name) == which.caller.lower())
            )
        if which.since is not None:
            query = query.where(audit.c.at >= which.since)
        if which.until is not None:
            query = query.where(audit.c.at < which.until)
        equal = {"action": which.action, "target": which.target, "kb_name": which.kb_name}
        return query.filter_by(**{name: it for name, it in equal.items() if it is not None})


def _cells(entry: Entry) -> list[str]:
    moment = datetime.datetime.fromtimestamp(entry.at, datetime.UTC).isoformat(timespec="seconds")
    detail = json.dumps(entry.detail, ensure_ascii=False) if entry.detail else ""
    said = (entry.caller, entry.caller_name, entry.action, entry.kind, entry.target, entry.kb_name)
    return [moment, *(_inert(text or "") for text in (*said, detail))]


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and may start a cell at a semicolon."""
    parts = " ".join(text.split()).split(";")
    return ";".join(
        "'" * part.lstrip(' "').startswith(tuple("=+-@＝＋－＠")) + part for part in parts
    )


def _lines(rows: Iterable[Iterable[str]]) -> str:
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
