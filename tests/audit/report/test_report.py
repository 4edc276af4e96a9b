import csv
import json
import re
from datetime import date

import pytest

from attestmem import ALL, Denied, InvalidInput, Memory, ServiceUnavailable
from attestmem.audit.report import bundle as bundling, first_layout, issue
from attestmem.audit.report.figures import endings
from attestmem.audit.report.tables import QUERIES
from attestmem.audit.verify.offline import verify_offline
from attestmem.audit.wording import ENDINGS
from attestmem.recall.calibration import parameters
from attestmem.recall.calibration.profiles import set_calibration
from attestmem.retention.expiry.policy import Policy
from support.month import CHANCES
from support.servers.serving import served


def rows(report, name):
    return [json.loads(line) for line in (report.folder / f"{name}.jsonl").read_text().splitlines()]


def cells(report, name):
    with (report.folder / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_scripted_month_gives_exactly_the_expected_counts(clinic):
    month, figures = clinic.month, clinic.report.figures
    assert all(month.count(ending=ending) for ending in CHANCES)
    assert endings(figures) == {ending: month.count(ending=ending) for ending in ENDINGS}
    abstentions = month.count() - month.count(ending="found") - 2
    assert (figures.reads, figures.abstentions) == (month.count(), abstentions)
    assert (figures.outages, figures.denied_calls) == (2, 2)
    reported = {**month.resolutions, "not_reported": abstentions - month.resolutions.total()}
    assert {how: count for how, count in figures.resolutions.items() if count} == reported
    assert (figures.emergency_grants, figures.emergency_reads) == (1, 2)
    assert (figures.grants_given, figures.grants) == (5, {"in_force": 3, "revoked": 1, "expired": 1})
    assert (figures.erasures, figures.records_erased) == ({"certified": 4, "under_way": 0, "held": 0}, 10)
    assert figures.holds == {"placed": 2, "released": 1, "in_force": 1}
    assert figures.requests == {"on_time": 1, "late": 1, "overdue": 1, "not_yet_due": 1}
    assert (figures.sweeps, figures.records_swept, figures.records_written) == (1, 1, 30)


def test_each_day_and_each_principal_has_its_own_counts(clinic):
    month = clinic.month
    assert [each.start.day for each in clinic.report.figures.timeline] == list(range(1, 32))
    for day, each in enumerate(clinic.report.figures.timeline, 1):
        answered, outages = (month.count(day, ending=ending) for ending in ("found", "unavailable"))
        expected = (answered, month.count(day) - answered - outages, outages)
        assert (each.answered, each.abstained, each.outages) == expected
    principals = rows(clinic.report, "principals")
    assert {row["principal"] for row in principals} == {name for _, name, _ in month.reads}
    for row in principals:
        assert [row[each] for each in ENDINGS] == [month.count(None, row["principal"], e) for e in ENDINGS]
        assert row["denied"] == (2 if row["principal"] == "pharmacy-agent" else 0)


def test_time_under_a_hold_is_told_apart_from_the_time_that_an_erasure_took(clinic):
    (held,) = (row for row in rows(clinic.report, "erasures") if row["was_held"])
    assert held["seconds"] == pytest.approx(14 * 86_400, abs=60)
    assert 0 < held["seconds_unheld"] <= clinic.report.figures.longest_erasure_seconds < 60


def test_a_period_has_its_own_reads_and_the_state_at_its_end(clinic, tmp_path):
    report = clinic.auditor.audit.report(tmp_path, since=date(2026, 3, 13), until=date(2026, 3, 16))
    figures = verify_offline(tmp_path, key=clinic.key).figures
    assert figures == report.figures
    assert figures.reads == sum(clinic.month.count(day) for day in range(13, 17))
    assert (figures.grants_given, figures.grants) == (0, {"in_force": 4, "revoked": 0, "expired": 0})
    assert (figures.erasures["held"], figures.erasures["certified"], figures.emergency_grants) == (1, 0, 0)
    assert figures.holds == {"placed": 0, "released": 0, "in_force": 1}
    assert figures.requests == {"on_time": 0, "late": 0, "overdue": 1, "not_yet_due": 1}
    disclosed = [each["envelope"] for each in rows(report, "log") if "facts" in each]
    assert sum(each["type"] == "RecallAnswered" for each in disclosed) == figures.reads


def test_the_tables_are_complete_and_both_forms_agree(clinic):
    report = clinic.report
    assert len(rows(report, "reads")) == clinic.month.count()
    assert len(rows(report, "disclosures")) == report.figures.records_disclosed
    for name in QUERIES.keys() - {"log-outages"}:  # The log is never down in that month.
        assert [list(row) for row in cells(report, name)] == [list(row) for row in rows(report, name)]
        assert rows(report, name) or name not in first_layout.COLUMNS
    causes = {row["receipt"]: row["cause"] for row in cells(report, "reads")}
    assert all(causes[clinic.month.receipts[cause]] == cause for cause in report.figures.causes)


def test_a_bundle_holds_no_content_query_purpose_or_name_of_a_subject(clinic):
    everything = b"".join(contents(clinic.report.folder).values()).lower()
    assert b"triage-agent" in everything
    assert not re.search(rb"canary|allergy|psychiatr|blood group|laboratory|complian", everything)


def test_a_principal_that_bears_a_subjects_name_appears_by_its_handle(memory, tmp_path):
    for name in ("Maren Okafor", "Tomas Lind"):
        memory.remember("Prefers mornings", subject=name)
        memory.grant(name, subject=name)
    memory.erase(subject="Tomas Lind")
    report = memory.audit.report(tmp_path / "out")
    assert len(rows(report, "grants")) == 2
    assert not re.search(rb"Okafor|Lind", b"".join(contents(report.folder).values()))


def test_a_name_stays_text_in_a_spreadsheet_and_whole_in_json(memory, tmp_path):
    name = '=HYPERLINK("x")\n\x1b[2J\u202e;@SUM(1)'
    memory.grant(name, subject=ALL)
    report = memory.audit.report(tmp_path / "out")
    assert rows(report, "grants")[0]["principal"] == name
    assert cells(report, "grants")[0]["principal"] == "'=HYPERLINK(\"x\")\n\\x1b[2J\\u202e;'@SUM(1)"
    assert verify_offline(report.folder, key=report.verifier_key).ok


def test_the_system_card_declares_the_calibration_in_force_at_the_periods_end(open_memory, clock, tmp_path):
    memory, shipped = open_memory(clock=clock), parameters.shipped("careful")
    clock.advance(days=2)
    with memory._store.writing() as writing:
        set_calibration(writing, "owner", shipped.model_copy(update={"unsupported_rate": 0.0123}))
    for until, version, rate in (("2026-03-02", 0, shipped.unsupported_rate), (None, 1, 0.0123)):
        report = memory.audit.report(tmp_path / "out", until=until)
        card = json.loads((report.folder / "system-card.json").read_text())
        assert (card["calibration_version"], card["calibration"]["unsupported_rate"]) == (version, rate)
        assert len(card["groups"]) == 9
        assert f"{rate:.1%}" in card["groups"]["Performance"][0]["value"]
        assert {(each["source"], each["value"]) for each in card["groups"]["Fairness"]} == {
            ("deployer", None)
        }
        assert ("is the shipped default" in report.index.read_text()) == (version == 0)


def test_a_report_through_a_server_is_the_same_and_comes_in_pages(open_memory, clock, tmp_path, monkeypatch):
    memory = open_memory(clock=clock)
    memory.assign_role("ana", "auditor")
    for _ in range(6):
        memory.recall("Anything?")
    clock.advance(days=1)
    monkeypatch.setattr(issue, "_PAGE_EVENTS", 4)
    local = memory.audit.report(tmp_path / "local", until="2026-03-02")
    with served(memory) as url, Memory.connect(url, token=memory.tokens.create("ana").token) as auditor:
        remote = auditor.audit.report(tmp_path / "remote", until="2026-03-02")
        auditor.audit.report(tmp_path / "summary", min_count=5)
        auditor.audit.write_proof(1, tmp_path / "proof")
        assert len(list(auditor.audit.reads(limit=4))) == 6
    assert remote.figures == local.figures
    assert remote.figures.causes["nothing_stored"] == 6
    for kind, name in (("bundle", "remote"), ("summary", "summary"), ("proof", "proof")):
        assert verify_offline(tmp_path / name, key=local.verifier_key).kind == kind


@pytest.mark.parametrize("names", [["notes.txt"], ["index.html"], ["statement.txt", "reads.csv"]])
def test_files_of_others_are_never_overwritten(clinic, tmp_path, names):
    for name in names:
        (tmp_path / name).write_text("mine")
    with pytest.raises(InvalidInput, match="holds other files"):
        clinic.auditor.audit.report(tmp_path)
    with pytest.raises(InvalidInput, match="holds other files"):
        clinic.auditor.audit.write_proof(0, tmp_path)
    with pytest.raises(InvalidInput, match="not a folder"):
        clinic.auditor.audit.report(tmp_path / names[0])
    with pytest.raises(InvalidInput, match="cannot be written"):
        clinic.auditor.audit.report(tmp_path / names[0] / "below")
    assert contents(tmp_path) == dict.fromkeys(names, b"mine")


def test_a_failure_leaves_nothing_half_written(clinic, bundle, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    before = contents(bundle)
    monkeypatch.setattr(bundling, "report_page", fail)
    for out in (bundle, tmp_path / "new"):
        with pytest.raises(OSError, match="No space"):
            clinic.auditor.audit.report(out)
    assert contents(bundle) == before
    assert list(tmp_path.iterdir()) == [bundle]


def test_a_sweep_in_the_middle_of_a_report_does_not_pass_for_damage(
    open_memory, clock, tmp_path, monkeypatch
):
    memory, write = open_memory(clock=clock), bundling.write_bundle
    memory.retention.set_policy(Policy(audit={"max_age": "200 days"}), confirm=True)
    memory.recall("Anything?")
    clock.advance(days=210)

    def sweep_and_write(*arguments):
        memory.retention.sweep()
        return write(*arguments)

    monkeypatch.setattr(bundling, "write_bundle", sweep_and_write)
    report = memory.audit.report(tmp_path / "out")
    assert verify_offline(report.folder, key=report.verifier_key).figures.expired_reads == 1


def test_no_report_is_written_while_a_cause_cannot_be_worked_out(memory, tmp_path, monkeypatch):
    def fail(**_):
        raise ServiceUnavailable("the model is down")

    with monkeypatch.context() as patch, pytest.raises(ServiceUnavailable):
        patch.setattr(memory._runtime.attributor, "drain", fail)
        memory.audit.report(tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"since": "last week"}, "since must be an ISO 8601 time"),
        ({"since": "2026-03-09", "until": "2026-03-01"}, "before until"),
        ({"since": "2031-01-01"}, "in the future"),
        ({"until": "2020-01-01"}, "before the store was created"),
        ({"min_count": 2}, "min_count"),
        ({"out": ""}, "out must be a path"),
    ],
)
def test_a_bad_request_for_a_report_names_its_fault(clinic, tmp_path, options, problem):
    with pytest.raises(InvalidInput, match=problem):
        clinic.auditor.audit.report(**{"out": tmp_path / "out", **options})
    assert not list(tmp_path.iterdir())


def test_the_widest_period_that_can_be_named_works(clinic, tmp_path):
    report = clinic.auditor.audit.report(tmp_path, since="0001-01-01", until="9999-12-31")
    assert verify_offline(tmp_path, key=clinic.key).figures.reads == clinic.month.count()
    assert len(report.figures.timeline) == 32


def test_only_those_with_a_role_read_the_trail(memory, tmp_path):
    memory.grant("bot", subject=ALL)
    audit, times = memory.acting_as("bot").audit, {"since": "2020-01-01", "until": "2100-01-01"}
    calls = [
        lambda: audit.explain("0" * 32),
        audit.reads,
        lambda: audit.report(tmp_path / "out"),
        audit.summary,
        lambda: audit.log_page(**times, start=0, end=9),
        lambda: audit.write_proof(0, tmp_path / "out"),
    ]
    for call in calls:
        with pytest.raises(Denied):
            call()
    assert memory.audit.report(tmp_path / "out").figures.denied_calls == len(calls)
