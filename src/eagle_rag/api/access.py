"""What a route declares that it needs. `Reader`, `Writer` and `Admin` give the service as the
caller may see it; `Operator` is an admin of all knowledge bases."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from starlette.requests import HTTPConnection

from eagle_rag.access.rights import Caller, Role
from eagle_rag.api.gate import Gate
from eagle_rag.api.pace import Pace
from eagle_rag.api.visitors import Visitors
from eagle_rag.monitoring.secrets import redactor
from eagle_rag.service import EagleRAG


class Site:
    """What all requests to one server share."""

    def __init__(self, rag: EagleRAG) -> None:
        self.rag, self.redact = rag, redactor(rag.settings)
        meter, self.sessions, provider = rag.door()
        self.visitors = (
            Visitors(rag.settings.sign_in, self.sessions, provider) if provider else None
        )
        self.gate, self.pace = Gate(rag.settings, rag.keys, self.visitors), Pace(meter)
        self.metrics = rag.metrics()
        self.closing = asyncio.Event()


def site_of(request: HTTPConnection) -> Site:
    site: Site = request.app.state.site
    return site


async def caller_of(request: HTTPConnection, in_outage: bool = False) -> Caller:
    """The first call for a request also counts it."""
    if "caller" not in request.scope:
        site = site_of(request)
        found = await site.gate.identify(request, in_outage=in_outage)
        await site.pace.admit(found)
        request.scope["caller"] = found
    caller: Caller = request.scope["caller"]
    return caller


def in_namespace(rag: EagleRAG, namespace: str | None) -> EagleRAG:
    return rag if namespace in (None, rag.access.namespace) else rag.view(namespace=namespace)


def needs(
    role: Role, everywhere: bool = False, in_outage: bool = False
) -> Callable[..., Awaitable[EagleRAG]]:
    async def view(request: Request, plugin_namespace: str | None = None) -> EagleRAG:
        rag = site_of(request).rag.acting_for(await caller_of(request, in_outage))
        rag.access.require(role, everywhere=everywhere)
        return in_namespace(rag, plugin_namespace)

    return view


Reader = Annotated[EagleRAG, Depends(needs("read"))]
Writer = Annotated[EagleRAG, Depends(needs("write"))]
Admin = Annotated[EagleRAG, Depends(needs("admin"))]
Operator = Annotated[EagleRAG, Depends(needs("admin", everywhere=True))]


async def _window(
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> dict[str, Any]:
    return {"limit": limit, "offset": offset}


Paged = Annotated[dict[str, Any], Depends(_window)]
