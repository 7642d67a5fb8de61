"""A user at a real Chromium, who notices errors, other hosts and barriers."""

import io
import os
import threading
from contextlib import contextmanager
from importlib.resources import files

from PIL import Image, ImageChops
from playwright.sync_api import expect

# Milliseconds; only a failing test waits so long.
PATIENCE = int(os.environ.get("EAGLE_RAG_TEST_PATIENCE", 90_000))
expect.set_options(timeout=PATIENCE)
PHONE = {"width": 375, "height": 700}
_AXE = files("axe_playwright_python") / "axe.min.js"


class User:
    def __init__(self, context, api, address=None):
        self.api, self.page, self.address = api, context.new_page(), address or api.address
        self.complaints, self.expected = [], ()  # `expected`: parts of errors that a test provokes
        self.hosts = [self.address]
        self.page.set_default_timeout(PATIENCE)
        self.page.on("console", self._logged)
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        context.on("request", self._requested)

    def _logged(self, message):
        if message.type == "error" and not any(part in message.text for part in self.expected):
            self.complaints.append(f"{message.text} {message.location['url']}")

    def _requested(self, request):
        if not request.url.startswith(tuple(f"{host}/" for host in self.hosts)):
            self.complaints.append(f"a request to {request.url}")

    def visit(self, route=""):
        self.page.goto(f"{self.address}/#/{route}")

    def sign_in(self, key, route=""):
        self.visit(route)
        self.page.get_by_label("Key", exact=True).fill(key)
        self.press("Sign in")
        expect(self.page.get_by_label("Main")).to_be_attached()

    def add_url(self, url):
        self.press("Add a URL")
        self.page.get_by_label("Web address").fill(url)
        self.confirm("Add")
        expect(self.page.locator("dialog.modal")).to_have_count(0)

    def follow(self, link):
        self.page.get_by_role("link", name=link).first.click()

    def press(self, button, within=None):
        found = (within or self.page).get_by_role("button", name=button, exact=True)
        found.and_(self.page.locator(":not([aria-busy])")).click()

    def confirm(self, button):
        dialog = self.page.locator("dialog.modal").last
        self.press(button, dialog)

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def row(self, text):
        return self.page.get_by_role("row").filter(has_text=text)

    def upload(self, *paths, button="Add files"):
        with self.page.expect_file_chooser() as chooser:
            self.press(button)
        chooser.value.set_files(paths)

    def drop(self, *paths):
        data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
        mouse = self.page.context.new_cdp_session(self.page)
        for step in ("dragEnter", "dragOver", "dragOver", "drop"):
            mouse.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 400, "data": data})
            if step == "dragOver":  # a drop is lost until the page has said that it takes one
                self.page.wait_for_selector("body.dropping")

    def ask(self, question):
        """Returns the part of the page that has the answer."""
        self.page.get_by_label("Question").fill(question)
        self.page.keyboard.press("Enter")
        return self.page.get_by_role("article").filter(has_text=question)

    def audit(self):
        """Nothing is too wide for the window, and axe finds nothing serious."""
        expect(self.page.locator(".loading")).to_have_count(0)
        if self.page.evaluate("typeof axe") == "undefined":
            self.page.evaluate(_AXE.read_text(encoding="utf-8"))
        found = self.page.evaluate(
            "axe.run({resultTypes: ['violations'], preload: false}).then((all) => all.violations)"
        )
        serious = [
            (fault["id"], fault["nodes"][0]["html"], fault["nodes"][0]["failureSummary"])
            for fault in found
            if fault["impact"] in ("serious", "critical")
        ]
        assert serious == [], self.page.url
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), (
            self.page.url
        )

    def highlighted_ink(self):
        """Where the open page has print that lies under a highlight, and print that does not.

        Each is a box in fractions of the page, or None. They come from the screen's own pixels.
        """
        sheet = self.page.locator(".stage .sheet")
        expect(sheet.locator(".highlight").first).to_be_visible()
        picture = Image.open(io.BytesIO(sheet.screenshot())).convert("RGB")
        red, _, blue = picture.split()
        inside = Image.new("L", picture.size)
        inside.paste(255, (3, 3, picture.width - 3, picture.height - 3))
        ink = ImageChops.darker(red.point(lambda value: 255 * (value < 170)), inside)
        # Yellow takes the blue out of all but the blackest print.
        yellow = ImageChops.subtract(red, blue).point(lambda value: 255 * (value > 15))
        grey = ImageChops.darker(red.point(lambda value: 255 * (value > 80)), ink)

        def place(mask):
            box = mask.getbbox()
            return box and [edge / side for edge, side in zip(box, picture.size * 2, strict=True)]

        return place(ImageChops.darker(grey, yellow)), place(ImageChops.subtract(grey, yellow))


@contextmanager
def held(llm, first, second):
    """The model gives its second reply only after the block."""
    released = threading.Event()
    llm.then(first, lambda call: released.wait(120) and second(call))
    try:
        yield
    finally:
        released.set()
