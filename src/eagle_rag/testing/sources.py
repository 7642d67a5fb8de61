"""What every kind of source must pass.

Subclass `SourceContract` as `TestYourKind`, with a fixture `remote` that gives a `Remote`, and a
fixture `rag` that gives an empty `EagleRAG` whose settings are all in the environment.
"""

import json
import signal
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from types import MappingProxyType
from typing import Any

import pytest

from eagle_rag import EagleError, EagleRAG
from eagle_rag.errors import Conflict
from eagle_rag.sources.kind import Denied
from eagle_rag.sources.kinds import kind_of
from eagle_rag.sources.sync import Synced

ODD_NAMES = ("a b", "naïve ü 日本", "100% #1 & more?", "-rf", "a+b=c;d", "%41", "it's [x]", "a/b/c")
_KILLED_AT_THE_THIRTIETH = """
import itertools, json, os, signal, sys
from eagle_rag import EagleRAG
from eagle_rag.sources.kinds import kind_of

rag, said, count = EagleRAG(), json.loads(sys.argv[1]), itertools.count(1)
kind = kind_of(said["address"], rag.plugins)
usual = kind.at_hand  # which is asked before each item is fetched
kind.at_hand = lambda *a: os.kill(os.getpid(), signal.SIGKILL) if next(count) == 30 else usual(*a)
rag.sources.sync(**said, wait="none")
"""


class Remote(ABC):
    """The other side of a source, which a test changes. A name has `/` and no ending."""

    address: str
    login: Mapping[str, Any] = MappingProxyType({})  # further arguments of `sync`
    wrong_login: Mapping[str, Any] | None = None
    missing: str  # an address like it, with nothing there
    many = 1100  # more items than one page of a listing has
    edits_in_place = renames_in_place = True  # so that a document keeps its id

    @abstractmethod
    def put(self, texts: Mapping[str, str]) -> None:
        """Add or replace items, by name."""

    @abstractmethod
    def delete(self, *names: str) -> None: ...

    @abstractmethod
    def rename(self, old: str, new: str) -> None: ...

    @abstractmethod
    def outage(self) -> AbstractContextManager[object]:
        """Within it, the next listing breaks off in its middle, and later ones fail too."""

    def sync(self, rag: EagleRAG, **more: Any) -> Synced:
        return rag.sources.sync(**{"address": self.address, "settle": 0, **self.login, **more})


def notes(count: int, name: str = "note") -> dict[str, str]:
    return {f"{name}{number}": f"Marker {name}{number} ends." for number in range(count)}


def stored(rag: EagleRAG) -> dict[str, str]:
    """By the word after "Marker" in each document, its id."""
    ids = [document.document_id for document in rag.documents.list(limit=None).items]
    texts = [rag.documents.markdown(each).partition("Marker ")[2].split() for each in ids]
    found = {words[0]: each for words, each in zip(texts, ids, strict=True) if words}
    assert len(found) == sum(map(bool, texts)), "an item has two documents"
    return found


class SourceContract:
    def test_add_edit_rename_and_delete(self, rag: EagleRAG, remote: Remote) -> None:
        remote.put(notes(5))
        assert {change.action for change in remote.sync(rag).changes} == {"added"}
        before = stored(rag)
        assert before.keys() == notes(5).keys()
        remote.put({"note0": "Marker edited, and now longer.", "new": "Marker new ends."})
        remote.rename("note1", "inner/renamed")
        remote.delete("note2")
        assert remote.sync(rag, dry_run=True).changes and stored(rag) == before
        remote.sync(rag)
        after = stored(rag)
        assert after.keys() == {"edited,", "new", "note1", "note3", "note4"}
        assert after["note3"] == before["note3"]
        assert (after["edited,"] == before["note0"]) == remote.edits_in_place
        assert (after["note1"] == before["note1"]) == remote.renames_in_place
        assert "renamed" in rag.documents.get(after["note1"]).source or not remote.edits_in_place

    def test_odd_names(self, rag: EagleRAG, remote: Remote) -> None:
        remote.put({name: f"Marker odd{number} ends." for number, name in enumerate(ODD_NAMES)})
        assert not [change for change in remote.sync(rag).changes if change.error]
        assert len(stored(rag)) == len(ODD_NAMES) and not remote.sync(rag).changes

    def test_an_unchanged_source_opens_nothing(
        self, rag: EagleRAG, remote: Remote, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        remote.put(notes(3))
        first = remote.sync(rag)
        for way in ("open", "at_hand"):
            monkeypatch.setattr(kind_of(remote.address, rag.plugins), way, None)
        again = remote.sync(rag)
        assert (again.changes, again.unchanged) == ([], len(first.changes))

    def test_a_long_listing_is_whole_and_a_broken_one_deletes_nothing(
        self, rag: EagleRAG, remote: Remote
    ) -> None:
        remote.put(notes(4, "z/last"))
        remote.sync(rag)
        remote.delete("z/last0")
        remote.put(notes(remote.many, "many/n"))
        actions = [change.action for change in remote.sync(rag, dry_run=True).changes]
        assert (actions.count("added"), actions.count("removed")) == (remote.many, 1)
        with remote.outage(), suppress(EagleError):
            done = remote.sync(rag, confirm=True, allow_empty=True, wait="searchable")
            assert done.incomplete, "the outage went unseen"
        sources = [document.source for document in rag.documents.list(limit=None).items]
        assert sum("z/" in source for source in sources) == 4
        assert rag.sources.list().items[0].state == "failing"

    def test_a_refused_login_deletes_nothing(self, rag: EagleRAG, remote: Remote) -> None:
        if remote.wrong_login is None:
            pytest.skip("it has no login")
        remote.put(notes(2))
        remote.sync(rag)
        with pytest.raises(Denied):
            remote.sync(rag, confirm=True, **remote.wrong_login)
        assert len(stored(rag)) == 2

    def test_what_is_missing_or_empty_deletes_nothing_unasked(
        self, rag: EagleRAG, remote: Remote
    ) -> None:
        remote.put(notes(12))
        with pytest.raises(EagleError, match=r"There is no|There is nothing"):
            remote.sync(rag, address=remote.missing)
        assert not rag.sources.list().total
        remote.sync(rag)
        remote.delete(*notes(12))
        with pytest.raises(Conflict, match=r"--allow-empty|--yes"):
            remote.sync(rag)
        assert len(stored(rag)) == 12
        remote.sync(rag, confirm=True)
        assert not stored(rag)

    def test_a_killed_run_is_run_again(self, rag: EagleRAG, remote: Remote) -> None:
        remote.put(notes(40))
        said = json.dumps({"address": remote.address, "settle": 0, **remote.login})
        killed = subprocess.run([sys.executable, "-c", _KILLED_AT_THE_THIRTIETH, said], check=False)
        assert killed.returncode == -signal.SIGKILL
        taken = rag.documents.list().total
        added = sum(change.action == "added" for change in remote.sync(rag).changes)
        assert taken > 0 and taken + added == rag.documents.list().total
        assert stored(rag).keys() == notes(40).keys()
