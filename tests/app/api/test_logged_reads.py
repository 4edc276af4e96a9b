"""Promise 1: nothing personal leaves the store without an event."""

import typing
from contextlib import suppress
from operator import attrgetter

import pytest
from pydantic import BaseModel
from sqlalchemy import select

import attestmem
from attestmem import AttestmemError, Memory, NeedsClarification
from attestmem.api.operation import OPERATIONS
from attestmem.ledger.storage.schema import events
from support.samples import MARK, SAMPLES, scene

# What the store logs by itself, whoever calls.
UPKEEP = ("CauseAttributed", "KeysRetired", "NameRegistered")


def acts(memory):
    with memory._store.reading() as reading:
        return len(reading.connection.execute(select(events).where(events.c.type.not_in(UPKEEP))).all())


def test_every_operation_has_a_sample_call():
    assert OPERATIONS.keys() == SAMPLES.keys()


@pytest.mark.parametrize("name", [name for name, sample in SAMPLES.items() if sample])
def test_a_call_that_gives_personal_data_appends_an_event(memory, tmp_path, name):
    facet, _, _ = name.rpartition(".")
    call = getattr(attrgetter(facet)(memory) if facet else memory, OPERATIONS[name].method.__name__)
    arguments = SAMPLES[name](scene(memory, tmp_path))

    def check():
        before = acts(memory)
        assert MARK not in repr(call(**arguments)) or acts(memory) > before

    check()
    # A repeat often changes nothing, and is then a plain read, unless it is refused.
    with suppress(AttestmemError):
        check()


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


def own_types(hint, seen):
    """The project's classes in an annotation, and in their fields."""
    origin = getattr(hint, "__pydantic_generic_metadata__", {})
    for inner in (*typing.get_args(hint), *origin.get("args", ()), *filter(None, [origin.get("origin")])):
        own_types(inner, seen)
    own = isinstance(hint, type) and hint.__module__.startswith("attestmem") and not origin.get("origin")
    if own and hint not in seen:
        seen.add(hint)
        for field in hint.model_fields.values() if issubclass(hint, BaseModel) else ():
            own_types(field.annotation, seen)
    return seen


def test_every_type_that_an_operation_takes_or_gives_is_exported():
    seen = {Memory}
    for operation in OPERATIONS.values():
        for hint in typing.get_type_hints(operation.method).values():
            own_types(hint, seen)
    missing = [each for each in seen if getattr(attestmem, each.__name__, None) is not each]
    assert sorted(f"from {each.__module__} import {each.__name__}" for each in missing) == []
