"""Both clients, through a proxy that loses replies or answers by itself."""

import asyncio
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from attestmem import (
    AsyncMemory,
    Denied,
    Erased,
    Found,
    InvalidInput,
    Memory,
    ServiceUnavailable,
    StoreError,
    Unavailable,
)
from attestmem.api.operation import OPERATIONS
from attestmem.client.exchange import Exchange
from attestmem.service import problems
from support.servers.serving import connected, http_client, served

LOSE = "lose the reply"
BUSY = (503, problems.overloaded().response().body)


@pytest.fixture(params=["blocking", "async"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def running_proxy(url):
    class Forwarder(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            proxy.requests += 1
            step = proxy.script.pop(0) if proxy.script else None
            if callable(step):
                step = step()
            if not isinstance(step, tuple):
                reply = upstream.post(self.path, content=body, headers=dict(self.headers))
                if step == LOSE:
                    return
                step = (reply.status_code, reply.content)
            self.send_response(step[0])
            self.end_headers()
            self.wfile.write(step[1])

    with http_client(url) as upstream, ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        yield proxy
        proxy.shutdown()


@pytest.fixture
def proxy(running_proxy):
    running_proxy.script, running_proxy.requests = [], 0
    return running_proxy


@pytest.fixture
def remote(kind, proxy, token, monkeypatch):
    monkeypatch.setattr("attestmem.client.exchange._FIRST_PAUSE", 0.001)
    with connected(kind, proxy.url, token) as memory:
        yield memory


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_a_write_whose_reply_is_lost_takes_effect_once(remote, proxy, store, subject):
    proxy.script = [LOSE, LOSE, None] * 3
    one = remote.remember("Lives in Ghent", subject=subject)
    many = remote.remember_many(
        [{"text": "Same", "subject": subject, "ref": ref} for ref in (None, None, "r")]
    )
    assert list(store.records(subject)) == [one, *many]
    second = remote.correct(one.id, "Lives in Bruges", expected_version=1)
    assert (store.history(one.id)[1:], proxy.requests) == ([second], 9)


def test_a_late_retry_does_not_bring_an_erased_record_back(remote, proxy, store, subject):
    proxy.script = [LOSE, lambda: store.erase(subject=subject) and None]
    with pytest.raises(Erased):
        remote.remember("Lives in Ghent", subject=subject)
    assert list(store.records(subject)) == []


@pytest.mark.parametrize("fault", [LOSE, (502, b"<html>"), (503, b"<html>"), (504, b"")])
def test_a_call_that_may_have_arrived_is_not_repeated_blindly(remote, proxy, store, subject, fault):
    proxy.script = [fault]
    with pytest.raises(ServiceUnavailable, match="may or may not have taken effect"):
        remote.grant(subject, subject=subject)
    assert (proxy.requests, len(store.grants(subject))) == (1, int(fault == LOSE))


def test_any_call_that_did_not_begin_is_sent_again(remote, proxy, store, subject):
    proxy.script = [BUSY, (429, b"slow down")]
    assert [remote.grant(subject, subject=subject)] == store.grants(subject)


def test_a_recall_is_tried_again_and_then_unavailable(remote, proxy, store, subject):
    store.remember("The invoice was refunded", subject=subject)
    proxy.script = [LOSE, BUSY, (502, b"")]
    assert isinstance(remote.recall("Was the invoice refunded?", subject=subject), Found)
    proxy.script = [LOSE] * 9
    assert isinstance(remote.recall("Was the invoice refunded?", subject=subject), Unavailable)
    assert proxy.requests == 8


@pytest.mark.parametrize("reply", [(200, b"<html>Sign in</html>"), (200, b"{}"), (404, b"{}"), (302, b"")])
def test_another_programs_reply_is_never_an_absence(remote, proxy, reply):
    proxy.script = [reply, reply]
    assert isinstance(remote.recall("Anything?"), Unavailable)
    with pytest.raises(ServiceUnavailable, match="not one of an attestmem server"):
        remote.get("some id")


def test_a_server_that_is_down_gives_unavailable(kind, closed_port):
    with connected(kind, closed_port, "token", retries=1) as remote:
        result = remote.acting_as("bot").recall("Anything?")
        assert isinstance(result, Unavailable) and result.retryable
        with pytest.raises(ServiceUnavailable, match="ConnectError") as raised:
            remote.erase(subject="s")
        assert "may or may not" not in str(raised.value)


def test_a_server_that_hangs_gives_unavailable(kind, url, token, stall):
    recall = stall("recall")
    with connected(kind, url, token, timeout=0.1, retries=50) as remote:
        result = remote.recall("Anything?")
    recall.release.set()
    assert isinstance(result, Unavailable) and len(recall.begun) <= 2


def test_a_wrong_token_or_path_is_an_error_and_no_outage(kind, url, token):
    with connected(kind, url, "amt_wrong") as remote, pytest.raises(Denied, match="in force"):
        remote.recall("Anything?")
    with connected(kind, f"{url}/wrong", token) as remote, pytest.raises(InvalidInput, match="check its URL"):
        remote.get("some id")


def test_a_closed_client_says_so_and_only_its_maker_closes_it(kind, url, token):
    with connected(kind, url, token) as remote:
        remote.acting_as("bot").close()
        assert remote.verify().ok
        remote.close()
        with pytest.raises(StoreError, match="closed"):
            remote.get("some id")


def test_no_proxy_variable_redirects_plain_http(kind, url, token, proxy, monkeypatch):
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, proxy.url)
    monkeypatch.setenv("no_proxy", "other.example")
    with connected(kind, f"{url}/v1/", f"{token}\n") as remote:
        assert (remote.recall("Anything?", subject="none").outcome, proxy.requests) == ("no_match", 0)


def test_a_crowd_of_async_calls_waits_its_turn_and_a_cancelled_one_gives_it_back(store, token):
    async def crowd(url):
        async with AsyncMemory.connect(url, token=token, retries=0) as memory:
            doomed = [asyncio.create_task(memory.roles()) for _ in range(40)]
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            for task in doomed:
                task.cancel()
            await asyncio.gather(*doomed, return_exceptions=True)
            return await asyncio.gather(*(memory.roles() for _ in range(150)))

    with served(store) as url:
        assert asyncio.run(crowd(url)) == [store.roles()] * 150


def test_pauses_grow_and_heed_retry_after():
    def pauses(**headers):
        exchange = Exchange(OPERATIONS["verify"], OPERATIONS["verify"].arguments(), retries=3)
        return [exchange.next_pause(httpx.Response(503, headers=headers)) for _ in range(4)]

    first, second, third, last = pauses()
    assert 0.05 <= first <= second <= third <= 0.4 and last is None
    assert 7 < pauses(**{"retry-after": "7"})[0] <= 7.1
    assert pauses(**{"retry-after": "soon"})[0] <= 0.1
    assert pauses(**{"retry-after": "Fri, 01 Jan 2200 00:00:00 GMT"})[0] is None


@pytest.mark.parametrize(
    ("address", "options"),
    [
        ("localhost:8470", {}),
        ("http://name:secret@localhost", {}),
        ("http://localhost:99999", {}),
        (None, {}),
        ("http://localhost", {"token": "secret\r\nHost: other"}),
        ("http://localhost", {"token": None}),
        ("http://localhost", {"retries": -1}),
        ("http://localhost", {"tiemout": 1}),
        ("https://localhost", {"verify": "no such file"}),
    ],
)
def test_bad_arguments_of_connect_are_refused(address, options):
    with pytest.raises(InvalidInput) as raised:
        Memory.connect(address, **{"token": "secret", **options})
    assert "secret" not in str(raised.value)
