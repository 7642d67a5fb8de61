"""Keyword and vector indexes. They are derived from the database, and can be rebuilt from it."""

from eagle_rag.config import Settings
from eagle_rag.index.protocol import LEVELS, Entry, Index, Match, Scores, Within

__all__ = ["LEVELS", "Entry", "Index", "Match", "Scores", "Within", "open_index"]


def open_index(settings: Settings, namespace: str) -> Index:
    if settings.index.url:
        from eagle_rag.index.milvus import MilvusIndex
        from eagle_rag.index.milvus_database import MilvusDatabase

        name = settings.index.database_of(namespace)
        return MilvusIndex(MilvusDatabase(settings.index, name))
    from eagle_rag.index.local import LocalIndex

    return LocalIndex(settings.home / "index" / namespace, settings.cores)
