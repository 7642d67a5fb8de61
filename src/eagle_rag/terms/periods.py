"""The years that a text names, however it writes them."""

import re

_YEAR = re.compile(
    r"(?i)(?:\b(?:[FC]Y ?|F|fiscal )|['’])(\d\d)\b"
    r"|(?<![\d$€£])(?<!\d[,.])((?:19|20)\d\d)(?![,.]?\d)"
    r"|(?<=\d\.\d\d\.)((?:19|20)\d\d)\b"
)
PERIOD = re.compile(
    r"(?i)\b(?:(?:fiscal|financial|calendar|year|end|ended|of)[ -]+)*"
    r"(?:(?:[FC]Y ?)?(?:19|20)\d\d|(?:[FC]Y ?|F)['’]?\d\d)\b(?: year[ -]end)?"
)


def years(text: str) -> set[int]:
    found = _YEAR.findall(text)
    return {int(long or dated or f"20{short}") for short, long, dated in found}
