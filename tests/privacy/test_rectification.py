from datetime import UTC, datetime

import pytest

from attestmem import Denied, InvalidInput
from attestmem.records import revision
from support import bytescan


@pytest.fixture
def officer(memory):
    memory.assign_role("dpo", "privacy_officer")
    return memory.acting_as("dpo")


def test_a_correction_replaces_only_the_fields_that_it_gives(memory):
    first = memory.remember("Born in 1980", subject="ana", metadata={"born": 1980}, occurred_at="2020-01-01")
    second = memory.correct(first.id, metadata={"born": 1981}, reason="Her passport")
    third = memory.correct(first.id, "Born in 1981", occurred_at="2021-01-01")
    assert (second.text, second.metadata, second.occurred_at) == (
        first.text,
        {"born": 1981},
        first.occurred_at,
    )
    assert (third.metadata, third.occurred_at) == ({"born": 1981}, datetime(2021, 1, 1, tzinfo=UTC))
    assert [each.reason for each in memory.history(first.id)] == [None, "Her passport", None]
    with pytest.raises(InvalidInput, match="give text"):
        memory.correct(first.id, reason="Nothing")
    memory.erase(records=[first.id])
    assert "passport" not in bytescan.readable(memory)


def test_a_corrected_time_changes_which_value_is_current(memory):
    graz = memory.remember("Lives in Graz", subject="ana", key="home", occurred_at="2020-01-01")
    linz = memory.remember("Lives in Linz", subject="ana", key="home", occurred_at="2021-01-01")
    assert memory.correct(graz.id, occurred_at="2022-01-01").superseded_by is None
    assert memory.get(linz.id).superseded_by == graz.id
    memory.verify()


@pytest.mark.parametrize("erased", ["ben", "cy"])
def test_an_erasure_reaches_a_record_that_mentions_the_person_in_any_version(memory, erased):
    record = memory.remember("Came with her brother", subject="ana", mentions=["ben"])
    assert memory.correct(record.id, mentions=["cy", "cy"]).mentions[0] == "cy"
    assert memory.erase(subject=erased).records_erased == 1


def test_a_repeated_key_gives_the_version_or_is_refused(memory):
    record = memory.remember("Born in 1980", subject="ana")
    made = [memory.correct(record.id, metadata={"born": 1981}, idempotency_key="k") for _ in range(2)]
    assert made[0] == made[1]
    with pytest.raises(InvalidInput, match="used before"):
        memory.correct(record.id, metadata={"born": 1982}, idempotency_key="k")


def test_a_correction_keeps_the_fields_of_one_that_came_between(memory, monkeypatch):
    record, embed = memory.remember("Born in 1980", subject="ana"), revision.embed

    def overtaken(*arguments):
        monkeypatch.setattr(revision, "embed", embed)
        memory.correct(record.id, metadata={"born": 1981})
        return embed(*arguments)

    monkeypatch.setattr(revision, "embed", overtaken)
    assert memory.correct(record.id, "Born in 1981").metadata == {"born": 1981}


def test_an_officer_corrects_only_what_an_open_request_is_about(memory, officer):
    named, other = (memory.remember(text, subject="ana") for text in ("Born in 1980", "Lives in Graz"))
    officer.privacy.receive("access", subject="ana")
    request = officer.privacy.receive("rectification", subject="ana", records=[named.id])
    for id in (other.id, "0" * 32):
        with pytest.raises(Denied, match="open request"):
            officer.correct(id, "Lives in Linz")
    assert officer.correct(named.id, "Born in 1981").written_by == "dpo"
    assert [each.recipient for each in memory.privacy.disclosures("ana")] == ["dpo"]
    assert officer.privacy.fulfil(request.id).records == 1
    with pytest.raises(Denied):
        officer.correct(named.id, "Born in 1982")


def test_a_request_closes_only_when_its_records_are_corrected_or_refused(memory, officer):
    birth, opinion, other = (
        memory.remember(text, subject="ana") for text in ("Born 1980", "Anxious", "Tall")
    )
    memory.correct(birth.id, "Born 1908")
    request = officer.privacy.receive("rectification", subject="ana", records=[birth.id, opinion.id]).id
    memory.correct(other.id, "Short")
    refused = {opinion.id: "It is the doctor's opinion"}
    with pytest.raises(InvalidInput, match=birth.id):
        officer.privacy.fulfil(request, refused=refused)
    officer.correct(birth.id, "Born 1981")
    with pytest.raises(InvalidInput, match=opinion.id):
        officer.privacy.fulfil(request)
    with pytest.raises(InvalidInput, match="an id in refused"):
        officer.privacy.fulfil(request, refused={**refused, other.id: "Unrelated"})
    done = officer.privacy.fulfil(request, refused=refused)
    assert (done.state, done.records, done.reasons) == ("completed", 1, refused)
    assert "It is the doctor's opinion" in officer.privacy.letter(request).text


def test_a_newer_value_of_a_fact_is_announced_when_the_request_closes(memory):
    memory.grant("crm", subject="ana")
    memory.privacy.add_consumer("crm")
    old = memory.remember("Lives in Graz", subject="ana", key="home", ref="old")
    request = memory.privacy.receive("rectification", subject="ana", records=[old.id])
    memory.remember("Lives in Linz", subject="ana", key="home", ref="new")
    assert len(memory.privacy.fulfil(request.id).notices) == 1
    assert [each.refs for each in memory.acting_as("crm").privacy.notices()] == [("old",)]
