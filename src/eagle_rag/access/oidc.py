"""Talk to an OpenID Connect provider: the code flow with PKCE, and the tokens of agents."""

import hashlib
import hmac
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import OAuth2Client
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from eagle_rag.access.people import Identity
from eagle_rag.config.people import SignIn, is_safe_address
from eagle_rag.errors import Refused, Unavailable
from eagle_rag.validation import storable

Claims = Mapping[str, Any]
_ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_ALGORITHMS += ["EdDSA", "Ed25519"]
_TIMEOUT, _KEPT, _SOONEST, _CLOCKS = 10, 600, 10, 60  # seconds
_SCOPES = ("profile", "email", "groups")
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")


def _derived(secret: str, purpose: str) -> str:
    """State, nonce and verifier come from one secret, so a sign-in needs no row until it ends."""
    return hashlib.sha256(f"{purpose}:{secret}".encode(errors="replace")).hexdigest()


class Provider:
    def __init__(self, settings: SignIn) -> None:
        self._settings, self._lock = settings, threading.Lock()
        self._callback = (settings.url or "").rstrip("/") + "/auth/callback"
        self._known: tuple[Claims, KeySet] | None = None
        self._asked_at = -float(_KEPT)

    def probe(self) -> None:
        self._read()

    def scopes(self) -> list[str]:
        offered = self._described()[0].get("scopes_supported") or _SCOPES[:2]
        wanted = self._settings.scopes or [scope for scope in _SCOPES if scope in offered]
        return list(dict.fromkeys(["openid", *wanted]))

    def address_for(self, secret: str) -> str:
        """Where a browser goes to sign in."""
        about, _ = self._described()
        with self._client(about) as client:
            address, _ = client.create_authorization_url(
                about["authorization_endpoint"],
                state=_derived(secret, "state"),
                code_verifier=_derived(secret, "verifier"),
                nonce=_derived(secret, "nonce"),
                scope=" ".join(self.scopes()),
            )
        return str(address)

    def is_state_of(self, state: str, secret: str) -> bool:
        return hmac.compare_digest(
            state.encode(errors="replace"), _derived(secret, "state").encode()
        )

    def redeem(self, code: str, secret: str) -> Identity:
        """Who signed in. Some providers tell of groups only at their userinfo endpoint."""
        about, _ = self._described()
        with _translated(), self._client(about) as client:
            tokens = client.fetch_token(
                about["token_endpoint"], code=code, code_verifier=_derived(secret, "verifier")
            )
            token = self._verified(tokens.get("id_token", ""))
            given = {"client_id": self._settings.client_id, "nonce": _derived(secret, "nonce")}
            given["access_token"] = tokens["access_token"]
            issuer: Any = {"iss": {"essential": True, "value": about["issuer"]}}
            CodeIDToken(token.claims, token.header, issuer, given).validate(leeway=_CLOCKS)
            claims, endpoint = token.claims, about.get("userinfo_endpoint")
            if endpoint and _at(claims, self._settings.groups_claim) is None:
                more = client.get(endpoint).raise_for_status().json()
                if more.get("sub") != claims["sub"]:
                    raise Refused("the provider spoke of two different people")
                claims = more | claims
        return self._identity(claims)

    def bearer(self, token: str, audiences: Sequence[str]) -> tuple[Identity, Claims]:
        """Whom an access token speaks for. It must be a JWT that was issued for this server."""
        with _translated():
            claims = self._verified(token).claims
            jwt.JWTClaimsRegistry(
                leeway=_CLOCKS,
                iss={"essential": True, "value": self._described()[0]["issuer"]},
                aud={"essential": True, "values": list(audiences)},
                sub={"essential": True},
                exp={"essential": True},
            ).validate(claims)
        if claims["exp"] <= time.time():  # the leeway is for a token that is only just issued
            raise Refused("it has expired")
        if "nonce" in claims or "at_hash" in claims:
            raise Refused("it is an ID token, not an access token")
        return self._identity(claims), claims

    def _identity(self, claims: Claims) -> Identity:
        name = self._settings.groups_claim
        groups = _at(claims, name)
        if groups is None and (name in claims.get("_claim_names", ()) or claims.get("hasgroups")):
            raise Refused(
                "the provider left out your groups, as you are in too many. Ask its admin to "
                "send only the groups that are assigned to this application"
            )
        groups = groups if isinstance(groups, list) else [] if groups is None else [groups]
        names = (claims.get(it) for it in ("name", "preferred_username", "email", "sub"))
        return Identity(
            self._settings.issuer or "",
            str(claims["sub"]),
            storable(str(next(filter(None, names))))[:200],
            storable(str(claims.get("email") or ""))[:320] or None,
            sorted({storable(str(group)) for group in groups if isinstance(group, str | int)}),
            min(float(claims.get("iat", 0)), time.time() + _CLOCKS),
        )

    def _verified(self, token: str) -> jwt.Token:
        # Providers add headers of their own, and a long list of groups makes a long payload.
        registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        registry.max_header_length = 8192
        try:
            return jwt.decode(token, self._described()[1], registry=registry)
        except InvalidKeyIdError:  # the provider may have a new key
            return jwt.decode(token, self._described(_SOONEST)[1], registry=registry)

    def _described(self, oldest: float = _KEPT) -> tuple[Claims, KeySet]:
        """Its metadata and keys. While it is down, those that it last gave still hold."""
        with self._lock:
            is_due = time.monotonic() - self._asked_at > oldest
            self._asked_at = time.monotonic() if is_due else self._asked_at
        if is_due or not self._known:
            try:
                self._known = self._read()
            except Unavailable:
                if not self._known:
                    raise
        return self._known

    def _read(self) -> tuple[Claims, KeySet]:
        issuer = (self._settings.issuer or "").rstrip("/")
        try:
            with httpx2.Client(timeout=_TIMEOUT) as client:
                reply = client.get(f"{issuer}/.well-known/openid-configuration")
                about = reply.raise_for_status().json()
                if about["issuer"].rstrip("/") != issuer:
                    raise Unavailable("sign_in", f"the provider calls itself {about['issuer']}")
                if not all(is_safe_address(about[name]) for name in _ENDPOINTS):
                    raise Unavailable("sign_in", "the provider names an address without https")
                keys = client.get(about["jwks_uri"]).raise_for_status().json()
            return about, KeySet.import_key_set(keys)
        except httpx2.HTTPError as error:
            raise _down(error) from error
        except (KeyError, TypeError, ValueError, JoseError) as error:
            raise Unavailable("sign_in", "sign_in.issuer is no OpenID Connect provider") from error

    def _client(self, about: Claims) -> OAuth2Client:
        secret = self._settings.client_secret
        methods = about.get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        method = "client_secret_basic" if "client_secret_basic" in methods else "client_secret_post"
        return OAuth2Client(
            self._settings.client_id,
            secret and secret.get_secret_value(),
            method if secret else "none",
            redirect_uri=self._callback,
            code_challenge_method="S256",
            timeout=_TIMEOUT,
        )


def _at(claims: Claims, path: str) -> Any:
    """A claim's own name may hold dots, as a URL does."""
    head, _, rest = path.partition(".")
    inner = claims.get(head)
    return claims.get(path, _at(inner, rest) if rest and isinstance(inner, Mapping) else None)


def _down(error: httpx2.HTTPError) -> Unavailable:
    if isinstance(error, httpx2.HTTPStatusError):
        return Unavailable("sign_in", f"the provider replied {error.response.status_code}")
    return Unavailable("sign_in", f"the provider cannot be reached ({error})")


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except httpx2.HTTPError as error:
        raise _down(error) from error
    except (AuthlibBaseError, JoseError) as error:
        raise Refused(f"{error.description or error.error}".rstrip(".")[:200]) from error
    except (KeyError, TypeError, ValueError) as error:
        raise Refused("it is not a well-formed, signed JWT") from error
