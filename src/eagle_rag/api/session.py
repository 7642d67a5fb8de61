"""Sign in and out: with a key, or through the provider."""

import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from eagle_rag.access.people import SESSION_PREFIX
from eagle_rag.access.rights import OWNER, ROLES, Access, Caller, Role
from eagle_rag.api.access import caller_of, site_of
from eagle_rag.api.gate import MAKE_ONE, cookie_of
from eagle_rag.api.replies import Json
from eagle_rag.api.visitors import METADATA, Visitors
from eagle_rag.errors import EagleError, Forbidden, NotFound, Refused
from eagle_rag.remote_calls import Body, Unauthorized, threaded
from eagle_rag.telemetry import log

router = APIRouter(tags=["people and keys"])
_OPEN: dict[str, Any] = {"security": [{}]}
# These two are Lax, as the way back from the provider is a visit from another site.
_BEGUN, _PROBLEM = "eagle_rag_sign_in", "eagle_rag_problem"
_TO_SIGN_IN = 900  # seconds


@dataclass(frozen=True, slots=True)
class Who:
    name: str
    role: Role  # the highest, in any knowledge base
    kb_names: Sequence[str] | None
    key_id: str | None  # None for a person, and where no key is needed
    id: str  # as `readers` name them
    groups: Sequence[str]
    roles: Mapping[str, Sequence[str] | None]  # the knowledge bases in which each holds


@dataclass(frozen=True, slots=True)
class Doorway:
    caller: Who | None
    has_provider: bool
    problem: str | None = None  # why the last sign-in failed, or why the caller is not let in


class SignIn(Body):
    key: str = Field(min_length=1)


@router.get("/session", response_model=Who)
async def who_am_i(request: Request) -> Response:
    return Json(_who(await caller_of(request)))


@router.get("/console/caller", include_in_schema=False)
async def console_caller(request: Request) -> Response:
    """Unlike /session, a stranger is no error here, and it answers while the database is down.

    An open console asks every few seconds, which must not use up its caller's requests.
    """
    who, problem = None, unquote(request.cookies.get(_PROBLEM, "")) or None
    try:
        who = _who(await site_of(request).gate.identify(request, in_outage=True))
    except (Unauthorized, Forbidden) as error:
        if not problem and cookie_of(request) in request.cookies:
            problem = str(error).removesuffix(MAKE_ONE).strip()
    reply = Json(Doorway(who, site_of(request).visitors is not None, problem))
    if _PROBLEM in request.cookies:
        reply.delete_cookie(_PROBLEM)
    return reply


@router.post("/session", response_model=Who, openapi_extra=_OPEN)
async def sign_in(body: SignIn, request: Request) -> Response:
    """Keep a key in a cookie that scripts cannot read, so that images and streams carry it."""
    secret, site = body.key.strip(), site_of(request)
    caller = await site.gate.identify(request, secret)
    await site.pace.admit(caller)
    reply = Json(_who(caller))
    if caller is not OWNER:
        await threaded(site.sessions.note_key, caller)
        secure = request.headers.get("origin", request.url.scheme).startswith("https")
        reply.set_cookie(
            cookie_of(request), secret, secure=secure, httponly=True, samesite="strict"
        )
    return reply


@router.delete("/session", status_code=204, openapi_extra=_OPEN)
def sign_out(request: Request) -> Response:
    """A person's session ends on every server."""
    if (secret := request.cookies.get(cookie_of(request), "")).startswith(SESSION_PREFIX):
        site_of(request).sessions.close(secret)
    reply = Response(status_code=204)
    reply.delete_cookie(cookie_of(request), httponly=True, samesite="strict")
    return reply


@router.get("/auth/sign-in", include_in_schema=False)
def begin(request: Request) -> Response:
    visitors, secret = _visitors(request), secrets.token_urlsafe(32)
    try:
        reply = RedirectResponse(visitors.provider.address_for(secret), 303)
    except EagleError as error:
        return _failed(visitors, error)
    reply.set_cookie(_BEGUN, secret, _TO_SIGN_IN, secure=visitors.is_secure, httponly=True)
    return reply


@router.get("/auth/callback", include_in_schema=False)
def finish(request: Request, state: str = "", code: str = "") -> Response:
    visitors, secret = _visitors(request), request.cookies.get(_BEGUN, "")
    provider, sessions = visitors.provider, visitors.sessions
    try:
        if not (secret and provider.is_state_of(state, secret)) or sessions.is_spent(state):
            raise Refused(f"it was used before, is too old, or did not begin at {visitors.url}")
        if not code:
            said = request.query_params
            raise Refused(
                f"the provider said {said.get('error_description') or said.get('error')}"[:300]
            )
        session = sessions.open(provider.redeem(code, secret), state)
    except EagleError as error:
        return _failed(visitors, error)
    reply, seconds = (
        RedirectResponse(f"{visitors.url}/", 303),
        visitors.settings.session_hours * 3600,
    )
    safely: dict[str, Any] = {"secure": visitors.is_secure, "httponly": True, "samesite": "strict"}
    reply.set_cookie(
        cookie_of(request), session, math.ceil(seconds) + 86_400, **safely
    )  # to be told that it ended
    reply.delete_cookie(_BEGUN)
    return reply


@router.get(METADATA, include_in_schema=False)
@router.get(METADATA + "/mcp", include_in_schema=False)
def protected_resource(request: Request) -> Response:
    return Json(_visitors(request).described(request.url.path.removeprefix(METADATA)))


def _visitors(request: Request) -> Visitors:
    if (visitors := site_of(request).visitors) is None:
        raise NotFound("This server has no sign-in provider. Callers use keys.")
    return visitors


def _failed(visitors: Visitors, error: EagleError) -> Response:
    """The reason goes in a cookie: in the address, any link could put words on our page."""
    log.warning("a sign-in failed: %s", error)
    told = f"The sign-in was refused: {error}." if isinstance(error, Refused) else str(error)
    reply = RedirectResponse(f"{visitors.url}/", 303)
    reply.set_cookie(_PROBLEM, quote(told), 60, secure=visitors.is_secure, httponly=True)
    return reply


def _who(caller: Caller) -> Who:
    access = Access("", caller)
    reach = {role: access.reach(role) for role in ROLES if access.has(role)}
    roles = {str(role): None if names is None else sorted(names) for role, names in reach.items()}
    key_id = caller.id.removeprefix("key:") if caller.id.startswith("key:") else None
    return Who(
        caller.name, access.role, roles["read"], key_id, caller.id, sorted(caller.groups), roles
    )
