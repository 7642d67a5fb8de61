"""Whether evidence is about whom and when a question asks."""

import calendar
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from eagle_rag.answer.asked import Asked
from eagle_rag.records import Hit, Name
from eagle_rag.terms import STOP_WORDS, exact, periods, words

_JOINT = re.compile(r"[-‐‑–\s]")
_SHORT = 7  # terms
_MONTHS = {month.lower() for month in calendar.month_name}
_TYPO = 0.85  # the likeness of two spellings of one word


def about_the_subject(asked: Asked, hits: Sequence[Hit]) -> list[Hit]:
    """Leave out the documents about someone else, and those that never name whom it names."""
    chosen = {id for name in asked.subjects for id in name.document_ids}
    kept = [
        hit
        for hit in hits
        if hit.text.strip()
        and (not chosen or hit.document_id in chosen or _mentions(asked.subjects, hit))
    ]
    if not chosen and len({hit.subject for hit in kept} - {None}) > 1:
        # Among several firms' reports, a word that none has may name a firm that is not here.
        known = asked.held_by(" ".join(map(all_of, kept)))
        kept = [hit for hit in kept if not (hit.subject and _opening(asked) - known)]
    # A code that differs by one digit is another product.
    kept = [hit for hit in kept if not codes_lacking(asked, all_of(hit))]
    if not (names := proper_names(asked)):
        return kept
    texts = _by_document(kept)
    # A long question may name places and people in passing.
    most = 0.99 if len(names) > 1 and (len(asked.terms) > _SHORT or " and " in asked.topic) else 0
    naming = {id for id, text in texts.items() if names_lacking(asked, text) <= most}
    return [hit for hit in kept if hit.document_id in naming]


def rare_words(asked: Asked, is_common: Callable[[str], bool]) -> list[str]:
    """Of a short question. One may be a name, or all that tells two kinds of leave apart."""
    own = [word for word in words(asked.topic) if word.isalpha() and len(word) > 3]
    rare = [word for word in own if not (is_common(word) or is_common(word.removesuffix("s")))]
    return rare if len(asked.terms) <= _SHORT else []


def with_hidden_names(asked: Asked, rare: Sequence[str], hits: Sequence[Hit]) -> Asked:
    """A name may be typed in lower case, or first. The documents give it a capital all the same."""
    text, known = (
        " ".join(hit.text for hit in hits),
        words(" ".join(n.text for n in asked.strangers)),
    )
    hidden = (w.title() for w in rare if w not in known and w.title() in text and w not in text)
    is_open = not asked.subjects and any(hit.subject for hit in hits)
    return replace(asked, strangers=[*asked.strangers, *(Name(w, []) for w in hidden if is_open)])


def having(asked: Asked, rare: Sequence[str], hits: Sequence[Hit]) -> list[Hit]:
    """A document that never has one of these words is about something else."""

    def has(word: str, text: str) -> bool:
        return asked.terms_of(word) <= asked.held_by(text) or _has_all([Name(word, [])], text)

    kept = {id for id, text in _by_document(hits).items() if all(has(w, text) for w in rare)}
    return [hit for hit in hits if hit.document_id in kept]


def _mentions(subjects: Sequence[Name], hit: Hit) -> bool:
    """To be about the X200 Pro is not to mention the X200."""
    return _has_all(subjects, all_of(hit)) and not _has_all(subjects, hit.subject or "")


def _by_document(hits: Sequence[Hit]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for hit in hits:
        texts[hit.document_id] = f"{texts.get(hit.document_id, '')} {all_of(hit)}"
    return texts


def _opening(asked: Asked) -> frozenset[str]:
    """The first word has a capital anyway, so that does not tell whether it is a name."""
    return asked.terms & asked.terms_of(asked.topic.partition(" ")[0])


def proper_names(asked: Asked) -> Sequence[Name]:
    """German gives every noun a capital, and a heading's style every word."""
    later = asked.topic.split()[1:]
    is_a_heading = sum(word.istitle() and word.lower() in STOP_WORDS for word in later) > 0
    if asked.language == "german" or (
        is_a_heading and 3 * sum(map(str.istitle, later)) > 2 * len(later)
    ):
        return []
    names = (name for name in asked.strangers if name.text.lower() not in _MONTHS)
    return [name for name in names if not (name.text.isupper() and name.mentioned)]


def names_lacking(asked: Asked, text: str) -> float:
    """The share of the question's other names that the text does not have."""
    names = proper_names(asked)
    return sum(not _has_all([name], text) for name in names) / (len(names) or 1)


def codes_lacking(asked: Asked, text: str) -> list[str]:
    tokens = (token.strip("\"'“”‘’(),.;:!?") for token in asked.topic.split())
    codes = [token for token in tokens if exact.is_code(token)]
    flat = _JOINT.sub("", text.casefold()) if codes else ""
    return [code for code in codes if _JOINT.sub("", exact.without_v(code).casefold()) not in flat]


def whose(asked: Asked, hit: Hit) -> str:
    """What a model needs before a text that says "we"."""
    names = [name.text for name in asked.subjects if hit.document_id in name.document_ids]
    period = f" {hit.period}" if hit.period in asked.years else ""
    return f"{names[0]}{period}. " if names else ""


def speaks_for_another(asked: Asked, hit: Hit, text: str) -> bool:
    """A firm's report says "we". What it says is about another only where it names that one."""
    is_named = any(hit.document_id in name.document_ids for name in asked.subjects)
    others = [*asked.subjects, *proper_names(asked)]
    own = f"{text} {hit.subject} {hit.title} {hit.name}"
    return bool(hit.subject) and not is_named and not _has_all(others, own)


def period_fit(asked: Asked, hit: Hit, text: str) -> float | None:
    """1 if the text names the year, less if only its surroundings do, None for another year."""
    if not asked.years:
        return 0
    if own := periods.years(text):
        if own & asked.years:
            return 1
        # A fiscal year may end in the next one, and a deal may close before it is reported.
        is_near = any(abs(year - other) == 1 for year in own for other in asked.years)
        return -1 if is_near and hit.period in asked.years else None
    if hit.period in asked.years:
        return 0.5
    if asked.years & periods.years(all_of(hit)):
        return 0
    return None if hit.period and hit.subject else -1


def is_spelt_alike(name: Name, hits: Sequence[Hit]) -> bool:
    return _has_all([name], " ".join(map(all_of, hits)))


def all_of(hit: Hit) -> str:
    return f"{hit.name} {hit.title or ''} {hit.subject or ''} {hit.section} {hit.text}"


def _has_all(names: Sequence[Name], text: str) -> bool:
    if not names:
        return True
    known = set(words(text))
    lacking = {word for name in names for word in words(name.text)} - known
    return all(
        get_close_matches(word, [other for other in known if other[0] == word[0]], 1, _TYPO)
        for word in lacking
    )
