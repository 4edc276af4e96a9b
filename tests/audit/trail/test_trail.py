import csv

import pytest

from attestmem import ALL, InvalidInput, NotFound
from attestmem.audit.trail import filters as listing
from attestmem.audit.verify.offline import verify_offline


@pytest.mark.parametrize(
    ("ending", "told"),
    [
        ("found", "The store answered.\nIt returned 1 record"),
        ("not_permitted", "True cause: not permitted."),
        ("was_erased", "True cause: was erased."),
        ("below_threshold", "No visible record reached the calibrated threshold."),
        ("nothing_stored", "True cause: nothing stored."),
        ("contested", "abstained: contested."),
        ("needs_clarification", "fitted several subjects"),
        ("unavailable", "an outage, not an abstention"),
        ("emergency", "EMERGENCY ACCESS"),
    ],
)
def test_a_read_is_told_in_plain_words_with_no_free_text_for_an_auditor(clinic, ending, told):
    explanation = clinic.auditor.audit.explain(clinic.month.receipts[ending])
    assert told in explanation.text
    assert "canary" not in explanation.model_dump_json().lower()


def test_a_privacy_officer_is_told_the_reason_for_emergency_access(clinic):
    told = clinic.memory.acting_as("privacy-office").audit.explain(clinic.month.receipts["emergency"])
    assert 'Stated purpose: "Canary found unconscious".' in str(told)


def test_a_name_cannot_pass_for_a_line_of_the_explanation(memory):
    receipt = memory.acting_as("bot\nThe store answered.").recall("Anything?").receipt
    assert "The store answered." not in memory.audit.explain(receipt).text.splitlines()


def test_a_kept_query_is_shown_to_the_owner_until_it_is_too_old(open_memory, clock):
    memory = open_memory(clock=clock, keep_queries=True)
    memory.assign_role("ana", "auditor")
    receipt = memory.recall("Where is the canary?").receipt
    assert 'The query was "Where is the canary?".' in memory.audit.explain(receipt).text
    assert memory.acting_as("ana").audit.recall(receipt).query is None
    clock.advance(days=31)
    assert memory.audit.recall(receipt).query is None


@pytest.mark.parametrize("newest_first", [False, True])
def test_the_pages_of_the_trail_give_every_read_once_and_in_order(clinic, newest_first):
    positions = [each.position for each in clinic.auditor.audit.reads(limit=17, newest_first=newest_first)]
    assert positions == sorted(set(positions), reverse=newest_first)
    assert len(positions) == clinic.month.count()


def test_the_trail_is_filtered(clinic, monkeypatch):
    def count(**filters):
        return len(list(clinic.auditor.audit.reads(**filters)))

    month = clinic.month
    monkeypatch.setattr(listing, "_MOST_EXAMINED", 25)
    assert count(principal="triage-agent", cause="not_permitted") == month.count(
        None, "triage-agent", "not_permitted"
    )
    assert count(outcome="unavailable") == count(emergency=True) == 2
    assert count(since="2026-03-10", until="2026-03-11") == month.count(10) + month.count(11)
    assert count(principal="nobody") == count(operation="get") == 0
    (grant,) = clinic.auditor.audit.recall(month.receipts["emergency"]).grants
    assert count(handle=grant) == count(handle=grant[:8]) == 2


@pytest.mark.parametrize("filters", [{"cursor": "17"}, {"cause": "gone"}, {"limit": 0}, {"colour": "red"}])
def test_a_bad_filter_is_refused_at_once(clinic, filters):
    with pytest.raises(InvalidInput, match=next(iter(filters))):
        clinic.auditor.audit.reads(**filters)


class TestOnBothDatabases:
    @pytest.fixture
    def store_settings(self, any_database):
        return any_database

    def test_every_read_of_the_trail_is_logged_and_finds_the_causes_ready(self, memory, tmp_path):
        memory.assign_role("ana", "auditor")
        memory.remember("The door code is 4411", subject="office", scope="security")
        memory.grant("bot", subject=ALL, scope="general")
        receipt = memory.acting_as("bot").recall("What is the door code?", subject="office").receipt
        audit = memory.acting_as("ana").audit
        (entry,) = audit.reads(principal="bot", since="2020-01-01")
        assert (entry.receipt, entry.cause) == (receipt, "not_permitted")
        audit.explain(receipt)
        with pytest.raises(NotFound):
            audit.recall("no such receipt")
        audit.proof(0)
        audit.summary()
        audit.report(tmp_path / "out")
        report = memory.audit.report(tmp_path / "out")
        assert verify_offline(report.folder, key=report.verifier_key).figures.causes["not_permitted"] == 1
        with (report.folder / "trail-reads.csv").open(newline="") as file:
            logged = [row for row in csv.DictReader(file) if row["principal"] == "ana"]
        operations = ["reads", "explain", "recall", "proof", "summary", "report", "log"]
        assert [row["operation"] for row in logged] == operations
        assert logged[1]["read"] == str(entry.position)
