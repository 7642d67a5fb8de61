"""Check the embedded keyword files against the CRCs in their footers, which tantivy never reads.

A file ends with a JSON footer, that footer's length and a magic number, of four bytes each.
"""

import json
import mmap
import zlib
from pathlib import Path

from eagle_rag.index.protocol import LEVELS


def are_sound(folder: Path) -> bool:
    """Only committed segments count: the others may be half written."""
    try:
        return all(
            _is_sound(path)
            for level in LEVELS
            for meta in (folder / level).glob("meta.json")
            for segment in json.loads(meta.read_bytes())["segments"]
            for path in meta.parent.glob(f"{segment['segment_id'].replace('-', '')}.*")
            if path.suffix != ".del"  # a commit in flight writes these beside older segments
        )
    except (ValueError, KeyError, TypeError):
        return False


def _is_sound(path: Path) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            length = int.from_bytes(data[-8:-4], "little")
            footer = json.loads(data[-8 - min(length, 1000) : -8])
            with memoryview(data)[: -8 - length] as body:
                return bool(zlib.crc32(body) == footer["crc"])
    except FileNotFoundError:  # merged away meanwhile
        return True
