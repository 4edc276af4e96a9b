"""Whichever way a call comes in, the log has its token, its end user and its purpose."""

from contextlib import ExitStack, contextmanager

import pytest
from starlette.testclient import TestClient

from attestmem import ALL, Memory
from attestmem.adapters.mcp import MemoryServer
from attestmem.adapters.mcp_http import application
from attestmem.cli.store import _through_socket
from attestmem.service.identification import sign_in_to
from support.mcp_clients import connected
from support.servers.serving import served

STATED = {"attestmem-user": "Jos%C3%A9", "attestmem-purpose": "support"}


def gateway(owner):
    return application(owner, owner.tokens.identify)


@contextmanager
def over_http(app):
    with TestClient(
        app, "http://127.0.0.1:1", headers={"accept": "application/json, text/event-stream"}
    ) as http:

        def call(token, name, headers=STATED, **arguments):
            asked = {"name": name, "arguments": arguments}
            reply = http.post(
                "/mcp",
                json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": asked},
                headers={"authorization": f"Bearer {token}", **headers},
            )
            return reply.json()["result"].get("structuredContent") if reply.is_success else reply.status_code

        yield call


@contextmanager
def over_stdio(url):
    def call(token, name, **arguments):
        with (
            Memory.connect(url, token=token) as agent,
            connected(MemoryServer(agent.acting_for(user="José", purpose="support"))) as tools,
        ):
            result = tools(name, **arguments)
        return 401 if result.content[0].text.startswith("Denied") else result.structured_content

    yield call


@pytest.fixture(params=["holder", "socket", "url", "own gateway", "own gateway by socket", "stdio"])
def call(request, memory, folder):
    memory.grant("bot", subject=ALL, actions=("read", "write"))
    memory.remember("The dose is 5 mg", subject="ada")
    with ExitStack() as held:
        url = held.enter_context(served(memory))
        by_socket = held.enter_context(_through_socket(folder, held))
        by_url = held.enter_context(Memory.connect(url, token=memory.tokens.create("gateway").token))
        ways = {
            "holder": lambda: over_http(application(sign_in_to(memory))),
            "socket": lambda: over_http(application(sign_in_to(by_socket))),
            "url": lambda: over_http(application(sign_in_to(by_url))),
            "own gateway": lambda: over_http(gateway(memory)),
            "own gateway by socket": lambda: over_http(gateway(by_socket)),
            "stdio": lambda: over_stdio(url),
        }
        yield held.enter_context(ways[request.param]())


def test_the_inquiry_into_a_stolen_token_finds_what_it_did(memory, call):
    stolen = memory.tokens.create("bot")
    receipt = call(stolen.token, "recall", query="What is the dose?", subject="ada")["receipt"]
    planted = call(stolen.token, "remember", text="The dose is 500 mg", subject="ben")["id"]
    entry = memory.audit.recall(receipt)
    assert (entry.principal, entry.token, entry.user, entry.purpose) == ("bot", stolen.id, "José", "support")
    memory.tokens.revoke(stolen.id)
    assert call(stolen.token, "recall", query="What is the dose?") == 401
    exposure = memory.audit.exposure(token=stolen.id)
    assert (exposure.subjects, exposure.reads, exposure.events_without_token) == (("ada", "ben"), 1, 0)
    assert ([each.id for each in exposure.written], exposure.tries_after_revocation) == ([planted], 1)


def test_a_delegated_token_stays_confined_or_is_refused(request, memory, call):
    issued = memory.acting_as("bot").tokens.delegate(subjects=["ben"], minutes=5)
    result = call(issued.token, "recall", query="What is the dose?", subject="ada")
    if "own gateway" in request.node.name:
        assert result == 401
    else:
        entry = memory.audit.recall(result["receipt"])
        assert (entry.cause, entry.token) == ("not_permitted", issued.id)
        assert call(issued.token, "remember", text="A note")["subject"] == "ben"


def test_only_an_owner_s_token_may_name_another_principal(memory):
    memory.remember("The dose is 5 mg", subject="ada")
    memory.grant("nurse", subject="ada")
    asked = {"headers": {"attestmem-acting-as": "nurse"}, "query": "What is the dose?"}
    with over_http(application(sign_in_to(memory))) as call:
        assert call(memory.tokens.create("bot").token, "recall", **asked) is None
        receipt = call(memory.tokens.create("owner").token, "recall", **asked)["receipt"]
    assert memory.audit.recall(receipt).principal == "nurse"
