"""Run a Celery worker for each group of queues, as `eagle-rag worker` does."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec

from eagle_rag.errors import BadSetting


def run_pools(sizes: Mapping[str, int]) -> int:
    """Return when stopped, or when one worker has ended, so that a supervisor restarts all."""
    if sys.platform == "win32":
        raise BadSetting("Celery's workers do not run on Windows. Use WSL or a container.")
    if not find_spec("celery"):
        raise BadSetting("Celery needs the `cluster` extra of eagle-rag.")
    commands = [_command(queues, size) for queues, size in sizes.items()]
    if len(commands) == 1:
        os.execv(sys.executable, commands[0])
    from celery.platforms import set_pdeathsig

    workers = [
        # A session of its own, or Ctrl-C would reach it twice, and the second time is a kill.
        subprocess.Popen(words, start_new_session=True, preexec_fn=lambda: set_pdeathsig("SIGTERM"))
        for words in commands
    ]
    status = 0
    with suppress(KeyboardInterrupt):  # SIGTERM arrives as this too
        while all(worker.poll() is None for worker in workers):
            time.sleep(0.2)
        status = 1
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.wait()
    return status


def _command(queues: str, size: int) -> list[str]:
    name = f"{queues.replace('_queue', '').replace(',', '+')}-{os.getpid()}@%h"
    return [
        *(sys.executable, "-P", "-m", "celery", "-q", "-A", "eagle_rag.tasks.celery_app", "worker"),
        *("-Q", queues, "-c", str(size), "-n", name),
        *("--without-gossip", "--without-mingle", "--without-heartbeat"),
    ]
