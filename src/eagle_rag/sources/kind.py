"""What a kind of source must do: list its items, and open one. The engine does the rest."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar
from urllib.parse import SplitResult, urlsplit

from eagle_rag.config import Settings
from eagle_rag.errors import BadRequest, Conflict, EagleError, Forbidden
from eagle_rag.records import Fault, Submission
from eagle_rag.sources.folder.sieve import LeftOut
from eagle_rag.tasks.state import Interrupted

if TYPE_CHECKING:
    from eagle_rag.sources.web.pages import WebPages

T = TypeVar("T")
NO_SECRETS = (
    "An address must hold no password or token, as every citation would show it. Use "
    "--secret-env, --secret-file or --ask-secret (`secret` in Python and HTTP)."
)


class Item(NamedTuple):
    id: str  # its path below the source's address, with `/`
    version: str  # any text that changes when its bytes may have
    size: int | None = None
    modified: float | None = None  # Unix seconds
    name: str | None = None  # if not the end of its id
    handle: Any = None  # whatever `open` needs, if `pickle` can store it
    file_name: str | None = None  # tells the format, if its id does not


class Unread(NamedTuple):
    """An item, or a folder, that could not be listed. The listing is then incomplete."""

    id: str
    fault: Fault


class Missing(Conflict):
    """The source's root is not there."""


class Denied(Conflict):
    """The login was refused. Trying again could lock the account."""

    code = "denied"


class Passing(EagleError):
    """A reset, a server error or a rate limit. `ConnectionError` and `TimeoutError` count too."""

    code = "unreachable"

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


PASSING = (Passing, ConnectionError, TimeoutError)


class Copy(NamedTuple):
    """What is stored of an item."""

    version: str
    read: Callable[[], Iterable[bytes]]


@dataclass(frozen=True)
class Context:
    """What a source is given for one run."""

    settings: Settings
    options: Mapping[str, str]
    secret: str | None = field(repr=False)
    is_operator: bool  # only then may it use the server's own credentials, files or programs
    scratch: Callable[[], Path]  # a folder that lasts for the run
    copy_of: Callable[[str], Copy | None]
    stored_ids: Callable[[], Iterator[str]]  # of the items that have documents
    left_out: Callable[[str], LeftOut | None]  # for an id, which ends in `/` if it is a folder's
    pages: "WebPages"
    halt: threading.Event
    check: Callable[[], None]  # call it now and then: it raises if the run is to stop

    def require_operator(self, what: str) -> None:
        if not self.is_operator:
            raise Forbidden(f"Only an admin of all knowledge bases may use {what}.")

    def sleep(self, seconds: float) -> None:
        self.check()
        if self.halt.wait(seconds):
            raise Interrupted

    def patiently(self, call: Callable[[], T]) -> T:
        """Wait out what passes, for `sources.patience` seconds beyond what the server asks for."""
        limits, pause, asked_for = self.settings.sources, 0.25, 0.0
        deadline = None
        while True:
            try:
                return call()
            except PASSING as error:
                deadline = deadline or time.monotonic() + limits.patience
                asked = getattr(error, "retry_after", None) or 0
                asked_for, deadline = asked_for + asked, deadline + asked
                wait, pause = max(asked, pause), min(2 * pause, 15)
                if asked_for > limits.longest_pause or time.monotonic() + wait > deadline:
                    raise GaveUp(str(error) or "It did not answer in time.") from None
                self.sleep(wait)


class GaveUp(EagleError):
    """What seemed passing has lasted."""

    code = Passing.code


class Source(ABC):
    """Making one checks its address and calls no server. Raise BadRequest for a wrong one."""

    options: ClassVar[Mapping[str, str]] = {}  # those that it takes, each with what it is for
    parallel: ClassVar[int] = 4  # threads that may call `open` at once
    # For one that must download to list. Its items are then stored as they come, and it is not
    # listed again to confirm a removal.
    is_crawled: ClassVar[bool] = False

    def __init__(self, address: str, context: Context) -> None:
        self.address, self.context = address.rstrip("/"), context  # its documents lie below it
        self.place = self.address  # what is saved, to make it again

    @abstractmethod
    def items(self) -> Iterable[Item | Unread | LeftOut]:
        """Everything, in any order. Raise rather than end early: what is absent gets deleted."""

    @abstractmethod
    def open(self, item: Item) -> Iterable[bytes]:
        """Its bytes. Raise OSError if only this item cannot be read."""

    def link(self, item: Item) -> str | None:
        """Where a browser finds it."""
        return None

    def described(self, item: Item, file: Path) -> Item:
        """With the name or date that only its bytes tell."""
        return item

    def revision(self) -> str | None:
        """Any text that changes with any item, if that is cheaper to get than a listing."""
        return None

    def close(self) -> None:  # noqa: B027 (most have nothing to close)
        pass

    # The rest is for a folder on disk.

    def at_hand(self, item: Item) -> Submission | None:
        """An item that needs no download."""
        return None

    def is_blank(self, item: Item) -> bool:
        return item.size == 0

    def changed_at(self, item: Item) -> float:
        """When it was last written, if a writer may still be at it."""
        return 0


def parsed(address: str) -> SplitResult:
    """The parts of a URL that has a host, and no password."""
    try:
        parts = urlsplit(address)
        _ = parts.port
    except ValueError:
        raise BadRequest("This address is not valid. Is its port a number?") from None
    if parts.password is not None:
        raise BadRequest(NO_SECRETS)
    if not parts.hostname or parts.hostname.startswith("-"):
        raise BadRequest("This address names no host.")
    return parts
