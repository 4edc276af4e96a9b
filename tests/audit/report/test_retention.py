"""What a report says of schedules, of their destructions, and of what needs a decision."""

import csv
import re
from datetime import UTC, datetime

import pytest

from attestmem import ErasureHeld, verify_offline
from attestmem.audit.report import schedules

CHART = {"keep": {"for": "10 years", "from": "occurred"}, "review": True, "authority": "=Item <4.1>"}
POLICY = {
    "scopes": {
        "chart": CHART,
        "account": {"keep": {"for": "6 years", "from": "event:closed"}, "round": "year_end"},
        "psychiatry": {"max_age": "30 days"},
    }
}


@pytest.fixture
def memory(open_memory, clock):
    memory = open_memory(clock=clock)
    memory.retention.set_policy(POLICY)
    memory.assign_role("dpo", "privacy_officer")
    return memory


class Verified:
    def __init__(self, memory, out, **period):
        report = memory.audit.report(out, **period)
        self.figures, self._folder = verify_offline(out, key=report.verifier_key).figures, out
        self.page = report.index.read_text()

    def rows(self, table, *columns):
        with (self._folder / f"{table}.csv").open(newline="", encoding="utf-8") as file:
            return [tuple(row[each] for each in columns) for row in csv.DictReader(file)]

    def text(self, section):
        found = re.search(rf'id="{section}".*?</section>', self.page, re.S)
        return re.sub(r"<[^>]*>", "", found[0]) if found else ""


def test_the_register_has_each_destruction_under_the_authority_of_its_time(memory, clock, tmp_path):
    for day in ("2009-03-04", "2011-11-30"):
        memory.remember("Old note", subject="Annika", scope="chart", occurred_at=day)
    memory.remember("Session note", subject="Annika", scope="psychiatry")
    clock.advance(days=31)
    officer = memory.acting_as("dpo").retention
    officer.approve([each.record for each in officer.due()])
    certificate = officer.sweep().certificate
    memory.retention.set_policy({"scopes": {**POLICY["scopes"], "chart": CHART | {"authority": "Item 9"}}})
    report = Verified(memory, tmp_path / "out")
    columns = ("class", "first_month", "last_month", "records", "authority", "approvers", "certificate")
    assert sorted(report.rows("destructions", *columns)) == [
        ("", "2026-03", "2026-03", "1", "", "", certificate),
        ("chart", "2009-03", "2011-11", "2", "'=Item <4.1>", "dpo", certificate),
    ]
    shown = report.text("retention")
    assert "chart2009-03 to 2011-112=Item &lt;4.1&gt;dpo" in shown
    assert re.search(r"chart10 years from occurred\s*yesItem 9", shown)
    assert "6 years from event:closed, to the end of the year" in shown
    assert not re.search(r"Records are kept|psychiatry|Annika", report.page)
    clock.advance(days=2)
    assert Verified(memory, tmp_path / "out", since=clock.now).rows("destructions") == []


def test_records_that_wait_for_an_event_are_listed_and_a_cut_is_stated(memory, tmp_path, monkeypatch):
    ids = [memory.remember("Note", subject=name, scope="account").id for name in ("A1", "B2", "C3")]
    memory.retention.mark("B2", "closed")
    report = Verified(memory, tmp_path / "out")
    assert report.rows("awaiting-events", "record", "event") == [(ids[0], "closed"), (ids[2], "closed")]
    assert "There are more" not in report.page
    monkeypatch.setattr(schedules, "MOST_AWAITING", 1)
    report = Verified(memory, tmp_path / "out")
    assert report.rows("awaiting-events", "record") == [(ids[0],)]
    assert "There are more than these 1." in report.text("retention")


def test_an_erasure_inside_the_minimum_needs_attention_also_when_a_hold_delayed_it(memory, clock, tmp_path):
    for name in ("Annika", "Bodo", "Carla"):
        memory.remember("Note", subject=name, scope="chart")
    memory.erase(records=[memory.remember("Has no minimum", subject="Annika").id])
    assert Verified(memory, tmp_path / "out").text("attention") == ""
    memory.erase(subject="Annika", reason="Court order 17")
    memory.erase(subject="Bodo")
    hold = memory.retention.hold(subject="Carla", reason="Claim")
    with pytest.raises(ErasureHeld):
        memory.erase(subject="Carla")
    report = Verified(memory, tmp_path / "out")
    assert "minimum keep time: 3 erasures, 2 with no reason stated." in report.text("attention")
    assert "Court order" not in report.page
    clock.now = datetime(2026, 5, 2, tzinfo=UTC)
    memory.retention.release(hold.id)
    later = Verified(memory, tmp_path / "out", since="2026-05-01")
    assert later.figures.early_erasures == {"with_reason": 0, "without_reason": 1}


def test_a_hold_needs_attention_from_its_review_date_until_it_is_released(memory, clock, tmp_path):
    hold = memory.retention.hold(subject="Annika", scope="chart", reason="Claim", review_on="2026-03-10")
    clock.advance(days=20)
    memory.retention.release(hold.id)
    for until, due in (("2026-03-09", False), ("2026-03-10", True), (None, False)):
        report = Verified(memory, tmp_path / "out", until=until)
        assert ("Due for review: 1 legal hold" in report.text("attention")) == due
        assert report.rows("holds", "review_on") == [("2026-03-10",)]
