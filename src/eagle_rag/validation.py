"""Checks on text that callers give, before it is stored."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

from eagle_rag.errors import BadRequest
from eagle_rag.records import Turn

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # which PostgreSQL cannot store


def storable(text: str) -> str:
    return _NOT_TEXT.sub("", text)


def plain(text: object, what: str, longest: int) -> str:
    """Check text that goes into an indexed column."""
    if not isinstance(text, str) or not text.strip():
        raise BadRequest(f"{what} must be text that is not blank.")
    if _NOT_TEXT.search(text):
        raise BadRequest(f"{what} holds a character that is not text.")
    if len(text.encode()) > longest:
        raise BadRequest(f"{what} may have at most {longest:,} bytes.")
    return text


def listed(values: Sequence[str], what: str) -> Sequence[str]:
    if isinstance(values, str):  # or it would be read as a list of letters
        raise BadRequest(f"{what} must be a list, such as [{values!r}].")
    return values


def turns(history: Iterable[Turn | Mapping[str, str]]) -> list[Turn]:
    found = []
    for turn in history:
        given = asdict(turn) if isinstance(turn, Turn) else turn
        role, content = (
            map(given.get, ("role", "content")) if isinstance(given, Mapping) else (0, 0)
        )
        if role not in ("user", "assistant") or not isinstance(content, str):
            raise BadRequest("Each turn of history needs a role, user or assistant, and a content.")
        found.append(Turn("user" if role == "user" else "assistant", content))
    return found
