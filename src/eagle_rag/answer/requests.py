"""Requests that no quote can meet, and what to say of them."""

import re
from dataclasses import dataclass

from eagle_rag.terms import STOP_WORDS


@dataclass(frozen=True, slots=True)
class Request:
    pattern: re.Pattern[str]
    rest: str  # what a language model would do

    @property
    def note(self) -> str:
        return f"A language model would {self.rest}; the setting llm.provider names one."


SUMMARY = Request(
    re.compile(
        r"(?i)\bsummari[sz]e\b|\b(?:summary|overview|gist|main points|key points) of\b|\btl;?dr\b"
        r"|\bwhat(?: is|['’]s) th\w+ (?:document|file|report|paper) about\b"
    ),
    "write the summary",
)
COMPARISON = Request(re.compile(r"(?i)\bcompar(?:ed?|ison)\b|\bversus\b|\bvs\b\.?"), "compare them")
CALCULATION = Request(
    re.compile(
        r"(?i)\b(?:calculate|compute|add up|sum of|total of|combined|altogether|plus|minus"
        r"|divided by|ratio|average|difference between)\b|\btotal(?= \w+ (?:by|per|for each) )"
    ),
    "do the calculation",
)
OVER_ROWS = Request(
    re.compile(
        r"(?i)\b(?:total|sum|average|how many|highest|lowest|largest|smallest|most|least)\b"
    ),
    "go through all the rows",
)
LIST = Request(
    re.compile(r"(?i)^\W*(?:list|enumerate)\b|\b(?:list|name|show) (?:all|every)\b"),
    "make sure that the list is whole",
)


_CHANGE = re.compile(
    r"(?i)\b(?:(?:in|de)creas|chang|gr[eo]w)(?:e[ds]?|th|n)?\b|\bpercent(?:age)?\b|%"
)


_COMPARING = re.compile(
    r"(?i)\b(?:more|less|fewer|higher|lower|larger|smaller|bigger|than|and|or|with|between)\b|[,:]"
)


def plain(question: str) -> str:
    """What is left to ask of each side of a comparison or a calculation."""
    for pattern in (CALCULATION.pattern, COMPARISON.pattern, _CHANGE, _COMPARING):
        question = pattern.sub(" ", question)
    words = question.rstrip("?. ").split()
    while words and words[-1].lower() in STOP_WORDS:
        words.pop()
    return " ".join(words)


def wants_more(question: str, said: str) -> bool:
    """Whether it asks for a change or a share, where a table has only the plain figure."""
    return bool(_CHANGE.search(question)) and not _CHANGE.search(said)


def request_in(question: str) -> Request | None:
    every = (SUMMARY, CALCULATION, COMPARISON, LIST)
    return next((request for request in every if request.pattern.search(question)), None)
