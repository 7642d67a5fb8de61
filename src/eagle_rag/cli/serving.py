"""The `serve`, `mcp`, `health` and `keys` commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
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
def mcp(kb: tuple[str, ...], read_only: bool) -> None:
    """Offer the documents to an agent, as MCP tools on stdio."""
    from eagle_rag.access.keys import OWNER
    from eagle_rag.mcp_server import Toolbox

    with _service() as rag:
        toolbox = Toolbox(rag)
        rag.runner.start()
        rag.prepare_answers()
        toolbox.serve_stdio(
            replace(OWNER, role="read" if read_only else "write", kb_names=kb or None)
        )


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


@click.group()
def keys() -> None:
    """Make, list and revoke keys for the HTTP API."""


@keys.command()
@click.argument("name")
@click.option(
    "--role", type=click.Choice(["read", "write", "admin"]), default="read", show_default=True
)
@click.option("--kb", multiple=True, metavar="NAME", help="Only this knowledge base; repeatable.")
@options.as_json
def create(name: str, role: "Role", kb: tuple[str, ...], as_json: bool) -> None:
    """Make a key. From the first one on, every HTTP caller needs a key."""
    rag = options.service()
    made = rag.keys.create(name, role, kb or None)
    for unknown in sorted(set(kb) - rag.kbs.names()):
        output.note(f"There is no knowledge base {unknown!r} yet.")
    if as_json:
        output.json_lines([made])
    else:
        output.show(made.key)
    output.note(
        f"Key {made.id} has the role {role} in {', '.join(kb) or 'all knowledge bases'}. "
        "It is not shown again. Every HTTP caller now needs a key: `Authorization: Bearer KEY`."
    )


@keys.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List the keys, without their secrets."""
    found = options.service().keys.list()
    rows = [
        (
            *(key.id, key.name, key.role),
            "all" if key.kb_names is None else ", ".join(key.kb_names) or "none",
            output.when(key.created_at),
            key.revoked_at and output.when(key.revoked_at),
        )
        for key in found
    ]
    output.listing(
        found, as_json, ("KEY", "NAME", "ROLE", "KNOWLEDGE BASES", "MADE", "REVOKED"), rows
    )
    output.more(len(found), 0, len(found), "key")


@keys.command()
@click.argument("key_id", metavar="ID")
@options.as_json
def revoke(key_id: str, as_json: bool) -> None:
    """Revoke a key. Running servers refuse it once this returns."""
    key = options.service().keys.revoke(key_id)
    if as_json:
        output.json_lines([key])
    output.note(f"Revoked {key.id} ({key.name}).")


@contextmanager
def _service(**overrides: Any) -> Iterator["EagleRAG"]:
    """For a command that runs until it is stopped, and so logs to stderr too."""
    from eagle_rag.monitoring import logs
    from eagle_rag.service import EagleRAG

    rag = EagleRAG(**overrides)
    options.tell_of_overlooked_settings()
    with logs.recording(rag.settings, echo=True), rag:
        yield rag


COMMANDS = [serve, mcp, health, keys]
