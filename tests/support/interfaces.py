"""Each way into a store, as a function that makes a call by its name and gives all that comes back."""

import json
from contextlib import contextmanager
from functools import partial

import httpx
from anyio.from_thread import start_blocking_portal

from attestmem import Memory
from attestmem.adapters.mcp import MemoryServer
from attestmem.async_memory import AsyncMemory
from support import commands
from support.mcp_clients import connected
from support.servers.serving import served
from support.worlds import CALLER


def _token(world):
    return world.memory.tokens.create(CALLER).token


@contextmanager
def embedded(world):
    agent = world.memory.acting_as(CALLER)
    yield lambda name, **arguments: getattr(agent, name)(**arguments)


@contextmanager
def client(world):
    with served(world.memory) as url, Memory.connect(url, token=_token(world)) as remote:
        yield lambda name, **arguments: getattr(remote, name)(**arguments)


@contextmanager
def async_client(world):
    with (
        served(world.memory) as url,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(AsyncMemory.connect(url, token=_token(world))) as remote,
    ):
        yield lambda name, **arguments: portal.call(partial(getattr(remote, name), **arguments))


@contextmanager
def http(world):
    headers = {"authorization": f"Bearer {_token(world)}"}
    with served(world.memory) as url, httpx.Client(base_url=url, headers=headers, trust_env=False) as raw:

        def call(name, **arguments):
            reply = raw.post(f"/v1/{name.removesuffix('_page')}", json=arguments)
            sent = {key: value for key, value in reply.headers.items() if key != "date"}
            body = reply.json()
            return {**(body if isinstance(body, dict) else {}), "http": [reply.status_code, sent, reply.text]}

        yield call


@contextmanager
def mcp(world):
    with connected(MemoryServer(world.memory.acting_as(CALLER))) as tools:

        def call(name, **arguments):
            result = tools(name.replace("records_page", "list_records"), **arguments)
            return {**(result.structured_content or {}), "mcp": [result.is_error, result.content]}

        yield call


@contextmanager
def command_line(world):
    """The commands reach the open store through its server."""

    def call(name, **arguments):
        if name in ("fact", "check_citations"):
            return None
        if name == "records_page":
            name, arguments = "records", {key: arguments[key] for key in arguments.keys() & {"subject"}}
        words = [arguments.pop(key) for key in ("id", "query", "text") if key in arguments]
        for key, value in arguments.items():
            option = "--" + key.replace("_", "-")
            value = json.dumps(value) if key in ("where", "conversation") else value
            for each in value if isinstance(value, list) else [value]:
                words += [option] * each if isinstance(each, bool) else [option, each]
        words += ["--yes"] if name == "erase" else []
        ran = commands.run(name, *words, "--store", world.folder, "--as", CALLER, "--json")
        body = json.loads(ran.out) if ran.code == 0 and name not in ("records", "history") else {}
        return {**body, "command": [ran.code, ran.out, ran.err]}

    with served(world.memory):
        yield call
