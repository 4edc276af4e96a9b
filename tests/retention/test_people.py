"""Erasures, holds, restrictions and expiry reach the person, under whichever subjects they are stored."""

import pytest

from attestmem import ALL, ErasureHeld, InvalidInput, NotFound
from attestmem.runtime.restoration import restore
from support import bytescan
from support.standin import StandInModels

MAIL = "kai.berg@example.org"


@pytest.fixture
def store_settings(any_database):
    return any_database


@pytest.fixture
def bot(memory):
    memory.remember("Claim for water damage", subject="B-901", scope="claims")
    memory.remember("Asked about opening hours", subject=MAIL, scope="chat")
    memory.people.link("B-901", MAIL)
    memory.grant("bot", subject=ALL)
    return memory.acting_as("bot")


def texts(memory):
    return {each.text for each in memory.records()}


def expire_chat(memory, **more):
    memory.retention.set_policy({"scopes": {"chat": {"max_age": "30 days"}, **more}})


def test_one_certificate_covers_every_linked_subject_and_a_link_grants_nothing(memory, bot):
    memory.grant("clerk", subject="B-901")
    memory.grant("chat", subject=MAIL)
    assert texts(memory.acting_as("clerk")) == {"Claim for water damage"}
    preview = memory.retention.preview(subject="B-901")
    assert (len(preview.records), preview.linked, preview.grants, preview.subjects) == (
        2,
        0,
        2,
        ("B-901", MAIL),
    )
    assert memory.erase(subject="B-901").records_erased == 2
    assert (texts(memory), len(memory.retention.erasures()), len(memory.grants())) == (set(), 1, 1)
    assert MAIL not in bytescan.readable(memory)
    memory.verify()


def test_a_scope_is_erased_alone(memory, bot):
    memory.people.register("B-901", names=["Kai Berg"])
    memory.remember("Someone else's chat", subject="B-902", scope="chat")
    assert len(memory.retention.preview(subject="B-901", scope="chat").records) == 1
    assert memory.erase(subject="B-901", scope="chat").records_erased == 1
    assert texts(bot) == {"Claim for water damage", "Someone else's chat"}
    assert memory.people.get(MAIL).names == ("Kai Berg",)
    assert memory.erase(subject="B-901", scope="unknown").records_erased == 0
    with pytest.raises(InvalidInput, match="whole person"):
        memory.erase(subject=MAIL, scope="identity")
    with pytest.raises(InvalidInput, match="scope goes with subject"):
        memory.erase(records=["a"], scope="chat")


def test_what_matches_nothing_shows_the_near_matches(memory, bot):
    assert memory.retention.preview(subject=MAIL.title()).near_matches == (MAIL,)
    assert memory.retention.preview(subject=MAIL).near_matches == ()
    certificate = memory.erase(subject=MAIL.title())
    assert (certificate.records_erased, certificate.near_matches, len(texts(bot))) == (0, (MAIL,), 2)
    certificate.verify(certificate.verifier_key)
    assert MAIL not in certificate.note


def test_a_hold_covers_linked_subjects_and_mentions(memory, bot):
    hold = memory.retention.hold(subject="B-901", reason="Claim")
    memory.remember("Saw Kai fall", subject="witness", mentions=[MAIL])
    memory.remember("Likes tea", subject="witness")
    assert memory.retention.holds()[0].records == 3
    assert memory.retention.preview(subject="witness").holds == (hold.id,)
    for subject in ("witness", MAIL):
        with pytest.raises(ErasureHeld):
            memory.erase(subject=subject)
    assert (texts(bot), len(texts(memory)), "Saw Kai fall" in texts(memory)) == (set(), 3, True)
    memory.retention.release(hold.id)
    assert texts(memory) == set()
    assert not any(name in bytescan.readable(memory) for name in ("B-901", MAIL, "witness"))


def test_unlinking_ends_the_hold_on_the_other_subject(memory, bot):
    memory.retention.hold(subject="B-901", reason="Claim")
    with pytest.raises(ErasureHeld):
        memory.erase(subject=MAIL, scope="chat")
    memory.people.unlink(MAIL, "B-901")
    assert texts(memory) == {"Claim for water damage"}


def test_a_principal_who_is_the_person_keeps_a_pseudonym(memory, bot):
    memory.people.register("B-901", names=["Kai Berg"], identifiers=["kberg"])
    other = memory.remember("Another customer", subject="B-902")
    for principal in ("kberg", "Kai Berg"):
        memory.grant(principal, subject="B-902")
        for _ in range(2):
            memory.acting_as(principal).get(other.id)
    memory.assign_role("kberg", "auditor")
    memory.tokens.create("kberg")
    assert memory.retention.preview(subject=MAIL).principals == ("kberg",)
    memory.erase(subject=MAIL)
    first, second, *namesake = (each.recipient for each in memory.privacy.disclosures("B-902"))
    assert first == second != "kberg" and namesake == ["Kai Berg"] * 2
    assert "kberg" not in bytescan.readable(memory)
    assert (memory.roles(), memory.tokens.list(), texts(memory.acting_as("kberg"))) == ({}, [], set())
    memory.verify()


@pytest.mark.parametrize("store_settings", [{}])
def test_a_restore_repeats_links_and_the_erasure_of_a_whole_person(memory, open_memory, folder, tmp_path):
    for subject in ("a", "a2", "b", "b2"):
        memory.remember(f"About {subject}", subject=subject)
    memory.people.register("a2", names=["Ann Okafor"], identifiers=["aokafor"])
    memory.grant("aokafor", subject="b")
    memory.maintenance.backup(tmp_path / "backup")
    for subject in ("a", "b"):
        memory.people.link(subject, f"{subject}2")
    memory.erase(subject="a")
    memory.close()
    restore(folder, tmp_path / "backup", replace=True, models=StandInModels())
    memory = open_memory()
    assert (texts(memory), memory.people.get("b").subjects) == ({"About b", "About b2"}, ("b", "b2"))
    assert "okafor" not in bytescan.readable(memory).lower()
    memory.verify()


class TestOverTime:
    @pytest.fixture
    def memory(self, open_memory, clock):
        return open_memory(clock=clock)

    def test_a_restriction_reaches_the_person_and_stops_expiry(self, memory, bot, clock):
        expire_chat(memory)
        request = memory.privacy.fulfil(memory.privacy.receive("restriction", subject="B-901").id)
        clock.advance(days=31)
        swept = memory.retention.sweep()
        assert (request.records, swept.records, swept.held, texts(bot), len(texts(memory))) == (
            2,
            0,
            1,
            set(),
            2,
        )
        memory.privacy.lift(request.id)
        assert (texts(bot), memory.retention.sweep().records) == ({"Claim for water damage"}, 1)

    def test_a_link_to_a_held_person_brings_nothing_expired_back(self, memory, bot, clock):
        expire_chat(memory)
        memory.remember("Old chat", subject="old", scope="chat")
        memory.remember("Mentions Kai", subject="friend", scope="chat", mentions=["B-901"])
        memory.retention.hold(subject=MAIL, reason="Claim")
        clock.advance(days=31)
        memory.people.link("old", MAIL)
        assert memory.retention.sweep().records == 0
        assert texts(memory) - texts(bot) == {"Old chat"} and "Mentions Kai" in texts(bot)

    def test_a_derived_record_ends_with_its_source_unless_within_its_minimum(self, memory, bot, clock):
        expire_chat(memory, claims={"min_keep": "1 year"})
        source = memory.remember("Chat about a leak", subject=MAIL, scope="chat")
        summary = memory.remember("The leak is in the cellar", subject="house", derived_from=[source.id])
        digest = memory.remember("The cellar is wet", subject="street", derived_from=[summary.id])
        memory.remember("Leak claimed", subject="B-901", scope="claims", derived_from=[source.id])
        clock.advance(days=31)
        for reader in (bot, memory):
            assert texts(reader) == {"Claim for water damage", "Leak claimed"}
            with pytest.raises(NotFound):
                reader.get(digest.id)
            assert reader.recall("Where is the leak?", subject="house").cause == "nothing_stored"
        assert memory.retention.sweep().records == 4

    def test_a_registered_person_without_records_stays_for_the_age_of_the_identity_scope(self, memory, clock):
        memory.retention.set_policy(
            {"tombstones": {"max_age": "30 days"}, "scopes": {"identity": {"max_age": "90 days"}}}
        )
        memory.people.register("C-1", names=["Rosa Keller"])
        for left in (1, 0):
            clock.advance(days=60)
            memory.retention.sweep()
            assert len(memory.people.find("Rosa Keller")) == left
        memory.verify()


def test_the_lists_of_requests_and_disclosures_cover_every_linked_subject(memory):
    memory.grant("reader", subject=ALL)
    ids = {memory.remember("A note", subject=name).id for name in ("K-1", "k@example.org")}
    memory.remember("A note", subject="K-2")
    list(memory.acting_as("reader").records())
    request = memory.privacy.receive("access", subject="k@example.org")
    memory.people.link("K-1", "k@example.org")
    assert [each.id for each in memory.privacy.requests(subject="K-1")] == [request.id]
    (read,) = memory.privacy.disclosures("K-1")
    assert set(read.records) == ids
    assert memory.privacy.package(request.id).package.disclosures == (read,)


def test_a_request_about_a_scope_that_has_nothing_to_give_or_erase_says_so(memory):
    memory.people.register("K-1", names=["Kim Roth"])
    memory.remember("A note", subject="K-1", scope="chat")
    with pytest.raises(InvalidInput, match="only with the whole person"):
        memory.privacy.receive("erasure", subject="K-1", scope="identity")
    for kind in ("erasure", "access"):
        assert "no record in this scope" in memory.privacy.receive(kind, subject="K-1", scope="chats").warning
        assert memory.privacy.receive(kind, subject="K-1", scope="chat").warning is None


def test_registered_names_outlast_the_records_until_the_identity_scope_has_aged(open_memory, clock):
    memory = open_memory(clock=clock)
    memory.retention.set_policy({"scopes": {"identity": {"max_age": "1000 days"}}})
    note = memory.remember("A note", subject="had-a-record")
    for subject in ("had-a-record", "had-none", "registered-again"):
        memory.people.register(subject, names=["Kim Roth"])
    memory.erase(records=[note.id])
    clock.advance(days=900)
    memory.people.register("registered-again", identifiers=["kim@example.org"])
    assert memory.retention.sweep().names == 0
    clock.advance(days=101)
    assert memory.retention.sweep().names == 2
    assert [each.subject for each in memory.people.find("Kim Roth")] == ["registered-again"]
