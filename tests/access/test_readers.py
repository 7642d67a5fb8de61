"""Readers, where time, folders or shared bytes could let something slip."""

import pytest

from eagle_rag import Scope
from eagle_rag.errors import BadRequest, Conflict, Forbidden, NotFound
from eagle_rag.ingest.sources import from_text
from tests.api.serving import bearer, refused, serving

pytestmark = pytest.mark.usefixtures("scripted_encoder")
HR = ["group:hr"]


def found(view, query="bonus"):
    return {hit.name for hit in view.search(query).hits}


def test_readers_change_at_once_and_embed_nothing(deployment, rag, provider):
    note = rag.ingest_text("The bonus is forty.", name="pay", readers=[" Group: hr "])
    rag.ingest_text("No bonus is paid in May.", name="notice")
    ann, bob = rag.view(user="ann", groups=["hr"]), rag.view(user="bob")
    assert (found(ann), found(bob)) == ({"pay", "notice"}, {"notice"})
    jobs = rag.jobs.list().total
    assert rag.documents.update(note.document_id, readers=["user:bob"]).readers == ["user:bob"]
    assert (found(ann), found(bob)) == ({"notice"}, {"pay", "notice"})
    assert rag.documents.update(note.document_id, readers=["everyone"]).readers is None
    assert found(ann) == found(bob) == {"pay", "notice"} and rag.jobs.list().total == jobs
    with pytest.raises(Forbidden):
        bob.view(groups=["hr"])


@pytest.mark.parametrize("readers", [[], ["hr"], "group:hr", ["everyone", "group:hr"], ["group:"]])
def test_unclear_readers_are_refused(rag, readers):
    with pytest.raises(BadRequest):
        rag.ingest_text("The bonus is forty.", readers=readers)
    assert not rag.documents.list().total


def test_a_new_version_keeps_the_readers_and_wider_ones_wait_for_its_text(rag):
    rag.ingest_text("The bonus is forty.", source="pay", readers=HR)
    assert (
        rag.documents.get(rag.ingest_text("The bonus is fifty.", source="pay").document_id).readers
        == HR
    )
    rag.runner.stop()
    bob = rag.view(user="bob")
    receipts = rag.submit([from_text("The bonus is withheld.", "pay")], readers=["everyone"])
    assert not bob.search("bonus").hits and not bob.documents.list().total
    rag.wait(receipts)
    assert [hit.text for hit in bob.search("bonus").hits] == ["The bonus is withheld."]


def test_narrower_readers_do_not_wait_for_the_new_text(rag):
    rag.ingest_text("The bonus is forty.", source="pay")
    rag.runner.stop()
    rag.submit([from_text("The bonus is fifty.", "pay")], readers=HR)
    assert not found(rag.view(user="bob")) and found(rag.view(groups=["hr"]))


def test_the_name_of_a_hidden_twin_finds_nothing(rag):
    for number in range(30):
        rag.ingest_text(f"Note {number} is of the weather.")
    rag.ingest_text("A list of names.", source="a", name="picnic.txt")
    twin = rag.ingest_text("A list of names.", source="b", name="redundancies.txt")
    rag.documents.update(twin.document_id, readers=HR)
    bob = rag.view(user="bob")
    assert not rag.search("redundancies").notices
    assert [notice.code for notice in bob.search("redundancies").notices] == ["no_word_matched"]
    assert bob.search("picnic").hits[0].name == "picnic.txt"


def test_a_writer_cannot_stop_the_job_of_a_hidden_twin(rag):
    first, twin = rag.submit([from_text("A list of names.", source) for source in "ab"])
    rag.documents.update(twin.document_id, readers=HR)
    with pytest.raises(Conflict):
        rag.view(user="bob", role="write").jobs.cancel(first.job_id)
    assert rag.wait([twin])[0].status == "ready"


def test_the_job_of_a_deleted_document_stays_with_its_readers(rag):
    note = rag.ingest_text("The bonus is forty.", readers=HR)
    rag.delete(note.document_id)
    rag.upkeep.verify()
    assert rag.view(groups=["hr"]).jobs.get(note.job_id)
    assert not rag.view(user="bob").jobs.list().total
    with pytest.raises(NotFound):
        rag.view(user="bob").jobs.get(note.job_id)


def test_a_folder_remembers_its_readers_for_every_way_in(rag, inbox, sync, command):
    (pay := inbox / "pay").mkdir()
    (pay / "a.txt").write_text("The bonus of May.")
    (inbox / "open.txt").write_text("No bonus for guests.")
    bob = rag.view(user="bob")
    sync(pay)
    sync(pay, readers=HR)
    (pay / "b.txt").write_text("The bonus of June.")
    sync(pay)
    (pay / "c.txt").write_text("The bonus of July.")
    rag.ingest(pay)
    (pay / "d.txt").write_text("The bonus of August.")
    sync(inbox)
    assert found(bob) == {"open.txt"} and len(found(rag.view(groups=["hr"]))) == 5
    assert not bob.folders.list() and not bob.health().synced_folders

    command("docs", "share", pay / "a.txt", "--reader", "user:bob")
    sync(pay, readers=HR)  # as before, so the exception stays
    sync(inbox, readers=["group:staff"])
    assert found(bob) == {"a.txt"} and found(rag.view(groups=["staff"])) == {"open.txt"}
    sync(pay, readers=["everyone"])
    assert len(found(bob)) == 4


def test_a_repointed_link_takes_its_readers_along(rag, inbox, sync):
    for name in ("one", "two"):
        (inbox / name).mkdir()
        (inbox / name / "both.txt").write_text("The bonus of May.")
    (inbox / "two" / "new.txt").write_text("The bonus of June.")
    (link := inbox / "current").symlink_to("one")
    sync(link, readers=HR)
    link.unlink()
    link.symlink_to("two")
    sync(link)
    assert not found(rag.view(user="bob")) and len(rag.documents.list(Scope()).items) == 2


def test_a_writer_cannot_read_a_hidden_file_by_naming_its_path(inbox):
    (inbox / "pay").mkdir()
    (inbox / "pay" / "a.txt").write_text("The bonus of May.")
    with serving(server={"allowed_folders": [inbox]}) as api:
        api.rag.folders.sync(inbox / "pay", readers=HR, settle=0)
        (inbox / "pay" / "new.txt").write_text("The bonus of June.")
        writer = bearer(api.key("write"))
        for path in (inbox, inbox / "pay", inbox / "pay" / "a.txt", inbox / "pay" / "new.txt"):
            for route in ("/ingest", "/sync"):
                body = {"path": str(path), "kb_name": "mine"}
                refused(api.post(route, json=body, headers=writer), 403)
        member = bearer(api.rag.keys.create("hr", "write", groups=["hr"]).key)
        api.ok("POST", "/sync", json={"path": str(inbox / "pay")}, headers=member)


def test_a_moved_folder_does_not_open_its_files(rag, inbox, sync):
    (inbox / "pay").mkdir()
    (inbox / "pay" / "a.txt").write_text("The bonus of May.")
    (inbox / "open.txt").write_text("No bonus for guests.")
    (inbox / "c.txt").write_text("The bonus of July.")
    sync(inbox / "pay", readers=HR)
    sync()
    (inbox / "c.txt").rename(inbox / "pay" / "c.txt")
    assert sync() == {"pay/c.txt": "renamed"}
    (moved := (inbox / "pay").rename(inbox / "staff")).joinpath("0.txt").write_text("A new bonus.")
    for attempt in (sync, lambda: sync(moved), lambda: rag.ingest(moved)):
        with pytest.raises(Conflict, match="--reader group:hr"):
            attempt()
    sync(moved, readers=HR)
    assert found(rag.view(groups=[])) == {"open.txt"}


def test_slips_of_the_hand_publish_nothing(api, command):
    upload = {"file": ("pay.txt", b"The bonus is forty.")}
    refused(api.post("/ingest?readers=group:hr", files=upload), 422)
    refused(api.post("/ingest", files=upload, data={"readers": ""}), 422)
    api.ok("POST", "/ingest", files=upload, data={"readers": "group:CN=a,OU=b, group:it"})
    assert api.rag.documents.list().items[0].readers == ["group:CN=a,OU=b", "group:it"]
    api.rag.keys.create("clerk", groups=["hr"])
    assert "mean group:hr?" in command("docs", "share", "pay.txt", "--reader", "group:HR").stderr
