import json
import logging
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from mcp import StdioServerParameters, stdio_client

from attestmem import ALL, ServiceUnavailable
from attestmem.adapters.mcp import MemoryServer
from attestmem.adapters.mcp_http import application
from support import commands
from support.mcp_clients import connected, over_http
from support.servers.serving import served
from support.standin import StandInModels
from support.tracing import caught_telemetry

REFUND, QUESTION = "The refund amount was 240 EUR", "What was the refund amount?"
TESTS = str(Path(__file__).parents[2])
# The real command, but for its models, which take seconds to load.
COMMAND = [
    sys.executable,
    "-c",
    f"import sys; sys.path.insert(0, {TESTS!r})\n"
    "from attestmem import cli\nfrom attestmem.runtime import lifetime\n"
    "from support.standin import StandInModels\n"
    "lifetime.Models = lambda *_: StandInModels()\ncli.main()",
    "mcp",
]
HANDSHAKE = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
ACCEPT = {"accept": "application/json, text/event-stream"}


def request(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


@pytest.fixture
def stocked(memory):
    memory.remember(REFUND, subject="acme", scope="billing")
    memory.remember("The fraud score is 97", subject="acme", scope="risk")
    memory.grant("bot", subject="acme", scope="billing", actions=("read", "write"))
    return memory


@pytest.fixture
def tools(stocked):
    with connected(MemoryServer(stocked.acting_as("bot"))) as tools:
        yield tools


def outcome(tools, query=QUESTION):
    return tools("recall", query=query, subject="acme").structured_content["outcome"]


def test_no_tool_erases_grants_audits_or_takes_an_identity(tools):
    offered = tools.tools()
    reads = {"recall", "brief", "check_answer", "check_citations", "get", "history", "list_records"}
    assert set(offered) == reads | {"resolve", "override", "remember", "correct", "challenge", "reverify"}
    assert {name for name, tool in offered.items() if tool.annotations.read_only_hint} == reads
    for tool in offered.values():
        assert (tool.input_schema["additionalProperties"], tool.output_schema["type"]) == (False, "object")
        assert all(field["description"] for field in tool.input_schema["properties"].values())
    for each in offered["recall"].output_schema["discriminator"]["mapping"]:
        assert f"- {each}:" in offered["recall"].description
    for name in ("principal", "acting_as", "profile"):
        refused = tools("recall", query="What is the fraud score?", **{name: "owner"})
        assert (refused.is_error, refused.content[0].text) == (
            True,
            f"InvalidInput: {name} is not a known field",
        )
    assert tools("erase", subject="acme").is_error


def test_every_tool_gives_a_structured_result_that_fits_its_schema(tools):
    tools.tools()

    def structured(tool, **arguments):
        result = tools(tool, **arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    where = {"subject": "acme", "scope": "billing"}
    record = structured(
        "remember", text="The due date is May", key="due", metadata={"n": 1}, ref=None, **where
    )
    assert (record["written_by"], record["metadata"]) == ("bot", {"n": 1})
    found = structured("recall", query="What is the due date?", limit=None)
    assert found["evidence"][0]["record"] == record == structured("get", id=record["id"])
    assert structured("check_citations", receipt=found["receipt"], ids=[record["id"]])["supported"]
    assert structured("override", receipt=found["receipt"], ground="other") == {"done": True}
    assert structured("correct", id=record["id"], text="The due date is June")["version"] == 2
    assert len(structured("history", id=record["id"])["records"]) == 2
    for opinion in ("challenge", "reverify"):
        assert structured(opinion, id=record["id"], reason="Checked") == {"done": True}
    structured("remember", text="The due date is July", key="due", source="letter", **where)
    assert structured("recall", query="What is the due date?")["outcome"] == "contested"
    hidden = structured("recall", query="What is the fraud score?", subject="acme")
    assert (hidden["outcome"], "evidence" in hidden) == ("no_match", False)
    assert structured("resolve", receipt=hidden["receipt"], resolution="asked_user") == {"done": True}
    page = structured("list_records", limit=2)
    assert len(page["records"] + structured("list_records", cursor=page["next_cursor"])["records"]) == 3
    conflict = tools("correct", id=record["id"], text="The due date is never", expected_version=1)
    assert conflict.is_error
    assert conflict.content[0].text.startswith("VersionConflict: ")


def test_an_outage_is_an_error_with_its_outcome(tools, monkeypatch):
    monkeypatch.setattr(StandInModels, "embed", lambda *_: 1 / 0)
    result = tools("recall", query=QUESTION)
    assert (result.is_error, result.structured_content["outcome"]) == (True, "unavailable")


def test_a_read_only_server_refuses_writes(stocked):
    with connected(MemoryServer(stocked.acting_as("bot"), read_only=True, profile="strict")) as tools:
        assert "remember" not in tools.tools()
        assert tools("remember", text="A note", subject="acme", scope="billing").is_error
        receipt = tools("recall", query=QUESTION).structured_content["receipt"]
    assert stocked.audit.recall(receipt).profile == "strict"


def test_errors_logs_and_spans_repeat_no_text(stocked, caplog, monkeypatch):
    def broken(*_, **__):
        raise RuntimeError("canary")

    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr("attestmem.records.read.fetch", broken)
    server = MemoryServer(stocked.acting_as("bot"))
    assert [each for each in server.middleware if "_otel" in type(each).__module__] == []
    with caught_telemetry() as caught, connected(server) as tools:
        failures = [
            tools("recall", query=["canary"], limit="canary"),
            tools("recall", subject="canary"),
            tools("remember", text="canary", subject="canary"),
            tools("remember", text="canary", subject="acme", occurred_at="canary"),
            tools("get", id="canary"),
            tools("canary"),
        ]
        tools("recall", query="canary", subject="canary")
    assert all(each.is_error for each in failures)
    assert "RuntimeError" in caplog.text
    assert "canary" not in f"{failures}{caplog.text}{caught.everything()}"
    search, call = caught.spans[-2:]
    assert (call.name, search.parent) == ("tools/call recall", call.context)
    assert caught.spans[0].attributes["error.type"] == "tool_error"


@contextmanager
def asgi(memory, identify):
    from starlette.testclient import TestClient

    with TestClient(application(memory, identify), "http://127.0.0.1:1", headers=ACCEPT) as client:
        client.headers["authorization"] = "Bearer any"
        yield client


def test_a_malformed_message_is_neither_echoed_nor_logged(stocked, caplog):
    caplog.set_level(logging.DEBUG)
    with asgi(stocked, lambda _: "bot") as client:
        replies = [
            client.post("/mcp", json=body)
            for body in (
                {"canary": "canary"},
                request("tools/call", {"name": "recall", "arguments": "canary"}),
                request("tools/call", {"name": "recall", "arguments": {"query": "canary" * 400_000}}),
            )
        ]
    assert [reply.status_code for reply in replies] == [400, 200, 413]
    assert "canary" not in caplog.text + "".join(reply.text for reply in replies)


def test_a_token_that_cannot_be_checked_is_an_outage(stocked):
    def down(_):
        raise ServiceUnavailable("the ledger cannot be used")

    with asgi(stocked, down) as client:
        reply = client.post("/mcp", json=request("initialize", HANDSHAKE))
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--as PRINCIPAL"),
        (["--as", ""], "must not be empty"),
        (["--http", "--as", "bot"], "each token says who calls"),
        (["--as", "bot", "--port", "0"], "need --http"),
        (["--as", "bot", "--profile", "loose"], "profile"),
    ],
)
def test_the_command_refuses_to_guess_who_calls(stocked, folder, arguments, cause):
    stocked.close()
    ran = commands.run("mcp", "--store", folder, *arguments)
    assert (ran.code, ran.out) == (2, "")
    assert cause in ran.err


def test_an_owner_s_token_in_the_environment_is_not_taken_for_the_agent_s(stocked, monkeypatch):
    with served(stocked) as url:
        monkeypatch.setenv("ATTESTMEM_URL", url)
        monkeypatch.setenv("ATTESTMEM_TOKEN", stocked.tokens.create("owner").token)
        ran = commands.run("mcp")
    assert ran.code == 2
    assert "--as owner" in ran.err


def over_stdio(*arguments, **variables):
    words = [*COMMAND[1:], *map(str, arguments)]
    return stdio_client(StdioServerParameters(command=COMMAND[0], args=words, env=variables), sys.__stderr__)


def test_over_stdio_an_erasure_reaches_the_store_that_the_agent_holds(stocked, folder, open_memory):
    stocked.close()
    with connected(over_stdio("--store", folder, ATTESTMEM_PRINCIPAL="bot"), mode="legacy") as tools:
        assert (outcome(tools), outcome(tools, "What is the fraud score?")) == ("found", "no_match")
        assert commands.run("erase", "--subject", "acme", "--yes", "--store", folder).code == 0
        assert outcome(tools) == "no_match"
    assert open_memory().verify()


def test_over_stdio_a_server_s_token_says_who_calls(stocked):
    token = stocked.tokens.create("bot").token
    with served(stocked) as url, connected(over_stdio(ATTESTMEM_URL=url, ATTESTMEM_TOKEN=token)) as tools:
        assert (outcome(tools), outcome(tools, "What is the fraud score?")) == ("found", "no_match")


@contextmanager
def started(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *map(str, arguments)], text=True, **pipes) as process:
        try:
            yield process
            process.send_signal(signal.SIGTERM)
            assert (process.wait(60), process.stderr.read()) == (0, "")
        finally:
            process.kill()


def test_a_signal_closes_the_store_while_the_agent_is_still_connected(stocked, folder):
    stocked.close()
    with started("--store", folder, "--as", "bot") as process:
        print(json.dumps(request("initialize", HANDSHAKE)), file=process.stdin, flush=True)
        assert "Only `found` is an answer" in json.loads(process.stdout.readline())["result"]["instructions"]
    assert not (folder / "locks" / "holder.json").exists()


def test_over_http_each_token_has_its_own_grants_while_a_server_holds_the_store(stocked, folder):
    stocked.grant("analyst", subject=ALL, scope="risk")
    bot, analyst = (stocked.tokens.create(name) for name in ("bot", "analyst"))
    with served(stocked), started("--store", folder, "--http", "--port", 0) as process:
        url = process.stderr.readline().split()[-1]
        assert url.startswith("http://127.0.0.1:")
        with (
            connected(over_http(url, bot.token)) as first,
            connected(over_http(url, analyst.token), mode="legacy") as second,
        ):
            assert [outcome(each) for each in (first, second)] == ["found", "no_match"]
            assert [outcome(each, "What is the fraud score?") for each in (first, second)] == [
                "no_match",
                "found",
            ]

        def status(token, **headers):
            headers |= {"authorization": f"Bearer {token}"} if token else {}
            body = request("initialize", HANDSHAKE)
            return httpx.post(url, json=body, headers=ACCEPT | headers, trust_env=False).status_code

        stocked.tokens.revoke(bot.id)
        assert [status(each) for each in (None, "wrong", bot.token, analyst.token)] == [401, 401, 401, 200]


def test_over_http_each_tenant_s_token_reaches_its_own_store(tmp_path):
    root = tmp_path / "tenants"
    north, south = (
        commands.run("tenant", "create", name, "--tenants", root).out.strip() for name in ("north", "south")
    )
    with started("--tenants", root, "--http", "--port", 0) as process:
        url = process.stderr.readline().split()[-1]
        with connected(over_http(url, north)) as first, connected(over_http(url, south)) as second:
            assert not first("remember", text=REFUND, subject="acme").is_error
            assert [outcome(each) for each in (first, second)] == ["found", "no_match"]
        assert httpx.post(url, headers={"authorization": "Bearer wrong"}, trust_env=False).status_code == 401


def test_subject_confines_the_agent_over_either_transport_while_a_server_holds_the_store(stocked, folder):
    stocked.remember("The fee is 5 EUR", subject="policy")
    stocked.grant("bot", subject=ALL, actions=("read", "write"))
    confined = ("--store", folder, "--subject", "zenith", "--shared", "policy")
    with served(stocked), started("--http", "--port", 0, *confined) as process:
        url = process.stderr.readline().split()[-1]
        for way in (over_http(url, stocked.tokens.create("bot").token), over_stdio("--as", "bot", *confined)):
            with connected(way) as tools:
                assert outcome(tools) == "no_match"
                assert tools("remember", text="A note").structured_content["subject"] == "zenith"
                records = tools("list_records").structured_content["records"]
                assert {each["subject"] for each in records} == {"policy", "zenith"}
