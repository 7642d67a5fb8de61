"""A kind of source: the rows of a table `tickets` in an SQLite file, as tickets:///PATH."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from eagle_rag.plugins import hookimpl
from eagle_rag.sources.kind import Context, Item, Missing, Passing, Source


class Tickets(Source):
    def __init__(self, address: str, context: Context) -> None:
        context.require_operator("the server's files")
        super().__init__(address, context)
        self._file = Path(self.address.removeprefix("tickets://"))

    def items(self) -> Iterator[Item]:
        for key, title, revision in self._rows("SELECT key, title, revision FROM tickets"):
            yield Item(f"{key}.md", str(revision), name=title, handle=key)

    def open(self, item: Item) -> Iterator[bytes]:
        rows = list(self._rows("SELECT body FROM tickets WHERE key = ?", item.handle))
        if not rows:
            raise FileNotFoundError("it was deleted meanwhile")
        yield rows[0][0].encode()

    def _rows(self, query: str, *values: str) -> Iterator[Any]:
        if not self._file.is_file():
            raise Missing(f"There is no file {self._file}.")
        try:
            with closing(sqlite3.connect(f"{self._file.as_uri()}?mode=ro", 1, uri=True)) as db:
                yield from db.execute(query, values)
        except sqlite3.OperationalError as error:  # such as a lock, which is worth waiting for
            raise Passing(str(error)) from None


@hookimpl
def source_kinds() -> dict[str, type[Source]]:
    return {"tickets": Tickets}
