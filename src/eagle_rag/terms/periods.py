"""The years that a text names, however it writes them."""

import re
from functools import lru_cache

_YEAR = re.compile(
    r"(?i)(?:\b(?:[FC]Y ?|F|fiscal )|['’])(\d\d)\b"
    r"|(?<![\d$€£])(?<!\d[,.])((?:19|20)\d\d)(?![,.]?\d)"
    r"|(?<=\d\.\d\d\.)((?:19|20)\d\d)\b"
)
PERIOD = re.compile(
    r"(?i)\b(?:(?:fiscal|financial|calendar|year|end|ended|of)[ -]+)*"
    r"(?:(?:[FC]Y ?)?(?:19|20)\d\d|(?:[FC]Y ?|F)['’]?\d\d)\b(?: year[ -]end)?"
)


@lru_cache(1024)  # each row of a table asks about its columns
def years(text: str) -> frozenset[int]:
    found = _YEAR.findall(text)
    return frozenset(int(long or dated or f"20{short}") for short, long, dated in found)
