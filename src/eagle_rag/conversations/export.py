"""A conversation as Markdown."""

import re
from collections.abc import Iterator, Sequence

from eagle_rag.conversations.turns import WITHHELD, SavedTurn

_ACTIVE = re.compile(r"[<\\]|(?<=\])[(:]")  # what could begin markup, a link or a picture


def as_markdown(title: str, turns: Sequence[SavedTurn]) -> str:
    return "\n\n".join(_blocks(title, turns)) + "\n"


def _blocks(title: str, turns: Sequence[SavedTurn]) -> Iterator[str]:
    yield f"# {_line(title)}"
    for turn in turns:
        yield f"## {turn.number}. {_line(turn.question)}"
        yield _ACTIVE.sub(r"\\\g<0>", turn.answer.answer) if turn.answer else WITHHELD
        if turn.answer and turn.answer.citations:
            yield "\n".join(
                f"- [{cited.number}] {_line(cited.label)}"
                + f", page {cited.page}" * bool(cited.page)
                for cited in turn.answer.citations
            )


def _line(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", " ".join(text.split()))
