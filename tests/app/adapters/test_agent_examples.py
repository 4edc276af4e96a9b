"""The examples of docs/engineers/agents.md, run as they are written, with the real models."""

import support.no_tracking  # noqa: F401

# isort: split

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


TURN, STDIO, HTTP, LANGGRAPH = zip(blocks("python"), blocks("text"), strict=True)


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


def test_the_http_example_runs(prepared, capfd, monkeypatch):
    token = commands.run("token", "create", "support-bot", "--store", "store").out.strip()
    command, documented = re.search(r"`(attestmem mcp --http [^`]*)` serves `([^`]*)`", PAGE).groups()
    with subprocess.Popen([*command.split(), "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stderr.readline().split()[-1]
            assert documented in HTTP[0]
            monkeypatch.setenv("ATTESTMEM_TOKEN", token)
            assert_prints(capfd, HTTP[0].replace(documented, url), HTTP[1])
        finally:
            server.terminate()


@pytest.mark.parametrize("example", [TURN, LANGGRAPH], ids=["turn", "langgraph"])
def test_an_embedded_example_runs(capfd, monkeypatch, real_models, example):
    monkeypatch.setattr("attestmem.runtime.lifetime.Models", lambda *_: real_models)
    assert_prints(capfd, *example)
