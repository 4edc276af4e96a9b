"""Time, disagreement, trust and outages. None of this is about the quality of the models."""

import math
from datetime import timedelta
from unittest import mock

import pytest
from pydantic import ValidationError

from attestmem import (
    ALL,
    Contested,
    FactRule,
    Found,
    InvalidInput,
    ModelMismatch,
    NeedsClarification,
    NoMatch,
    NotFound,
    ServiceUnavailable,
    Stale,
    Unavailable,
)
from attestmem.access.sight import sight_of
from attestmem.recall.calibration.parameters import shipped
from attestmem.recall.calibration.profiles import set_calibration
from attestmem.recall.corpus import VisibleCorpus
from support.standin import StandInModels

DOSE = "What is the warfarin dose?"


@pytest.fixture
def memory(open_memory, clock):
    return open_memory(clock=clock)


def dose(memory, amount, **fields):
    return memory.remember(
        f"The warfarin dose is {amount} mg", **{"subject": "ann", "key": "dose.warfarin", **fields}
    )


def found(result):
    assert isinstance(result, Found), result
    return [each.record.text for each in result.evidence]


def test_a_result_is_frozen_and_its_figures_multiply(memory):
    dose(memory, 5, confidence=0.8)
    memory.remember("Her warfarin dose is reviewed monthly", subject="ann")
    result = memory.recall(DOSE)
    assert [each.confidence for each in result.evidence] == [
        e.answerability * e.trust for e in result.evidence
    ]
    assert (
        result.confidence == max(each.confidence for each in result.evidence) == result.evidence[0].confidence
    )
    assert (
        result.joint_confidence == math.prod(each.confidence for each in result.evidence) < result.confidence
    )
    first = result.evidence[0]
    assert first.record.text[slice(*first.span)] == first.answer
    with pytest.raises(ValidationError):
        result.confidence = 1.0


def test_an_abstention_has_a_next_step_and_no_evidence(memory):
    empty = memory.recall(DOSE)
    memory.remember("Prefers morning visits", subject="ann")
    unanswered = memory.recall(DOSE, leads=True)
    assert (empty.cause, empty.confidence, empty.answerable) == ("nothing_stored", 0, False)
    assert (unanswered.cause, unanswered.next_step) == ("below_threshold", empty.next_step)
    assert not hasattr(unanswered, "evidence")
    assert [(lead.confidence, lead.low_confidence) for lead in unanswered.leads] == [
        (unanswered.confidence, True)
    ]
    assert memory.recall(DOSE).leads == ()


def test_leads_fill_the_limit_together_with_the_evidence(memory):
    dose(memory, 5)
    memory.remember_many({"text": f"Context number {n} went well", "subject": "ann"} for n in range(9))
    result = memory.recall(DOSE, leads=True, limit=4)
    assert (len(result.evidence), len(result.leads)) == (1, 3)


def test_old_wording_finds_a_record_but_its_current_text_must_answer(memory):
    record = memory.remember("Lives in Porto", subject="ann")
    memory.correct(record.id, "Moved to Braga")
    result = memory.recall("Lives in Porto", leads=True)
    assert isinstance(result, NoMatch)
    assert [lead.record.text for lead in result.leads] == ["Moved to Braga"]


def test_a_newer_value_from_the_same_source_supersedes(memory):
    old, new = dose(memory, 5, source="clinic"), dose(memory, 7, source="clinic")
    assert found(memory.recall(DOSE)) == [new.text]
    assert list(memory.records()) == [new]
    assert [(each.id, each.superseded_by) for each in memory.history(new.id)] == [
        (old.id, new.id),
        (new.id, None),
    ]


def test_a_value_that_arrives_late_does_not_supersede_a_newer_one(memory):
    new = dose(memory, 7, occurred_at="2026-02-01")
    assert dose(memory, 5, occurred_at="2025-02-01").superseded_by == new.id
    assert found(memory.recall(DOSE)) == [new.text]


def test_as_of_answers_as_the_store_stood_under_todays_grants(memory):
    grant = memory.grant("bot", subject="ann")
    first = dose(memory, 5)
    second = memory.correct(first.id, "The warfarin dose is 6 mg")
    third = dose(memory, 7)
    memory.challenge(first.id, source="lab")
    bot = memory.acting_as("bot")
    for record in (first, second, third):
        result = bot.recall(DOSE, as_of=record.recorded_at)
        assert (found(result), result.evidence[0].trust) == ([record.text], 1)
    assert bot.recall(DOSE, as_of=first.recorded_at - timedelta(microseconds=1)).cause == "nothing_stored"
    memory.revoke(grant.id)
    assert bot.recall(DOSE, as_of=third.recorded_at).cause == "nothing_stored"
    memory.erase(subject="ann")
    assert memory.recall(DOSE, as_of=third.recorded_at).cause == "nothing_stored"


def test_sources_that_disagree_are_contested_until_a_rule_settles_it(memory, clock):
    clinic, patient = dose(memory, 5, source="clinic"), dose(memory, 7, source="patient")
    contested, before = memory.recall(DOSE), clock()
    assert isinstance(contested, Contested)
    assert {side.record.id for side in contested.sides} == {clinic.id, patient.id}
    memory.set_rules(
        [FactRule(key="dos", precedence=["patient"]), FactRule(key="dose", precedence=["lab", "clinic"])]
    )
    settled = memory.recall(DOSE)
    assert found(settled) == [clinic.text]
    assert memory.audit.recall(settled.receipt).rules_version == 1
    assert isinstance(memory.recall(DOSE, as_of=before), Contested)


def test_a_side_that_shares_no_word_with_the_query_still_contests(memory):
    memory.remember("Blood group A+", subject="ann", key="k", source="lab")
    memory.remember("Rhesus negative", subject="ann", key="k", source="ward")
    assert isinstance(memory.recall("blood group"), Contested)


def test_sources_that_agree_support_each_other(memory):
    for source in ("clinic", "pharmacy", "pharmacy"):
        dose(memory, 5, source=source, confidence=0.6)
    assert [each.trust for each in memory.recall(DOSE).evidence] == [0.75, 0.75]


def test_trust_counts_each_independent_source_once(memory):
    record = dose(memory, 5, source="patient", confidence=0.4)
    unsupported = memory.recall(DOSE)
    assert isinstance(unsupported, NoMatch)
    assert memory.audit.recall(unsupported.receipt).basis == "low_trust"
    for source in ("patient", "lab", "lab", "lab"):
        memory.support(record.id, source=source)
    (evidence,) = memory.recall(DOSE).evidence
    assert (evidence.trust, evidence.trust_basis.supporters, evidence.trust_basis.stated) == (0.55, 1, 0.4)


def test_challenges_lower_a_record_and_its_writers_other_records(memory):
    record = dose(memory, 5)
    memory.remember("Allergic to latex", subject="ann")
    memory.challenge(record.id, source="lab")
    assert memory.recall(DOSE).evidence[0].trust == pytest.approx(11 / 12 - 0.3, abs=1e-6)
    assert memory.recall("allergic latex").evidence[0].trust == pytest.approx(11 / 12, abs=1e-6)
    memory.challenge(record.id, source="pharmacy")
    assert isinstance(memory.recall(DOSE), NoMatch)
    memory.correct(record.id, "The warfarin dose is 6 mg")
    assert memory.recall(DOSE).evidence[0].trust_basis.challengers == 0


def test_a_value_goes_stale_and_is_fresh_again_once_reverified(memory, clock):
    memory.set_rules([{"key": "dose", "fresh_for": "P30D"}])
    record = dose(memory, 5)
    clock.advance(days=29)
    assert found(memory.recall(DOSE))
    clock.advance(days=2)
    stale = memory.recall(DOSE)
    assert isinstance(stale, Stale)
    assert (stale.last_known.record, stale.reason) == (record, "past_freshness_limit")
    memory.reverify(record.id)
    assert found(memory.recall(DOSE))


def test_a_summary_goes_stale_when_any_of_its_sources_is_corrected(memory):
    source = memory.remember("INR was 2.1", subject="ann")
    middle = memory.remember("Bloods in range", subject="ann", derived_from=[source.id])
    summary = dose(memory, 5, derived_from=[middle.id])
    assert found(memory.recall(DOSE))
    memory.correct(source.id, "INR was 4.1")
    assert memory.recall(DOSE).reason == "source_changed"
    memory.reverify(summary.id)
    assert found(memory.recall(DOSE))


def test_a_question_that_fits_several_subjects_asks_which(memory):
    for subject in ("bo", "ann"):
        dose(memory, 5, subject=subject)
    result = memory.recall(DOSE, limit=1)
    assert isinstance(result, NeedsClarification)
    assert (result.missing, result.options) == ("subject", ("ann", "bo"))
    assert memory.recall(DOSE, subject="bo").evidence[0].record.subject == "bo"
    memory.grant("bot", subject="ann")
    assert memory.acting_as("bot").recall(DOSE).evidence[0].record.subject == "ann"


def test_citations_are_checked_against_the_callers_own_evidence(memory):
    record, lead = dose(memory, 5, confidence=0.7), memory.remember("Prefers mornings", subject="ann")
    memory.grant("bot", subject=ALL)
    bot = memory.acting_as("bot")
    result = bot.recall(DOSE, leads=True)
    check = bot.check_citations(result.receipt, [record.id, record.id])
    assert (check.supported, check.joint_confidence) == (True, pytest.approx(result.joint_confidence))
    check = bot.check_citations(result.receipt, [record.id, lead.id])
    assert (check.supported, check.unsupported, check.joint_confidence) == (False, (lead.id,), 0)
    assert not bot.check_citations(result.receipt, []).supported
    with pytest.raises(NotFound):
        memory.acting_as("other").check_citations(result.receipt, [record.id])
    with pytest.raises(InvalidInput, match="no abstention"):
        bot.resolve(result.receipt, "escalated")


def test_how_an_abstention_was_resolved_reaches_the_audit_trail(memory):
    bot = memory.acting_as("bot")
    receipt = bot.recall(DOSE).receipt
    bot.resolve(receipt, "asked_user")
    assert memory.audit.recall(receipt).resolution == "asked_user"


@pytest.mark.parametrize("part", ["embed", "rerank", "read", "nearest", "postings"])
def test_a_failed_model_or_index_is_an_outage_and_never_absence(memory, caplog, part):
    dose(memory, 5)
    owner = memory._store.index if part in ("nearest", "postings") else memory._runtime.models
    with mock.patch.object(owner, part, side_effect=OSError("CANARY")):
        result = memory.recall(DOSE)
    assert isinstance(result, Unavailable)
    assert result.retryable
    entry = memory.audit.recall(result.receipt)
    assert (entry.outcome, entry.cause) == ("unavailable", None)
    assert "CANARY" not in caplog.text
    assert found(memory.recall(DOSE))


def test_a_bug_is_logged_with_its_frames_and_is_not_worth_retrying(memory, caplog):
    dose(memory, 5)
    with mock.patch.object(memory._runtime.models, "rerank", side_effect=KeyError(DOSE)):
        result = memory.recall(DOSE)
    assert (result.outcome, result.retryable) == ("unavailable", False)
    assert "again" not in result.next_step
    assert all(word in caplog.text for word in ("KeyError", "gate.py", "in search"))
    assert "warfarin" not in caplog.text


def test_a_recall_that_cannot_be_logged_is_not_answered(memory):
    record = dose(memory, 5)
    with mock.patch.object(memory._store.ledger.database, "_before_commit", side_effect=OSError("disk full")):
        assert isinstance(memory.recall(DOSE), Unavailable)
        with pytest.raises(ServiceUnavailable, match="disk full"):
            memory.get(record.id)
    assert memory.verify().ok


def test_a_turns_neighbours_are_the_nearest_visible_ones(memory):
    memory.remember_many(
        {"text": f"Turn {n}", "subject": "ann", "thread": "t", "scope": "shut" if n % 11 else "open"}
        for n in range(50)
    )
    memory.grant("bot", subject="ann", scope="open")
    with memory._store.reading() as reading:
        corpus = VisibleCorpus(reading, memory._store.index, sight_of(reading, "bot"), None)
        turns = sorted(corpus.postings(["turn"])["turn"])
        assert [each.text for each in corpus.passages(turns).values()] == [
            f"Turn {n}" for n in range(0, 50, 11)
        ]
        around = corpus.neighbours(turns, 2)[turns[3]]
    assert (around.before, around.after) == ((turns[2], turns[1]), (turns[4],))


def test_a_task_picks_its_configured_profile(open_memory):
    memory = open_memory(tasks={"triage": "strict"}, profile="fast")
    used = [memory.audit.recall(memory.recall(DOSE, task=task).receipt).profile for task in (None, "triage")]
    assert used == ["fast", "strict"]
    with pytest.raises(InvalidInput, match="task"):
        memory.recall(DOSE, task="billing")


class NarrowModels(StandInModels):
    def __init__(self):
        super().__init__({"embedder": "narrow"})

    def embed(self, texts):
        rows = super().embed(texts)[:, :128]
        return rows / (rows**2).sum(axis=1, keepdims=True) ** 0.5


def test_another_embedder_is_refused_until_reembedded_and_calibrated(memory, open_memory):
    record = dose(memory, 5)
    memory.correct(record.id, "The warfarin dose is 6 mg")
    memory.remember("Allergic to latex", subject="bo")
    memory.close()
    changed = open_memory(models=NarrowModels())
    for call in (
        lambda: changed.recall(DOSE),
        lambda: dose(changed, 7),
        lambda: changed.correct(record.id, "x"),
    ):
        with pytest.raises(ModelMismatch, match="attestmem reembed"):
            call()
    assert (changed.reembed(), changed.reembed()) == (3, 0)
    with pytest.raises(ModelMismatch, match="attestmem calibrate"):
        changed.recall(DOSE)
    refitted = shipped("careful").model_copy(update={"digests": NarrowModels().digests("careful")})
    with changed._store.writing() as writing:
        set_calibration(writing, "owner", refitted)
    assert changed.erase(subject="bo").vectors_found_before == 1
    changed.rebuild()
    assert found(changed.recall(DOSE)) == ["The warfarin dose is 6 mg"]
    assert changed.verify().ok


def test_another_reader_is_refused_only_by_the_profiles_that_use_it(open_memory):
    memory = open_memory(models=StandInModels({"reader": "other"}))
    dose(memory, 5)
    assert found(memory.recall(DOSE, profile="fast"))
    with pytest.raises(ModelMismatch, match="careful profile has no calibration"):
        memory.recall(DOSE)
