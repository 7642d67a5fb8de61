import os
import shutil
import threading

import pytest

from eagle_rag import EagleRAG, Scope
from eagle_rag.errors import BadRequest, Conflict, NotFound
from eagle_rag.sources.kind import Context
from tests import samples
from tests.evidence import NOTES, best, held, parsed, write

pytestmark = pytest.mark.usefixtures("scripted_encoder")


def test_additions_changes_renames_and_deletions(deployment, rag, inbox, sync):
    write(inbox, NOTES | {"same": "This one stays."})
    assert sync(tags=["share"]) == dict.fromkeys([*NOTES, "same"], "added")
    bees = rag.documents.by_source(str(inbox / "bees")).document_id
    rag.documents.update(bees, tags=["garden"], metadata={"owner": "club"})
    jobs = parsed(rag)

    write(inbox, {"boats": "The ferry leaves at dusk.", "same": "This one stays.", "sub/x": "New."})
    (inbox / "bees").rename(inbox / "sub" / "apiary")
    (inbox / "kiln").unlink()
    expected = {"boats": "changed", "sub/apiary": "renamed", "kiln": "removed", "sub/x": "added"}

    assert sync(dry_run=True) == expected
    assert held(rag) == sorted([*NOTES, "same"]) and parsed(rag) == jobs
    assert sync(tags=["share"]) == expected
    assert held(rag) == ["apiary", "boats", "same", "x"] and len(parsed(rag) - jobs) == 2
    moved = rag.documents.get(bees)
    assert (moved.tags, moved.metadata) == (["garden", "share"], {"owner": "club"})
    assert best(rag, "apiary") == moved.source == str(inbox / "sub" / "apiary")
    assert sync() == {}
    (state,) = rag.folders.list()
    assert (state.folder, state.files, state.error) == (str(inbox), 4, None)


def test_swapped_and_copied_files_are_not_parsed_again(rag, inbox, sync):
    write(inbox, NOTES)
    sync()
    jobs = parsed(rag)
    write(inbox, {"boats": NOTES["bees"], "bees": NOTES["boats"], "copy": NOTES["kiln"]})
    assert sync() == {"boats": "changed", "bees": "changed", "copy": "added"}
    assert parsed(rag) == jobs and best(rag, "ferry") == str(inbox / "bees")


def test_it_removes_only_what_it_manages(rag, inbox, sync):
    write(inbox, {"manual": "By hand.", "adopted": "Also by hand.", "stays": "Stays."})
    write(inbox, {"../inbox-old/a": "A neighbour."})
    rag.ingest(inbox)
    rag.ingest_text("An upload.", source=str(inbox / "upload"), name="upload")
    sync(inbox.with_name("inbox-old"))
    (inbox / "manual").unlink()
    assert sync() == {}
    (inbox / "adopted").unlink()
    assert sync() == {"adopted": "removed"}
    assert held(rag) == ["a", "manual", "stays", "upload"]


def test_patterns_lock_files_and_unfinished_files_are_left_alone(rag, inbox, sync):
    left = ["~$report.docx", ".~lock.a.odt#", "a.pdf.crdownload", "b.part", "c.txt~", "D.LOG"]
    left += ["deep/drafts/a.txt", "top/a.txt", "old/x/a.bak", "old/b.bak"]
    taken = ["deep/top/a.txt", "keep.log", "private.txt"]
    write(inbox, {name: f"The file {name}." for name in left + taken})
    (inbox / ".eagleignore").write_text(
        "\ufeff# notes\r\n*.log\r\n!keep.log\r\n\r\n/top\r\n", "utf-8"
    )
    ignore = ["drafts/", "old/**/*.bak"]

    assert sync(ignore=ignore) == dict.fromkeys(taken, "added")
    assert sync(ignore=[*ignore, "private*"]) == {"private.txt": "removed"}


def test_a_file_that_is_still_changing_waits(rag, inbox, sync, monkeypatch):
    write(inbox, NOTES)
    sync()
    write(inbox, {"growing": "The first half", "whole": "All of it."})
    (inbox / "bees").unlink()

    def meanwhile(*_):
        write(inbox, {"growing": "The first half, and more.", "bees": NOTES["bees"]})

    with monkeypatch.context() as patch:
        patch.setattr(Context, "sleep", meanwhile)
        assert sync(settle=60) == {"growing": "skipped", "bees": "skipped", "whole": "added"}
    assert sync() == {"growing": "added"}


@pytest.mark.parametrize("fault", ["missing", "empty", "cannot be read"])
def test_a_folder_that_is_away_deletes_nothing(fault, rag, inbox, sync):
    write(inbox, NOTES)
    sync()
    shutil.rmtree(inbox)
    if fault == "empty":
        write(inbox, {".DS_Store": ""})
    elif fault == "cannot be read":
        inbox.write_text("Not a folder.")

    with pytest.raises(Conflict, match=fault):
        sync()

    (state,) = rag.folders.list()
    assert held(rag) == sorted(NOTES) and fault in state.error
    assert state.last_good_at < state.failed_at
    if fault != "cannot be read":
        assert sync(allow_empty=True) == dict.fromkeys(NOTES, "removed")


def test_a_folder_inside_that_is_unreadable_keeps_its_documents(rag, inbox, sync, monkeypatch):
    write(inbox, {"locked/a": "A.", "plain/c": "C.", "d": "D."})
    sync()
    (inbox / "plain" / "c").unlink()
    # A privileged user can read any folder.
    scandir = os.scandir

    def guarded(path):
        if path == str(inbox / "locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    assert sync() == {"locked": "skipped", "plain/c": "removed"}
    assert sync() == {"locked": "skipped"}
    assert held(rag) == ["a", "d"]


def test_a_bad_file_is_reported_each_time_but_parsed_once(rag, inbox):
    (inbox / "broken.pdf").write_bytes(b"%PDF-1.7 and no more")
    for action in ("added", "unchanged"):
        (change,) = rag.folders.sync(inbox, settle=0).changes
        assert (change.action, change.status, change.error.code) == (action, "failed", "damaged")
    (job,) = parsed(rag)
    assert [line.state for line in rag.jobs.get(job).log].count("FAILED") == 1


def test_a_mistyped_folder_creates_nothing(rag, inbox, home):
    for path in (inbox / "typo", home):
        with pytest.raises(BadRequest):
            rag.folders.sync(path, kb_name="new")
    rag.folders.sync(inbox, kb_name="new", dry_run=True)
    assert rag.kbs.list().total == 1


@pytest.mark.parametrize("events", [True, False])
def test_watching_follows_events_or_rescans_and_outlasts_the_folder(
    events, inbox, eventually, monkeypatch
):
    if not events:  # as on a network share
        monkeypatch.setattr("watchfiles.main._prep_changes", lambda *_: set())
    write(inbox, {"boats": NOTES["boats"]})
    stop, seen = threading.Event(), []
    with EagleRAG(inbox / "home") as rag:
        watch = rag.folders.watch(inbox, rescan=3600 if events else 0.2, stop=stop, settle=0)
        thread = threading.Thread(target=lambda: seen.extend(watch))
        thread.start()
        try:
            eventually(lambda: held(rag) == ["boats"])
            (inbox / "boats").unlink()
            eventually(lambda: any(isinstance(item, Conflict) for item in seen))
            write(inbox, {"sub/bees": NOTES["bees"], "boats": NOTES["boats"]})
            eventually(lambda: held(rag) == ["bees", "boats"])
            (inbox / "boats").unlink()
            eventually(lambda: held(rag) == ["bees"])
        finally:
            stop.set()
            thread.join()


@pytest.mark.parametrize(("kb_name", "made_anew"), [("hr", False), ("hr", True), ("default", True)])
def test_a_watch_ends_with_its_knowledge_base(kb_name, made_anew, rag, inbox):
    write(inbox, NOTES)
    watch = rag.folders.watch(inbox, kb_name=kb_name, rescan=0.1, settle=0)
    assert len(next(watch).changes) == 3
    rag.kbs.delete(kb_name)
    if made_anew:
        rag.ingest_text("Somebody else's.", name="other", kb_name=kb_name)

    with pytest.raises(NotFound, match="was deleted"):
        next(watch)

    if made_anew:
        assert [d.name for d in rag.documents.list(Scope([kb_name])).items] == ["other"]
    assert (kb_name in rag.kbs.names()) == made_anew and rag.folders.list() == []


def test_a_renamed_file_keeps_its_name_until_its_new_text_serves(rag, inbox, sync):
    samples.pdf(inbox / "memo.pdf", [NOTES["boats"]])
    sync(tags=["secret"])
    write(inbox, {"memo.pdf": b"%PDF-1.7 and no more"})
    sync()
    (inbox / "memo.pdf").rename(inbox / "public.pdf")

    assert sync(tags=["public"]) == {"public.pdf": "renamed"}

    assert rag.search("ferry").hits[0].name == "memo.pdf"
    assert "ferry" not in repr(rag.search("ferry", scope=Scope(tags=["public"])).hits)
    samples.pdf(inbox / "public.pdf", ["The ferry is for all."])
    sync()
    assert rag.search("ferry", scope=Scope(tags=["public"])).hits[0].name == "public.pdf"
