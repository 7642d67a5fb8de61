"""What can be submitted: a text, a URL or a file."""

import datetime
import io
import os
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from eagle_rag.catalog.names import name_of_url
from eagle_rag.errors import BadRequest
from eagle_rag.records import Fault, Submission

_LONGEST_NAME, _LONGEST_PATH = 1000, 2000  # bytes, as `submit` allows


def from_text(text: str, source: str | None = None, name: str | None = None) -> Submission:
    data = text.encode(errors="replace")
    return Submission(name or (source or "text")[-200:], source, partial(io.BytesIO, data))


def from_url(url: str, source: str | None = None) -> Submission:
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise BadRequest("A URL must start with http:// or https://, and name a host.")
    if "@" in parts.netloc:
        raise BadRequest("A URL must not hold a password, as every citation would show it.")
    if not parts.fragment.startswith(("/", "!")):  # those choose a page of a scripted site
        url = url.partition("#")[0]
    return Submission(name_of_url(url), source or url, url=url)


def from_file(path: str, status: os.stat_result) -> Submission:
    source = source_of(path)
    return Submission(
        name=name_of(source),
        source=source,
        open=partial(io.FileIO, path),
        date=day_of(status.st_mtime),
        stamp=f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}",
        size=status.st_size,
        fault=path_fault(source),
    )


def refused(path: str, fault: Fault) -> Submission:
    """A file or folder that cannot be taken. It gets a failed receipt, and the rest go on."""
    return Submission(name_of(source_of(path)), source_of(path), fault=fault)


def path_fault(source: str) -> Fault | None:
    if len(source.encode()) <= _LONGEST_PATH:
        return None
    return Fault("long_path", f"Its path has over {_LONGEST_PATH:,} bytes. Move or rename it.")


def name_of(source: str, separator: str = os.sep) -> str:
    """A file system allows names that a document may not have."""
    name = source.rpartition(separator)[2]
    if len(name.encode()) > _LONGEST_NAME:
        name = name[-200:]
    return name if name.strip() else f'"{name}"'


def day_of(moment: float) -> str | None:
    try:
        return datetime.date.fromtimestamp(max(moment, 0)).isoformat()
    except (OverflowError, OSError, ValueError):  # after the year 9999
        return None


def source_of(path: str | Path) -> str:
    """A path as text, even if the file system's bytes are not."""
    return os.fsencode(path).decode(errors="backslashreplace")


def is_url(place: object) -> bool:
    return isinstance(place, str) and place.lower().startswith(("http://", "https://"))
