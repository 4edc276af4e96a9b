import shutil
from unittest import mock

import pytest

from attestmem import ErasureHeld, NotFound, ServiceUnavailable
from attestmem.ledger.events.reads import AuditRead, CallDenied, CauseAttributed, RecallAnswered, RecordsRead
from attestmem.ledger.storage.schema import bodies

LATEX = "Allergic to latex"


@pytest.fixture
def memory(open_memory):
    """Causes are attributed only when a test asks for them."""
    memory = open_memory(attribution_seconds=3600)
    memory.remember(LATEX, subject="ann", scope="care", key="allergy.status")
    memory.remember("Paid the March bill", subject="ann", scope="bills")
    memory.grant("bot", subject="ann", scope="bills", purpose="Billing")
    return memory


def ask(memory, query=LATEX, subject="ann", **options):
    return memory.acting_as("bot").recall(query, subject=subject, **options).receipt


def why(memory, receipt):
    entry = memory.audit.recall(receipt)
    return entry.cause, entry.basis


def logged(memory, kind):
    with memory._store.reading() as reading:
        return list(reading.ledger.entries(reading.connection, types=[kind]))


def test_each_cause_has_its_basis(memory):
    for subject in ("Bo Lindqvist", "山田太郎"):
        memory.remember(LATEX, subject=subject)
        memory.erase(subject=subject)
    memory.erase(records=[memory.remember(LATEX, subject="cy").id])
    memory.remember("Prefers mornings", subject="di")
    for query, subject, expected in [
        (LATEX, "ann", ("not_permitted", "hidden_record_answers")),
        (LATEX, None, ("not_permitted", "hidden_record_answers")),
        ("Which car is hers?", "ann", ("below_threshold", "low_answerability")),
        (LATEX, "nobody", ("nothing_stored", "no_visible_record")),
        (LATEX, "di", ("nothing_stored", "no_visible_record")),
        (LATEX, "Bo Lindqvist", ("was_erased", "subject_tombstone")),
        ("Which car is bo lindqvist's?", None, ("was_erased", "query_word_tombstone")),
        ("山田太郎の車は何ですか", None, ("was_erased", "query_word_tombstone")),
        (LATEX, "cy", ("was_erased", "all_records_erased")),
    ]:
        assert why(memory, ask(memory, query, subject)) == expected, (query, subject)


def test_a_subject_that_lost_some_records_is_flagged(memory):
    assert not memory.audit.recall(ask(memory, "Which car is hers?")).possibly_erased
    memory.erase(records=[next(memory.records()).id])
    entry = memory.audit.recall(ask(memory))
    assert (entry.cause, entry.possibly_erased) == ("below_threshold", True)
    assert why(memory, ask(memory, "What is her allergy status?")) == ("was_erased", "key_tombstone")


def test_a_cause_is_that_of_its_own_moment(memory):
    forbidden, unknown = ask(memory), ask(memory, subject="bo")
    memory.grant("bot", subject="ann")
    memory.remember(LATEX, subject="bo")
    memory.erase(subject="ann")
    memory.erase(subject="bo")
    assert [why(memory, each)[0] for each in (forbidden, unknown)] == ["not_permitted", "nothing_stored"]


def test_a_record_written_later_is_no_cause(memory):
    receipt = ask(memory, "Drives a red van")
    memory.remember("Drives a red van", subject="ann", scope="care")
    assert why(memory, receipt)[0] == "below_threshold"


def test_records_kept_by_a_hold_are_forbidden_and_not_yet_erased(memory):
    hold = memory.retention.hold(subject="ann", reason="Claim")
    with pytest.raises(ErasureHeld):
        memory.erase(subject="ann")
    held = ask(memory, "Paid the March bill")
    memory.retention.release(hold.id)
    assert [why(memory, each)[0] for each in (held, ask(memory))] == ["not_permitted", "was_erased"]


def test_the_queue_survives_a_crash(memory, folder, tmp_path, open_memory):
    receipt = ask(memory)
    shutil.copytree(folder, tmp_path / "crashed", ignore=shutil.ignore_patterns("index"))
    assert why(open_memory(tmp_path / "crashed"), receipt)[0] == "not_permitted"


def test_a_failed_model_delays_a_cause_but_not_an_erasure(memory):
    receipt = ask(memory)
    with mock.patch.object(memory._runtime.models, "embed", side_effect=ServiceUnavailable("down")):
        with pytest.raises(ServiceUnavailable):
            memory.audit.recall(receipt)
        assert memory.erase(subject="ann").records_erased == 2
    assert why(memory, receipt) == ("not_permitted", "hidden_records_unjudged")


def test_the_query_and_its_key_go_once_the_cause_is_known(memory):
    receipts = [ask(memory), ask(memory, subject="nobody"), ask(memory, "Which car is hers?")]
    slots, vault = (
        {entry.slots["request"] for entry in logged(memory, RecallAnswered)},
        memory._store.ledger.vault,
    )
    assert all(map(vault.key, slots))
    assert [memory.audit.recall(receipt).query for receipt in receipts] == [None] * 3
    assert not any(map(vault.key, slots))
    with memory._store.reading() as reading:
        stored = reading.connection.execute(bodies.select()).all()
    causes = {entry.position for entry in logged(memory, CauseAttributed)}
    assert not [body for body in stored if body.name == "request"]
    assert len({len(body.sealed) for body in stored if body.position in causes}) == 1
    assert memory.verify().ok


def test_gets_histories_and_listings_are_logged_with_their_causes(memory):
    hidden, paid = memory.records()
    gone = memory.remember("Old note", subject="bo")
    memory.erase(subject="bo")
    bot = memory.acting_as("bot")
    bot.get(paid.id)
    for read, id in ((bot.get, hidden.id), (bot.history, gone.id), (bot.get, "absent")):
        with pytest.raises(NotFound, match=r"^there is no such record$"):
            read(id)
    assert list(bot.records("bo")) == []
    entries = [memory.audit.recall(entry.event.receipt) for entry in logged(memory, RecordsRead)[1:]]
    assert [(entry.operation, entry.cause) for entry in entries] == [
        ("get", None),
        ("get", "not_permitted"),
        ("history", "was_erased"),
        ("get", "nothing_stored"),
        ("list", "was_erased"),
    ]
    assert (entries[0].principal, entries[0].purposes, entries[0].returned[0].record) == (
        "bot",
        ("Billing",),
        paid.id,
    )


def test_an_auditor_gets_no_free_text_and_is_logged_too(open_memory):
    memory = open_memory(keep_queries=True)
    memory.remember(LATEX, subject="ann-canary")
    memory.grant("bot", subject="ann-canary", purpose="Care of ann-canary")
    memory.assign_role("eve", "auditor")
    receipt = ask(memory, subject="ann-canary")
    seen = memory.acting_as("eve").audit.recall(receipt)
    assert not any(word in seen.model_dump_json() for word in ("canary", "latex"))
    assert [entry.event.read for entry in logged(memory, AuditRead)] == [seen.position]
    assert memory.audit.recall(receipt).query == LATEX


def test_a_denied_call_is_logged(memory):
    with pytest.raises(Exception, match="role of owner"):
        memory.acting_as("bot").erase(subject="ann")
    assert [entry.event.operation for entry in logged(memory, CallDenied)] == ["erase"]
