"""A possible answer, the signs by which it is weighed, and the choice among several."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from eagle_rag.answer.weights import WEIGHTS
from eagle_rag.records import CitedRow, Hit

Kind = Literal["fact", "remark", "cell", "other_language", "certain"]

# A runner-up that is this close is shown too. Two figures confuse more than two sentences.
_AS_GOOD, _AS_GOOD_A_CELL = 1.0, 0.33


@dataclass(slots=True)
class Finding:
    kind: Kind
    hit: Hit
    quote: str  # as it stands in the passage
    shown: str  # as it reads alone
    signs: dict[str, float] = field(default_factory=dict)
    gist: str = ""  # the cell's value, or the sentence that the reader chose
    is_partial: bool = False  # it has only the inputs of what was asked
    alike: Sequence["Finding"] = ()  # rows of its table that fit as well
    is_cut: bool = False  # yet more rows may
    row: CitedRow | None = None

    @property
    def score(self) -> float:
        """Above zero, it is an answer."""
        weights = WEIGHTS[self.kind].items()
        return sum(weight * self.signs.get(name, name == "bias") for name, weight in weights)


def chosen(found: Sequence[Finding], is_undated: bool) -> list[Finding]:
    """A question with no year means the latest of the reports that answer it."""
    good = sorted((each for each in found if each.score > 0), key=lambda each: -each.score)
    if not good or good[0].alike:
        return [shown for best in good[:1] for shown in (best, *best.alike)]
    best, *rest = good
    for other in rest:
        room = _AS_GOOD_A_CELL if best.kind == other.kind == "cell" else _AS_GOOD
        is_new = other.gist not in best.shown and best.gist not in other.shown
        is_a_part = best.kind == "cell" and other.signs.get("largest") == 0
        if is_new and not is_a_part and other.score > best.score - room:
            one, two = best.hit, other.hit
            if (
                is_undated
                and one.subject
                and one.subject == two.subject
                and one.period != two.period
            ):
                return [max(best, other, key=lambda each: each.hit.period or 0)]
            is_earlier = one.chunk_id == two.chunk_id and 0 <= one.text.find(
                other.quote
            ) < one.text.find(best.quote)
            return [other, best] if is_earlier else [best, other]
    return [best]
