"""API keys. Only a key's hash is stored, and it is shown once."""

import hashlib
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from eagle_rag.access import audit
from eagle_rag.access.rights import Access, Caller, Grant, Role
from eagle_rag.db import Database
from eagle_rag.db.schema import api_keys
from eagle_rag.db.sql import columns, now
from eagle_rag.errors import BadRequest, NotFound
from eagle_rag.telemetry import log
from eagle_rag.validation import listed, plain

PREFIX = "erk_"
FRESH = 0.25
"""Seconds for which a server trusts its copy of keys and sessions. A change waits as long."""
_MOST_GROUPS = 1000


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    name: str
    role: Role
    kb_names: Sequence[str] | None  # None for all
    created_at: float = 0
    revoked_at: float | None = None
    groups: Sequence[str] = ()
    expires_at: float | None = None
    last_used_at: float | None = None  # to the minute

    def caller(self) -> Caller:
        grants = (Grant.of(self.role, self.kb_names),)
        return Caller(f"key:{self.id}", self.name, grants, frozenset(self.groups))

    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= time.time()


@dataclass(frozen=True, slots=True)
class NewKey:
    key: str
    id: str
    name: str
    role: Role
    kb_names: Sequence[str] | None
    groups: Sequence[str] = ()
    expires_at: float | None = None


_COLUMNS = columns(api_keys, Key)


def digest(secret: str) -> str:
    # A key is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def forget_base(conn: sa.Connection, kb_name: str) -> bool:
    """Take a deleted knowledge base out of every key. Returns whether any had it."""
    limited = sa.select(*api_keys.c["id", "kb_names"]).where(api_keys.c.kb_names.is_not(None))
    having = [row for row in conn.execute(limited) if kb_name in row.kb_names]
    for row in having:
        rest = [name for name in row.kb_names if name != kb_name]
        conn.execute(api_keys.update().filter_by(id=row.id).values(kb_names=rest))
    return bool(having)


def checked_groups(groups: Sequence[str]) -> list[str]:
    if len(listed(groups, "groups")) > _MOST_GROUPS:
        raise BadRequest(f"There may be at most {_MOST_GROUPS:,} groups.")
    return sorted({plain(name, "A group", 500).strip().removeprefix("group:") for name in groups})


class Keys:
    def __init__(self, db: Database, access: Access) -> None:
        access.require("admin", everywhere=True)
        self._db, self._caller = db, access.caller

    def create(
        self,
        name: str,
        role: Role = "read",
        kb_names: Sequence[str] | None = None,
        *,
        groups: Sequence[str] = (),
        expires_at: float | None = None,
    ) -> NewKey:
        """From the first key on, every HTTP caller needs one. `expires_at` is in Unix seconds."""
        Grant.of(role, None)
        if kb_names is not None:
            names = listed(kb_names, "kb_names")
            kb_names = sorted({plain(kb, "A knowledge base's name", 256) for kb in names})
        if expires_at is not None and not time.time() < expires_at < 1e11:
            raise BadRequest("A key's expiry must lie in the future.")
        secret, key_id = PREFIX + secrets.token_urlsafe(32), secrets.token_hex(4)
        name, groups = plain(name, "A key's name", 100), checked_groups(groups)
        if any("," in group and "=" not in group for group in groups):  # as LDAP's names have
            raise BadRequest("Give each group by itself, with no commas.")
        rights = {"role": role, "kb_names": kb_names, "groups": groups, "expires_at": expires_at}
        with self._db.write() as conn:
            stored = {"id": key_id, "name": name, "digest": digest(secret), "created_at": now()}
            conn.execute(api_keys.insert().values(**rights, **stored))
            audit.record(conn, self._caller, audit.Event("added", "key", key_id, detail=rights))
        log.info("key %s was made, with the role %s", key_id, role)
        time.sleep(FRESH)
        return NewKey(secret, key_id, name, role, kb_names, groups, expires_at)

    def revoke(self, key_id: str) -> Key:
        change = api_keys.update().filter_by(id=key_id)
        change = change.values(revoked_at=sa.func.coalesce(api_keys.c.revoked_at, now()))
        with self._db.write() as conn:
            row = conn.execute(change.returning(*_COLUMNS)).first()
            if row is None:
                raise NotFound("No key has this id. `eagle-rag keys list` shows them.")
            audit.record(conn, self._caller, audit.Event("deleted", "key", key_id))
        log.info("key %s was revoked", key_id)
        time.sleep(FRESH)
        return Key(*row)

    def list(self) -> Sequence[Key]:
        """The oldest first, revoked ones too."""
        return [*self.by_digest().values()]

    def by_digest(self) -> Mapping[str, Key]:
        query = sa.select(api_keys.c.digest, *_COLUMNS).order_by(api_keys.c.created_at)
        return {row[0]: Key(*row[1:]) for row in self._db.execute(query)}
