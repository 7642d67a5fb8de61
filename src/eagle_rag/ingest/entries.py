"""Turn passages into the rows of `chunks`, and those into keyword entries."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from itertools import groupby

from eagle_rag import chunk_keys as keys
from eagle_rag.catalog import packing
from eagle_rag.errors import BadFile
from eagle_rag.index import Entry
from eagle_rag.records import About, ChunkRow, Passage, under_heading
from eagle_rag.terms import clauses, grams, indexed_terms, runs, terms, words
from eagle_rag.terms.exact import definitions, initials
from eagle_rag.terms.languages import COMPOUNDING, ENGLISH, language_of
from eagle_rag.terms.names import ANY_SUBJECT, marked, spellings
from eagle_rag.validation import storable

_SHORT_RUN, _LONG_RUN = 1500, 4000  # characters of text without pages that count as a page
OPENING_CHUNKS = 3


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def rows(
    content_id: int, layer: keys.Layer, passages: Iterable[Passage], run: int = keys.FIRST_RUN
) -> tuple[list[ChunkRow], int]:
    """Give each passage its key. Also returns the run at which the next slice starts."""
    made: list[ChunkRow] = []
    positions: Counter[int] = Counter()
    length = 0
    for passage in passages:
        section, text = storable(passage.section), storable(passage.text)
        if passage.page is None:
            new_section = bool(made) and made[-1].section != section
            if length > (_SHORT_RUN if new_section else _LONG_RUN):
                run, length = run + 1, 0
            length += max(len(text), 10)
        page = run if passage.page is None else passage.page
        if positions[page] == keys.POSITIONS or page >= keys.PAGES:
            raise BadFile("too_large", "The file has too much text on a page. Split it.")
        key = keys.key(content_id, page, layer, positions[page])
        positions[page] += 1
        hashed = digest(under_heading(section, text).encode())
        what = (section, text, passage.kind, passage.boxes, hashed)
        layout = packing.packed(passage)
        made.append(ChunkRow(key, passage.page, *what, lines=passage.lines, layout=layout))
    return sorted(made, key=lambda row: row.key), run + 1


def text_entries(chunks: Iterable[ChunkRow]) -> list[Entry]:
    """Entries for chunks in key order, and for their pages, which must be whole."""
    entries, told, content_id = [], None, 0
    headed: list[str] = []
    for page_key, rows in groupby(chunks, lambda row: keys.page_key(row.key)):
        if content_id != (content_id := keys.content_of(page_key)):
            told, headed = None, []
        page: list[str] = []
        section, heading, path = "", [], ""
        for row in rows:
            if row.kind == "text" or (row.kind == "table" and not told):
                told = language_of(row.text, told)
            language = told if told and row.kind != "code" else ENGLISH
            if row.section != section:
                section = row.section
                heading = terms(section.rpartition(" > ")[2], language)
                path = " ".join(terms(section, language))
                page += heading
            own = indexed_terms(row.text, language) or terms(row.text, stop_words=True)
            own += initials(row.text)
            page += own
            defined = [term for name in packing.defined_names(row) for term in definitions(name)]
            if not row.lines:
                begun, headed = _begun(row, headed)
                # Only in any letter case, so that a definition in code still leads.
                defined += {term for name in begun for term in definitions(name)[:1]}
            fields = {"words": " ".join(heading + own + defined), "headings": path}
            entries.append(Entry("chunk", row.key, fields, language))
            if language in COMPOUNDING:
                entries.append(Entry("gram", row.key, {"words": " ".join(grams(row.text))}))
        entries.append(Entry("page", page_key, {"words": " ".join(page)}))
    return entries


def _begun(row: ChunkRow, headed: list[str]) -> tuple[list[str], list[str]]:
    """The clauses and names whose text begins in a chunk, and those of headings that end it."""
    if '"heading"' not in (row.layout or ""):  # unpacking every layout is slow
        return [*headed, *(clauses.numbered(row.text) if row.kind == "text" else ())], []
    begun: list[str] = []
    prose = []
    for part, text in packing.blocks(row):
        if part.role == "heading":
            headed = headed + clauses.headed(text)
        else:
            begun, headed = begun + headed, []
            prose += [text] * (part.role == "text")
    return [*begun, *clauses.numbered("\n\n".join(prose))], headed


def document_entry(
    content_id: int, names: Iterable[str], opening: str, language: str, about: About
) -> Entry:
    stems = " ".join(sorted({name.rpartition(".")[0] or name for name in names}))
    named = dict.fromkeys(terms(f"{stems} {_parted(stems, opening)}", language))
    subject = marked({spelling for name in about.names for spelling in spellings(name)})
    subject += [ANY_SUBJECT] * bool(subject)
    fields = {"name": " ".join([*named, *subject]), "opening": " ".join(terms(opening, language))}
    return Entry("document", keys.key(content_id), fields, language)


def _parted(name: str, text: str) -> str:
    """The words of a text that its name runs together, as `annualreport` does."""
    joined = {word for word in words(name) if word.isalpha() and len(word) > 4}
    found = runs(text) if joined else ()
    return " ".join(word for run in found if "".join(run) in joined for word in run)
