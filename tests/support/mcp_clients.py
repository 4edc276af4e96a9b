"""The MCP SDK's real client, for tests that are not async."""

from contextlib import asynccontextmanager, contextmanager
from functools import partial

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


@asynccontextmanager
async def over_http(url, token):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


class Blocking:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def __call__(self, tool, /, **arguments):
        return self.portal.call(partial(self.client.call_tool, tool, arguments))


@contextmanager
def connected(server, **options):
    """`server` is a server in this process, or a transport."""
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, **options)) as client,
    ):
        yield Blocking(portal, client)
