"""Settings for sign-in, each caller's limits, and how long their records are kept."""

import ipaddress
from contextlib import suppress
from functools import lru_cache
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from eagle_rag.config.section import Section


class RoleOfGroup(Section):
    group: str
    role: Literal["read", "write", "admin"] = "read"
    kb_names: list[str] | None = None


class SignIn(Section):
    issuer: str | None = Field(None, description="The address of your OpenID Connect provider.")
    client_id: str | None = Field(None, description="The id that the provider gave this server.")
    client_secret: SecretStr | None = Field(None, description="Its secret, if it has one.")
    url: str | None = Field(None, description="This server's address, as people type it.")
    roles: list[RoleOfGroup] = Field(
        [], description="Each has a `group` (or `*` for all), a `role`, and perhaps `kb_names`."
    )
    groups_claim: str = Field(
        "groups", description="The claim that lists groups. Dots lead into a nested one."
    )
    scopes: list[str] | None = Field(
        None, description="Scopes to ask for. Default: profile, email and groups, where offered."
    )
    session_hours: float = Field(12, gt=0, description="Hours for which a sign-in holds.")
    audience: str | None = Field(
        None, description="An audience that agents' tokens may have in place of this server's URL."
    )
    token_scope: str | None = Field(None, description="A scope that agents' tokens must have.")

    @field_validator("issuer", "url")
    @classmethod
    def _is_safe(cls, address: str | None) -> str | None:
        if address is not None and not is_safe_address(address):
            raise ValueError("it must start with https://, unless it is on this machine")
        return address

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        needed = ("issuer", "client_id", "url", "roles")
        if 0 < len(missing := [name for name in needed if not getattr(self, name)]) < len(needed):
            raise ValueError(f"signing in also needs sign_in.{' and sign_in.'.join(missing)}")
        return self


class Limits(Section):
    requests_a_minute: int = Field(
        20_000, gt=0, description="HTTP requests for each key or person, over all servers."
    )
    tokens_a_day: int = Field(
        50_000_000, gt=0, description="Language-model tokens for each key or person in a UTC day."
    )


class Retention(Section):
    conversation_days: float | None = Field(
        None, gt=0, description="Days after which a saved turn is deleted. Unset, never."
    )
    audit_days: float | None = Field(
        None, ge=1, description="Days after which an audit entry is deleted. Unset, never."
    )


@lru_cache(256)
def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def is_safe_address(address: str) -> bool:
    """Whether secrets may be sent to it."""
    parts = urlsplit(address)
    host = parts.hostname or ""
    return bool(host) and (
        parts.scheme == "https" or (parts.scheme == "http" and is_loopback(host))
    )
