"""What a caller asks of a sync, and the part of it that can be saved."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from eagle_rag.access import readers as rights
from eagle_rag.access import vault
from eagle_rag.access.rights import Access, Caller, Grant
from eagle_rag.catalog.facets import checked_tags
from eagle_rag.config import Settings
from eagle_rag.errors import BadRequest, Conflict, Forbidden
from eagle_rag.validation import listed, plain

Saved = Mapping[str, Any]
_PLAIN = ("ignore", "tags", "options", "link")
_SECRETS = ("secret", "secret_env", "secret_file")
_SHORTEST, _LONGEST_SECRET = 1, 20_000  # seconds between runs; bytes


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """None takes what was saved."""

    ignore: Sequence[str] | None = None
    tags: Sequence[str] | None = None  # added to each document's own
    readers: Sequence[str] | None = None  # always remembered
    options: Mapping[str, str] | None = None  # of its kind
    link: str | None = None  # a citation's address, with `{path}` in it
    secret: str | None = field(default=None, repr=False)
    secret_env: str | None = None
    secret_file: str | os.PathLike[str] | None = None
    save: bool = False
    every: float | None = None  # seconds; it implies `save`, and 0 ends a schedule
    dry_run: bool = False
    allow_empty: bool = False
    confirm: bool = False
    create_kb: bool = True
    settle: float = 1
    is_remote: bool = False  # its caller may name only server.allowed_folders

    def checked(self, access: Access, kb_name: str) -> Self:
        access.require("write", kb_name)
        if sum(getattr(self, name) is not None for name in _SECRETS) > 1:
            raise BadRequest("Give the secret in only one way.")
        if (self.secret_env or self.secret_file) and not access.is_operator:
            raise Forbidden("Only an admin of all knowledge bases may name a variable or a file.")
        if self.every and not (
            isinstance(self.every, int | float) and _SHORTEST <= self.every < 1e9
        ):
            raise BadRequest(f"`every` is in seconds, and at least {_SHORTEST}.")
        options = self.options and {name: str(value) for name, value in self.options.items()}
        if any(re.search(r"://[^/]*@", value) for value in (options or {}).values()):
            raise BadRequest("An option must hold no user or password. Give that as the secret.")
        if self.link and not (
            self.link.startswith(("http://", "https://")) and "{path}" in self.link
        ):
            raise BadRequest("`link` is a URL with {path} in it, as https://wiki.example/{path}.")
        for text in filter(None, [*listed(self.ignore or (), "ignore"), self.link]):
            plain(text.strip() or "-", "A pattern or a link", 2000)
        readers = None if self.readers is None else rights.checked(self.readers)
        rights.require_among(access, kb_name, readers and rights.stored(readers))
        file = self.secret_file and str(Path(self.secret_file).expanduser().absolute())
        tags = None if self.tags is None else checked_tags(self.tags)
        return replace(self, readers=readers, tags=tags, secret_file=file, options=options)

    def completed(self, saved: Saved | None, access: Access, settings: Settings) -> Self:
        """Only its owner, or an operator, may use a saved secret with other options."""
        if not saved:
            return self
        is_own = may_change(saved, access)
        if not is_own and (self.save or self.every is not None):
            raise Forbidden(
                "Someone else has saved this source. Only they, or an operator, may change it."
            )
        kept = {name: saved[name] for name in _PLAIN if getattr(self, name) is None}
        options = {**(saved["options"] or {}), **(self.options or {})}
        kept["options"] = {name: value for name, value in options.items() if value}
        if is_own and all(getattr(self, name) is None for name in _SECRETS):
            kept |= {name: saved[name] for name in _SECRETS}
            kept["secret"] = saved["secret"] and vault.unseal(settings, saved["secret"])
        return replace(self, **kept)

    def to_save(self, place: str, access: Access, settings: Settings) -> Saved:
        """A job acts for whoever saved it, with the rights that they then had."""
        caller = access.caller
        who = {"id": caller.id, "name": caller.name, "groups": sorted(caller.groups)}
        grants = [[role, None if names is None else sorted(names)] for role, names in caller.grants]
        said = {name: getattr(self, name) for name in (*_PLAIN, *_SECRETS, "is_remote")}
        said["secret"] = self.secret and vault.seal(settings, self.secret)
        return said | {"place": place, "by": who | {"grants": grants}, "at": time.time()}

    def the_secret(self) -> str | None:
        if self.secret_env:
            if not (found := os.environ.get(self.secret_env)):
                # Not by its name, in case that is the secret, given by mistake.
                raise Conflict("The variable that holds this source's secret is not set here.")
            return found
        if self.secret_file:
            try:
                with Path(self.secret_file).open(encoding="utf-8-sig") as file:
                    return file.read(_LONGEST_SECRET).strip("\r\n")
            except (OSError, UnicodeError) as error:
                why = getattr(error, "strerror", "it is not UTF-8")
                raise Conflict(
                    f"The file with this source's secret cannot be read: {why}."
                ) from None
        return self.secret or None


def may_change(saved: Saved, access: Access) -> bool:
    by = saver_of(saved)
    return access.is_operator or (by.id == access.caller.id and not Access("", by).is_operator)


def saver_of(saved: Saved) -> Caller:
    by = saved["by"]
    grants = tuple(Grant.of(*grant) for grant in by["grants"])
    return Caller(by["id"], by["name"], grants, frozenset(by["groups"]))
