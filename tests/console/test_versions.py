"""New versions of documents, their names, and changes to many at once."""

from playwright.sync_api import expect

from eagle_rag.ingest.sources import from_text
from tests import samples
from tests.evidence import write
from tests.sources.sites import Site, reply


def texts(user):
    documents = user.api.rag.documents
    return {d.source: b"".join(documents.file(d.document_id)) for d in documents.list().items}


def test_only_changed_files_are_asked_about_and_the_newest_copy_is_replaced(user, inbox):
    def send(text, choice, outcome, alone=False):
        write(inbox, {"ice/glacier.md": text})
        user.upload(inbox / "ice/glacier.md") if alone else user.drop(inbox)
        user.confirm(choice)
        user.sees(outcome)
        user.press("Dismiss")
        user.api.rag.jobs.wait([job.job_id for job in user.api.rag.jobs.list().items])

    write(inbox, {"ice/glacier.md": "One.", "ice/floe.md": "Floe.", "berg.md": "Berg."})
    user.visit("documents")
    user.upload(inbox, button="Add a folder")
    user.sees("3 files added")
    user.drop(inbox)  # as after an upload that was cut off
    user.sees("3 files unchanged")

    write(inbox, {"ice/glacier.md": "Two."})
    user.drop(inbox)
    user.sees("Replace the earlier version?")
    user.audit()
    user.page.keyboard.press("Escape")
    expect(user.page.locator("dialog.modal")).to_have_count(0)
    assert len(texts(user)) == 3

    send("Two.", "Replace", "1 file replaced", alone=True)
    send("Three.", "Keep both", "1 file added, 2 files unchanged")
    copy = user.api.rag.documents.by_source("inbox/ice/glacier.md#2")
    user.api.rag.documents.update(copy.document_id, name="Ice")
    send("Four.", "Replace", "1 file replaced, 2 files unchanged")
    assert texts(user) == {
        "inbox/berg.md": b"Berg.",
        "inbox/ice/floe.md": b"Floe.",
        "inbox/ice/glacier.md": b"Two.",
        "inbox/ice/glacier.md#2": b"Four.",
    }
    user.page.get_by_role("link", name="Ice", exact=True).click()
    with user.page.expect_download() as download:
        user.follow("Download")
    assert download.value.suggested_filename == "Ice.md"

    user.follow("Documents")
    write(inbox, {"same.md": "Berg."})
    user.upload(inbox / "same.md")
    user.sees("1 file added")


def test_after_a_damaged_version_the_page_shows_the_one_that_serves(user, inbox):
    good = samples.pdf(inbox / "rules.pdf", ["Berths.", "The crane lifts boats."])
    (receipt,) = user.api.rag.ingest(good)
    (bad := inbox / "bad.pdf").write_bytes(b"%PDF-1.7 and nothing more")
    user.visit(f"documents/{receipt.document_id}?page=2")
    user.upload(bad, button="New version")
    user.sees("A new version was sent. It could not be read.")
    user.sees("This page shows the earlier version")
    user.page.reload()
    expect(user.page.get_by_alt_text("Page 2 of rules.pdf")).to_be_visible()
    user.sees("The crane lifts boats.")
    with user.page.expect_download() as download:
        user.follow("Download the earlier version")
    assert download.value.path().read_bytes() == good.read_bytes()
    user.audit()


def test_a_page_is_one_document_by_its_title_and_a_failing_one_says_why(arrive):
    user = arrive(urls={"allow_private": ["127.0.0.1"]}, celery={"retry_backoff": 600})
    user.visit("documents")
    with Site("127.0.0.1") as site:
        site.serve("/gone", reply("No", status=404))
        site.serve("/busy", reply("Later", status=503))
        for ending, day in (("", "Monday"), ("#top", "Friday"), ("", "Friday")):
            text = f"The ferry leaves on {day}, and is back by dusk. " * 9
            site.serve("/news/index.html", f"<title>Harbour news</title><p>{text}")
            user.add_url(f"{site.url}/news/index.html{ending}")
            user.api.rag.jobs.wait([job.job_id for job in user.api.rag.jobs.list().items])
        (doc,) = user.api.rag.documents.list().items
        assert doc.name == "Harbour news" and b"Friday" in texts(user)[doc.source]
        download = user.api.get(f"/documents/{doc.document_id}/file")
        assert '"Harbour news.html"' in download.headers["content-disposition"]

        for path, cause in (("/gone", "404"), ("/busy", "Next try")):
            user.add_url(site.url + path)
            expect(user.row(site.url + path)).to_contain_text(cause)


def test_a_choice_never_outlasts_its_filter_and_can_cover_all_that_match(arrive):
    user = arrive(work=False)
    user.expected = ("404",)
    rag = user.api.rag
    made = rag.submit(from_text(f"Note {n}.", f"{n:02}", f"note-{n:02}.txt") for n in range(55))
    user.visit("documents")
    user.page.get_by_label("Select all on this page").check()
    user.page.get_by_label("Filter by name").fill("note-1 ")
    user.sees("10 documents")
    expect(user.page.get_by_role("button", name="Delete")).to_have_count(0)

    user.page.get_by_label("Filter by name").fill("")
    user.sees("55 documents")
    user.page.get_by_label("Select all on this page").check()
    user.press("Select all 55")
    user.sees("55 selected")
    user.press("Tags")
    rag.delete(made[3].document_id, wait=False)
    user.page.get_by_label("Add tags").fill("old, paper")
    user.confirm("Save")
    user.sees("1 document had been deleted already.")
    assert [(tag.name, tag.documents) for tag in rag.labels.tags().items] == [
        ("old", 54),
        ("paper", 54),
    ]

    user.page.get_by_label("Filter by name").fill("note-11")
    user.sees("1 document")
    for action, label, value in (("Tags", "Remove tags", "old"), ("Readers", "Readers", "hr")):
        user.page.get_by_label("Select note-11.txt").check()
        user.press(action)
        if action == "Readers":
            user.page.get_by_label("Open to").select_option("some")
            user.audit()
        user.page.get_by_role("textbox", name=label).fill(value)
        user.confirm("Save")
        expect(user.page.locator("dialog.modal")).to_have_count(0)
    user.sees("Restricted")
    changed = rag.documents.by_source("11")
    assert (changed.tags, changed.readers) == (["paper"], ["group:hr"])
