"""Holds on part of a file, and erasures that wait for them."""

from datetime import date
from unittest import mock

import pytest

from attestmem import ALL, ErasureHeld, InvalidInput, NotFound
from support import bytescan
from support.commands import run


@pytest.fixture
def store_settings(any_database):
    return any_database


@pytest.fixture
def bot(memory):
    memory.grant("bot", subject=ALL, actions=("read", "write"))
    return memory.acting_as("bot")


@pytest.fixture
def file(memory):
    return {
        scope: memory.remember(f"The {scope} note", subject="Annika", scope=scope)
        for scope in ("chart", "chat", "billing")
    }


def scopes(memory):
    return {each.scope for each in memory.records()}


def test_a_waiting_erasure_covers_only_what_existed_when_it_was_asked_for(memory, bot, file):
    hold = memory.retention.hold(subject="Annika", reason="Claim")
    request = memory.privacy.receive("erasure", subject="Annika")
    memory.privacy.fulfil(request.id)
    later = bot.remember("The new note", subject="Annika", scope="later")
    assert bot.get(later.id) == later and scopes(bot) == {"later"}
    foreseen = memory.retention.release(hold.id, dry_run=True)
    assert (set(foreseen.erases), foreseen.released_at) == ({each.id for each in file.values()}, None)
    assert memory.retention.release(hold.id).erases == foreseen.erases
    (done,) = memory.privacy.requests(closed=True)
    assert done.records == memory.retention.certificate(done.certificate).records_erased == 3
    assert done.later_records_stay and "nor has your name" in memory.privacy.letter(done.id).text
    assert [each.record.id for each in bot.recall("The new note", subject="Annika").evidence] == [later.id]
    memory.verify()
    assert memory.erase(subject="Annika").records_erased == 1
    assert "Annika" not in bytescan.readable(memory)
    assert not memory.privacy.request(done.id).later_records_stay


def test_an_erasure_takes_what_is_not_held_and_says_what_is(memory, bot, file):
    hold = memory.retention.hold
    by_scope = hold(subject="Annika", reason="Claim", scope="chart", review_on="2031-02-03")
    by_id = hold(reason="Tax", ground="legal_obligation", records=[file["billing"].id])
    assert (by_scope.records, by_scope.review_on, by_id.subject) == (1, date(2031, 2, 3), "Annika")
    kept = memory.retention.preview(subject="Annika").kept
    assert [(each.ground, each.records) for each in kept] == [
        ("legal_claims", (file["chart"].id,)),
        ("legal_obligation", (file["billing"].id,)),
    ]
    with pytest.raises(ErasureHeld, match="legal_obligation"):
        memory.erase(subject="Annika")
    assert (scopes(bot), scopes(memory)) == (set(), {"chart", "billing"})
    assert memory.retention.release(by_scope.id).erases == (file["chart"].id,)
    assert scopes(memory) == {"billing"}
    memory.retention.release(by_id.id)
    assert "Annika" not in bytescan.readable(memory)
    memory.verify()


def test_a_request_that_holds_divide_has_the_certificate_and_the_notice_of_each_part(memory, file):
    memory.grant("crm", subject="Annika")
    memory.privacy.add_consumer("crm")
    holds = [memory.retention.hold(subject="Annika", reason="Claim", scope=s) for s in ("chart", "billing")]
    request = memory.privacy.fulfil(memory.privacy.receive("erasure", subject="Annika").id)
    assert (request.state, len(request.certificates)) == ("held", 1)
    memory.erase(records=[memory.remember("Unrelated", subject="Bob").id])
    for hold in holds:
        memory.retention.release(hold.id)
    done = memory.privacy.request(request.id)
    assert [memory.retention.certificate(each).records_erased for each in done.certificates] == [1, 1, 1]
    assert (done.records, done.certificate, len(done.notices)) == (3, done.certificates[-1], 3)
    letter = memory.privacy.letter(request.id).text
    assert all(each in letter for each in done.certificates)


def test_a_hold_names_records_of_its_own_person(memory, file):
    ids = [file["chat"].id]
    for error, terms in (
        (InvalidInput, {"subject": "Bob", "records": ids}),
        (InvalidInput, {"subject": "Annika", "records": ids, "scope": "chat"}),
        (InvalidInput, {}),
        (NotFound, {"records": ["0" * 32]}),
    ):
        with pytest.raises(error):
            memory.retention.hold(reason="Claim", **terms)
    assert memory.retention.holds() == []


def test_counsel_reads_held_records_and_no_others(memory, file):
    memory.assign_role("lawyer", "counsel")
    lawyer = memory.acting_as("lawyer")
    memory.remember("The other chart note", subject="Annika", scope="chart")
    assert scopes(lawyer) == set()
    hold = memory.retention.hold(reason="Claim", records=[file["chart"].id])
    for subject in ("Annika", None):
        found = lawyer.recall("The chart note", subject=subject, leads=True)
        assert [each.record.id for each in (*found.evidence, *found.leads)] == [file["chart"].id]
    with pytest.raises(ErasureHeld):
        memory.erase(subject="Annika")
    assert [each.id for each in lawyer.records()] == [file["chart"].id]
    assert {each.recipient for each in memory.privacy.disclosures("Annika")} == {"lawyer"}
    memory.retention.release(hold.id)
    assert scopes(lawyer) == set()


def test_a_release_asks_first_on_a_terminal(tmp_path):
    def attestmem(*arguments):
        return run(*arguments, "--store", tmp_path / "s")

    attestmem("remember", "Note", "--subject", "Annika")
    hold = attestmem(
        "hold", "--subject", "Annika", "--scope", "default", "--reason", "Claim", "--json"
    ).json()["id"]
    attestmem("erase", "--subject", "Annika", "--yes")
    with (
        mock.patch("attestmem.cli.prompts.on_terminal", return_value=True),
        mock.patch("sys.stdin.readline", side_effect=["n", "y"]),
    ):
        refused, agreed = (attestmem("hold", "--release", hold) for _ in range(2))
    assert (refused.code, "would erase 1 record" in refused.out) == (2, True)
    assert "Erased 1 record" in agreed.out
