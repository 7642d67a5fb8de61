"""The `conversations` and `feedback` commands."""

from typing import Any

import click

from eagle_rag.cli import options, output

_conversation = click.argument("conversation_id", metavar="ID")


@click.group()
def conversations() -> None:
    """List, show, rename, rate and delete your saved conversations.

    `ask --conversation ID` begins or continues one.
    """


@conversations.command("list")
@click.argument("words", nargs=-1)
@options.paged
@options.as_json
def list_(words: tuple[str, ...], limit: int, offset: int, as_json: bool) -> None:
    """List conversations, the last used first; if asked, only those with these words."""
    found = options.service().conversations.list(" ".join(words), limit=limit, offset=offset)
    rows = [
        (each.conversation_id, output.when(each.updated_at), each.title) for each in found.items
    ]
    output.listing(found.items, as_json, ("CONVERSATION", "LAST USED", "TITLE"), rows)
    output.more(len(rows), offset, found.total, "conversation")


@conversations.command()
@_conversation
@options.as_json
def show(conversation_id: str, as_json: bool) -> None:
    """Print a conversation as Markdown."""
    saved = options.service().conversations
    if as_json:
        output.json_lines([saved.get(conversation_id)])
    else:
        output.show(saved.export(conversation_id), nl=False)


@conversations.command()
@_conversation
@click.argument("title")
def rename(conversation_id: str, title: str) -> None:
    """Give a conversation another title."""
    options.service().conversations.rename(conversation_id, title)


@conversations.command()
@_conversation
@click.argument("turn", type=click.IntRange(1, 10**6))
@click.argument("rating", type=click.Choice(["good", "bad", "none"]))
@click.option("--comment", default="")
@click.option("--document", "document_id", metavar="ID", help="Where the answer really is.")
@click.option("--page", type=click.IntRange(1))
def rate(conversation_id: str, turn: int, rating: Any, **said: Any) -> None:
    """Mark an answer, which shares that turn with the admins. `none` takes it back."""
    saved = options.service().conversations
    saved.rate(conversation_id, turn, None if rating == "none" else rating, **said)


@conversations.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
def rm(ids: tuple[str, ...]) -> None:
    """Delete conversations."""
    saved = options.service().conversations
    for each in [saved.get(given) for given in dict.fromkeys(ids)]:
        saved.delete(each.conversation_id)
    output.note(f"Deleted {output.count(len(set(ids)), 'conversation')}.")


@click.group()
def feedback() -> None:
    """List the answers that readers have rated, and export them."""


@feedback.command("list")
@click.option("--rating", type=click.Choice(["good", "bad"]))
@click.option("--kb", metavar="NAME", help="Only this knowledge base.")
@options.paged
@options.as_json
def list_feedback(rating: Any, kb: str | None, limit: int, offset: int, as_json: bool) -> None:
    """List rated turns, the last first."""
    found = options.service().feedback.list(rating, kb, limit=limit, offset=offset)
    rows = [
        (output.when(t.rated_at), t.caller_name, t.feedback.rating, t.question, t.feedback.comment)
        for t in found.items
    ]
    output.listing(found.items, as_json, ("WHEN", "WHO", "RATING", "QUESTION", "COMMENT"), rows)
    output.more(len(rows), offset, found.total, "rated turn")


@feedback.command()
@options.one_kb
def export(kb: str) -> None:
    """Print a set for `eval`: good answers, and bad ones whose reader named the right document."""
    output.json_lines(lines := list(options.service().feedback.questions(kb)))
    output.note(f"{output.count(len(lines), 'question')}.")


COMMANDS = [conversations, feedback]
