"""The examples of docs/engineers/agents.md, run as they are written, with the real models."""

import support.no_tracking  # noqa: F401

# isort: split

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support import commands

PAGE = (Path(__file__).parents[3] / "docs/engineers/agents.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


OPENAI, PYDANTIC = (each for each in blocks("python") if "def reply" in each)
TURN, STDIO, HTTP, LANGCHAIN, LANGGRAPH = zip(
    (each for each in blocks("python") if "def reply" not in each), blocks("text"), strict=True
)
ASKED = [{"query": "How much was refunded?"}, {"query": "How much was refunded?", "subject": "ACME-51170"}]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture
def prepared(real_models):
    for line in blocks("sh")[0].splitlines():
        ran = commands.run(*shlex.split(line)[1:], models=real_models)
        assert ran.code == 0, ran.err


def assert_prints(capfd, code, printed):
    capfd.readouterr()
    exec(code, {"__name__": __name__})
    assert capfd.readouterr().out == printed


def test_the_stdio_example_starts_the_server_as_a_host_s_entry_does(prepared, capfd):
    entry = json.loads(blocks("json")[0])["mcpServers"]["memory"]
    assert f'command="{entry["command"]}"' in STDIO[0]
    assert json.dumps(entry["args"]) in STDIO[0]
    assert_prints(capfd, *STDIO)


def outcomes(results):
    return " ".join(re.search(r"outcome\W+(\w+)", str(each))[1] for each in results)


def openai_model():
    """It makes the two recalls, and then says how they came out."""
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

    def answer(call):
        results = [each["output"] for each in call.input if each.get("type") == "function_call_output"]
        return [assistant_message(outcomes(results))]

    calls = [function_call("recall", each, call_id=str(n)) for n, each in enumerate(ASKED)]
    return ScriptedModel([calls, ModelStep.respond(answer)])


def pydantic_model():
    from pydantic_ai import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def respond(messages, _):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("recall", each) for each in ASKED])
        return ModelResponse([TextPart(outcomes(part.content for part in messages[-1].parts))])

    return FunctionModel(respond)


def test_the_http_examples_run_confined_to_their_customer(prepared, capfd, monkeypatch):
    token = commands.run(*re.search(r"`attestmem (token delegate [^`]*)`", PAGE)[1].split()).out.strip()
    command, documented = re.search(r"`(attestmem mcp --http [^`]*)` serves `([^`]*)`", PAGE).groups()
    with subprocess.Popen([*command.split(), "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stderr.readline().split()[-1]
            assert all(documented in each for each in (HTTP[0], OPENAI, PYDANTIC))
            monkeypatch.setenv("ATTESTMEM_TOKEN", token)
            assert_prints(capfd, HTTP[0].replace(documented, url), HTTP[1])
            for code, model in ((OPENAI, openai_model()), (PYDANTIC, pydantic_model())):
                exec(code.replace(documented, url), example := {})
                assert asyncio.run(example["reply"]("Was I refunded?", token, model)) == "found no_match"
        finally:
            server.terminate()


@pytest.mark.parametrize("example", [TURN, LANGCHAIN, LANGGRAPH], ids=["turn", "langchain", "langgraph"])
def test_an_embedded_example_runs(capfd, monkeypatch, real_models, example):
    monkeypatch.setattr("attestmem.runtime.lifetime.Models", lambda *_: real_models)
    assert_prints(capfd, *example)
