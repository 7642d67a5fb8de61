"""Building blocks for queries, and the few that SQLite and PostgreSQL spell differently."""

import json
from collections.abc import Iterable
from dataclasses import fields
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

T = TypeVar("T")
AnyRow = sa.Row[*tuple[Any, ...]]
AnySelect = sa.Select[*tuple[Any, ...]]
Condition = sa.ColumnElement[bool]
"""Which rows a call concerns. The owners of SQL make them, and others only pass them on."""


def columns(table: sa.Table, record: Any) -> list[sa.ColumnElement[Any]]:
    """The columns that a dataclass's fields name, in their order."""
    return [table.c[item.name] for item in fields(record)]


def from_row(record: type[T], row: AnyRow, **others: Any) -> T:
    """A dataclass whose fields come from the columns of the same names, or from `others`."""
    found = row._asdict() | others
    return record(**{item.name: found[item.name] for item in fields(record)})  # type: ignore[arg-type]


class now(FunctionElement[float]):
    """The database's clock, so that leases do not depend on the workers' clocks agreeing."""

    type = sa.Double()
    inherit_cache = True


@compiles(now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


class _Values(sa.types.UserDefinedType[list[Any]]):
    cache_ok = True

    def bind_processor(self, dialect: sa.Dialect) -> Any:
        return json.dumps if dialect.name == "sqlite" else None


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among)
def _among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"({column} IN (SELECT value FROM json_each({values})))"
    return f"({column} = ANY({values}))"


def among(column: sa.ColumnElement[Any], values: Iterable[int | str]) -> Condition:
    """`column IN values` with one parameter, as both databases limit their number."""
    return _Among(column, sa.literal(list(values), _Values()))


def among_given(column: sa.ColumnElement[Any], name: str) -> Condition:
    """As `among`, for a statement that is built once and given its list each time it runs."""
    return _Among(column, sa.bindparam(name, type_=_Values()))


def upsert(conn: sa.Connection, table: sa.Table) -> "sqlite.Insert | postgresql.Insert":
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    dialect = import_module(f"sqlalchemy.dialects.{conn.dialect.name}")  # each takes long to load
    return dialect.insert(table)  # type: ignore[no-any-return]
