import math
from datetime import UTC, datetime, timedelta, timezone

import pytest

from attestmem import ALL, Denied, InvalidInput, NotFound
from attestmem.inputs import arguments


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def test_every_field_is_kept(memory):
    source = memory.remember("Lab sheet", subject="ann")
    fields = {
        "subject": "ann",
        "scope": "care",
        "key": "potassium",
        "ref": "lab/1",
        "source": "lab",
        "speaker": "Dr Oyelaran",
        "thread": "visit",
        "occurred_at": datetime(2026, 3, 1, 9, tzinfo=timezone(timedelta(hours=2))),
        "confidence": 0.9,
        "metadata": {"value": 4.1, "big": 2**70, "flags": [None, True]},
        "mentions": ("bo",),
        "derived_from": (source.id,),
        "idempotency_key": "once",
    }
    record = memory.remember("Potassium\0 4.1\r\n 😀", **fields)
    assert record == memory.get(record.id)
    assert (record.text, record.version) == ("Potassium\0 4.1\r\n 😀", 1)
    assert {name: getattr(record, name) for name in fields} == fields
    assert record.occurred_at.tzinfo == UTC


@pytest.mark.parametrize("year", [1, 1969, 9999])
def test_a_claimed_time_does_not_move_the_log(memory, year):
    record = memory.remember("Born", subject="ann", occurred_at=datetime(year, 6, 1, tzinfo=UTC))
    assert memory.get(record.id).occurred_at.year == year
    assert abs(record.recorded_at - datetime.now(UTC)) < timedelta(hours=1)


def test_bad_input_is_refused_by_name_and_writes_nothing(memory):
    events = memory.verify().events
    for fields, said in [
        ({"text": " "}, "text must not be empty"),
        ({"text": b"CANARY"}, "text must be a valid string"),
        ({"text": "CANARY" * arguments.MAX_TEXT}, "the limit is 100,000"),
        ({"text": "CANARY\ud800"}, "text"),
        ({"subject": ""}, "subject must not be empty"),
        ({"subject": None}, "subject"),
        ({"subject": ALL}, "subject"),
        ({"subject": "CANARY" * 50}, "the limit is 256"),
        ({"scope": ""}, "scope must not be empty"),
        ({"confidence": 1.5}, "confidence"),
        ({"confidence": math.nan}, "confidence"),
        ({"occurred_at": "CANARY"}, "ISO 8601"),
        ({"occurred_at": 17}, "occurred_at"),
        ({"metadata": nested(9)}, "nested deeper"),
        ({"metadata": {"a": "CANARY" * 20_000}}, "larger than the limit"),
        ({"metadata": {"a": math.inf}}, "infinity"),
        ({"mentions": "CANARY"}, "mentions"),
        ({"colour": "CANARY"}, "colour"),
    ]:
        with pytest.raises(InvalidInput, match=said) as caught:
            memory.remember(**{"text": "Fine", "subject": "ann", **fields})
        assert "CANARY" not in str(caught.value)
        assert caught.value.__context__ is None
    assert memory.verify().events == events


def test_a_batch_is_all_or_nothing(memory):
    memory.remember("First", subject="ann", ref="1")
    good = {"text": "Fine", "subject": "bo"}
    for bad, error in [
        ({"text": ""}, InvalidInput),
        ({"text": "Other", "subject": "ann", "ref": "1"}, InvalidInput),
        ({**good, "derived_from": ["absent"]}, NotFound),
    ]:
        with pytest.raises(error, match="Row 2"):
            memory.remember_many(iter([good, bad]))
    assert [record.text for record in memory.records()] == ["First"]
    assert memory.remember_many([]) == []


def test_a_ref_is_unique_within_a_subject_and_scope(memory):
    row = {"text": "Allergic to latex", "subject": "ann", "ref": "1"}
    first, twin, other_scope, other_subject = memory.remember_many(
        [row, row, {**row, "scope": "x"}, {**row, "subject": "bo"}]
    )
    assert first == twin == memory.remember(**row)
    assert len({first.id, other_scope.id, other_subject.id}) == 3
    with pytest.raises(InvalidInput, match="ref was used before with other content"):
        memory.remember(**row, confidence=0.5)


def test_an_import_keeps_its_order_and_knows_a_repeat_across_its_slices(memory):
    rows = [
        arguments.ImportRow(n, str(n), {"text": f"Note {n % 200}", "subject": "ann", "ref": str(n % 200)})
        for n in range(300)
    ]
    for check in (True, False):
        counts = memory.import_rows(rows, check=check)
        assert (counts.written, counts.existing, counts.erased) == (200, 100, 0)
    assert [record.ref for record in memory.records()] == [str(n) for n in range(200)]


def test_an_idempotency_key_belongs_to_its_principal(memory):
    memory.grant("bot", subject="ann", actions=["read", "write"])
    mine, theirs = (
        each.remember("Called", subject="ann", idempotency_key="k")
        for each in (memory, memory.acting_as("bot"))
    )
    assert mine.id != theirs.id


def test_a_retried_correction_makes_one_version(memory):
    record = memory.remember("Dose 5 mg", subject="ann")
    tries = [
        memory.correct(record.id, "Dose 10 mg", expected_version=1, idempotency_key="k") for _ in range(2)
    ]
    assert tries == [memory.get(record.id)] * 2


def test_names_are_compared_exactly_after_nfc(memory):
    record = memory.remember("Prefers mornings", subject="Zoe\u0308")
    assert list(memory.records("Zoë")) == [record]
    assert not any(list(memory.records(name)) for name in ("zoë", "Zoe", "*", "%", "Zoë "))


def test_writing_needs_a_grant_for_the_subject_and_scope(memory):
    record = memory.remember("Allergic to latex", subject="ann", scope="care")
    memory.grant("bot", subject="ann")
    memory.grant("bot", subject="ann", scope="notes", actions=["write"])
    bot = memory.acting_as("bot")
    assert bot.remember("Called", subject="ann", scope="notes").written_by == "bot"
    for call in (
        lambda: bot.remember("Called", subject="ann", scope="care"),
        lambda: bot.remember("Called", subject="bo", scope="notes"),
        lambda: bot.correct(record.id, "No allergies"),
        lambda: bot.challenge(record.id),
    ):
        with pytest.raises(Denied):
            call()


def test_a_writer_that_cannot_read_learns_nothing_from_a_repeat(memory):
    memory.remember("Allergic to latex", subject="ann", ref="1")
    memory.grant("feed", subject="ann", actions=["write"])
    feed = memory.acting_as("feed")
    own = feed.remember("Something else", subject="ann", ref="1", key="k")
    memory.correct(own.id, "Corrected in secret")
    memory.remember("Newer", subject="ann", key="k", source="feed")
    assert feed.remember("Something else", subject="ann", ref="1", key="k") == own
