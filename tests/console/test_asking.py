"""Asking, searching, and seeing the source."""

import pytest
from playwright.sync_api import expect

from tests import samples
from tests.providers import refuse, say, use

CRANE = "The crane must be inspected every six months."


def test_from_a_first_visit_to_the_cited_words_on_their_page(arrive, inbox):
    user = arrive(work=False)
    pages = [
        "Visitors berth on the east pontoon.",
        f"Slings are kept in the shed.\n{CRANE}",
        "End.",
    ]
    user.visit()
    user.follow("Add your first documents")
    user.upload(samples.pdf(inbox / "handbook.pdf", pages))
    expect(user.row("handbook.pdf")).to_contain_text("Queued")

    user.follow("Ask")
    expect(user.ask("Is the crane safe?")).to_contain_text("1 document is still being read")
    user.follow("See progress")
    expect(user.row("handbook.pdf")).to_contain_text("Queued")
    user.api.rag.runner.start()
    expect(user.row("handbook.pdf")).to_contain_text("Ready")

    user.follow("Ask")
    user.follow("New conversation")
    answer = user.ask("How often must the crane be inspected?")
    expect(answer).to_contain_text(CRANE)
    user.press("Close the source")
    user.press("Source 1: handbook.pdf")
    expect(user.page.get_by_alt_text("Page 2 of handbook.pdf")).to_be_visible()
    cited, other = user.highlighted_ink()
    # The second line of the page: 60 to 285 points from the left, with its baseline 84 down.
    assert cited == pytest.approx([60 / 612, 76 / 792, 285 / 612, 86 / 792], abs=0.012)
    assert other[3] < cited[1]
    user.audit()

    user.press("Next page")
    expect(user.page.get_by_alt_text("Page 3 of handbook.pdf")).to_be_visible()
    expect(user.page.locator(".highlight")).to_have_count(0)
    user.press("Back to page 2")
    expect(user.page.locator(".highlight")).to_have_count(1)


def test_the_highlight_covers_the_words_of_a_rotated_scan(user, inbox):
    user.api.rag.ingest(samples.scan(inbox / "scan.pdf", [CRANE], rotate=90))
    user.visit()
    user.ask("How often must the crane be inspected?")
    user.press("Source 1: scan.pdf")
    (left, top, right, bottom), other = user.highlighted_ink()
    assert other is None
    assert right - left > 0.4 > 0.05 > bottom - top  # the page is shown upright

    user.follow("scan.pdf")
    user.sees("Read by OCR")


def test_a_format_without_pages_shows_the_quote_in_its_text_by_keyboard_on_a_phone(user):
    notes = [f"# Note {n}\n\n" + f"Buoy {n} was painted in spring. " * 25 for n in range(90)]
    notes[70] += CRANE
    user.api.add("\n\n".join(notes), name="notes.md")
    user.page.set_viewport_size({"width": 375, "height": 700})
    user.visit()
    marker = user.ask("How often must the crane be inspected?").get_by_label("Source 1")
    marker.press("Enter")
    source = user.page.get_by_role("dialog", name="Source")
    expect(source.locator("mark")).to_have_text(CRANE)
    expect(source.locator("mark")).to_be_in_viewport()
    expect(source).to_contain_text("Note 71")
    expect(source).not_to_contain_text("Note 50")
    user.press("Show earlier text")
    expect(source).to_contain_text("Note 50")
    user.audit()

    user.page.keyboard.press("Escape")
    expect(source).to_be_hidden()
    expect(user.page.locator(".source-link").first).to_be_focused()


def test_an_answer_streams_stops_follows_up_and_says_when_it_is_degraded(arrive, llm):
    user = arrive(llm=llm.settings)
    user.api.add(CRANE, name="crane.txt")
    user.visit()
    llm.then(say("It is inspected ", "twice [S1] a", end="never"))
    answer = user.ask("How often is the crane inspected?")
    expect(answer).to_contain_text("It is inspected twice")
    user.press("Stop")
    expect(answer).to_contain_text("Stopped")
    assert llm.client_left.wait(60)

    llm.then(use(("calculate", {"expression": "12 / 6"})))
    llm.then(say("Inspect it:\n\n- **twice** a year [S1]\n- by 99 men"))
    user.press("Try again")
    items = ["twice a year 1", "by 99 men [unsupported]", "Calculated 12 / 6 → 2"]
    expect(answer.get_by_role("listitem")).to_have_text(items)

    llm.always = refuse(401)
    follow_up = user.ask("And must it be inspected in winter?")
    expect(follow_up).to_contain_text("The language model had a problem.")
    assert "How often is the crane inspected?" in str(llm.requests[-1].body)

    user.follow("Check health")
    user.sees("Language model is down")
    user.sees("Check llm.base_url")
    user.audit()


def test_names_text_and_model_output_stay_text(arrive, llm):
    user = arrive(llm=llm.settings)
    markup = "<img src=x onerror=alert(1)> <b>crane</b> ![a](x.png) [b](javascript:alert(1))"
    user.api.add(f"The crane says {markup}", name="<i>crane.txt", tags=["<u>tag"])
    llm.then(say(f"{markup} [1]"))
    intruders = user.page.locator("main").locator("img, b, i, u, a[href^=javascript]")
    user.visit()
    expect(user.ask("What does the crane say?")).to_contain_text(markup)
    expect(user.page.get_by_role("dialog")).to_contain_text(markup)
    expect(intruders).to_have_count(0)
    user.follow("<i>crane.txt")
    expect(user.page.get_by_label("Passages")).to_contain_text(markup)
    user.sees("<u>tag")
    expect(intruders).to_have_count(0)
    user.visit("search?q=crane")
    expect(user.page.locator(".hit")).to_contain_text(markup)
    expect(intruders).to_have_count(0)

    user.expected = ("TrustedHTML",)
    with pytest.raises(Exception, match="TrustedHTML"):
        user.page.evaluate("document.body.innerHTML = '<b>no</b>'")


def test_search_shows_snippets_and_thumbnails_within_the_chosen_scope(user, inbox):
    user.api.rag.ingest(samples.pdf(inbox / "handbook.pdf", [CRANE]), tags=["rules"])
    user.api.add("The crane is painted blue.", name="paint.txt")
    user.api.add("The crane is a bird.", name="birds.txt", kb_name="nature")
    user.visit("search")
    user.page.get_by_label("Search for").fill("crane inspection")
    user.press("Search")
    names = user.page.locator(".hit-title")
    expect(names).to_have_text(["handbook.pdf", "paint.txt"])
    first = user.page.locator(".hit").first
    expect(first.locator("mark")).to_have_text(["crane", "inspected"])
    expect(first.locator("img")).to_be_visible()
    user.audit()

    for choice, name in (("rules", "handbook.pdf"), ("paint.txt", "paint.txt")):
        user.press("All documents")
        user.page.get_by_role("checkbox", name=choice).check()
        user.confirm("Apply")
        expect(names).to_have_text([name])
        user.page.get_by_role("button", name="Remove").click()
        expect(names).to_have_count(2)
    user.page.get_by_role("combobox", name="Knowledge base").select_option("nature")
    expect(names).to_have_text(["birds.txt"])


def test_with_no_answer_the_closest_passages_are_shown_as_such(user):
    user.api.add(CRANE, name="crane.txt")
    user.visit()
    answer = user.ask("Who made the crane?")
    expect(answer).to_contain_text("The answer was not found")
    expect(answer.locator(".cite")).to_have_count(0)
    answer.get_by_role("region", name="The closest passages").get_by_role("button").click()
    expect(user.page.get_by_role("dialog", name="Source")).to_contain_text(CRANE)
    user.audit()
