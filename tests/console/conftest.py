import shutil
from contextlib import ExitStack

import pytest

from tests.api.serving import serving
from tests.console.browsing import User
from tests.providers import Provider
from tests.servers import missing


@pytest.fixture(scope="module")  # no longer: Playwright holds this thread's event loop
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or missing("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def arrive(browser):
    """Start a server, and seat a user at it. Any error in the browser fails the test."""
    users = []
    with ExitStack() as stack:

        def start(**settings):
            api = stack.enter_context(serving(**settings))
            context = browser.new_context(viewport={"width": 1360, "height": 1100})
            users.append(User(stack.enter_context(context), api))
            return users[-1]

        yield start
    assert [complaint for user in users for complaint in user.complaints] == []


@pytest.fixture
def user(arrive):
    return arrive()


@pytest.fixture
def llm():
    with Provider() as provider:
        provider.settings = {"provider": "openai", "model": "scripted", "base_url": provider.url}
        yield provider
