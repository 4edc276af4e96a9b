"""What closes, holds or prolongs after a backup survives the loss of the ledger and the keys."""

import sqlite3
from contextlib import closing
from datetime import date

import pytest

from attestmem import ErasureHeld, FactRule, NotFound, verify_offline
from support import bytescan
from support.standin import StandInModels

ANN, BOB, MAIL = "Ann Okafor", "Bob Lindqvist", "ann@example.org"
ANNS, BOBS = "Takes 500 mg of warfarin", "The mortgage is fixed until 2031"


@pytest.fixture
def memory(disaster):
    disaster.memory.remember_many([{"text": ANNS, "subject": ANN}, {"text": BOBS, "subject": BOB}])
    disaster.back_up()
    return disaster.memory


def answer(memory, kind, subject, **terms):
    return memory.privacy.fulfil(memory.privacy.receive(kind, subject=subject, **terms).id)


def only(memory, subject):
    (record,) = memory.records(subject)
    return record


class TestOnBothDatabases:
    @pytest.fixture
    def store_settings(self, any_database):
        return any_database

    def test_a_hold_under_a_newer_subject_keeps_the_records_that_it_is_linked_to(self, memory, disaster):
        memory.people.link(ANN, MAIL)
        hold = memory.retention.hold(subject=MAIL, reason="A claim")
        with pytest.raises(ErasureHeld):
            memory.erase(subject=ANN)
        for _ in range(2):
            memory = disaster.strike()
            assert [(each.id, each.subject, each.reason) for each in memory.retention.holds()] == [
                (hold.id, MAIL, "A claim")
            ]
            assert (disaster.seen_by("owner"), disaster.seen_by("nurse")) == ([ANNS, BOBS], [BOBS])
        memory.retention.release(hold.id)
        assert disaster.seen_by("owner") == [BOBS]

    def test_a_correction_is_repeated_and_is_recalled(self, memory, disaster):
        record = only(memory, ANN)
        memory.correct(record.id, "Takes 5 mg of apixaban", occurred_at="2026-01-05", mentions=["Cem"])
        memory = disaster.strike()
        (evidence,) = memory.recall("Takes 5 mg of apixaban", subject=ANN).evidence
        now = evidence.record
        assert (now.version, now.occurred_at.date(), now.mentions) == (2, date(2026, 1, 5), ("Cem",))
        assert [each.text for each in memory.history(record.id)] == [ANNS, "Takes 5 mg of apixaban"]


@pytest.mark.parametrize(
    ("kind", "terms", "nurse"),
    [("objection", {"purpose": "Marketing"}, [ANNS, BOBS]), ("restriction", {}, [BOBS])],
)
def test_an_objection_or_restriction_under_a_newer_subject_binds(memory, disaster, kind, terms, nurse):
    memory.people.link(ANN, MAIL)
    answer(memory, kind, MAIL, **terms)
    memory = disaster.strike()
    assert disaster.seen_by("nurse") == nurse
    memory.remember("Brought back", subject=MAIL)
    assert disaster.seen_by("mailer") == [BOBS] and disaster.done.restrictions_lost == 0


def test_a_hold_and_an_objection_on_a_newer_scope_bind_what_is_brought_back(memory, disaster):
    memory.remember("The claim was filed", subject=ANN, scope="claims")
    memory.retention.hold(subject=ANN, scope="claims", reason="A claim")
    answer(memory, "objection", ANN, scope="claims")
    memory = disaster.strike()
    again = memory.remember("The claim was filed", subject=ANN, scope="claims")
    assert disaster.seen_by("mailer") == [ANNS, BOBS] and memory.retention.holds()[0].scope == "claims"
    with pytest.raises(ErasureHeld):
        memory.erase(records=[again.id])


def test_a_hold_or_restriction_on_a_lost_record_is_counted(memory, disaster):
    lost = memory.remember("The claim was filed", subject=ANN)
    memory.retention.release(memory.retention.hold(records=[lost.id], reason="Settled").id)
    memory.retention.hold(records=[lost.id], reason="A claim")
    memory.retention.hold(records=[only(memory, BOB).id], reason="Another")
    answer(memory, "restriction", ANN, records=[lost.id])
    memory = disaster.strike()
    assert (disaster.done.holds_lost, disaster.done.restrictions_lost) == (1, 1)
    assert any("Place these again" in each for each in memory.status().notices)


def test_a_confirmed_mention_keeps_its_record_under_the_persons_hold(memory, disaster):
    record = memory.remember("Has a dispute with Cem Yilmaz", subject=BOB)
    disaster.back_up()
    memory.people.register("Cem", names=["Cem Yilmaz"])
    request = memory.privacy.receive("access", subject="Cem")
    memory.privacy.confirm(request.id, [record.id])
    memory.retention.hold(subject="Cem", reason="A claim")
    memory = disaster.strike()
    assert memory.retention.holds()[0].records == 1
    with pytest.raises(ErasureHeld):
        memory.erase(records=[record.id])


def test_replaced_names_marks_rules_and_challenges_survive(disaster):
    memory = disaster.memory
    record = memory.remember(ANNS, subject=ANN, key="dose")
    memory.people.register(ANN, names=["Wrong Name"], identifiers=["wrong@example.org"])
    disaster.back_up()
    memory.people.register(ANN, names=["Ann O."], replace=True)
    memory.people.register(ANN, identifiers=[MAIL])
    memory.retention.mark("Cem", "born", "2020-05-01")
    memory.set_rules([FactRule(key="dose", precedence=["clinic"])])
    memory.challenge(record.id, source="pharmacy")

    def state(memory):
        trust = memory.recall(ANNS, subject=ANN).evidence[0].trust_basis
        return memory.people.get(ANN), memory.retention.marks("Cem"), memory.rules(), trust.challengers

    before = state(memory)
    assert before[0].names == ("Ann O.",) and before[-1] == 1
    assert state(disaster.strike()) == before


def test_a_repeated_correction_can_still_be_traced_and_stays_in_quarantine(memory, disaster, tmp_path):
    thief = memory.acting_as("nurse")
    memory.quarantine([thief.correct(only(memory, ANN).id, "Takes 5000 mg")])
    thief.correct(only(memory, BOB).id, "Owes nothing")
    memory = disaster.strike()
    assert disaster.seen_by("mailer") == ["Owes nothing", ANNS]
    memory.quarantine(memory.audit.exposure(principal="nurse").written)
    assert disaster.seen_by("mailer") == [ANNS, BOBS]
    memory.audit.report(tmp_path / "report")
    assert verify_offline(tmp_path / "report", key=memory.maintenance.verifier_keys().current).restores


def test_a_correction_whose_text_is_damaged_hides_and_keeps_its_record(memory, disaster, folder):
    record = memory.correct(only(memory, ANN).id, "Takes 5 mg")
    with closing(sqlite3.connect(folder / "ledger.db")) as database, database:
        database.execute(
            "UPDATE bodies SET sealed = x'00' WHERE name = 'content' AND position IN "
            "(SELECT position FROM events WHERE type = 'MemoryCorrected')"
        )
    memory = disaster.strike()
    assert disaster.seen_by("nurse") == [BOBS]
    assert [each.id for each in memory.quarantined()] == [record.id] and memory.history(record.id)[
        0
    ].text == ANNS


def test_a_correction_made_with_a_later_embedder_is_repeated(memory, disaster, open_memory, clock):
    memory.close()
    other = StandInModels({"embedder": "another"})
    disaster.memory = memory = open_memory(clock=clock, models=other)
    memory.reembed()
    memory.correct(only(memory, ANN).id, "Takes 5 mg of apixaban")
    memory = disaster.strike(models=other)
    assert only(memory, ANN).text == "Takes 5 mg of apixaban"
    assert memory.reembed() == 3 and memory.verify().ok


@pytest.mark.parametrize("restored_first", [False, True])
def test_an_erasure_leaves_no_name_and_no_key_in_the_anchor(memory, disaster, folder, restored_first):
    memory.remember("Fears needles", subject="Cem Yilmaz")
    memory.people.register("Cem Yilmaz", names=["Cem Y. Junior"], replace=True)
    traces = bytescan.traces(memory, folder, "Cem Yilmaz", [])
    assert bytescan.found(folder / "anchor", traces.keys)
    assert not bytescan.found(folder / "anchor", traces.words)
    (disaster.strike() if restored_first else memory).erase(subject="Cem Yilmaz")
    assert not bytescan.found(folder, traces.all())
    memory = disaster.strike()
    assert not bytescan.found(folder, traces.all()) and "Cem" not in bytescan.readable(memory)
    with pytest.raises(NotFound):
        memory.people.get("Cem Yilmaz")


def test_someone_who_was_erased_and_came_back_is_held_and_not_erased_again(memory, disaster):
    disaster.strike().erase(subject=ANN)
    disaster.memory.retention.hold(subject=ANN, reason="A new claim")
    memory = disaster.strike()
    assert disaster.seen_by("owner") == [BOBS]
    assert [(each.subject, each.reason) for each in memory.retention.holds()] == [(ANN, "A new claim")]
    assert {each.state for each in memory.retention.erasures()} == {"certified"}


def test_a_name_that_expired_and_was_used_again_is_one_subject(memory, disaster, clock, folder):
    memory.revoke(memory.grant("clerk", subject="Cem Yilmaz").id)
    disaster.back_up()
    clock.advance(days=370)
    assert memory.retention.sweep().names == 1
    memory.retention.hold(subject="Cem Yilmaz", reason="A claim")
    traces = bytescan.traces(memory, folder, "Cem Yilmaz", [])
    for _ in range(2):
        memory = disaster.strike()
        (hold,) = memory.retention.holds(subject="Cem Yilmaz")
    memory.retention.release(hold.id)
    memory.erase(subject="Cem Yilmaz")
    assert not bytescan.found(folder, traces.all())


def test_a_repeated_erasure_takes_no_more_than_it_did(disaster, clock):
    memory = disaster.memory
    memory.retention.set_policy(
        {"scopes": {"chat": {"max_age": "30 days"}, "chart": {"min_keep": "90 days"}}}
    )
    source = memory.remember("Asked about parking", subject=ANN, scope="chat")
    memory.remember(ANNS, subject=ANN, scope="chart", derived_from=[source.id])
    disaster.back_up()
    clock.advance(days=40)
    assert memory.retention.sweep().records == 1
    clock.advance(days=100)
    assert disaster.seen_by("nurse") == [ANNS]
    for _ in range(2):
        disaster.strike()
        assert disaster.seen_by("nurse") == [ANNS]


@pytest.mark.parametrize("back_first", [False, True])
def test_an_erased_persons_objection_still_binds(memory, disaster, back_first):
    answer(memory, "objection", ANN, purpose="Marketing")
    memory.erase(subject=ANN)
    if back_first:
        memory.remember("Lost", subject=ANN)
    disaster.strike().remember("Came back", subject=ANN)
    assert (disaster.seen_by("mailer"), disaster.seen_by("nurse")) == ([BOBS], ["Came back", BOBS])


def test_records_that_an_unlink_gave_back_stay(memory, disaster):
    hold = memory.retention.hold(subject=ANN, reason="A claim")
    memory.people.link(ANN, BOB)
    with pytest.raises(ErasureHeld):
        memory.erase(subject=ANN)
    memory.people.unlink(ANN, BOB)
    memory = disaster.strike()
    assert disaster.seen_by("nurse") == [BOBS]
    memory.retention.release(hold.id)
    disaster.strike()
    assert disaster.seen_by("owner") == [BOBS]


def test_a_record_that_an_erasure_spared_and_one_that_needs_approval_stay(disaster, clock):
    memory = disaster.memory
    closed = {"keep": {"for": "1 year", "from": "event:closed"}}
    memory.retention.set_policy({"scopes": {"chart": {"min_keep": "90 days"}, "loans": closed}})
    memory.remember(ANNS, subject=ANN, scope="chart", mentions=["Cem"])
    memory.remember(BOBS, subject=BOB, scope="loans")
    disaster.back_up()
    memory.erase(subject="Cem")
    memory.retention.mark(BOB, "closed", "2016-01-01")
    clock.advance(days=10)
    memory = disaster.strike()
    memory.maintenance.confirm_restore()
    assert memory.retention.sweep().records == 0 and disaster.seen_by("owner") == [ANNS, BOBS]
