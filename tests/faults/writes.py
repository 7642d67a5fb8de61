"""Fail the first write to a part, then the second, and so on, until a run has none left to fail."""

import itertools
import random
from contextlib import contextmanager

import pytest

from eagle_rag import EagleRAG
from tests.faults import corpus, rig, wiretap
from tests.faults.library import Library
from tests.providers import Provider


@contextmanager
def embedded(folder):
    """A library on SQLite, files and the local runner."""
    with Provider(key="key") as provider, pytest.MonkeyPatch.context() as patch:
        wiretap.attach(folder, patch.setattr)
        with EagleRAG(folder / "home", cores=2, **rig.settings(provider)) as rag:
            rag.runner.start()
            yield Library(rag)


@contextmanager
def celery(servers, folder):
    with rig.Rig(servers, folder, workers=1) as made, pytest.MonkeyPatch.context() as patch:
        wiretap.attach(folder, patch.setattr)
        yield made.library


def sweep(library, folder, part, when, numbers=None):
    """Give how many writes failed. `when` is "before" one took effect, or "after": a lost reply."""
    dice, failed = random.Random(f"{part} {when}"), 0
    for number in numbers or itertools.count(1):
        wiretap.set_fuse(folder, {"part": part, "when": when, "left": number})
        _life(library, dice, folder)
        if wiretap.set_fuse(folder, None)["left"] > 0:
            break
        failed += 1
    return failed


def _life(library, dice, folder):
    """A PDF in two slices, with its visual sub-job, stays; a note is replaced, then deleted."""
    library.send(corpus.make("pdf", dice, folder, pages=3))
    note = library.send(corpus.make("note", dice, folder))
    library.settle(60, due_only=True)
    library.send(corpus.make("note", dice, folder), note)
    library.settle(60, due_only=True)
    library.delete(note)
    library.settle(60, due_only=True)
