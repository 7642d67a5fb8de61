import os
import pty
import subprocess
import sys

from tests.answer.library import KETTLE


def test_on_a_terminal_ask_holds_a_conversation(rag):
    rag.ingest_text(KETTLE, name="kettle.md")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"What is the price of the Grande?\n\nWhat about the Mini?\nWho won?\n\x04")
    command = [sys.executable, "-m", "eagle_rag", "ask"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=200)
    os.close(keyboard)
    os.close(terminal)
    assert done.returncode == 0
    assert done.stdout.index("40 € [1]") < done.stdout.index("Mini, Price: 25 € [1]")
    assert "The closest passages, which may not answer it:" in done.stdout
    piped = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert piped.returncode == 2 and "needs a terminal" in piped.stderr
