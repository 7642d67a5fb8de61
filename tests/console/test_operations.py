"""Dead letters, keys, the charts and the log; and every page in both themes and at both widths."""

import time

from playwright.sync_api import expect

from eagle_rag.db.schema import metric_samples
from eagle_rag.errors import Crash
from eagle_rag.ingest.sources import from_text
from eagle_rag.tasks import failure
from tests.inside import beside

NO_RETRIES = {"work": False, "celery": {"max_retries": 0}}


def bury(user, name, error):
    ledger = beside(user.api.rag).ledger
    (receipt,) = user.api.rag.submit([from_text(f"The text of {name}.", name, name)])
    failure.handle(ledger, ledger.claim(), error, {})
    return receipt


def test_dead_letters_are_grouped_by_cause_and_replayed(arrive):
    user = arrive(**NO_RETRIES)
    for name in ("a.txt", "b.txt", "c.txt"):
        bury(user, name, OSError("The disk hiccuped"))
    for name in ("d.txt", "e.txt"):
        bury(user, name, Crash("The worker died."))
    user.api.rag.runner.start()
    user.visit("dead-letters")
    counts = user.page.locator(".cause .big")
    expect(counts).to_have_text(["3", "2"])
    expect(user.page.locator(".cause").first).to_contain_text("The disk hiccuped")

    user.press("Replay", user.row("a.txt"))
    expect(counts).to_have_text(["2", "2"])
    user.row("e.txt").get_by_role("button", name="Discard").hover()
    for clicks in (1, 2):  # a slow double click, whose second half lands on the next row's button
        user.page.mouse.down(click_count=clicks)
        user.page.mouse.up(click_count=clicks)
        expect(counts).to_have_text(["2", "1"])
        user.page.get_by_role("row").get_by_role("button", name="Discard").first.hover()
    user.press("Replay 1")
    expect(counts).to_have_text(["2"])
    user.press("Replay all")
    user.sees("No dead letters")

    user.follow("Documents")
    expect(user.row("Ready")).to_have_count(4)
    user.visit("jobs?activity=failed")
    user.follow("e.txt")
    user.press("Retry")
    steps = user.page.locator(".timeline strong")
    expect(steps.last).to_have_text("Done")
    assert steps.all_inner_texts()[:4] == ["Waiting", "Reading", "Failed", "Waiting"]


def test_the_first_key_turns_on_signing_in_and_a_revoked_key_is_signed_out(user):
    def make_key(name):
        user.press("New key")
        user.page.get_by_label("Name").fill(name)
        user.confirm("Make the key")
        key = user.page.locator(".secret code").inner_text()
        user.confirm("I have saved it")
        return key

    def sign_in(key):
        user.page.get_by_label("Key", exact=True).fill(key)
        user.press("Sign in")

    user.expected = ("401",)
    user.api.add("The crane lifts twelve tonnes.", name="crane.txt")
    user.api.rag.ask("What does the crane lift?", conversation_id="before")
    user.visit("keys")
    make_key("Harbour master")
    expect(user.row("Harbour master")).to_contain_text("You")
    user.sees("What does the crane lift?")
    reader = make_key("Visitor")
    user.press("Sign out")
    sign_in("erk_wrong")
    user.sees("This key is unknown or revoked.")
    user.audit()

    sign_in(reader)
    user.sees("You cannot open this page")
    user.follow("Documents")
    expect(user.row("crane.txt")).to_be_visible()
    expect(user.page.get_by_role("button", name="Add files")).to_have_count(0)
    assert reader not in user.page.evaluate("document.cookie + JSON.stringify(localStorage)")

    keys = user.api.rag.keys
    keys.revoke(next(key.id for key in keys.list() if key.name == "Visitor"))
    expect(user.page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_charts_notifications_and_the_log_follow_the_system(arrive):
    user = arrive(**NO_RETRIES)
    at = int(time.time()) - 600
    sample = {"at": at, "waiting": 20, "running": 1, "parked": 0, "finished": 6}
    with beside(user.api.rag).db.write() as conn:
        conn.execute(metric_samples.insert(), [sample | {"queue": name} for name in "ab"])
    user.visit("overview")
    expect(user.page.get_by_label("Jobs in the queues. Peak 42.")).to_be_visible()
    expect(user.page.get_by_label("Jobs finished a minute. Peak 12.")).to_be_visible()

    user.follow("Logs")
    receipt = bury(user, "a.txt", Crash("The worker died."))
    expect(user.page.get_by_role("log")).to_contain_text(f"job {receipt.job_id} failed")
    user.page.get_by_label("Filter lines").fill("no such words")
    user.sees("No line fits the filter.")

    user.follow("Notifications")
    user.sees("a.txt: The worker died.")
    user.press("Mark read")
    expect(user.page.locator(".unread")).to_have_count(0)
    assert user.api.rag.notifications.list(unread=True).total == 0


def test_a_lost_server_is_named_and_the_page_recovers(user):
    user.expected = ("ERR_INTERNET_DISCONNECTED",)
    user.visit("documents")
    user.sees("Drop files or a folder here")
    user.page.context.set_offline(True)
    expect(user.page.get_by_role("alert")).to_contain_text("The server does not answer.")
    user.page.context.set_offline(False)
    expect(user.page.get_by_role("alert")).to_have_count(0)


def test_every_page_is_accessible_wide_and_light_and_narrow_and_dark(arrive):
    user = arrive(**NO_RETRIES)
    receipt = bury(user, "a_name_with_no_place_to_break_" * 4 + ".txt", Crash("The worker died."))
    user.api.rag.runner.start()
    user.api.add("The crane lifts twelve tonnes.", name="crane.txt", tags=["rules"])
    user.visit()
    user.sees("2 documents")
    links = user.page.get_by_label("Main").locator("a").all()
    routes = [link.get_attribute("href").removeprefix("#/") for link in links]
    assert len(routes) == 18
    for route in [*routes, f"jobs/{receipt.job_id}", f"documents/{receipt.document_id}"]:
        user.page.evaluate("document.querySelector('main').replaceChildren()")
        user.visit(route)
        expect(user.page.get_by_role("heading", level=1)).to_be_attached()
        for width, theme in ((1360, "light"), (360, "dark")):
            user.page.set_viewport_size({"width": width, "height": 800})
            user.page.emulate_media(color_scheme=theme)
            user.audit()
