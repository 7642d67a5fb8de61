"""Apply the rules of a folder, and the ignore files that it holds, to a remote listing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from eagle_rag.catalog.paths import prefix_of
from eagle_rag.errors import Conflict
from eagle_rag.sources.folder.ignore_files import GIT_FILE, OUR_FILE
from eagle_rag.sources.folder.ignoring import IgnoreFile, Rules, our_file
from eagle_rag.sources.folder.sieve import LeftOut, Sieve
from eagle_rag.sources.kind import Item, Source, Unread
from eagle_rag.validation import storable

Remembered = Mapping[str, Sequence[str]]
"""By id, an ignore file's version, and its bytes as Latin-1."""

_LARGEST = 1 << 20  # bytes of an ignore file


class Sifter:
    """It works by the ignore files of the last run, as this listing may name them last."""

    def __init__(self, address: str, patterns: Sequence[str], remembered: Remembered) -> None:
        self._address, self._patterns, self.files = address, patterns, remembered
        self._met: dict[str, Item] = {}
        self._sieve = self._new_sieve()

    def read(self, folder: str, name: str) -> tuple[str, bytes]:
        path = prefix_of(folder) + name
        _, text = self.files.get(path.removeprefix(prefix_of(self._address)), ("", ""))
        return path, text.encode("latin-1")

    def own_rules(self) -> IgnoreFile:
        return our_file(self._address, self._patterns, self.read)

    def left_out(self, item_id: str) -> LeftOut | None:
        return self._left_out(item_id, item_id.endswith("/"))

    def sift(self, entries: Iterable[Item | Unread | LeftOut]) -> Iterator[Item | Unread | LeftOut]:
        self._met = {}
        for entry in entries:
            if isinstance(entry, LeftOut):
                yield entry
                continue
            if not entry.id.isprintable():  # as a name that the database cannot store
                entry = entry._replace(id=storable(entry.id))
            left = self._left_out(entry.id, isinstance(entry, Unread) or entry.id.endswith("/"))
            is_rules = left and left.source.endswith((f"/{OUR_FILE}", f"/{GIT_FILE}"))
            if left and is_rules and isinstance(entry, Item) and not left.is_folder:
                self._met[entry.id] = entry
            yield left or entry

    def catch_up(self, source: Source, is_complete: bool) -> bool:
        """Read the ignore files that have changed. If any has, list the source again."""
        files = {} if is_complete else dict(self.files)
        for name, item in self._met.items():
            known = self.files.get(name)
            is_same = known and known[0] == item.version
            files[name] = known if known and is_same else [item.version, _text(source, item)]
        if files == self.files:
            return False
        self.files = files
        self._sieve = self._new_sieve()
        return True

    def _left_out(self, item_id: str, is_folder: bool = False) -> LeftOut | None:
        try:
            return (
                self._sieve.left_out(item_id.rstrip("/").split("/"), is_folder) if item_id else None
            )
        except OSError as error:
            raise Conflict(f"{error.strerror}. Nothing was changed.") from None

    def _new_sieve(self) -> Sieve:
        try:
            rules = Rules().within(self._address, self._patterns, self.read)
        except OSError as error:
            raise Conflict(f"{error.strerror}. Nothing was changed.") from None
        return Sieve(self._address, rules, self.read, "/")


def _text(source: Source, item: Item) -> str:
    def read() -> bytes:
        data = b""
        for piece in source.open(item):
            if len(data := data + piece) > _LARGEST:
                raise OSError("it is too large")
        return data

    try:
        return source.context.patiently(read).decode("latin-1")
    except OSError as error:  # to pass over it would take in what it keeps out
        raise Conflict(f"{item.id} cannot be read ({error}). Nothing was changed.") from None
