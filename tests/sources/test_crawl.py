"""What is particular to a web site."""

import gzip
import time

import pytest

from eagle_rag.errors import BadRequest, Conflict, Fatal
from tests import samples
from tests.sources.remotes import Pages
from tests.sources.sites import Site, in_turn, redirect, reply

pytestmark = pytest.mark.usefixtures("loopback")


@pytest.fixture
def site():
    with Site("localhost") as made:
        yield made


@pytest.fixture
def crawl(rag, site):
    def run(path="/docs/", **options):
        return rag.sources.sync(site.url + path, options={"delay": "0"} | options)

    return run


def page(title, *links, head=""):
    anchors = "".join(f'<a href="{link}">On</a>' for link in links)
    return f"<head><title>{title}</title>{head}</head><p>This is {title}.</p>{anchors}"


def sitemap(site, kind, *paths):
    entries = "".join(f"<{kind}><loc>{site.url}{path}</loc></{kind}>" for path in paths)
    top = "urlset" if kind == "url" else "sitemapindex"
    return f'<{top} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{top}>'


def names(rag):
    return sorted(document.name for document in rag.documents.list().items)


def test_one_document_for_each_canonical_page_under_the_path(rag, site, crawl, inbox):
    links = ["a#top", "a?utm_source=x", "a-print", "index.html", "old", "private/x", "secret"]
    links += [
        "lost-alias",
        "guide.pdf",
        "logo.png",
        "broken",
        "/docs-old/",
        "mailto:a@b.c",
        "http://[",
    ]
    site.pages = {
        "/robots.txt": reply(
            f"User-agent: *\nDisallow: /docs/private\nSitemap: {site.url}/maps.xml", "text/plain"
        ),
        "/maps.xml": sitemap(site, "sitemap", "/one.xml.gz"),
        "/one.xml.gz": reply(
            gzip.compress(sitemap(site, "url", "/docs/unlinked", "/shop").encode())
        ),
        "/docs": redirect("/docs/"),
        "/docs/": page("Home", *links),
        "/docs/index.html": page("Home", *links),
        "/docs/a": page("Anchors 2.1"),
        "/docs/a-print": page("Print", head='<link rel="canonical" href="a">'),
        "/docs/lost-alias": page("Alias", head='<link rel="canonical" href="broken">'),
        "/docs/old": redirect("/docs/a"),
        "/docs/secret": page("Secret", head='<meta name="ROBOTS" content="noindex">'),
        "/docs/unlinked": page("Unlinked"),
        "/docs/guide.pdf": reply(
            samples.pdf(inbox / "g.pdf", ["Ropes."]).read_bytes(), "application/pdf"
        ),
    }
    done = crawl("/docs")
    assert names(rag) == ["Alias", "Anchors 2.1", "Home", "Unlinked", "guide.pdf"]
    assert not done.incomplete and {entry.reason for entry in done.left_out} == {"robots"}
    assert not {"/docs/private/x", "/docs/logo.png", "/docs-old/", "/shop"} & set(site.asked)
    hit = rag.search("anchors").hits[0]
    assert (hit.url, hit.text) == (f"{site.url}/docs/a", "This is Anchors 2.1.")
    assert not crawl("/docs").changes


def test_an_unchanged_site_sends_no_page_and_still_finds_its_links(rag, site):
    remote = Pages(site)
    remote.put({"a": '<a href="b">B</a>'})
    remote.sync(rag)
    remote.sent.clear()
    site.pages["/docs/b"] = page("Late")
    assert [change.action for change in remote.sync(rag, tags=["web"]).changes] == ["added"]
    assert remote.sent == [] and all(d.tags == ["web"] for d in rag.documents.list().items)
    remote.gate.close()


def test_resets_and_rate_limits_are_waited_out(rag, site, crawl):
    site.pages["/docs/"] = page("Home", "a", "b")
    site.pages["/docs/a"] = in_turn(lambda call: call.connection.close(), reply(page("A")))
    site.pages["/docs/b"] = in_turn(reply("", status=429, Retry_After=1), reply(page("B")))
    assert not crawl().incomplete and names(rag) == ["A", "B", "Home"]


def test_the_pace_is_polite(site, crawl):
    moments = []
    site.pages["/robots.txt"] = reply("User-agent: *\nCrawl-delay: 0.3", "text/plain")
    for path in ("", "a", "b"):
        answer = reply(page(f"Page {path}", "a", "b"))
        site.pages[f"/docs/{path}"] = lambda call, a=answer: (moments.append(time.time()), a(call))
    crawl()
    assert moments[-1] - moments[0] > 0.45


@pytest.mark.parametrize(
    "trouble", [reply("", status=500), reply("", status=403), redirect("/login")]
)
def test_while_a_page_fails_nothing_is_deleted(rag, site, crawl, trouble):
    site.pages = {f"/docs/{path}": page(path or "home", *"abcd") for path in ("", *"abcd")}
    crawl()
    del site.pages["/docs/a"]
    site.pages["/docs/b"], was = trouble, site.pages["/docs/b"]
    assert "1 documents that seem gone were kept" in crawl().incomplete and len(names(rag)) == 5
    site.pages["/docs/b"] = was
    assert [(change.action, change.source[-1]) for change in crawl().changes] == [("removed", "a")]


def test_an_endless_site_is_left_at_its_limit(site, crawl):
    site.pages = {f"/docs/{n or ''}": page(f"Day {n}", n + 1) for n in range(50)}
    assert "max_pages" in crawl(max_pages="5").incomplete and "/docs/6" not in site.asked


def test_it_never_leaves_its_site_or_reaches_a_private_one(rag, site, crawl):
    with Site("127.0.0.1") as other:
        site.pages = {"/docs/": page("Home", "out", other.url), "/docs/out": redirect(other.url)}
        site.pages |= {"/robots.txt": redirect(other.url), "/moved/": redirect(other.url)}
        crawl()
        with pytest.raises(Conflict, match="leads to"):
            crawl("/moved/")
        with pytest.raises(Fatal, match=r"urls\.allow_private"):
            rag.sources.sync(other.url)
        assert other.connections == 0


def test_a_page_that_nothing_leads_to_stays_until_it_is_gone(rag, site, crawl):
    site.pages = {"/docs/": page("Home", "a.html", "b.html")}
    site.pages |= {"/docs/a.html": page("A"), "/docs/b.html": page("B")}
    crawl()
    assert crawl("/docs/a.html").changes == []  # as when one page's address is pasted
    site.pages["/docs/"] = page("Back soon")
    del site.pages["/docs/b.html"]
    crawl()
    assert names(rag) == ["A", "Back soon"]


def test_a_sitemap_of_another_host_and_a_password_in_an_option_are_refused(rag, site, crawl):
    site.pages = {"/map.xml": sitemap(site, "url", "/a").replace("localhost", "127.0.0.1")}
    with pytest.raises(Conflict, match="names no page"):
        crawl("/map.xml", delay=0)
    with pytest.raises(BadRequest, match="no user or password"):
        rag.sources.add("s3://papers", options={"endpoint": "http://ann:horse@127.0.0.1:9"})
    assert rag.sources.list().total == 0
