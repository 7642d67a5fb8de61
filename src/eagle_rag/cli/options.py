"""Options that several commands share, and the service that they open."""

import datetime
import functools
import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from eagle_rag.cli.output import note
from eagle_rag.records import Scope

if TYPE_CHECKING:
    from eagle_rag.service import EagleRAG

Command = Callable[..., Any]
_TEST = re.compile(r"\s*([^<>=]+?)\s*(>=|<=|=|>|<)\s*(.*?)\s*", re.DOTALL)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_RANGES = {">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
one_kb = click.option("--kb", default="default", metavar="NAME", help="The knowledge base.")
readers = click.option(
    "--reader",
    "readers",
    multiple=True,
    metavar="WHO",
    callback=lambda *given: given[2] or None,
    help="Who may read, as group:hr or user:ID; repeatable. `everyone` takes readers away.",
)


def tell_of_strangers(rag: "EagleRAG", given: Sequence[str] | None) -> None:
    from eagle_rag.access import readers

    named = given and readers.stored(readers.checked(given))
    for name, meant in rag.people.strangers(named).items() if named else ():
        note(f"No key or person is {name} so far." + f" Did you mean {meant}?" * bool(meant))


def seconds(text: str) -> float:
    if not (
        found := re.fullmatch(
            r"(?i)\s*(\d+(?:\.\d+)?)\s*([smhdw])(?:ec|in|our|ay|eek)?(?:ond|ute)?s?\s*", text
        )
    ):
        raise ValueError("write a length of time, as 15m, 12h or 90d.")
    return float(found[1]) * _SECONDS[found[2].lower()]


def past(text: str) -> float:
    return _moment(text, -1)


def end_of(text: str) -> float:
    """A date alone takes in that day."""
    return past(text) + 86_400 * bool(re.fullmatch(r"\s*\d{4}-\d\d-\d\d\s*", text))


def future(text: str) -> float:
    return _moment(text, 1)


def _moment(text: str, direction: int) -> float:
    with suppress(ValueError):
        return time.time() + direction * seconds(text)
    with suppress(ValueError):
        return datetime.datetime.fromisoformat(text.strip()).timestamp()
    raise ValueError("write a length of time, as 12h or 90d, or a date, as 2027-06-30.")


def service() -> "EagleRAG":
    """Open the service until the command ends."""
    from eagle_rag.config import load
    from eagle_rag.monitoring import logs
    from eagle_rag.service import EagleRAG

    context = click.get_current_context()
    if opened := context.find_object(EagleRAG):
        return opened
    # A command's only search also waits for its models to load, or to be fetched.
    patient: dict[str, Any] = {}
    if context.command.name in ("ask", "search"):
        given = load()
        if "timeout" not in given.search.model_fields_set:
            patient["search"] = {"timeout": 60}
        if "wait" not in given.reader.model_fields_set:
            patient["reader"] = {"wait": 24 * 3600}
    rag = context.obj = EagleRAG(**patient)
    tell_of_overlooked_settings()
    context.with_resource(logs.recording(rag.settings))
    return context.with_resource(rag)


def tell_of_overlooked_settings() -> None:
    from eagle_rag.config import misspelt, overlooked

    for name, meant in misspelt().items():
        note(f"{name} sets nothing. Did you mean {meant}?")
    if names := overlooked():
        note(
            f"Not read: {' and '.join(names)} in this folder. If you trust it, set "
            "EAGLE_RAG_CONFIG_DIR to this folder."
        )


def paged(command: Command) -> Command:
    limit = click.option("--limit", type=click.IntRange(1), default=100, show_default=True)
    return limit(click.option("--offset", type=click.IntRange(0), default=0)(command))


def scoped(command: Command) -> Command:
    """Turn --kb, --tag, --under, --format and --where into the argument `scope`."""

    @click.option("--kb", multiple=True, metavar="NAME", help="Only this knowledge base.")
    @click.option("--tag", multiple=True, metavar="TAG", help="Only documents with such a tag.")
    @click.option("--under", metavar="PATH", help="Only documents from this folder, file or URL.")
    @click.option("--format", "formats", multiple=True, metavar="FORMAT", help="Such as pdf.")
    @click.option(
        "--where",
        multiple=True,
        metavar="TEST",
        help="Only documents whose metadata passes, as team=legal or 'date>=2024-01-01'.",
    )
    @functools.wraps(command)
    def with_scope(
        kb: tuple[str, ...],
        tag: tuple[str, ...],
        under: str | None,
        formats: tuple[str, ...],
        where: tuple[str, ...],
        **rest: Any,
    ) -> Any:
        scope = Scope(kb or None, tags=tag or None, where=_where(where), formats=formats or None)
        return command(scope=scope if under is None else _under(scope, under), **rest)

    return with_scope


def _under(scope: Scope, place: str) -> Scope:
    from eagle_rag.ingest.sources import is_url, source_of

    if is_url(place):
        return replace(scope, source_prefix=place)
    path = Path(place).expanduser().resolve()
    if path.is_file():
        return replace(scope, sources=[source_of(path)])
    # With the separator, `--under reports` leaves out `reports-old`.
    return replace(scope, source_prefix=source_of(path).rstrip(os.sep) + os.sep)


def _where(tests: tuple[str, ...]) -> dict[str, Any] | None:
    where: dict[str, Any] = {}
    for test in tests:
        found = _TEST.fullmatch(test)
        if not found:
            raise click.BadParameter(f"{test!r} is not like key=value or key>=value.")
        key, sign, value = found.groups()
        wanted = where.setdefault(key, [] if sign == "=" else {})
        if isinstance(wanted, list) != (sign == "="):
            raise click.BadParameter(f"give {key!r} either values or a range, not both.")
        if sign == "=":
            wanted.append(value)
        else:
            wanted[_RANGES[sign]] = value
    return where or None
