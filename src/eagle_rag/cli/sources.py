"""The `sources` commands."""

import click

from eagle_rag.cli import options, output

_source = click.argument("source", metavar="ID")


@click.group()
def sources() -> None:
    """List, show, run, pause and remove what was synced. ID may also be its address."""


@sources.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List sources, each with its state and its last good run."""
    found = options.service().sources.list().items
    rows = [
        (
            *(it.source_id, it.state, it.kb_name, it.files, it.every and _length(it.every)),
            *(it.last_good_at and output.when(it.last_good_at), it.address),
        )
        for it in found
    ]
    header = ("SOURCE", "STATE", "KNOWLEDGE BASE", "FILES", "EVERY", "LAST GOOD RUN", "ADDRESS")
    output.listing(found, as_json, header, rows)
    output.more(len(found), 0, len(found), "source")
    for it in (it for it in found if it.error):
        output.note(f"{it.source_id}: {it.error}")


@sources.command()
@_source
@options.as_json
def show(source: str, as_json: bool) -> None:
    """Show a source, with its saved options and its problems."""
    output.record(options.service().sources.get(source), as_json)


@sources.command()
@_source
@click.option("--yes", "confirm", is_flag=True, help="Make the removals that need confirming.")
@click.option("--allow-empty", is_flag=True, help="Remove the documents of a source that is gone.")
@options.as_json
def run(source: str, confirm: bool, allow_empty: bool, as_json: bool) -> int:
    """Run a saved source now, as a job, and wait until its documents are read."""
    from eagle_rag.catalog.jobs import JobFilter

    rag = options.service()
    job = rag.sources.run(source, confirm=confirm, allow_empty=allow_empty)
    known = rag.sources.get(source)
    since = JobFilter(kb_name=known.kb_name, since=job.created_at, kinds=["ingest"])
    rag.jobs.wait([each.job_id for each in rag.jobs.list(since, limit=None).items])
    if as_json:
        output.json_lines([job])
    counts = {name: count for name, count in (job.result or {}).items() if name != "problems"}
    trouble = known.error or (job.error and job.error.message)
    for line in filter(None, [*(known.problems if job.result else ()), trouble]):
        output.note(line)
    if counts:
        output.note(", ".join(f"{count:,} {name}" for name, count in counts.items()) + ".")
    return int(bool(trouble or known.problems))


@sources.command()
@_source
def pause(source: str) -> None:
    """Stop a source's schedule and its job. Its documents stay."""
    output.note(f"Paused {options.service().sources.pause(source).address}.")


@sources.command()
@_source
def resume(source: str) -> None:
    """Let a paused source run again."""
    output.note(f"Resumed {options.service().sources.resume(source).address}.")


@sources.command()
@_source
@click.option("--documents", is_flag=True, help="Also delete its documents from Eagle-RAG.")
def rm(source: str, documents: bool) -> None:
    """Forget a source and its secret. Nothing is changed where it lives."""
    rag = options.service()
    count = output.count(rag.sources.remove(source, delete_documents=documents), "document")
    if documents:
        rag.delete()  # waits for the purges
    output.note(f"Removed the source, and {'deleted' if documents else 'kept'} its {count}.")


def _length(seconds: float) -> str:
    units = {"d": 86_400, "h": 3600, "m": 60}
    return next(
        (f"{seconds / n:g}{unit}" for unit, n in units.items() if not seconds % n), f"{seconds:g}s"
    )


COMMANDS = [sources]
