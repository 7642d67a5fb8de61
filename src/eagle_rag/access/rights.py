"""Who a caller is, and their role in each knowledge base. `readers` decides within one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, get_args

from eagle_rag.config import NAMESPACE
from eagle_rag.db import Condition
from eagle_rag.db.schema import knowledge_bases as bases
from eagle_rag.db.sql import among
from eagle_rag.errors import BadRequest, Forbidden

Role = Literal["read", "write", "admin"]
ROLES: Sequence[Role] = get_args(Role)


class Grant(NamedTuple):
    role: Role
    kb_names: frozenset[str] | None = None  # None for all

    @classmethod
    def of(cls, role: Role, kb_names: Iterable[str] | None) -> Self:
        if role not in ROLES:
            raise BadRequest(f"role must be one of {', '.join(ROLES)}.")
        return cls(role, None if kb_names is None else frozenset(kb_names))


@dataclass(frozen=True, slots=True)
class Caller:
    id: str  # `owner`, `key:…` or `user:…`
    name: str
    grants: tuple[Grant, ...]
    groups: frozenset[str] = frozenset()


OWNER = Caller("owner", "this machine", (Grant("admin"),))
"""Whoever may open the home or the database, and so needs no key."""


@dataclass(frozen=True, slots=True)
class Access:
    namespace: str
    caller: Caller = OWNER

    def reach(self, role: Role) -> frozenset[str] | None:
        """The knowledge bases in which the caller has at least this role. None for all."""
        names = [grant.kb_names for grant in self._grants(role)]
        return None if None in names else frozenset[str]().union(*filter(None, names))

    @property
    def kb_names(self) -> frozenset[str] | None:
        return self.reach("read")

    @property
    def role(self) -> Role:
        """The highest, in any knowledge base."""
        return max((grant.role for grant in self.caller.grants), key=ROLES.index, default="read")

    @property
    def sees_all(self) -> bool:
        return self.kb_names is None

    @property
    def is_operator(self) -> bool:
        return self.reach("admin") is None

    def has(self, role: Role, kb_name: str | None = None) -> bool:
        """In that knowledge base or, with none named, in any."""
        if kb_name is None:
            return bool(self._grants(role))
        return (names := self.reach(role)) is None or kb_name in names

    def allows(self, kb_name: str) -> bool:
        return self.has("read", kb_name)

    def require(self, role: Role, kb_name: str | None = None, everywhere: bool = False) -> None:
        """`everywhere` is for what concerns every knowledge base, such as keys and backups.

        A knowledge base that is out of sight passes, for its look-up to find nothing.
        """
        if not self.has(role):
            raise Forbidden(f"This needs the role {role}; yours is {self.role}.")
        if kb_name is not None and self.allows(kb_name) and not self.has(role, kb_name):
            raise Forbidden(f"This needs the role {role} in the knowledge base {kb_name!r}.")
        if everywhere and self.reach(role) is not None:
            raise Forbidden(f"This needs the role {role} in all knowledge bases.")

    def condition(self, role: Role = "read") -> Condition:
        """For a query that joins `knowledge_bases`."""
        mine, names = bases.c.namespace == self.namespace, self.reach(role)
        return mine if names is None else mine & among(bases.c.name, names)

    def narrowed(self, limit: Grant) -> Self:
        def cut(grant: Grant) -> Grant:
            names = [each for each in (grant.kb_names, limit.kb_names) if each is not None]
            role = min(grant.role, limit.role, key=ROLES.index)
            return Grant(role, frozenset.intersection(*names) if names else None)

        caller = replace(self.caller, grants=tuple(map(cut, self.caller.grants)))
        return replace(self, caller=caller)

    def in_namespace(self, namespace: str | None, may_leave: bool) -> Self:
        """Each namespace has its own knowledge bases and its own index."""
        if namespace is None or namespace == self.namespace:
            return self
        # The same name elsewhere is another knowledge base.
        if not self.sees_all:
            raise Forbidden("A key for some knowledge bases cannot name another namespace.")
        if not may_leave:
            advice = "To name another, set plugins.allow_namespace_override."
            raise Forbidden(f"This service works in the namespace {self.namespace!r}. {advice}")
        if not re.fullmatch(NAMESPACE, namespace):
            raise BadRequest("A namespace has lower-case letters, digits and underscores.")
        wide = tuple(grant for grant in self.caller.grants if grant.kb_names is None)
        return replace(self, namespace=namespace, caller=replace(self.caller, grants=wide))

    def _grants(self, role: Role) -> list[Grant]:
        enough = ROLES[ROLES.index(role) :]
        return [grant for grant in self.caller.grants if grant.role in enough]
