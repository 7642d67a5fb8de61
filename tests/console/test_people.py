"""A person signs in through a real provider, and finds their conversation again."""

import pytest
from playwright.sync_api import expect

from tests.access.signing_in import founded


@pytest.fixture
def company():
    with founded() as made:
        yield made


def sign_in(user, name):
    user.follow("Sign in with your company account")
    user.page.get_by_label("User").fill(name)
    user.page.keyboard.press("Enter")


def test_signing_in_asking_and_losing_a_document(company, arrive):
    company.employ("ann", ["staff", "hr"])
    company.employ("eve", [])
    user = arrive(**company.settings())
    user.hosts.append(company.issuer)
    rag = user.api.rag
    bonus = rag.ingest_text("The yearly bonus is forty crowns.", readers=["group:hr"])
    user.visit()
    user.sees("Use a key")
    user.audit()
    sign_in(user, "eve")
    user.sees("None of your groups has a role here")

    user.page.context.clear_cookies()
    sign_in(user, "ann")
    expect(user.ask("How much is the yearly bonus?")).to_contain_text("Quoted from")
    user.page.reload()
    user.sees("forty crowns")
    rag.documents.update(bonus.document_id, readers=["group:board"])
    user.page.reload()
    user.sees("you may no longer read")
    expect(user.page.get_by_text("forty crowns")).to_have_count(0)
    user.press("Sign out")
    user.sees("Sign in with your company account")
    assert rag.people.list().items[0].sessions == 0
