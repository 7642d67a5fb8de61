"""Who may come in: checks of host and origin; keys, sessions and agents' tokens."""

import asyncio
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from eagle_rag.access.keys import FRESH, Key, Keys, digest
from eagle_rag.access.rights import OWNER, Caller
from eagle_rag.api import peers
from eagle_rag.api.visitors import Visitors
from eagle_rag.config import Settings
from eagle_rag.config.people import is_loopback
from eagle_rag.errors import Forbidden, Unavailable
from eagle_rag.remote_calls import BadToken, Unauthorized, threaded

Known = Mapping[str, Key]  # by digest
_PATIENCE, _GLANCE = 5, 0.2  # seconds to wait for the keys; and when an older copy will do
_FROM_SETTINGS = Key("settings", "server.admin_key", "admin", None)
_FROM_A_PROXY = re.compile("forwarded|-ip$|^via$|^x-(original|envoy)-|^tailscale-")  # header names
MAKE_ONE = "Make one with `eagle-rag keys create NAME`."


class Gate:
    def __init__(self, all_settings: Settings, keys: Keys, visitors: Visitors | None) -> None:
        settings, public = all_settings.server, all_settings.sign_in.url
        self._keys, self._visitors, self._exposed = keys, visitors, not is_loopback(settings.host)
        self._hosts = {_host_of(name.rpartition("//")[2]) for name in settings.allowed_hosts}
        # By its port too: on a laptop, other servers have the same host.
        self._public = urlsplit(public or "").netloc
        own = settings.admin_key
        self._fixed = {digest(own.get_secret_value()): _FROM_SETTINGS} if own else {}
        self._known: Known | None = None
        self._read_at = self._asked_at = -FRESH
        self._reading: asyncio.Future[Known] | None = None

    def check_address(self, request: HTTPConnection) -> None:
        """Keep web pages out: another site's script, or a name that was rebound to this machine."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        name = _host_of(host)
        # Where every caller needs a key, a rebound name gains nothing.
        if not (is_loopback(name) or name in self._hosts or self._exposed or self._visitors):
            raise Forbidden("This host name is not ours. Add it to server.allowed_hosts.")
        site = (origin or "").partition("//")[2]
        foreign = (
            origin is not None
            and site not in (host, self._public or host)
            and _host_of(site) not in self._hosts
        )
        # A picture or a script is fetched with no Origin. Following a link to us is harmless.
        embedded = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign or (embedded and request.headers.get("sec-fetch-dest") != "document"):
            raise Forbidden("Pages from another origin may not call this server.")

    async def identify(
        self, request: HTTPConnection, secret: str | None = None, in_outage: bool = False
    ) -> Caller:
        """`in_outage` is for routes that must answer without the database."""
        known = await self._current(in_outage)
        if not known and self._is_local(request):
            return OWNER  # whatever it sent: chat clients insist on some key
        secret = secret or _secret_of(request)
        if not secret:
            how = "Sign in, or send a key" if self._visitors else "Send a key"
            raise Unauthorized(f"{how}, as `Authorization: Bearer KEY`. {MAKE_ONE}")
        key = known.get(digest(secret))
        if key is None and self._visitors and self._visitors.may_own(secret):
            return await self._visitors.identify(secret, request.scope["path"], in_outage)
        if key is None or key.revoked_at:
            raise BadToken(f"This key is unknown or revoked. {MAKE_ONE}")
        if key.has_expired():
            raise BadToken(f"This key has expired. {MAKE_ONE}")
        return key.caller()

    def read_keys(self) -> Known:
        began = time.monotonic()
        known = {**self._keys.by_digest(), **self._fixed}
        if began > self._read_at:
            self._known, self._read_at = known, began
        return known

    async def _current(self, in_outage: bool) -> Known:
        arrived = time.monotonic()
        try:
            while self._known is None or self._read_at < arrived - FRESH:
                reading = self._refresh()
                glance = self._asked_at + _GLANCE - time.monotonic()
                async with asyncio.timeout(glance if in_outage else _PATIENCE):
                    await asyncio.shield(reading)
        except (TimeoutError, Unavailable) as error:
            if not in_outage or self._known is None:
                # Without the cause, as the caller is not yet known.
                raise Unavailable("database", "`eagle-rag health` tells why") from error
        return self._known

    def _refresh(self) -> asyncio.Future[Known]:
        """One read at a time, unless it hangs."""
        moment = time.monotonic()
        if not self._reading or self._reading.done() or moment > self._asked_at + _PATIENCE:
            self._reading, self._asked_at = threaded(self.read_keys), moment
            self._reading.add_done_callback(asyncio.Future.exception)  # its waiters may be gone
        return self._reading

    def _is_local(self, request: HTTPConnection) -> bool:
        """A proxy can pass for a local caller, so where one is expected nobody counts as local."""
        headers, client = request.headers, request.client
        return (
            not (self._exposed or self._hosts or self._visitors)
            and client is not None
            and is_loopback(client.host)
            and is_loopback(_host_of(headers.get("host", "")))
            and not any(map(_FROM_A_PROXY.search, headers))
            and not peers.is_another_user(client, request.scope["server"])
        )


def cookie_of(request: HTTPConnection) -> str:
    """The cookie's name has the port, as a browser keeps one set for all ports of a host."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"eagle_rag_key_{port}" if port.isascii() and port.isdigit() else "eagle_rag_key"


def _secret_of(request: HTTPConnection) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    return request.headers.get("x-api-key") or request.cookies.get(cookie_of(request))


@lru_cache(256)
def _host_of(address: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{address}").hostname or "?"
    return "?"
