"""WebDAV, as Nextcloud and many others speak it: davs://USER@HOST/PATH."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import httpx
from lxml import etree

from eagle_rag.errors import Conflict
from eagle_rag.records import Fault
from eagle_rag.sources.folder.sieve import LeftOut
from eagle_rag.sources.kind import Context, Denied, Item, Missing, Passing, Source, Unread, parsed
from eagle_rag.sources.kinds.session import Session, moment_of
from eagle_rag.sources.web import guard

_WANTED = ("resourcetype", "getetag", "getcontentlength", "getlastmodified")
_ASKED = f'<propfind xmlns="DAV:"><prop><{"/><".join(_WANTED)}/></prop></propfind>'
_HEADERS = {"Depth": "1", "Content-Type": "application/xml"}  # many refuse a greater depth
_DEEPEST = 100  # folders, in case a link leads round in a circle


class Share(Source):
    def __init__(self, address: str, context: Context) -> None:
        parts = self._parts = parsed(address)
        self._path = unquote(parts.path).rstrip("/")
        super().__init__(
            f"{parts.scheme}://{parts.netloc}{self._path.replace('%', '%25')}", context
        )
        self._origin = f"http{'s' * (parts.scheme == 'davs')}://{parts.netloc.rpartition('@')[2]}"

    def items(self) -> Iterator[Item | Unread | LeftOut]:
        folders = [""]
        while folders:
            for entry in self.context.patiently(partial(self._list, folders.pop())):
                if not isinstance(entry, str):
                    yield entry
                elif left := self.context.left_out(entry):
                    yield left
                elif entry.count("/") > _DEEPEST:
                    yield Unread(entry.rstrip("/"), Fault("unreadable", "It lies too deep."))
                else:
                    folders.append(entry)

    def open(self, item: Item) -> Iterator[bytes]:
        with self._session.request("GET", self.link(item)) as reply:
            if why := self._refusal(reply, 200):
                raise OSError(why)
            yield from reply.iter_bytes()

    def link(self, item: Item) -> str:
        return self._origin + quote(f"{self._path}/{item.id}")

    def close(self) -> None:
        if "_session" in vars(self):
            self._session.close()

    @cached_property
    def _session(self) -> Session:
        parts, secret, settings = self._parts, self.context.secret, self.context.settings
        if secret and parts.scheme == "dav":
            guard.refuse_in_the_clear(parts.hostname or "", settings.urls.allow_private, "davs://")
        return Session(settings, (unquote(parts.username or ""), secret) if secret else None)

    def _list(self, folder: str) -> list[Item | Unread | str]:
        """A folder's files, and the ids of its folders."""
        url = self._origin + quote(f"{self._path}/{folder}")
        with self._session.request("PROPFIND", url, headers=_HEADERS, content=_ASKED) as reply:
            if reply.status_code == 404 and not folder:
                raise Missing(f"There is no folder {self.address}.")
            if (why := self._refusal(reply, 207)) and not folder:
                raise Conflict(f"{self.address} cannot be listed: {why}.")
            if why:
                return [
                    Unread(folder.rstrip("/"), Fault("unreadable", f"It cannot be listed: {why}."))
                ]
            parser = etree.XMLPullParser(["end"], tag="{DAV:}response", resolve_entities=False)
            entries = []
            try:
                for piece in reply.iter_bytes():
                    parser.feed(piece)
                    entries += [self._entry(element) for _, element in parser.read_events()]
                parser.close()
            except etree.XMLSyntaxError:
                raise Passing("its listing was cut short") from None
        if folder not in entries:  # a listing always has its own folder
            raise Conflict(f"{self.address}/{folder} is no WebDAV folder.")
        return [entry for entry in entries if entry != folder]

    def _entry(self, element: Any) -> Item | Unread | str:
        path = unquote(urlsplit(element.findtext("{DAV:}href", "")).path)
        if not f"{path}/".startswith(f"{self._path}/"):
            raise Conflict(f"The server lists its files under another path than {self.address}.")
        name = path[len(self._path) :].strip("/")
        found = (
            it for it in element.iter("{DAV:}propstat") if " 200" in it.findtext("{DAV:}status", "")
        )
        told = {it.tag: it for stat in found for it in stat.iterfind("{DAV:}prop/*")}
        kind, *rest = (told.get(f"{{DAV:}}{wanted}") for wanted in _WANTED)
        is_folder = kind is not None and kind.find("{DAV:}collection") is not None
        etag, size, date = (it.text or "" if it is not None else "" for it in rest)
        element.clear()
        if is_folder:
            return name and f"{name}/"
        if not (etag or date):
            return Unread(name, Fault("unreadable", "The server tells nothing of it."))
        # Apache's tag is weak during a file's first second.
        version = f"{etag.removeprefix('W/')} {size} {date}"
        return Item(name, version, int(size) if size.isdecimal() else None, moment_of(date))

    def _refusal(self, reply: httpx.Response, wanted: int) -> str | None:
        if reply.status_code == 401:
            raise Denied(f"{self.address} refused the login. Check its user and its secret.")
        if reply.status_code == wanted:
            return None
        moved = reply.headers.get("Location", "").partition("?")[0]
        said = f"the server answered {reply.status_code} {reply.reason_phrase}".strip()
        return said + f", and leads to {moved}" * bool(moved)
