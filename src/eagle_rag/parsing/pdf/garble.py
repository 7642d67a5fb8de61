"""Tell text from what a font with a wrong or missing character map gives instead."""

import re

_NO_CHARACTER = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
_NOT_LETTERS = bytes(code for code in range(256) if not (code < 128 and chr(code).isalpha()))
_WORD = re.compile(r"[A-Za-z]{4,}")
_VOWEL = re.compile("[aeiouyAEIOUY]")


def has_strays(text: str) -> bool:
    return _NO_CHARACTER.search(text) is not None


def is_noise(line: str) -> bool:
    """Whether a line has more control and private characters than bullets and symbols explain."""
    strays = len(_NO_CHARACTER.findall(line))
    return strays >= 3 and strays > 0.1 * len(line)


def is_scrambled(text: str) -> bool:
    """Whether Latin letters stand for other ones, as in `Wkh txlfn eurzq ira`.

    Eight letters make up half or more of any language in that script, and nearly every word
    has a vowel. Codes and abbreviations may fail one of these tests, but seldom both.
    """
    found = text.encode("ascii", "ignore").translate(None, _NOT_LETTERS).lower()
    if len(found) < max(24, 0.4 * len(text)):
        return False
    common = 1 - len(found.translate(None, b"etaoinsr")) / len(found)
    if common > 0.45:
        return False
    words = set(_WORD.findall(text))
    mute = sum(not _VOWEL.search(word) for word in words)
    return len(words) >= 4 and (mute >= 0.2 * len(words) or (common < 0.36 and len(words) > 20))
