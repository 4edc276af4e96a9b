import shutil
from unittest import mock

import pytest
from sqlalchemy import select

from attestmem import ALL, Found
from attestmem.models.inference import Models
from attestmem.projections.tables import placement
from attestmem.projections.tables.catalogue import PROJECTIONS


@pytest.fixture
def store_settings(any_database):
    return any_database


def tables(memory):
    memory._runtime.attributor.drain()
    with memory._store.reading() as reading:
        return {
            name: sorted(map(repr, reading.connection.execute(select(table))))
            for projection in PROJECTIONS
            for name, table in projection.metadata.tables.items()
        }


@pytest.fixture
def busy(memory):
    first = memory.remember(
        "Allergic to latex", subject="ann", key="allergy", ref="a", thread="t", mentions=["bo"]
    )
    second = memory.remember("Takes warfarin daily", subject="cy", derived_from=[])
    memory.correct(second.id, "Takes apixaban daily")
    memory.challenge(second.id, source="pharmacy")
    memory.revoke(memory.grant("nurse", subject=ALL).id)
    memory.assign_role("eve", "auditor")
    memory.retention.hold(subject="cy", reason="Claim")
    memory.acting_as("nurse").recall("latex")
    memory.get(first.id)
    memory.erase(subject="bo")
    return memory


def test_a_rebuild_gives_the_same_tables_and_loads_no_model(busy, open_memory):
    before = tables(busy)
    busy.close()
    reopened = open_memory(models=mock.NonCallableMock(spec=[]))
    assert reopened.rebuild().passages == 2
    assert tables(reopened) == before


def test_a_dropped_table_is_replayed_on_opening(busy, open_memory):
    before = tables(busy)
    with busy._store.ledger.database.writing() as connection:
        connection.exec_driver_sql("DROP TABLE grants")
    busy.close()
    assert tables(open_memory()) == before


def test_a_projection_that_is_behind_catches_up(memory, open_memory):
    memory.remember("Allergic to latex", subject="ann")
    with mock.patch("attestmem.projections.fold.fold"), mock.patch("attestmem.projections.fold.advance"):
        record = memory.remember("Takes warfarin daily", subject="ann")
    memory.close()
    assert open_memory().recall("warfarin daily").evidence[0].record == record


def test_the_index_may_be_deleted_at_any_time(busy, folder):
    assert isinstance(busy.recall("apixaban daily"), Found)
    shutil.rmtree(folder / "index")
    assert isinstance(busy.recall("apixaban daily"), Found)


def test_calls_that_need_no_model_load_none(busy, open_memory):
    busy.close()
    with mock.patch.object(Models, "_encoder", side_effect=AssertionError) as load:
        memory = open_memory(models=None)
        (record,) = memory.records()
        memory.history(record.id)
        memory.grant("clerk", subject="cy")
        memory.erase(subject="ann")
        memory.verify()
        memory.close()
    load.assert_not_called()


def test_partitions_stay_small_and_keep_subjects_together(memory):
    with mock.patch.multiple(placement, FILL=10, LIMIT=20):
        memory.remember_many({"text": f"Reading ZX-{n:05}", "subject": f"s{n % 8}"} for n in range(64))
    with memory._store.reading() as reading:
        sizes = [partition.points for partition in placement.all_partitions(reading.connection)]
    assert sum(sizes) == 64
    assert max(sizes) <= 20
    assert memory.recall("Reading ZX-00005").evidence[0].record.subject == "s5"
    assert memory.erase(subject="s5").partitions_rebuilt == 1
