"""The people who have signed in, and their sessions. A person is an issuer and a `sub`."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from eagle_rag.access import audit
from eagle_rag.access.keys import FRESH, digest
from eagle_rag.access.rights import Access, Caller, Grant
from eagle_rag.config.people import SignIn
from eagle_rag.db import Database, Exclusive, facts
from eagle_rag.db.schema import api_keys, people, sessions
from eagle_rag.db.sql import now
from eagle_rag.errors import Forbidden, NotFound
from eagle_rag.records import Listing

SESSION_PREFIX = "ers_"
FIRST_ISSUER = "first_issuer"  # the name of a fact


@dataclass(frozen=True, slots=True)
class Identity:
    """What a provider says of someone."""

    issuer: str
    subject: str
    name: str
    email: str | None
    groups: Sequence[str]
    issued_at: float


@dataclass(frozen=True, slots=True)
class Person:
    id: str  # as `readers` name them
    issuer: str
    subject: str
    name: str
    email: str | None
    groups: Sequence[str]  # at their last sign-in
    signed_in_at: float | None  # None if only their agent has come
    signed_out_at: float | None = None  # by an admin
    token_issued_at: float | None = None  # of the newest that an agent has brought
    sessions: int = 0  # that are open


_OPEN = ~sessions.c.ended & (sessions.c.expires_at > now())
_COUNT = sa.select(sa.func.count()).where(sessions.c.person_id == people.c.id, _OPEN)
_SELECT = sa.select(people, _COUNT.correlate(people).scalar_subquery())


class Sessions:
    def __init__(self, db: Database, settings: SignIn) -> None:
        self._db, self._settings = db, settings

    def note_key(self, caller: Caller) -> None:
        """Someone has signed in to the console with a key."""
        audit.note(
            self._db, caller, audit.Event("signed_in", "key", caller.id.removeprefix("key:"))
        )

    def is_spent(self, state: str) -> bool:
        return bool(self._db.scalar(sa.select(sessions.c.digest).filter_by(state=state)))

    def open(self, identity: Identity, state: str) -> str:
        """Returns the session's secret. The person's other sessions get these groups too."""
        secret = SESSION_PREFIX + secrets.token_urlsafe(32)
        with self._db.exclusive() as conn:
            caller = self._caller(_enter(conn, identity), identity.name, identity.groups)
            said = {"name": identity.name, "email": identity.email, "groups": identity.groups}
            conn.execute(people.update().filter_by(id=caller.id).values(**said, signed_in_at=now()))
            if caller.grants:
                row = {"digest": digest(secret), "person_id": caller.id, "state": state}
                ends = now() + self._settings.session_hours * 3600
                conn.execute(sessions.insert().values(**row, expires_at=ends))
            action: audit.Action = "signed_in" if caller.grants else "refused"
            detail = {"groups": identity.groups}
            audit.record(conn, caller, audit.Event(action, "person", caller.id, detail=detail))
        time.sleep(FRESH)
        _require_role(caller)
        return secret

    def caller_of(self, secret: str) -> Caller | None:
        query = sa.select(*people.c["id", "name", "groups"]).join(sessions).where(_OPEN)
        query = query.where(people.c.issuer == self._settings.issuer)
        row = self._db.execute(query.where(sessions.c.digest == digest(secret))).first()
        return _require_role(self._caller(*row)) if row else None

    def caller_with(self, identity: Identity) -> Caller | None:
        """For an agent's token. None if its person was signed out since it was issued."""
        query = _SELECT.filter_by(issuer=identity.issuer, subject=identity.subject)
        if (row := self._db.execute(query).first()) is None:
            with self._db.exclusive() as conn:
                _enter(conn, identity)
            row = self._db.execute(query).one()
        person, groups = Person(*row), set(identity.groups)
        if identity.issued_at <= (person.signed_out_at or -1):
            return None
        if identity.issued_at < (person.signed_in_at or 0):  # the sign-in knows better
            groups &= set(person.groups)
        caller = _require_role(self._caller(person.id, person.name, sorted(groups)))
        if identity.issued_at > (person.token_issued_at or -1):
            with self._db.write() as conn:
                newest = people.update().filter_by(id=person.id)
                conn.execute(newest.values(token_issued_at=identity.issued_at))
                detail = {"groups": identity.groups, "by": "token"}
                audit.record(
                    conn, caller, audit.Event("signed_in", "person", person.id, None, detail)
                )
        return caller

    def close(self, secret: str) -> None:
        change = sessions.update().filter_by(digest=digest(secret)).where(_OPEN).values(ended=True)
        with self._db.write() as conn:
            for person_id in conn.scalars(change.returning(sessions.c.person_id)).all():
                name = conn.scalar(sa.select(people.c.name).filter_by(id=person_id))
                event = audit.Event("signed_out", "person", person_id)
                audit.record(conn, Caller(person_id, name or "", ()), event)
        time.sleep(FRESH)

    def _caller(self, person_id: str, name: str, groups: Sequence[str]) -> Caller:
        fitting = (rule for rule in self._settings.roles if rule.group in ("*", *groups))
        grants = tuple(Grant.of(rule.role, rule.kb_names) for rule in fitting)
        return Caller(person_id, name, grants, frozenset(groups))


class People:
    def __init__(self, db: Database, access: Access) -> None:
        access.require("admin", everywhere=True)
        self._db, self._caller = db, access.caller

    def list(self, *, limit: int | None = 100, offset: int = 0) -> Listing[Person]:
        query = _SELECT.order_by(people.c.name, people.c.id)
        return self._db.page(query, limit, offset, lambda row: Person(*row))

    def strangers(self, readers: Sequence[str]) -> dict[str, str | None]:
        """Those that fit no key or person so far, each with one that may have been meant."""
        known: dict[str, str] = {}
        for row in self._db.execute(sa.select(*api_keys.c["id", "groups"])):
            known |= {name: name for name in (f"key:{row.id}", *(f"group:{g}" for g in row.groups))}
        for person in self.list(limit=None).items:
            known |= {f"group:{group}": f"group:{group}" for group in person.groups}
            known |= dict.fromkeys(
                (person.id, f"user:{person.email}", f"user:{person.name}"), person.id
            )
        alike = {name.casefold(): meant for name, meant in known.items()}
        return {name: alike.get(name.casefold()) for name in readers if known.get(name) != name}

    def sign_out(self, person_id: str) -> Person:
        """End all their sessions, and refuse the tokens that their agents now have."""
        person_id = f"user:{person_id.removeprefix('user:')}"
        with self._db.write() as conn:
            conn.execute(people.update().filter_by(id=person_id).values(signed_out_at=now()))
            if (row := conn.execute(_SELECT.filter_by(id=person_id)).first()) is None:
                raise NotFound("Nobody has this id. `eagle-rag people list` shows them.")
            conn.execute(sessions.update().filter_by(person_id=person_id).values(ended=True))
            audit.record(conn, self._caller, audit.Event("signed_out", "person", person_id))
        time.sleep(FRESH)
        return replace(Person(*row), sessions=0)


def prune(db: Database) -> None:
    """An ended session stays for a day, so that its sign-in cannot be replayed."""
    old = sessions.c.expires_at < now() - 86_400
    if db.scalar(sa.select(sessions.c.digest).where(old).limit(1)):
        with db.write() as conn:
            conn.execute(sessions.delete().where(old))


def _enter(conn: Exclusive, identity: Identity) -> str:
    """Only the first provider's people have short ids, so that no other's `sub` inherits one."""
    same = {"issuer": identity.issuer, "subject": identity.subject}
    if known := conn.scalar(sa.select(people.c.id).filter_by(**same)):
        return str(known)
    if not (first := facts.recall(conn, FIRST_ISSUER)):
        facts.record(conn, FIRST_ISSUER, first := identity.issuer)
    where = "" if first == identity.issuer else f"{identity.issuer}#"
    said = {"name": identity.name, "email": identity.email, "groups": identity.groups}
    conn.execute(
        people.insert().values(id=(new := f"user:{where}{identity.subject}"), **same, **said)
    )
    return new


def _require_role(caller: Caller) -> Caller:
    if not caller.grants:
        raise Forbidden("None of your groups has a role here. Ask an admin to see sign_in.roles.")
    return caller
