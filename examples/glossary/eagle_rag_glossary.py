"""An Eagle-RAG plugin: a team's abbreviations, and a collection of its own for tables."""

import re
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from eagle_rag import EagleRAG, Scope
from eagle_rag.plugins import Encoder, Manifest, Options, Plan, hookimpl
from eagle_rag.records import Passage

TABLES = "glossary_tables"
ASKS_FOR_A_FIGURE = re.compile(r"\d|\b(how (many|much)|price|cost|rate|total|table)s?\b", re.I)


@hookimpl
def manifest() -> Manifest:
    return Manifest("glossary", "Abbreviations and tables.", [TABLES])


@hookimpl
def check_options(options: Options) -> None:
    terms = options.get("terms")
    if not isinstance(terms, dict) or {*map(type, [*terms, *terms.values()])} - {str}:
        raise ValueError("plugins.options.glossary.terms must map abbreviations to their meanings")


@hookimpl
def query_assemble(query: str, options: Options) -> str:
    for short, meaning in options["terms"].items():
        # Two letters must match in case as well, or every "it" would be IT.
        flags = re.IGNORECASE if len(short) > 2 else re.NOFLAG
        if re.search(rf"(?<!\w){re.escape(short)}s?(?!\w)", query, flags):
            query += f" {meaning}"
    return query


@hookimpl
def classify(passage: Passage) -> str | None:
    return TABLES if passage.kind == "table" else None


@hookimpl
def retrieval_plans(query: str) -> list[Plan]:
    return [Plan(TABLES)] if ASKS_FOR_A_FIGURE.search(query) else []


class Trigrams:
    """Compares spelling, so that the part number XK4471 finds XK-4471-B."""

    identity = "trigrams-1024"

    def encode(self, texts: Sequence[str]) -> Any:
        vectors = np.zeros((len(texts), 1024))
        for vector, text in zip(vectors, texts, strict=True):
            for word in re.findall(r"\w+", text.lower().replace("-", "")):
                for start in range(len(word) - 2):
                    vector[zlib.crc32(word[start : start + 3].encode()) % 1024] = 1
        return vectors


@hookimpl
def encoders() -> dict[str, Encoder]:
    return {"trigrams": Trigrams()}


@hookimpl
def mcp_tools(options: Options) -> list[Callable[..., Any]]:
    meanings = {short.casefold(): meaning for short, meaning in options["terms"].items()}

    def define(rag: EagleRAG, term: str, kb_name: str = "default") -> dict[str, Any]:
        """Give the meaning of one of the team's abbreviations, and the passages nearest to it."""
        meaning = meanings.get(term.strip().casefold())
        hits = rag.search(meaning, top_k=3, scope=Scope([kb_name])).hits if meaning else []
        passages = [{"name": hit.name, "page": hit.page, "text": hit.text} for hit in hits]
        return {"term": term, "meaning": meaning, "passages": passages}

    return [define]
