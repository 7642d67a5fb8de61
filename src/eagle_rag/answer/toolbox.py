"""Run a language model's calls of tools, and keep what they find as evidence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from eagle_rag.answer import prompt, surveying
from eagle_rag.answer.evidence import Evidence, Source
from eagle_rag.answer.support import Support
from eagle_rag.config.models import Llm
from eagle_rag.errors import BadRequest, EagleError, NotFound, Unavailable
from eagle_rag.models.protocols import Message, Tool, ToolCall
from eagle_rag.records import Degraded, Document, Hit, Notice, Step
from eagle_rag.tools import arguments, arithmetic, reading, tables
from eagle_rag.tools.library import Picture, Quotable, Row, lean

_TOOLS: dict[str, Callable[..., Any]] = {
    tool.__name__: tool
    for tool in (
        *(reading.search, reading.read, reading.outline, reading.list_documents),
        *(tables.tables, tables.query_tables, arithmetic.calculate),
        *(surveying.read_all, reading.page_image),
    )
}
# The caller chose the scope, so the model has no say in it.
_HIDDEN = ("library", "order", "status", *arguments.OF_THE_SCOPE)
_NOT_FOR_THE_MODEL = (
    "document_id",
    "names",
    "degraded",
    "pending",
    "total",
    "hits_left_out",
    "status",
)


@dataclass(slots=True)
class Toolbox:
    evidence: Evidence
    settings: Llm
    question: str
    take_notes: Callable[[Sequence[Source]], tuple[str, bool]]
    shown: list[str] = field(default_factory=list)  # all that is worth showing again
    images: list[Message] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    degraded: list[Degraded] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    room: int = field(init=False)
    parts: int = field(init=False)
    _called: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.room, self.parts = self.settings.context_chars, self.settings.parts

    def offered(self) -> list[Tool]:
        return [_described(name) for name in _TOOLS if name != "page_image" or self.settings.images]

    def show(self, hits: Sequence[Hit], room: int, widen: bool) -> tuple[str, list[Source], int]:
        """Also gives the new sources, and how many hits there was no room for."""
        sources, left_out = self.evidence.add(hits, min(room, self.room), widen)
        return self._kept(sources) + prompt.left_out(left_out), sources, left_out

    def attach(self, image: bytes, source: Source) -> None:
        from eagle_rag.models.pictures import data_url

        self.images += prompt.image(data_url(image), source)

    def run(self, call: ToolCall, room: int) -> str:
        """What the model is told. A fault of its own is told too, so that it can do better."""
        given: Row = {}
        try:
            given = _arguments(call)
            if (key := f"{call.name} {sorted(given.items())}") in self._called:
                raise BadRequest("You made this call before. Use its result, or try another.")
            self._called.add(key)
            text, gist = self._run(call.name, given, room)
        except EagleError as error:
            if isinstance(error, Unavailable):
                if error.part == "llm":
                    raise
                self.degraded.append(Degraded(error.part, error.reason))
            self.steps.append(Step(call.name[:50], given, str(error), failed=True))
            return prompt.result(f"Error: {error}")
        self.steps.append(Step(call.name, given, gist))
        return text

    def read_all(self, document: Document, section: str | None) -> tuple[str, str]:
        rooms = [self.settings.context_chars] * self.parts
        found = surveying.survey(
            self.evidence, document, section, max(self.room, 0), rooms, self._noting
        )
        self.notices.append(Notice("coverage", found.coverage))
        notes = found.notes and f"<result>\n{found.notes.replace('<', '&lt;')}\n</result>\n"
        self.room -= len(notes)
        self.shown.append(told := notes + prompt.result(found.coverage))
        return self._kept(found.sources) + told, found.coverage

    def _noting(self, sources: Sequence[Source]) -> tuple[str, bool]:
        self.parts -= 1
        return self.take_notes(sources)

    def _run(self, name: str, given: Row, room: int) -> tuple[str, str]:
        """The result, and its gist for the user."""
        library = self.evidence.library
        if name == "read_all":
            return self.read_all(library.document(given["document"]), given.get("section"))
        if name == "page_image" and len(self.images) >= 4 * self.settings.images:
            raise BadRequest("No more images can be shown.")
        # A search's hits are fitted once they are widened.
        library = replace(library, room=10**6 if name == "search" else room)
        result = _TOOLS[name](library, **given)
        if isinstance(result, Picture):
            return self._picture(result), "shown"
        if isinstance(result, Quotable):
            source = self.evidence.take([result.hit], result.hit.text, is_a_query=True)
            return self._kept([source]), result.hit.text.rpartition("\n\n")[2]
        if name == "calculate":
            return self._calculation(
                given["expression"], result["result"]
            ), f"{result['result']:,.12g}"
        self.degraded += result.get("degraded", ())
        quoted = [each.hit for each in result.pop("hits", None) or result.pop("passages", ())]
        rest = lean({key: value for key, value in result.items() if key not in _NOT_FOR_THE_MODEL})
        if name not in ("search", "read"):
            if "document" in given:
                library.note(library.document(given["document"]), to_json(rest).decode())
            self.room -= len(
                text := prompt.result(
                    to_json(rest).decode() if result["total"] else "There are none."
                )
            )
            return text, f"{result['total']:,} found"
        text, sources, _ = self.show(quoted, room, widen=name == "search")
        more = lean({key: rest.get(key) for key in ("next_offset", "notices", "error")})
        old = [
            s
            for s in self.evidence.sources
            if s not in sources and {h.chunk_id for h in s.hits} & {h.chunk_id for h in quoted}
        ]
        again = (
            f"The result also has {', '.join(f'S{s.number}' for s in old)}, shown before.\n"
            * bool(old)
        )
        told = prompt.result(to_json(more).decode()) if more else ""
        return (
            text + again if quoted else "Nothing was found.\n"
        ) + told, f"{len(quoted)} passages"

    def _picture(self, picture: Picture) -> str:
        """A figure that is read from it is checked against the page's text."""
        page = picture.page
        rows = (
            self.evidence.library.documents.stored(page.document_id, (page.page, page.page))
            if page.page
            else ()
        )
        source = self.evidence.take([page], "\n\n".join(row.text for row in rows))
        self.attach(picture.data, source)
        return f"It follows as [S{source.number}]."

    def _calculation(self, expression: str, value: float) -> str:
        text = f"{expression} = {value:.12g}"
        if not Support(self.evidence, self.question).has_operands(expression):
            return prompt.result(f"{text}. But not all of its figures stand in the sources.")
        self.evidence.results.append(value)
        self.shown.append(prompt.result(text))
        return self.shown[-1]

    def _kept(self, sources: Sequence[Source]) -> str:
        self.room -= sum(len(source.text) for source in sources)
        self.shown += (own := [source.shown() for source in sources])
        return "".join(f"{each}\n" for each in own)


def _arguments(call: ToolCall) -> Row:
    if call.name not in _TOOLS:
        raise NotFound(f"There is no such tool. Choose from: {', '.join(_TOOLS)}.")
    try:
        given = from_json(call.arguments)
        # Models give one name where a list is asked for, and null for what they leave out.
        if isinstance(given, dict):
            given = lean(
                {k: [v] if k == "documents" and isinstance(v, str) else v for k, v in given.items()}
            )
        return _model(call.name).model_validate(given).model_dump(exclude_unset=True)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise BadRequest("; ".join(faults)[:500]) from None
    except ValueError:
        raise BadRequest("The arguments are not JSON.") from None


@cache
def _model(name: str) -> type[BaseModel]:
    return arguments.model_of(_TOOLS[name], _HIDDEN)


@cache
def _described(name: str) -> Tool:
    """In the plain schema that every server takes, which is also the shortest."""

    def plain(field: Row) -> Row:
        field = {**next(iter(field.get("anyOf", ())), {}), **field}
        kept = {key: field[key] for key in ("type", "description") if key in field}
        return kept | ({"items": plain(field["items"])} if "items" in field else {})

    schema = _model(name).model_json_schema()
    properties = {key: plain(field) for key, field in schema["properties"].items()}
    parameters = {
        "type": "object",
        "properties": properties,
        "required": schema.get("required", []),
    }
    description = arguments.described(_TOOLS[name])
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }
