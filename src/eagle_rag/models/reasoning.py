"""Keep reasoning out of a reply's text, for servers that do not set it apart.

A model may start with `<think>`. If its template has written that tag already, nothing shows that
the text is reasoning until `</think>` comes, so the text must be held back until then.
"""

import re

_OPEN = "<think>"
_CLOSE = re.compile(r"(?<![`'\"])</think>")  # in quotes, it is an answer's own mention of the tag


class ReasoningFilter:
    def __init__(self, hold: bool) -> None:
        self.hold = hold
        self.unopened = False  # the reply had a closing tag with no opening one
        self._text, self._start, self._begun = "", 0, False

    def feed(self, piece: str) -> str:
        """Give the text that is now known to be the answer."""
        seen = len(self._text)
        self._text = (self._text + piece).lstrip()
        if not self._start and (end := _CLOSE.search(self._text, max(0, seen - len("</think")))):
            opened = self._text.find(_OPEN, 0, end.start())
            self.unopened |= opened < 0
            if opened <= 0 and not self._begun:
                self._start = end.end()
        if self._begun:
            return piece
        if not self._start and (self.hold or _OPEN.startswith(self._text[: len(_OPEN)])):
            return ""
        return self.rest()

    def rest(self) -> str:
        """Give what is still held back, taking it for the answer unless it is marked otherwise."""
        if self._begun or (not self._start and self._text.startswith(_OPEN)):
            return ""
        answer = self._text[self._start :].lstrip()
        self._begun = bool(answer)
        return answer
