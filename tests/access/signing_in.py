"""A real OpenID Connect provider on loopback, and people who sign in through it."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx
from authlib.integrations.httpx_client import OAuth2Client

from tests.servers import Server, free_port, missing

_SCRIPT = Path(__file__).with_name("provider.js")
BACK = "http://127.0.0.1:9/back"  # never called: the agent reads its code from the redirect
ROLES = [
    {"group": "staff", "role": "read"},
    {"group": "hr", "role": "write", "kb_names": ["default"]},
    {"group": "it", "role": "admin"},
]


class Company(Server):
    """Its host is `localhost` and ours 127.0.0.1, so that a browser takes them for two sites."""

    def __init__(self, groups_at_userinfo=True):
        super().__init__()
        self.issuer, self.our_port = f"http://localhost:{self.port}", free_port()
        self.url = f"http://127.0.0.1:{self.our_port}"
        ours = {"client_id": "eagle", "client_secret": "a secret: for tests/+"}
        agent = {"client_id": "agent", "token_endpoint_auth_method": "none"}
        clients = [
            ours | {"redirect_uris": [f"{self.url}/auth/callback"]},
            agent | {"redirect_uris": [BACK]},
        ]
        self._sign_in = ours | {"issuer": self.issuer, "url": self.url, "roles": ROLES}
        self._told = {"clients": clients, "people": {}, "token_seconds": 3600}
        self.tell(groups_at_userinfo=groups_at_userinfo)

    def words(self):
        return ["node", _SCRIPT, self.port, self.folder / "told.json"]

    def tell(self, **news):
        self._told |= news
        (self.folder / "told.json").write_text(json.dumps(self._told))

    def employ(self, sub, groups=None, **claims):
        claims = {"name": sub.title(), **claims} | ({} if groups is None else {"groups": groups})
        self.tell(people=self._told["people"] | {sub: claims})

    def settings(self, **more):
        return {"server": {"port": self.our_port}, "sign_in": self._sign_in | more}

    def approve(self, address, sub):
        """Sign in at the provider. Returns the address to which it sends the browser back."""
        with httpx.Client(trust_env=False) as browser:
            while address.startswith(self.issuer):
                typed = {"user": sub} if "/interaction/" in address else None
                reply = browser.get(address, params=typed)
                assert reply.is_redirect, reply.text
                address = str(reply.next_request.url)
        return address

    def begin(self, sub):
        """A client that has been to the provider, and the address that ends its sign-in."""
        client = httpx.Client(base_url=self.url, trust_env=False, timeout=300)
        return client, self.approve(client.get("/auth/sign-in").headers["location"], sub)

    def sign_in(self, sub):
        client, back = self.begin(sub)
        client.get(back)
        return client

    def tokens(self, sub, resource=None, scope="documents"):
        with OAuth2Client("agent", redirect_uri=BACK, code_challenge_method="S256") as client:
            asked = {"resource": resource or f"{self.url}/mcp", "code_verifier": "v" * 50}
            address, _ = client.create_authorization_url(
                f"{self.issuer}/auth", scope=scope, **asked
            )
            code = dict(parse_qsl(urlsplit(self.approve(address, sub)).query))["code"]
            return client.fetch_token(f"{self.issuer}/token", code=code, **asked)

    def token(self, sub, **options):
        return self.tokens(sub, **options)["access_token"]


@contextmanager
def founded(**options):
    if not (shutil.which("node") and (_SCRIPT.parents[2] / "node_modules").is_dir()):
        missing("oidc-provider (`npm ci`)")
    company = Company(**options)
    try:
        company.start()
        yield company
    finally:
        company.stop()
        shutil.rmtree(company.folder)
