"""What only a real Qdrant can show: its files, its crashes and its cluster."""

import ssl
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import httpx
import pytest

from attestmem import ErasureIncomplete, ServiceUnavailable
from attestmem.projections.index.qdrant_collections import Collections
from support import bytescan
from support.servers.certificate import self_signed
from support.servers.qdrant_nodes import Node, cluster, cut_off, eventually, running
from support.standin import StandInModels

REFUND, ALLERGY = "Refunded the April invoice", "Allergic to penicillin"
STRICT = {
    "storage__collection__strict_mode__enabled": "true",
    "storage__collection__strict_mode__unindexed_filtering_retrieve": "false",
    "storage__collection__strict_mode__unindexed_filtering_update": "false",
}


def spellings(text):
    """The start of the text's vector as a segment has it, and in the CBOR of the write-ahead log."""
    vector = StandInModels().embed([text])[0][:8]
    return {bytescan.vector(text), b"".join(b"\xfa" + struct.pack(">f", each) for each in vector)}


def holding(nodes, text):
    """On how many nodes some file has the text's vector."""
    return sum(bool(bytescan.found(node.folder, spellings(text))) for node in nodes)


def collections(node):
    listed = node.http.get("/collections").json()["result"]["collections"]
    return [each["name"] for each in listed if "-empty-" not in each["name"]]


def filled(memory):
    for text, subject in ((REFUND, "kept"), (ALLERGY, "erased")):
        memory.remember(text, subject=subject)
        assert memory.recall(text).answerable
    return memory


def take_snapshots(node):
    (name,) = collections(node)
    node.http.post(f"/collections/{name}/snapshots").raise_for_status()
    for shard in node.http.get(f"/collections/{name}/cluster").json()["result"]["local_shards"]:
        node.http.post(f"/collections/{name}/shards/{shard['shard_id']}/snapshots").raise_for_status()


def scanning_before_each_delete(memory, nodes, monkeypatch):
    """What the nodes hold when a collection is deleted is what a crash would leave in storage/.deleted."""
    client, held = memory._store.index._connection._client, []
    delete = client.delete_collection
    monkeypatch.setattr(
        client, "delete_collection", lambda name: (held.append(holding(nodes, ALLERGY)), delete(name))
    )
    return held


@pytest.fixture
def node(tmp_path):
    with running(Node(tmp_path / "qdrant", storage__max_collections=4, **STRICT)) as started:
        yield started


def test_no_file_of_the_server_keeps_an_erased_vector_even_if_it_crashes(node, open_memory, monkeypatch):
    memory = filled(open_memory(qdrant_url=node.url))
    take_snapshots(node)
    (name,) = collections(node)
    shard = f"storage/collections/{name}/0"
    for place in (f"{shard}/segments", f"{shard}/wal", f"snapshots/{name}", f"snapshots/{name}/shards"):
        assert bytescan.found(node.folder / place, spellings(ALLERGY)), place
    drop = Collections.drop
    monkeypatch.setattr(
        Collections, "drop", lambda *given: (drop(*given), node.kill(), node.start(), node.wait())
    )
    held = scanning_before_each_delete(memory, [node], monkeypatch)

    assert memory.erase(subject="erased").vectors_found_before == 1

    assert (held, holding([node], ALLERGY), holding([node], REFUND)) == ([0], 0, 1)
    assert memory.recall(REFUND).answerable


def test_an_erasure_ends_after_a_crash_while_the_old_collection_was_being_emptied(
    node, open_memory, monkeypatch
):
    def crashing(_, name):
        monkeypatch.undo()
        node.kill()
        # Qdrant keeps this file while it restores a shard, and does not load a shard that has it.
        (node.folder / "storage" / "collections" / name / "shard_0.initializing").touch()
        node.start()
        node.wait()
        raise ServiceUnavailable("it crashed")

    memory = filled(open_memory(qdrant_url=node.url))
    monkeypatch.setattr(Collections, "_restore_empty", crashing)
    with pytest.raises(ServiceUnavailable, match="crashed"):
        memory.erase(subject="erased")
    held = scanning_before_each_delete(memory, [node], monkeypatch)
    memory._runtime.eraser.finish()
    assert (held, memory.recall(REFUND).answerable) == ([0], True)


def test_a_snapshot_of_the_whole_server_holds_up_the_certificate(node, open_memory):
    memory = filled(open_memory(qdrant_url=node.url))
    snapshot = node.http.post("/snapshots").json()["result"]["name"]
    with pytest.raises(ErasureIncomplete, match=snapshot):
        memory.erase(subject="erased")
    assert holding([node], ALLERGY)
    node.http.delete(f"/snapshots/{snapshot}").raise_for_status()
    memory._runtime.eraser.finish()
    assert not holding([node], ALLERGY)


def test_an_erasure_ends_on_a_server_that_is_at_its_limit(node, open_memory, tmp_path, caplog):
    memory = filled(open_memory(qdrant_url=node.url))
    for name in ("one", "two"):
        node.http.put(f"/collections/{name}", json={}).raise_for_status()
    late = open_memory(tmp_path / "late", qdrant_url=node.url)
    late.remember(REFUND, subject="a")
    assert late.recall(REFUND).outcome == "unavailable"
    assert "max_collections of 4" in caplog.text
    assert memory.erase(subject="erased").records_erased == 1
    assert (holding([node], ALLERGY), memory.recall(REFUND).answerable) == (0, True)


def test_a_thousand_collections_would_fit_the_kernels_limit_on_mappings(node, open_memory):
    filled(open_memory(qdrant_url=node.url))
    (name,) = collections(node)
    assert 0 < Path(f"/proc/{node.process.pid}/maps").read_text().count(name) <= 55


def test_a_cluster_empties_every_replica_and_each_nodes_snapshots(tmp_path, open_memory, monkeypatch):
    with cluster(tmp_path, replicas=2) as (nodes, url):
        memory = filled(open_memory(qdrant_url=url))
        assert holding(nodes, ALLERGY) == 2
        for node in nodes:
            take_snapshots(node)
        held = scanning_before_each_delete(memory, nodes, monkeypatch)
        memory.erase(subject="erased")
        assert (held, holding(nodes, ALLERGY), holding(nodes, REFUND)) == ([0], 0, 2)


@pytest.mark.parametrize("moment", ["before the erasure", "as the shard is deleted"])
def test_a_node_that_dies_causes_no_false_absence_and_no_early_certificate(
    tmp_path, open_memory, monkeypatch, moment
):
    with cluster(tmp_path, replicas=3) as (nodes, url), ThreadPoolExecutor(1) as pool:
        memory, stop, outcomes = filled(open_memory(qdrant_url=url)), threading.Event(), []
        assert holding(nodes, ALLERGY) == 3

        def write_and_recall():
            for number in count():
                written = memory.remember(f"parcel{number} voucher{number}", subject="kept")
                outcomes.append(memory.recall(written.text).outcome)
                if stop.wait(0.3):
                    return

        def served_again():
            seen = len(outcomes)
            eventually(lambda: working.done() or outcomes[seen:].count("found") >= 3)

        # The first node is the leader, so the first case needs an election.
        victim, working = nodes[0 if moment == "before the erasure" else 2], pool.submit(write_and_recall)
        try:
            served_again()
            if moment == "before the erasure":
                victim.kill()
                served_again()
            else:
                client = memory._store.index._connection._client
                delete = client.delete_shard_key
                monkeypatch.setattr(
                    client, "delete_shard_key", lambda *given: (victim.kill(), delete(*given))
                )
            with pytest.raises(ServiceUnavailable, match="node of the Qdrant cluster is away"):
                memory.erase(subject="erased")
            monkeypatch.undo()
            served_again()
            assert holding([victim], ALLERGY)
            assert not memory.recall(ALLERGY).answerable
            with pytest.raises(ServiceUnavailable):
                memory._runtime.eraser.finish()

            victim.start()
            eventually(lambda: memory._runtime.eraser.finish() + 1, ServiceUnavailable)
            assert not holding(nodes, ALLERGY)
            served_again()
        finally:
            stop.set()
        working.result()
        assert set(outcomes) <= {"found", "unavailable"}
        eventually(lambda: holding(nodes, REFUND) == 3)
        assert not holding(nodes, ALLERGY)
        assert memory.recall(ALLERGY).outcome == "no_match"


def test_a_node_that_is_cut_off_causes_no_false_absence_and_no_early_certificate(tmp_path, open_memory):
    with cluster(tmp_path, replicas=3) as (nodes, url):
        memory, apart = filled(open_memory(qdrant_url=url)), nodes[2]

        def reaching(*chosen):
            for node in nodes:
                node.in_rotation = node in chosen

        def found():
            outcome = memory.recall(written.text).outcome
            assert outcome in ("found", "unavailable")
            return outcome == "found"

        cut_off(apart, nodes)
        reaching(*nodes[:2])
        written = memory.remember("Sent a new card", subject="kept")
        eventually(found)
        assert not holding([apart], written.text)
        reaching(apart)
        assert not found()
        with pytest.raises(ServiceUnavailable):
            memory.erase(subject="erased")
        reaching(*nodes[:2])
        eventually(found)
        with pytest.raises(ServiceUnavailable, match="node of the Qdrant cluster is away"):
            memory._runtime.eraser.finish()
        assert holding([apart], ALLERGY)

        for node in nodes:
            node.link.bar()
        reaching(*nodes)
        eventually(lambda: memory._runtime.eraser.finish() + 1, ServiceUnavailable)
        assert not holding(nodes, ALLERGY)
        eventually(found)


def test_over_tls_only_the_right_server_is_believed(tmp_path, open_memory, monkeypatch):
    certificate = self_signed(tmp_path)
    node = Node(tmp_path / "qdrant", service__enable_tls="true", tls__cert=certificate, tls__key=certificate)
    node.http.close()
    url, trust = node.url.replace("http", "https"), ssl.create_default_context(cafile=certificate)
    node.http = httpx.Client(base_url=url, verify=trust, trust_env=False)
    with running(node):
        doubting = open_memory(tmp_path / "doubting", qdrant_url=url)
        doubting.remember(REFUND, subject="a")
        assert doubting.recall(REFUND).outcome == "unavailable"
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert filled(open_memory(qdrant_url=url)).erase(subject="erased").vectors_found_before == 1
        assert not holding([node], ALLERGY)
