"""What a synced folder holds now."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from eagle_rag.errors import BadRequest, Conflict, Forbidden
from eagle_rag.ingest import sources
from eagle_rag.ingest.sources import Submission
from eagle_rag.records import Fault

IGNORE_FILE = ".eagleignore"
# What browsers, editors and copying programs call a file until it is whole.
_UNFINISHED = ("~", ".tmp", ".part", ".partial", ".crdownload", ".download", ".filepart", ".swp")
_REMEDY = "To remove its documents, sync with --allow-empty."


@dataclass(frozen=True, slots=True)
class Scan:
    files: dict[str, Submission] = field(default_factory=dict)  # by source
    ignored: set[str] = field(default_factory=set)
    skipped: dict[str, Fault] = field(default_factory=dict)  # their documents stay as they are

    def has_files_under(self, folder: str) -> bool:
        prefix = prefix_of(folder)
        return any(source.startswith(prefix) for source in (*self.files, *self.ignored))


def prefix_of(folder: str) -> str:
    return folder.rstrip(os.sep) + os.sep


@dataclass(frozen=True, slots=True)
class Folder:
    root: Path
    home: Path
    ignore: Sequence[str]
    check_link: Callable[[str], object] | None  # raises Forbidden for one that must not be read

    @property
    def name(self) -> str:
        return sources.source_of(self.root)

    def scan(self, expected: Collection[str]) -> Scan:
        """`expected` names the folders, this one too, that are unmounted if they hold nothing."""
        if self.root.is_relative_to(self.home):
            raise BadRequest(f"{self.name} holds Eagle-RAG's own data.")
        missing = not os.path.lexists(self.root)
        found = Scan() if missing else self._walk()
        if fault := found.skipped.get(self.name):
            raise Conflict(f"{self.name}: {fault.message} Nothing was changed.")
        for folder in expected:
            if found.has_files_under(folder):
                continue
            if folder == self.name:
                state = f"is {'missing' if missing else 'empty'}, as an unmounted share would be"
                raise Conflict(f"{folder} {state}, so nothing was changed. {_REMEDY}")
            if folder.startswith(prefix_of(self.name)):
                fault = Fault("unmounted", f"It is empty, as an unmounted share is. {_REMEDY}")
                found.skipped.setdefault(folder, fault)
        return found

    def mounts(self, found: Scan) -> list[str]:
        """The folders inside on which another file system is, or lately was, mounted."""
        parents = {Path(parent) for parent in {s.rpartition(os.sep)[0] for s in found.files}}
        above = {str(up) for parent in parents for up in (parent, *parent.parents)}
        mounted = {up for up in above if len(up) > len(self.name) and os.path.ismount(up)}
        return sorted(mounted | {s for s, why in found.skipped.items() if why.code == "unmounted"})

    def _walk(self) -> Scan:
        found, patterns, start = Scan(), self._patterns(), len(prefix_of(self.name))
        for item in sources.walk(str(self.root), str(self.home)):
            source = item.source or ""
            if source[start:].lower().endswith(_UNFINISHED):
                continue
            if patterns and _matches(source[start:], patterns):
                found.ignored.add(source)
            elif fault := self._fault(item, source):
                found.skipped[source] = fault
            else:
                found.files[source] = item
        return found

    def _fault(self, item: Submission, source: str) -> Fault | None:
        try:
            if item.stamp is None and item.open:
                item.open().close()  # raises what kept it from being listed
            if self.check_link:
                self.check_link(source)
        except OSError as error:
            return Fault("unreadable", f"It cannot be read: {error.strerror or error}.")
        except Forbidden as error:
            return Fault(error.code, str(error))
        return None

    def _patterns(self) -> list[str]:
        try:
            listed = (self.root / IGNORE_FILE).read_text("utf-8-sig", "replace").splitlines()
        except (FileNotFoundError, NotADirectoryError):
            listed = []
        except OSError as error:  # going on would take in what the file keeps out
            reason = f"{self.name} or its {IGNORE_FILE} cannot be read: {error.strerror}."
            raise Conflict(f"{reason} Nothing was changed.") from None
        lines = [line.strip().replace("\\", "/").lower() for line in (*listed, *self.ignore)]
        return [line.rstrip("/") for line in lines if line and not line.startswith("#")]


def _matches(path: str, patterns: Sequence[str]) -> bool:
    """As in .gitignore: the last pattern that fits decides, and `!` takes a file back in."""
    names = path.lower().replace(os.sep, "/").split("/")
    paths = ["/".join(names[: end + 1]) for end in range(len(names))]
    for pattern in reversed(patterns) if path else ():
        plain = pattern.removeprefix("!")
        anchored = plain.removeprefix("./").lstrip("/")
        forms: Mapping[str, Sequence[str]] = {plain: names}
        if "/" in plain:  # it starts at the folder's top, and `**/` may stand for no folder
            forms = {anchored: paths, anchored.replace("**/", ""): paths}
        if any(fnmatchcase(text, form) for form, texts in forms.items() for text in texts):
            return plain == pattern
    return False
