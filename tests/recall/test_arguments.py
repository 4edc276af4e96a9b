"""Several subjects, bounds, references and briefs, through the public interface."""

from datetime import date, timedelta

import pytest

from attestmem import Found, InvalidInput, NeedsClarification
from attestmem.recall.references import reference_of
from support import bytescan, interfaces
from support.probes import Transcript
from support.standin import StandInModels
from support.worlds import two_worlds

DOSE = "What is the warfarin dose?"


@pytest.fixture
def memory(open_memory, clock):
    return open_memory(clock=clock)


def dose(memory, amount, **fields):
    return memory.remember(f"The warfarin dose is {amount} mg", **{"subject": "ann", **fields})


def ids(result):
    return [each.record.id for each in getattr(result, "evidence", ())]


def test_several_subjects_are_searched_together_and_are_no_rivals(memory):
    ann, policy, _ = (dose(memory, 5, subject=name) for name in ("ann", "policy", "bo"))
    assert isinstance(memory.recall(DOSE), NeedsClarification)
    assert set(ids(memory.recall(DOSE, subject=["ann", "policy", "ann", "nobody"]))) == {ann.id, policy.id}


def test_the_auditor_sees_the_true_cause_for_any_of_several_subjects(memory):
    memory.remember("Prefers mornings", subject="ann")
    dose(memory, 5, subject="bo", scope="care")
    dose(memory, 5, subject="cy")
    memory.erase(subject="cy")
    memory.grant("bot", subject="ann")

    def cause(**arguments):
        return memory.audit.recall(memory.acting_as("bot").recall(DOSE, **arguments).receipt).cause

    assert cause(subject=["nobody", "ann", "bo"]) == "not_permitted"
    assert cause(subject=["ann", "cy"]) == "was_erased"
    assert cause(subject=["ann", "bo"], scope="default") == "below_threshold"


def test_scope_and_times_narrow_the_search_and_a_bare_date_includes_its_day(memory):
    old = dose(memory, 4, occurred_at="2024-03-01T15:00:00", key="dose")
    new = dose(memory, 5, occurred_at="2025-03-01T15:00:00", key="dose")
    undated = dose(memory, 6, scope="chat")
    assert ids(memory.recall(DOSE, scope="chat")) == [undated.id]
    assert ids(memory.recall(DOSE, until="2024-03-01")) == [old.id]
    assert ids(memory.recall(DOSE, since="2025-03-01", until=date(2025, 3, 1))) == [new.id]
    assert ids(memory.recall(DOSE, since=undated.recorded_at.date())) == [undated.id]
    assert undated.id in ids(memory.recall(DOSE, as_of=undated.recorded_at.date()))
    for bounds in ({"until": "2024-03-01T14:59:59"}, {"scope": "other"}):
        assert memory.recall(DOSE, **bounds).cause == "nothing_stored"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"subject": []}, "subject must not be empty"),
        ({"subject": ["ann", 3]}, "subject.1 must be a valid string"),
        ({"subject": 3}, "subject must be a valid string$"),
        ({"since": "2026-02-01", "until": "2026-01-01"}, "since must not be later"),
        ({"until": "soon"}, "until must be an ISO 8601 time"),
    ],
)
def test_bad_arguments_are_named(memory, arguments, message):
    with pytest.raises(InvalidInput, match=message):
        memory.recall(DOSE, **arguments)


def test_a_value_from_a_later_day_waits_for_that_day(memory, clock):
    later = dose(memory, 7, key="dose", occurred_at=clock() + timedelta(days=180))
    today = dose(memory, 5, key="dose")
    assert ids(memory.recall(DOSE)) == [today.id]
    assert [each.superseded_by for each in memory.records()] == [None, None]
    clock.advance(days=180)
    assert ids(memory.recall(DOSE)) == [later.id]


def test_a_result_that_the_limit_cut_says_so(memory):
    for amount in range(3):
        dose(memory, amount)
    whole, cut = memory.recall(DOSE, limit=3), memory.recall(DOSE, limit=2)
    assert (whole.complete, whole.next_step) == (True, None)
    assert not cut.complete
    assert "higher limit" in cut.next_step
    assert [(part.question, part.answered, list(part.records)) for part in cut.parts] == [
        (DOSE, True, ids(cut))
    ]


def test_a_hit_in_a_long_record_gives_its_passage(memory):
    memory.remember("The night was quiet. " * 80 + "The warfarin dose is 5 mg.", subject="ann")
    (evidence,) = memory.recall(DOSE).evidence
    assert evidence.passage.endswith("5 mg.")
    assert len(evidence.passage) <= 480


@pytest.mark.parametrize("erased", ["ann", "policy"])
def test_a_reference_is_sealed_and_goes_with_any_of_its_subjects(memory, folder, erased):
    for name in ("ann", "policy", "bo"):
        dose(memory, 5, subject=name)
    asked = {"TICKET-1": ["ann", "policy"], "TICKET-2": "bo"}
    receipts = [memory.recall(DOSE, subject=who, reference=each).receipt for each, who in asked.items()]
    positions = [memory.audit.recall(receipt).position for receipt in receipts]

    def references():
        with memory._store.reading() as reading:
            return [reference_of(reading, position) for position in positions]

    assert references() == list(asked)
    assert not bytescan.found(folder, bytescan.spellings("TICKET-1"))
    memory.erase(subject=erased)
    assert references() == [None, "TICKET-2"]
    assert memory.verify().ok


def test_a_brief_has_current_facts_and_then_the_newest_records_that_fit(memory):
    dose(memory, 4, key="dose")
    fact = dose(memory, 5, key="dose")
    notes = [memory.remember(f"Context {n}\nwent well", subject="ann", speaker="ann") for n in range(3)]
    whole = memory.brief("ann")
    assert (list(whole.records), whole.complete) == ([fact, *reversed(notes)], True)
    assert "Context 2" in whole.text.splitlines()[1]
    assert "ann" not in whole.text
    assert memory.brief("ann", max_chars=len(whole.text)).complete
    cut = memory.brief("ann", max_chars=len(whole.text) - 1)
    assert (cut.records, cut.complete) == (whole.records[:-1], False)
    assert [each.record for each in memory.audit.recall(cut.receipt).returned] == [r.id for r in cut.records]


def test_a_brief_marks_what_is_stale_or_doubted(memory, clock):
    memory.set_rules([{"key": "dose", "fresh_for": "30 days"}])
    dose(memory, 5, key="dose")
    memory.remember("Might smoke", subject="ann", confidence=0.2)
    clock.advance(days=31)
    stale, doubted = memory.brief("ann").text.splitlines()
    assert "may be out of date]" in stale
    assert "doubted]" in doubted


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    with two_worlds(tmp_path_factory.mktemp("worlds"), 5, StandInModels(), size=20) as pair:
        yield pair


@pytest.mark.parametrize("interface", [interfaces.embedded, interfaces.http, interfaces.command_line])
def test_no_argument_tells_two_worlds_apart(worlds, interface):
    told = []
    for world in worlds:
        with interface(world) as call:
            ask = Transcript(world, call)
            for arguments in (
                {"subject": ["ada", "ben", "dan", "eve"], "reference": "T-1"},
                {"subject": ["dan", "fay"]},
                {"scope": "legal"},
                {"scope": "care", "since": "2026-03-05", "asker": "Ada"},
                {"subject": "ada", "until": "2026-03-04"},
            ):
                ask("recall", query="What is my spoken language?", leads=True, **arguments)
            for subject in ("ada", "dan", "eve"):
                ask("brief", subject=subject, max_chars=300)
        told.append(ask.lines())
    assert told[0] == told[1]
    assert all(word in "".join(told[0]) for word in ("Dutch", "nothing_stored", Found.__name__.lower()))
