"""What recall and erasure rely on, on the embedded index and on a Qdrant server alike."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest

from attestmem import Memory
from attestmem.projections.index.points import read_points
from attestmem.projections.index.protocol import Moved
from attestmem.projections.index.slices import Slice
from attestmem.projections.tables import placement
from attestmem.retention.erasure.scan import PROBE_SIZE, scan
from support.servers.qdrant import qdrant_url
from support.standin import StandInModels

WORDS = ["refund", "invoice", "allergy", "dose", "mortgage", "claim"]
WORDS += ["window", "garden", "ledger", "parcel", "tariff", "voucher"]


def rows(count, seed=1):
    choose = random.Random(seed)
    return [
        {
            "text": f"{' '.join(choose.sample(WORDS, 4))} item{seed}x{number}",
            "subject": f"subject-{number % 6}",
            "scope": choose.choice(["billing", "care"]),
        }
        for number in range(count)
    ]


@pytest.fixture(params=["embedded", "server"])
def store_settings(request):
    with qdrant_url() if request.param == "server" else nullcontext() as url:
        yield {"qdrant_url": url}


@pytest.fixture
def small_partitions(monkeypatch):
    monkeypatch.setattr(placement, "FILL", 10)
    monkeypatch.setattr(placement, "LIMIT", 20)


def points_of(reading, number=0):
    return [point for batch in read_points(reading, number) for point in batch]


def found_by_scan(memory, vectors):
    index = memory._store.index
    with memory._store.reading() as reading:
        numbers = [each.id for each in placement.all_partitions(reading.connection)]
        probes = {index.encode(vector)[:PROBE_SIZE] for vector in vectors}
        return len(scan(index.contents(reading, numbers), probes).found)


def test_search_equals_a_plain_loop_under_any_filter(memory):
    memory.remember_many(rows(60))
    index, choose = memory._store.index, random.Random(7)
    with memory._store.reading() as reading:
        points, partition = points_of(reading), placement.partition(reading.connection, 0)
        segments = sorted({point.segment for point in points})
        dimensions = [*choose.sample(sorted({each for point in points for each in point.sparse}), 6), 12345]
        for _ in range(20):
            part = Slice(
                partition,
                choose.choice([None, set(choose.sample(segments, 4))]),
                {point.id for point in choose.sample(points, choose.choice([0, 9]))},
                *choose.choice([(), (choose.choice(points).position,)]),
            )
            part.only = choose.choice(
                [None, None, frozenset(), frozenset(p.id for p in choose.sample(points, 30))]
            )
            seen = [
                p
                for p in points
                if part.has(p.segment) and p.id not in part.excluded and p.position < part.until
                if part.only is None or p.id in part.only
            ]
            query = choose.choice(points).dense
            best = sorted(((float(p.dense @ query), p.id) for p in seen), reverse=True)[:7]
            hits = index.nearest(reading, part, query, 7)
            assert [point for point, _ in hits] == [point for _, point in best]
            assert [score for _, score in hits] == pytest.approx([score for score, _ in best], abs=1e-5)
            assert index.postings(reading, part, dimensions) == [
                pytest.approx({p.id: p.sparse[each] for p in seen if each in p.sparse}) for each in dimensions
            ]
        assert index.postings(reading, part, []) == []


def test_postings_are_whole_when_the_partition_has_grown_since_it_was_read(memory):
    memory.remember("refund one", subject="a")
    with memory._store.reading() as reading:
        early = placement.partition(reading.connection, 0)
    memory.remember_many({"text": f"refund number{n}", "subject": "a"} for n in range(9))
    assert memory.recall("refund").answerable
    with memory._store.reading() as reading:
        shared = set.intersection(*(set(point.sparse) for point in points_of(reading)))
        found = memory._store.index.postings(reading, Slice(early, None, set()), list(shared))
    assert {len(each) for each in found} == {10}


def test_erasure_removes_exactly_its_vectors_from_every_partition(small_partitions, memory):
    written = memory.remember_many(rows(48))
    assert memory.rebuild().partitions > 2
    with memory._store.reading() as reading:
        before = {
            p.id: p
            for each in placement.all_partitions(reading.connection)
            for p in points_of(reading, each.id)
        }
    assert found_by_scan(memory, [point.dense for point in before.values()]) == 48

    certificate = memory.erase(subject="subject-2")

    with memory._store.reading() as reading:
        after = {
            p.id for each in placement.all_partitions(reading.connection) for p in points_of(reading, each.id)
        }
    assert (certificate.records_erased, certificate.vectors_found_before, len(after)) == (8, 8, 40)
    assert found_by_scan(memory, [before[point].dense for point in before.keys() - after]) == 0
    assert found_by_scan(memory, [before[point].dense for point in after]) == 40
    assert set(memory._store.index.unchecked) <= set(certificate.limits)
    assert memory.recall(written[2].text, subject="subject-2").outcome == "no_match"
    assert memory.recall(written[3].text, subject="subject-3").evidence[0].record.id == written[3].id


def test_a_past_generation_is_refused_rather_than_searched(memory):
    memory.remember_many(rows(12))
    with memory._store.reading() as reading:
        old, query = placement.partition(reading.connection, 0), points_of(reading)[0].dense
    memory.erase(subject="subject-0")
    with memory._store.reading() as reading, pytest.raises(Moved):
        memory._store.index.nearest(reading, Slice(old, None, set()), query, 3)


def test_the_last_subject_can_be_erased_and_the_store_used_again(memory):
    memory.remember("refund of the invoice", subject="a")
    assert memory.erase(subject="a").vectors_found_before == 1
    assert memory.recall("refund of the invoice").outcome == "no_match"
    memory.remember("dose of the allergy pills", subject="a")
    assert memory.recall("dose of the allergy pills").answerable


def test_an_index_that_was_deleted_comes_back_from_the_log(open_memory):
    with open_memory() as memory:
        wanted = memory.remember_many(rows(12))[5]
        assert memory.recall(wanted.text).evidence[0].record.id == wanted.id
        memory._store.index.clear()
        assert memory.recall(wanted.text).evidence[0].record.id == wanted.id
    assert open_memory().recall(wanted.text).evidence[0].record.id == wanted.id


def test_another_embedder_may_have_another_width(open_memory):
    class Narrow(StandInModels):
        def embed(self, texts):
            cut = super().embed(texts)[:, :96]
            return cut / np.linalg.norm(cut, axis=1, keepdims=True)

    with open_memory() as memory:
        wanted = memory.remember_many(rows(12))[5]
        assert memory.recall(wanted.text).answerable
    memory = open_memory(models=Narrow({"embedder": "n" * 64}))
    assert memory.reembed() == 12
    with memory._store.reading() as reading:
        part, point = Slice(placement.partition(reading.connection, 0), None, set()), points_of(reading)[5]
        assert memory._store.index.nearest(reading, part, point.dense, 1)[0][0] == point.id
    assert len(point.dense) == 96


def test_recalls_stay_right_while_other_subjects_are_erased(small_partitions, memory):
    kept = memory.remember_many(rows(30))[5]
    with ThreadPoolExecutor(1) as pool:
        erasing = pool.submit(lambda: [memory.erase(subject=f"subject-{number}") for number in range(3)])
        while not erasing.done():
            assert memory.recall(kept.text, subject=kept.subject).evidence[0].record.id == kept.id
    assert [certificate.records_erased for certificate in erasing.result()] == [5, 5, 5]


def test_both_indexes_give_the_same_verdicts(small_partitions, tmp_path):
    questions = [row["text"] for row in rows(40)[::5] + rows(4, seed=2)] + WORDS[:3] + ["zebra crossing"]

    def verdicts(name, **settings):
        with Memory.open(tmp_path / name, models=StandInModels(), **settings) as memory:
            memory.remember_many(rows(40))
            memory.grant("clerk", subject="subject-5", scope="billing")
            memory.erase(subject="subject-4")
            results = [
                caller.recall(question, leads=True)
                for caller in (memory, memory.acting_as("clerk"))
                for question in questions
            ]
        return [
            (
                result.outcome,
                pytest.approx(result.confidence, abs=1e-4),
                [each.record.text for each in (*getattr(result, "evidence", ()), *result.leads)],
            )
            for result in results
        ]

    embedded = verdicts("embedded")
    with qdrant_url() as url:
        served = verdicts("served", qdrant_url=url)
    assert [(outcome, confidence.expected, texts) for outcome, confidence, texts in served] == embedded
    assert {"found", "no_match"} <= {outcome for outcome, _, _ in embedded}
