"""Fail the first write to a part, then the second, and so on, until a run has none left to fail."""

import itertools
import random
from contextlib import contextmanager
from functools import partial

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


def sweep(library, folder, part, when, scenes=None, numbers=None):
    """Give how many writes failed. `when` is "before" one took effect, or "after": a lost reply."""
    dice, failed = random.Random(f"{part} {when}"), 0
    for scene in scenes or SCENES:
        for number in numbers or itertools.count(1):
            act = scene(library, lambda kind: corpus.make(kind, dice, folder, pages=3))
            library.settle(120, due_only=True)
            wiretap.set_fuse(folder, {"part": part, "when": when, "left": number})
            act()
            library.settle(120, due_only=True)
            if wiretap.set_fuse(folder, None)["left"] > 0:
                break
            failed += 1
    return failed


def ingest(library, make):
    """A PDF in two slices, with its visual sub-job."""
    return partial(library.send, make("pdf"))


def replace(library, make):
    return partial(library.send, make("note"), library.send(make("note")))


def delete(library, make):
    return partial(library.delete, library.send(make("note")))


SCENES = (ingest, replace, delete)
