"""What the console says of jobs, outages, logs, the server and the session is so."""

import time

from playwright.sync_api import expect

from eagle_rag import EagleRAG
from eagle_rag.db.schema import jobs, metric_samples
from eagle_rag.errors import Crash, Unavailable
from eagle_rag.ingest.sources import from_text
from eagle_rag.monitoring import logs
from eagle_rag.tasks import failure, history
from eagle_rag.telemetry import log
from tests.console.test_operations import NO_RETRIES, bury
from tests.inside import beside


def kinds(rag):
    return [item.kind for item in reversed(rag.notifications.list().items)]


def test_counts_agree_and_a_cancelled_job_is_no_failure(arrive):
    user = arrive(work=False)
    rag, ledger = user.api.rag, beside(user.api.rag).ledger
    made = rag.submit(from_text(f"Note {n}.", f"{n}") for n in range(8))
    ledger.release(ledger.claim()[2:])  # these wait, in the state of their step
    user.visit("overview")
    expect(user.page.locator(".tile").first).to_have_text("Waiting6")
    user.follow("Waiting 6")
    expect(user.page.get_by_role("button", name="Waiting 6")).to_have_attribute(
        "aria-pressed", "true"
    )
    expect(user.page.get_by_role("button", name="Running 2")).to_be_visible()
    expect(user.row("Waiting")).to_have_count(6)

    user.visit(f"jobs/{made[0].job_id}")
    user.page.get_by_role("button", name="Cancel the job").hover()
    for count in (1, 2):  # a slow double click, whose second half lands on Retry
        user.page.mouse.down(click_count=count)
        user.page.mouse.up(click_count=count)
        user.page.get_by_role("button", name="Retry").hover()
    user.follow("Overview")
    user.sees("Failed in 24 h0")
    user.follow("Documents")
    expect(user.row("Cancelled")).to_have_count(1)
    assert (rag.jobs.get(made[0].job_id).state, kinds(rag)) == ("FAILED", [])


def test_outages_are_in_the_timeline_and_each_is_told_with_its_end(arrive):
    user = arrive(work=False)
    rag, ledger = user.api.rag, beside(user.api.rag).ledger

    def outage(text, relapses):
        (receipt,) = rag.submit([from_text(text, text)])
        for _ in range(1 + relapses):
            failure.handle(
                ledger, ledger.claim(), Unavailable("storage", "it is off", certain=True), {}
            )
            failure.unpark(ledger, {})
        with EagleRAG() as worker:
            worker.runner.start()
            worker.jobs.wait([receipt.job_id])
        return receipt

    receipt = outage("First.", relapses=3)
    outage("Second.", relapses=0)
    assert kinds(rag) == ["outage", "outage_ended", "ingest_complete"] * 2
    user.visit(f"jobs/{receipt.job_id}")
    steps = user.page.locator(".timeline strong")
    expect(steps.last).to_have_text("Done")
    told = steps.all_inner_texts()
    assert told[:4] == ["Waiting", "Reading", "Retrying", "Reading"] and "Embedding" in told


def test_a_second_failure_is_news_and_each_reader_has_their_own_marks(arrive):
    user = arrive(**NO_RETRIES)
    rag, ledger = user.api.rag, beside(user.api.rag).ledger
    receipt = bury(user, "a.txt", Crash("The worker died."))
    user.sign_in(user.api.key("read"), "notifications")
    user.press("Mark all as read")
    expect(user.page.locator(".unread")).to_have_count(0)
    assert rag.notifications.list(unread=True).total == 1

    rag.jobs.retry(receipt.job_id)
    failure.handle(ledger, ledger.claim(), Crash("It died again."), {})
    expect(user.page.locator(".unread")).to_contain_text("It died again.")
    expect(user.page.locator(".unread").get_by_role("link")).to_have_text("Dead letters")


def test_the_log_and_the_chart_keep_what_came_before_a_restart(arrive, monkeypatch):
    user = arrive(work=False)
    log.warning("the tide was early")
    monkeypatch.setattr(logs, "feed", logs.Feed())  # as in a new process
    time.sleep(0.01)
    user.visit("logs?q=tide")
    line = user.page.get_by_text("the tide was early")
    line.select_text()
    log.warning("the tide was late")
    log.warning("the wind rose")
    user.sees("the tide was late")
    assert user.page.evaluate("getSelection().toString()") == "the tide was early"
    expect(user.page.get_by_text("the wind rose")).to_be_hidden()

    bury_at, db = time.time() - 600, beside(user.api.rag).db
    user.api.rag.jobs.cancel(user.api.rag.submit([from_text("Note.")])[0].job_id)
    with db.write() as conn:
        conn.execute(jobs.update().values(updated_at=bury_at))
        conn.execute(metric_samples.delete())
    history.sample_queue_metrics(db)
    user.follow("Overview")
    expect(user.page.get_by_label("Jobs finished a minute. Peak 1.")).to_be_visible()


def test_health_is_withdrawn_while_the_server_is_frozen(user):
    user.visit("overview")
    user.sees("Everything works.")
    user.page.route("**/*", lambda route: None)  # no request is ever answered
    expect(user.page.get_by_text("Everything works.")).to_be_hidden()
    user.sees("The server does not answer.")


def test_every_tab_is_told_why_it_is_signed_out_and_servers_keep_apart(arrive, tmp_path):
    user, neighbour = arrive(work=False), arrive(work=False, home=tmp_path / "other")
    user.expected = ("401",)
    user.hosts.append(neighbour.api.address)
    user.sign_in(key := user.api.key("admin"), "logs")
    there = user.page.context.new_page()
    user.page.context.request.post(
        f"{neighbour.api.address}/session", data={"key": neighbour.api.key("admin")}
    )
    there.goto(user.api.address)
    there.get_by_role("button", name="Sign out").click()
    user.sees("You signed out in another tab.")
    assert user.page.context.request.get(f"{neighbour.api.address}/session").ok

    user.sign_in(key, "search")
    user.api.rag.keys.revoke(user.api.rag.keys.list()[0].id)
    user.sees("This key is unknown or revoked.")
