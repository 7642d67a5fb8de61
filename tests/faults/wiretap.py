"""Watch and disturb the product's writes from the tests' side. The product has no such option.

Processes share their orders through files in one folder:
    running/PID  the leases that a process works on
    dawdle       the longest pause around a write, which widens the moments that matter most
    freeze       a step's name: the first process to finish that step stops before it commits
    fuse         {"part", "when", "left"}: the write that brings `left` to 0 fails
"""

import json
import os
import random
import signal
import threading
import time
from contextlib import contextmanager, suppress
from functools import wraps

from filelock import FileLock

from eagle_rag.db import Database
from eagle_rag.errors import Unavailable
from eagle_rag.index.local import LocalIndex
from eagle_rag.index.milvus import MilvusIndex
from eagle_rag.storage import Store
from eagle_rag.tasks.broker import Broker
from eagle_rag.tasks.ledger import Ledger
from eagle_rag.tasks.sweeper import Sweeper
from eagle_rag.tasks.work import Executor

_WRITES = {
    (Store, "storage"): ("put", "delete"),
    (LocalIndex, "index"): ("put_terms", "put_vectors", "delete"),
    (MilvusIndex, "index"): ("put_terms", "put_vectors", "delete"),
}
_thread = threading.local()


@contextmanager
def at_work():
    """Only writes for a document count: not a heartbeat's, or an idle sweep's."""
    _thread.working = True
    try:
        yield
    finally:
        _thread.working = False


def attach(folder, assign):
    """`assign` is `setattr`, or a monkeypatch's."""
    (folder / "running").mkdir(exist_ok=True)

    def point(part, when, counts=False):
        if counts or getattr(_thread, "working", False):
            with suppress(FileNotFoundError):
                time.sleep(random.random() ** 3 * float((folder / "dawdle").read_text()))
            _burn(folder / "fuse", part, when)

    def tapped(function, part, counts=lambda *_: False):
        @wraps(function)
        def call(*arguments):
            point(part, "before", counts(*arguments))
            result = function(*arguments)
            point(part, "after", counts(*arguments))
            return result

        return call

    for (owner, part), names in _WRITES.items():
        for name in names:
            assign(owner, name, tapped(getattr(owner, name), part))
    assign(Broker, "publish", tapped(Broker.publish, "broker", lambda _, jobs: bool(jobs)))
    write, move, fenced, run = Database.write, Ledger.move, Ledger.fenced, Executor.run

    @contextmanager
    def tapped_write(db, *lock):
        _thread.moved = False  # a claim that finds a job counts too
        with write(db, *lock) as conn:
            yield conn
            point("database", "before", _thread.moved)
        point("database", "after", _thread.moved)

    def tapped_move(ledger, conn, ids, *arguments, **values):
        _thread.moved = bool(ids)
        move(ledger, conn, ids, *arguments, **values)

    def tapped_fenced(ledger, leases, exclusive=False):
        with suppress(FileNotFoundError):
            if leases[0].step.endswith((folder / "freeze").read_text()):
                (folder / "freeze").unlink()
                os.kill(os.getpid(), signal.SIGSTOP)
        return fenced(ledger, leases, exclusive)

    def tapped_run(executor, leases):
        sign = folder / "running" / str(os.getpid())
        sign.write_text(json.dumps([[lease.job_id, lease.token] for lease in leases]))
        try:
            with at_work():
                run(executor, leases)
        finally:
            sign.unlink(missing_ok=True)

    assign(Database, "write", tapped_write)
    assign(Ledger, "move", tapped_move)
    assign(Ledger, "fenced", tapped_fenced)
    assign(Executor, "run", tapped_run)


def switch_off(guard):
    if guard == "fencing":
        Ledger.held = lambda _ledger, _conn, leases, lock=True: list(leases)
    elif guard == "sweeper":
        Sweeper.start = lambda *_: []


def set_fuse(folder, fuse):
    """Replace the fuse, and give the one before."""
    path = folder / "fuse"
    with FileLock(f"{path}.lock"):
        before = json.loads(path.read_text()) if path.exists() else None
        path.write_text(json.dumps(fuse))
    return before


def _burn(path, part, when):
    if not path.exists():
        return
    with FileLock(f"{path}.lock"):
        fuse = json.loads(path.read_text())
        if not fuse or (fuse["part"], fuse["when"]) != (part, when):
            return
        path.write_text(json.dumps(fuse | {"left": fuse["left"] - 1}))
    if fuse["left"] == 1:
        raise Unavailable(part, f"a write was made to fail {when} it took effect")
