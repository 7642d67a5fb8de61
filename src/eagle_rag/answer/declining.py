"""Say that there is no answer, what is missing, and which passages come closest."""

import re
from collections.abc import Sequence

from eagle_rag.answer import belonging
from eagle_rag.answer.asked import Asked
from eagle_rag.records import Answer, Hit, Results
from eagle_rag.terms import periods

_CLOSEST = 3


def not_found(results: Results, reason: str = "") -> Answer:
    doubts = []
    if results.pending:
        count = results.pending
        doubts.append(f"{count} {'document is' if count == 1 else 'documents are'} still in work")
    if parts := dict.fromkeys(d.part for d in results.degraded if d.part != "llm"):
        doubts.append(f"it was sought without: {', '.join(parts)}")
    text = "The answer was not found in these documents."
    if doubts:
        text = f"The answer was not found so far, but it may be there: {', and '.join(doubts)}."
    text = f"{text} {reason}".strip()
    closest = results.hits[:_CLOSEST]
    return Answer(text, [], results.degraded, results.pending, False, results.notices, closest)


def what_is_missing(asked: Asked, hits: Sequence[Hit], covered: Sequence[int]) -> str:
    """`covered` has the periods of the documents that the question names."""
    strangers = belonging.proper_names(asked)
    for name in strangers:
        if not (name.mentioned or belonging.is_spelt_alike(name, hits)):
            return f"No document mentions {name.text}."
    for code in belonging.codes_lacking(asked, " ".join(map(belonging.all_of, hits))):
        return f"No document mentions {code}."
    is_of_firms = len({hit.subject for hit in hits} - {None}) > 1 and all(
        hit.subject for hit in hits[:_CLOSEST]
    )
    if strangers and not asked.subjects and is_of_firms:
        return f"No document is about {strangers[0].text}."
    own = [hit for hit in hits if any(hit.document_id in n.document_ids for n in asked.subjects)]
    in_tables = periods.years(
        " ".join(re.findall(r"(?m)^\|.*\n\|-", "\n".join(h.text for h in own)))
    )
    if asked.years and covered and asked.years.isdisjoint({*covered, *in_tables}):
        whose = listed([name.text for name in asked.subjects], "and")
        return f"The documents about {whose} cover {_spans(covered)}."
    dated = {hit.period for hit in hits if hit.period}
    named = periods.years(" ".join(hit.text for hit in hits))
    if asked.years and dated and asked.years.isdisjoint(dated | named):
        return f"The closest documents cover {_spans(sorted(dated))}."
    return ""


def listed(items: Sequence[str], word: str) -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if items[1:] else "".join(items)


def _spans(years: Sequence[int]) -> str:
    firsts = sorted({year for year in years if year - 1 not in years})
    lasts = sorted({year for year in years if year + 1 not in years})
    pairs = zip(firsts, lasts, strict=True)
    return listed([f"{a} to {b}" if a < b else str(a) for a, b in pairs], "and")
