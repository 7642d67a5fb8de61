"""What a path's names leave out, whether it was met in a walk, behind a link or in a browser."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from eagle_rag.ingest.sources import source_of
from eagle_rag.sources.folder.ignore_files import Reader, from_disk
from eagle_rag.sources.folder.ignoring import Rules

_CLUTTER = {"thumbs.db", "desktop.ini", "__pycache__", "__macosx", "node_modules"}
# What browsers, editors and copying programs call a file until it is whole.
_UNFINISHED = ("~", ".tmp", ".part", ".partial", ".crdownload", ".download", ".filepart", ".swp")

Reason = Literal[
    "ignored",
    "hidden",
    "unfinished",
    "empty",
    "linked_folder",
    "link_to_hidden",
    "dangling_link",
    "not_a_file",
    "robots",  # a site asks that it not be read
    "former_target",  # where the link that was named led before
]
KEPT_OUT = ("ignored", "link_to_hidden")  # the file is there, and may have a document from before


@dataclass(frozen=True, slots=True)
class LeftOut:
    """A file, or a whole folder, that was not taken. It is no failure."""

    source: str
    reason: Reason
    ignored_by: str | None = None  # the ignore file
    is_folder: bool = False
    document_ids: tuple[str, ...] = ()  # what an ingest leaves searchable from there


def is_clutter(name: str) -> bool:
    """Hidden files, Office's lock files and what systems leave in folders."""
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def by_name(path: str, name: str, is_folder: bool, rules: Rules) -> LeftOut | None:
    """For an entry of a folder that is taken, and in which `rules` hold."""
    source = source_of(path)
    if is_clutter(name):
        return LeftOut(source, "hidden", is_folder=is_folder)
    if file := rules.ignoring(source, is_folder):
        return LeftOut(source, "ignored", file.name, is_folder)
    if not is_folder and name.lower().endswith(_UNFINISHED):
        return LeftOut(source, "unfinished")
    return None


@dataclass(frozen=True, slots=True)
class Sieve:
    """Tells what a walk of `top` would do with a path, and lists no folder."""

    top: str
    rules: Rules  # those that hold in `top`
    read: Reader = from_disk
    separator: str = os.sep
    _inner: dict[str, Rules] = field(default_factory=dict)

    def left_out(self, names: Sequence[str], is_folder: bool = False) -> LeftOut | None:
        """The path that has these names below `top`, or a folder on its way, if it is left out."""
        path, rules = self.top.rstrip(self.separator), self.rules
        for depth, name in enumerate(names):
            if depth:
                if path not in self._inner:
                    self._inner[path] = rules.within(path, read=self.read)
                rules = self._inner[path]
            path += self.separator + name
            if left := by_name(path, name, is_folder or depth + 1 < len(names), rules):
                return left
        return None
