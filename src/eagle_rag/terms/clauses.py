"""Find what a text that is not code defines: its numbered clauses, and what its headings name."""

import re
from collections.abc import Iterable, Iterator

from eagle_rag.terms import STOP_WORDS, exact

_LABEL = (
    r"(?i:§|\b(?:clause|(?:sub)?section|article|paragraph|chapter|item|art\.|sec\."
    r"|abschnitt|artikel|ziffer|art[ií]culo|articolo|пункт\w*|стать\w+))"
)
_NUMBER = r"\d{1,3}(?:\.\d{1,3})*[A-Za-z]?"
_CITED = re.compile(rf"{_LABEL} ?({_NUMBER})\b")
_OPENER = re.compile(
    rf"^[ \t*#]*({_LABEL} ?)?({_NUMBER})([.):]?)(?:[ \t]*$|[ \t]+[-–— ]*(\S+))", re.M
)
_BREAKS_OFF = re.compile(rf"(?:{_LABEL}|,|\b(?:{'|'.join(sorted(STOP_WORDS))})) *\n\Z")
_SENTENCE = re.compile(r"[^\W\d][.;:。](?!\S| ?\.)")
_LEADER = re.compile(r"(?:…|\. ?\.) ?\d+\b")
_SHORT_LIST, _SHORT_HEADING = 3, 4


def cited(query: str) -> list[str]:
    """The numbers of the clauses that it asks for."""
    return _CITED.findall(query)


def numbered(text: str) -> Iterator[str]:
    """The number of each clause that begins in it, and an identifier that follows the number.

    For 7.2.1 it also gives `7.2.`, which stands for any part of 7.2.
    """
    found = [opener for opener in _OPENER.finditer(text) if _opens_clause(opener)]
    ends = [opener.start() for opener in found[1:]] + [len(text)]
    bodies = [text[opener.end(3) : end] for opener, end in zip(found, ends, strict=False)]
    said = sum(bool(_SENTENCE.search(body)) for body in bodies)
    if len(found) >= _SHORT_LIST and _SHORT_LIST * said < len(found):
        return  # a list of contents
    for opener, body in zip(found, bodies, strict=True):
        if not _LEADER.search(body):
            yield from (opener[2], *_identifiers([opener[4] or ""]))
            if "." in opener[2]:
                yield opener[2].rpartition(".")[0] + "."


def text_of(number: str, text: str) -> str:
    """The clause with this number and its parts, if it begins in the text."""
    if number not in numbered(text):
        return ""
    found = [opener for opener in _OPENER.finditer(text) if _opens_clause(opener)]
    start = next((opener.start() for opener in found if opener[2] == number), len(text))
    later = (o for o in found if o.start() > start and not o[2].startswith(f"{number}."))
    return text[start : next((opener.start() for opener in later), None)].strip()


def headed(heading: str) -> list[str]:
    tokens = heading.partition("(")[0].split()
    number = [opener[2]] if (opener := _OPENER.match(heading)) else []
    return number + (_identifiers(tokens) if len(tokens) <= _SHORT_HEADING else [])


def _opens_clause(opener: re.Match[str]) -> bool:
    """Not a figure, nor a reference that the break of a line has put first."""
    label, number, mark, word = opener.groups("")
    if not (label or mark or ("." in number and word)):
        return False
    if word[:1].isdigit() or (word[:1].islower() and not _identifiers([word])):
        return False
    return not _BREAKS_OFF.search(opener.string, max(opener.start() - 20, 0), opener.start())


def _identifiers(tokens: Iterable[str]) -> list[str]:
    bare = (token.strip("`.,:()[]") for token in tokens)
    return [it for it in bare if exact.wholes(it) and not (it.isalpha() and it.isupper())]
