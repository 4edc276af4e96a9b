"""The real `attestmem serve`, with the real models: the manual's examples, commands, and its end."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from attestmem import Memory
from attestmem.client import local_socket
from attestmem.service.server import Service
from support.commands import run
from support.servers.serving import http_client, is_listening, until

MANUAL = Path(__file__).parents[3] / "docs/engineers/service.md"


@contextmanager
def serving(folder, launcher=()):
    log = folder.with_name("serve.log")
    command = [*launcher, sys.executable, "-m", "attestmem", "serve", "--port", "0", "--store", folder]
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors, cwd=folder.parent) as process:
        try:
            until(lambda: "Serving on" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            process.url, process.log = re.search(r"Serving on (\S+)", log.read_text())[1], log
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    # Too long a path for a socket's address.
    folder = tmp_path_factory.mktemp("serve") / ("store-" + "x" * 120)
    with serving(folder) as process, http_client(process.url) as http:
        until(lambda: http.get("/readyz").is_success, 600)
        process.folder = folder
        process.token = run("token", "create", "owner", "--store", folder).out.strip()
        yield process


def examples(language, server):
    for code in re.findall(rf"```{language}\n(.*?)```", MANUAL.read_text(), re.DOTALL):
        code = code.replace("http://127.0.0.1:8470", server.url)
        yield subprocess.run(
            [*{"bash": ["bash", "-e"], "python": [sys.executable]}[language], "-c", code],
            env={**os.environ, "ATTESTMEM_TOKEN": server.token, "no_proxy": "127.0.0.1"},
            cwd=server.folder.parent,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout


def test_the_curl_example_works(server):
    (printed,) = examples("bash", server)
    record, grant, result, certificate = map(json.loads, printed.splitlines())
    assert (result["evidence"][0]["record"], grant["subject"]) == (record, {"all": True})
    assert certificate["records_erased"] == 1
    logged = server.log.read_text()
    assert "POST /v1/recall 200" in logged
    assert not any(secret in logged for secret in ("ACME", "April", "support-bot", server.token))


def test_the_python_examples_work(server):
    assert list(examples("python", server)) == [
        "Refunded 75 EUR for the May invoice\n",
        "Prefers to be called after 16:00\n",
    ]


def test_commands_go_through_the_server_whatever_the_proxy_variables(server, tmp_path, monkeypatch):
    store, rows = ("--store", server.folder, "--json"), tmp_path / "rows.csv"
    rows.write_text("text,subject,occurred_at\nThe policy number is PX-2231,case-1,2026-03-04\n")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "other.example")
        assert [run("import", rows, *store).json()["written"] for _ in range(2)] == [1, 0]
        asked = ("recall", "What is the policy number?", "--subject", "case-1", *store)
        assert [run(*asked, *who).json()["outcome"] for who in ((), ("--as", "x"))] == ["found", "no_match"]
        assert run("erase", "--subject", "case-1", "--yes", *store).json()["records_erased"] == 1
        assert run("verify", *store).json()["ok"]
        assert (
            run("history", "absent", *store).code,
            run("remember", "", "--subject", "s", *store).code,
        ) == (1, 2)


def test_a_command_that_needs_the_store_to_itself_says_who_has_it(server):
    for command in ("serve", "reembed"):
        ran = run(command, "--store", server.folder)
        assert ran.code == 1 and f"held by a server (process {server.pid})" in ran.err


def test_the_socket_needs_the_master_key_and_takes_no_other_token(server, monkeypatch):
    path = server.folder / "locks" / local_socket.SOCKET
    assert path.stat().st_mode & 0o077 == 0
    nonce = json.loads(path.with_name("holder.json").read_text())["nonce"]
    credential = local_socket.credential(server.folder, nonce)
    with local_socket.address(server.folder) as address:
        for bearer, status in ((credential, 200), (nonce, 401), (server.token, 401)):
            with http_client("http://here", bearer, transport=httpx.HTTPTransport(uds=address)) as http:
                assert http.get("/v1/whoami").status_code == status
    with http_client(server.url, credential) as http:
        assert http.get("/v1/whoami").status_code == 401
    monkeypatch.setenv("ATTESTMEM_MASTER_KEY", "ab" * 32)
    refused = run("records", "--store", server.folder)
    assert refused.code == 1 and "master key" in refused.err


def test_variables_point_commands_at_a_server_unless_a_store_is_named(server, folder, monkeypatch):
    monkeypatch.setenv("ATTESTMEM_URL", server.url)
    monkeypatch.setenv("ATTESTMEM_STORE", str(folder))
    assert "ATTESTMEM_TOKEN" in run("records").err
    monkeypatch.setenv("ATTESTMEM_TOKEN", server.token)
    record = run("remember", "Sent from afar", "--subject", "case-2", "--json").json()
    with Memory.connect(server.url, token=server.token) as memory:
        assert memory.get(record["id"]).text == "Sent from afar"
    assert "there is no store" in run("records", "--store", folder).err


def test_sigterm_finishes_the_call_in_flight_and_a_crash_leaves_the_store_usable(folder, monkeypatch):
    monkeypatch.setenv("ATTESTMEM_PROFILE", "fast")
    token = run("token", "create", "owner", "--store", folder).out.strip()
    with serving(folder):
        pass
    assert (folder / "locks" / local_socket.SOCKET).exists()
    assert len(run("token", "list", "--store", folder, "--json").json()) == 1
    assert not (folder / "locks" / local_socket.SOCKET).exists()

    body = b'{"text": "In flight", "subject": "s"}'
    head = (
        f"POST /v1/remember HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
    )
    with serving(folder) as process:
        address = ("127.0.0.1", httpx.URL(process.url).port)
        with socket.create_connection(address, timeout=60) as connection:
            connection.sendall(head.encode())
            assert connection.recv(1000).startswith(b"HTTP/1.1 100")
            process.send_signal(signal.SIGTERM)
            until(lambda: not local_socket.is_served(folder))
            connection.sendall(body)
            assert connection.recv(12) == b"HTTP/1.1 200"
        assert process.wait(60) == 0
    assert not (folder / "locks" / local_socket.SOCKET).exists()
    with Memory.open(folder) as memory:
        assert [each.text for each in memory.records()] == ["In flight"] and memory.verify().ok


def test_more_idle_connections_than_the_process_may_have_files_are_shed(folder, monkeypatch):
    monkeypatch.setenv("ATTESTMEM_PROFILE", "fast")
    token = run("token", "create", "owner", "--store", folder).out.strip()
    limited = ("sh", "-c", 'ulimit -n 256 && exec "$@"', "sh")
    with serving(folder, limited) as process, ExitStack() as held:
        for _ in range(300):
            held.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(process.url).port)))
        with Memory.connect(process.url, token=token, retries=0, timeout=120) as memory:
            memory.remember("Refunded the April invoice", subject="s")
            assert memory.recall("Refunded the April invoice", leads=True).outcome != "unavailable"
            assert memory.erase(subject="s").records_erased == 1
    assert process.log.read_text().count("surplus") == 1 and process.log.stat().st_size < 2_000


def test_workers_share_the_log_and_its_erasures_and_end_with_the_server(folder, monkeypatch):
    monkeypatch.setenv("ATTESTMEM_PROFILE", "fast")
    monkeypatch.setenv("ATTESTMEM_SERVICE__WORKERS", "2")
    token, text = run("token", "create", "owner", "--store", folder).out.strip(), "Refunded the April invoice"

    def worker(number):
        return int(until(lambda: re.findall(r"as process (\d+)", server.log.read_text())[number:], 300)[0])

    def connected_while_stopped(other):
        os.kill(other, signal.SIGSTOP)
        try:
            memory = held.enter_context(Memory.connect(server.url, token=token, retries=0, timeout=120))
            memory.maintenance.verifier_keys()
            return memory
        finally:
            os.kill(other, signal.SIGCONT)

    with serving(folder) as server, ExitStack() as held:
        one, other = connected_while_stopped(worker(0)), connected_while_stopped(server.pid)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda each: [each.remember(text, subject=s) for s in "ab" * 5], (one, other)))
        for each in (one, other):
            assert text in each.recall(text, subject="a", leads=True).model_dump_json()
        assert len(list((folder / "index").iterdir())) == 2
        assert other.erase(subject="a").records_erased == one.erase(subject="b").records_erased == 10
        assert [each.recall(text).cause for each in (one, other)] == ["nothing_stored"] * 2
        os.kill(worker(0), signal.SIGKILL)
        assert one.verify().ok
        worker(1)
        server.kill()
        until(lambda: not is_listening(httpx.URL(server.url).port))
    with Memory.open(folder) as memory:
        assert memory.verify().ok


def test_without_a_port_commands_still_reach_the_holder(memory, folder):
    issued = memory.tokens.create("bot")
    with Service(memory, listen=False) as service:
        assert (service.url, run("token", "revoke", issued.id, "--store", folder).code) == ("", 0)
    assert memory.tokens.list() == []
