"""The `config` and `models` commands."""

import json
from pathlib import Path

import click

from eagle_rag.cli import options, output


@click.command()
@options.as_json
def config(as_json: bool) -> None:
    """Show the settings in force, and where each comes from."""
    from eagle_rag.config import explain

    options.tell_of_overlooked_settings()
    if as_json:
        output.json_lines(explain())
    else:
        rows = [(o.key, o.source, json.dumps(o.value, ensure_ascii=False)) for o in explain()]
        output.table(("SETTING", "FROM", "VALUE"), rows)


@click.group()
def models() -> None:
    """Fetch and check models."""


@models.command()
@click.option(
    "--to",
    type=click.Path(file_okay=False, path_type=Path),
    help="Fill this folder, for a machine with no network, instead of the cache.",
)
@click.option(
    "--multilingual", is_flag=True, help="Also the reader for other languages than English."
)
@options.as_json
def pull(to: Path | None, multilingual: bool, as_json: bool) -> None:
    """Fetch every configured model, for offline use."""
    from eagle_rag import config, models

    for model, path in models.pull(config.load(), to, multilingual):
        if as_json:
            output.json_lines([{"model": model, "path": str(path)}])
        else:
            output.show(f"{model}: {path}")
    if to:
        output.note(f"To use them, set embedding.text.folder (and the like) to {to.resolve()}.")


@models.command()
@options.as_json
def check(as_json: bool) -> None:
    """Call each configured model once, and show what works. Exits with 1 if one fails."""
    from eagle_rag import EagleRAG
    from eagle_rag.models import checks

    options.tell_of_overlooked_settings()
    with EagleRAG() as rag:
        llm = rag.language_model.settings() or rag.settings.llm
    found = list(checks.check(rag.settings.model_copy(update={"llm": llm})))
    header = ("PART", "MODEL", "WORKS", "KEY", "TOOLS", "CONTEXT", "DIMENSIONS")
    rows = (
        (
            c.part,
            c.model or c.provider,
            "yes" if c.ok else "no",
            c.key,
            c.tools,
            c.context_tokens,
            c.dimensions,
        )
        for c in found
    )
    output.listing(found, as_json, header, rows)
    for failed in (c for c in found if not c.ok):
        output.note(failed.error)
    if not all(c.ok for c in found):
        click.get_current_context().exit(1)


COMMANDS = [config, models]
