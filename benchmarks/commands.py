"""Time whole commands beside another release's: python -m benchmarks.commands REVISION

The two take turns, each on a home of its own, and with this environment's libraries. The notes
are 5,000 made-up files of 40 words.
"""

import compileall
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.interfaces import ROOT, prose

NOTES = 5000
# What every command needs of others, and what a search needs besides.
FLOOR = "import click, sqlalchemy.dialects.sqlite, yaml; from pydantic import BaseModel, Field"
SEARCH_FLOOR = f"{FLOOR}; import numpy, onnxruntime, tantivy, tokenizers"


def timed(source, home, *words):
    """Seconds on the clock, and of CPU in all its processes."""
    variables = os.environ | {"PYTHONPATH": str(source), "EAGLE_RAG_HOME": str(home)}
    began, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    program = [sys.executable, *map(str, words)]
    subprocess.run(program, env=variables, check=True, capture_output=True)
    return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def compare(sources, repeats, home, *words):
    runs = [
        [timed(source, home(side, turn), "-m", "eagle_rag", *words) for side, source in sources]
        for turn in range(repeats)
    ]
    figures = {}
    for at, unit in enumerate(("seconds", "cpu_seconds")):
        ours, theirs = (statistics.median(run[side][at] for run in runs) for side in (0, 1))
        figures[unit] = [round(ours, 3), round(theirs, 3)]
        figures[f"{unit}_ratio"] = round(ours / theirs, 2)
    return figures


def main(revision, scratch):
    archive = subprocess.check_output(["git", "archive", revision, "src"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=scratch, check=True)
    sources = [("ours", ROOT / "src"), ("theirs", scratch / "src")]
    for _, source in sources:
        compileall.compile_dir(source, quiet=1)  # as an install does

    def kept(side, _):
        return scratch / side

    def fresh(side, turn):
        return scratch / f"{side}-{turn}"

    def show(name, figures):
        print(json.dumps({name: figures}), flush=True)

    compare(sources, 1, kept, "ingest", ROOT / "examples" / "documents")
    show("docs list", compare(sources, 15, kept, "docs", "list"))
    show("search", compare(sources, 15, kept, "search", "crane inspection"))
    for name, code in {"imports of any command": FLOOR, "of a search": SEARCH_FLOOR}.items():
        runs = (
            timed("", "", "-c", f"import gc, os; gc.disable(); {code}; os._exit(0)")
            for _ in range(9)
        )
        show(name, round(statistics.median(seconds for seconds, _ in runs), 3))
    (notes := scratch / "notes").mkdir()
    for number in range(NOTES):
        (notes / f"{prose(2)} {number}.txt").write_text(f"{prose(40)}.")
    show("notes", compare(sources, 3, fresh, "ingest", notes, "--wait", "searchable"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder))
