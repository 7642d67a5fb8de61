"""Tell who is behind a session's cookie or an agent's token."""

import asyncio
import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cachetools import TTLCache

from eagle_rag.access.keys import FRESH, digest
from eagle_rag.access.people import SESSION_PREFIX, Sessions
from eagle_rag.access.rights import Caller
from eagle_rag.config.people import SignIn
from eagle_rag.errors import Refused, Unavailable
from eagle_rag.remote_calls import BadToken, LacksScope, threaded

if TYPE_CHECKING:
    from eagle_rag.access.oidc import Provider

METADATA = "/.well-known/oauth-protected-resource"
_PATIENCE, _GLANCE, _IN_OUTAGE = 12, 0.2, 900  # seconds


@dataclass(frozen=True, slots=True)
class _Seen:
    caller: Caller
    at: float
    expires_at: float = math.inf


class Visitors:
    def __init__(self, settings: SignIn, sessions: Sessions, provider: "Provider") -> None:
        self.settings, self.sessions, self.provider = settings, sessions, provider
        self.url = (settings.url or "").rstrip("/")
        self.is_secure = self.url.startswith("https")
        self._seen: TTLCache[tuple[str, str], _Seen] = TTLCache(10_000, _IN_OUTAGE)

    def may_own(self, secret: str) -> bool:
        return secret.startswith(SESSION_PREFIX) or secret.count(".") == 2

    async def identify(self, secret: str, path: str, in_outage: bool) -> Caller:
        name = (digest(secret), resource := self.resource(path))
        seen = self._seen.get(name)
        seen = seen if seen and time.time() < seen.expires_at else None
        if seen and time.monotonic() < seen.at + FRESH:
            return seen.caller
        try:
            async with asyncio.timeout(_GLANCE if seen and in_outage else _PATIENCE):
                seen = self._seen[name] = await threaded(self._look_up, secret, resource)
        except (TimeoutError, Unavailable) as error:
            if not (seen and in_outage):
                part = getattr(error, "part", "database")
                raise Unavailable(part, "`eagle-rag health` tells why") from error
        except Exception:
            self._seen.pop(name, None)
            raise
        return seen.caller

    def resource(self, path: str) -> str:
        """What a token must have been issued for, to be used on this path."""
        return f"{self.url}/mcp" if path.rstrip("/") == "/mcp" else self.url

    def described(self, path: str) -> dict[str, Any]:
        """As RFC 9728 asks."""
        return {
            "scopes_supported": [
                *self.provider.scopes(),
                *filter(None, [self.settings.token_scope]),
            ],
            "resource": self.resource(path),
            "resource_name": "Eagle-RAG",
            "authorization_servers": [self.settings.issuer],
            "bearer_methods_supported": ["header"],
        }

    def challenge(self, path: str) -> dict[str, str]:
        """What tells an MCP client where to sign in."""
        return {
            "resource_metadata": self.url + METADATA + self.resource(path).removeprefix(self.url)
        }

    def _look_up(self, secret: str, resource: str) -> _Seen:
        began = time.monotonic()
        if secret.startswith(SESSION_PREFIX):
            if not (caller := self.sessions.caller_of(secret)):
                raise BadToken("Your session has ended. Sign in again.")
            return _Seen(caller, began)
        audiences = [resource, self.url, f"{self.url}/", self.settings.audience or resource]
        try:
            identity, claims = self.provider.bearer(secret, audiences)
        except Refused as error:
            raise BadToken(f"This token is refused: {error}.") from None
        scopes = claims.get("scope") or claims.get("scp") or ""
        scopes = scopes.split() if isinstance(scopes, str) else scopes
        if (needed := self.settings.token_scope) and needed not in scopes:
            raise LacksScope(needed)
        if not (caller := self.sessions.caller_with(identity)):
            raise BadToken("You were signed out since this token was issued. Sign in again.")
        return _Seen(caller, began, claims["exp"])
