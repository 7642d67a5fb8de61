"""The cluster as plain processes on loopback, for trying it out: python -m tests.stack

Its data lasts until Ctrl-C, as the S3 stand-in keeps files in memory.
"""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.faults.rig import Servers, variables

_COMMAND = [sys.executable, "-m", "eagle_rag"]


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Servers() as servers, tempfile.TemporaryDirectory() as home, suppress(KeyboardInterrupt):
        chosen = variables(
            {
                "home": home,
                "database": {"url": servers.postgres.new_database()},
                "celery": {"broker_url": servers.redis.url},
                "index": {"url": servers.milvus.url},
                "storage": servers.s3.new_bucket(),
            }
        )
        (shared := Path(".stack/env")).parent.mkdir(exist_ok=True)
        shared.write_text("".join(f"export {k}={shlex.quote(v)}\n" for k, v in chosen.items()))
        subprocess.run([*_COMMAND, "migrate"], env=os.environ | chosen, check=True)
        print(f"In another shell, `. {shared}` points eagle-rag at this stack.", file=sys.stderr)
        programs = [
            subprocess.Popen([*_COMMAND, *words], env=os.environ | chosen, start_new_session=True)
            for words in (["worker"], ["serve", *sys.argv[1:]])
        ]
        try:
            programs[-1].wait()
        finally:
            shared.unlink()
            for program in programs:
                program.terminate()
            for program in programs:
                program.wait()


main()
