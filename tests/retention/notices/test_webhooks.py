import json
import subprocess
import sys
from contextlib import contextmanager

import pytest
from hypothesis import given, strategies as st

from attestmem import ALL, Memory
from attestmem.retention.notices.courier import wait_after
from support import bytescan
from support.servers import consumer
from support.servers.serving import free_port, served, until

ANA, BEN = "ana-48201", "ben-77310"


@pytest.fixture
def receiver():
    with consumer.receiving() as started:
        yield started


@pytest.fixture
def memory(open_memory, clock, receiver):
    memory = open_memory(clock=clock)
    memory.grant("crm", subject=ALL)
    receiver.secret = memory.privacy.add_consumer("crm", url=receiver.url).secret
    return memory


def corrected(memory, subject, ref):
    memory.correct(memory.remember("Lives in Graz", subject=subject, ref=ref).id, "Lives in Linz")


def tried(receiver):
    return [notice["refs"][0] for notice in receiver.tries]


def failed(memory, times):
    until(lambda: memory.privacy.deliveries()[0].failures == times)


def test_a_failing_notice_holds_up_its_subject_alone_and_keeps_its_id(memory, receiver, clock):
    receiver.answer = lambda notice: (500 if notice["subject"] == ANA else 200, {})
    for subject, ref in ((ANA, "first"), (ANA, "second"), (BEN, "other")):
        corrected(memory, subject, ref)
    until(lambda: len(memory.privacy.deliveries()) == 2)
    assert tried(receiver) == ["first", "other"]
    receiver.answer = lambda notice: (200, {})
    clock.advance(seconds=3)
    until(lambda: not memory.privacy.deliveries())
    assert tried(receiver) == ["first", "other", "first", "second"]
    assert receiver.tries[0] == receiver.tries[2]


def test_a_redirect_is_a_failure_and_is_not_followed(memory, receiver):
    with consumer.receiving() as elsewhere:
        elsewhere.secret = receiver.secret
        receiver.answer = lambda notice: (307, {"location": elsewhere.url})
        corrected(memory, ANA, "home")
        memory.privacy.send_notices()
        assert elsewhere.tries == []
    assert [(each.state, each.status) for each in memory.privacy.deliveries()] == [("open", 307)]


@pytest.mark.parametrize("answer", [(410, {}), (429, {"retry-after": "7200"})])
def test_a_consumer_that_asks_for_a_pause_gets_none_until_its_url_is_set_anew(
    memory, receiver, clock, answer
):
    receiver.answer = lambda notice: answer
    corrected(memory, ANA, "first")
    failed(memory, 1)
    corrected(memory, BEN, "second")
    clock.advance(hours=1)
    memory._runtime.catch_up()
    assert tried(receiver) == ["first"]
    receiver.answer = lambda notice: (200, {})
    old, receiver.secret = receiver.secret, memory.privacy.add_consumer("crm", url=receiver.url).secret
    memory.privacy.send_notices()
    assert old != receiver.secret and memory.privacy.deliveries() == []


@given(st.integers(1, 5_000), st.integers(0, 10**9))
def test_the_wait_grows_to_six_hours(failures, asked):
    assert min(2**failures, 21_600) * 0.8 <= wait_after(failures, asked) <= 21_600
    assert wait_after(failures, asked) >= min(asked, 21_600)


@contextmanager
def consumer_process(port, secret, file):
    command = [sys.executable, consumer.__file__, str(port), secret, file]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield
        finally:
            process.kill()


def test_each_kind_of_request_over_http_reaches_a_consumer_that_is_down_killed_and_restarted(
    open_memory, clock, folder, tmp_path
):
    store, port, kept = open_memory(clock=clock), free_port(), tmp_path / "received"
    store.assign_role("dpo", "privacy_officer")
    store.assign_role("admin", "owner")
    store.grant("crm", subject=ANA, purpose="Marketing")
    record = store.remember("Born in 1980", subject=ANA, ref="birth-record", metadata={"born": 1980})
    store.remember("Has asthma", subject=BEN, ref="chart")
    tokens = {name: store.tokens.create(name).token for name in ("admin", "dpo")}

    def caught_up():
        clock.advance(minutes=1)
        return not officer.privacy.deliveries()

    def answered(kind, subject=ANA, **terms):
        request = officer.privacy.receive(kind, subject=subject, **terms)
        if kind in ("access", "portability"):
            assert len(officer.privacy.package(request.id).package.records) == 1
        elif kind == "rectification":
            officer.correct(record.id, "Born in 1981", metadata={"born": 1981}, reason="Her passport")
        assert officer.privacy.fulfil(request.id).state == "completed"
        assert request.id in officer.privacy.letter(request.id, language="de").text
        return request.id

    with (
        served(store) as url,
        Memory.connect(url, token=tokens["admin"]) as admin,
        Memory.connect(url, token=tokens["dpo"]) as officer,
    ):
        secret = admin.privacy.add_consumer("crm", url=f"http://127.0.0.1:{port}/").secret
        answered("access")
        answered("portability")
        requests = [
            answered("rectification", records=[record.id]),
            answered("objection", purpose="marketing"),
        ]
        until(lambda: officer.privacy.deliveries()[0].failures)
        with consumer_process(port, secret, kept):
            until(caught_up)
        requests += [answered("restriction"), answered("erasure")]
        answered("erasure", BEN)
        until(lambda: officer.privacy.deliveries()[0].failures)
        with consumer_process(port, secret, kept):
            until(caught_up)
        for request in requests:
            assert [(each.consumer, each.state) for each in officer.privacy.request(request).notices] == [
                ("crm", "confirmed")
            ]
    received = {notice["id"]: notice for notice in map(json.loads, kept.read_text().splitlines())}.values()
    assert [(each["kind"], each["subject"], each["refs"]) for each in received] == [
        # By the restriction, the objection has already taken the record from the consumer.
        (kind, ANA, [] if kind == "restriction" else ["birth-record"])
        for kind in ("rectification", "objection", "restriction", "erasure")
    ]
    assert "Born" not in kept.read_text()
    assert not any(each in bytescan.readable(store) for each in (ANA, BEN, "birth-record"))
    store.verify()
    store.close()
    assert not bytescan.found(folder, set(bytescan.spellings(ANA, BEN, "birth-record")))
