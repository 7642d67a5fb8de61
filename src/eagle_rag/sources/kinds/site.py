"""A web site under a path, by its sitemaps and its links: https://HOST/PATH/.

A page that is stored is asked for only if it has changed. If it has not, its stored copy gives the
links, so an unchanged site sends no page twice.
"""

import hashlib
import json
import mimetypes
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import ClassVar

import httpx

from eagle_rag.catalog.names import name_of_url
from eagle_rag.errors import BadRequest, Conflict, Fatal, NotFound
from eagle_rag.records import Fault
from eagle_rag.sources.folder.sieve import LeftOut
from eagle_rag.sources.kind import (
    NO_SECRETS,
    Context,
    Denied,
    GaveUp,
    Item,
    Missing,
    Source,
    Unread,
    parsed,
)
from eagle_rag.sources.kinds import outline
from eagle_rag.sources.kinds.outline import Outline
from eagle_rag.sources.kinds.session import moment_of
from eagle_rag.sources.kinds.visitor import Reply, Visitor
from eagle_rag.sources.web import download

_NO_DOCUMENTS: tuple[str, ...] = (
    "image/",
    "audio/",
    "video/",
    "font/",
    "text/css",
    "text/javascript",
)
_NO_DOCUMENTS += tuple(
    f"application/{it}" for it in ("javascript", "zip", "gzip", "x-tar", "rss", "atom")
)
_SITEMAPS, _FAILURES_IN_A_ROW = 1000, 4
_GONE = (404, 410)


class Site(Source):
    parallel, is_crawled = 1, True
    options: ClassVar = {
        "delay": "Seconds between requests: 0.5, or what robots.txt asks for",
        "max_pages": "Addresses that are asked for: 10,000",
        "links": "`false` to go by the sitemaps alone",
        "user": "Goes with the secret, for a site with a basic login",
    }

    def __init__(self, address: str, context: Context) -> None:
        if parsed(address).username:
            raise BadRequest("Give a site's user as the option `user`. For WebDAV, write dav://.")
        if not (start := outline.normal(address)):
            raise BadRequest(NO_SECRETS if "@" in address else "This address is not valid.")
        url = httpx.URL(start)
        path = PurePosixPath(url.raw_path.decode().partition("?")[0])
        is_a_file = not url.path.endswith("/") and bool(re.search(r"\.[a-zA-Z]{2,5}$", url.path))
        self._origin = f"{url.scheme}://{url.netloc.decode()}"
        super().__init__(self._origin + str(path.parent if is_a_file else path), context)
        self.place = start
        self._queue: deque[str] = deque()
        self._met: set[str] = set()
        self._digests: set[str] = set()
        self._listed: set[str] = set()
        self._aliases: dict[str, str] = {}  # by address, the id of the page that each stands for
        self._visitor: Visitor | None = None
        self._follows_links = context.options.get("links", "").lower() != "false"
        self._stored = context.stored_ids()

    def items(self) -> Iterator[Item | Unread | LeftOut]:
        self._visitor = visitor = Visitor(self._origin, self._number("delay", 0.5), self.context)
        if not visitor.may_fetch(self.place):
            raise Conflict(f"The site's robots.txt asks that {self.place} not be read.")
        yield from self._seed(visitor)
        most, failures = int(self._number("max_pages", 10_000)), 0
        for _ in range(most):
            if not (self._queue or self._queue_unlinked() or self._queue_orphans()):
                return
            url = self._queue.popleft()
            item_id = self._id_of(url) or ""
            left = None if visitor.may_fetch(url) else LeftOut(url, "robots")
            try:
                if found := left or self._visit(visitor, url, item_id):
                    yield found
                failures = 0
            except (GaveUp, Fatal) as error:
                failures += isinstance(error, GaveUp)
                if url == self.place or failures >= _FAILURES_IN_A_ROW:
                    raise
                fault = Fault(error.code, f"It cannot be read: {str(error).rstrip('.')}.")
                is_known = not isinstance(error, Fatal) or self.context.copy_of(item_id)
                yield Unread(item_id, fault) if is_known else Item(item_id, "", handle=fault)
        if self._queue:
            more = f"The site has over {most:,} addresses. Raise the option max_pages."
            yield Unread(self._id_of(self._queue[0]) or "", Fault("too_large", more))

    def open(self, item: Item) -> Iterator[bytes]:
        if isinstance(item.handle, Fault):
            raise OSError(item.handle.message.removeprefix("It cannot be read: "))
        if item.handle is None:  # it is unchanged, but is to get other labels
            copy = self.context.copy_of(item.id)
            yield from copy.read() if copy else ()
            return
        with Path(item.handle).open("rb") as file:
            yield from iter(lambda: file.read(1 << 20), b"")
        Path(item.handle).unlink()

    def link(self, item: Item) -> str:
        return f"{self.address}/{item.id}"

    def close(self) -> None:
        if self._visitor:
            self._visitor.close()

    def _seed(self, visitor: Visitor) -> Iterator[Unread]:
        is_map = self.place.endswith((".xml", ".xml.gz"))
        self._add([] if is_map else [self.place])
        usual = [f"{place}/sitemap.xml" for place in (self._origin, self.address)]
        named = (
            [self.place]
            if is_map
            else list(filter(None, map(outline.normal, visitor.robots.sitemaps)))
        )
        named = [url for url in named if url.startswith(f"{self._origin}/")]
        maps = list(dict.fromkeys(named + usual * (not is_map)))
        for url in maps:  # it grows meanwhile
            pages, inner = outline.of_sitemap(visitor.small_file(url)) or (None, [])
            if pages is None and url == self.place:
                raise Missing(f"There is no sitemap at {url}.")
            if pages is None and url not in usual:
                yield Unread(PurePosixPath(url).name, Fault("unreadable", f"{url} is no sitemap."))
            maps += [it for it in inner if it not in maps and it.startswith(self._origin)][
                : _SITEMAPS - len(maps)
            ]
            self._add(pages or ())
        if is_map and not self._queue:
            raise Conflict(
                f"{self.place} names no page under {self.address}/. Check its host name."
            )

    def _visit(self, visitor: Visitor, url: str, item_id: str) -> Item | LeftOut | None:
        copy = self.context.copy_of(item_id)
        before = _version_of(copy.version) if copy else None
        given = zip(("If-None-Match", "If-Modified-Since"), before or (), strict=False)
        reply, stored = visitor.get(url, {name: value for name, value in given if value}), None
        if reply.status == 304 and copy and before:
            try:
                stored = b"".join(copy.read()) if before[3].endswith(".html") else b""
            except NotFound:
                reply = visitor.get(url)
        if stored is not None and before:
            item, page = (
                Item(item_id, json.dumps(before), file_name=before[3]),
                outline.of_page(stored, url),
            )
        elif reply.file:
            item, page = self._read(visitor, url, item_id, reply, reply.file)
        else:
            self._no_page(url, reply, is_stored=bool(copy))
            return None
        if self._follows_links:
            self._add(page.links)
        digest = _version_of(item.version)[2]
        is_alias = page.canonical and self._id_of(page.canonical) not in (None, item_id)
        if is_alias and page.canonical and url not in self._aliases:
            self._add([page.canonical])
            self._aliases[url] = self._id_of(page.canonical) or ""
        else:
            is_alias = False
        left = self.context.left_out(item_id) or (
            None if page.may_index else LeftOut(url, "robots")
        )
        is_wanted = not (left or is_alias or digest in self._digests or _is_no_document(reply))
        if reply.file and not (is_wanted and (not before or item.version != json.dumps(before))):
            reply.file.unlink()
            item = item._replace(handle=None)
        if not is_wanted:
            return left
        self._digests.add(digest)
        self._listed.add(item_id)
        return item._replace(
            name=page.title or name_of_url(url), modified=moment_of(_version_of(item.version)[1])
        )

    def _read(
        self, visitor: Visitor, url: str, item_id: str, reply: Reply, file: Path
    ) -> tuple[Item, Outline]:
        headers, page = reply.headers, Outline()
        name = download.file_name(name_of_url(url), headers)
        if name.lower().endswith((".html", ".htm")):
            got = download.Download(url, visitor.is_private, headers.get("Content-Type", ""), name)
            self.context.pages.rendered(got, file, self.context.halt)
            name, page = "page.html", outline.of_page(file.read_bytes()[: outline.LARGEST], url)
        if "noindex" in headers.get("X-Robots-Tag", "").lower():
            page = replace(page, may_index=False)
        with file.open("rb") as opened:
            digest = hashlib.file_digest(opened, "sha256").hexdigest()[:32]
        told = [headers.get(header, "") for header in ("ETag", "Last-Modified")]
        version = json.dumps([*(it * it.isascii() for it in told), digest, name])
        return Item(item_id, version, file.stat().st_size, None, None, str(file), name), page

    def _no_page(self, url: str, reply: Reply, is_stored: bool) -> None:
        """Only a page that is gone, or has moved within the site, loses its document."""
        if reply.leads_to and self._id_of(reply.leads_to) is not None:
            return self._add([reply.leads_to])
        said = (
            f"it leads to {reply.leads_to.partition('?')[0]}"
            if reply.leads_to
            else f"it answered {reply.status}"
        )
        if url.rstrip("/") == self.place.rstrip("/"):
            if reply.status in _GONE:
                raise Missing(f"There is no page {url}.")
            refusal = Denied if reply.status in (401, 403) else Conflict
            raise refusal(f"{url} cannot be read, as {said}. Nothing was changed.")
        if is_stored and reply.status not in (*_GONE, 301, 308):  # as when a login has expired
            raise Fatal("unreadable", said)

    def _queue_unlinked(self) -> bool:
        """A stored page that nothing led to may still be there: the way to it may be what broke."""
        if self._follows_links:
            self._add(f"{self.address}/{id}" for id in self._stored if id not in self._listed)
        return bool(self._queue)

    def _queue_orphans(self) -> bool:
        """Visit again one of the pages whose canonical page gave no document, to stand for it."""
        for url, item_id in self._aliases.items():
            if item_id not in self._listed:
                self._listed.add(item_id)
                self._queue.append(url)
                return True
        return False

    def _add(self, urls: Iterable[str]) -> None:
        for url in urls:
            item_id = self._id_of(url)
            if (
                item_id is None
                or url in self._met
                or (_type_of(url) or "").startswith(_NO_DOCUMENTS)
            ):
                continue
            self._met.add(url)
            self._queue.append(url)

    def _id_of(self, url: str) -> str | None:
        """None if it lies outside."""
        is_within = f"{url}/".startswith(f"{self.address}/")
        return url[len(self.address) + 1 :] if is_within else None

    def _number(self, option: str, usual: float) -> float:
        with suppress(ValueError):
            if 0 <= (number := float(self.context.options.get(option, usual))) < 1e9:
                return number
        raise BadRequest(f"The option {option} must be a number.")


def _version_of(text: str) -> list[str]:
    """A page's ETag, its date, the digest of its bytes, and a name that tells its format."""
    with suppress(ValueError):
        found: list[str] = json.JSONDecoder().raw_decode(text)[0]
        return found
    return []


def _type_of(url: str) -> str | None:
    return mimetypes.guess_type(url.partition("?")[0].rpartition("/")[2])[0]


def _is_no_document(reply: Reply) -> bool:
    return str(reply.headers.get("Content-Type", "")).lower().startswith(_NO_DOCUMENTS)
