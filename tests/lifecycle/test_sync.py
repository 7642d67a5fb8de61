import os
import shutil
import threading
import time

import pytest

from eagle_rag import EagleRAG
from eagle_rag.errors import BadRequest, Conflict
from eagle_rag.kb import changes
from tests.lifecycle.evidence import NOTES, best, parsed


@pytest.fixture
def sync(rag, inbox):
    """Sync, and give what happened by path within the folder."""

    def run(folder=inbox, **options):
        done = rag.folders.sync(folder, **{"settle": 0} | options)
        return {os.path.relpath(c.source, inbox): c.action for c in done.changes}

    return run


def write(inbox, files):
    for name, text in files.items():
        (inbox / name).parent.mkdir(parents=True, exist_ok=True)
        (inbox / name).write_text(text)


def held(rag):
    return sorted(document.name for document in rag.documents.list().items)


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

    class Clock:
        time = time.time

        def sleep(_):
            write(inbox, {"growing": "The first half, and more.", "bees": NOTES["bees"]})

    with monkeypatch.context() as patch:
        patch.setattr(changes, "time", Clock)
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


def test_folders_inside_that_are_unreadable_or_unmounted_keep_theirs(rag, inbox, sync, monkeypatch):
    write(inbox, {"locked/a": "A.", "share/b": "B.", "plain/c": "C.", "d": "D."})
    # Mounting needs privileges, and a privileged user can read any folder.
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda path: path == str(inbox / "share"))
        sync()
    (inbox / "share" / "b").unlink()
    (inbox / "plain" / "c").unlink()
    scandir = os.scandir

    def guarded(path):
        if path == str(inbox / "locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    assert sync() == {"locked": "skipped", "share": "skipped", "plain/c": "removed"}
    assert sync() == {"locked": "skipped", "share": "skipped"}
    assert held(rag) == ["a", "b", "d"]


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
            write(inbox, {"sub/bees": NOTES["bees"]})
            eventually(lambda: held(rag) == ["bees"])
        finally:
            stop.set()
            thread.join()
