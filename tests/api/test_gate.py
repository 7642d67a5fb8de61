"""Who gets in."""

import signal
import socket

import httpx
import pytest

from eagle_rag import EagleRAG
from eagle_rag.api.server import Server
from eagle_rag.errors import BadSetting
from tests.api.serving import bearer, events, refused, serving


def test_a_web_page_cannot_reach_a_server_without_keys():
    with serving(work=False) as api:
        for headers in (
            {"Host": "rebound.example"},
            {"Host": "localhost.example"},
            {"Origin": "https://other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        ):
            for method, path in (("GET", "/documents"), ("POST", "/ingest"), ("POST", "/mcp")):
                refused(api.request(method, path, headers=headers), 403)
        for headers in ({"Origin": api.address}, {"Host": "localhost:9"}, {"Host": "[::1]:9"}):
            api.ok("GET", "/documents", headers=headers)
        link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
        assert api.get("/", headers=link).status_code == 200
        assert "access-control-allow-origin" not in api.options("/search").headers


def test_callers_through_a_proxy_need_keys():
    with serving(work=False, server={"allowed_hosts": ["https://RAG.example"]}) as api:
        proxied = [{"Host": "rag.example"}, {"X-Forwarded-For": "192.0.2.1"}]
        for headers in proxied:
            assert "keys create" in refused(api.get("/documents", headers=headers), 401)["message"]
        key = bearer(api.key("read")) | {"Origin": "https://rag.example"}
        for headers in proxied:
            api.ok("GET", "/documents", headers=headers | key)
        refused(api.get("/documents", headers=key | {"Host": "other.example"}), 403)


def test_another_bind_is_refused_without_a_key():
    with (
        EagleRAG(server={"host": "0.0.0.0"}) as rag,
        pytest.raises(BadSetting, match="keys create"),
    ):
        Server(rag)


def test_keys_from_the_command_line_take_effect_at_once(command, home):
    with serving(work=False, server={"heartbeat": 0.05}) as api:
        api.ok("GET", "/documents", headers=bearer("any, as chat clients send"))
        (made,) = command.rows("keys", "create", "ops", "--role", "admin")
        refused(api.get("/documents"), 401)
        refused(api.get("/documents", headers=bearer(made["key"][:-1])), 401)
        api.ok("GET", "/documents", headers=bearer(made["key"]))
        assert made["key"] not in command("keys", "list").stdout
        with api.stream("GET", "/admin/logs", headers=bearer(made["key"])) as reply:
            command("keys", "revoke", made["id"])
            refused(api.get("/documents", headers=bearer(made["key"])), 401)
            *_, (name, last) = events(reply)
        assert (name, last["error"]["code"]) == ("error", "unauthorized")
        refused(api.get("/documents"), 401)  # revoking the last key does not open the door
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert made["id"].encode() in stored and made["key"].encode() not in stored


def test_signing_in_and_managing_keys():
    with serving(work=False) as api:
        assert api.ok("GET", "/session")["key_id"] is None
        refused(api.post("/admin/keys", json={"name": "would lock me out"}), 409)
        admin = api.ok("POST", "/admin/keys", json={"name": "me", "role": "admin"})
        refused(api.get("/session"), 401)
        refused(api.post("/session", json={"key": "wrong"}), 401)
        cookie = api.post("/session", json={"key": admin["key"]}).headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite=strict" in cookie
        assert api.ok("GET", "/session")["role"] == "admin"
        made = api.ok("POST", "/admin/keys", json={"name": "bot", "kb_names": ["legal"]})
        assert api.ok("GET", "/session", headers=bearer(made["key"]))["kb_names"] == ["legal"]
        assert api.ok("DELETE", f"/admin/keys/{made['id']}")["revoked_at"]
        listed = api.get("/admin/keys")
        assert listed.json()["total"] == 2 and made["key"] not in listed.text
        api.delete("/session")
        refused(api.get("/session"), 401)


def test_the_admin_key_of_the_settings():
    with serving(work=False, server={"admin_key": (key := "k" * 24)}) as api:
        refused(api.get("/admin/keys"), 401)
        api.ok("GET", "/admin/keys", headers=bearer(key))


def test_server_paths_stay_in_the_allowed_folders(inbox, tmp_path):
    (inbox / "open").mkdir()
    (inbox / "open/a.txt").write_text("Open to all.")
    (private := tmp_path / "inbox-private").mkdir()
    (private / "b.txt").write_text("Private.")
    (inbox / "link.txt").symlink_to(private / "b.txt")
    with serving(work=False) as api:
        refused(api.post("/ingest", json={"path": str(inbox / "open")}), 403)
    with serving(work=False, server={"allowed_folders": [inbox]}) as api:
        outside = [private, private / "absent", inbox / "../inbox-private", inbox / "link.txt"]
        for path in (*outside, inbox):
            refused(api.post("/ingest", json={"path": str(path)}), 403)
        assert api.ok("POST", "/ingest", json={"path": str(inbox / "open")})["total"] == 1
        assert api.ok("GET", "/documents")["total"] == 1


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_serve_stops_cleanly_and_tells_open_streams(command, stop):
    process = command.start("serve", "--port", 0)
    address = process.stderr.readline().split()[1]
    with httpx.stream("GET", f"{address}/admin/logs", trust_env=False, timeout=60) as reply:
        process.send_signal(stop)
        *_, (name, last) = events(reply)
    assert name == "error" and "shutting down" in last["error"]["message"]
    assert process.wait() == 0 and "Traceback" not in process.stderr.read()


def test_a_request_that_outlasts_the_stop_is_told_why(command):
    process = command.start("serve", "--port", 0)
    url = httpx.URL(process.stderr.readline().split()[1])
    head = f"POST /search HTTP/1.1\r\nHost: {url.host}\r\nContent-Length: 99\r\n"
    with socket.create_connection((url.host, url.port), 120) as slow, slow.makefile() as reply:
        slow.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert "100 Continue" in reply.readline()
        process.terminate()
        said = reply.read()
    assert "503" in said and "shutting down" in said
    assert process.wait() == 0 and "Traceback" not in process.stderr.read()


def test_a_port_in_use_is_a_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        rag = EagleRAG(server={"port": taken.getsockname()[1]})
        with rag, pytest.raises(BadSetting, match="another --host or --port"):
            Server(rag)
