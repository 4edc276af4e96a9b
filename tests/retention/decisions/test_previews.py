"""A preview is what its act does, and a confirmation fits only the records that were shown."""

import re

import pytest

from attestmem import ErasureHeld, InvalidInput
from attestmem.importing import events
from attestmem.privacy.documents import package_files


def with_chat(memory, **table):
    return memory.retention.policy().policy.model_dump(mode="json") | {"scopes": {"chat": table}}


def test_a_policy_counts_what_derives_from_the_records_that_it_expires(memory, clock):
    chats = [memory.remember(f"Chat {n}", subject="ann", scope="chat") for n in range(10)]
    for chat in chats[:3]:
        memory.remember("Summary", subject="bea", derived_from=[chat.id])
    clock.advance(days=10)
    policy = with_chat(memory, max_age="5 days")
    preview = memory.retention.set_policy(policy, dry_run=True)
    assert memory.retention.set_policy(policy, expect=preview.effect.digest) == preview
    swept = memory.retention.sweep()
    assert (preview.records_expiring, preview.effect.expiring) == (13, swept.effect.erased)
    assert memory.retention.certificate(swept.certificate).records_erased == 13


def test_a_policy_counts_what_it_puts_up_for_review(memory, clock):
    record = memory.remember("Chat", subject="ann", scope="chat")
    clock.advance(days=10)
    effect = memory.retention.set_policy(
        with_chat(memory, max_age="5 days", review=True), dry_run=True
    ).effect
    assert (effect.expiring, effect.awaiting_review) == ((), (record.id,))


def test_a_policy_counts_the_audit_facts_that_it_expires_and_the_person_is_told(memory, bot, clock):
    record = memory.remember("Allergy", subject="ann")
    for _ in range(3):
        bot.get(record.id)
        clock.advance(days=1)
    clock.advance(days=200)
    policy = {"audit": {"max_age": "6 months"}}
    with pytest.raises(InvalidInput, match="3 days"):
        memory.retention.set_policy(policy)
    assert memory.privacy.disclosures_page("ann").expired_before is None
    assert memory.retention.set_policy(policy, confirm=True).effect.audit_days == 3
    assert memory.retention.sweep().audit_days == 3
    page = memory.privacy.disclosures_page("ann")
    package = memory.privacy.package(memory.privacy.receive("access", subject="ann").id).package
    assert (page.items, package.disclosures_since) == ((), page.expired_before)
    assert f"before {page.expired_before.date()} has expired" in package_files.page(package)


def test_a_release_counts_all_that_goes_because_of_it(memory, bot, clock):
    memory.retention.set_policy(with_chat(memory, max_age="30 days") | {"audit": {"max_age": "6 months"}})
    asked, aged = (memory.remember(text, subject="ann", scope="chat") for text in ("Asked for", "Aged"))
    derived = memory.remember("Summary", subject="bea", derived_from=[aged.id])
    bot.get(aged.id)
    hold = memory.retention.hold(subject="ann", reason="Claim")
    with pytest.raises(ErasureHeld):
        memory.erase(records=[asked.id])
    clock.advance(days=200)
    effect = memory.retention.release(hold.id, dry_run=True).effect
    assert (effect.erased, effect.expiring, effect.audit_days) == ((asked.id,), (aged.id, derived.id), 1)
    assert memory.retention.release(hold.id, expect=effect.digest).effect == effect
    swept = memory.retention.sweep().effect
    assert (swept.erased, swept.audit_days) == (effect.expiring, 1)


@pytest.mark.parametrize("act", ["sweep", "policy", "erase", "release", "lift", "unlink"])
def test_a_confirmation_does_not_fit_once_one_record_is_swapped_for_another(memory, clock, fulfilled, act):
    retention = memory.retention
    first, second = (memory.remember(text, subject="ann", scope="chat") for text in ("First", "Second"))
    memory.people.link("ann", "held")
    hold = retention.hold(subject="held", reason="Claim") if act in ("release", "unlink") else None
    request = fulfilled("restriction", "ann") if act == "lift" else None
    keeping = retention.hold(records=[second.id], reason="Claim")
    clock.advance(days=10 if act in ("policy", "erase") else 31)
    policy = with_chat(memory, max_age="5 days")
    call = {
        "sweep": lambda **how: retention.sweep(**how).effect,
        "policy": lambda **how: retention.set_policy(policy, **how).effect,
        "release": lambda **how: retention.release(hold.id, **how).effect,
        "lift": lambda **how: memory.privacy.lift(request.id, **how).effect,
        "unlink": lambda **how: memory.people.unlink("held", **how),
        "erase": lambda dry_run=False, **how: (
            retention.preview(subject="ann").effect if dry_run else memory.erase(subject="ann", **how)
        ),
    }[act]
    shown = call(dry_run=True)
    retention.hold(records=[first.id], reason="Claim")
    retention.release(keeping.id)
    swapped = call(dry_run=True)
    assert ({*shown.erased, *shown.expiring}, {*swapped.erased, *swapped.expiring}) == (
        {first.id},
        {second.id},
    )
    with pytest.raises(InvalidInput, match="changed since the preview"):
        call(expect=shown.digest)
    assert call(dry_run=True) == swapped


def test_a_quarantine_is_bound_to_the_versions_that_were_shown(memory, bot):
    bot.remember("First", subject="ann")
    shown = memory.preview_quarantine(memory.audit.exposure(principal="bot").written)
    bot.remember("Second", subject="ann")
    with pytest.raises(InvalidInput, match="changed since the preview"):
        memory.quarantine(memory.audit.exposure(principal="bot").written, expect=shown.effect.digest)
    assert memory.quarantined() == []
    assert memory.quarantine(shown.versions, expect=shown.effect.digest) == 1


def test_an_import_of_events_is_bound_to_its_preview_over_all_its_batches(memory, tmp_path, monkeypatch):
    monkeypatch.setattr(events, "MOST_ROWS", 2)
    rules = [{"for": "1 year", "from": f"event:{each}"} for each in ("closed", "paid")]
    memory.retention.set_policy({"scopes": {"account": {"keep": rules}}})
    rows = "".join(f"{who},{event},2011-03-25\n" for event in ("closed", "paid") for who in "ab")
    (file := tmp_path / "events.csv").write_text(f"subject,event,on\n{rows}")
    first = memory.remember("Overdraft", subject="a", scope="account")
    stale = events.import_events(memory, file, dry_run=True).effect
    second = memory.remember("Loan", subject="b", scope="account")
    with pytest.raises(InvalidInput, match="changed since the preview"):
        events.import_events(memory, file, expect=stale.digest)
    assert memory.retention.marks("a") == {}
    shown = events.import_events(memory, file, dry_run=True)
    assert events.import_events(memory, file, expect=shown.effect.digest) == shown
    assert shown.effect.awaiting_review == (first.id, second.id)
    assert [each.record for each in memory.retention.due()] == [first.id, second.id]


def test_the_command_that_imports_events_takes_the_digest_of_its_dry_run(attestmem, tmp_path):
    attestmem("remember", "Overdraft", "--subject", "a")
    (file := tmp_path / "events.csv").write_text("subject,event,on\na,closed,2011-03-25\n")
    digest = re.search(r"--expect (\w+)", attestmem("retention", "import", file, "--dry-run").out)[1]
    assert attestmem("retention", "import", file, "--expect", "0" * 32).code == 2
    assert attestmem("retention", "import", file, "--expect", digest).code == 0
    assert "closed" in attestmem("retention", "marks", "a").out


@pytest.mark.parametrize("act", ["release", "unlink"])
def test_without_a_terminal_a_command_destroys_only_with_yes_or_the_digest(attestmem, act):
    attestmem("remember", "Allergy", "--subject", "ann")
    attestmem("people", "link", "ann", "held")
    hold = attestmem("hold", "--subject", "held", "--reason", "Claim", "--json").json()["id"]
    attestmem("erase", "--subject", "ann", "--yes")
    command = ("hold", "--release", hold) if act == "release" else ("people", "unlink", "held")
    refused = attestmem(*command)
    assert (refused.code, "--yes" in refused.err) == (2, True)
    assert attestmem(*command, "--expect", "0" * 32).code == 2
    assert "Allergy" in attestmem("records").out
    digest = re.search(r"--expect (\w+)", attestmem(*command, "--dry-run").out)[1]
    assert attestmem(*command, "--expect", digest).code == 0
    assert "Allergy" not in attestmem("records").out


def test_a_release_that_destroys_nothing_needs_no_yes_and_a_misspelt_hold_is_warned_of(attestmem):
    attestmem("remember", "Allergy", "--subject", "P-17")
    placed = attestmem("hold", "--subject", "p-17", "--reason", "Claim", "--json")
    assert "Did you mean: P-17" in placed.err
    assert attestmem("hold", "--release", placed.json()["id"]).code == 0
