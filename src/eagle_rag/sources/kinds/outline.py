"""What a crawler needs of a page or a sitemap."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlencode, urljoin

import httpx
from lxml import etree

from eagle_rag.parsing import text

LARGEST = 50 << 20  # bytes, as the sitemap protocol allows
_TRACKING = re.compile(r"(?i)utm_.*|fbclid|gclid|mc_[ce]id|(php|j)?sess(ion)?_?id")


@dataclass(frozen=True, slots=True)
class Outline:
    title: str | None = None
    canonical: str | None = None
    links: Sequence[str] = ()
    may_index: bool = True


def normal(url: str) -> str | None:
    """One spelling for a page's address, with no fragment and no tracking."""
    with suppress(httpx.InvalidURL, ValueError):
        found = httpx.URL(url.strip())
        pairs = parse_qsl(found.query.decode(), keep_blank_values=True)
        kept = [(name, value) for name, value in pairs if not _TRACKING.fullmatch(name)]
        query = found.query if kept == pairs else urlencode(kept).encode()
        path = re.sub(
            rb"%[0-9a-f]{2}",
            lambda it: it[0].upper(),
            found.raw_path.partition(b"?")[0],
            flags=re.I,
        )
        if found.scheme in ("http", "https") and found.host and not found.userinfo:
            return str(found.copy_with(fragment=None, raw_path=path + b"?" * bool(query) + query))
    return None


def of_page(data: bytes, url: str) -> Outline:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    source = text.decode(data) or ""
    root: Any = (
        etree.fromstring(source.encode(errors="replace"), parser) if source.strip() else None
    )
    if root is None:
        return Outline()

    base = root.xpath("string(//base/@href)")

    def resolved(link: str) -> str | None:
        with suppress(ValueError):
            return normal(urljoin(urljoin(url, base), link.strip()))
        return None

    def having(tag: str, attribute: str, word: str) -> list[Any]:
        return [it for it in root.iter(tag) if word in it.get(attribute, "").lower().split()]

    robots = " ".join(it.get("content", "") for it in having("meta", "name", "robots")).lower()
    links = root.xpath("//a[not(contains(@rel, 'nofollow'))]/@href | //frame/@src | //area/@href")
    onward = (
        it.get("content", "").partition("=")[2].strip("'\" ")
        for it in having("meta", "http-equiv", "refresh")
    )
    links = (
        []
        if "nofollow" in robots or "none" in robots
        else dict.fromkeys([*links, *filter(None, onward)])
    )
    canonical = next((it.get("href") for it in having("link", "rel", "canonical")), None)
    return Outline(
        root.xpath("normalize-space(//head/title)") or root.xpath("normalize-space(//h1)") or None,
        canonical and resolved(canonical),
        list(filter(None, map(resolved, links))),
        not ("noindex" in robots or "none" in robots),
    )


def of_sitemap(data: bytes) -> tuple[list[str], list[str]] | None:
    """Its pages, and the sitemaps that it names. None if it is no sitemap."""
    try:
        if data.startswith(b"\x1f\x8b"):
            data = zlib.decompressobj(31).decompress(data, LARGEST)
        root = etree.fromstring(data.lstrip(), etree.XMLParser(resolve_entities=False))
    except (zlib.error, etree.XMLSyntaxError):
        return None
    if etree.QName(root).localname not in ("urlset", "sitemapindex"):
        return None
    found = (
        [it.text or "" for it in root.iterfind(f"{{*}}{kind}/{{*}}loc")]
        for kind in ("url", "sitemap")
    )
    pages, maps = (list(filter(None, map(normal, some))) for some in found)
    return pages, maps
