"""What the server refuses, and that neither its replies nor its log repeat the caller's text."""

import json
import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from attestmem import InvalidInput, ServiceUnavailable
from attestmem.api.operation import OPERATIONS
from attestmem.client.protocol import PROBLEM_TYPE, path_of
from attestmem.config.service import load_settings
from attestmem.service.admission import RateLimit
from attestmem.service.problems import Refusal
from attestmem.service.server import Service
from support.servers.serving import http_client, served, until

CANARY = "canary7731"
QUERY = {"query": "Anything?", "subject": "s"}


def problem(reply):
    assert reply.headers["content-type"] == "application/problem+json"
    body = reply.json()
    assert body["status"] == reply.status_code and body["title"] and body["detail"]
    return reply.status_code, body["type"].removeprefix(PROBLEM_TYPE)


@contextmanager
def begun(url, head):
    """A request that is written by hand, so that it can be left unfinished."""
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=30) as connection:
        connection.sendall(head.encode())
        yield connection


def head(token, *more):
    lines = ["POST /v1/recall HTTP/1.1", "Host: here", f"Authorization: Bearer {token}", *more]
    return "\r\n".join(lines) + "\r\n\r\n"


def test_every_operation_needs_a_token(url, http):
    served_names = [name for name, each in OPERATIONS.items() if not each.local]
    with http_client(url) as stranger:
        assert {problem(stranger.post(path_of(name))) for name in served_names} == {(401, "unauthenticated")}
        assert [stranger.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
        assert {path_of(name) for name in served_names} <= stranger.get("/openapi.json").json()[
            "paths"
        ].keys()
    for name in OPERATIONS.keys() - served_names:
        assert problem(http.post(path_of(name))) == (404, "no-such-path")


@pytest.mark.parametrize(
    "header", ["Bearer", "Bearer amt_wrong", "Bearer a.b.c", "Basic {}", "{}", "Bearer é{}"]
)
def test_a_wrong_token_is_refused(http, token, header):
    reply = http.post("/v1/recall", json=QUERY, headers={"authorization": header.format(token).encode()})
    assert problem(reply) == (401, "unauthenticated")
    assert reply.headers["www-authenticate"].startswith("Bearer")


def test_a_stranger_is_refused_before_the_body_is_read(url):
    with begun(url, head("amt_wrong", "Content-Length: 1000")) as connection:
        assert connection.recv(12) == b"HTTP/1.1 401"


def test_wrong_paths_and_methods_are_problems_too(http):
    for path in ("/", "/docs", "/redoc", "/v1/recall/"):
        assert problem(http.get(path)) == (404, "no-such-path")
    reply = http.get("/v1/recall")
    assert (problem(reply), reply.headers["allow"]) == ((405, "wrong-method"), "POST")


def test_a_large_body_is_refused_before_it_ends(url, token, http):
    with begun(url, head(token, "Content-Length: 99999999999")) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    with begun(url, head(token, "Transfer-Encoding: chunked")) as connection:
        connection.sendall(b"%x\r\n%s\r\n" % (2**20, b" " * 2**20) * 3)
        assert connection.recv(12) == b"HTTP/1.1 413"
    padded = b'{"rows": []}' + b" " * 3 * 2**20
    assert problem(http.post("/v1/remember", content=padded)) == (413, "too-large")
    assert http.post("/v1/remember_many", content=padded).json() == []


def test_the_longest_record_fits_however_it_is_escaped(http, subject):
    text = b"\\ud83d\\ude00" * 100_000
    body = b'{"subject": "%s", "text": "%s"}' % (subject.encode(), text)
    assert len(http.post("/v1/remember", content=body).json()["text"]) == 100_000


@pytest.mark.parametrize("value", [b"1", b"{}", b"[[[]]]", b'"\\\\"', b'"\\""'])
def test_a_body_of_too_many_values_is_refused_before_it_is_parsed(http, value):
    reply = http.post("/v1/recall", content=b'{"query": [%s' % b",".join([value] * 140_000))
    assert (reply.status_code, reply.json()["detail"]) == (
        422,
        "the body has more than the limit of 131,072 JSON values",
    )


def test_punctuation_in_text_is_no_value_and_a_byte_order_mark_is_no_fault(http, subject):
    fields = {"text": '\\",,,,' + "," * 99_000, "subject": subject, "metadata": {"a": '"' + "[" * 60_000}}
    reply = http.post("/v1/remember", content=json.dumps(fields).encode("utf-8-sig"))
    assert reply.json()["text"] == fields["text"]


def test_a_recall_whose_token_cannot_be_checked_is_counted_as_an_outage(store, http, monkeypatch):
    def down(*_):
        raise ServiceUnavailable("the ledger is down")

    noted = []
    monkeypatch.setattr("attestmem.projections.tables.tokens.holder", down)
    monkeypatch.setattr(store._store.outages, "note", lambda: noted.append(1))
    assert http.post("/v1/recall", json=QUERY).json()["outcome"] == "unavailable"
    assert (http.post("/v1/grants").status_code, noted) == (503, [1])


def test_a_caller_that_stalls_is_cut_off(store, token):
    with served(store, body_seconds=0.05, idle_seconds=1) as url:
        with begun(url, head(token, "Content-Length: 10")) as connection:
            assert connection.recv(12) == b"HTTP/1.1 408"
        with begun(url, "POST /v1/recall HTTP/1.1\r\nHost:") as connection:
            assert connection.recv(12) == b""


def test_at_the_limit_of_connections_idle_strangers_go_first_and_no_call_is_cut(store, token, stall):
    recall = stall("recall")
    with served(store, max_connections=3) as url, http_client(url, token) as http, ExitStack() as held:

        def calling():
            body = json.dumps(QUERY)
            count = len(recall.begun)
            connection = held.enter_context(begun(url, head(token, f"Content-Length: {len(body)}") + body))
            until(lambda: len(recall.begun) > count)
            return connection

        stream = http.get("/v1/whoami").extensions["network_stream"]
        calls = [calling()]
        strangers = [held.enter_context(begun(url, "")) for _ in range(5)]
        assert [each.recv(1) for each in strangers[:4]] == [b""] * 4
        assert http.get("/v1/whoami").extensions["network_stream"] is stream
        calls += [calling(), calling()]
        assert held.enter_context(begun(url, "")).recv(1) == b""
        recall.release.set()
        assert [each.recv(12) for each in calls] == [b"HTTP/1.1 200"] * 3


def test_an_error_does_not_say_where_the_server_keeps_its_files(store, http, monkeypatch):
    def fail():
        raise OSError(24, "Too many open files", f"{store._runtime.folder}/keys/slots/00000000")

    monkeypatch.setattr(store._store.ledger.vault, "create_key", fail)
    reply = http.post("/v1/remember", json={"text": "x", "subject": "s"})
    assert (reply.status_code, "Too many open files" in reply.text) == (503, True)
    assert str(store._runtime.folder.parent) not in reply.text


def test_the_console_is_on_the_port_unless_it_is_switched_off(store, url):
    with served(store, console=False) as without, http_client(url, follow_redirects=True) as http:
        assert http.get("/console").headers["content-type"].startswith("text/html")
        assert problem(http.get(f"{without}/console")) == (404, "no-such-path")


def test_what_is_not_http_is_a_problem(url):
    with begun(url, f"{CANARY}\r\n\r\n") as connection:
        reply = connection.makefile("rb").read().decode()
    assert reply.startswith("HTTP/1.1 400") and f"{PROBLEM_TYPE}malformed" in reply and CANARY not in reply


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"text": "x", "subject": "s"', "not valid JSON"),
        (b'{"text": "\xff", "subject": "s"}', "not valid JSON"),
        (b'{"text": "\\ud800", "subject": "s"}', "not valid JSON"),
        (b'{"text": "x", "subject": "s", "confidence": NaN}', "not valid JSON"),
        (b'{"text": "x", "subject": "s", "metadata": {"n": 1e999}}', "infinity"),
        (b'{"text": "x", "subject": "s", "confidence": ' + b"9" * 9_000 + b"}", "not valid JSON"),
        (b'{"text": "x", "subject": "s", "metadata": {"n": ' + b"[" * 9 + b"]" * 9 + b"}}", "nested"),
        (b"[" * 500_000, "nested too deeply"),
        (b'["x"]', "must be a JSON object"),
        (b"", "text is required; subject is required"),
        (b'{"text": "x", "subject": "s", "principal": "p"}', "not known; it takes text, subject"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_with_its_cause(http, store, body, cause):
    reply = http.post("/v1/remember", content=body)
    assert problem(reply) == (422, "invalid-input") and cause in reply.json()["detail"]
    assert list(store.records("s")) == []


def test_rows_take_null_for_a_field_that_is_not_given(http, subject):
    reply = http.post("/v1/remember_many", json={"rows": [{"text": "x", "subject": subject, "scope": None}]})
    assert reply.json()[0]["scope"] == "default"


def test_only_an_owners_token_can_act_as_another(url, store, http):
    assert http.get("/v1/whoami", headers={"attestmem-acting-as": "Zo%C3%AB"}).json() == {"principal": "Zoë"}
    for name in ("", "owner", "%FF"):
        assert http.post("/v1/recall", json=QUERY, headers={"attestmem-acting-as": name}).status_code == 422
    with http_client(url, store.tokens.create("bot").token) as bot:
        assert bot.get("/v1/whoami").json() == {"principal": "bot"}
        assert bot.post("/v1/recall", json=QUERY, headers={"attestmem-acting-as": "other"}).status_code == 403


def test_no_log_and_no_error_repeats_the_callers_text(store, url, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    secret = store.tokens.create("owner").token
    record = {"text": CANARY, "subject": CANARY}
    with http_client(url, secret) as http:
        assert http.post("/v1/remember", json=record).status_code == 200
        assert http.post(
            "/v1/recall", json={"query": CANARY}, headers={"attestmem-acting-as": CANARY}
        ).is_success
        replies = [
            http.get(f"/{CANARY}"),
            http.request(CANARY, "/v1/recall"),
            http.post(f"/v1/recall?query={CANARY}", json=QUERY),
            http.post("/v1/recall", headers={"authorization": f"Bearer {CANARY}"}),
            http.post("/v1/remember", content=f'{{"{CANARY}": {CANARY}'),
            http.post("/v1/remember", json={**record, "occurred_at": CANARY}),
            http.post("/v1/remember", json={**record, "metadata": {CANARY: [[[[[[[[[]]]]]]]]]}}),
            http.post("/v1/remember_many", json={"rows": [{**record, CANARY: 1}]}),
            http.post(
                "/v1/import_rows", json={"rows": [{"number": 1, "origin": "o", "fields": {CANARY: 1}}]}
            ),
            http.post("/v1/grant", json={"principal": CANARY, "subject": {CANARY: 1}, "actions": [CANARY]}),
        ]
        for name, operation in OPERATIONS.items():
            nested = {field: {CANARY: {CANARY: CANARY}} for field in operation.arguments.model_fields}
            replies.append(http.post(path_of(name), json={**nested, CANARY: CANARY}))

        def crash(*_, **__):
            raise KeyError(record["text"])

        monkeypatch.setattr(OPERATIONS["remember"], "method", crash)
        replies.append(http.post("/v1/remember", json=record))
    assert problem(replies[-1]) == (500, "internal")
    assert [
        each.text for each in replies if each.is_success or CANARY in f"{each.text} {each.headers}".lower()
    ] == []
    ours = [each for each in caplog.records if not each.name.startswith(("httpx", "httpcore"))]
    logged = "\n".join(logging.Formatter().format(each) for each in ours)
    assert "POST /v1/remember 200" in logged and "A call failed with KeyError" in logged
    assert CANARY not in logged.lower() and secret not in logged


def test_a_principal_over_its_rate_does_not_slow_another(store, token):
    with served(store, rate_per_second=0.01, rate_burst=2) as url, http_client(url, token) as http:
        replies = [http.post("/v1/recall", json=QUERY) for _ in range(3)]
        assert [each.status_code for each in replies[:2]] == [200, 200]
        assert problem(replies[2]) == (429, "rate-limited") and int(replies[2].headers["retry-after"]) > 1
        with http_client(url, store.tokens.create("other").token) as other:
            assert other.post("/v1/recall", json=QUERY).status_code == 200


def test_a_rate_refills_up_to_its_burst():
    now = [0.0]
    limit = RateLimit(2, 3, lambda: now[0])

    def taken():
        for count in range(10):
            try:
                limit.take("bot")
            except Refusal:
                return count

    counts = []
    for now[0] in (0.0, 0.25, 1.0, 100.0):
        counts.append(taken())
    assert counts == [3, 0, 2, 3]


def test_long_calls_are_bounded_and_leave_room_for_recalls_and_revocations(store, token, stall):
    verify, doomed = stall("verify"), store.tokens.create("bot")
    with (
        served(store, long_workers=1, max_waiting=0) as url,
        http_client(url, token) as http,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(http.post, "/v1/verify")
        until(lambda: verify.begun)
        refused = http.post("/v1/verify")
        others = [http.post("/v1/recall", json=QUERY), http.post("/v1/tokens/revoke", json={"id": doomed.id})]
        verify.release.set()
        assert (problem(refused), refused.headers["retry-after"]) == ((503, "overloaded"), "1")
        assert [each.status_code for each in (*others, running.result(), http.post("/v1/verify"))] == [
            200
        ] * 4


def test_reads_go_one_at_a_time_while_an_erasure_runs_and_only_then(store, token, stall):
    erase, recall = stall("erase"), stall("recall")
    with served(store) as url, http_client(url, token) as http, ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(http.post, "/v1/erase", json={"subject": "nobody"})]
        until(lambda: erase.begun)
        calls += [pool.submit(http.post, "/v1/recall", json=QUERY) for _ in range(3)]
        until(lambda: recall.begun)
        assert http.post("/v1/remember", json={"text": "Not held up", "subject": "s"}).is_success
        erase.release.set()
        calls[0].result()
        narrow = len(recall.begun)
        calls += [pool.submit(http.post, "/v1/recall", json=QUERY) for _ in range(3)]
        until(lambda: len(recall.begun) >= 4)
        recall.release.set()
        assert (narrow, {each.result().status_code for each in calls}) == (1, {200})


def test_a_recall_that_waits_too_long_is_unavailable_and_never_runs(store, token, stall):
    recall = stall("recall")
    with (
        served(store, read_workers=1, wait_seconds=0.3) as url,
        http_client(url, token) as http,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(http.post, "/v1/recall", json=QUERY)
        until(lambda: recall.begun)
        late = http.post("/v1/recall", json=QUERY)
        recall.release.set()
        assert running.result().status_code == 200
    assert (problem(late), late.json()["outcome"], len(recall.begun)) == (
        (503, "overloaded"),
        "unavailable",
        1,
    )


def test_a_revocation_holds_for_a_request_that_has_begun(store, url):
    issued = store.tokens.create("bot")
    with begun(url, head(issued.token, "Content-Length: 14", "Expect: 100-continue")) as connection:
        assert connection.recv(1000).startswith(b"HTTP/1.1 100")
        store.tokens.revoke(issued.id)
        connection.sendall(b'{"query": "x"}')
        assert connection.recv(12) == b"HTTP/1.1 401"


def test_an_outage_of_the_ledger_is_unavailable_and_not_ready(store, http, monkeypatch):
    def fail():
        raise ServiceUnavailable("the ledger cannot be used: db.internal refused")

    with monkeypatch.context() as outage:
        outage.setattr(store._store, "reading", fail)
        recall, ready = http.post("/v1/recall", json=QUERY), http.get("/readyz")
        assert (recall.status_code, recall.json()["outcome"]) == (503, "unavailable")
        assert (problem(ready), http.get("/healthz").status_code) == ((503, "not-ready"), 200)
        assert "db.internal" not in recall.text + ready.text
    assert http.get("/readyz").status_code == 200


def test_it_is_not_ready_without_its_models(store, monkeypatch, caplog):
    def fail(_):
        raise ServiceUnavailable("The reader could not be loaded")

    monkeypatch.setattr(store._runtime.models, "load", fail)
    with Service(store, port=0) as service, http_client(service.url) as http:
        until(lambda: "The reader could not be loaded" in caplog.text)
        assert service.url.startswith("http://127.0.0.1:")
        assert (problem(http.get("/readyz")), http.get("/healthz").status_code) == ((503, "not-ready"), 200)


def test_a_call_that_outlasts_the_grace_of_a_shutdown_is_told_so_and_finished(store, token, stall, subject):
    remember = stall("remember")
    with ThreadPoolExecutor() as pool, served(store, shutdown_seconds=0) as url:

        def write():
            with http_client(url, token) as http:
                return http.post("/v1/remember", json={"text": "Late", "subject": subject})

        running = pool.submit(write)
        running.add_done_callback(lambda _: remember.release.set())
        until(lambda: remember.begun)
    assert problem(running.result())[0] == 503 and "may yet take effect" in running.result().text
    assert [each.text for each in store.records(subject)] == ["Late"]


def test_a_port_in_use_is_named(store, url):
    with pytest.raises(ServiceUnavailable, match="already in use"), served(store, port=httpx.URL(url).port):
        pass


def test_arguments_come_before_variables_and_those_before_the_table(tmp_path, monkeypatch):
    monkeypatch.setenv("ATTESTMEM_SERVICE__PORT", "2")
    monkeypatch.setenv("ATTESTMEM_SERVICE__RATE_BURST", "2")
    monkeypatch.setenv("ATTESTMEM_SERVICE_HOST", "set.by.kubernetes")
    got = load_settings(tmp_path, {"port": 1, "rate_burst": 1, "tls_cert": "cert.pem"}, port=3, host=None)
    assert (got.port, got.rate_burst, got.host, got.tls_cert) == (3, 2, "127.0.0.1", tmp_path / "cert.pem")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"auth": False}, "auth is not a known field"),
        ({"host": ""}, "host"),
        ({"tls_key": "key.pem"}, "need tls_cert"),
        ({"oidc_issuer": "https://idp.example", "oidc_keys": "keys.json"}, "set together"),
        ({"oidc_issuer": "i", "oidc_audience": "a", "oidc_keys": "http://idp.example/keys"}, "https URL"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, table, cause):
    with pytest.raises(InvalidInput, match=cause):
        load_settings(tmp_path, table)
