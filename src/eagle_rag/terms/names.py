"""The ways in which people write a name: whole, run together, by its first word, or clipped."""

from collections.abc import Sequence
from functools import lru_cache

from eagle_rag.terms import words


@lru_cache(4096)
def spellings(name: str) -> frozenset[str]:
    """Each in lower case and without spaces. Only the whole name is sure to mean it."""
    parts = words(name)
    found = {"".join(parts[:count]) for count in range(1, len(parts) + 1)}
    if len(parts) > 1:  # AmEx, FedEx and GM
        found |= {parts[0][:a] + parts[1][:b] for a in (2, 3) for b in (2, 3)}
        found.add("".join(part[0] for part in parts))
    return frozenset(spelling for spelling in found if len(spelling) > 1)


def marked(spelt: Sequence[str] | set[str]) -> list[str]:
    """As terms, which no stem can equal."""
    return [f"@{spelling}" for spelling in sorted(spelt)]
