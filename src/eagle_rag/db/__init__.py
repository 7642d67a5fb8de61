"""SQLite and PostgreSQL, behind the same code."""

from eagle_rag.db.engine import Database, after_commit
from eagle_rag.db.sql import AnyRow, AnySelect, among, among_given, now, upsert

__all__ = [
    "AnyRow",
    "AnySelect",
    "Database",
    "after_commit",
    "among",
    "among_given",
    "now",
    "upsert",
]
