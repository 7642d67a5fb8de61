"""Tags, metadata and dates: check them, store them, and filter documents by them."""

import datetime
import json
import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from eagle_rag.db import Condition, Reader
from eagle_rag.db.schema import contents, documents, facets
from eagle_rag.db.sql import among
from eagle_rag.errors import BadRequest
from eagle_rag.records import Scope
from eagle_rag.validation import listed, plain

TAG, DATE = "", "date"
_RANGES = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_TAGS, _WORD, _VALUE, _METADATA, _TESTS = 100, 100, 1000, 32_000, 50


def checked_tags(tags: Sequence[str]) -> list[str]:
    if len(listed(tags, "tags")) > _TAGS:
        raise BadRequest(f"A document may have at most {_TAGS} tags.")
    return sorted({plain(tag, "A tag", _WORD).strip() for tag in tags})


def checked_metadata(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Dates become text, and anything else that JSON lacks is refused."""
    try:
        text = json.dumps(dict(metadata), allow_nan=False, ensure_ascii=False, default=_iso)
    except (TypeError, ValueError, RecursionError):
        raise BadRequest("Metadata must be a JSON object.") from None
    if text.count("{") + text.count("[") > 200:
        raise BadRequest("Metadata may hold at most 200 lists and objects.")
    checked: dict[str, Any] = json.loads(plain(text, "Metadata", _METADATA))
    for key in checked:
        plain(key, "A metadata key", _WORD)
    if DATE in checked:
        _day(checked[DATE])
    return checked


def date_of(metadata: Mapping[str, Any], otherwise: str) -> str:
    return _day(metadata[DATE]) if DATE in metadata else otherwise


def store(conn: sa.Connection, changed: Sequence[Mapping[str, Any]]) -> None:
    """Write the facets of these `documents` rows."""
    if changed:
        conn.execute(facets.delete().where(among(facets.c.document_id, (d["id"] for d in changed))))
        rows = [
            {"document_id": document["id"], "key": key, "text": text, "number": _number(text)}
            for document in changed
            for key, text in set(_pairs(document))
        ]
        conn.execute(facets.insert(), rows)


def conditions(scope: Scope, of_a_few: bool = False, joined: bool = False) -> list[Condition]:
    """Tests on `documents` for all of a scope but its knowledge bases.

    `of_a_few` suits a query that has few documents to test, and so need not list all that pass.
    `joined` is quicker for many, but gives only those that serve, and may repeat one.
    """

    def has(key: str, test: Condition) -> Condition:
        nonlocal joined
        if joined:
            joined = False  # a second would multiply the rows
            # For the test of `content_id`, SQLite takes the index that spares it the rows.
            serves = (facets.c.document_id == documents.c.id) & (documents.c.content_id > 0)
            return serves & (facets.c.key == key) & test
        passing = sa.select(facets.c.document_id).where(facets.c.key == key, test).correlate(None)
        if of_a_few:
            own = passing.where(facets.c.document_id == documents.c.id)
            return own.correlate(documents).exists()
        return documents.c.id.in_(passing)

    found = []
    if scope.document_ids is not None:
        found.append(among(documents.c.id, listed(scope.document_ids, "document_ids")))
    if scope.sources is not None:
        found.append(among(documents.c.source, listed(scope.sources, "sources")))
    if scope.tags is not None:
        found.append(has(TAG, among(facets.c.text, listed(scope.tags, "tags"))))
    if scope.formats is not None:
        found.append(_has_format(listed(scope.formats, "formats")))
    if prefix := scope.source_prefix:
        found += [documents.c.source >= prefix, documents.c.source < prefix + "\U0010ffff"]
    if len(scope.where or {}) > _TESTS:
        raise BadRequest(f"`where` may have at most {_TESTS} keys.")
    for key, wanted in (scope.where or {}).items():
        found.append(has(plain(key, "A key in `where`", _WORD), _test(key, wanted)))
    return found


def unknown_keys(db: Reader, of: Condition, wanted: Iterable[str]) -> list[str]:
    """The metadata keys that none of these documents has."""
    query = sa.select(facets.c.key).join(documents).where(of).limit(1)
    return [
        key for key in wanted if key != DATE and not db.scalar(query.where(facets.c.key == key))
    ]


def unknown_tags(db: Reader, of: Condition, wanted: Iterable[str]) -> list[str]:
    tagged = sa.select(facets.c.key).join(documents).where(of, facets.c.key == TAG).limit(1)
    some = list(wanted)[:_TESTS]
    return [tag for tag in some if db.scalar(tagged.where(facets.c.text == tag)) is None]


def _has_format(formats: Sequence[str]) -> Condition:
    if len(formats) > _TESTS:
        raise BadRequest(f"A scope may have at most {_TESTS} formats.")
    wanted = [plain(each, "A format", _WORD).strip().lstrip(".").lower() for each in formats]
    own = contents.alias()
    shown = own.c.id == sa.func.coalesce(documents.c.content_id, documents.c.latest_id)
    found = sa.exists().where(shown, among(own.c.survey["format"].as_string(), wanted))
    # `upper` knows only ASCII, which is enough here, and on SQLite our `lower` is far slower.
    endings = (f".{each}".encode(errors="replace").upper().decode() for each in wanted)
    name = sa.func.upper(documents.c.name, type_=sa.Text)
    return sa.or_(*(name.endswith(ending, autoescape=True) for ending in endings), found)


def _pairs(document: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield from ((TAG, tag) for tag in document["tags"])
    for key, value in {**document["metadata"], DATE: document["date"]}.items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str | int | float):
                text = _text(item)
                if len(text.encode()) <= _VALUE and "\0" not in text:
                    yield key, text


def _test(key: str, wanted: Any) -> Condition:
    spell = _day if key == DATE else _text
    if not isinstance(wanted, Mapping):
        values = wanted if isinstance(wanted, list | tuple | set) else [wanted]
        return among(facets.c.text, [spell(value) for value in values])
    if not wanted or set(wanted) - set(_RANGES):
        raise BadRequest(f"The range for {key!r} takes gt, gte, lt and lte.")
    tests = []
    for name, bound in wanted.items():
        number = _number(spell(bound))
        sides = (facets.c.text, spell(bound)) if number is None else (facets.c.number, number)
        tests.append(_RANGES[name](*sides))
    return sa.and_(*tests)


def _text(value: Any) -> str:
    """Spell a value so that 2024, 2024.0 and "2024" are equal."""
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if not isinstance(value, str | int | float):
        raise BadRequest("`where` compares text, numbers, true and false.")
    return value if isinstance(value, str) else json.dumps(value)


def _number(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None


def _day(value: Any) -> str:
    try:
        return datetime.datetime.fromisoformat(_text(value)).date().isoformat()
    except ValueError:
        raise BadRequest(f"Write the date {value!r} as YYYY-MM-DD.") from None


def _iso(value: object) -> str:
    if isinstance(value, datetime.date):
        return value.isoformat()
    raise TypeError
