"""Several processes on one PostgreSQL. Where one is killed or stopped, they are real `attestmem serve`s."""

import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from itertools import count

import pytest
from sqlalchemy import make_url

from attestmem import ErasureIncomplete, Memory, NotFound, ServiceUnavailable, StoreError
from attestmem.projections.index import edge
from attestmem.projections.index.points import read_points
from attestmem.retention.erasure.eraser import certificate_of
from attestmem.retention.erasure.request import request_erasure
from attestmem.retention.erasure.scan import PROBE_SIZE, scan
from attestmem.retention.lease import lease
from support.commands import run
from support.servers.databases import changed, database_settings
from support.servers.nodes import nodes
from support.servers.qdrant import qdrant_url
from support.servers.serving import until
from support.standin import StandInModels

REFUND, ALLERGY = "Refunded the April invoice", "Allergic to penicillin"


@pytest.fixture
def store_settings():
    with database_settings("postgres") as chosen:
        yield chosen


@pytest.fixture
def shared(folder, store_settings):
    """The settings of a node with a store folder of its own."""
    return {**store_settings, "keys_dir": folder / "keys", "anchor_dir": folder / "anchor"}


def copies_holding(folder, vector):
    probe = {vector.astype("<f4").tobytes()[:PROBE_SIZE]}
    copies = (folder / "index").iterdir()
    return {copy.name for copy in copies if scan(filter(lambda p: p.is_file(), copy.rglob("*")), probe).found}


def first_vector(memory):
    with memory._store.reading() as reading:
        return next(read_points(reading, 0))[0].dense


def test_openings_at_the_same_moment_make_one_chain(folder, store_settings):
    together = threading.Barrier(4)

    def join(number):
        together.wait()
        with Memory.open(folder, models=StandInModels(), **store_settings) as memory:
            for turn in range(5):
                memory.remember(f"note {number} {turn}", subject="same")
            together.wait(60)
            return memory.verify().origin, len(list(memory.records("same")))

    with ThreadPoolExecutor(4) as pool:
        ((_, records),) = set(pool.map(join, range(4)))
    assert records == 20


def test_a_revocation_and_an_erasure_hold_at_once_on_the_other(open_memory, folder):
    one, other = open_memory(), open_memory()
    record = one.remember(REFUND, subject="a")
    one.remember(ALLERGY, subject="b")
    grant, bot = one.grant("bot", subject="a"), other.acting_as("bot")
    assert bot.recall(REFUND).answerable
    one.revoke(grant.id)
    assert bot.recall(REFUND).outcome == "no_match"

    vector = first_vector(one)
    for each in (one, other):
        each.rebuild()
    assert copies_holding(folder, vector) == {"0", "1"}
    one.erase(subject="a")
    assert copies_holding(folder, vector) == set()
    assert other.recall(REFUND).outcome == "no_match"
    with pytest.raises(NotFound):
        other.get(record.id)
    assert other.recall(ALLERGY).answerable


def test_one_sweep_runs_at_a_time_and_its_lease_outlasts_the_idle_limit(open_memory, store_settings):
    url = store_settings["database_url"]
    options = f"{make_url(url).query['options']} -cidle_in_transaction_session_timeout=1000"
    one, other = open_memory(database_url=changed(url, query={"options": options})), open_memory()
    with lease(one._store.ledger) as free:
        time.sleep(1.2)
        assert (free, other.retention.sweep().outcome) == (True, "busy")
    assert other.retention.sweep().outcome != "busy"


def test_an_erasure_that_its_process_left_is_finished_by_another(open_memory, monkeypatch):
    one = open_memory()
    monkeypatch.setattr("attestmem.runtime.lifetime._RESUME_SECONDS", 0.1)
    other = open_memory()
    one.remember(REFUND, subject="a")
    monkeypatch.setattr(one._runtime.eraser, "finish", lambda: 0)
    with one._store.writing() as writing:
        erasure = request_erasure(writing, "owner", subject="a", ids=()).started
    one.close()
    until(lambda: not other._runtime.eraser._under_way())
    with other._store.reading() as reading:
        assert certificate_of(reading, erasure).records_erased == 1


def test_a_rebuild_does_not_disturb_the_other(open_memory):
    one, other = open_memory(), open_memory()
    one.remember(REFUND, subject="a")
    with ThreadPoolExecutor(1) as pool:
        rebuilding = pool.submit(lambda: [one.rebuild().passages for _ in range(4)])
        while not rebuilding.done():
            assert other.recall(REFUND).answerable
    assert rebuilding.result() == [1] * 4


def test_an_embedded_index_out_of_reach_is_refused(
    memory, open_memory, shared, tmp_path, folder, monkeypatch
):
    memory.remember(REFUND, subject="a")
    shutil.copytree(folder, tmp_path / "copied")
    for path, more in (
        (tmp_path / "elsewhere", {}),
        (tmp_path / "copied", {}),
        (folder, {"index_dir": tmp_path / "index"}),
    ):
        with pytest.raises(StoreError, match="could not reach"):
            open_memory(path, **shared, **more)
    with qdrant_url() as url, pytest.raises(StoreError, match="could not reach"):
        open_memory(qdrant_url=url)

    memory.close()
    shutil.rmtree(folder / "index")
    with monkeypatch.context() as patch:
        patch.setenv("ATTESTMEM_DATABASE_URL", shared["database_url"])
        assert str(folder / "index") in run("move-index", "--old-one-deleted", "--store", folder).out
    assert open_memory(tmp_path / "elsewhere", **shared).recall(REFUND).answerable


def test_a_shared_folder_does_not_make_another_hosts_disk_reachable(open_memory, tmp_path, monkeypatch):
    open_memory(index_dir=tmp_path / "local-disk")
    monkeypatch.setattr("socket.gethostname", lambda: "second-host")
    with pytest.raises(StoreError, match="could not reach"):
        open_memory(index_dir=tmp_path / "local-disk")


def test_nodes_with_folders_of_their_own_share_a_qdrant_server(open_memory, shared, tmp_path):
    with qdrant_url() as url, ExitStack() as opened:
        one = opened.enter_context(open_memory(tmp_path / "one", qdrant_url=url, **shared))
        other = opened.enter_context(open_memory(tmp_path / "other", create=False, qdrant_url=url, **shared))
        one.remember(REFUND, subject="a")
        other.remember(ALLERGY, subject="b")
        assert other.recall(REFUND).answerable
        assert one.erase(subject="a").vectors_found_before == 1
        assert [other.recall(text).answerable for text in (REFUND, ALLERGY)] == [False, True]


def test_a_node_without_the_keys_makes_none(memory, open_memory, store_settings, tmp_path):
    with pytest.raises(StoreError, match="same keys_dir"):
        open_memory(tmp_path / "stranger", **store_settings)
    assert not (tmp_path / "stranger" / "keys").exists()


def test_a_node_with_a_copy_of_the_keys_is_stopped_before_it_uses_a_slot_twice(
    memory, open_memory, folder, tmp_path
):
    shutil.copytree(folder / "keys", tmp_path / "copied")
    astray = open_memory(keys_dir=tmp_path / "copied")
    memory.remember(REFUND, subject="a")
    with pytest.raises(StoreError, match="not a copy"):
        astray.remember(ALLERGY, subject="b")
    assert memory.verify().ok


def test_a_stalled_process_holds_back_the_certificate_until_it_is_dead(
    open_memory, folder, store_settings, monkeypatch
):
    memory = open_memory()
    memory.remember(REFUND, subject="a")
    memory.remember(ALLERGY, subject="b")
    vector = first_vector(memory)
    with nodes(1, folder, **store_settings) as (node,):
        with Memory.connect(node.url, token=memory.tokens.create("owner").token) as remote:
            remote.rebuild()
        # Under the append lock, so that it is not stopped while it holds that.
        with memory._store.writing():
            node.process.send_signal(signal.SIGSTOP)
        monkeypatch.setattr(edge, "WAIT_FOR_OTHERS", 0.3)
        with pytest.raises(ErasureIncomplete, match="has not dropped"):
            memory.erase(subject="a")
        assert memory.recall(REFUND).outcome == "no_match"
        assert copies_holding(folder, vector) == {"1"}
    memory._runtime.eraser.finish()
    assert copies_holding(folder, vector) == set()
    assert not memory._runtime.eraser._under_way()


class Traffic:
    """Writes, recalls and erasures through either node, and what was acknowledged to them."""

    def __init__(self, clients):
        self.clients, self.stopping = clients, threading.Event()
        self.written, self.erased = {}, []
        self.through = [0, 0]
        self.checks = 0

    def write(self, side):
        for number in count():
            if self.stopping.wait(0.01):
                return
            with suppress(ServiceUnavailable):
                text = f"parcel{side}x{number} voucher{side}x{number}"
                self.written[self.clients[side].remember(text, subject=f"kept-{number % 5}").id] = text
                self.through[side] += 1

    def erase(self, side):
        for number in count():
            if self.stopping.wait(0.01):
                return
            with suppress(ServiceUnavailable):
                record = self.clients[side].remember(
                    f"secret{side}x{number}", subject=f"gone-{side}-{number}"
                )
                self.clients[1 - side].recall(record.text)
                assert self.clients[side].erase(subject=record.subject).records_erased == 1
                self.erased.append(record)

    def recall(self, side):
        while not self.stopping.wait(0.01):
            for record in self.erased[-1:]:
                result = self.clients[side].recall(record.text, leads=True)
                assert record.id not in result.model_dump_json()
                self.checks += result.outcome == "no_match"
            for id, text in list(self.written.items())[-1:]:
                result = self.clients[side].recall(text)
                assert result.outcome == "unavailable" or result.evidence[0].record.id == id


@pytest.mark.parametrize("index", ["embedded", "server"])
def test_two_servers_lose_no_write_and_show_nothing_erased_when_one_is_killed(
    open_memory, folder, store_settings, index
):
    with ExitStack() as stack:
        url = stack.enter_context(qdrant_url() if index == "server" else nullcontext())
        settings = {**store_settings, **({"qdrant_url": url} if url else {})}
        victim, survivor = stack.enter_context(nodes(2, folder, **settings))
        urls = [victim.url, survivor.url]
        with open_memory(**settings) as memory:
            token = memory.tokens.create("owner").token
        clients = [stack.enter_context(Memory.connect(each, token=token)) for each in urls]
        traffic = Traffic(clients)
        with ThreadPoolExecutor(6) as pool:
            jobs = [
                pool.submit(job, side)
                for job in (traffic.write, traffic.erase, traffic.recall)
                for side in (0, 1)
            ]

            def wait_for(reached):
                until(lambda: any(job.done() for job in jobs) or reached())

            try:
                wait_for(
                    lambda: min(traffic.through) >= 15 and len(traffic.erased) >= 3 and traffic.checks >= 3
                )
                victim.process.send_signal(signal.SIGKILL)
                written, erased = len(traffic.written), len(traffic.erased)
                wait_for(lambda: len(traffic.written) >= written + 15 and len(traffic.erased) >= erased + 2)
            finally:
                traffic.stopping.set()
        for job in jobs:
            job.result()

        held = {record.id: record.text for record in clients[1].records()}
        assert traffic.written.items() <= held.items()
        assert not held.keys() & {record.id for record in traffic.erased}
        assert clients[1].verify().ok
        survivor.process.terminate()
        assert survivor.process.wait(60) == 0

        with open_memory(**settings) as memory:
            assert not memory._runtime.eraser._under_way()
            memory.rebuild()
            assert {record.id: record.text for record in memory.records()} == held
            assert memory.verify().ok
        for node in (victim, survivor):
            assert "Traceback" not in node.log.read_text()
