"""The whole fault suite: python -m tests.faults [--faults 1000] [--seed 1]"""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.faults import storm, writes
from tests.faults.faults import FAULTS
from tests.faults.rig import Rig, Servers

_KINDS = ("lost", "stuck", "duplicated", "undeleted")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000, help="in rounds of a hundred")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=["storm", "embedded", "celery"], help="one part")
    parser.add_argument("--without", choices=["fencing", "sweeper"], default="")
    asked, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="eagle-faults-"))
    hits, verdicts = Counter(), []
    while asked.only in (None, "storm") and hits.total() < asked.faults:
        seed = asked.seed + len(verdicts)
        place = _made(folder / f"storm-{seed}")
        with Servers() as servers, Rig(servers, place, 3, 2, True, asked.without) as rig:
            hits += storm.storm(rig, storm.PLAN, seed, _note)
            verdicts.append(rig.library.audit())
        _note(f"seed {seed}: {hits.total()} faults so far; {verdicts[-1]}")
    if asked.only in (None, "embedded"):
        with writes.embedded(place := _made(folder / "embedded")) as library:
            verdicts.append(_sweep(library, place, "embedded", hits))
    if asked.only in (None, "celery"):
        with (
            Servers() as servers,
            writes.celery(servers, place := _made(folder / "celery")) as library,
        ):
            verdicts.append(_sweep(library, place, "Celery", hits))

    print("| Fault | Hits |\n|---|---|")
    for name in [*FAULTS, *(name for name in hits if name not in FAULTS)]:
        if hits[name]:
            print(f"| {name} | {hits[name]} |")
    kept, deleted = sum(v.kept for v in verdicts), sum(v.deleted for v in verdicts)
    print(f"\n{hits.total()} faults; {kept} documents kept and {deleted} deleted:")
    print(", ".join(f"{sum(len(getattr(v, kind)) for v in verdicts)} {kind}" for kind in _KINDS))
    print(f"{sum(verdict.replayed for verdict in verdicts)} dead letters of good files replayed")
    if faults := [fault for verdict in verdicts for fault in verdict.faults]:
        sys.exit("\n".join([*faults, f"The logs are in {folder}."]))
    shutil.rmtree(folder)


def _sweep(library, folder, runner, hits):
    for part in ("database", "storage", "index", *["broker"] * (runner == "Celery")):
        name = f"Each write to the {part} in turn, {runner}"
        for when in ("before", "after"):
            hits[name] += writes.sweep(library, folder, part, when)
            _note(f"{name}: {hits[name]}")
    _note(verdict := library.audit())
    return verdict


def _made(folder):
    folder.mkdir()
    return folder


def _note(text):
    print(time.strftime("%X"), text, file=sys.stderr, flush=True)


main()
