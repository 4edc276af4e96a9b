"""What is particular to a Qdrant server. These look inside the server, so they always use local mode."""

import json
import shutil
import socket

import pytest

from attestmem import ServiceUnavailable, StoreError
from attestmem.projections.index import qdrant_server, server as server_index
from attestmem.projections.index.protocol import Moved
from attestmem.projections.index.qdrant_server import QdrantServer
from attestmem.projections.index.server import ServerIndex
from attestmem.projections.tables import placement
from support.commands import run
from support.servers.qdrant import LocalQdrant, client_of

REFUND, ALLERGY = "Refunded the April invoice", "Allergic to penicillin"


@pytest.fixture
def server():
    with LocalQdrant() as local:
        yield local


@pytest.fixture
def store_settings(server):
    return {"qdrant_url": server.url}


@pytest.fixture
def filled(memory):
    memory.remember(REFUND, subject="Odalys Brankovic")
    memory.remember(ALLERGY, subject="Tiberius Okonkwo")
    assert memory.recall(REFUND).answerable
    return memory


def collections(server):
    return {each.name for each in server.engine.get_collections().collections}


def aliases(server):
    return {each.alias_name: each.collection_name for each in server.engine.get_aliases().aliases}


def test_erasure_swaps_the_alias_and_deletes_the_old_collection_with_its_snapshots(filled, server):
    ((alias, old),) = aliases(server).items()
    client_of(server.url).create_snapshot(old)
    server.shard_snapshots |= {(old, "0", "first.snapshot"), (old, "1", "second.snapshot")}
    server.engine.create_collection("someone-elses", {})
    server.snapshots.add(("someone-elses", "kept.snapshot"))

    certificate = filled.erase(subject="Odalys Brankovic")

    assert aliases(server)[alias] != old
    assert collections(server) == {aliases(server)[alias], "someone-elses"}
    assert server.snapshots == {("someone-elses", "kept.snapshot")}
    swap = [json.loads(body) for _, path, body in server.requests if path == "/collections/aliases"][-1]
    assert [list(action) for action in swap["actions"]] == [["delete_alias"], ["create_alias"]]
    assert not server.shard_snapshots
    assert any("storage/.deleted" in limit for limit in certificate.limits)


def test_a_collection_whose_indexes_failed_halfway_serves_once_the_server_is_back(memory, server):
    memory.remember(REFUND, subject="a")
    server.failing = lambda method, path, body: path.endswith("/index") and b"position" not in body
    assert memory.recall(REFUND).outcome == "unavailable"
    server.failing = lambda *_: False
    assert memory.recall(REFUND).answerable
    assert memory.erase(subject="a").vectors_found_before == 1


def test_a_replica_that_is_behind_gives_an_outage_and_never_an_absence(filled, server):
    server.stall_a_replica()
    assert filled.recall(REFUND).answerable
    filled.remember("Mortgage of the garden flat", subject="Dorrit Vanterpool")
    assert filled.recall("Mortgage of the garden flat").outcome == "unavailable"
    server.lagging = None
    assert filled.recall("Mortgage of the garden flat").answerable
    (made,) = [json.loads(body) for _, _, body in server.requests if b"hnsw_config" in body]
    assert made["shard_number"] == 1
    assert "on_disk" not in made["vectors"]["dense"]


def test_the_server_is_sent_numbers_only_and_asked_for_exact_search(filled, server):
    sent = b" ".join(path.encode() + body for _, path, body in server.requests).lower()
    assert not [word for word in (b"refund", b"penicillin", b"odalys", b"okonkwo") if word in sent]
    searches = [
        search
        for _, path, body in server.requests
        if path.endswith("/query/batch")
        for search in json.loads(body)["searches"]
    ]
    assert {search["params"]["exact"] for search in searches} == {True}
    assert {path.split("/")[1] for _, path, _ in server.requests} == {"aliases", "collections"}


def test_no_address_but_the_servers_is_contacted(open_memory, server, monkeypatch):
    with LocalQdrant() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        asked, resolve = set(), socket.getaddrinfo
        monkeypatch.setattr(socket, "getaddrinfo", lambda *a, **k: asked.add(a[:2]) or resolve(*a, **k))
        with open_memory() as memory:
            memory.remember(REFUND, subject="a")
            memory.erase(subject="a")
    assert asked == {("127.0.0.1", server.server_port)}


def test_many_partitions_share_a_fixed_number_of_collections(open_memory, server, monkeypatch):
    monkeypatch.setattr(placement, "FILL", 2)
    monkeypatch.setattr(server_index, "ServerIndex", lambda *given: ServerIndex(*given, buckets=2))
    memory = open_memory()
    written = []
    for number in range(10):
        written.append(memory.remember(f"parcel{number} voucher{number}", subject=f"s{number}"))
        assert memory.recall(written[-1].text, subject=f"s{number}").answerable
    assert memory.erase(records=[written[0].id, written[4].id]).partitions_rebuilt == 2
    assert [memory.recall(each.text).answerable for each in written] == [n not in (0, 4) for n in range(10)]
    assert len(aliases(server)) == 2
    assert collections(server) == set(aliases(server).values())


def test_a_process_that_stalls_across_an_erasure_cannot_put_a_vector_back(filled, server):
    class Stalling(QdrantServer):
        def add(self, name, partition, points):
            filled.erase(subject="Dorrit Vanterpool")
            super().add(name, partition, points)

    filled.remember("Mortgage of the garden flat", subject="Dorrit Vanterpool")
    other = ServerIndex(Stalling(server.url, None), next(iter(aliases(server))).rpartition("-")[0])
    with filled._store.reading() as reading, pytest.raises(Moved):
        other.refresh(reading, placement.partition(reading.connection, 0), flush=True)
    (only,) = collections(server)
    assert sum("segment" in point.payload for point in server.engine.scroll(only)[0]) == 2


def test_an_outage_is_unavailable_and_delays_the_certificate_but_not_the_erasure(filled, server, open_memory):
    server.down = True
    assert filled.recall(ALLERGY).outcome == "unavailable"
    filled.remember("Mortgage of the garden flat", subject="Dorrit Vanterpool")
    with pytest.raises(ServiceUnavailable, match="Qdrant"):
        filled.erase(subject="Odalys Brankovic")
    assert not list(filled.records("Odalys Brankovic"))
    filled.close()
    memory = open_memory()
    server.down = False
    assert memory._runtime.eraser.finish() == 1
    assert memory.recall("Mortgage of the garden flat").answerable


def test_a_server_that_lost_its_data_is_filled_again(filled, server):
    server.engine.delete_collection(*collections(server))
    assert filled.recall(ALLERGY).answerable


def test_points_from_an_abandoned_history_are_not_trusted(open_memory, folder, tmp_path):
    with open_memory() as memory:
        memory.remember(REFUND, subject="a")
    shutil.copytree(folder, tmp_path / "earlier")
    with open_memory() as memory:
        memory.remember(ALLERGY, subject="a")
        assert memory.recall(ALLERGY).answerable
    shutil.rmtree(folder)
    shutil.copytree(tmp_path / "earlier", folder)
    memory = open_memory()
    memory.remember("Mortgage of the garden flat", subject="a")
    assert memory.erase(subject="a").vectors_found_before == 2


@pytest.mark.filterwarnings("ignore:Api key is used with an insecure connection")
def test_the_api_key_comes_from_a_file_and_a_wrong_one_is_named_but_not_shown(
    open_memory, server, tmp_path, caplog
):
    server.api_key = "right-key"
    (tmp_path / "key").write_text("right-key\r\n")
    with open_memory(qdrant_api_key="wrong-key") as memory:
        memory.remember(REFUND, subject="a")
        assert memory.recall(REFUND).outcome == "unavailable"
    assert "qdrant_api_key" in caplog.text
    assert "wrong-key" not in caplog.text
    assert open_memory(qdrant_api_key_file=tmp_path / "key").recall(REFUND).answerable


def test_moving_to_a_server_removes_the_embedded_index_and_moving_back_needs_a_word(open_memory, folder):
    with open_memory(qdrant_url=None) as memory:
        memory.remember(REFUND, subject="a")
        assert memory.recall(REFUND).answerable
    assert list((folder / "index").glob("*/*"))
    with open_memory() as memory:
        assert memory.recall(REFUND).answerable
    assert not list((folder / "index").glob("*/*"))

    with pytest.raises(StoreError, match="on the Qdrant server"):
        open_memory(qdrant_url=None)
    assert run("move-index", "--store", folder).code == 2
    assert run("move-index", "--old-one-deleted", "--store", folder).code == 0
    assert open_memory(qdrant_url=None).recall(REFUND).answerable


def test_calls_do_not_queue_up_behind_a_server_that_hangs(server, monkeypatch):
    monkeypatch.setattr(qdrant_server, "TIMEOUT", 1)
    monkeypatch.setattr(qdrant_server, "REST", 60)
    client = QdrantServer(server.url, None)
    with server.lock:
        with pytest.raises(ServiceUnavailable, match="Timeout"):
            client.aliases()
        with pytest.raises(ServiceUnavailable, match="stopped answering"):
            client.aliases()
    assert len(server.requests) == 1
