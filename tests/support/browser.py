"""Someone at the console, in a real browser."""

import re
from functools import partial

from playwright.sync_api import expect


class User:
    def __init__(self, page, check):
        self.page, self.look = page, partial(check, page)

    def click(self, text, row=None):
        within = self.page.locator("tr, li", has_text=row) if row else self.page
        with self.page.expect_navigation(url=lambda url: "/work/" not in url):
            self._control(within, text).click()
        self.look()

    def _control(self, within, text):
        return within.locator("a, button").filter(has_text=re.compile(f"^{re.escape(text)}$")).first

    def fill(self, label, text):
        self.page.get_by_label(label, exact=True).fill(text)

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).select_option(label=option)

    def find(self, text, button="Find"):
        self.fill("Name, e-mail address, phone number or subject", text)
        self.click(button)

    def confirm(self, button):
        self.page.get_by_label("I have checked this").check()
        self.click(button)

    def sees(self, *texts):
        for text in texts:
            expect(self.page.locator("main")).to_contain_text(text)

    def figure(self, label):
        return self.page.locator(".tile", has_text=label).locator("dd").first.inner_text().split()[0]

    def download(self, text):
        with self.page.expect_download() as started:
            self._control(self.page, text).click()
        return started.value.path()

    def open(self, path):
        self.page.goto(self.page.url.partition("/console")[0] + f"/console{path}")
        self.settle()

    def back(self):
        self.page.go_back()
        self.settle()

    def settle(self):
        self.page.wait_for_url(lambda url: "/work/" not in url)
        self.look()

    def person(self, name):
        self.open("/people")
        self.find(name)
        self.click(name)

    def withhold(self, text, reason):
        record = self.page.locator("li", has_text=text)
        record.get_by_text("Withhold this record").click()
        record.get_by_role("textbox").fill(reason)
        self.click("Withhold", row=text)

    @property
    def text(self):
        return self.page.locator("main").inner_text()
