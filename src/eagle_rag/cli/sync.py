"""The `sync` command."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from eagle_rag.cli import options, output
from eagle_rag.cli.ingest import report_left_out
from eagle_rag.cli.progress import ProgressBar
from eagle_rag.errors import EagleError

if TYPE_CHECKING:
    from eagle_rag.sources.folder.sieve import LeftOut
    from eagle_rag.sources.sync import Change, Synced

_LISTED = 40


@click.command()
@click.argument("folder", metavar="DIR")
@options.one_kb
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="A tag for every document.")
@options.readers
@click.option(
    "--ignore", multiple=True, metavar="PATTERN", help="Leave out, as '*.log' or drafts/."
)
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@click.option("--allow-empty", is_flag=True, help="Remove the documents of a folder that is gone.")
@click.option("--yes", "confirm", is_flag=True, help="Make the removals that need confirming.")
@click.option("--watch", is_flag=True, help="Go on syncing until stopped.")
@click.option(
    "--rescan",
    type=click.FloatRange(0.1),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="With --watch, the longest time between scans.",
)
@click.option(
    "--wait",
    type=click.Choice(["none", "searchable", "complete"]),
    help="As for `ingest`. Default: complete, or searchable with --watch.",
)
@options.as_json
def sync(
    folder: str, kb: str, watch: bool, rescan: float, wait: Any, as_json: bool, **said: Any
) -> int:
    """Keep a knowledge base like a folder: additions, changes, renames and deletions."""
    if watch and (said["dry_run"] or said["allow_empty"] or said["confirm"]):
        raise click.UsageError("--watch goes with none of --dry-run, --allow-empty and --yes.")
    folders = options.service().folders
    if not watch:
        with ProgressBar() as bar:
            done = folders.sync(
                folder, kb_name=kb, wait=wait or "complete", on_progress=bar, **said
            )
        report_left_out(done.left_out)
        return _report(done, done.changes, as_json)
    told: set[object] | None = None  # a fault that lasts is told once
    left_out: set[LeftOut] = set()
    try:
        for found in folders.watch(
            folder, kb_name=kb, rescan=rescan, wait=wait or "searchable", **said
        ):
            if isinstance(found, EagleError):
                if told != {str(found)}:
                    output.note(found)
                told = {str(found)}
                continue
            report_left_out([entry for entry in found.left_out if entry not in left_out])
            left_out = set(found.left_out)
            news = [c for c in found.changes if (c.source, c.error) not in (told or ())]
            if news or told is None:
                _report(found, news, as_json)
            if told is None:
                output.note("Watching. Ctrl-C stops.")
            told = {(change.source, change.error) for change in found.changes if change.error}
    except KeyboardInterrupt:
        output.note("Stopped watching.")
    return 0


def _report(done: "Synced", changes: Sequence["Change"], as_json: bool) -> int:
    if as_json:
        output.json_lines(changes)
    elif done.dry_run or len(changes) <= _LISTED:
        rows = [
            (c.action, c.status, f"{c.renamed_from} -> {c.source}" if c.renamed_from else c.source)
            for c in changes
        ]
        output.table(("ACTION", "STATUS", "SOURCE"), rows)
    for change in changes:
        if change.error:
            output.note(f"{change.source}: {change.error.message}")
    outages = {change.waiting_for for change in changes if change.waiting_for}
    for reason in outages:
        output.note(f"Waiting: {reason}")
    counts = Counter(change.action for change in changes if change.action != "unchanged")
    said = [f"{n:,} {action}" for action, n in (*counts.items(), ("unchanged", done.unchanged))]
    output.note(", ".join(said) + (". This was a dry run." if done.dry_run else "."))
    return int(bool(outages) or any(c.error and c.error.code != "busy" for c in changes))
