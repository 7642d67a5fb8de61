"""Make a follow-up stand alone with no language model, by replaying the questions before it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile

from eagle_rag.answer.asked import without
from eagle_rag.records import Name, Turn
from eagle_rag.terms import STOP_WORDS, periods, terms

_TURNS, _TURN_CHARACTERS = 8, 400
_OPENER = re.compile(r"(?i)^\W*(?:(?:and|but|what about|how about|und|et|y|а)\b\s*)+|^那么?|呢\W*$")
_PRONOUN = re.compile(
    r"\b(?:that|this)(?: one)?\W*$|[它他她]|[这那][个些]|それ|その|그것|그건"
    r"|\b(?:(?-i:[Ii]ts?)|they|them|their|he|him|his|she|her|those|the same)\b",
    re.I,
)
_PERSON = re.compile(r"(?i)\b(?:he|she|him|his|her)\b")
_LONGEST_FRAGMENT = 3  # terms
_LONGEST_TO_LEAN = 8  # terms; a longer question holds its pronoun's noun itself


@dataclass(frozen=True, slots=True)
class Standalone:
    """A question, with what it inherits."""

    own: str
    subjects: Sequence[str] = ()
    years: Sequence[int] = ()
    context: str = ""  # what its pronouns may stand for
    thread: str = ""  # the last question and its answer

    @property
    def text(self) -> str:
        if not (self.subjects or self.years):
            return self.own
        parts = {"for": self.subjects, "in": list(map(str, self.years))}
        added = "".join(f" {word} {' and '.join(each)}" for word, each in parts.items() if each)
        return self.own.rstrip("?？. ") + added + "?" * self.own.endswith(("?", "？"))


@dataclass(frozen=True, slots=True)
class _State:
    topic: str = ""  # the last question, without subjects and periods
    names: Sequence[str] = ()  # the other names in it
    subjects: Sequence[str] = ()
    years: Sequence[int] = ()
    context: str = ""


def standalone(
    question: str, history: Sequence[Turn], names_in: Callable[[str], Sequence[Name]]
) -> Standalone:
    earlier = [
        t.content[:_TURN_CHARACTERS] for t in history if t.role == "user" and t.content.strip()
    ]
    state, result = _State(), Standalone(question)
    for text in [*earlier[-_TURNS:], question] if earlier else ():
        state, result = _next(state, text, names_in(_with_capitals(text)))
    thread = " ".join(turn.content[: _TURN_CHARACTERS // 2] for turn in history[-2:])
    return replace(result, thread="" if state.subjects else thread)


def _with_capitals(text: str) -> str:
    """In "what about norvik", one word alone may be a name."""
    rest = _OPENER.sub("", text)
    return (
        text.replace(rest, rest.capitalize())
        if rest != text and rest.islower() and " " not in rest
        else text
    )


def _next(state: _State, text: str, names: Sequence[Name]) -> tuple[_State, Standalone]:
    named = [name for name in names if name.document_ids]
    others = [
        name
        for name in names
        if name.text in text and not (name.document_ids or name.text.isupper())
    ]
    text = _with_capitals(text) if named else text
    topic, leans = without(text, named), bool(_PRONOUN.search(text))
    fragment = _OPENER.sub("", topic).strip(" ?？.")
    size = len([term for term in terms(fragment) if term.isascii() or term[1:]])
    subjects, years = [name.text for name in named], sorted(periods.years(text))
    if state.subjects and others and not (subjects or leans):
        subjects, named = [name.text for name in others], others  # though no document is about it
    if state.topic and not terms(without(fragment, named)):  # "What about Amazon?", "And in 2018?"
        now = replace(state, subjects=subjects or state.subjects, years=years or state.years)
        return now, Standalone(now.topic, now.subjects, now.years, now.context)
    is_fragment = _OPENER.search(topic) and size <= _LONGEST_FRAGMENT and not leans
    if is_fragment and state.topic:
        topic = _swapped(state, fragment, bool(others))
    context = ""
    if state.names and not (subjects or others) and _PERSON.search(text):
        return state, Standalone(_PERSON.sub(lambda _: state.names[-1], text, count=1))
    if leans and size <= _LONGEST_TO_LEAN and not (subjects or state.subjects):
        context = f"{state.context} {state.topic}".strip()[-_TURN_CHARACTERS:]
    # A year belongs to its subject.
    kept = state.years if state.subjects and not subjects else ()
    now = _State(
        topic, [n.text for n in others], subjects or state.subjects, years or kept, context
    )
    if is_fragment:
        return now, Standalone(topic, now.subjects, now.years)
    return now, Standalone(text, () if subjects else state.subjects, () if years else kept, context)


def _swapped(state: _State, fragment: str, is_name: bool) -> str:
    """The last question, with the fragment for its name or else for its last words."""
    fragment = " ".join(dropwhile(lambda word: word.lower() in STOP_WORDS, fragment.split()))
    if is_name and state.names:
        return state.topic.replace(state.names[-1], fragment)
    words = state.topic.rstrip("?？. ").split()
    while words and words[-1].lower() in STOP_WORDS:
        words.pop()
    start = len(words)
    while start and words[start - 1].lower() not in STOP_WORDS:
        start -= 1
    return " ".join([*words[:start], fragment]) + "?"
