"""Tell a client what to leave out of a folder on its own machine, before it uploads any file."""

from collections.abc import Mapping
from functools import cache

from eagle_rag.catalog.holdings import Holdings
from eagle_rag.errors import BadRequest
from eagle_rag.sources.folder.ignoring import Rules
from eagle_rag.sources.folder.sieve import LeftOut, Sieve
from eagle_rag.sources.gathering import with_documents, with_text


def left_out(
    held: Holdings,
    paths: Mapping[str, int | None],
    ignore_files: Mapping[str, bytes],
) -> list[LeftOut]:
    """`paths` has each file's size, and None for a folder. A path's first name was chosen."""

    def read(folder: str, name: str) -> tuple[str, bytes]:
        return f"{folder}/{name}", ignore_files.get(f"{folder}/{name}", b"")

    @cache
    def sieve(top: str) -> Sieve:
        return Sieve(top, Rules().within(top, read=read), read, "/")

    found: dict[str, LeftOut] = {}
    emptied = with_text(held, [path for path, size in paths.items() if size == 0])
    for path, size in paths.items():
        top, *names = path.split("/")
        try:
            left = sieve(top).left_out(names, is_folder=size is None)
        except OSError as error:
            raise BadRequest(f"{error.strerror}.") from None
        if left:
            found[left.source] = left
        elif names and size == 0 and path not in emptied:
            found[path] = LeftOut(path, "empty")
    return [*with_documents(held, [*found.values()], separator="/")]
