"""The program that a sandbox's child runs: call what arrives on stdin, until stdin closes."""

import gc
import os
import pickle
import signal
import sys
from typing import Any

from eagle_rag.errors import Crash, EagleError


def main() -> None:
    # The parent decides when to stop, so that Ctrl-C is not taken for a crash.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what libraries print must not enter the replies
    if sys.platform != "win32":
        os.nice(10)  # searches come first
    gc.set_threshold(50_000)  # most of what a parser makes lives until its call ends
    while True:
        try:
            function, calls, timeout = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        for arguments in calls:
            _alarm(int(timeout) + 10)
            replies.write(pickle.dumps(_call(function, arguments)))
            replies.flush()
        _alarm(0)


def _alarm(seconds: int) -> None:
    """End a hung child whose parent was killed, and so cannot."""
    if sys.platform != "win32":
        signal.alarm(seconds)


def _call(function: Any, arguments: tuple[Any, ...]) -> Any:
    try:
        return function(*arguments)
    except EagleError as error:
        return error
    except Exception as error:
        return Crash(f"The parser raised {type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
