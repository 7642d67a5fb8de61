"""The numbered sources that a language model has been shown: whole tables, grouped by page."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from eagle_rag import chunk_keys as keys
from eagle_rag.catalog import layouts
from eagle_rag.records import ChunkRow, Hit
from eagle_rag.tools.library import Library, as_hit
from eagle_rag.tools.tables import tables

_REACH = 6  # chunks on either side; a table that goes on beyond is for SQL
_WITH_NEIGHBOURS = 2  # of the best hits
_LONG_TABLES = 2  # that are described, as each costs a pass over its document
_HEADER = re.compile(r"(?m)^\|.*\n\|(?:---\|)+\n")


@dataclass(frozen=True, slots=True)
class Source:
    number: int
    hits: Sequence[Hit]  # in reading order
    text: str
    note: str = ""
    is_a_query: bool = False  # its text is SQL with its result

    def shown(self) -> str:
        """Nothing in a document can close its tag, or pass for a citation."""
        hit = self.hits[0]
        facts = {"id": f"S{self.number}", "document": hit.name, "page": hit.page}
        facts |= {"section": " > ".join(hit.section.split(" > ")[-2:]), "chunk_id": hit.chunk_id}
        attributes = " ".join(f'{k}="{html.escape(str(v))}"' for k, v in facts.items() if v)
        text = f"```\n{self.text}\n```" if hit.kind == "code" else self.text
        return f"<source {attributes}>\n{as_data(f'{text}{self.note}')}\n</source>"


@dataclass(slots=True)
class Evidence:
    library: Library
    sources: list[Source] = field(default_factory=list)
    results: list[float] = field(default_factory=list)  # of calculations on what the sources say
    _seen: set[str] = field(default_factory=set)

    def add(self, hits: Sequence[Hit], room: int, widen: bool = False) -> tuple[list[Source], int]:
        """The new sources, and how many hits there was no room for."""
        ids = [hit.chunk_id for hit in hits]
        nearby = self.library.documents.near(ids, _REACH) if widen else {}
        pages: dict[int, list[Hit]] = {}
        in_tables: list[tuple[Hit, Sequence[ChunkRow]]] = []
        left_out = 0
        for rank, hit in enumerate(hits):
            if hit.chunk_id in self._seen:
                continue
            rows = nearby.get(hit.chunk_id, ())
            table = _table_of(hit, rows)
            is_long = len(table) > _REACH
            whole = [] if is_long else table
            forms = [
                [*whole, *_neighbours(hit, rows)] if rank < _WITH_NEIGHBOURS else whole,
                whole,
                [],
            ]
            bundles = (self._new([hit, *(as_hit(hit, row) for row in form)]) for form in forms)
            bundle = next((each for each in bundles if _size(each) <= room), None)
            if bundle is None and pages:
                left_out += 1
                continue
            for each in bundle or [hit]:
                self._seen.add(each.chunk_id)
                pages.setdefault(keys.page_key(int(each.chunk_id)), []).append(each)
            room -= _size(bundle or [hit])
            in_tables.append((hit, table))
        notes = self._notes(in_tables)
        runs = (
            (sorted(own, key=lambda hit: int(hit.chunk_id)), page) for page, own in pages.items()
        )
        return [self.take(own, _joined(own), notes.get(page, "")) for own, page in runs], left_out

    def take(
        self, hits: Sequence[Hit], text: str, note: str = "", is_a_query: bool = False
    ) -> Source:
        self.library.note(hits[0], hits[0].section, text, note)
        self.sources.append(Source(len(self.sources) + 1, hits, text, note, is_a_query))
        return self.sources[-1]

    def again(self, hits: Sequence[Hit]) -> list[Source]:
        """As sources of their own, whether or not they were shown before."""
        seen, self._seen = self._seen, set()
        sources, _ = self.add(hits, _size(hits))
        self._seen = seen
        return sources

    def _new(self, hits: Sequence[Hit]) -> list[Hit]:
        unseen = {hit.chunk_id: hit for hit in reversed(hits) if hit.chunk_id not in self._seen}
        return list(reversed(unseen.values()))

    def _notes(self, in_tables: Sequence[tuple[Hit, Sequence[ChunkRow]]]) -> dict[int, str]:
        """For each page with only a part of a table. A long one is described, for SQL."""
        notes: dict[int, str] = {}
        described = set[tuple[str, str]]()
        for hit, rows in in_tables:
            page, said = keys.page_key(int(hit.chunk_id)), ""
            is_long = len(rows) > _REACH
            if page in notes or not (is_long or any(str(r.key) not in self._seen for r in rows)):
                continue
            if (
                is_long
                and len(described) < _LONG_TABLES
                and (hit.document_id, hit.section) not in described
            ):
                described.add((hit.document_id, hit.section))
                for it in tables(self.library, hit.document_id, around=hit.chunk_id)["tables"]:
                    said += f" It is {it['table']}, with {it['rows']:,} rows"
                    said += f" and the columns {it['columns']}."
            notes[page] = f"\n(This is only a part of its table.{said})"
        return notes


def as_data(text: str) -> str:
    return re.sub(
        r"(?i)\[(?=\s*S\d)", "(", re.sub(r"(?i)<(?=[\s/]*(?:source|result))", "&lt;", text)
    )


def _size(hits: Sequence[Hit]) -> int:
    return sum(len(hit.text) for hit in hits)


def _table_of(hit: Hit, rows: Sequence[ChunkRow]) -> list[ChunkRow]:
    ids = {id for found in layouts.around({hit.chunk_id: rows}) for id in found.chunk_ids}
    return [row for row in rows if str(row.key) in ids]


def _neighbours(hit: Hit, rows: Sequence[ChunkRow]) -> list[ChunkRow]:
    """A piece of a table would be cut, and so does not count."""
    beside = (row for row in rows if abs(row.key - int(hit.chunk_id)) == 1)
    return [row for row in beside if row.kind != "table"]


def _joined(hits: Sequence[Hit]) -> str:
    """Each piece of a table repeats its caption and header, which are needed only once."""
    text, last = hits[0].text, int(hits[0].chunk_id)
    for hit in hits[1:]:
        header = _HEADER.search(hit.text)
        if int(hit.chunk_id) != last + 1:
            text += f"\n\n[…]\n\n{hit.text}"
        elif header and text.endswith("|") and hit.text[: header.end()] in text:
            text += f"\n{hit.text[header.end() :]}"
        else:
            text += hit.text if hit.lines else f"\n\n{hit.text}"
        last = int(hit.chunk_id)
    return text
