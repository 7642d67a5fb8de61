"""The `serve`, `mcp` and `health` commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from eagle_rag.cli import options, output

if TYPE_CHECKING:
    from eagle_rag.access.rights import Role
    from eagle_rag.service import EagleRAG


@click.command()
@click.option("--host", help="The address to bind. Any but loopback needs keys.  [127.0.0.1]")
@click.option("--port", type=click.IntRange(0, 65535), help="The port to bind.  [8000]")
def serve(host: str | None, port: int | None) -> None:
    """Run the HTTP API, MCP and the console."""
    from eagle_rag.api import server

    given = {
        name: value for name, value in {"host": host, "port": port}.items() if value is not None
    }
    with _service(server=given) as rag:
        server.serve(rag, lambda address: output.note(f"Open {address} (Ctrl-C stops it)."))


@click.command()
@click.option("--kb", multiple=True, metavar="NAME", help="Only this knowledge base; repeatable.")
@click.option("--read-only", is_flag=True, help="Leave out the ingest tool.")
@click.option("--group", multiple=True, metavar="NAME", help="Also what this group may read.")
def mcp(kb: tuple[str, ...], read_only: bool, group: tuple[str, ...]) -> None:
    """Offer the documents to an agent, as MCP tools on stdio."""
    from eagle_rag.mcp_server import Toolbox

    with _service() as rag:
        role: Role = "read" if read_only else "write"
        toolbox = Toolbox(rag.view(kb_names=kb or None, role=role, groups=group))
        rag.runner.start()
        rag.prepare_answers()
        toolbox.serve_stdio()


@click.command()
@options.as_json
def health(as_json: bool) -> None:
    """Probe each part, and say how to mend what is down."""
    report = options.service().health()
    if as_json:
        output.json_lines({"part": part} | asdict(found) for part, found in report.probes.items())
    else:
        rows = [(part, found.status, found.reason) for part, found in report.probes.items()]
        output.table(("PART", "STATUS", "REASON"), rows)
        for synced in report.synced_folders:
            last = output.when(synced.last_good_at) if synced.last_good_at else "never"
            output.show(f"\n{synced.folder} was last synced: {last}. {synced.error or ''}")
        for part, found in report.probes.items():
            if found.fix:
                output.show(f"\nTo mend {part}: {found.fix}")
    raise click.exceptions.Exit(report.status != "up")


@contextmanager
def _service(**overrides: Any) -> Iterator["EagleRAG"]:
    """For a command that runs until it is stopped, and so logs to stderr too."""
    from eagle_rag.monitoring import logs
    from eagle_rag.service import EagleRAG

    rag = EagleRAG(**overrides)
    options.tell_of_overlooked_settings()
    with logs.recording(rag.settings, echo=True), rag:
        yield rag


COMMANDS = [serve, mcp, health]
