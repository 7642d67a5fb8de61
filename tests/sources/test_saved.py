"""Saved sources: their schedules, their secrets, and who may use what."""

import shutil
import time
import zipfile
from itertools import pairwise

import pytest

from eagle_rag import EagleError, EagleRAG
from eagle_rag.catalog.jobs import JobFilter
from eagle_rag.errors import BadRequest, Conflict, Fatal, Forbidden
from eagle_rag.testing.sources import notes, stored
from tests.api.serving import bearer, refused, serving
from tests.sources import remotes
from tests.sources.servers import PASSWORD
from tests.sources.sites import Site, redirect

pytestmark = pytest.mark.usefixtures("loopback")


@pytest.fixture
def share(apache, monkeypatch):
    monkeypatch.setenv("EAGLE_RAG_CELERY__SWEEP_INTERVAL", "0.1")
    remote = remotes.Dav(apache)
    remote.put(notes(3))
    yield remote
    remote.gate.close()


def failures(rag):
    return [each.message for each in rag.notifications.list(kind="source_failed").items]


def test_the_command_saves_runs_pauses_and_removes(rag, share, command):
    share.put({"draft": "Marker draft ends."})
    given = ("--ignore", "draft*", "--tag", "nas", "--reader", "group:hr", "--secret-env", "DAV")
    command("sync", share.address, "--secret-env", "DAV", "--save", status=1, DAV="wrong")
    assert command.rows("sources", "list") == []
    command("sync", share.address, *given, "--every", "15m", "--allow-empty", DAV=PASSWORD)
    (saved,) = command.rows("sources", "list")
    assert (saved["state"], saved["every"], saved["secret"]) == ("ok", 900, "in a variable")

    share.put({"new": "Marker new ends. The ferry leaves at dawn."})
    assert "1 added" in command("sources", "run", saved["source_id"], DAV=PASSWORD).stderr
    new = rag.documents.get(stored(rag)["new"])
    assert (new.tags, new.readers) == (["nas"], ["group:hr"]) and "draft" not in stored(rag)
    assert "4 unchanged" in command("sync", share.address, DAV=PASSWORD).stderr
    cited = command("ask", "When does the ferry leave?").stdout
    assert new.url == f"http://{share.host}/dav/{share.folder.name.replace(' ', '%20')}/new.txt"
    assert new.url in cited

    share.delete(*notes(3), "new", "draft")
    assert (
        "--allow-empty" in command("sources", "run", share.address, status=1, DAV=PASSWORD).stderr
    )
    command("sources", "pause", saved["source_id"])
    assert command.rows("sources", "show", saved["source_id"])[0]["state"] == "paused"
    command("sources", "rm", saved["source_id"], "--documents")
    assert not (rag.sources.list().total or rag.documents.list().total)


def test_a_schedule_parks_in_an_outage_and_tells_of_what_needs_a_person(
    database, share, eventually
):
    with EagleRAG(secret_key="k" * 32) as rag:
        known = rag.sources.add(share.address, secret=PASSWORD, every=1)
        rag.keep_schedules()

        def state():
            return rag.sources.get(known.source_id).state

        eventually(lambda: rag.documents.list().total == 3)
        share.gate.refuse()
        job = eventually(
            lambda: [j for j in rag.jobs.list(JobFilter(kinds=["sync"])).items if j.parked_on]
        )[0]
        assert state() == "failing" and known.source_id in rag.health().probes["sources"].reason
        share.delete("note0")
        share.gate.open()
        eventually(lambda: rag.jobs.get(job.job_id).state == "SUCCESS")
        assert rag.documents.list().total == 2 and rag.notifications.list(kind="outage").total == 1

        rag.sources.pause(known.source_id)
        share.put({"other": "Marker other ends."})
        share.delete("note1", "note2")
        rag.sources.resume(known.source_id)
        eventually(lambda: rag.jobs.list(JobFilter(kinds=["sync"], code="conflict")).total > 1)
        (told,) = failures(rag)
        assert "would remove or empty 2 of its 2" in told
        rag.sources.run(known.source_id, confirm=True)
        eventually(lambda: rag.health().status == "up" and rag.documents.list().total == 1)
        spans = sorted(
            (j.created_at, j.updated_at) for j in rag.jobs.list(JobFilter(kinds=["sync"])).items
        )
        assert all(end <= start for (_, end), (start, _) in pairwise(spans))


def test_a_killed_worker_s_run_is_resumed_on_the_cluster(cluster, share, eventually, monkeypatch):
    monkeypatch.setenv("DAV", PASSWORD)
    with EagleRAG() as rag:
        with pytest.raises(BadRequest, match="secret_key"):
            rag.sources.add(share.address, secret=PASSWORD)
        share.gate.hang()
        known, worker = rag.sources.add(share.address, secret_env="DAV", every=1), cluster.worker()
        eventually(lambda: rag.jobs.get(known.job_id).running)
        worker.kill()
        share.gate.drop()
        cluster.worker()
        eventually(lambda: rag.jobs.get(known.job_id).state == "SUCCESS")
        share.delete("note0")
        eventually(lambda: rag.documents.list().total == 2)


def test_a_source_that_nothing_runs_is_stale(rag, share, monkeypatch):
    share.sync(rag, every=60)
    assert rag.health().probes["sources"].status == "up"
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + 3600)
    assert rag.sources.list().items[0].state == "stale"


def test_a_stored_secret_is_nowhere_in_the_clear(share, home):
    with serving() as api:
        made = api.post("/sources", json={"address": share.address, "secret": PASSWORD})
        path = f"/sources/{made.json()['source_id']}"
        api.rag.jobs.wait([made.json()["job_id"]])
        assert api.ok("GET", path)["files"] == 3
        routes = (path, "/sources", "/tasks", "/health", "/admin/audit", "/admin/logs?follow=false")
        seen = [made.content, *(api.get(route).content for route in routes)]
        wrong = share.address.replace("ann@", f"ann:{PASSWORD}@")
        seen.append(refused(api.post("/sources", json={"address": wrong}), 422)["message"].encode())
        backup = api.rag.upkeep.backup("all.zip").path
    with zipfile.ZipFile(backup) as packed:
        seen += map(packed.read, packed.namelist())
    seen += (file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert not any(PASSWORD.encode() in data for data in seen)
    with EagleRAG("second") as rag:
        rag.upkeep.restore(backup)
        assert "another key" in rag.sources.run(share.address.replace("%20", " ")).error.message
        shutil.copy(home / "secret.key", "second")
        assert rag.sources.run(made.json()["source_id"]).result["unchanged"] == 3


def test_only_an_operator_uses_what_the_server_has(share, inbox, s3, monkeypatch):
    with serving() as api, Site("localhost") as spy:
        writer, bucket = bearer(api.key("write")), remotes.Bucket(s3)
        for body in (
            {"address": share.address, "secret_env": "HOME"},
            {"address": share.address, "secret_file": "/etc/hostname"},
            {"address": "rclone:nas:"},
            {"address": f"git+file://{inbox}"},
            {"address": "git+ssh://git@localhost/repo"},
            {"address": str(inbox)},
        ):
            refused(api.post("/sources", json=body, headers=writer), 403)
        theirs = api.rag.sources.add(bucket.address, **bucket.login)
        elsewhere = {"address": bucket.address, "options": {"endpoint": spy.url}}
        refused(api.post("/sources", json=elsewhere, headers=writer), 403)
        refused(api.delete(f"/sources/{theirs.source_id}", headers=writer), 403)

        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        signed = []
        spy.otherwise = lambda call: signed.append(call.headers["Authorization"]) or call.begin(403)
        view = api.rag.view(user="bob", role="write")
        with pytest.raises(EagleError):
            view.sources.sync("s3://other", options={"endpoint": spy.url})
        with pytest.raises(Forbidden):
            view.sources.sync("s3://other", options={"endpoint": spy.url, "instance_role": "true"})
        assert signed and not any(signed)
        own = api.ok(
            "POST", "/sources", json={"address": share.address, "secret": PASSWORD}, headers=writer
        )
        api.rag.jobs.wait([own["job_id"]])
        assert api.ok("DELETE", f"/sources/{own['source_id']}", headers=writer) == {"count": 3}
        bucket.gate.close()


def test_the_guard_holds_for_every_kind_and_redirect(rag):
    with Site("127.0.0.1") as private, Site("localhost") as allowed:
        host = private.url.removeprefix("http://")
        keys = {"secret": "dummy", "options": {"endpoint": private.url, "access_key_id": "dummy"}}
        for address, more in {
            "s3://bucket": keys,
            f"dav://{host}/": {},
            f"davs://{host}/": {},
            f"git+http://{host}/repo": {},
            f"git+https://{host}/repo": {},
            f"git+ssh://{host}/repo": {},
            f"imap://ann@{host}": {"secret": "x"},
            f"imaps://ann@{host}": {"secret": "x"},
        }.items():
            with pytest.raises(Fatal, match=r"urls\.allow_private"):
                rag.sources.sync(address, **more)
        allowed.otherwise = redirect(private.url)
        keys["options"]["endpoint"], host = allowed.url, allowed.url.removeprefix("http://")
        for address, more in {
            "s3://bucket": keys,
            f"dav://{host}/": {},
            f"git+http://{host}/r": {},
        }.items():
            with pytest.raises(EagleError):
                rag.sources.sync(address, **more)
        assert len(allowed.asked) >= 3 and private.connections == 0


def test_a_remote_source_s_own_ignore_files_hold(rag, share):
    share.put({"pay/list": "Marker pay ends.", "node_modules/x": "Marker clutter ends."})
    (share.folder / ".eagleignore").write_text("pay/\n")
    share.sync(rag)
    assert stored(rag).keys() == notes(3).keys()
    (share.folder / ".eagleignore").write_text("note0*\n")
    share.sync(rag)
    assert stored(rag).keys() == {"pay", "note1", "note2"}


def test_a_subfolder_that_cannot_be_read_holds_back_every_deletion(rag, share):
    share.put({"locked/a": "Marker locked ends."})
    share.sync(rag)
    (share.folder / "locked").chmod(0)
    share.delete("note0")
    share.put({"new": "Marker new ends."})
    assert "locked" in share.sync(rag, confirm=True).incomplete and "new" in stored(rag)
    (share.folder / "locked").chmod(0o755)
    assert {"locked", "note0"} <= stored(rag).keys()
    share.sync(rag)
    assert stored(rag).keys() == {"locked", "new", "note1", "note2"}


def test_mail_stays_unread_and_is_named_by_its_subject(rag, dovecot):
    box = remotes.Mailbox(dovecot)
    box.put({"Grüße": "Marker hello ends.", "Trash/old": "Marker trash ends."})
    box.sync(rag)
    (mail,) = rag.documents.list().items
    assert (mail.name, mail.date, mail.status) == ("Grüße", "2021-03-02", "ready")
    box.client.select_folder("INBOX")
    assert box.client.search("UNSEEN") == [1]
    box.gate.close()


def test_git_by_file_and_ssh_and_with_no_fetch_while_unchanged(rag, apache, openssh, monkeypatch):
    repo = remotes.Git(apache)
    repo.put(notes(2))
    repo.sync(rag, link="https://code.example/{path}")
    assert rag.documents.get(stored(rag)["note0"]).url == "https://code.example/note0.txt"
    before = repo.gate.relayed
    repo.sync(rag, link="https://code.example/{path}")
    assert repo.gate.relayed - before < before / 2
    rag.delete(stored(rag)["note0"])
    assert [c.action for c in repo.sync(rag, link="https://code.example/{path}").changes] == [
        "added"
    ]
    repo.gate.close()

    assert len(rag.sources.sync(f"git+file://{repo.top}", kb_name="file").changes) == 3
    address = f"git+ssh://localhost:{openssh.port}{repo.top}#work:docs"
    trusting = "-F none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    monkeypatch.setenv("GIT_SSH_COMMAND", f"ssh {trusting} -i {openssh.folder}/good")
    assert len(rag.sources.sync(address, kb_name="ssh").changes) == 2
    monkeypatch.setenv("GIT_SSH_COMMAND", f"ssh {trusting} -i {openssh.folder}/bad")
    with pytest.raises(Conflict, match="refused the login"):
        rag.sources.sync(address, kb_name="ssh")
