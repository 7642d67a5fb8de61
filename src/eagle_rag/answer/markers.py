"""A model cites by markers such as `[S1]`, so that `argv[1]` and `[0, 100]` stay text."""

import re
from collections.abc import Sequence

from eagle_rag.answer.evidence import Source

CITED = re.compile("\ue000(\\d+)\ue001")  # a marker that was found to name a source
_NUMBERS = r"S?\d{1,3}(?: *[-–,，、;] *S?\d{1,3})*"  # a longer one is a year or a figure
_LIKELY = 30  # a larger number in brackets is a figure
_CODE = r"```.*?```|(?<!`)`[^`\n]+`"
_MARKER = re.compile(
    rf"{_CODE}|(?P<space> ?)[\[【](?:\^|Sources?:?)? *(?P<numbers>{_NUMBERS}) *[\]】]", re.S
)
_REFERENCE = re.compile(rf"{_CODE}|\[({_NUMBERS})\]", re.S)
# The end of a text that may yet become code or a marker.
_UNSETTLED = re.compile(
    rf"{_CODE}|(?P<open>```.*\Z|`+[^`\n]*\Z| ?[\[【][Sources:\d ^,，、;–-]*\Z| \Z)", re.S
)


class Markers:
    """Passes a stream on, with the markers of real sources in the form of `CITED`."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources, self._held, self._before = sources, "", ""
        self._is_exact = False  # whether the model writes the S

    def feed(self, piece: str) -> str:
        text = self._held + re.sub("[\ue000\ue001]", "", piece)
        cut = next((m.start() for m in _UNSETTLED.finditer(text) if m["open"]), len(text))
        self._held = text[cut:]
        return self._checked(text[:cut])

    def finish(self) -> str:
        text, self._held = self._held, ""
        return self._checked(text)

    def _checked(self, text: str) -> str:
        checked = _MARKER.sub(self._rewrite, text)
        self._before = (self._before + text)[-40:]
        return checked

    def _rewrite(self, marker: re.Match[str]) -> str:
        if not (listed := marker["numbers"]):
            return marker[0]
        numbers = _numbers(listed)
        real = [number for number in numbers if 1 <= number <= len(self._sources)]
        self._is_exact |= "S" in listed
        if "S" not in listed:  # small models drop it
            before = re.findall(r"[A-Za-z_\]]*\Z", self._before + marker.string[: marker.start()])[
                0
            ]
            is_index = bool(before and not marker["space"] and "]" not in before)
            literal = before + marker[0] if is_index or listed.isdigit() else marker[0].strip()
            is_quoted = any(literal in source.text for source in self._sources)
            if is_quoted or self._is_exact or real != numbers:
                # Alone, it would pass for a citation of ours.
                is_alike = listed.isdigit() and 0 < numbers[0] < _LIKELY and not is_index
                return (
                    (f"{marker['space']}({listed})" if is_quoted else "") if is_alike else marker[0]
                )
        is_glued = re.search(r"[A-Za-z_]\Z", self._before + marker.string[: marker.start()])
        return (
            (marker["space"] or " " * bool(is_glued))
            + "".join(f"\ue000{n}\ue001" for n in dict.fromkeys(real))
            if real
            else ""
        )


def unmarked(text: str) -> str:
    """A document's own `[12]` must not pass for one of our citations."""
    return _REFERENCE.sub(lambda m: f"({m[1]})" if m[1] else m[0], text)


def _numbers(listed: str) -> list[int]:
    spans = re.findall(r"(\d+)(?: *[-–] *S?(\d+))?", listed)
    return [n for first, last in spans for n in range(int(first), int(last or first) + 1)]
