"""Where two features meet, nothing is destroyed that should stay."""

import pytest

from attestmem import ALL, Denied, ErasureHeld, InvalidInput, Memory
from attestmem.importing.events import import_events
from attestmem.inputs.arguments import ImportRow
from support import bytescan


def held_erasure(memory, **what):
    with pytest.raises(ErasureHeld):
        memory.erase(**what)


def in_review(memory):
    return [each.record for each in memory.retention.due() if each.state == "review"]


def test_a_waiting_erasure_gives_back_whom_a_wrong_link_brought_in(memory, bot, texts, fulfilled):
    memory.remember("Of Ann", subject="ann")
    theirs = memory.remember("Of Bea", subject="bea")
    hold = memory.retention.hold(subject="ann", reason="Claim")
    memory.people.link("ann", "bea")
    request = fulfilled("erasure", "ann")
    assert texts(bot) == set()
    assert memory.people.unlink("ann", "bea").reinstated == (theirs.id,)
    assert texts(bot) == {"Of Bea"}
    memory.retention.release(hold.id)
    assert texts(bot) == {"Of Bea"} and memory.people.get("bea").subjects == ("bea",)
    done = memory.privacy.request(request.id)
    assert (done.state, done.records, done.subject) == ("completed", 1, None)


def test_a_waiting_erasure_takes_a_subject_that_was_linked_meanwhile_only_when_it_runs(memory, texts):
    memory.remember("Held", subject="ann", scope="claims")
    memory.remember("Under her address", subject="ann@example.org")
    hold = memory.retention.hold(subject="ann", scope="claims", reason="Claim")
    held_erasure(memory, subject="ann")
    memory.people.link("ann", "ann@example.org")
    assert memory.retention.sweep().records == 0
    assert len(memory.retention.release(hold.id).erases) == 2
    assert "ann@example.org" not in bytescan.readable(memory)


def test_an_unlink_gives_back_nothing_that_was_asked_for_by_id_or_drawn_from_erased_records(
    memory, bot, texts
):
    source = memory.remember("Of Ann", subject="ann")
    memory.remember("Drawn from Ann's", subject="bea", scope="claims", derived_from=[source.id])
    named = memory.remember("Asked for by id", subject="bea", scope="claims")
    memory.remember("Bea's own", subject="bea", scope="claims")
    hold = memory.retention.hold(subject="bea", scope="claims", reason="Claim")
    memory.people.link("ann", "bea")
    held_erasure(memory, subject="ann")
    held_erasure(memory, records=[named.id])
    memory.people.unlink("ann", "bea")
    assert texts(bot) == {"Bea's own"}
    memory.retention.release(hold.id)
    assert texts(memory) == {"Bea's own"}


@pytest.mark.parametrize("approved", [False, True])
def test_a_date_that_is_corrected_under_a_hold_counts_at_its_release(memory, bot, texts, clock, approved):
    record = memory.remember("Overdraft", subject="acct", scope="account")
    memory.retention.mark("acct", "closed", "2005-01-10")
    if approved:
        memory.retention.approve([record.id])
    hold = memory.retention.hold(subject="acct", reason="Claim")
    memory.retention.mark("acct", "closed", "2025-01-10")
    assert memory.retention.release(hold.id).erases == ()
    assert (memory.retention.sweep().records, texts(bot)) == (0, {"Overdraft"})
    clock.advance(days=5 * 365)
    assert memory.retention.sweep().records == 1


def test_what_a_mark_makes_due_at_once_waits_for_an_officer(memory, bot, texts):
    record = memory.remember("Overdraft", subject="acct", scope="account")
    preview = memory.retention.mark("acct", "closed", "2016-03-01", dry_run=True)
    assert (preview.effect.awaiting_review, memory.retention.marks("acct")) == ((record.id,), {})
    assert memory.retention.mark("acct", "closed", "2016-03-01", expect=preview.effect.digest) == preview
    later = bot.remember("Written after the slip", subject="acct", scope="account")
    assert (memory.retention.sweep().records, len(texts(bot))) == (0, 2)
    assert in_review(memory) == [record.id, later.id]
    memory.retention.approve(in_review(memory))
    assert memory.retention.sweep().records == 2


@pytest.mark.parametrize("day", ["0026-12-30", "1900-01-01", "9999-12-31"])
def test_a_day_that_cannot_be_meant_is_refused(memory, day):
    with pytest.raises(InvalidInput, match="real day"):
        memory.retention.mark("acct", "closed", day)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,closed,2011-03-25\nb,closed,2012-03-25\na,closed,2021-03-25", r"Row \d: .*another day"),
        ("a,closed,2011-03-25\na,closed,", r"Row \d: .*no day"),
        ("a,closed,\na,closed,2011-03-25", r"Row \d: .*a day"),
        ("b,closed,2012-03-25\na,closed,1900-01-01", r"Row \d: .*real day"),
        ("b,born,25.03.1980\na,born,25.03.55", r"Row \d: .*two digits"),
    ],
)
def test_rows_of_events_that_conflict_or_cannot_be_meant_are_refused(memory, tmp_path, rows, cause):
    (file := tmp_path / "events.csv").write_text(f"subject,event,on\n{rows}\n")
    with pytest.raises(InvalidInput, match=cause):
        import_events(memory, file)
    assert memory.retention.marks("a") == memory.retention.marks("b") == {}


def test_a_list_of_marks_may_repeat_a_row_but_not_contradict_it(memory):
    row = {"subject": "a", "event": "closed", "on": "2021-03-25"}
    assert memory.retention.mark_many([row, row]).marked == 2
    with pytest.raises(InvalidInput, match="Row 2"):
        memory.retention.mark_many([row, row | {"on": "2011-03-25"}])


def chart(subject, day):
    return {"text": f"{subject} on {day}", "subject": subject, "scope": "chart", "occurred_at": day}


def imported(memory, rows, **options):
    return memory.import_rows([ImportRow(n, row["text"], row) for n, row in enumerate(rows, 1)], **options)


@pytest.mark.parametrize(
    "write", [imported, Memory.remember_many, lambda memory, rows: memory.remember(**rows[0])]
)
def test_a_sweep_in_the_middle_of_an_import_takes_no_old_chart(memory, bot, texts, write):
    write(memory, [chart("ann", "2009-01-01")])
    assert (memory.retention.sweep().records, len(in_review(memory))) == (0, 1)
    write(memory, [chart("ann", "2026-02-20")])
    assert (memory.retention.due(), len(texts(bot))) == ([], 2)


def test_a_named_import_keeps_its_charts_until_it_is_finished(memory, bot, clock):
    imported(memory, [chart("gone", "2009-01-01"), chart("soon", "2016-06-01")], run="charts")
    clock.advance(days=200)
    bot.finish_import("charts")
    assert (memory.retention.sweep().records, len(in_review(memory))) == (0, 2)
    memory.finish_import("charts")
    assert memory.retention.sweep().records == 2


def test_linked_subjects_share_their_last_record_and_parting_them_destroys_nothing(memory, bot, texts):
    memory.remember("This month", subject="new-number", scope="chart")
    memory.people.link("old-number", "new-number")
    old = memory.remember("Long ago", subject="old-number", scope="chart", occurred_at="2009-01-01")
    assert (memory.retention.sweep().records, len(texts(bot))) == (0, 2)
    assert memory.people.unlink("old-number").awaiting_review == (old.id,)
    assert (memory.retention.sweep().records, in_review(memory)) == (0, [old.id])


@pytest.mark.parametrize("reason", [None, "A court's order"])
def test_a_mention_takes_no_other_persons_record_inside_its_minimum(memory, bot, texts, reason):
    memory.remember("His own", subject="son", scope="chart")
    hers = memory.remember("Came with her son", subject="mother", scope="chart", mentions=["son"])
    summary = memory.remember("Summary", subject="mother", derived_from=[hers.id])
    memory.remember("Chat about him", subject="mother", scope="chat", mentions=["son"])
    assert memory.retention.preview(subject="son").effect.awaiting_review == (hers.id,)
    done = memory.privacy.fulfil(memory.privacy.receive("erasure", subject="son").id, reason=reason)
    assert (done.state, done.spared, texts(bot)) == (
        "completed",
        (hers.id,),
        {"Came with her son", "Summary"},
    )
    assert any("officer approves" in each for each in memory.retention.certificate(done.certificate).limits)
    assert "must keep for now: 1" in memory.privacy.letter(done.id).text
    assert (memory.retention.sweep().records, in_review(memory)) == (0, [hers.id, summary.id])
    with pytest.raises(InvalidInput, match=summary.id):
        memory.retention.approve([hers.id])
    assert memory.retention.approve(in_review(memory)) == 2
    assert (texts(bot), memory.retention.sweep().records) == (set(), 2)


def test_a_hold_a_mark_or_a_request_on_something_unknown_says_so_and_binds_later(memory, texts):
    memory.remember("Allergy", subject="P-17", scope="chart")
    hold, mark = memory.retention.hold, memory.retention.mark
    for result in (
        hold(subject="p-17", reason="Claim"),
        memory.privacy.receive("restriction", subject="p-17"),
    ):
        assert ("no record" in result.warning, result.near_matches) == (True, ("P-17",))
    assert 'Did you mean "chart"' in hold(subject="P-17", scope="Chart", reason="Claim").warning
    assert 'Did you mean "chart"' in memory.privacy.receive("erasure", subject="P-17", scope="Chart").warning
    assert hold(subject="P-17", scope="chart", reason="Claim").warning is None
    assert mark("p-17", "closed").near_matches == ("P-17",)
    assert 'Did you mean "closed"' in mark("P-17", "Closed").warnings[0]
    assert mark("P-17", "closed").warnings == ()
    memory.remember("Written later", subject="p-17")
    held_erasure(memory, subject="p-17")


def test_a_registrar_learns_nothing_of_subjects_from_a_mark(memory):
    for subject in ("known", "erased"):
        memory.remember("Overdraft", subject=subject, scope="account")
    memory.erase(subject="erased", reason="Her request")
    memory.retention.appoint("bank")
    bank = memory.acting_as("bank").retention
    rows = [
        {"subject": each, "event": "closed", "on": "2011-03-25"} for each in ("known", "erased", "unknown")
    ]
    assert len({bank.mark_many([row]) for row in rows}) == 1
    with pytest.raises(Denied):
        bank.mark_many(rows, dry_run=True)


def test_an_erasure_that_would_empty_an_open_access_request_says_so_first(memory, texts):
    memory.remember("Allergy", subject="ann")
    access, erasure = (memory.privacy.receive(kind, subject="ann") for kind in ("access", "erasure"))
    assert access.id in erasure.warning
    for erase in (lambda: memory.privacy.fulfil(erasure.id), lambda: memory.erase(subject="ann")):
        with pytest.raises(InvalidInput, match=access.id):
            erase()
    preview = memory.retention.preview(subject="ann")
    assert (preview.open_requests, texts(memory)) == ((access.id,), {"Allergy"})
    assert memory.privacy.fulfil(erasure.id, expect=preview.effect.digest).records == 1


def test_once_the_package_is_made_the_erasure_goes_ahead(memory):
    memory.remember("Allergy", subject="ann")
    memory.privacy.package(memory.privacy.receive("access", subject="ann").id)
    assert memory.erase(subject="ann").records_erased == 1


def test_only_an_officer_says_that_a_principal_is_the_person(memory):
    other = memory.remember("Of another", subject="other")
    memory.assign_role("dpo", "privacy_officer")
    staff = ("ward-bot", "1001", "1002", "k1003", "1004")
    for principal in staff:
        memory.grant(principal, subject="other")
        memory.acting_as(principal).get(other.id)
    memory.grant("writer", subject="1001", actions=("write",))
    writer = memory.acting_as("writer").people
    writer.register("1001", identifiers=["dpo", "ward-bot"])
    with pytest.raises(Denied):
        writer.register("1001", principals=["dpo"])
    memory.people.register_many([{"subject": "1001", "identifiers": ["k1003"]}])
    memory.people.register("1001", identifiers=["1002"], principals=["1004"])
    assert memory.retention.preview(subject="1001").principals == ("1004",)
    memory.erase(subject="1001")
    assert memory.roles() == {"dpo": ["privacy_officer"]}
    assert [each.principal for each in memory.grants(subject="other")] == list(staff[:4])
    assert [each.recipient for each in memory.privacy.disclosures("other")][:4] == list(staff[:4])


@pytest.fixture
def thief(memory):
    memory.grant("thief", subject=ALL, actions=("read", "write"))
    memory.retention.appoint("thief")
    return memory.acting_as("thief")


@pytest.mark.parametrize("then_corrected", [False, True])
def test_a_mention_in_quarantine_takes_no_record(memory, bot, thief, texts, then_corrected):
    record = memory.remember("Allergy", subject="ann")
    stolen = thief.correct(record.id, mentions=["Q"])
    if then_corrected:
        bot.correct(record.id, "Allergy")
    memory.quarantine([stolen])
    assert memory.retention.preview(subject="Q").records == ()
    memory.unquarantine([stolen])
    assert memory.retention.preview(subject="Q").records == (record.id,)
    memory.quarantine([stolen])
    assert (memory.erase(subject="Q").records_erased, texts(bot)) == (0, {"Allergy"})


def test_a_quarantine_takes_a_record_out_of_an_erasure_that_waits(memory, bot, thief, texts):
    stolen = thief.correct(memory.remember("Allergy", subject="ann").id, mentions=["Q"])
    hold = memory.retention.hold(subject="ann", reason="Claim")
    held_erasure(memory, subject="Q")
    memory.quarantine([stolen])
    assert texts(bot) == {"Allergy"}
    assert memory.retention.release(hold.id).erases == ()


def test_a_date_in_quarantine_ends_no_record(memory, bot, thief, texts):
    stolen = thief.correct(
        memory.remember("Allergy", subject="ann", scope="chart").id, occurred_at="2001-01-01"
    )
    assert texts(bot) == set()
    memory.quarantine([stolen])
    assert (memory.retention.sweep().records, memory.retention.due(), texts(bot)) == (0, [], {"Allergy"})


def test_what_a_quarantine_makes_due_at_once_waits_for_an_officer(memory, thief):
    stolen = thief.remember("Seen today", subject="ann", scope="chart")
    old = memory.remember("Long ago", subject="ann", scope="chart", occurred_at="2009-01-01")
    assert memory.preview_quarantine([stolen]).effect.awaiting_review == (old.id,)
    memory.quarantine([stolen])
    assert (memory.retention.sweep().records, in_review(memory)) == (0, [old.id])
