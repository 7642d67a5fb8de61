"""The one way to wait for jobs, whichever process runs them."""

import math
import time
from collections.abc import Iterator

import sqlalchemy as sa

from eagle_rag.db import Condition, Database
from eagle_rag.db.schema import jobs
from eagle_rag.db.sql import now


def polls(db: Database, patience: float = math.inf) -> Iterator[None]:
    """Yield each time that the caller should look again, for up to `patience` seconds."""
    pause, probed, deadline = 0.01, time.monotonic(), time.monotonic() + patience
    while (began := time.monotonic()) < deadline:
        cpu = time.thread_time()
        yield
        if began - probed > 1:  # on a full disk no job can run, nor even be parked
            probed = began
            db.probe()
        pause = min(pause * 1.3, 0.1)
        time.sleep(max(pause, min(1, 20 * (time.thread_time() - cpu))))  # leave the CPU to the work


def wait_for(db: Database, which: Condition, patience: float = math.inf) -> None:
    """Return when each job has ended or is parked. With `patience`, also if it is due later."""
    waits = jobs.c.due_at.is_not(None) if patience == math.inf else jobs.c.due_at <= now()
    busy = sa.select(jobs.c.job_id).where(which, jobs.c.lease_until.is_not(None) | waits).limit(1)
    for _ in polls(db, patience):
        if db.scalar(busy) is None:
            return
