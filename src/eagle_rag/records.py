"""The frozen records that pass between parts and reach callers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, Generic, Literal, NamedTuple, TypeVar

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the page as it is shown."""

Lines = tuple[int, int]
"""The first and the last line, in a source file."""

Kind = Literal["text", "table", "code", "picture"]
Status = Literal["queued", "searchable", "ready", "partial", "failed"]
Mode = Literal["auto", "text", "visual", "hybrid"]
Order = Literal["relevance", "newest"]
Wait = Literal["none", "searchable", "complete"]
Routing = Literal["auto", "text", "visual", "both"]


class Part(NamedTuple):
    """One of the blocks in a passage's text. An empty line stands between two."""

    role: Literal["text", "heading", "code", "table"]
    length: int
    level: int = 0  # of a heading
    gap: str | None = None  # if its block began in the passage before: the space that was cut


@dataclass(frozen=True, slots=True)
class TablePiece:
    """The rows of one table that a passage holds. Only a table on a page has boxes."""

    caption: str  # its title, unit and period, a line each
    header: tuple[str, ...]  # a name for each column; empty if it has none
    rows: tuple[tuple[str, ...], ...]
    continues: bool = False  # the table of the piece before, which may be on the page before
    header_box: Box | None = None  # None too where the header is that of an earlier page
    row_boxes: tuple[Box, ...] = ()
    column_boxes: tuple[Box, ...] = ()

    def box(self, row: int, column: int) -> Box | None:
        """Give where a cell lies: a box for each row and column is far less to store."""
        if not self.row_boxes:
            return None
        across, down = self.row_boxes[row], self.column_boxes[column]
        left, top = map(max, across[:2], down[:2])
        right, bottom = map(min, across[2:], down[2:])
        return left, top, right, bottom


@dataclass(frozen=True, slots=True)
class Passage:
    """The text of a chunk, and where it stands. A table's text is Markdown rows under a header."""

    text: str
    page: int | None = None
    section: str = ""  # the heading path, joined by " > "
    boxes: tuple[Box, ...] = ()
    kind: Kind = "text"
    lines: Lines | None = None
    parts: tuple[Part, ...] = field(default=(), compare=False)
    tables: tuple[TablePiece, ...] = field(default=(), compare=False)
    defines: tuple[str, ...] = field(default=(), compare=False)  # names, in a source file


@dataclass(frozen=True, slots=True)
class ChunkRow:
    """A passage as it is stored."""

    key: int  # see chunk_keys
    page: int | None
    section: str
    text: str
    kind: Kind
    boxes: Sequence[Box]
    digest: str  # of what is embedded
    collection: str | None = None  # a plugin's collection that also holds it
    lines: Lines | None = None
    layout: str | None = None  # the passage's parts, tables and definitions, as JSON


def under_heading(section: str, text: str) -> str:
    """What an encoder reads: a text says more with its nearest heading."""
    heading = section.rpartition(" > ")[2]
    return text if heading in text else f"{heading}\n{text}"


@dataclass(frozen=True, slots=True)
class Heading:
    """One line of a document's outline."""

    title: str
    level: int
    page: int | None = None
    summary: str = ""  # where the parser writes one
    section_id: str = ""


@dataclass(frozen=True, slots=True)
class Problem:
    """A page, or a part such as an attachment, that could not be read."""

    reason: str
    page: int | None = None
    part: str | None = None


@dataclass(frozen=True, slots=True)
class Survey:
    """What a file is, found from its bytes."""

    format: str
    media_type: str
    pages: int | None = None
    renders: bool = False  # whether its pages can be shown as pictures


@dataclass(frozen=True, slots=True)
class About:
    """What a document's own text says of it."""

    title: str | None = None
    names: Sequence[str] = ()  # of whom or what it is about, the usual one first
    period: int | None = None  # a year


@dataclass(frozen=True, slots=True)
class Reading:
    """What one slice of a file holds."""

    passages: Sequence[Passage] = ()
    outline: Sequence[Heading] = ()
    scans: Sequence[int] = ()  # pages that show words which their text layer lacks
    problems: Sequence[Problem] = ()
    title: str | None = None
    pages_read: int = 0  # since the start of the file
    keywords: Sequence[str] = ()
    wait: float = 0  # seconds before the next slice is worth asking for
    resume: Mapping[str, Any] | None = None  # JSON that leads to the next slice; None at the end


@dataclass(frozen=True, slots=True)
class Scope:
    """Which documents a call covers.

    Fields combine by AND, and the values of one field by OR. None does not restrict; an empty
    list matches nothing. `where` maps a metadata key, or `date`, to a value, a list of values,
    or a range such as `{"gte": 2020, "lt": 2024}`.
    """

    kb_names: Sequence[str] | None = None
    document_ids: Sequence[str] | None = None
    tags: Sequence[str] | None = None
    source_prefix: str | None = None
    where: Mapping[str, Any] | None = None
    sources: Sequence[str] | None = None
    formats: Sequence[str] | None = None  # a document's format, or the ending of its name


@dataclass(frozen=True, slots=True)
class Hit:
    """A chunk that a search found."""

    document_id: str
    name: str
    source: str
    page: int | None
    section: str
    text: str
    score: float  # orders the hits of one search; it does not compare across searches
    boxes: Sequence[Box] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    kind: Kind = "text"
    kb_name: str = "default"
    chunk_id: str = ""
    similarity: float | None = None  # cosine to the query, where the chunk has a vector
    lines: Lines | None = None
    matched: Sequence[str] = ()  # the query's words that it has, in some form
    date: str | None = None  # these five are its document's
    title: str | None = None
    subject: str | None = None
    period: int | None = None
    url: str | None = None  # where the document lives, if a browser can open that


@dataclass(frozen=True, slots=True)
class Degraded:
    """A part that did not contribute to a reply, and why."""

    part: str
    reason: str


@dataclass(frozen=True, slots=True)
class Notice:
    """Why a reply may not be what was meant, though nothing failed."""

    code: str  # as docs/search.md lists them
    message: str


@dataclass(frozen=True, slots=True)
class Name:
    """A name in a query."""

    text: str
    document_ids: Sequence[str]  # of the documents about it, those of the asked period first
    mentioned: bool = True  # anywhere in the scope


@dataclass(frozen=True, slots=True)
class Results:
    hits: Sequence[Hit]
    degraded: Sequence[Degraded] = ()
    pending: int = 0  # documents in scope that are still in work
    notices: Sequence[Notice] = ()
    names: Sequence[Name] = ()


@dataclass(frozen=True, slots=True)
class CitedRow:
    """The row of a table that a figure was taken from."""

    header: Sequence[str]  # empty if the table has none
    cells: Sequence[str]
    picked: Sequence[int]  # the places of the cells that answer


@dataclass(frozen=True, slots=True)
class Citation:
    """The source of the `[number]` in an answer."""

    number: int
    label: str  # the file's name, with as much of its path as tells it apart
    quote: str
    document_id: str
    name: str
    source: str
    page: int | None
    section: str
    boxes: Sequence[Box] = ()
    chunk_id: str = ""
    lines: Lines | None = None  # of the quote
    url: str | None = None
    row: CitedRow | None = None


@dataclass(frozen=True, slots=True)
class Step:
    """One use of a tool, on the way to an answer."""

    tool: str
    arguments: Mapping[str, Any]
    result: str  # in a line
    failed: bool = False


@dataclass(frozen=True, slots=True)
class Spent:
    """What an answer cost. Tokens are 0 where the model's server does not count them."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Answer:
    answer: str
    citations: Sequence[Citation]
    degraded: Sequence[Degraded] = ()
    pending: int = 0
    generated: bool = False  # written by an LLM, not quoted
    notices: Sequence[Notice] = ()
    closest: Sequence[Hit] = ()  # where there is no answer: passages to look at, not sources
    unsupported: Sequence[str] = ()  # sentences with a figure that their sources do not have
    steps: Sequence[Step] = ()
    usage: Spent | None = None  # of the language model
    turn: int | None = None  # its number in the conversation that the call named


@dataclass(frozen=True, slots=True)
class Turn:
    """An earlier message of a conversation."""

    role: Literal["user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Fault:
    code: str
    message: str


@dataclass(frozen=True, slots=True)
class Submission:
    """Bytes, or a URL, with what the caller says of them. None keeps what a document has."""

    name: str
    source: str | None = None  # without one, the bytes' hash
    open: Callable[[], IO[bytes]] | None = None
    url: str | None = None
    tags: Sequence[str] | None = None
    metadata: Mapping[str, Any] | None = None
    date: str | None = None
    stamp: str | None = None  # a file's size and times, by which an unchanged one is known
    size: int | None = None
    sync_root: str | None = None
    fault: Fault | None = None  # why it cannot be taken; its receipt says so
    readers: Sequence[str] | None = None  # ["everyone"] takes a document's readers away
    link: str | None = None  # where a browser finds it, if not at its `url` or `source`
    file_name: str | None = None  # tells a parser the format, if `name` does not


@dataclass(frozen=True, slots=True)
class Receipt:
    """What became of one file, URL or string. One that was refused at once has no ids."""

    name: str
    source: str
    document_id: str | None
    job_id: str | None
    status: Status
    dedup_hit: bool = False
    error: Fault | None = None
    kb_name: str = "default"
    waiting_for: str | None = None  # the outage that holds it up


@dataclass(frozen=True, slots=True)
class Served:
    """The earlier version of a document that is searched, read and downloaded."""

    sha256: str
    size: int
    format: str
    pages: int | None
    renders: bool
    chunks: int
    ocr_pages: Sequence[int]


@dataclass(frozen=True, slots=True)
class Document:
    """A source, and the state of the newest bytes that came from it."""

    document_id: str
    name: str
    source: str
    kb_name: str
    status: Status
    error: Fault | None
    serving_previous: bool  # an earlier version answers searches, as the newest cannot yet
    job_id: str
    tags: Sequence[str]
    metadata: Mapping[str, Any]
    date: str
    title: str | None
    format: str | None
    media_type: str | None
    size: int
    sha256: str | None
    pages: int | None
    renders: bool
    chunks: int
    ocr_pages: Sequence[int]
    problems: Sequence[Problem]
    collections_used: Sequence[str]
    created_at: float
    updated_at: float
    reader: str | None = None  # what read it: a version of our own reader, Knowhere or a plugin
    subject: str | None = None  # whom or what it is about
    period: int | None = None  # the year that it is about
    readers: Sequence[str] | None = None  # None if all who may read its knowledge base
    url: str | None = None  # where it lives, if a browser can open that
    previous: Served | None = None  # while `serving_previous`
    is_synced: bool = False  # a sync gives it its name, and brings it back if it is deleted


@dataclass(frozen=True, slots=True)
class Chunk:
    chunk_id: str
    text: str
    page: int | None
    section: str
    boxes: Sequence[Box]
    kind: Kind
    lines: Lines | None = None


@dataclass(frozen=True, slots=True)
class TableRow:
    cells: Sequence[str]
    page: int | None
    boxes: Sequence[Box]  # one for each cell, in a table on a page
    chunk_id: str


@dataclass(frozen=True, slots=True)
class Table:
    """A whole table, over however many chunks and pages."""

    caption: str  # its title, unit and period, a line each
    section: str
    page: int | None  # where it begins
    header: Sequence[str]  # empty if it has none
    rows: Sequence[TableRow]  # those that were asked for
    total_rows: int


T = TypeVar("T")


@dataclass(frozen=True)
class Listing(Generic[T]):
    """A part of a list, and the length of the whole."""

    items: Sequence[T]
    total: int
