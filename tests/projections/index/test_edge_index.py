"""What is particular to the embedded index."""

import pytest

from attestmem.projections.index.edge_shard import Shard
from attestmem.projections.tables import placement


def test_writing_keeps_few_shards_open_and_does_not_reopen_old_ones(memory, monkeypatch):
    monkeypatch.setattr(placement, "FILL", 1)
    opened, make = [], Shard.__init__
    monkeypatch.setattr(Shard, "__init__", lambda *given: opened.append(given[3].id) or make(*given))
    memory.remember("parcel0", subject="s0")
    memory._store.indexer.wait()
    assert memory.recall("parcel0").answerable
    for number in range(1, 6):
        memory.remember(f"parcel{number}", subject=f"s{number}")
        memory._store.indexer.wait()
    assert set(memory._store.index._open) == {0, 3, 4, 5}
    with memory._store.reading() as reading:
        for partition in placement.all_partitions(reading.connection):
            memory._store.index.refresh(reading, partition)
    assert opened == list(range(6))
    assert memory.recall("parcel1", subject="s1").answerable


def test_a_prepared_partition_that_another_erasure_overtook_is_dropped(memory, folder):
    for subject in "abc":
        memory.remember(f"parcel of {subject}", subject=subject)
    memory._store.indexer.wait()
    index = memory._store.index
    with memory._store.reading() as reading:
        old = placement.partition(reading.connection, 0)
        index.prepare(reading, old.after("an erasure that failed"))
        index.retire(reading)
    assert len(list((folder / "index" / "0").iterdir())) == 2
    with memory._store.writing() as writing:
        placement.save(writing.connection, old.after("another process's erasure"))
    with memory._store.reading() as reading:
        index.retire(reading)
    assert list((folder / "index" / "0").iterdir()) == []


def test_a_partition_that_was_built_in_one_go_is_kept_for_the_next_opening(open_memory, monkeypatch):
    with open_memory() as memory:
        memory.remember_many(
            {"text": f"parcel{number}", "subject": f"s{number % 3}"} for number in range(300)
        )
        memory.rebuild()
    monkeypatch.setattr(Shard, "_add", lambda *_: pytest.fail("it was built again"))
    memory = open_memory()
    assert memory.recall("parcel7", subject="s1").answerable
    assert not memory.recall("parcel7", subject="s2").answerable
