"""Inject faults, several at once, into a cluster that is fed files all the while."""

import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from tests.faults import corpus
from tests.faults.faults import FAULTS

_MIX = {"note": 36, "pdf": 42, "word": 10, "scan": 3, "empty": 1, "damaged": 4, "locked": 4}
_BACKLOG = 10
_TRIES = 40
PLAN = [name for name, (_, share, _) in FAULTS.items() for _ in range(share)]


def storm(rig, names, seed, report=lambda name: None):
    """Repeat each fault until it hits. Gives the hits by name.

    The seed fixes the files and the order of faults; their timing is the machine's.
    """
    dice, hits, over = random.Random(seed), Counter(), threading.Event()
    lanes = defaultdict(list)
    for name in dice.sample(names, len(names)):
        if rig.disk or "disk" not in name:
            lanes[FAULTS[name][2]].append(name)
    rig.turns = [threading.Lock() for _ in rig.workers]
    (rig.folder / "dawdle").write_text("0.15")

    progress = dict.fromkeys(lanes, 0.0)

    def run(lane):
        dice = random.Random(f"{seed} {lane}")
        try:
            for name in lanes[lane]:
                # Lanes keep in step, so that faults overlap to the end.
                while progress[lane] > min(progress.values()) + 0.2:
                    time.sleep(0.1)
                if any(FAULTS[name][0](rig, dice) for _ in range(_TRIES)):
                    hits[name] += 1
                    report(name)
                progress[lane] += 1 / len(lanes[lane])
        finally:
            progress[lane] = 1

    with ThreadPoolExecutor(len(lanes) + 1) as pool:
        feeding = pool.submit(_feed, rig, random.Random(f"{seed} files"), over)
        try:
            list(pool.map(run, lanes))
        finally:
            over.set()
        feeding.result()
    (rig.folder / "dawdle").unlink()
    return hits


def _feed(rig, dice, over):
    while not over.wait(0.25):
        left = rig.library.unfinished()
        runnable = [job for job in left if not job.parked_on and job.kind != "purge"]
        if len(runnable) < _BACKLOG and len(left) < 4 * _BACKLOG:
            (kind,) = dice.choices(list(_MIX), list(_MIX.values()))
            source = rig.library.send(file := corpus.make(kind, dice, rig.folder))
            if dice.random() < 0.5 and not file.error:
                rig.library.expendable.add(source)
