"""The commands that keep knowledge bases: kb, sync, verify, compact, backup and restore."""

import sys
from typing import TYPE_CHECKING, get_args

import click

from eagle_rag.cli import options, output
from eagle_rag.cli.progress import ProgressBar
from eagle_rag.cli.sync import sync
from eagle_rag.records import Routing

if TYPE_CHECKING:
    from eagle_rag.catalog.jobs import Job

_description = click.option("--description", metavar="TEXT", help="What it holds.")
_instructions = click.option(
    "--instructions", metavar="TEXT", help="For a language model that answers from it."
)
_routing = click.option(
    "--routing", type=click.Choice(get_args(Routing)), help="Whether pages are read as pictures."
)
_no_wait = click.option("--no-wait", is_flag=True, help="Only queue the job.")


def _outcome(job: "Job", success: str, as_json: bool) -> int:
    if as_json:
        output.json_lines([job])
    if job.state == "SUCCESS":
        output.note(success)
    elif job.error and job.state == "FAILED":
        output.note(f"Error: {job.error.message}")
    elif job.error and job.parked_on:
        output.note(f"Waiting: {job.error.message}")
        output.note("Nothing is lost. Mend that; the job resumes whenever jobs next run.")
    else:
        output.note(f"Queued. `eagle-rag jobs show {job.job_id}` shows how far it is.")
    return int(job.state == "FAILED" or job.parked_on is not None)


@click.group()
def kb() -> None:
    """Create, list, change, delete and rebuild knowledge bases."""


@kb.command()
@click.argument("name")
@_description
@_routing
@_instructions
@options.as_json
def create(
    name: str,
    description: str | None,
    routing: Routing | None,
    instructions: str | None,
    as_json: bool,
) -> None:
    """Create a knowledge base. `ingest --kb NAME` does so too."""
    kbs = options.service().kbs
    made = kbs.create(
        name,
        description=description or "",
        routing=routing or "auto",
        instructions=instructions or "",
    )
    output.record(made, as_json)


@kb.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List the knowledge bases."""
    found = options.service().kbs.list().items
    if as_json:
        output.json_lines(found)
    else:
        rows = [(b.name, b.documents, b.chunks, b.model, b.description) for b in found]
        output.table(("NAME", "DOCUMENTS", "CHUNKS", "MODEL", "DESCRIPTION"), rows)
        for base in filter(lambda base: base.notice, found):
            output.note(f"{base.name}: {base.notice}")


@kb.command()
@click.argument("name", default="default")
@options.as_json
def show(name: str, as_json: bool) -> None:
    """Show a knowledge base, and the model that it uses."""
    output.record(options.service().kbs.get(name), as_json)


@kb.command("set")
@click.argument("name")
@_description
@_routing
@_instructions
@options.as_json
def set_(
    name: str,
    description: str | None,
    routing: Routing | None,
    instructions: str | None,
    as_json: bool,
) -> None:
    """Change what is given. `kb rebuild --reparse` routes older documents anew."""
    changed = options.service().kbs.update(
        name, description=description, routing=routing, instructions=instructions
    )
    output.record(changed, as_json)


@kb.command()
@click.argument("name")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@_no_wait
@options.as_json
def rm(name: str, yes: bool, no_wait: bool, as_json: bool) -> int:
    """Delete a knowledge base and its documents. Your own files are not touched."""
    kbs = options.service().kbs
    held = kbs.get(name).documents
    what = f"{name!r} and its {output.count(held, 'document')}"
    if held and not yes:
        if not sys.stdin.isatty():
            raise click.UsageError(f"To delete {what}, add --yes.")
        if not click.confirm(output.safe(f"Delete {what}?"), err=True):
            return 1
    with ProgressBar("Deleting") as meter:
        job = kbs.delete(name, wait=not no_wait, on_progress=meter.job)
    return _outcome(job, f"Deleted {what}.", as_json)


@kb.command()
@click.argument("name", default="default")
@click.option("--reparse", is_flag=True, help="Also parse the stored originals again.")
@_no_wait
@options.as_json
def rebuild(name: str, reparse: bool, no_wait: bool, as_json: bool) -> int:
    """Index the stored chunks again, with the configured model. Searches go on meanwhile."""
    kbs = options.service().kbs
    with ProgressBar("Rebuilding") as meter:
        job = kbs.rebuild(name, reparse=reparse, wait=not no_wait, on_progress=meter.job)
    status = _outcome(job, f"Rebuilt {name!r}, which uses {kbs.get(name).model}.", as_json)
    if left := (job.result or {}).get("not_parsed"):
        output.note(
            f"{output.count(left, 'document')} could not be parsed; any earlier text still "
            "serves. `eagle-rag jobs list --state failed` says why, and `eagle-rag verify` finds "
            "damaged originals."
        )
    return int(bool(status or left))


@click.command()
@click.option("--repair", is_flag=True, help="Mend what is missing, and remove what is left over.")
@options.as_json
def verify(repair: bool, as_json: bool) -> int:
    """Compare the database, the stored originals and the index."""
    with ProgressBar("Verifying") as meter:
        job = options.service().upkeep.verify(repair=repair, on_progress=meter.job)
    if job.result is None:
        return _outcome(job, "", False)
    findings = job.result["findings"]
    left = [finding for finding in findings if finding["mended"] < finding["count"]]
    if as_json:
        output.json_lines(findings)
    else:
        rows = [(f["count"], f["mended"], f["message"]) for f in findings]
        output.table(("FOUND", "MENDED", "WHAT"), rows)
        for finding in filter(lambda finding: finding["document_ids"], left):
            output.note(f"{finding['kind']}: {' '.join(finding['document_ids'])}")
    if left:
        output.note("Some faults remain." if repair else "Run `eagle-rag verify --repair`.")
    else:
        output.note("All was mended." if findings else "Database, originals and index agree.")
    return int(bool(left))


@click.command()
@_no_wait
@options.as_json
def compact(no_wait: bool, as_json: bool) -> int:
    """Remove the last traces of deleted documents, and free their space. It also runs daily."""
    with ProgressBar("Compacting") as meter:
        job = options.service().upkeep.compact(wait=not no_wait, on_progress=meter.job)
    return _outcome(job, "Compacted.", as_json)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False))
@options.as_json
def backup(file: str, as_json: bool) -> int:
    """Write everything to one new file. Other work may go on meanwhile."""
    with ProgressBar() as meter:
        made = options.service().upkeep.backup(file, on_copy=meter.count)
    if as_json:
        output.json_lines([made])
    held = output.count(made.documents, "document")
    output.note(f"Wrote {held} to {made.path} ({made.size / 1e6:,.1f} MB).")
    if made.missing_originals:
        lost = output.count(made.missing_originals, "original")
        output.note(f"It lacks {lost} that the store has lost or damaged.")
        output.note("Run `eagle-rag verify --repair`, and back up again.")
    return int(bool(made.missing_originals))


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@_no_wait
@options.as_json
def restore(file: str, no_wait: bool, as_json: bool) -> int:
    """Load a backup into an empty home or cluster. Nothing is parsed or embedded again."""
    rag = options.service()
    with ProgressBar("Indexing") as meter:
        job = rag.upkeep.restore(file, wait=not no_wait, on_copy=meter.count, on_progress=meter.job)
    held = sum(base.documents for base in rag.kbs.list().items)
    status = _outcome(job, f"Restored {output.count(held, 'document')}.", as_json)
    if missing := (job.result or {}).get("missing_originals"):
        lost = output.count(missing, "original")
        output.note(f"The backup lacked {lost}. `eagle-rag verify` names the documents.")
    return int(bool(status or missing))


COMMANDS = [kb, sync, verify, compact, backup, restore]
