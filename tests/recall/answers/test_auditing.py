"""What the log keeps of a check, and what the auditor is shown."""

import csv

import pytest

from attestmem import verify_offline
from support.servers.console import AUDITOR, OFFICER, Visitor, bank

GOOD, BAD, QUESTION = "The dose is 5 mg.", "Canary parking is free.", "What is the dose?"


@pytest.fixture
def store_settings(any_database):
    return any_database


@pytest.fixture
def memory(open_memory, clock):
    memory = open_memory(clock=clock, keep_queries=True)
    memory.remember(GOOD, subject="ann")
    memory.grant("bot", subject="ann", purpose="Care")
    memory.assign_role("auditor", "auditor")
    return memory


def checked(memory, *answers):
    bot = memory.acting_as("bot")
    found = bot.recall(QUESTION, subject="ann")
    return found, *(bot.check_answer(each, receipts=[found.receipt]) for each in answers)


def test_either_receipt_tells_the_chain_from_request_to_verdict(memory):
    found, check = checked(memory, f"{GOOD} {BAD}")
    for receipt in (found.receipt, check.receipt):
        text = memory.audit.explain(receipt).text
        chain = (
            QUESTION,
            found.evidence[0].record.id,
            f"{GOOD} {BAD}",
            "NOT SUPPORTED",
            f'"{BAD}": unsupported',
        )
        assert sorted(chain, key=text.index) == list(chain)
        told = memory.acting_as("auditor").audit.explain(receipt)
        assert "Characters 18 to 41: unsupported" in told.text
        assert not any(word in told.model_dump_json() for word in ("dose", "Canary"))


def test_a_transcript_is_matched_to_its_check_until_the_subject_is_erased(memory):
    _, _, check = checked(memory, GOOD, f"{GOOD} {BAD}")
    audit = memory.acting_as("auditor").audit
    assert [each.receipt for each in audit.reads(answer=f" {GOOD}\r\n{BAD}")] == [check.receipt]
    assert not list(audit.reads(answer=BAD))
    memory.erase(subject="ann")
    assert not list(audit.reads(answer=f"{GOOD} {BAD}"))
    [entry] = memory.audit.recall(check.receipt).checks
    assert (entry.answer, entry.supported, [each.text for each in entry.claims]) == (
        None,
        False,
        [None, None],
    )
    assert memory.verify().ok


def test_an_answer_is_kept_only_where_and_as_long_as_queries_are(memory, open_memory, clock, tmp_path):
    _, check = checked(memory, BAD)
    assert memory.audit.recall(check.receipt).checks[0].answer == BAD
    clock.advance(days=31)
    assert memory.audit.recall(check.receipt).checks[0].answer is None
    assert memory.retention.sweep().queries == 2
    plain = open_memory(tmp_path / "plain")
    check = plain.check_answer(BAD, receipts=[plain.brief("ann").receipt])
    assert plain.audit.recall(check.receipt).checks[0].answer is None


def test_an_answer_goes_with_someone_whom_it_only_names(memory):
    memory.remember("Drives a van.", subject="Tomas Reyl")
    _, check = checked(memory, "Tomas Reyl is your driver.")
    memory.erase(subject="Tomas Reyl")
    assert memory.audit.recall(check.receipt).checks[0].answer is None


def test_an_answer_about_someone_erased_since_the_recall_is_not_kept(memory):
    [found] = checked(memory)
    memory.erase(subject="ann")
    check = memory.acting_as("bot").check_answer(GOOD, receipts=[found.receipt])
    [entry] = memory.audit.recall(check.receipt).checks
    assert (entry.answer, entry.digest) == (None, None)


def test_a_check_is_among_a_persons_disclosures_and_a_principals_exposure(memory):
    checked(memory, GOOD)
    assert len(memory.privacy.disclosures("ann")) == 2
    assert memory.audit.exposure(principal="bot").people[0].reads == 2


def test_the_report_gives_the_shares_checked_and_failed_by_day_and_principal(memory, clock, tmp_path):
    for answers in ((), (GOOD,), (BAD, GOOD)):
        checked(memory, *answers)
    clock.advance(days=1)
    checked(memory, BAD)
    memory.check_answer(GOOD, receipts=[memory.brief("ann").receipt])
    report = memory.audit.report(tmp_path / "report")
    answers, page = report.figures.answers, report.index.read_text()
    assert (answers.recalls, answers.checked, answers.failed, answers.failed_at_last) == (4, 3, 2, 1)
    assert (answers.checks, answers.verdicts["supported"], report.figures.reads) == (5, 3, 5)
    with (report.folder / "answers.csv").open(encoding="utf-8-sig") as file:
        rows = [row[1:] for row in csv.reader(file)][1:]
    assert rows[0] == ["bot", "recall", "3", "2", "1", "0"]
    assert sorted(rows[1:]) == [["bot", "recall", "1", "1", "1", "1"], ["owner", "brief", "1", "1", "0", "0"]]
    assert 'id="n-checked">3 of 4 (75.0%)' in page
    declared = memory.answer_calibration()
    assert f"{declared.unsupported_rate:.1%} of {declared.counts.held_out_unanswerable}" in page
    assert f"of {memory.calibration().outdated_evidence.questions}" in page
    assert not any(b"Canary" in path.read_bytes() for path in report.folder.iterdir())
    assert verify_offline(report.folder, key=report.verifier_key).kind == "bundle"


def test_the_console_finds_a_disputed_answer_and_shows_its_chain_as_text(tmp_path, monkeypatch):
    monkeypatch.setenv("ATTESTMEM_KEEP_QUERIES", "true")
    answer = f"{GOOD} <script>alert(1)</script> is free."
    with bank(tmp_path / "bank", busiest=0) as site:
        site.memory.remember(GOOD, subject="ann")
        found = site.memory.recall(QUESTION, subject="ann")
        site.memory.check_answer(answer, receipts=[found.receipt])
        for role, shown in ((OFFICER, "&lt;script&gt;"), (AUDITOR, "Characters 0 to 17")):
            user = Visitor(site.url, site.tokens[role])
            trail = user.get("/trail")
            assert "Answer not supported" in trail.text
            for page in (
                user.send(trail, "/trail/answer", answer=answer),
                user.get(f"/trail/{found.receipt}"),
            ):
                assert all(each in page.text for each in (shown, "Not supported", found.receipt))
                assert "<script>alert" not in page.text
        missed = user.send(trail, "/trail/answer", answer=GOOD)
        assert "No check has this very text" in missed.text
