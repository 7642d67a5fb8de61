"""People and their agents sign in through a real provider."""

import asyncio
import time
from urllib.parse import parse_qsl, urlsplit

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientMetadata

from eagle_rag import EagleRAG
from eagle_rag.access.audit import AuditFilter
from eagle_rag.errors import BadSetting
from tests.access.signing_in import BACK, founded
from tests.api.serving import bearer, refused, serving
from tests.mcp_server.agents import use

pytestmark = pytest.mark.usefixtures("scripted_encoder")
LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.fixture
def company():
    with founded() as made:
        made.employ("ann", ["staff", "hr"])
        made.employ("bob", ["staff"])
        yield made


@pytest.fixture
def api(company):
    with serving(**company.settings()) as client:
        client.rag.ingest_text("The canteen opens at noon.", source="canteen")
        client.rag.ingest_text("The bonus is forty crowns.", source="bonus", readers=["group:hr"])
        yield client


def sources(client, **options):
    return {item["source"] for item in client.get("/documents", **options).json()["items"]}


def problem(client):
    said = client.get("/console/caller").json()
    assert said["caller"] is None
    return said["problem"]


def call(api, token):
    headers = bearer(token) | {"Accept": "application/json, text/event-stream"}
    return api.post("/mcp", json=LIST_TOOLS, headers=headers)


@pytest.mark.parametrize("groups_at_userinfo", [True, False])
def test_groups_give_roles_and_are_read_afresh(groups_at_userinfo, database):
    with founded(groups_at_userinfo=groups_at_userinfo) as company:
        company.employ("ann", ["staff", "hr"])
        with serving(**company.settings()) as api:
            api.rag.kbs.create("other")
            assert api.get("/documents").status_code == 401  # though no key was ever made
            ann = company.sign_in("ann")
            who = ann.get("/session").json()
            assert (who["id"], who["roles"]) == ("user:ann", {"read": None, "write": ["default"]})
            note = {"text": "The bonus is forty.", "source": "bonus", "readers": ["group:hr"]}
            assert ann.post("/ingest", json=note).status_code == 202
            refusal = refused(ann.post("/ingest", json=note | {"kb_name": "other"}), 403)
            assert "write in the knowledge base 'other'" in refusal["message"]

            company.employ("ann", ["staff"])
            assert sources(company.sign_in("ann")) == sources(ann) == set()  # the old session too
            company.employ("ann")  # in no group, so the claim is absent
            assert "None of your groups" in problem(company.sign_in("ann"))
            refused(ann.get("/documents"), 403)


def test_a_person_is_their_issuer_and_sub_and_never_their_email(company, api):
    api.rag.ingest_text("A letter.", source="letter", readers=["user:ann"])
    company.employ("ann", ["staff"], email="ann@example.com")
    company.employ("eve", ["staff"], email="ann@example.com", name="Ann")
    ann = company.sign_in("ann")
    assert sources(ann) - sources(company.sign_in("eve")) == {"letter"}
    with founded() as other, serving(**other.settings()):
        other.employ("ann", ["staff"])
        assert sources(namesake := other.sign_in("ann")) == {"canteen"}
        assert namesake.get("/session").json()["id"] == f"user:{other.issuer}#ann"
        assert httpx.get(f"{other.url}/documents", cookies=dict(ann.cookies)).status_code == 401


def test_a_replayed_or_borrowed_code_or_state_is_refused(company, api):
    client, back = company.begin("ann")
    before = dict(client.cookies)
    stranger = httpx.Client(base_url=company.url)
    stranger.get(back)
    assert "did not begin at" in problem(stranger)

    client.get(back)
    assert sources(client) == {"canteen", "bonus"}
    thief = httpx.Client(base_url=company.url)
    thief.get(back, headers={"Cookie": "; ".join(map("=".join, before.items()))})
    assert "used before" in problem(thief)

    def with_code_of(address, code_from):
        code = dict(parse_qsl(urlsplit(code_from).query))["code"]
        return str(httpx.URL(address).copy_set_param("code", code))

    for code_from in (back, company.begin("ann")[1]):  # a used code, and one for another verifier
        other, own = company.begin("bob")
        other.get(with_code_of(own, code_from))
        assert "grant" in problem(other)


def test_too_many_groups_are_named_as_the_cause(company, api):
    company.employ("ann", hasgroups=True)
    assert "too many" in problem(company.sign_in("ann"))


def test_sessions_expire_and_can_be_ended(company, command, eventually):
    with serving(**company.settings()) as api:
        first, second, token = company.sign_in("ann"), company.sign_in("ann"), company.token("ann")
        kept = dict(first.cookies)
        first.delete("/session")
        assert httpx.get(f"{api.address}/documents", cookies=kept).status_code == 401
        assert second.get("/documents").is_success and call(api, token).is_success
        assert [(p["id"], p["sessions"]) for p in command.rows("people", "list")] == [
            ("user:ann", 1)
        ]
        command("people", "sign-out", "user:ann")
        assert "has ended" in problem(second)
        assert "signed out" in refused(call(api, token), 401)["message"]
        entries = api.rag.audit.list(AuditFilter(target="user:ann")).items
        assert [entry.action for entry in entries] == ["signed_out", "signed_in"] * 2 + [
            "signed_in"
        ]
    with serving(**company.settings(session_hours=3 / 3600)):
        brief = company.sign_in("ann")
        eventually(lambda: brief.get("/documents").status_code == 401)


def test_a_real_mcp_client_finds_the_provider_and_sees_what_its_user_sees(company, api):
    class Memory:
        tokens = client = None

        async def get_tokens(self):
            return self.tokens

        async def set_tokens(self, tokens):
            self.tokens = tokens

        async def get_client_info(self):
            return self.client

        async def set_client_info(self, client):
            self.client = client

    async def seen_by(sub):
        said = {}

        async def visit(address):
            said.update(parse_qsl(urlsplit(company.approve(address, sub)).query))

        async def come_back():
            return AuthorizationCodeResult(code=said["code"], state=said["state"], iss=said["iss"])

        about = OAuthClientMetadata(redirect_uris=[BACK], token_endpoint_auth_method="none")
        auth = OAuthClientProvider(f"{api.address}/mcp", about, Memory(), visit, come_back)
        async with (
            httpx2.AsyncClient(auth=auth, trust_env=False, timeout=120) as http,
            Client(streamable_http_client(f"{api.address}/mcp", http_client=http)) as client,
        ):
            hits = (await use(client, "search", query="bonus canteen"))["hits"]
            tools = {tool.name for tool in (await client.list_tools()).tools}
            return {hit["source"] for hit in hits}, "ingest" in tools

    assert asyncio.run(seen_by("ann")) == ({"canteen", "bonus"}, True)
    assert asyncio.run(seen_by("bob")) == ({"canteen"}, False)


def test_a_token_must_be_ours_fresh_signed_and_for_enough(company):
    with serving(**company.settings(token_scope="documents")) as api, founded() as other:
        good = company.token("ann")
        assert call(api, good).is_success
        refused(api.get("/documents", headers=bearer(good)), 401)  # it is for MCP alone
        whole = company.token("ann", resource=company.url)
        assert api.get("/documents", headers=bearer(whole)).is_success

        other.employ("ann", ["it"])
        header, claims, _ = good.split(".")
        bad = {
            "aud": company.token("ann", resource="https://other.example/mcp"),
            "id": company.tokens("ann", scope="openid documents")["id_token"],
            "issuer": other.token("ann", resource=f"{company.url}/mcp"),
            "unsigned": f"eyJhbGciOiJub25lIn0.{claims}.",
            "altered": f"{header}.{whole.split('.')[1]}.{good.split('.')[2]}",
            "garbage": "a.b.c",
        }
        company.tell(token_seconds=1)
        bad["expired"] = company.token("ann")
        time.sleep(1)
        company.tell(token_seconds=3600)
        for name, token in bad.items():
            reply = call(api, token)
            assert reply.status_code == 401, name
            assert 'error="invalid_token"' in reply.headers["www-authenticate"]
        weak = call(api, company.token("ann", scope="other"))
        assert weak.status_code == 403 and "insufficient_scope" in weak.headers["www-authenticate"]


def test_an_old_token_does_not_keep_a_group_that_a_sign_in_has_lost(company, api):
    token = bearer(company.token("ann", resource=company.url))
    assert sources(api, headers=token) == {"canteen", "bonus"}
    company.employ("ann", ["staff"])
    company.sign_in("ann")
    assert sources(api, headers=token) == {"canteen"}


def test_while_the_provider_is_down_sessions_go_on_and_health_says_so(company, api):
    ann = company.sign_in("ann")
    company.stop()
    assert sources(ann) == {"canteen", "bonus"}
    assert "cannot be reached" in ann.get("/health").json()["probes"]["sign_in"]["reason"]


def test_half_a_setting_is_refused():
    with pytest.raises(BadSetting, match=r"sign_in\.url and sign_in\.roles"):
        EagleRAG(sign_in={"issuer": "https://id.example", "client_id": "eagle"})
    with pytest.raises(BadSetting, match="https"):
        EagleRAG(sign_in={"issuer": "http://id.example"})
