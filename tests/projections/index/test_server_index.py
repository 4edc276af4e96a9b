"""What is particular to a Qdrant server. These look inside the server, so they always use local mode."""

import json
import shutil
import socket

import pytest

from attestmem import ErasureIncomplete, ServiceUnavailable, StoreError
from attestmem.projections.index import qdrant_connection
from attestmem.projections.index.protocol import Moved
from attestmem.projections.index.qdrant_collections import Collections
from attestmem.projections.index.qdrant_connection import Connection
from attestmem.projections.index.qdrant_points import Collection
from attestmem.projections.index.server import ServerIndex
from attestmem.projections.tables import placement
from support.commands import run
from support.servers.qdrant import LocalQdrant

REFUND, ALLERGY = "Refunded the April invoice", "Allergic to penicillin"
in_a_cluster = pytest.mark.parametrize("server", [3], indirect=True)
alone_and_in_a_cluster = pytest.mark.parametrize("server", [0, 3], indirect=True)


@pytest.fixture
def server(request):
    with LocalQdrant(peers=getattr(request, "param", 0)) as local:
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


@alone_and_in_a_cluster
def test_an_erasure_empties_the_old_collection_before_deleting_it_with_its_snapshots(filled, server):
    (old,) = server.names()
    server.snapshots |= {(node, old, f"{node}.snapshot") for node in range(server.peers or 1)}
    server.snapshots.add((0, f"{old}/shards/{1 if server.peers else 0}", "shard.snapshot"))
    server.engine.create_collection("someone-elses", {})
    server.snapshots.add(kept := (0, "someone-elses", "kept.snapshot"))

    certificate = filled.erase(subject="Odalys Brankovic")

    assert len(server.names() - {old}) == len(server.names()) == 2
    assert (server.snapshots, server.ghosts) == ({kept}, [])
    assert any("removed the files" in check for check in certificate.checked)
    assert any("not its disks" in limit for limit in certificate.limits)
    assert filled.recall(ALLERGY).answerable


@alone_and_in_a_cluster
def test_a_snapshot_of_a_whole_node_holds_up_the_certificate(filled, server):
    server.snapshots.add((max(0, server.peers - 1), "", "nightly.snapshot"))
    with pytest.raises(ErasureIncomplete, match="nightly"):
        filled.erase(subject="Odalys Brankovic")
    server.snapshots.clear()
    assert filled._runtime.eraser.finish() == 1


def test_a_collection_whose_shard_did_not_load_can_still_be_emptied(filled, server):
    (old,) = server.names()
    server.failing = lambda method, path, _: (method, path) == ("GET", f"/collections/{old}")
    filled.rebuild()
    assert (old in server.names(), server.ghosts) == (False, [])


def test_a_snapshot_that_will_not_go_holds_up_the_certificate(filled, server, monkeypatch):
    monkeypatch.setattr(server, "_snapshots", lambda under: [{"name": "stuck", "size": 0}])
    with pytest.raises(ServiceUnavailable, match="could not be deleted"):
        filled.erase(subject="Odalys Brankovic")


@in_a_cluster
@pytest.mark.parametrize("leaves_at", ["", "/shards/delete"])
def test_no_certificate_is_signed_while_a_node_is_away_and_recalls_go_on(filled, server, leaves_at):
    (old,) = server.names()
    server.failing = lambda _, path, body: path.endswith(leaves_at) and server.away.add(2)
    with pytest.raises(ServiceUnavailable, match="node of the Qdrant cluster is away"):
        filled.erase(subject="Odalys Brankovic")
    assert old in server.names()
    assert [filled.recall(each).outcome for each in (REFUND, ALLERGY)] == ["no_match", "found"]
    server.failing, server.away = lambda *_: False, set()
    filled._runtime.eraser.finish()
    assert (old in server.names(), server.ghosts) == (False, [])


@in_a_cluster
def test_a_collection_stays_listed_until_the_slowest_node_has_emptied_it(filled, server):
    unapplied = []

    def watch(method, path, _):
        if path.endswith("/shards/delete"):
            server.unapplied = 4
        elif method == "DELETE":
            unapplied.append(server.unapplied)

    server.failing = watch
    filled.erase(subject="Odalys Brankovic")
    assert unapplied == [0]


def test_a_collection_from_before_the_server_became_a_cluster_is_replaced(filled, server, open_memory):
    filled.close()
    server.peers, before = 3, server.names()
    assert open_memory().recall(REFUND).answerable
    assert server.names() == server.shard_keys.keys() != before


@alone_and_in_a_cluster
def test_an_erasure_ends_on_a_server_that_is_full_and_the_limit_is_named(
    filled, server, open_memory, tmp_path, caplog
):
    server.max_collections = len(server.engine.get_collections().collections)
    late = open_memory(tmp_path / "late", qdrant_url=server.url)
    late.remember(REFUND, subject="a")
    assert late.recall(REFUND).outcome == "unavailable"
    assert f"max_collections of {server.max_collections}" in caplog.text
    assert filled.erase(subject="Odalys Brankovic").records_erased == 1
    assert filled.recall(ALLERGY).answerable


def test_the_last_places_are_kept_for_erasures(open_memory, server, caplog):
    for number in range(98):
        server.engine.create_collection(f"tenant{number}", {})
    memory = open_memory(qdrant_max_collections=100)
    memory.remember(REFUND, subject="a")
    assert memory.recall(REFUND).outcome == "unavailable"
    assert "qdrant_max_collections allows 100, of which 2 are kept for erasures" in caplog.text
    assert memory.erase(subject="a").vectors_found_before == 1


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
    # It is reached again, but has missed points, so a later mark must not cover them.
    server.lagging_takes_marks = True
    filled.remember("Tariff of the parcel", subject="Dorrit Vanterpool")
    assert filled.recall("Mortgage of the garden flat").outcome == "unavailable"
    server.lagging = None
    assert filled.recall("Mortgage of the garden flat").answerable
    *_, made = [json.loads(body) for _, _, body in server.requests if b"hnsw_config" in body]
    assert made["shard_number"] == made["optimizers_config"]["default_segment_number"] == 1
    assert "on_disk" not in made["vectors"]["dense"]


def test_the_server_is_sent_numbers_only_and_asked_for_exact_search(filled, server):
    sent = b" ".join(path.encode() + body for _, path, body in server.requests).lower()
    assert not [word for word in (b"refund", b"penicillin", b"odalys", b"okonkwo") if word in sent]
    searches = [
        search
        for _, path, body in server.requests
        if path.endswith("/query/batch")
        for search in json.loads(body)["searches"]
        if "query" in search
    ]
    assert {search["params"]["exact"] for search in searches} == {True}
    assert {path.split("/")[1] for _, path, _ in server.requests} == {"cluster", "collections"}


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
    memory = open_memory(qdrant_collections=2)
    written = []
    for number in range(10):
        written.append(memory.remember(f"parcel{number} voucher{number}", subject=f"s{number}"))
        assert memory.recall(written[-1].text, subject=f"s{number}").answerable
    assert memory.erase(records=[written[0].id, written[4].id]).partitions_rebuilt == 2
    assert [memory.recall(each.text).answerable for each in written] == [n not in (0, 4) for n in range(10)]
    assert (len(server.names()), server.ghosts) == (2, [])


@alone_and_in_a_cluster
def test_a_process_that_stalls_across_an_erasure_cannot_put_a_vector_back(filled, server, monkeypatch):
    def stalling(*given):
        monkeypatch.undo()
        filled.erase(subject="Dorrit Vanterpool")
        Collection.add(*given)

    filled.remember("Mortgage of the garden flat", subject="Dorrit Vanterpool")
    other = ServerIndex(Connection(server.url, None), min(server.names()).rsplit("-", 3)[0], 64, 1000)
    monkeypatch.setattr(Collection, "add", stalling)
    with filled._store.reading() as reading, pytest.raises(Moved):
        other.refresh(reading, placement.partition(reading.connection, 0), flush=True)
    (only,) = server.names()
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
    server.engine.delete_collection(*server.names())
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
    monkeypatch.setattr(qdrant_connection, "TIMEOUT", 1)
    monkeypatch.setattr(qdrant_connection, "REST", 60)
    client = Collections(Connection(server.url, None))
    with server.lock:
        with pytest.raises(ServiceUnavailable, match="Timeout"):
            client.names()
        with pytest.raises(ServiceUnavailable, match="stopped answering"):
            client.names()
    assert len(server.requests) == 1
