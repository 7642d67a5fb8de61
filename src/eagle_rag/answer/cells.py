"""Find the cells that may answer, among all rows of the tables that a search found."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile

from eagle_rag.answer import belonging, cell_text, grids, requests
from eagle_rag.answer.asked import Asked
from eagle_rag.answer.findings import Finding, Kind
from eagle_rag.answer.picking import Cells, pick
from eagle_rag.models.reader import SURELY_NOT, Reader
from eagle_rag.records import CitedRow, Hit, Table
from eagle_rag.terms import periods, words
from eagle_rag.tools.library import Library

_COMPARED, _JUDGED, _LISTED = 24, 4, 8
_PART_OF_A_YEAR = {"quarter", "half"}
_NEAR = 0.45  # the cosine of a word and a column that stands for it
_WHOLE = {"total", "net", "consolidated"}
# Stop words of a search, but they make another row: "other income", "income before tax".
_QUALIFIERS = {"other", "before", "after", "all", "between"}


def candidates(
    asked: Asked, hits: Sequence[Hit], tables: Sequence[tuple[int, Table]]
) -> list[Cells]:
    """The likeliest first."""
    found, is_alone = [], len({hit.document_id for hit in hits}) == 1
    for rank, table in tables:
        hit = hits[rank]
        titled = asked.held_by(f"{hit.name} {table.section.rpartition(' > ')[2]} {table.caption}")
        for row in grids.rows(table):
            if (cells := pick(asked, hit, table, row)) and _belongs(asked, cells, is_alone):
                cells.signs["wants_more"] = requests.wants_more(asked.topic, cell_text.shown(cells))
                cells.signs["rank"] = (1 + rank) ** -0.5
                cells.signs["titled_words"] = asked.share(cells.held | titled)
                found.append(cells)
    _weigh_labels(asked, found)
    _weigh_values(found)
    # "Other income" is never the income.
    found = [
        cells
        for cells in found
        if "other" not in words(cells.label)[:1] or "other" in words(asked.topic)
    ]
    return sorted(_unbeaten(asked, list(_without_parts(found))), key=_promise, reverse=True)


def has_a_row(asked: Asked, hit: Hit) -> bool:
    """Whether one of its rows is called just what was asked for."""
    labels = re.findall(r"(?m)^\| ([^|]+) \|", hit.text)
    return any(asked.terms_of(_essence(asked, label)) == asked.terms for label in labels)


def certain(asked: Asked, found: Sequence[Cells]) -> list[Finding]:
    """With no reader: the question has all of the row's label, and the cell all of the question."""
    whole = (cells for cells in found if cells.signs["label"] == cells.signs["titled_words"] == 1)
    sure = [cells for cells in whole if cells.signs["period"] >= 0]
    return [_with_alike(asked, cells, found, "certain") for cells in sure[:1]]


def read(asked: Asked, among: Sequence[Cells], reader: Reader, library: Library) -> list[Finding]:
    distinct: dict[tuple[object, ...], Cells] = {}
    for cells in among:
        distinct.setdefault((cells.hit.subject, cells.label.casefold(), cells.value), cells)
    found = list(distinct.values())[:_COMPARED]
    if reader.encoder and found:
        names = [f"{cells.label} {grids.bare(cells.column)}".strip() for cells in found]
        topic = " ".join(word for word in asked.topic.split() if asked.held_by(word))
        for cells, cosine in zip(found, reader.likeness(topic, names), strict=True):
            cells.signs["meaning"] = cosine
        found.sort(key=lambda cells: -_promise(cells) - 2 * cells.signs["meaning"])
    found = [cells for cells in found[:_JUDGED] if not _lacks_the_column(asked, cells, reader)]
    rivals = [c for c in found if c.hit.page and c.signs["label"] == 1 and len(c.value) > 2]
    for cells in rivals if len(rivals) > 1 else ():
        pages = library.pages_with(
            cells.hit.document_id, cells.row.cells[cells.picked[0]].strip("$€£¥() ")
        )
        cells.signs["repeated"] = cells.signs["words"] ** 0.5 * math.log(max(pages, 1))
    if reader.finder:
        parts = [(belonging.whose(asked, c.hit), *cell_text.for_the_finder(c)) for c in found]
        read = reader.spans(asked.text, list(map("".join, parts)))
        for cells, (whose, what, value), spans in zip(found, parts, read, strict=True):
            start = len(whose + what)
            cells.signs["finder"] = max(spans.best(start, start + len(value)).margin, SURELY_NOT)
    logits = reader.relevance(asked.gist, list(map(cell_text.for_the_judge, found)))
    for cells, logit in zip(found, logits, strict=True):
        cells.signs |= {"judge": logit, "judge_around": logit, "rare_words": cells.signs["words"]}
    kind: Kind = "cell" if asked.is_english else "other_language"
    return [_with_alike(asked, cells, among, kind) for cells in found]


def _lacks_the_column(asked: Asked, cells: Cells, reader: Reader) -> bool:
    """Someone's role and telephone are no answer to a question about their salary."""
    columns = [grids.bare(cells.row.columns[at]) for at in cells.picked]
    lacking = [word for word in asked.topic.split() if asked.held_by(word) - cells.held]
    if not (reader.encoder and lacking and len(columns) > 2 and all(columns)):
        return False
    return max(reader.likeness(" ".join(lacking).strip("?"), columns)) < _NEAR


def operands(
    asked: Asked, found: Sequence[Cells], request: requests.Request | None
) -> list[Finding]:
    """Several rows, if the question joins their labels and asks for little else."""
    topic = request.pattern.sub(" ", asked.topic) if request else asked.topic
    parts = [asked.held_by(part) for part in re.split(r"(?i),|\b(?:and|or|to|plus)\b", topic)]
    named = [c for c in found if c.signs["label"] == 1 and c.signs["period"] >= 0]
    labels = [asked.held_by(cells.label) for cells in named]
    if any(label and not any(label <= part for part in parts) for label in labels):
        return []  # as "research and development" is one row
    each = (
        next((c for c, own in zip(named, labels, strict=True) if own and own <= part), None)
        for part in parts
    )
    chosen = list({cells.label: cells for cells in each if cells}.values())
    held = frozenset().union(*(c.held | asked.held_by(c.table.caption) for c in chosen))
    if len(chosen) < 2 or len(asked.held_by(topic) - held) > 1:
        return []
    return [_finding(asked, cells, "certain") for cells in chosen]


def _belongs(asked: Asked, cells: Cells, is_alone: bool) -> bool:
    hit, table, row = cells.hit, cells.table, cells.row
    text = " ".join([table.caption, row.group, *row.cells, *row.columns])
    around = f"{text} {table.section} {hit.name} {hit.title} {hit.subject or hit.text}"
    # Each of two rows may have one of two names.
    allowed = 0.99 * (" and " in asked.topic)
    is_astray = (hit.subject or not is_alone) and belonging.names_lacking(asked, around) > allowed
    # The 140 cm desk is not the 160 cm one, nor is a quarter the year.
    details = {
        t for t in asked.terms_of(grids.bare(asked.topic)) if t[0].isdigit() or t in _PART_OF_A_YEAR
    }
    named = (c for at, c in enumerate(row.cells) if at in cells.keys or not grids.is_figure(c))
    own = " ".join([table.caption, table.section, hit.title or "", row.group, *named, *row.columns])
    is_other = not allowed and details - asked.held_by(own)
    lacks = is_astray or is_other or belonging.codes_lacking(asked, around)
    return not (lacks or belonging.speaks_for_another(asked, hit, text))


def _weigh_labels(asked: Asked, found: Sequence[Cells]) -> None:
    """A word that many labels have, such as "total", says little about any."""
    bare = {cells.label: _essence(asked, cells.label) for cells in found}
    labels = {
        label: asked.terms_of(text) | _QUALIFIERS.intersection(words(text))
        for label, text in bare.items()
    }
    said = asked.said | _QUALIFIERS.intersection(words(asked.topic))
    counts = Counter(term for own in labels.values() for term in own)
    weight = {term: 1 if term in _QUALIFIERS else count**-0.5 for term, count in counts.items()}
    for cells in found:
        if own := labels[cells.label]:
            share = sum(weight[term] for term in own & said) / sum(weight[term] for term in own)
        else:
            share = bool(asked.years & periods.years(cells.label))
        asides = " ".join(
            each for each in grids.ASIDE.findall(cells.label) if not grids.scale(each)
        )
        cells.signs["aside"] = any(len(term) > 2 for term in asked.terms_of(asides) - said)
        cells.signs["literal"] = asked.terms_of(grids.bare(cells.label)) == asked.terms
        cells.signs["narrower"] = _is_narrower(asked, bare[cells.label], said)
        cells.signs |= {"label": round(share, 6), "exact": share * cells.signs["words"]}


def _essence(asked: Asked, label: str) -> str:
    """Total net sales are the sales."""
    every = grids.bare(label).split()
    rest = dropwhile(lambda word: word.lower() in _WHOLE and not asked.held_by(word), every)
    return " ".join(rest) or " ".join(every)


def _is_narrower(asked: Asked, label: str, said: frozenset[str]) -> bool:
    """Whether a word before those that were asked for makes it only a kind of that."""
    parts = (asked.terms_of(word) or _QUALIFIERS & {word} for word in words(label))
    return next(filter(None, parts), said).isdisjoint(said)


def _weigh_values(found: Sequence[Cells]) -> None:
    """The figure for the whole is repeated on other pages, and larger than those of its parts."""
    pages, sizes = defaultdict(set), defaultdict[object, dict[int, float]](dict)
    for cells in found:
        pages[cells.value].add((cells.hit.document_id, cells.row.source.page))
        peers = sizes[_peers(cells)]
        peers[id(cells.table)] = max(peers.get(id(cells.table), 0), _size(cells))
    for cells in found:
        # These choose among rows that fit, and must not make one fit.
        fits = cells.signs["label"] * cells.signs["words"] ** 0.5
        cells.signs["repeated"] = fits * math.log(len(pages[cells.value])) * (len(cells.value) > 2)
        peers = sizes[_peers(cells)]
        largest = max(
            (size for table, size in peers.items() if table != id(cells.table)), default=0
        )
        cells.signs["largest"] = fits * (_size(cells) >= largest)


def _peers(cells: Cells) -> object:
    """The same for all cells that fit the question in the same way."""
    year = max(periods.years(cells.column), default=0)
    return cells.hit.subject, year, cells.held, cells.signs["label"]


def _without_parts(found: Sequence[Cells]) -> Iterator[Cells]:
    """Beside a larger "Total sales", another table's "Sales" are those of a region or a product."""
    totals = [c for c in found if c.label.lower().startswith("total ") and c.signs["largest"]]
    fits = {_peers(cells): cells.signs["titled_words"] for cells in totals}
    for cells in found:
        if cells.signs["largest"] or cells.signs["titled_words"] > fits.get(_peers(cells), -1):
            yield cells


def _size(cells: Cells) -> float:
    found = re.search(r"\d[\d,]*", cells.row.cells[cells.picked[0]])
    return float(found[0].replace(",", "")) if found else 0


def _unbeaten(asked: Asked, found: Sequence[Cells]) -> Iterator[Cells]:
    """Leave out a row if another of its table has more of the question, or if it is out of date."""
    fits, latest = defaultdict(set), defaultdict[object, int](int)
    years = [max(periods.years(cells.column), default=0) for cells in found]
    for cells, year in zip(found, years, strict=True):
        fits[id(cells.table)].add((cells.held, cells.signs["label"]))
        latest[cells.hit.subject, cells.label] = max(latest[cells.hit.subject, cells.label], year)
    for cells, year in zip(found, years, strict=True):
        is_old = not asked.years and 0 < year < latest[cells.hit.subject, cells.label]
        others = fits[id(cells.table)]
        if not (
            is_old or any(held > cells.held and fit >= cells.signs["label"] for held, fit in others)
        ):
            yield cells


def _promise(cells: Cells) -> float:
    signs = cells.signs
    fit = signs["words"] + 0.5 * signs["titled_words"] + signs["label"]
    return fit + 0.3 * (signs["repeated"] + signs["rank"] - signs["other_column"])


def _with_alike(asked: Asked, cells: Cells, among: Sequence[Cells], kind: Kind) -> Finding:
    """Rows that the question cannot tell apart are a list, and one of them is no answer."""

    def kin(each: Cells) -> object:
        # A long sheet is found in several stretches.
        table = (each.hit.document_id, each.table.section, each.table.caption, each.table.header)
        return each.label, each.held, id(each.table) if each.hit.page else table

    own = kin(cells)
    rows = [c for c in among if c is cells or (kin(c) == own and c.row.cells != cells.row.cells)]
    if len(rows) < 2:
        return _finding(asked, cells, kind)
    first, *rest = (_finding(asked, _whole_row(each), kind) for each in rows[:_LISTED])
    is_cut = len(rows) > _LISTED or len({row.chunk_id for row in cells.table.rows}) > 2
    return replace(first, alike=rest, is_cut=is_cut)


def _whole_row(cells: Cells) -> Cells:
    """With the cells of words, which tell it from the others."""
    named = {at for at, cell in enumerate(cells.row.cells) if cell and not grids.is_figure(cell)}
    return replace(cells, picked=sorted({*cells.picked, *named} - {*cells.keys}))


def _finding(asked: Asked, cells: Cells, kind: Kind) -> Finding:
    source = cells.row.source
    boxes = [source.boxes[at] for at in cells.picked if at < len(source.boxes)]
    hit = replace(cells.hit, chunk_id=source.chunk_id, page=source.page, boxes=boxes)
    hit = replace(hit, section=cells.table.section, text="", lines=None)
    quote = "| " + " | ".join(cell.replace("|", "\\|") for cell in source.cells) + " |"
    # Where a group ends cannot always be told, so it is shown only where it matters.
    is_twice = sum(row.cells[0] == source.cells[0] for row in cells.table.rows) > 1
    shown = cell_text.shown(
        cells, is_twice or bool(asked.held_by(cells.row.group)) or " " not in cells.label
    )
    is_partial = len(asked.years) > 1 and len(cells.picked) > 1
    row = CitedRow(cells.table.header, source.cells, cells.picked)
    value = cells.row.cells[cells.picked[0]]
    return Finding(kind, hit, quote, shown, cells.signs, value, is_partial, row=row)
