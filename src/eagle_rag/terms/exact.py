"""Terms for what is meant letter by letter: identifiers, versions, codes and capitals.

Each begins with a sign that no stem has.
"""

import re
from itertools import pairwise

HUMP = re.compile("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NAME = re.compile(r"\w+(?:(?:[.&-]|::)\w+)*", re.ASCII)
_STEP = re.compile(r"(?<=\D)\.|\.(?=\D)|::")  # of a dotted name; a version stays whole
_UNUSUAL = re.compile(r"[_&]|[a-z][A-Z]|[A-Z]{2}|[A-Za-z]-?\d|\d-?[A-Za-z]|\d\.\d")
_PHRASE = re.compile(
    r"\b[A-Z][a-z]+(?:,? (?:and |& )?[A-Z][a-z]+){1,4}"
    r"|(?<=\n\| )[A-Z][a-z]+(?:,? [a-z&]+){1,4}(?= \|)"
)
_INITIAL = re.compile(r"\b(?!and\b)[A-Za-z]")
_V = re.compile(r"(?<![A-Za-z0-9])[vV](?=\d+\.\d)")
_VERSION = re.compile(r"(?<![\d.])(\d+(?:\.\d+){1,3})(-?[A-Za-z])?")
_CODE = re.compile(r"[A-Za-z]+-?\d{3}[\w-]*|[A-Za-z]\w*_\w+|\d+(?:\.\d+){2,}", re.ASCII)
_FISCAL_YEAR = re.compile(r"(?i)(?:FY?|CY)-?(?:19|20)\d\d.*")
_LONGEST = 64


def wholes(token: str) -> list[str]:
    """Of `self.read_timeout`: the name `read_timeout`, and the pair of the two."""
    found = []
    for name in _NAME.findall(without_v(token)):
        steps = _STEP.split(name)
        found += [step for step in steps if _UNUSUAL.search(step)]
        found += [it for it, more in _VERSION.findall(name) if not more and it not in steps]
        found += [f"{a}.{b}" for a, b in pairwise(steps) if len(a + b) > 3]
    return [f"={name[:_LONGEST].lower().replace('-', '')}" for name in found]


def series(token: str) -> list[str]:
    """What a version or a clause lies within: 7.2.1 and 7.2-beta are in 7.2, but are not it."""
    found = []
    for version, more in _VERSION.findall(token):
        found += [version.rsplit(".", cut)[0] for cut in range(not more, version.count("."))]
    return [f"={name}." for name in found]


def without_v(text: str) -> str:
    """v2.1.3 is 2.1.3."""
    return _V.sub("", text)


def is_code(token: str) -> bool:
    """Whether it has only this one spelling, unlike Q2, 5kg or FY2022."""
    return bool(_CODE.fullmatch(without_v(token))) and not _FISCAL_YEAR.fullmatch(token)


def definitions(name: str) -> list[str]:
    """For a name that code defines: one term in any letter case, and one in its own."""
    last = _STEP.split(without_v(name).strip("()?,:;`'\""))[-1][:_LONGEST]
    return [f"^{last.lower()}", f"^^{last}"] if last and " " not in last else []


def initials(text: str) -> list[str]:
    """Of each phrase in capitals or row of a table, so that CEO and R&D find them written out."""
    found = ("".join(_INITIAL.findall(phrase)).lower() for phrase in _PHRASE.findall(text))
    return [f"~{letters}" for letters in found if letters[1:]]


def as_initials(token: str) -> list[str]:
    letters = token.replace("&", "")
    return [f"~{letters.lower()}"] if re.fullmatch("[A-Z]{2,5}", letters) else []
