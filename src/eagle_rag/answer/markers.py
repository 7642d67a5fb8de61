"""The `[1]` markers in an answer. None reaches the reader unless it names a real passage."""

import re

_NUMBERS = r"\d{1,3}(?: *[-–,，、;] *\d{1,3})*"  # a longer one is a year or a figure
_CODE = r"```.*?```|(?<!`)`[^`\n]+`"
_MARKER = re.compile(rf"{_CODE}|(?P<space> ?)[\[【]\^? *(?P<numbers>{_NUMBERS}) *[\]】]", re.S)
_REFERENCE = re.compile(rf"{_CODE}|\[({_NUMBERS})\]", re.S)
# The end of a text that may yet become code or a marker.
_UNSETTLED = re.compile(
    rf"{_CODE}|(?P<open>```.*\Z|`+[^`\n]*\Z| ?[\[【][\[\]【】\d ^,，、;–-]*\Z| \Z)", re.S
)


class MarkerCheck:
    """Passes a stream on, with each marker as `[n]`, and without those beyond the passages."""

    def __init__(self, passages: int) -> None:
        self._passages, self._held = passages, ""

    def feed(self, piece: str) -> str:
        text = self._held + piece
        cut = next((m.start() for m in _UNSETTLED.finditer(text) if m["open"]), len(text))
        self._held = text[cut:]
        return self._checked(text[:cut])

    def finish(self) -> str:
        text, self._held = self._held, ""
        return self._checked(text)

    def _checked(self, text: str) -> str:
        # Again and again, since taking the middle out of `[[9]7]` makes another marker.
        while (checked := _MARKER.sub(self._rewrite, text)) != text:
            text = checked
        return text

    def _rewrite(self, marker: re.Match[str]) -> str:
        if not marker["numbers"]:
            return marker[0]
        real = [number for number in _numbers(marker["numbers"]) if 1 <= number <= self._passages]
        return marker["space"] + "".join(f"[{n}]" for n in dict.fromkeys(real)) if real else ""


def claims(answer: str) -> dict[int, str]:
    """For each number in a checked answer, the words that lead up to it."""
    found: dict[int, str] = {}
    start, claim = 0, ""
    for marker in _MARKER.finditer(answer):
        if marker["numbers"]:
            claim = answer[start : marker.start()].strip() or claim
            number, start = int(marker["numbers"]), marker.end()
            found[number] = f"{found.get(number, '')} {claim}"
    return found


def unmarked(text: str) -> str:
    """A document's own `[12]`, or an earlier answer's, must not pass for one of our citations."""
    return _REFERENCE.sub(lambda m: f"({m[1]})" if m[1] else m[0], text)


def _numbers(listed: str) -> list[int]:
    spans = re.findall(r"(\d+)(?: *[-–] *(\d+))?", listed)
    return [n for first, last in spans for n in range(int(first), int(last or first) + 1)]
