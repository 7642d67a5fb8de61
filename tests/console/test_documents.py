"""Adding, reading, changing and deleting documents."""

import pytest
from playwright.sync_api import expect

from eagle_rag.ingest.sources import from_text
from tests import samples
from tests.evidence import write
from tests.sources.sites import Site


def sources(user):
    return sorted(document.source for document in user.api.rag.documents.list().items)


@pytest.mark.parametrize("way", ["dropped", "picked"])
def test_a_folder_leaves_out_what_ingest_does_and_says_so(way, arrive, inbox):
    user = arrive(work=False)
    rules = {".gitignore": "secrets.yaml\n*.log", ".git/info/exclude": "/mine.md"}
    rules |= {"a/.eagleignore": "résumé/\n!keep.log".encode("utf-16")}
    out = ["secrets.yaml", "a/b/secrets.yaml", "mine.md", "a/résumé/pay.md", "b.log", "c.md~"]
    taken = ["a/keep.log", "a/mine.md", "ferry.md"]
    write(inbox, rules | {name: name for name in [*out, "node_modules/x.md", *taken]} | {"e": ""})
    user.api.add("From before.", source="inbox/secrets.yaml", wait="none")
    user.visit("documents")
    user.sees("Add a folder")

    user.drop(inbox) if way == "dropped" else user.upload(inbox, button="Add a folder")

    user.sees("3 files added")
    assert sources(user) == [f"inbox/{name}" for name in [*taken, "secrets.yaml"]]
    assert user.api.rag.documents.by_source("inbox/secrets.yaml").size == len("From before.")
    gathered = user.api.rag.folders.gather(inbox, kb_name="default")
    assert sorted(item.source for item in gathered.items) == [str(inbox / n) for n in taken]
    user.sees("Left out (by inbox/a/.eagleignore): inbox/a/résumé/")
    user.sees("still searchable: inbox/secrets.yaml")
    user.audit()


def test_rules_that_cannot_be_read_upload_nothing_but_a_chosen_file_is_read(arrive, inbox):
    user = arrive(work=False)
    user.expected = ("422",)
    write(inbox, {".gitignore": "résumé.md".encode("cp1252"), "résumé.md": "Secret."})
    user.visit("documents")
    user.upload(inbox, button="Add a folder")
    user.sees("inbox/.gitignore must be saved as UTF-8")
    assert sources(user) == []
    user.upload(inbox / "résumé.md")
    user.sees("1 file added")


def test_dropped_files_and_a_url_are_added_and_a_refusal_says_why(arrive, inbox):
    user = arrive(urls={"allow_private": ["127.0.0.1"]}, parsing={"limits": {"file_mb": 1}})
    user.expected = ("413",)
    (inbox / "dropped").mkdir()
    (inbox / "dropped" / "tides.txt").write_text("High tide is at noon.")
    (inbox / "huge.txt").write_text("word " * 300_000)
    user.visit()
    user.sees("Add your first documents")
    user.drop(inbox / "dropped", inbox / "huge.txt")
    user.sees("1 file added, 1 file not added")
    expect(user.page.locator(".refusals")).to_contain_text("huge.txt")
    expect(user.page.locator(".refusals")).to_contain_text("file_mb")

    with Site("127.0.0.1") as site:
        site.serve("/ferry", "<p>" + "The ferry leaves at dawn, and is back by dusk. " * 9)
        user.add_url(f"{site.url}/ferry")
        expect(user.row("/ferry")).to_contain_text("Ready")
    assert sources(user) == ["dropped/tides.txt", f"{site.url}/ferry"]


def test_a_document_is_read_tagged_downloaded_and_deleted(user, inbox):
    pages = ["# Berths\nVisitors berth on the east pontoon.", "# Cranes\nThe crane lifts boats."]
    file = samples.pdf(inbox / "handbook.pdf", pages)
    user.api.rag.ingest(file, samples.pdf(inbox / "locked.pdf", ["x"], password="secret"))
    user.visit("documents")
    expect(user.row("locked.pdf")).to_contain_text("needs a password")
    user.follow("handbook.pdf")
    user.page.get_by_label("Outline").get_by_text("Cranes").click()
    expect(user.page.get_by_alt_text("Page 2 of handbook.pdf")).to_be_visible()
    expect(user.page.get_by_label("Passages")).to_contain_text("The crane lifts boats.")
    user.press("Show on the page")
    expect(user.page.locator(".highlight").first).to_be_visible()
    user.audit()

    user.press("Name and tags")
    user.page.get_by_role("textbox", name="Tags").fill("rules, 2030")
    user.confirm("Save")
    expect(user.page.locator(".tag")).to_have_text(["2030", "rules"])
    with user.page.expect_download() as download:
        user.follow("Download")
    assert download.value.path().read_bytes() == file.read_bytes()

    user.press("Delete")
    user.confirm("Delete")
    expect(user.page.get_by_role("row")).to_have_count(2)
    assert sources(user) == [str(inbox / "locked.pdf")]


def test_an_uploaded_page_or_drawing_is_a_download_and_never_runs(arrive):
    user = arrive(work=False)
    script = "<script>localStorage.ran = 1</script>"
    user.visit()
    drawing = f'<svg xmlns="http://www.w3.org/2000/svg">{script}</svg>'
    for name, text in {"page.html": f"<p>Hello{script}", "drawing.svg": drawing}.items():
        receipt = user.api.ok("POST", "/ingest", files={"file": (name, text)})
        with user.page.expect_download():
            user.page.evaluate(f"location = 'documents/{receipt['document_id']}/file'")
    assert user.page.evaluate("localStorage.ran") is None


def test_a_long_list_is_paged_filtered_and_changed_in_bulk(arrive):
    user = arrive(work=False)
    rag = user.api.rag
    list(rag.submit(from_text(f"Note {n}.", f"{n:03}", f"note-{n:03}.txt") for n in range(120)))
    user.visit("documents")
    user.sees("1–50 of 120")
    user.press("Older")
    user.sees("51–100 of 120")
    user.page.reload()
    user.sees("51–100 of 120")

    user.page.get_by_label("Filter by name").fill("NOTE-11")
    user.sees("10 documents")
    box = user.page.get_by_label("Select note-111.txt")
    box.press("Space")
    list(rag.submit([from_text("One more.", "more", "note-11x.txt")]))
    expect(user.row("note-11x.txt")).to_be_visible()
    expect(box).to_be_focused()  # the list was drawn again under the keyboard
    expect(box).to_be_checked()

    user.page.get_by_label("Select note-112.txt").check()
    user.press("Tags")
    user.page.get_by_label("Add tags").fill("old")
    user.confirm("Save")
    user.page.get_by_role("combobox", name="Tag").select_option("old")
    user.sees("2 documents")
    user.page.get_by_label("Select all on this page").check()
    user.press("Delete")
    user.confirm("Delete")
    user.sees("No document fits")
    assert rag.documents.list().total == 119


def test_a_knowledge_base_is_made_and_deleted_only_by_its_name(user):
    chooser = user.page.get_by_role("combobox", name="Knowledge base")
    user.visit("bases")
    user.press("New knowledge base")
    user.page.get_by_label("Name").fill("Boat yard")
    user.confirm("Create")
    expect(chooser).to_have_value("Boat yard")

    user.press("Delete Boat yard")
    user.page.get_by_label("Type its name").fill("Boat")
    user.confirm("Delete")
    user.sees("That is not its name.")
    user.page.get_by_label("Type its name").fill("Boat yard")
    user.confirm("Delete")
    expect(chooser).to_have_value("default")
    assert [base.name for base in user.api.rag.kbs.list().items] == ["default"]


def test_a_knowledge_base_that_is_deleted_during_uploads_stays_deleted(arrive, inbox):
    user = arrive(work=False)
    user.expected = ("404",)
    for number in range(12):
        (inbox / f"{number}.txt").write_text(f"Note {number}.")
    user.api.rag.kbs.create("yard")
    user.visit("documents")
    user.page.get_by_role("combobox", name="Knowledge base").select_option("yard")

    def delete_first(route):  # as a colleague might, elsewhere
        if "yard" in user.api.rag.kbs.names():
            user.api.rag.kbs.delete("yard", wait=False)
        route.continue_()

    user.page.route("**/ingest", delete_first)
    user.upload(inbox, button="Add a folder")
    user.sees("12 files not added")
    assert user.api.rag.kbs.names() == {"default"}
