"""A user at a real Chromium, who notices errors, other hosts and barriers."""

import io
import os
from importlib.resources import files

from PIL import Image, ImageChops
from playwright.sync_api import expect

# Milliseconds; only a failing test waits so long.
PATIENCE = int(os.environ.get("EAGLE_RAG_TEST_PATIENCE", 90_000))
expect.set_options(timeout=PATIENCE)
_AXE = files("axe_playwright_python") / "axe.min.js"


class User:
    def __init__(self, context, api):
        self.api, self.page = api, context.new_page()
        self.complaints, self.expected = [], ()  # `expected`: parts of errors that a test provokes
        self.hosts = [api.address]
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
        self.page.goto(f"{self.api.address}/#/{route}")

    def follow(self, link):
        self.page.get_by_role("link", name=link).first.click()

    def press(self, button, within=None):
        (within or self.page).get_by_role("button", name=button, exact=True).click()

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
        for step in ("dragEnter", "dragOver", "drop"):
            mouse.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 400, "data": data})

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
