"""Answer with no language model: the sentence or cell that a reader stands behind, or none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from eagle_rag.answer import belonging, requests
from eagle_rag.answer.asked import understand, without
from eagle_rag.answer.citations import cite
from eagle_rag.answer.conversation import Standalone, standalone
from eagle_rag.answer.declining import not_found, what_is_missing
from eagle_rag.answer.findings import Finding
from eagle_rag.answer.looking import Look, Looker
from eagle_rag.answer.markers import unmarked
from eagle_rag.records import Answer, Hit, Name, Results, Turn
from eagle_rag.terms import periods

_MOST_SIDES, _MOST_HEADINGS = 4, 30


@dataclass(frozen=True, slots=True)
class Quoter:
    looker: Looker

    def answer(self, question: str, history: Sequence[Turn] = ()) -> Answer:
        whole = standalone(
            question, history, lambda text: self.looker.library.search(text, 1).names
        )
        results, request = self.looker.search(whole), requests.request_in(whole.own)
        if request is requests.SUMMARY and (outline := self._outline(whole, results)):
            return self._written(results, [outline], request.note)
        if sides := _sides(whole.text, results.names):
            return self._side_by_side(whole, results, sides)
        look = self._inheriting(question, whole, results)
        if not (found := [*look.found, *self._other_years(look)]):
            return self._none(look, request.note if request else "")
        if len(found) > len(look.found) or any(each.is_partial for each in found):
            request = request or requests.CALCULATION
        elif request and request.pattern.search(found[0].shown):  # the document has done it
            request = None
        if found[0].is_cut and requests.OVER_ROWS.pattern.search(question):
            return self._none(look, requests.OVER_ROWS.note)
        request = request or (requests.LIST if found[0].is_cut else None)
        return self._written(look.results, found, request.note if request else "")

    def _inheriting(self, question: str, whole: Standalone, results: Results) -> Look:
        """A follow-up may not have meant the year, or the subject, that it inherits."""
        look = self.looker.look(whole, results)
        if not look.found and whole.years and not periods.years(question):
            look = self.looker.look(replace(whole, years=()))
        if not look.found and whole.subjects and whole.own == question:
            # A handbook is about no one, so it may answer whatever the subject is.
            alone = self.looker.search(Standalone(question))
            unowned = replace(alone, hits=[hit for hit in alone.hits if not hit.subject])
            if (other := self.looker.look(Standalone(question), unowned)).found:
                return other
        return look

    def _other_years(self, look: Look) -> list[Finding]:
        """Years that are far apart stand in the tables of different reports."""
        is_of_cells = all(each.kind == "cell" for each in look.found)
        if not (len(look.asked.years) > 1 and is_of_cells and (look.found or look.asked.subjects)):
            return []
        topic, names = requests.plain(look.asked.topic), [n.text for n in look.asked.subjects]
        lacking = look.asked.years - periods.years(" ".join(each.shown for each in look.found))
        looks = (
            self.looker.look(Standalone(topic, names, [year]))
            for year in sorted(lacking)[:_MOST_SIDES]
        )
        found = [each for other in looks for each in other.found[:1] if each.kind == "cell"]
        return found if look.found or len(found) == len(lacking) else []

    def _side_by_side(self, whole: Standalone, results: Results, names: Sequence[Name]) -> Answer:
        topic, years = requests.plain(without(whole.text, names)), sorted(periods.years(whole.text))
        looks = [self.looker.look(Standalone(topic, [name.text], years)) for name in names]
        found = [each for look in looks for each in look.found[:1]]
        if not found:  # it may be about a deal between them
            look = self.looker.look(whole, results)
            return self._written(look.results, look.found) if look.found else self._none(look)
        lacking = (name.text for name, look in zip(names, looks, strict=True) if not look.found)
        request = requests.request_in(whole.own) or requests.COMPARISON
        return self._written(
            results, found, *(f"Nothing was found for {name}." for name in lacking), request.note
        )

    def _outline(self, whole: Standalone, results: Results) -> Finding | None:
        hit = meant(whole.text, results)
        headings = self.looker.library.documents.structure(hit.document_id) if hit else ()
        levels = sorted({heading.level for heading in headings})
        cuts = ([h for h in headings if h.level <= level] for level in reversed(levels))
        kept = next((cut for cut in cuts if len(cut) <= _MOST_HEADINGS), [])
        if not (hit and kept[1:]):
            return None
        lines = "".join(f"{'  ' * levels.index(h.level)}- {h.title}\n" for h in kept)
        place = replace(hit, page=kept[0].page, section="", boxes=(), lines=None, chunk_id="")
        return Finding("certain", place, kept[0].title, f"The outline of {hit.name}:\n{lines}")

    def _written(self, results: Results, found: Sequence[Finding], *notes: str) -> Answer:
        is_mixed = len({hit.subject for hit in results.hits} - {None}) > 1
        says_whose = is_mixed or any(name.document_ids for name in results.names)
        lines = [
            f"{unmarked(each.shown)}{_whose(each) if says_whose else ''} [{number}]"
            for number, each in enumerate(found, 1)
        ]
        citations = [
            replace(cite(n, each.hit, each.quote, results.hits), row=each.row)
            for n, each in enumerate(found, 1)
        ]
        text = "\n\n".join(filter(None, [*lines, " ".join(filter(None, notes))]))
        degraded = [*results.degraded, *self.looker.degraded]
        return Answer(text, citations, degraded, results.pending, notices=results.notices)

    def _none(self, look: Look, note: str = "") -> Answer:
        named = [id for name in look.asked.subjects for id in name.document_ids]
        covered = [d.period for d in self.looker.library.documents.several(named) if d.period]
        reason = look.doubt or what_is_missing(look.asked, look.results.hits, covered)
        is_table = any(hit.kind == "table" and not hit.subject for hit in look.results.hits[:1])
        if is_table and requests.OVER_ROWS.pattern.search(look.asked.topic):
            note = note or requests.OVER_ROWS.note
        degraded = [*look.results.degraded, *self.looker.degraded]
        return not_found(replace(look.results, degraded=degraded), reason or note)


def meant(request: str, results: Results) -> Hit | None:
    """A hit of the document that a request for a summary names, or of the only one."""
    asked = understand(requests.SUMMARY.pattern.sub(" ", request), results)
    hits = belonging.about_the_subject(asked, results.hits)
    is_clear = asked.subjects or len({hit.document_id for hit in hits}) == 1
    return next((h for h in hits if is_clear or asked.held_by(f"{h.name} {h.title}")), None)


def _sides(question: str, names: Sequence[Name]) -> list[Name]:
    """The names that it sets side by side. "Smith and Jones" may be one party."""
    sides: list[Name] = []
    for name in sorted(names, key=lambda name: question.find(name.text)):
        is_known = any(set(name.document_ids) & set(side.document_ids) for side in sides)
        if (
            name.text in question
            and not is_known
            and (name.document_ids or not name.text.isupper())
        ):
            sides.append(name)
    either = f"(?:{'|'.join(re.escape(side.text) for side in sides)})"
    joined = rf"{either}(?:['’]s)?,? (?:and|or|vs\.?|versus) {either}|\bthan {either}"
    is_plain = requests.COMPARISON.pattern.search(question)
    is_compared = is_plain or re.search(joined, question)
    has_sides = sides[1:] and is_compared and (is_plain or any(s.document_ids for s in sides))
    return sides[:_MOST_SIDES] if has_sides else []


def _whose(finding: Finding) -> str:
    hit = finding.hit
    if not hit.subject or hit.subject in finding.shown or finding.shown.endswith("\n"):
        return ""
    is_dated = not hit.period or periods.years(finding.shown)
    return f" — {hit.subject}" if is_dated else f" — {hit.subject}, {hit.period}"
