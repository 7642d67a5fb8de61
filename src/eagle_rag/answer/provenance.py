"""Find the documents that an answer draws on, so that a saved one goes when they do."""

from collections.abc import Mapping, Sequence

from eagle_rag.records import Answer
from eagle_rag.terms import terms

_TRACEABLE = 0.5  # of an answer's terms


def drawn_on(question: str, answer: Answer, seen: Mapping[str, Sequence[str]]) -> set[str]:
    """`seen` has the texts that its writer was given, by document.

    A model may use a passage and not cite it. So any other document counts too if the answer has a
    word of it that the cited ones lack, and all count if the answer cannot be traced by its words.
    """
    shown = {item.document_id for item in answer.citations}
    shown |= {hit.document_id for hit in answer.closest}
    if not (answer.generated or answer.steps):
        return shown
    known = {item: set(terms(" ".join(texts))) for item, texts in seen.items()}
    own = set(terms(answer.answer)) - set(terms(question))
    if len(own.intersection(set().union(*known.values()))) < _TRACEABLE * len(own):
        return shown | known.keys()
    steps = " ".join(f"{[*step.arguments.values()]} {step.result}" for step in answer.steps)
    rest = own.union(terms(steps)).difference(terms(question), *(known.get(it, ()) for it in shown))
    return shown | {item for item, its in known.items() if its & rest}
