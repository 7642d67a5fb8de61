"""The `eagle-rag` command. Its modules import the service only when a command runs."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

import click

from eagle_rag import disk
from eagle_rag.cli import (
    cluster,
    conversations,
    documents,
    evaluate,
    ingest,
    jobs,
    people,
    query,
    serving,
    setup,
    sources,
    upkeep,
)
from eagle_rag.cli.output import note
from eagle_rag.errors import BadRequest, BadSetting, EagleError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="eagle-rag")
def cli() -> None:
    """Documents in; search and cited answers out.

    Start with: eagle-rag ask "your question" FOLDER
    """


for _module in (
    query,
    conversations,
    ingest,
    sources,
    documents,
    jobs,
    upkeep,
    serving,
    people,
    cluster,
    evaluate,
    setup,
):
    for _command in _module.COMMANDS:
        cli.add_command(_command)


def main() -> NoReturn:
    gc.set_threshold(100_000)  # imports make many objects and no garbage, so look less often
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # or it reads every package's metadata
    status = _run()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):  # the reader may have gone
            stream.flush()
    # All is closed by now. Python's own exit would wait for a thread that hangs on a server, and
    # abort if another were still loading a model.
    os._exit(status)


def _run() -> int:
    """Exit status: 0; 1 if anything failed; 2 for a wrong call or setting."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        return cli.main(prog_name="eagle-rag", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        note("Stopped. Nothing is lost: run the command again to resume.")
        return 130
    except EagleError as error:
        note(f"Error: {error}")
        return 2 if isinstance(error, BadRequest | BadSetting) else 1
    except Exception as error:
        if os.environ.get("EAGLE_RAG_DEBUG"):
            raise
        if full := disk.full_disk(error):
            note(f"Error: {full.reason}")
            return 1
        note(f"Error: {type(error).__name__}: {error} (EAGLE_RAG_DEBUG=1 shows where)")
        return 1
