"""After a restore, retention destroys nothing until an officer says that the lost data is back."""

import pytest

from attestmem import Denied, Memory
from support import bytescan
from support.commands import run
from support.servers.serving import served

CHART = {"subject": "Ann", "scope": "chart"}
OLD, NEW, CHAT = "Had a biopsy", "Came for a check", "Asked about parking"
POLICY = {
    "scopes": {"chart": {"keep": {"for": "2 years", "from": "last_record"}}, "chat": {"max_age": "30 days"}},
    "audit": {"max_age": "200 days"},
}


@pytest.fixture
def memory(disaster):
    memory = disaster.memory
    memory.retention.set_policy(POLICY)
    memory.assign_role("dpo", "privacy_officer")
    memory.remember(OLD, **CHART)
    memory.remember(CHAT, subject="Bob", scope="chat")
    disaster.seen_by("nurse")
    disaster.back_up()
    return memory


def kept(memory):
    return [text for text in (OLD, CHAT) if text in bytescan.readable(memory)]


def test_what_a_lost_record_prolonged_is_hidden_and_kept_until_that_is_back(memory, disaster, clock):
    clock.advance(days=700)
    visit = memory.remember(NEW, **CHART)
    clock.advance(days=100)
    memory = disaster.strike()

    swept = memory.retention.sweep()
    assert (swept.records, swept.audit_days, swept.awaiting_restore) == (0, 0, 2)
    assert disaster.seen_by("nurse") == [] and kept(memory) == [OLD, CHAT]
    status = memory.status()
    assert status.restore_wait.records_due == 2 and any("confirm-restore" in each for each in status.notices)

    memory.remember(NEW, **CHART, occurred_at=visit.recorded_at)
    assert disaster.seen_by("nurse") == [NEW, OLD]
    with pytest.raises(Denied):
        memory.acting_as("nurse").maintenance.confirm_restore()
    officer = memory.acting_as("dpo").maintenance
    assert officer.confirm_restore(dry_run=True) == officer.confirm_restore() != None  # noqa: E711
    assert officer.confirm_restore() is None and memory.status().restore_wait is None
    assert memory.retention.sweep().records == 1 and kept(memory) == [OLD]
    assert disaster.strike().status().restore_wait


def test_no_policy_and_no_release_destroys_during_the_wait_but_a_request_does(memory, disaster, clock):
    clock.advance(days=800)
    memory = disaster.strike()
    hold = memory.retention.hold(subject="Ann", reason="A claim")
    memory.retention.release(hold.id)
    memory.retention.set_policy({**POLICY, "content": {"max_age": "1 day"}}, confirm=True)
    memory.retention.sweep()
    assert kept(memory) == [OLD, CHAT]
    assert memory.erase(subject="Bob").records_erased == 1
    memory.remember(NEW, **CHART)
    memory.maintenance.confirm_restore()
    memory.retention.sweep()
    assert disaster.seen_by("nurse") == [NEW, OLD]


def test_a_corrected_date_and_an_approval_count_as_they_did(disaster, clock):
    memory = disaster.memory
    rule = {"keep": {"for": "1 year", "from": "occurred"}}
    memory.retention.set_policy({"scopes": {"chart": rule, "chat": {**rule, "review": True}}})
    old, chat = memory.remember(OLD, **CHART), memory.remember(CHAT, subject="Bob", scope="chat")
    disaster.back_up()
    clock.advance(days=300)
    memory.correct(old.id, occurred_at=clock.now)
    assert memory.retention.approve([chat.id], until="2027-04-01") == 1
    clock.advance(days=100)
    memory = disaster.strike()
    assert disaster.seen_by("nurse") == [OLD]
    memory.maintenance.confirm_restore()
    assert memory.retention.sweep().records == 1 and kept(memory) == [OLD]
    listed = memory.retention.destructions()
    assert (
        [each.records for each in disaster.strike().retention.destructions()]
        == [each.records for each in listed]
        == [1]
    )


def test_the_command_needs_yes_and_the_call_is_served(memory, disaster, folder):
    memory = disaster.strike()
    with served(memory) as url, Memory.connect(url, token=memory.tokens.create("dpo").token) as remote:
        assert remote.maintenance.confirm_restore(dry_run=True) == remote.status().restore_wait
    memory.close()
    store = ("--store", folder)
    assert "confirm-restore" in run("status", *store).out
    refused = run("confirm-restore", *store)
    assert refused.code and "--yes" in refused.err
    assert run("confirm-restore", "--dry-run", "--yes", "--json", *store).json()["records_due"] == 1
    assert "will destroy: 1" in run("confirm-restore", "--yes", *store).out
    assert "No restore" in run("confirm-restore", *store).out
