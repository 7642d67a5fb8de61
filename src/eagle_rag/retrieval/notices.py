"""Say why a search may not have found what was meant, where nothing failed."""

from collections.abc import Iterator, Sequence

from eagle_rag.access.rights import Access
from eagle_rag.catalog import bases, facets
from eagle_rag.catalog.scopes import Resolved
from eagle_rag.db import Database
from eagle_rag.records import Hit, Notice, Scope
from eagle_rag.retrieval import wording
from eagle_rag.retrieval.fusion import Findings
from eagle_rag.retrieval.ordering import phrases_held
from eagle_rag.retrieval.spotting import Spotter
from eagle_rag.retrieval.wording import Wording

_OLD_INDEX = (
    "The keyword index is from an older version, and finds less until it is written again. `serve` "
    "or `worker` does that by itself, and `eagle-rag kb rebuild` at once."
)


def of_empty_scope(db: Database, access: Access, scope: Scope, found: Resolved) -> Iterator[Notice]:
    kb_ids, every = [base.id for base in found.bases], bases.every(db, access)
    filled = bases.statuses(db, access, [base.id for base in every])
    if not filled.keys().isdisjoint(kb_ids):
        for key in facets.unknown_keys(db, found.unfiltered, scope.where or ()):
            yield Notice("unknown_field", f"No document has the metadata field {key!r}.")
    elif filled and scope.kb_names in (None, [bases.DEFAULT], (bases.DEFAULT,)):
        others = ", ".join([base.name for base in every if base.id in filled][:20])
        yield Notice("other_bases", f"The knowledge base default is empty. Name another: {others}.")


def of_tags(db: Database, scope: Scope, found: Resolved) -> Iterator[Notice]:
    """One tag that found documents is known. Among several, a misspelt one would go unseen."""
    if scope.tags is not None and (found.empty or len(scope.tags) > 1):
        for tag in facets.unknown_tags(db, found.unfiltered, scope.tags):
            yield Notice("unknown_tag", f"No document has the tag {tag!r}.")


def of_query(
    query: str, found: Findings, scope: Resolved, spotter: Spotter, hits: Sequence[Hit]
) -> Iterator[Notice]:
    if Wording.of(scope.bases).has_old_terms:
        yield Notice("old_index", _OLD_INDEX)
        return  # what it lacks, the documents may have
    if not ((keywords := found.keywords) and wording.tokens(query)):
        return
    near = (spotter.matched(hit) or spotter.has_a_part(hit) for hit in hits)
    if not (keywords.wide[0].scores or found.documents.names or any(near)):
        message = "No document in scope has a word of the query. Hits are only near in meaning."
        yield Notice("no_word_matched", message)
        return
    for phrase in wording.phrases(query):
        if not any(phrases_held([phrase], hit) for hit in hits):
            yield Notice("no_phrase_matched", f'No passage was found with "{phrase}".')
    unknown = [name.text for name in found.documents.naming.names if not name.mentioned]
    for code in keywords.unknown_codes:
        if not any(code in spotter.matched(hit) for hit in hits):  # as ISO 9001 for ISO9001
            unknown.append(code)
    for name in dict.fromkeys(unknown):
        yield Notice("unknown_name", f"No document in scope mentions {name}.")
