"""The console's sample bank behind a real server, and a visitor that speaks plain HTTP."""

import html
import re
import time
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

from attestmem import Memory
from attestmem.console import sample
from attestmem.console.web import dispatch
from support.servers.serving import http_client, served
from support.standin import StandInModels

OFFICER, AUDITOR, OWNER = sample.STAFF


@contextmanager
def bank(folder, busiest=2, **service):
    clock = sample.PastClock()
    with Memory.open(folder, clock=clock, models=StandInModels()) as memory:
        tokens = sample.fill(memory, clock, busiest)
        # So that a busy machine does not turn a page into its progress.
        with mock.patch.object(dispatch, "PATIENCE", 60), served(memory, **service) as url:
            yield SimpleNamespace(memory=memory, tokens=tokens, url=url)


def field(reply, name):
    return html.unescape(re.search(f'name="{name}" value="([^"]*)"', reply.text)[1])


def link(reply, text):
    return html.unescape(re.search(f'href="([^"]*)"[^>]*>(<bdi>)?{re.escape(text)}<', reply.text)[1])


class Visitor:
    def __init__(self, url, token=None):
        self.client = http_client(url, follow_redirects=True)
        if token:
            self.landing = self.send(self.get("/sign-in"), "/sign-in", token=token)

    def get(self, path, **options):
        address = path if path.startswith("/console") else f"/console{path}"
        return self._awaited(self.client.get(address, **options))

    def send(self, page, action, /, **fields):
        """Sends a form of that page, and waits for its work."""
        return self._awaited(
            self.client.post(f"/console{action}", data={"csrf": field(page, "csrf"), **fields})
        )

    def _awaited(self, reply):
        while "/work/" in reply.url.path:
            time.sleep(0.05)
            reply = self.client.get(reply.url)
        return reply

    def confirm(self, page, action=None, /, **fields):
        action = action or page.url.path.removeprefix("/console")
        return self.send(page, action, seen=field(page, "seen"), confirmed="yes", **fields)

    def search(self, path, **fields):
        return self.send(self.get(path), "/search", **fields)
