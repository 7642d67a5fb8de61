"""The `sync` command."""

import getpass
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from eagle_rag.cli import options, output
from eagle_rag.cli.ingest import report_left_out
from eagle_rag.cli.progress import ProgressBar
from eagle_rag.errors import EagleError

if TYPE_CHECKING:
    from eagle_rag.sources.changes import Change
    from eagle_rag.sources.folder.sieve import LeftOut
    from eagle_rag.sources.sync import Synced

_LISTED = 40


def _interval(text: str) -> float:
    return 0 if text.lower() in ("never", "0") else options.seconds(text)


@click.command()
@click.argument("address", metavar="SOURCE")
@options.one_kb
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="A tag for every document.")
@options.readers
@click.option(
    "--ignore", multiple=True, metavar="PATTERN", help="Leave out, as '*.log' or drafts/."
)
@click.option(
    "--option", "-o", "pairs", multiple=True, metavar="KEY=VALUE", help="An option of its kind."
)
@click.option("--link", metavar="URL", help="A citation's address, with {path} in it.")
@click.option("--secret-env", metavar="NAME", help="The variable that holds its password or token.")
@click.option("--secret-file", metavar="PATH", help="The file that holds it.")
@click.option(
    "--ask-secret", is_flag=True, help="Type it, or pipe it in. --save stores it encrypted."
)
@click.option("--save", is_flag=True, help="Remember these options.")
@click.option(
    "--every",
    type=_interval,
    metavar="TIME",
    help="Save it, and have `serve` or a worker run it, as 15m; or `never`.",
)
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@click.option("--allow-empty", is_flag=True, help="Remove the documents of a source that is gone.")
@click.option("--yes", "confirm", is_flag=True, help="Make the removals that need confirming.")
@click.option("--watch", is_flag=True, help="Go on syncing a folder until stopped.")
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
    address: str,
    kb: str,
    watch: bool,
    rescan: float,
    wait: Any,
    as_json: bool,
    pairs: Sequence[str],
    ask_secret: bool,
    **said: Any,
) -> int:
    """Keep a knowledge base like a source: additions, changes, renames and deletions.

    SOURCE is a folder, or an address that starts with s3://, davs://, git+https://, git+ssh://,
    git+file://, imaps://, https:// or rclone:.
    """
    from eagle_rag.sources.kinds import scheme_of

    if watch and (said["dry_run"] or said["allow_empty"] or said["confirm"]):
        raise click.UsageError("--watch goes with none of --dry-run, --allow-empty and --yes.")
    if watch and (scheme_of(address) or said["save"] or said["every"] is not None):
        raise click.UsageError("--watch is for a folder, and saves nothing. Use --every alone.")
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as KEY=VALUE.", param_hint="--option")
    split = (pair.split("=", 1) for pair in pairs)
    said["options"] = {key.strip().lower().replace("-", "_"): value.strip() for key, value in split}
    said |= {name: said[name] or None for name in ("tags", "ignore")}
    if ask_secret:
        is_typed = sys.stdin.isatty()
        said["secret"] = getpass.getpass("Secret: ") if is_typed else sys.stdin.read().strip("\r\n")
    rag = options.service()
    options.tell_of_strangers(rag, said["readers"])
    if watch:
        return _watch(
            rag.folders.watch(
                address, kb_name=kb, rescan=rescan, wait=wait or "searchable", **said
            ),
            as_json,
        )
    with ProgressBar() as bar:
        done = rag.sources.sync(
            address, kb_name=kb, wait=wait or "complete", on_progress=bar, **said
        )
    report_left_out(done.left_out)
    status = _report(done, done.changes, as_json)
    if (said["save"] or said["every"] is not None) and not done.dry_run:
        by = " `serve` or a worker runs it from now on." * bool(said["every"])
        output.note(f"Saved as the source {done.source_id}.{by}")
    return status


def _watch(rounds: Iterator["Synced | EagleError"], as_json: bool) -> int:
    told: set[object] | None = None  # a fault that lasts is told once
    left_out: set[LeftOut] = set()
    try:
        for found in rounds:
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
    if done.incomplete:
        output.note(done.incomplete)
    if done.reshared:
        who = ", ".join(done.readers or ["all who may read the knowledge base"])
        verb = "would be" if done.dry_run else "can now be"
        output.note(f"Its {output.count(done.reshared, 'document')} {verb} read by {who}.")
    counts = Counter(change.action for change in changes if change.action != "unchanged")
    said = [f"{n:,} {action}" for action, n in (*counts.items(), ("unchanged", done.unchanged))]
    output.note(", ".join(said) + (". This was a dry run." if done.dry_run else "."))
    return int(bool(outages) or any(c.error and c.error.code != "busy" for c in changes))
