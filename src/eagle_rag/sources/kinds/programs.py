"""Run another program for a source, and tell its whole output from a part of it."""

import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

import psutil

from eagle_rag.errors import Conflict
from eagle_rag.sources.kind import Context

_PIECE = 1 << 16


def output(
    words: Sequence[str],
    context: Context,
    explain: Callable[[int, str], Exception],
    variables: Mapping[str, str] | None = None,
) -> Iterator[bytes]:
    """Yield what it prints. If it fails, raise what `explain` makes of its status and words."""
    if not shutil.which(words[0]):
        raise Conflict(f"This source needs the program {words[0]}, which is not installed here.")
    ended = threading.Event()
    with (
        tempfile.TemporaryFile() as said,
        subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=said, env=variables
        ) as process,
    ):

        def watch() -> None:
            while not ended.wait(0.2):
                if context.halt.is_set():
                    return _kill(process)

        threading.Thread(target=watch, daemon=True).start()
        assert process.stdout
        try:
            while piece := os.read(process.stdout.fileno(), _PIECE):
                yield piece
            status = process.wait()
        finally:
            ended.set()
            _kill(process)
        context.sleep(0)
        if status:
            said.seek(max(0, said.seek(0, os.SEEK_END) - _PIECE))
            raise explain(status, said.read().decode(errors="replace").strip())


def records(pieces: Iterator[bytes], end: bytes) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        *whole, rest = (rest + piece).split(end)
        yield from whole


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """With its helpers, such as ssh, which would keep its output open."""
    with suppress(psutil.Error):
        if process.poll() is None:
            for member in (*(own := psutil.Process(process.pid)).children(recursive=True), own):
                member.kill()
