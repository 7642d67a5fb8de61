"""The ways in which people write a name: whole, run together, by its first word, or clipped."""

import re
from collections.abc import Sequence
from functools import lru_cache

from eagle_rag.terms import words

ANY_SUBJECT = "@"  # a term of every document that has one
_BETWEEN = re.compile(r"[\s-]+")
_POSSESSIVE = re.compile(r"['’]s$")
# As they are typed on a keyboard that lacks them.
_TYPED = [
    str.maketrans({"ø": "o", "ł": "l", "đ": "d"}),
    str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"}),
]


@lru_cache(4096)
def spellings(name: str) -> frozenset[str]:
    """Each in lower case and without spaces. Only the whole name is sure to mean it."""
    found: set[str] = set()
    for parts in _variants(name):
        found |= {"".join(parts[:count]) for count in range(1, len(parts) + 1)}
        if len(parts) > 1:  # AmEx, FedEx and GM
            found |= {parts[0][:a] + parts[1][:b] for a in (2, 3) for b in (2, 3)}
            found.add("".join(part[0] for part in parts))
        if len(parts) > 3:  # a long one loses its maker: the GNU General Public License is the GPL
            found |= {"".join(parts[1:]), "".join(part[0] for part in parts[1:])}
    return frozenset(spelling for spelling in found if len(spelling) > 1)


@lru_cache(4096)
def whole_spellings(name: str) -> frozenset[str]:
    return frozenset(map("".join, _variants(name)))


def _variants(name: str) -> list[list[str]]:
    forms = {name, _POSSESSIVE.sub("", name), name.replace(" & ", " and ")}
    forms |= {form.lower().translate(letters) for form in forms for letters in _TYPED}
    joined = (("".join(words(part)) for part in _BETWEEN.split(form)) for form in forms)
    return [list(filter(None, parts)) for parts in joined]


def marked(spelt: Sequence[str] | set[str]) -> list[str]:
    """As terms, which no stem can equal."""
    return [f"@{spelling}" for spelling in sorted(spelt)]
