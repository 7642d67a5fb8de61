"""Conversations, their scope and feedback, and how a citation is marked."""

import pytest
import xlsxwriter
from playwright.sync_api import expect

from tests import samples
from tests.console.browsing import PHONE, held
from tests.providers import say, use

CRANE = "The crane must be inspected every six months."
HOW_OFTEN = "How often must the crane be inspected?"


def narrow_to(user, tag):
    user.press("All documents")
    finder = user.page.get_by_label("Find a tag")
    finder.fill(f"{tag} ")
    finder.press("Enter")
    user.page.get_by_role("checkbox", name=tag).check()
    user.confirm("Apply")


def test_filters_outlast_a_reload_and_back_undoes_a_search(user):
    user.api.add(CRANE, name="crane.txt", tags=["rules"])
    user.api.add("The crane is painted blue.", name="paint.txt")
    user.api.add("The crane is a bird.", name="birds.txt", kb_name="nature")
    names = user.page.locator(".hit-title")
    user.visit("search?q=crane")
    expect(names).to_have_count(2)
    narrow_to(user, "rules")
    other = user.page.context.new_page()
    other.goto(user.api.address)
    other.get_by_role("combobox", name="Knowledge base").select_option("nature")
    user.page.reload()
    expect(names).to_have_text(["crane.txt"])

    user.press("Only in")
    user.page.go_back()
    expect(user.page.locator("dialog.modal")).to_have_count(0)
    expect(names).to_have_count(2)

    user.visit("documents?name=paint")
    user.follow("paint.txt")
    user.page.locator(".back").click()
    expect(user.page.get_by_label("Filter by name")).to_have_value("paint")


def test_a_conversation_is_listed_resumed_in_its_scope_rated_renamed_and_deleted(user):
    user.api.add(CRANE, name="crane.txt", tags=["rules"])
    user.visit()
    narrow_to(user, "rules")
    expect(user.ask(HOW_OFTEN)).to_contain_text(CRANE)
    user.press("Bad answer")
    user.page.get_by_label("What should it have said?").fill("Yearly, since 2030.")
    user.confirm("Send")
    user.follow("New conversation")
    user.sees("All documents")

    user.follow(HOW_OFTEN)
    expect(user.page.get_by_label("Remove tag rules")).to_be_visible()
    expect(user.page.get_by_label("Bad answer", exact=True)).to_have_attribute(
        "aria-pressed", "true"
    )
    user.press("Try again")
    expect(user.page.get_by_role("article").filter(has_text=CRANE)).to_have_count(2)
    user.audit()
    user.visit("feedback")
    user.sees("Yearly, since 2030.")
    user.audit()

    user.follow("All conversations")
    user.press(f"Rename {HOW_OFTEN}")
    user.page.get_by_label("Title").fill("Cranes")
    user.confirm("Save")
    user.audit()
    user.press("Delete Cranes")
    user.confirm("Delete")
    user.sees("No conversations here")
    expect(user.page.get_by_role("link", name="Cranes")).to_have_count(0)


def test_an_answer_shows_its_steps_goes_on_elsewhere_and_stays_in_view(arrive, llm):
    user = arrive(llm=llm.settings)
    user.api.add(CRANE, name="crane.txt")
    user.page.set_viewport_size(PHONE)
    user.visit()
    llm.then(say("It is inspected often [1].\n\n" * 30))
    expect(user.ask(HOW_OFTEN)).to_contain_text("Written by")

    with held(llm, use(("calculate", {"expression": "12 / 6"})), say("Twice a year [1].")):
        answer = user.ask("How many times a year is the crane inspected?")
        expect(answer).to_contain_text("Calculated 12 / 6 → 2")
        user.visit("search")
        user.press("Menu")
        user.follow("Ask")
        expect(answer).to_contain_text("Calculated")
    expect(answer).to_contain_text("Twice a year")
    expect(answer).to_contain_text("Written by")  # it is drawn again when it ends
    text, box = answer.locator(".prose").bounding_box(), user.page.locator(".dock").bounding_box()
    assert 0 < text["y"] < text["y"] + text["height"] < box["y"]


def test_a_reload_keeps_the_question_that_was_being_answered(arrive, llm):
    user = arrive(llm=llm.settings)
    user.expected = ("404",)
    user.api.add(CRANE, name="crane.txt")
    user.visit()
    llm.then(say("It is inspected ", "twice [1] a", end="never"), say("Every six months [1]."))
    expect(answer := user.ask(HOW_OFTEN)).to_contain_text("It is inspected")
    user.page.reload()
    user.press("Try again")
    expect(answer).to_contain_text("Every six months")


def test_an_unsupported_sentence_is_marked_and_a_copy_has_the_warning(arrive, llm):
    user = arrive(llm=llm.settings)
    user.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    user.api.add(f"# Lifting\n\n{CRANE}", name="crane.md")
    user.visit()
    llm.then(say("It is inspected every six months [1]. That takes 99 men [1]."))
    answer = user.ask(HOW_OFTEN)
    expect(answer.locator(".unsupported")).to_contain_text("That takes 99 men")
    expect(answer.locator(".unsupported")).not_to_contain_text("six months")
    user.press("Copy")
    user.sees("Copied.")
    copied = user.page.evaluate("navigator.clipboard.readText()")
    assert "crane.md, Lifting" in copied and "Part of this is not supported" in copied
    user.audit()


def test_on_a_phone_a_chip_goes_back_closes_the_source_and_a_long_question_is_kept(user):
    user.expected = ("422",)
    user.api.add(CRANE, name="crane.txt", tags=["rules for the lifting of boats"])
    user.page.set_viewport_size(PHONE)
    user.visit()
    narrow_to(user, "rules")
    user.ask(HOW_OFTEN).get_by_label("Source 1").click()
    source = user.page.get_by_role("dialog", name="Source")
    expect(source).to_contain_text(CRANE)
    user.page.go_back()
    expect(source).to_be_hidden()

    user.page.get_by_label("Remove tag").locator("svg").last.click()
    user.sees("All documents")
    user.ask(long := "crane " * 5000 + "?")
    expect(user.page.get_by_role("alert")).to_be_visible()
    expect(user.page.get_by_label("Question")).to_have_value(long)
    expect(user.page.get_by_role("article")).to_have_count(1)


def test_a_citation_marks_its_sentence_and_never_another_version(user, inbox):
    filler = "Boats are lifted at high water, and only while the harbour master looks on. "
    user.api.rag.ingest(samples.pdf(inbox / "rules.pdf", [f"{filler * 6}{CRANE} {filler * 6}"]))
    user.expected = ("409",)
    user.visit()
    user.ask(HOW_OFTEN)
    (_, top, _, bottom), _ = user.highlighted_ink()
    assert top > 110 / 792 and bottom - top < 45 / 792  # of a paragraph of 12 lines
    before = user.page.locator(".stage img").get_attribute("src")

    user.api.rag.ingest(samples.pdf(inbox / "rules.pdf", [CRANE.replace("six", "two")]))
    user.press("Source 1: rules.pdf")
    user.sees("This document has changed since")
    user.follow("New conversation")
    expect(user.ask(HOW_OFTEN)).to_contain_text("two months")
    cited, other = user.highlighted_ink()
    assert (cited[1], other) == (pytest.approx(54 / 792, abs=0.01), None)
    assert user.page.locator(".stage img").get_attribute("src") != before


def test_a_figure_comes_with_its_row_and_its_cell_is_marked_in_the_workbook(user, inbox):
    notes = [f"Remark of inspector {letter}" for letter in "ABCDEFGH"]
    with xlsxwriter.Workbook(str(inbox / "fees.xlsx")) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Boat", *notes, "Mooring fee"])
        for number in range(1, 300):
            name = "Albatross" if number == 217 else f"Hull {number}"
            sheet.write_row(number, 0, [name, *["seaworthy"] * 8, 1000 + number])
    user.api.rag.ingest(inbox / "fees.xlsx")
    user.visit()
    answer = user.ask("What is the mooring fee of the Albatross?")
    expect(answer.get_by_role("columnheader").last).to_have_text("Mooring fee")
    expect(answer.locator("td mark")).to_have_text("1217")
    expect(answer.locator("td mark")).to_be_in_viewport()
    cell = user.page.get_by_role("dialog", name="Source").locator(".marked mark")
    expect(cell).to_have_text("1217")
    expect(cell).to_be_in_viewport()
    user.audit()
