"""The `ingest` command."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from eagle_rag.cli import options, output
from eagle_rag.cli.progress import ProgressBar
from eagle_rag.errors import BadRequest
from eagle_rag.records import Receipt

if TYPE_CHECKING:
    from eagle_rag.ingest.waiting import Progress
    from eagle_rag.records import Wait
    from eagle_rag.service import EagleRAG
    from eagle_rag.sources.folder.sieve import LeftOut

_LISTED = 40


@click.command()
@click.argument("places", metavar="PATH...", nargs=-1, required=True)
@options.one_kb
@click.option("--tag", multiple=True, metavar="TAG", help="The documents' tags.")
@click.option("--meta", multiple=True, metavar="KEY=VALUE", help="The documents' metadata.")
@options.readers
@click.option(
    "--wait",
    type=click.Choice(["none", "searchable", "complete"]),
    default="complete",
    show_default=True,
    help="Return once the files are stored, found by keyword, or wholly indexed.",
)
@options.as_json
def ingest(
    places: Sequence[str],
    kb: str,
    tag: Sequence[str],
    meta: Sequence[str],
    readers: Sequence[str] | None,
    wait: "Wait",
    as_json: bool,
) -> int:
    """Add files, folders and URLs, or bring them up to date."""
    if not all("=" in pair for pair in meta):
        raise click.BadParameter("write it as KEY=VALUE.", param_hint="--meta")
    metadata = {key.strip(): value.strip() for key, value in (pair.split("=", 1) for pair in meta)}
    rag = options.service()
    options.tell_of_strangers(rag, readers)
    receipts = take_in(
        rag, places, kb, wait, tags=tag or None, metadata=metadata or None, readers=readers
    )
    if notice := rag.kbs.notice(kb):
        output.note(f"{kb}: {notice}")
    if as_json:
        output.json_lines(receipts)
    else:
        listed = receipts if len(receipts) <= _LISTED else [r for r in receipts if r.error]
        rows = [(r.status, r.document_id, r.source) for r in listed]
        output.table(("STATUS", "DOCUMENT", "SOURCE"), rows)
        statuses = Counter(receipt.status for receipt in receipts)
        summary = ", ".join(f"{number:,} {status}" for status, number in statuses.items())
        known = sum(receipt.dedup_hit for receipt in receipts)
        again = f" ({known:,} already known)" if known else ""
        output.note(f"{output.count(len(receipts), 'file')}: {summary or 'nothing to do'}{again}.")
        if wait != "complete" and {"queued", "searchable"} & set(statuses):
            output.note("The rest runs with the next `ingest`, `serve` or `worker`.")
    troubled = report_trouble(receipts)
    if failed := [r.document_id for r in receipts if r.document_id and r.status == "failed"]:
        output.tell_of_earlier_versions(rag.documents.several(failed))
    return int(troubled)


def take_in(
    rag: "EagleRAG",
    places: Sequence[str],
    kb: str,
    wait: "Wait",
    enough: Callable[["Progress"], bool] | None = None,
    **said: Any,
) -> list[Receipt]:
    with ProgressBar() as bar:
        if wait != "none":
            rag.runner.start()
        found = rag.folders.gather(*places, kb_name=kb)
        queued = rag.submit(found.items, kb, routes=found.routes, **said)
        receipts = found.report(rag.wait(queued, wait, bar, enough))
    report_left_out(receipts.left_out)
    if not found.items and all(entry.reason == "hidden" for entry in found.left_out):
        raise BadRequest(f"There are no files in {', '.join(places)}.")
    return receipts


def report_left_out(left_out: Sequence["LeftOut"]) -> None:
    """One line for each reason, and the command that removes what is stored from there."""
    by_reason = defaultdict(list)
    for entry in left_out:
        why = f"by {entry.ignored_by}" if entry.ignored_by else entry.reason.replace("_", " ")
        by_reason[why].append(entry.source + os.sep * entry.is_folder)
    for why, paths in by_reason.items():
        output.note(f"Left out ({why}): {output.first_few(paths)}")
    if stored := sorted({document for entry in left_out for document in entry.document_ids}):
        number = output.count(len(stored), "document")
        output.note(f"Stored from there earlier, and still searchable: {number}. To remove:")
        output.note(f"  eagle-rag docs rm {' '.join(stored)}")


def report_trouble(receipts: Sequence[Receipt]) -> bool:
    names = Counter(receipt.name for receipt in receipts)
    for receipt in receipts:
        if receipt.error:
            label = receipt.name if names[receipt.name] == 1 else receipt.source
            output.note(f"{label}: {receipt.error.message}")
    outages = Counter(receipt.waiting_for for receipt in receipts if receipt.waiting_for)
    for reason, number in outages.items():
        output.note(f"Waiting, with {output.count(number, 'file')}: {reason}")
    if outages:
        output.note("Nothing is lost. Mend that, and run the command again.")
    return bool(outages) or any(receipt.error for receipt in receipts)


COMMANDS = [ingest]
