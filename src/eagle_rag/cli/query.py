"""The `ask` and `search` commands."""

import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Any, get_args

import click

from eagle_rag.cli import options, output
from eagle_rag.cli.ingest import report_trouble, take_in
from eagle_rag.records import Answer, Citation, Hit, Mode, Results, Scope, Step, Turn

if TYPE_CHECKING:
    from eagle_rag.ingest.waiting import Progress

_WORTH_WAITING = 600  # chunks: a few seconds of embedding

_top_k = click.option(
    "--top-k", type=int, default=10, show_default=True, help="How many passages to find."
)
_mode = click.option(
    "--mode",
    type=click.Choice(get_args(Mode)),
    default="auto",
    help="Search text, page images or both; `auto` is both where a visual model is set.",
)


@click.command()
@click.argument("question", required=False)
@click.argument("places", metavar="[PATH]...", nargs=-1)
@options.scoped
@_top_k
@_mode
@click.option(
    "--conversation", metavar="ID", help="Save it under this name, or go on with that one."
)
@options.as_json
def ask(
    question: str | None,
    places: Sequence[str],
    scope: Scope,
    top_k: int,
    mode: Mode,
    conversation: str | None,
    as_json: bool,
) -> int:
    """Answer a question, with citations.

    Paths are ingested first, and the answer comes from them alone. On a terminal, with no question,
    it holds a conversation until Ctrl-D.
    """
    if question is None and not sys.stdin.isatty():
        raise click.UsageError("Give a question. A conversation needs a terminal.")
    if question is not None and not question.strip():
        raise click.UsageError("The question is blank.")
    rag, failed = options.service(), False
    if places:
        kb, *others = scope.kb_names or ["default"]
        if others:
            raise click.UsageError("With paths, name at most one knowledge base.")
        receipts = take_in(rag, places, kb, "complete", _can_answer)
        report_trouble(receipts)
        failed = any(receipt.error for receipt in receipts)
        scope = replace(scope, document_ids=[r.document_id for r in receipts if r.document_id])
    history: list[Turn] = []
    for asked in [question] if question else _typed_questions():
        past: dict[str, Any] = (
            {"conversation_id": conversation} if conversation else {"history": history}
        )
        for piece in rag.work(
            asked, top_k=top_k, scope=None if scope == Scope() else scope, mode=mode, **past
        ):
            if isinstance(piece, Answer):
                output.json_lines([piece]) if as_json else _list_sources(piece)
                _caveats(piece)
                history = [*history, Turn("user", asked), Turn("assistant", piece.answer)]
            elif isinstance(piece, Step):
                if sys.stderr.isatty():
                    given = " ".join(str(value) for value in piece.arguments.values())
                    output.note(f"… {piece.tool} {textwrap.shorten(given, 80)}")
            elif not as_json:
                output.show(piece, nl=False)
    return int(failed)


@click.command()
@click.argument("query", default="")
@options.scoped
@_top_k
@_mode
@click.option("--image", type=click.File("rb"), help="Find pages that look like this picture.")
@click.option("--newest", is_flag=True, help="Put the newest of the good hits first.")
@options.as_json
def search(
    query: str,
    scope: Scope,
    top_k: int,
    mode: Mode,
    image: IO[bytes] | None,
    newest: bool,
    as_json: bool,
) -> None:
    """Find the passages that best match a query."""
    picture = image.read() if image else None
    rag = options.service()
    results = rag.search(
        query,
        top_k=top_k,
        scope=scope,
        mode=mode,
        image=picture,
        order="newest" if newest else "relevance",
    )
    if as_json:
        output.json_lines(results.hits)
    else:
        for number, hit in enumerate(results.hits, 1):
            _show_hit(f"{number}.", hit, results.hits, lines=4)
    if not (results.hits or results.degraded or results.pending or results.notices):
        output.note("No hits. `eagle-rag docs list` shows what has been ingested.")
    _caveats(results)


def _can_answer(progress: "Progress") -> bool:
    all_read = not (progress.unsearchable or progress.unread_scans)
    return all_read and progress.unembedded > _WORTH_WAITING


def _typed_questions() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401 - gives `input` its editing keys

    output.note("Ask about your documents. Ctrl-D ends the conversation.")
    with suppress(EOFError):
        while True:
            if typed := input("\n> ").strip():
                yield typed


def _list_sources(answer: Answer) -> None:
    from eagle_rag.answer.citations import workings

    output.show("\n" if answer.citations or answer.closest else "")
    for citation in answer.citations:
        output.show(
            f"[{citation.number}] {_place(citation.label, citation)} {citation.url or ''}".strip()
        )
    for line in workings(answer):
        output.show(f"Worked out: {line}")
    if answer.closest:
        output.show("The closest passages, which may not answer it:\n")
    for hit in answer.closest:
        _show_hit("- ", hit, answer.closest, lines=2)


def _show_hit(mark: str, hit: Hit, among: Sequence[Hit], lines: int) -> None:
    from eagle_rag.answer.citations import label

    about = " ".join(str(each) for each in (hit.subject, hit.period) if each)
    place = _place(label(hit, among), hit)
    output.show(f"{mark} {place}" + (f" [{about}]" if hit.subject else ""), bold=True)
    text = " ".join(hit.text.split()) or "(a picture)"
    wrapped = textwrap.wrap(text, 97, max_lines=lines, placeholder=" …")
    output.show(textwrap.indent("\n".join(wrapped), "   ") + "\n")


def _place(name: str, at: Hit | Citation) -> str:
    from eagle_rag.answer.citations import place

    heading = at.section.rpartition(" > ")[2]
    return name + place(at) + (f" ({heading})" if heading else "")


def _caveats(reply: Results | Answer) -> None:
    for item in reply.degraded:
        output.note(f"Degraded ({item.part}): {item.reason}")
    for notice in reply.notices:
        output.note(notice.message)
    if reply.pending:
        output.note(
            f"Still in work: {output.count(reply.pending, 'document')}, so this may be incomplete. "
            "`eagle-rag ingest` or `serve` finishes the work."
        )


COMMANDS = [ask, search]
