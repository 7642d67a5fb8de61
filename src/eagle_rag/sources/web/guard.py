"""Keep requests away from private addresses.

A name is resolved once, and the connection goes to the very address that was checked. So a
second answer from DNS cannot lead elsewhere.
"""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from eagle_rag.errors import Fatal

Address = IPv4Address | IPv6Address

_UNICAST_V6, _NAT64 = ip_network("2000::/3"), ip_network("64:ff9b::/96")
# What `is_global` lets through in some Python versions: tunnels, and Azure's host service.
_NOT_PUBLIC = [
    ip_network(network)
    for network in ("192.0.0.0/24", "224.0.0.0/4", "168.63.129.16/32", "2002::/16", "2001::/32")
]


def is_public(address: Address) -> bool:
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if address.version == 6 and address not in _UNICAST_V6:
        return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)


def permits(host: str, address: Address, allowed: Sequence[str]) -> bool:
    """Whether `host` may be reached at `address`. `allowed` is `urls.allow_private`."""
    host = host.lower().rstrip(".")
    for entry in allowed:
        if entry == host or (entry.startswith("*.") and host.endswith(entry[1:])):
            return True
        with suppress(ValueError):
            if address in ip_network(entry, strict=False):
                return True
    return is_public(address)


class GuardedTransport(httpx.AsyncHTTPTransport):
    def __init__(self, allowed: Sequence[str]) -> None:
        # The pool goes by address, and a connection verified for one name must serve no other.
        super().__init__(limits=httpx.Limits(max_connections=16, max_keepalive_connections=0))
        self._allowed = allowed

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        host = request.url.raw_host.decode("ascii")
        if request.url.scheme not in ("http", "https"):
            raise Fatal("bad_url", f"It leads to a {request.url.scheme}: URL, which is not read.")
        if not 0 <= (request.url.port or 0) <= 65535:
            raise httpx.InvalidURL("no such port")
        try:
            *earlier, last = await asyncio.to_thread(addresses, host, self._allowed)
        except ConnectionError as error:
            raise httpx.ConnectError(str(error)) from None
        for address in earlier:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await self._send(request, host, address)
        return await self._send(request, host, last)

    async def _send(self, request: httpx.Request, host: str, address: Address) -> httpx.Response:
        """Go to a fixed address. The Host header and the certificate still go by the name."""
        pinned = httpx.Request(
            request.method,
            request.url.copy_with(host=str(address)),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": host.rstrip(".")},
        )
        response = await super().handle_async_request(pinned)
        response.extensions["private"] = not is_public(address)
        return response


def addresses(host: str, allowed: Sequence[str]) -> list[Address]:
    """Those of a host that may be reached."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError) as error:
        if getattr(error, "errno", None) == socket.EAI_AGAIN:
            raise ConnectionError("its name could not be looked up") from None
        raise Fatal("bad_url", f"There is no host {host}. Check the URL.") from None
    distinct = dict.fromkeys(ip_address(item[4][0]) for item in found)
    if permitted := [item for item in distinct if permits(host, item, allowed)]:
        return permitted
    advice = "If it is yours, add it to urls.allow_private."
    raise Fatal("private_address", f"{host} is a private or local address. {advice}")


def connect(host: str, port: int, allowed: Sequence[str], timeout: float) -> socket.socket:
    for address in addresses(host, allowed):
        try:
            return socket.create_connection((str(address), port), min(timeout, 10))
        except OSError as error:
            why = error.strerror or "it did not answer in time"
    raise ConnectionError(why)


def refuse_in_the_clear(host: str, allowed: Sequence[str], better: str) -> None:
    """Call before a password is sent with no TLS."""
    if any(map(is_public, addresses(host, allowed))):
        raise Fatal("tls", f"The password would cross the internet in the clear. Use {better}.")
