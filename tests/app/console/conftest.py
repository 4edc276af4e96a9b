"""Chromium. Each kind of page on the way is checked by axe-core, and at 360 px."""

import re
import shutil
from contextlib import closing
from importlib.resources import files
from urllib.parse import unquote

import pytest
from playwright.sync_api import expect, sync_playwright

from support.browser import User

AXE = (files("axe_playwright_python") / "axe.min.js").read_text(encoding="utf-8")
RULES = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
VIOLATIONS = """async ([html, rules]) => {
  const copy = new DOMParser().parseFromString(html, "text/html");
  [document.title, document.documentElement.lang] = [copy.title, copy.documentElement.lang];
  document.body = copy.body;
  const found = await axe.run({runOnly: rules, resultTypes: ["violations"], preload: false});
  return found.violations.map(each => [each.id, each.nodes[0].html]);
}"""
THRIFT = ["--disable-gpu", "--in-process-gpu", "--kiosk", "--force-prefers-reduced-motion"]
WINDOW, NARROW = {"width": 1280, "height": 800}, {"width": 360, "height": 640}
PERSONAL = re.compile(r"rosa|keller|tomas|noor|varga|C-10\d\d|TICKET", re.IGNORECASE)

_CHECKED = set()

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def context():
    """One window for a module's tests, since each costs Chromium seconds."""
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("Chromium is not installed")
    options = {"executable_path": chromium, "args": THRIFT, "viewport": WINDOW}
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch_persistent_context("", **options)) as context,
    ):
        context.set_default_timeout(60_000)
        yield context


@pytest.fixture(scope="module")
def check(site, context):
    """Each kind of page is copied into one tab with the console's styles, since axe-core is slow to load."""
    tab, checked = context.pages[0], _CHECKED
    tab.goto(f"{site.url}/console/sign-in")
    tab.evaluate(AXE)

    def check(page):
        if (title := page.title()) in checked:
            return
        checked.add(title)
        assert tab.evaluate(VIOLATIONS, [page.content(), RULES]) == [], title
        tab.set_viewport_size(NARROW)
        assert tab.evaluate("document.documentElement.scrollWidth") <= NARROW["width"], title
        tab.set_viewport_size(WINDOW)

    return check


@pytest.fixture
def signed_in(site, context, check):
    page, addresses, complaints = context.new_page(), [], []
    page.on("request", lambda request: addresses.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)

    def sign_in(role):
        user = User(page, check)
        user.complaints = complaints
        user.page.goto(f"{site.url}/console")
        user.look()
        user.fill("Token", site.tokens[role])
        user.click("Sign in")
        return user

    yield sign_in
    page.close()
    context.clear_cookies()
    assert all(each.startswith((f"{site.url}/console", f"blob:{site.url}/")) for each in addresses)
    # A sealed value is random text, which may spell a short name by chance.
    assert not [each for each in addresses if PERSONAL.search(re.sub(r"view=[\w-]{38,}", "", unquote(each)))]
    assert complaints == []
