"""Decide what .eagleignore and .gitignore files keep out."""

import errno
import json
import os
import sys
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from eagle_rag.catalog.paths import prefix_of
from eagle_rag.ingest.sources import source_of
from eagle_rag.sources.folder.ignore_files import EXCLUDE, GIT_FILE, OUR_FILE, Reader, from_disk
from eagle_rag.sources.folder.patterns import Patterns, as_git, widely, with_plain_brackets

_CASELESS = sys.platform in ("darwin", "win32")  # where git sets core.ignoreCase

_Spelling = Callable[[str], str]


@dataclass(frozen=True)
class IgnoreFile:
    name: str  # what a report calls it
    folder: str  # where its patterns start, with a closing separator
    lines: tuple[str, ...]
    ours: bool
    utf8: bool = True

    def verdict(self, source: str, is_folder: bool) -> bool | None:
        """True if any reading ignores the path, and False if all take it in by a `!` line."""
        path = self._relative(source)
        distinct = {(patterns, spell(path)) for patterns, spell in self._readings}
        verdicts = {patterns.verdict(spelled, is_folder) for patterns, spelled in distinct}
        return True if True in verdicts else None if None in verdicts else False

    def ever_ignores(self, source: str, is_folder: bool) -> bool:
        """Whether a line ignores the path, even if a later one takes it back."""
        path = self._relative(source)
        return any(found.ever_ignore(spell(path), is_folder) for found, spell in self._readings)

    def ignores_as_written(self, source: str) -> bool:
        """Whether the last line that fits a file ignores it, with no text decoded or composed."""
        patterns, spell = self._readings[0]
        return self.utf8 and bool(patterns.verdict(spell(self._relative(source)), False))

    def sparing(self, folder: str) -> Self:
        """Without the lines that ignore this folder."""
        kept = (x for x in self.lines if not replace(self, lines=(x,)).verdict(folder, True))
        return replace(self, lines=tuple(kept))

    @cached_property
    def _readings(self) -> list[tuple[Patterns, _Spelling]]:
        """Each only adds to what is ignored: `e*` fits a decomposed é, and `é*` a composed one."""
        ways: list[tuple[Callable[[tuple[str, ...]], Patterns], _Spelling]]
        ways = [(as_git, str), (as_git, _folded if _CASELESS else _composed)]
        if self.ours:
            ways = [(widely, str.lower), (widely, _folded), (as_git, _folded)]
            if any("[" in line for line in self.lines):
                ways.append((with_plain_brackets, _folded))
        return [(read(tuple(map(spell, self.lines))), spell) for read, spell in ways]

    def _relative(self, source: str) -> str:
        return source[len(self.folder) :].replace(os.sep, "/")


@dataclass(frozen=True, slots=True)
class Rules:
    """The ignore files that hold in a folder, the outermost first."""

    files: tuple[IgnoreFile, ...] = ()

    def within(
        self, folder: str, patterns: Sequence[str] = (), read: Reader = from_disk
    ) -> "Rules":
        """Add a folder's own files. Raises OSError if one cannot be read."""
        found = (
            _gits(folder, *read(folder, EXCLUDE)),
            _gits(folder, *read(folder, GIT_FILE)),
            our_file(folder, patterns, read),
        )
        return Rules((*self.files, *(file for file in found if file.lines)))

    def ignoring(self, source: str, is_folder: bool) -> IgnoreFile | None:
        """The file that keeps a path out. No other file takes back what one of ours ignores."""
        overruled = False
        for file in self.files:
            if file.ours and (verdict := file.verdict(source, is_folder)) is not None:
                if verdict:
                    return file
                # After `*`, `!*.yaml` only narrows that line. It does not ask for git's secrets.
                overruled = overruled or not file.ever_ignores(source, is_folder)
        for file in () if overruled else reversed(self.files):
            if not file.ours and (verdict := file.verdict(source, is_folder)) is not None:
                return file if verdict else None
        return None


def repository_of(root: Path) -> Path:
    """The top of the git repository that a folder lies in, or else the folder itself."""
    return next((up for up in (root, *root.parents) if os.path.lexists(up / ".git")), root)


def rules_above(root: Path) -> Rules:
    """What the folders above say, up to the repository's top. They cannot ignore `root` itself."""
    chain, rules = [root, *root.parents], Rules()
    for inner in reversed(chain[: chain.index(repository_of(root))]):
        rules, source = rules.within(str(inner.parent)), source_of(inner)
        if rules.ignoring(source, True):
            rules = Rules(tuple(file.sparing(source) for file in rules.files))
    return rules


def our_file(folder: str, patterns: Sequence[str] = (), read: Reader = from_disk) -> IgnoreFile:
    """A folder's .eagleignore, with a caller's patterns as its last lines."""
    path, data = read(folder, OUR_FILE)
    (text, utf8), start = _decoded(path, data), prefix_of(source_of(folder))
    names = [path] * bool(text) + ["--ignore"] * bool(patterns)
    lines = (line.strip().replace("\\", "/") for line in (*text.splitlines(), *patterns))
    return IgnoreFile(" or ".join(names), start, _patterns(*lines), True, utf8)


def _gits(folder: str, path: str, data: bytes) -> IgnoreFile:
    lines = _decoded(path, data)[0].split("\n")
    return IgnoreFile(path, prefix_of(source_of(folder)), _patterns(*lines), False)


def _patterns(*lines: str) -> tuple[str, ...]:
    return tuple(line for line in lines if line and not line.startswith("#"))


def _decoded(path: str, data: bytes) -> tuple[str, bool]:
    """The text, and whether it was UTF-8."""
    encoding = json.detect_encoding(data)  # UTF-8, -16 or -32, with a byte order mark or without
    text = data.decode(encoding, "replace").replace("\r\n", "\n")
    if any("\0" in line or "\ufffd" in line for line in _patterns(*text.splitlines())):
        raise OSError(errno.EILSEQ, f"{path} must be saved as UTF-8 or UTF-16")
    return text, encoding.startswith("utf-8")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _folded(text: str) -> str:
    return _composed(text.lower())
