"""The last defence against a secret in a log line or an error."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from pydantic import BaseModel, SecretStr

from eagle_rag.access.keys import PREFIX
from eagle_rag.access.people import SESSION_PREFIX
from eagle_rag.config import Settings

_SHAPES = (
    rf"(?:{PREFIX}|{SESSION_PREFIX})[\w-]{{20,}}",
    r"(?<=://)[^\s/@:]*:[^\s/]*(?=@)",
)  # our keys; a URL's password


def redactor(settings: Settings) -> Callable[[str], str]:
    """A function that masks the configured secrets in a text."""
    known = sorted(_secrets(settings), key=len, reverse=True)
    return partial(re.compile("|".join([*map(re.escape, known), *_SHAPES])).sub, "***")


def _secrets(section: BaseModel) -> Iterator[str]:
    for _, value in section:
        if isinstance(value, BaseModel):
            yield from _secrets(value)
        # A short one, such as the placeholder "none", would mask ordinary words.
        elif isinstance(value, SecretStr) and len(value) >= 8:
            yield value.get_secret_value()
