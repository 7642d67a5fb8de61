"""Turn text into the terms that keyword search matches. Documents and queries share this."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, pairwise

from eagle_rag.terms import exact
from eagle_rag.terms.languages import ENGLISH, stem

VERSION = 3
"""Raise it when the terms of a text change. Each index is then written again."""

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being between
    both but by can could did do does doing during each for from further had has have having he
    her here hers him his how i if in into is it its itself just me more most my nor of on once
    only or other our ours own please s same she should so some such t than that the their theirs
    them then there these they this those through to too until very was we were what when where
    which while who whom whose why will with would you your yours""".split()  # noqa: SIM905
)

# Scripts written without spaces, and Korean, whose particles cling to their words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
)
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"  # \w omits them, which would split Indic words
_WORD = re.compile(
    rf"[{_UNSPACED}]+"
    r"|\d+(?:[.,]\d+)*"
    rf"|(?:[^\W\d_{_UNSPACED}]|[{_VOWEL_SIGNS}])+(?:\+\+|#(?!\w))?"
)
_ASCII_WORD = re.compile(r"[a-z]+(?:\+\+|#(?!\w))?|\d+(?:[.,]\d+)*")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_MAY_BE_BARE = re.compile("[а-я]{3,}[влмнт]|[а-я]{2,}ей")
_OPTIONAL_MARKS = re.compile(  # but й is a letter of its own
    "[\u00ad\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u200b-\u200d](?<!и\u0306)"
)
_RAISED = re.compile("[²³¹⁰⁴-⁹¼-¾⅐-⅞](?<=\\d.)[²³¹⁰⁴-⁹]*")
_LONGEST = 64  # a longer run of letters is encoded data; its start is enough to find it
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?")  # India's too
_DECIMAL_COMMA = re.compile(r"(?:\d+|\d{1,3}(?:\.\d{3})+),\d+")
_GRAM = 4


def words(text: str) -> list[str]:
    """Split text into words with no case or accent. Letters and digits part: `FY18` is two."""
    return (_ASCII_WORD if text.isascii() else _WORD).findall(folded(text))


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = _RAISED.sub(r" \g<0> ", text)  # or 10⁶ would become 106
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    bare = bare.replace("ı", "i").replace("œ", "oe").replace("æ", "ae")
    return unicodedata.normalize("NFC", bare)


def terms(text: str, language: str = ENGLISH, *, stop_words: bool = False) -> list[str]:
    """Give the stems of a text in order; for unspaced scripts, each character and each pair."""
    if stop_words:
        return [term for word in words(text) for term in _terms_of(word, language)]
    return list(chain.from_iterable(map(_known(language, False).__getitem__, text.split())))


def indexed_terms(text: str, language: str) -> list[str]:
    """Its stems, and the terms of its exact names."""
    return list(chain.from_iterable(map(_known(language, True).__getitem__, text.split())))


def grams(text: str) -> list[str]:
    """Each four letters of each word, by which a compound and its parts find one another."""
    long = (word[:_LONGEST] for word in words(text) if word.isalpha() and not is_unspaced(word))
    return [word[at : at + _GRAM] for word in long for at in range(len(word) - _GRAM + 1)]


def runs(text: str) -> Iterator[tuple[str, ...]]:
    """Each two or three neighbouring words, which a file's name may have as one."""
    found = words(text)
    return chain(pairwise(found), zip(found, found[1:], found[2:], strict=False))


def joined_stems(text: str) -> list[str]:
    joined = (word for word in map("".join, runs(text)) if word.isalpha())
    return [stem(word[:_LONGEST], ENGLISH) for word in joined if not _IS_UNSPACED.search(word)]


def is_acronym(stop_word: str, as_written: str) -> bool:
    return stop_word in ("it", "who") and stop_word.upper() in as_written


def is_unspaced(word: str) -> bool:
    return _IS_UNSPACED.match(word) is not None


def as_bare(word: str) -> str:
    """Its stem if it is a Russian noun with no ending, and else nothing.

    Snowball takes the end of паром, кредит or музей for an ending, but not in their other forms.
    """
    return word.removesuffix("й") if _MAY_BE_BARE.fullmatch(word) else ""


def spaced(text: str) -> str:
    """With spaces around the runs of unspaced scripts, so that the words between stand alone."""
    return text if text.isascii() else _UNSPACED_RUN.sub(r" \g<0> ", text)


def _terms_of(word: str, language: str) -> Iterable[str]:
    if is_unspaced(word):
        return (*word, *map("".join, pairwise(word)))
    return _figures(word[:_LONGEST]) if word[0].isdigit() else [stem(word[:_LONGEST], language)]


def _figures(word: str) -> list[str]:
    """A comma parts thousands, decimals, or the items of a list. Clause 7.2.1 is also in 7.2."""
    if _THOUSANDS.fullmatch(word):
        return [word.replace(",", "")]
    if _DECIMAL_COMMA.fullmatch(word):
        return [word.replace(".", "").replace(",", ".")]
    if "," in word:
        return word.split(",")
    steps = word.split(".")
    return [word, *(".".join(steps[:count]) for count in range(2, min(len(steps), 4)))]


class _Known(dict[str, tuple[str, ...]]):
    """The terms of what stands between two spaces. Most of a text has been seen before."""

    def __init__(self, language: str, with_wholes: bool) -> None:
        self._language, self._with_wholes = language, with_wholes

    def __missing__(self, token: str) -> tuple[str, ...]:
        found = words(exact.without_v(token))
        if not token.islower() and (parted := exact.HUMP.sub(" ", token)) != token:
            found += [word for word in words(parted) if len(word) > 1 and word not in found]
        kept = exact.wholes(token) + exact.series(token) if self._with_wholes else []
        for word in found:
            if word not in STOP_WORDS or is_acronym(word, token):
                kept += _terms_of(word, self._language)
                if self._with_wholes and (bare := as_bare(word)) not in ("", kept[-1]):
                    kept.append(bare)
        if len(self) > 200_000:
            self.clear()
        if len(token) < 30:
            self[token] = tuple(kept)
        return tuple(kept)


_known = cache(_Known)
