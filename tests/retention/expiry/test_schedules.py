"""Schedules as records managers write them, from the first record to its certificate."""

import csv
import io
import re
from datetime import UTC, date, datetime
from pathlib import Path
from unittest import mock

import pytest

from attestmem import ALL, Denied, InvalidInput, NotFound, Policy
from support import bytescan
from support.commands import run

DOCS = (Path(__file__).parents[3] / "docs/officers/retention.md").read_text()
EXAMPLES = re.search(r"## Schedules.*?```toml\n(.*?)```", DOCS, re.S)[1]


@pytest.fixture
def store_settings(any_database):
    return any_database


@pytest.fixture
def memory(open_memory, clock):
    memory = open_memory(clock=clock)
    memory.retention.set_policy(Policy.from_toml(EXAMPLES))
    memory.grant("bot", subject=ALL, actions=("read", "write"))
    memory.assign_role("officer", "privacy_officer")
    return memory


def go_to(clock, *day):
    clock.now = datetime(*day, tzinfo=UTC)


def texts(memory):
    return {each.text for each in memory.records()}


def dates(memory):
    return {each.record: each.on for each in memory.retention.due("2999-01-01")}


def goes_between(memory, clock, kept, gone, count):
    go_to(clock, *kept)
    assert (memory.retention.due(), memory.retention.sweep().records) == ([], 0)
    go_to(clock, *gone)
    memory.retention.approve([each.record for each in memory.retention.due()])
    assert memory.acting_as("bot").recall("note").outcome == "no_match"
    certificate = memory.retention.certificate(memory.retention.sweep().certificate)
    assert (certificate.ground, certificate.records_erased, texts(memory)) == ("retention", count, set())
    memory.verify()


def test_ten_years_after_the_last_treatment(memory, clock):
    old = memory.remember("Allergy note", subject="ann", scope="chart", occurred_at="2019-05-04")
    assert dates(memory) == {old.id: date(2029, 5, 4)}
    go_to(clock, 2028, 7, 1)
    memory.acting_as("bot").remember("Check-up note", subject="ann", scope="chart")
    memory.remember("Of another scope", subject="ann", scope="chat")
    go_to(clock, 2030, 1, 1)
    assert memory.retention.sweep().records == 1
    goes_between(memory, clock, (2038, 6, 30, 23), (2038, 7, 1), 2)
    line = memory.retention.destructions()[-1]
    assert (line.scope, line.first_month, line.last_month, line.records) == ("chart", "2019-05", "2028-07", 2)
    assert (line.authority, line.approvers) == ("Records schedule, item 4.1", ("owner",))


def test_until_a_minors_28th_birthday(memory, clock):
    record = memory.remember("Vaccination note", subject="kim", scope="paediatrics")
    assert [(each.record, each.event) for each in memory.retention.awaiting()] == [(record.id, "born")]
    memory.retention.mark("kim", "born", on=date(2020, 2, 9))
    memory.retention.mark("kim", "born", on="2020-02-29")
    (due,) = memory.retention.due(until=date(2048, 2, 29))
    assert (due.subject, due.scope, due.rule) == ("kim", "paediatrics", "28 years from event:born")
    assert memory.retention.awaiting() == memory.retention.due(until=date(2048, 2, 28)) == []
    goes_between(memory, clock, (2048, 2, 28, 23), (2048, 2, 29), 1)


def test_six_years_after_the_account_closes(memory, clock):
    memory.remember("Overdraft note", subject="acct", scope="account")
    memory.retention.mark("acct", "closed")
    memory.retention.unmark("acct", "closed")
    go_to(clock, 2050, 1, 1)
    assert (memory.retention.sweep().records, len(memory.retention.awaiting())) == (0, 1)
    memory.retention.mark("acct", "closed", on="2049-11-30")
    memory._store.replay()
    goes_between(memory, clock, (2055, 11, 29, 23), (2055, 11, 30), 1)


def test_to_the_end_of_the_calendar_year(memory, clock):
    record = memory.remember("Invoice note", subject="acme", scope="invoices", occurred_at="2025-03-14")
    assert dates(memory) == {record.id: date(2033, 12, 31)}
    goes_between(memory, clock, (2033, 12, 31, 23), (2034, 1, 1), 1)


def test_a_policy_is_printed_as_it_can_be_read(memory):
    policy = memory.retention.policy().policy
    assert Policy.from_toml(policy.to_toml()) == policy == Policy.from_toml(EXAMPLES)
    for bad in ({"from": "birth"}, {"keep": []}, {"keep": [{"for": "forever"}]}, {"review": "yes"}):
        with pytest.raises(InvalidInput):
            memory.retention.set_policy({"scopes": {"chart": bad}})


def test_an_approval_covers_exactly_the_records_shown(memory, clock):
    officer = memory.acting_as("officer").retention

    def old(subject):
        return memory.remember(f"Of {subject}", subject=subject, scope="chart", occurred_at="2009-01-01")

    _, returning, corrected = map(old, ("gone", "returning", "corrected"))
    shown = [each.record for each in officer.due()]
    later = old("later")
    assert (officer.sweep().records, officer.sweep().awaiting_review) == (0, 4)
    with pytest.raises(NotFound):
        officer.approve([*shown, "0" * 32])
    with pytest.raises(Denied):
        memory.acting_as("bot").retention.approve(shown)
    memory.correct(corrected.id, "Of corrected")
    assert officer.approve([corrected.id], until="2027-01-01") == 1
    assert officer.approve(shown[:2]) == 2
    memory.remember("Came back", subject="returning", scope="chart")
    with pytest.raises(InvalidInput, match="not due"):
        officer.approve([later.id, returning.id])
    assert officer.sweep().records == 2
    go_to(clock, 2040, 1, 1)
    assert (officer.sweep().records, texts(memory)) == (0, {"Of returning", "Came back", "Of later"})


def test_a_date_that_a_writer_brings_forward_waits_for_an_officer(memory):
    bot, officer = memory.acting_as("bot"), memory.acting_as("officer").retention
    with pytest.raises(Denied):
        bot.retention.mark("ann", "closed")
    dated = bot.remember("Back-dated", subject="ann", scope="chat", occurred_at="2020-01-01")
    moved = bot.remember("Moved", subject="ann", scope="chat")
    bot.correct(moved.id, "Moved", occurred_at="2020-01-01")
    assert (officer.sweep().records, [each.state for each in officer.due()]) == (0, ["review"] * 2)
    officer.appoint("bot")
    bot.retention.mark("ann", "closed")
    bot.remember("Imported", subject="ann", scope="chat", occurred_at="2020-01-01")
    officer.dismiss("bot")
    officer.approve([dated.id])
    assert (officer.sweep().records, texts(bot)) == (2, {"Moved"})


def test_what_derives_from_a_due_record_is_listed_unless_its_own_schedule_keeps_it(memory, clock):
    chat = memory.remember("Chat", subject="ann", scope="chat")
    summary = memory.remember("Summary", subject="ann", derived_from=[chat.id])
    memory.remember("Chart entry", subject="ann", scope="chart", derived_from=[chat.id])
    assert {each.record for each in memory.retention.due("2026-04-01")} == {chat.id, summary.id}
    go_to(clock, 2026, 4, 1)
    assert texts(memory) == {"Chart entry"}
    assert (memory.retention.sweep().records, texts(memory)) == (2, {"Chart entry"})


def test_a_source_is_not_approved_without_what_would_go_with_it(memory):
    old = memory.remember("Old", subject="ann", scope="chart", occurred_at="2009-01-01")
    summary = memory.remember("Summary", subject="bea", derived_from=[old.id])
    with pytest.raises(InvalidInput, match=summary.id):
        memory.retention.approve([old.id])
    assert memory.retention.sweep().records == 0
    memory.retention.approve([each.record for each in memory.retention.due() if each.state == "review"])
    assert memory.retention.sweep().records == 2


def test_erasing_someone_whom_the_last_record_mentions_does_not_destroy_the_rest_of_the_file(memory, clock):
    memory.retention.set_policy({"scopes": {"chart": {"keep": {"for": "10 years", "from": "last_record"}}}})
    last = memory.remember(
        "Came with Bea", subject="ann", scope="chart", occurred_at="2020-06-01", mentions=["bea"]
    )
    memory.remember("Allergy", subject="ann", scope="chart", occurred_at="2009-01-01")
    memory.erase(subject="bea")
    memory.erase(records=[last.id], reason="Her request")
    assert (memory.retention.sweep().records, texts(memory)) == (0, {"Allergy"})
    assert [each.state for each in memory.retention.due()] == ["review"]
    go_to(clock, 2030, 6, 1)
    assert memory.retention.sweep().records == 1


def test_a_reason_keeps_nothing_that_the_person_is_called(memory):
    memory.people.register("P-17", names=["Jürgen Müller"], identifiers=["+49 30 5550 1234"])
    memory.people.link("P-17", "jm@example.org")
    memory.remember("Note", subject="P-17", scope="chart")
    reason = "Order 12 for MUELLER, Jurgen (p17). Mr Müller rang from 030 55501234, then JM@example.org"
    memory.erase(subject="P-17", scope="chart", reason=reason)
    (erasure,) = memory.retention.erasures()
    assert erasure.reason == "Order 12 for [name] ([name]). Mr [name] rang from [name], then [name]"


def test_fulfilling_a_request_inside_the_minimum_asks_for_a_reason_or_warns(tmp_path):
    def attestmem(*arguments):
        return run(*arguments, "--store", tmp_path / "s")

    (policy := tmp_path / "p.toml").write_text(EXAMPLES)
    attestmem("policy", policy)
    requests = []
    for subject in ("ann", "bea"):
        attestmem("remember", "Note", "--subject", subject, "--scope", "chart")
        requests.append(
            attestmem("request", "receive", "erasure", "--subject", subject, "--json").json()["id"]
        )
    assert "with no --reason" in attestmem("request", "fulfil", requests[0], "--yes").err
    with (
        mock.patch("attestmem.cli.prompts.on_terminal", return_value=True),
        mock.patch("sys.stdin.readline", side_effect=["Court order", "y"]),
    ):
        assert "Warning" not in attestmem("request", "fulfil", requests[1]).err
    assert re.findall("keep time: (.*)", attestmem("erasures").out) == ["no reason was stated", "Court order"]


def test_an_events_date_is_sealed_and_erased_with_the_person(memory):
    memory.remember("Note", subject="kim", scope="paediatrics")
    memory.retention.mark("kim", "born", on="2017-08-23")
    assert memory.retention.marks("kim") == {"born": date(2017, 8, 23)}
    assert "2017-08-23" in bytescan.readable(memory)
    memory.erase(subject="kim", reason="Court order for KIM")
    assert "2017-08-23" not in bytescan.readable(memory)
    (erasure,) = memory.retention.erasures()
    assert (erasure.within_min_keep, erasure.reason) == (1, "Court order for [name]")
    counts = memory.retention.mark_many([{"subject": "kim", "event": "born", "on": "2017-08-23"}])
    assert (counts.marked, counts.erased, memory.retention.marks("kim")) == (0, 1, {})


def test_from_an_import_to_the_register_on_the_command_line(tmp_path):
    def attestmem(*arguments):
        ran = run(*arguments, "--store", tmp_path / "s")
        assert ran.code == 0, ran.err
        return ran

    (policy := tmp_path / "p.toml").write_text(EXAMPLES)
    attestmem("policy", policy)
    for subject in ("=A1", "B2"):
        attestmem("remember", "Note", "--subject", subject, "--scope", "account")
    (events := tmp_path / "e.csv").write_text("Account;Closed on\n=A1;04.03.2011\nB2;\nC3;25.03.2011\n")
    attestmem("retention", "import", events, "--subject-column", "Account", "--event", "closed=Closed on")
    assert "B2" in attestmem("retention", "awaiting").out
    assert "2017-03-04" in attestmem("sweep", "--dry-run").out
    listed = attestmem("sweep", "--dry-run", "--csv").out
    assert [row["subject"] for row in csv.DictReader(io.StringIO(listed))] == ["'=A1"]
    assert run("retention", "approve", "--store", tmp_path / "s").code == 2
    (approved := tmp_path / "due.csv").write_text(listed)
    attestmem("retention", "approve", "--list", approved)
    certificate = attestmem("sweep", "--json").json()["certificate"]
    assert certificate in attestmem("retention", "destructions", "--csv").out
