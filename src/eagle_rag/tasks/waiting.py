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
    began = probed = time.monotonic()
    while (moment := time.monotonic()) < began + patience:
        cpu = time.thread_time()
        yield
        if moment - probed > 1:  # on a full disk no job can run, nor even be parked
            probed = moment
            db.probe()
        # Adds about a tenth to a wait at most, and leaves the CPU to the work.
        pause = min(max((moment - began) / 10, 0.005), 0.1)
        time.sleep(max(pause, min(1, 10 * (time.thread_time() - cpu))))


def wait_for(db: Database, which: Condition, patience: float = math.inf) -> None:
    """Return when each job has ended or is parked. With `patience`, also if it is due later."""
    waits = jobs.c.due_at.is_not(None) if patience == math.inf else jobs.c.due_at <= now()
    busy = sa.select(jobs.c.job_id).where(which, jobs.c.lease_until.is_not(None) | waits).limit(1)
    for _ in polls(db, patience):
        if db.scalar(busy) is None:
            return
