"""Drives the page in Chromium, or with PERFMPI_BROWSER=firefox in the system's Firefox."""

import contextlib
import functools
import json
import os
import re
import shutil
import urllib.parse

from playwright.sync_api import expect, sync_playwright

from support.commands import TIMEOUT_S, wait_until

HOSTILE = "</script><img src=x onerror=alert(1)>\x1b[2J"

# The timeline's margins.
LEFT, RIGHT = 136, 24

expect.set_options(timeout=60_000)


def launch(playwright, color_scheme=None):
    if os.environ.get("PERFMPI_BROWSER") == "firefox":
        path = shutil.which("firefox-esr") or shutil.which("firefox")
        preferences = {"ui.systemUsesDarkTheme": int(color_scheme == "dark")}
        return playwright.firefox.launch(channel="moz-firefox", executable_path=path, firefox_user_prefs=preferences)
    return playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextlib.contextmanager
def open_page(address, fragment="", ready="#ranks", width=1280, may_lose_server=False, before_load=None, **options):
    """Fails on any error, and on any request for another file or to another server. `before_load` gets the page."""
    url = address if isinstance(address, str) else address.as_uri()
    with sync_playwright() as playwright:
        browser = launch(playwright, options.get("color_scheme"))
        page = browser.new_page(viewport={"width": width, "height": 1000}, **options)
        page.set_default_timeout(TIMEOUT_S * 1000 / 3)
        errors, requests = [], set()
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.add(re.sub(r"(api/|\?|#).*", "", request.url)))
        if before_load:
            before_load(page)
        page.goto(url + fragment)
        page.locator(ready).first.wait_for()
        yield Page(page)
        errors = [error for error in errors if not (may_lose_server and "Failed to load resource" in str(error))]
        assert (errors, requests - {url.split("?")[0]}) == ([], set())


def embedded_report(file):
    return json.loads(re.search(r'<script id="report" type="application/json">(.*?)</script>', file.read_text())[1])


class Page:
    """Playwright's page, with what a user does on the timeline."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def settle(self):
        self.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def press(self, name, within="body"):
        self.locator(within).get_by_role("button", name=name, exact=True).first.click()
        self.settle()

    @property
    def state(self):
        return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.evaluate("location.href")).fragment))

    def range(self, name):
        # Read once: the page may rewrite its URL between two reads.
        times = self.state.get(name)
        return times and [float(time) for time in times.split(",")]

    def changed(self, name, act):
        """The range of this name in the URL, once `act` has changed it."""
        before = self.range(name)
        act()
        wait_until(lambda: self.range(name) != before)
        return self.range(name)

    def point(self, chart, share, y=10):
        """On the chart with this label, at a share of the view."""
        node = self.get_by_role("img", name=chart, exact=True).last
        node.evaluate("(node) => node.scrollIntoView({block: 'center'})")
        box = node.bounding_box()
        return box["x"] + LEFT + share * (box["width"] - LEFT - RIGHT), box["y"] + y

    def drag(self, chart, *shares):
        first, last = (self.point(chart, share) for share in shares)
        self.mouse.move(*first)
        self.mouse.down()
        self.mouse.move(*last, steps=3)
        self.mouse.up()

    def tooltip(self, chart, share, y=10):
        self.mouse.move(*self.point(chart, share, y))
        return self.evaluate("document.querySelector('.tooltip')?.innerText ?? ''")

    def tooltips(self, chart, y=10):
        """All that show along one line of a chart."""
        sweep = """(node, y) => {
            const { left, top, width } = node.getBoundingClientRect();
            return Array.from({ length: width / 2 }, (_, x) => {
                node.dispatchEvent(new PointerEvent("pointermove", { clientX: left + 2 * x, clientY: top + y }));
                return document.querySelector(".tooltip")?.innerText ?? "";
            });
        }"""
        return set(self.get_by_role("img", name=chart, exact=True).last.evaluate(sweep, y)) - {""}

    def table(self, section):
        """Its rows, by heading, with numbers in their base units."""
        read = "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
        headings, *rows = self.locator(f"#{section} tr").evaluate_all(read)
        return [dict(zip(headings, map(quantity, row))) for row in rows]


UNITS = {"": 1, "%": 0.01, "s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9, "B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}


@functools.cache
def quantity(text):
    found = re.fullmatch(rf"([\d,.]+) ?({'|'.join(UNITS)})", text)
    return float(found[1].replace(",", "")) * UNITS[found[2]] if found else text
