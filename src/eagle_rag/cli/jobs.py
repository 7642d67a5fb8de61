"""The `jobs` and `dead-letters` commands."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from eagle_rag.catalog.kinds import visual_job
from eagle_rag.cli import options, output

if TYPE_CHECKING:
    from eagle_rag.catalog.jobs import Job, JobFilter

_STATES = ["PENDING", "RENDERING", "EMBEDDING", "INDEXING", "RETRYING", "SUCCESS", "FAILED"]
_ids = click.argument("ids", metavar="[JOB]...", nargs=-1)
_every = click.option("--all", "every", is_flag=True, help="All that pass the other options.")
_summary = click.option("--summary", is_flag=True, help="Count them by state and cause.")
_no_wait = click.option("--no-wait", is_flag=True, help="Only queue them.")


def _filtered(command: options.Command) -> options.Command:
    @click.option("--cause", metavar="CODE", help="Only jobs with this error code.")
    @click.option(
        "--since", type=options.past, metavar="WHEN", help="Such as 2h, 3d or 2026-05-01."
    )
    @click.option("--kb", metavar="NAME", help="Only this knowledge base.")
    @functools.wraps(command)
    def with_filter(cause: str | None, since: float | None, kb: str | None, **rest: Any) -> Any:
        from eagle_rag.catalog import bases
        from eagle_rag.catalog.jobs import JobFilter

        ids, state = rest.pop("ids", None) or None, rest.pop("state", None)
        if not rest.pop("every", True) and not (ids or cause or since or kb):
            raise click.UsageError("Name jobs, or choose them with --cause, --since or --all.")
        if kb and kb not in options.service().kbs.names():  # its jobs may outlast it
            output.note(str(bases.unknown(kb)))
        dead = click.get_current_context().parent.command is dead_letters  # type: ignore[union-attr]
        return command(which=JobFilter(ids, state, cause, kb, since, dead), **rest)

    return with_filter


@click.group()
def jobs() -> None:
    """Follow, retry and cancel jobs."""


@click.group("dead-letters")
def dead_letters() -> None:
    """Handle jobs that used up their retries."""


@click.command("list")
@click.option("--state", type=click.Choice(_STATES, case_sensitive=False))
@_filtered
@_summary
@options.paged
@options.as_json
def list_(which: "JobFilter", summary: bool, limit: int, offset: int, as_json: bool) -> None:
    """List them, the newest first."""
    ledger = options.service().jobs
    if not summary:
        found = ledger.list(which, limit=limit, offset=offset)
        _print(found.items, as_json)
        output.more(
            len(found.items), offset, found.total, "dead letter" if which.dead_letter else "job"
        )
    elif as_json:
        output.json_lines(ledger.summary(which))
    else:
        rows = [
            (c.count, c.state, c.code, output.when(c.last_at), c.example)
            for c in ledger.summary(which)
        ]
        output.table(("JOBS", "STATE", "CAUSE", "LAST", "EXAMPLE"), rows)


@jobs.command()
@click.argument("job")
@options.as_json
def show(job: str, as_json: bool) -> None:
    """Show a job and its log."""
    found = options.service().jobs.get(job)
    if as_json:
        output.json_lines([found])
    else:
        output.record(replace(found, log=()))
        output.show()
        rows = [(output.when(line.at), line.state, line.message) for line in found.log]
        output.table(("TIME", "STATE", "EVENT"), rows)


@click.command()
@_ids
@_every
@_filtered
@_no_wait
@options.as_json
def retry(which: "JobFilter", no_wait: bool, as_json: bool) -> int:
    """Run failed jobs again, from where they stopped."""
    from eagle_rag.catalog.jobs import JobFilter

    rag = options.service()
    if which.job_ids:
        ids: Sequence[str] = [rag.jobs.retry(job).job_id for job in which.job_ids]
    else:
        ids = rag.jobs.retry_all(which)
    output.note(f"Queued {output.count(len(ids), 'job')} again.")
    if not no_wait:
        rag.runner.start()
        rag.jobs.wait(ids)
    both = [*ids, *map(visual_job, ids)]
    found = rag.jobs.list(JobFilter(both), limit=None).items
    _print(found, as_json)
    return int(any(job.error for job in found))


@jobs.command()
@click.argument("ids", metavar="JOB...", nargs=-1, required=True)
@options.as_json
def cancel(ids: Sequence[str], as_json: bool) -> None:
    """Stop jobs. What is already searchable stays so."""
    ledger = options.service().jobs
    _print([ledger.cancel(job) for job in ids], as_json)


@dead_letters.command()
@_ids
@_every
@_filtered
@options.as_json
def discard(which: "JobFilter", as_json: bool) -> int:
    """Remove dead letters. Their jobs stay FAILED."""
    number = options.service().jobs.discard(which)
    if as_json:
        output.json_lines([{"discarded": number}])
    output.note(f"Discarded {output.count(number, 'dead letter')}.")
    return int(number < len(which.job_ids or ()))


def _print(found: Sequence["Job"], as_json: bool) -> None:
    rows = [(j.job_id, j.state, j.name or f"({j.kind})", _detail(j)) for j in found]
    output.listing(found, as_json, ("JOB", "STATE", "DOCUMENT", "DETAIL"), rows)


def _detail(job: "Job") -> str:
    if job.error:
        return f"{'parked' if job.parked_on else job.error.code}: {job.error.message}"
    if job.state == "SUCCESS":
        return ""
    return f"{job.step} {job.done}/{job.total}" if job.total else job.step


jobs.add_command(list_)
jobs.add_command(retry)
dead_letters.add_command(list_)
dead_letters.add_command(retry, "replay")
COMMANDS = [jobs, dead_letters]
