"""Promise 1: nothing personal leaves the store without an event."""

from contextlib import suppress
from operator import attrgetter

import pytest
from sqlalchemy import select

from attestmem import AttestmemError, Denied, NeedsClarification
from attestmem.api.operation import OPERATIONS
from attestmem.ledger.storage.schema import events
from support.samples import MARK, SAMPLES, scene

# What the store logs by itself, whoever calls.
UPKEEP = ("CauseAttributed", "KeysRetired", "NameRegistered")


def acts(memory):
    with memory._store.reading() as reading:
        return len(reading.connection.execute(select(events).where(events.c.type.not_in(UPKEEP))).all())


# These give no name, note or text. Any other sample must give one or log an event, or it proves nothing.
IMPERSONAL = {
    *("confined_to", "confinement", "answer_calibration"),
    *("verify", "rebuild", "reembed", "repair", "calibration", "status", "acting_as", "acting_for"),
    *("retention.schedule", "retention.dismiss", "maintenance.verifier_keys", "privacy.send_notices"),
    *("remove_role", "people.link", "unquarantine", "maintenance.confirm_restore"),
}


def call_of(memory, name):
    group, _, _ = name.rpartition(".")
    return getattr(attrgetter(group)(memory) if group else memory, OPERATIONS[name].method.__name__)


def test_every_operation_has_a_sample_call():
    assert OPERATIONS.keys() == SAMPLES.keys()


@pytest.mark.parametrize("name", [name for name, sample in SAMPLES.items() if sample])
def test_a_call_is_logged_and_keeps_to_its_declaration(memory, tmp_path, monkeypatch, name):
    declared, arguments = OPERATIONS[name], SAMPLES[name](scene(memory, tmp_path))
    if declared.roles:
        with pytest.raises(Denied):
            call_of(memory.acting_as("stranger"), name)(**arguments)
    finish, erasing = memory._runtime.eraser.finish, []
    monkeypatch.setattr(
        memory._runtime.eraser, "finish", lambda *a, **k: erasing.append(1) or finish(*a, **k)
    )

    def logged():
        before = acts(memory)
        return MARK in repr(call_of(memory, name)(**arguments)), acts(memory) > before

    personal, appended = logged()
    assert appended or not personal
    if not (appended or personal):
        assert name in IMPERSONAL, "its sample gives nothing personal"
    assert declared.erases or not erasing
    # A repeat often changes nothing, and is then a plain read, unless it is refused.
    with suppress(AttestmemError):
        personal, appended = logged()
        assert appended or not personal


def test_a_repeated_write_discloses_the_corrected_text(memory):
    memory.grant("clerk", subject="p-1", actions=("read", "write"), purpose="Billing")
    clerk = memory.acting_as("clerk")
    record = clerk.remember("Lives in Graz", subject="p-1", ref="home")
    memory.correct(record.id, "Lives in Linz")
    assert clerk.remember("Lives in Graz", subject="p-1", ref="home").text == "Lives in Linz"
    (disclosure,) = memory.privacy.disclosures("p-1")
    assert (disclosure.recipient, disclosure.records, disclosure.purpose) == (
        "clerk",
        (record.id,),
        "Billing",
    )


def test_a_writer_that_may_not_read_is_disclosed_nothing_by_a_repeat(memory):
    memory.grant("feed", subject="p-1", actions=("write",))
    for _ in range(2):
        memory.acting_as("feed").remember("Lives in Graz", subject="p-1", ref="home")
    assert memory.privacy.disclosures("p-1") == []
    assert [(each.principal, each.returned) for each in memory.audit.reads(operation="repeat")] == [
        ("feed", ())
    ]


def test_a_request_for_clarification_is_on_the_list_of_each_subject_that_it_names(memory):
    for subject in ("p-1", "p-2"):
        memory.grant("nurse", subject=subject, purpose=f"Care of {subject}")
        memory.remember("The insulin dose is 12 units", subject=subject)
    result = memory.acting_as("nurse").recall("What is the insulin dose?")
    assert isinstance(result, NeedsClarification)
    for subject in result.options:
        (disclosure,) = memory.privacy.disclosures(subject)
        assert (disclosure.receipt, disclosure.records) == (result.receipt, ())
        assert disclosure.purpose == f"Care of {subject}"
    assert len(memory.audit.recall(result.receipt).named) == 2


def test_history_roles_and_policies_come_a_page_at_a_time(memory):
    first = memory.remember("Dose 1", subject="p-1", key="dose")
    for number in range(2, 5):
        memory.correct(first.id, f"Dose {number}")
        memory.assign_role(f"auditor-{number}", "auditor")
        memory.retention.set_policy({"scopes": {"chat": {"max_age": f"{number} years"}}})
    memory.remember("Dose 5", subject="p-1", key="dose")

    def paged(fetch, *args):
        pages = [fetch(*args, limit=2)]
        while pages[-1].next_cursor:
            pages.append(fetch(*args, limit=2, cursor=pages[-1].next_cursor))
        assert len(pages) > 1
        return [item for page in pages for item in page.items]

    assert paged(memory.history_page, first.id) == memory.history(first.id)
    assert {each.principal: [each.role] for each in paged(memory.roles_page)} == memory.roles()
    assert paged(memory.retention.policies_page) == memory.retention.policies()
