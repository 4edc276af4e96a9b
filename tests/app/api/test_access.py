from datetime import UTC, datetime, timedelta

import pytest

from attestmem import ALL, Denied, InvalidInput, NoMatch, NotFound
from attestmem.recall import recall


@pytest.fixture
def memory(open_memory, clock):
    return open_memory(clock=clock)


@pytest.fixture
def record(memory):
    return memory.remember("Allergic to latex", subject="ann", scope="care")


def sees(caller, record):
    """Every read path must agree."""
    verdicts = {
        record in caller.records(),
        record in caller.records("ann"),
        caller.recall("allergic latex").answerable,
    }
    for read in (caller.get, caller.history):
        try:
            verdicts.add(bool(read(record.id)))
        except NotFound:
            verdicts.add(False)
    (verdict,) = verdicts
    return verdict


def test_a_grant_opens_its_subject_and_scope_and_no_other(memory, record):
    for number, (terms, opens) in enumerate(
        [
            ({"subject": "ann"}, True),
            ({"subject": "ann", "scope": "care"}, True),
            ({"subject": ALL, "scope": "care"}, True),
            ({"subject": ALL}, True),
            ({"subject": "ann", "expires_at": datetime.max.replace(tzinfo=UTC)}, True),
            ({"subject": "ann", "scope": "bills"}, False),
            ({"subject": ALL, "scope": "bills"}, False),
            ({"subject": "*"}, False),
            ({"subject": "ALL", "scope": "care"}, False),
            ({"subject": "ann", "scope": "*"}, False),
            ({"subject": "ann", "actions": ["write"]}, False),
        ]
    ):
        memory.grant(f"bot{number}", **terms)
        assert sees(memory.acting_as(f"bot{number}"), record) == opens, terms


def test_a_grant_ends_on_revocation_and_on_expiry(memory, record, clock):
    bot = memory.acting_as("bot")
    grant = memory.grant("bot", subject="ann")
    assert sees(bot, record)
    memory.revoke(grant.id)
    assert not sees(bot, record)
    memory.grant("bot", subject="ann", expires_at=clock.now + timedelta(hours=1))
    assert sees(bot, record)
    clock.advance(hours=1)
    assert not sees(bot, record)
    assert memory.grants() == []


def test_a_revocation_during_a_search_holds_for_its_answer(memory, record, monkeypatch):
    grant, judge = memory.grant("bot", subject="ann"), recall.assess

    def judge_then_revoke(*arguments, **options):
        judged = judge(*arguments, **options)
        memory.revoke(grant.id)
        return judged

    monkeypatch.setattr(recall, "assess", judge_then_revoke)
    assert isinstance(memory.acting_as("bot").recall("allergic latex"), NoMatch)


def test_an_open_listing_drops_what_is_erased_meanwhile(memory):
    memory.remember_many({"text": f"Note {n}", "subject": "ann" if n % 2 else "bo"} for n in range(6))
    listing = memory.records()
    assert next(listing).text == "Note 0"
    memory.erase(subject="ann")
    assert [record.text for record in listing] == ["Note 2", "Note 4"]


def test_pages_cover_every_record_once(memory):
    written = memory.remember_many({"text": f"Note {n}", "subject": f"s{n % 3}"} for n in range(450))
    assert list(memory.records()) == written
    with pytest.raises(InvalidInput, match="cursor"):
        memory.records_page(cursor="00")


def test_each_role_may_do_its_own_work_and_read_no_record(memory, record):
    receipt = memory.recall("anything").receipt
    calls = {
        "grant": lambda m: m.grant("x", subject="ann"),
        "role": lambda m: m.assign_role("x", "owner"),
        "rebuild": lambda m: m.rebuild(),
        "verify": lambda m: m.verify(),
        "audit": lambda m: m.audit.recall(receipt),
        "erase": lambda m: m.erase(subject="nobody"),
        "hold": lambda m: m.retention.hold(subject="bo", reason="Claim"),
    }
    for role, allowed in {
        None: set(),
        "auditor": {"verify", "audit"},
        "privacy_officer": {"verify", "audit", "erase", "hold"},
        "owner": set(calls),
    }.items():
        caller, done = memory.acting_as(f"the {role}"), set()
        if role:
            memory.assign_role(f"the {role}", role)
        for name, call in calls.items():
            try:
                call(caller)
                done.add(name)
            except Denied:
                pass
        assert done == allowed
        assert sees(caller, record) == (role == "owner")
    memory.remove_role("the owner", "owner")
    assert not sees(memory.acting_as("the owner"), record)


def test_an_identity_cannot_be_changed_or_made_the_owner(memory):
    with pytest.raises(Denied):
        memory.acting_as("bot").acting_as("admin")
    with pytest.raises(InvalidInput, match="reserved"):
        memory.acting_as("owner")


def test_emergency_access_is_short_and_marked(memory, record, clock):
    memory.grant_emergency("doctor", subject="ann", reason="Unconscious on arrival", minutes=30)
    doctor = memory.acting_as("doctor")
    entry = memory.audit.recall(doctor.recall("allergic latex").receipt)
    assert (entry.emergency, entry.purposes) == (True, ("Unconscious on arrival",))
    clock.advance(minutes=30)
    assert not sees(doctor, record)


def test_grants_and_tokens_come_in_pages_that_a_revocation_does_not_shift(
    open_memory, any_database, clock, monkeypatch
):
    memory = open_memory(clock=clock, **any_database)
    monkeypatch.setattr("attestmem.records.pages.MAX_PAGE", 2)
    memory.grant("bot", subject="ann", expires_at=memory.tokens.create("bot", days=1).expires_at)
    clock.advance(days=2)
    for make, revoke, page, whole in (
        (lambda who: memory.grant(who, subject="ann"), memory.revoke, memory.grants_page, memory.grants),
        (memory.tokens.create, memory.tokens.revoke, memory.tokens.list_page, memory.tokens.list),
    ):
        ids = [make(who).id for who in ("bot", "bot", "other", "bot", "bot")]
        assert [each.id for each in whole()] == ids
        first = page("bot", limit=2)
        revoke(ids[0])
        last = page("bot", cursor=first.next_cursor, limit=2)
        assert [each.id for each in first.items + last.items] == ids[:2] + ids[3:]
        assert last.next_cursor is None
        with pytest.raises(InvalidInput, match="cursor"):
            page(cursor="00")
