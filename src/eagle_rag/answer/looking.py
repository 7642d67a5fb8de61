"""One search for one question, and what a reader finds in its hits."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from eagle_rag.answer import belonging, cells, clauses, requests, sentences
from eagle_rag.answer.asked import Asked, understand
from eagle_rag.answer.conversation import Standalone
from eagle_rag.answer.declining import listed
from eagle_rag.answer.findings import Finding, chosen
from eagle_rag.answer.picking import Cells
from eagle_rag.errors import Unavailable
from eagle_rag.models.reader import Reader
from eagle_rag.records import Degraded, Hit, Results
from eagle_rag.retrieval.search import LONGEST_QUERY
from eagle_rag.tools.library import Library

_HITS, _READ = 120, 40  # beyond the second, only tables count


@dataclass(frozen=True, slots=True)
class Look:
    asked: Asked
    results: Results
    found: Sequence[Finding] = ()
    doubt: str = ""  # why none of several could be chosen


@dataclass(slots=True)
class Looker:
    library: Library
    reader: Callable[[bool], Reader | None]  # for English, or for other languages
    degraded: list[Degraded] = field(default_factory=list)

    def search(self, question: Standalone) -> Results:
        return self.library.search(f"{question.context} {question.text}"[-LONGEST_QUERY:], _HITS)

    def look(self, question: Standalone, results: Results | None = None) -> Look:
        results = results or self.search(question)
        names = [name for name in results.names if name.text in question.text]
        asked = understand(question.text, replace(results, names=names), question.thread)
        hits = belonging.about_the_subject(asked, results.hits)
        reader = self._reader(asked) if hits and asked.terms else None
        if rare := reader and belonging.rare_words(asked, reader.is_common):
            hits = belonging.having(asked, rare, hits)
            asked = belonging.with_hidden_names(asked, rare, hits)
        if not (hits and asked.terms):
            return Look(asked, results)
        request = requests.request_in(question.own)
        is_list = request is requests.LIST
        if whole := clauses.find(asked, hits) or clauses.section(asked, hits, is_list):
            return Look(asked, results, [whole])
        hits = [hit for rank, hit in enumerate(hits) if rank < _READ or cells.has_a_row(asked, hit)]
        tables = self.library.tables(hits)
        rows = cells.candidates(asked, hits, tables)
        if operands := cells.operands(asked, rows, request):
            return Look(asked, results, operands)
        tabled = {row.chunk_id for _, table in tables for row in table.rows}
        weighed = sorted(
            self._read(asked, reader, hits, tabled, rows), key=lambda each: -each.score
        )
        owners = list(dict.fromkeys(f.hit.subject for f in weighed if f.score > 0))
        if len(firms := list(filter(None, owners))) > 1 and owners[0] and not names:
            return Look(asked, results, doubt=f"Is it about {listed(firms[:3], 'or')}? Name one.")
        closest = [each.hit.chunk_id for each in weighed]
        ranks = {id: rank for rank, id in enumerate(dict.fromkeys(closest))}
        ordered = sorted(results.hits, key=lambda hit: ranks.get(hit.chunk_id, len(ranks)))
        is_picture = not results.hits[0].text.strip()  # which no reader can judge
        return Look(
            asked,
            results if is_picture else replace(results, hits=ordered),
            chosen(weighed, not asked.years),
        )

    def _reader(self, asked: Asked) -> Reader | None:
        with self._noting_an_outage():
            if not any(item.part == "reader" for item in self.degraded):
                return self.reader(asked.is_english)
        return None

    def _read(
        self,
        asked: Asked,
        reader: Reader | None,
        hits: Sequence[Hit],
        tabled: set[str],
        rows: Sequence[Cells],
    ) -> list[Finding]:
        with self._noting_an_outage():
            if reader:
                found = cells.read(asked, rows, reader, self.library)
                return found + sentences.read(asked, hits[:_READ], tabled, reader)
        return [*cells.certain(asked, rows), *sentences.certain(asked, hits, tabled)]

    @contextmanager
    def _noting_an_outage(self) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            self.degraded.append(Degraded(error.part, error.reason))
