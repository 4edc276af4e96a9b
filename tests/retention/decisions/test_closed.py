"""Where two features meet, nothing is shown or told that should be closed."""

from unittest import mock

import pytest

from attestmem import ALL, ErasureHeld
from attestmem.access import exclusions
from support import bytescan


@pytest.fixture
def mailer(memory):
    memory.grant("mailer", subject=ALL, purpose="Marketing")
    memory.privacy.add_consumer("mailer")
    return memory.acting_as("mailer")


def heard(consumer):
    found = consumer.privacy.notices()
    for each in found:
        consumer.privacy.acknowledge(each.id)
    return [(each.kind, each.subject, each.refs, each.purpose) for each in found]


@pytest.mark.parametrize("by", ["person", "scope", "record", "purpose"])
def test_a_restriction_reaches_what_derives_from_the_records(memory, bot, texts, fulfilled, by):
    source = memory.remember("Ann has asthma", subject="ann", scope="notes")
    summary = memory.remember("The ward has asthma cases", subject="ward", derived_from=[source.id])
    memory.remember("The clinic has asthma cases", subject="clinic", derived_from=[summary.id])
    memory.remember("The ward is painted", subject="ward")
    terms = {"scope": {"scope": "notes"}, "record": {"records": [source.id]}, "purpose": {"purpose": "care"}}
    request = fulfilled("restriction", "ann", **terms.get(by, {}))
    assert texts(bot) == {"The ward is painted"}
    for subject in (None, "ward", "clinic"):
        found = bot.recall("Who has asthma?", subject=subject, leads=True)
        assert not found.answerable and {each.record.text for each in found.leads} <= {"The ward is painted"}
    memory.grant_emergency("doctor", subject="clinic", reason="Outbreak")
    assert texts(memory.acting_as("doctor")) == {"The clinic has asthma cases"}
    memory.privacy.lift(request.id)
    assert len(texts(bot)) == 4


def test_a_restriction_keeps_what_derives_from_expiring(memory, clock, fulfilled):
    source = memory.remember("Allergy", subject="ann")
    chat = memory.remember("Chat", subject="bea", scope="chat", derived_from=[source.id])
    request = fulfilled("restriction", "ann")
    clock.advance(days=31)
    assert memory.retention.sweep().records == 0
    assert memory.privacy.lift(request.id).effect.expiring == (chat.id,)


def test_an_objection_outlives_the_erasure_with_no_name_and_can_be_lifted(
    memory, bot, texts, clock, fulfilled
):
    memory.grant("mailer", subject=ALL, purpose="Marketing")
    memory.remember("Before", subject="Annika")
    memory.people.link("Annika", "annika@example.org")
    objection = fulfilled("objection", "Annika", purpose="marketing")
    memory.erase(subject="Annika")
    assert "annika" not in bytescan.readable(memory).lower()
    assert memory.privacy.request(objection.id).outlives_erasure
    clock.advance(days=800)
    memory.retention.sweep()
    for subject in ("Annika", "annika@example.org"):
        memory.remember(f"After, as {subject}", subject=subject)
    assert (texts(memory.acting_as("mailer")), len(texts(bot))) == (set(), 2)
    (listed,) = memory.privacy.requests(subject="Annika", closed=True)
    assert (listed.id, listed.restricted) == (objection.id, True)
    memory.privacy.lift(objection.id)
    assert len(texts(memory.acting_as("mailer"))) == 2


def test_a_restriction_binds_someone_who_has_no_records_yet(memory, bot, texts, clock, fulfilled):
    assert fulfilled("restriction", "ann").restricted
    clock.advance(days=800)
    memory.retention.sweep()
    bot.remember("Written later", subject="ann")
    assert texts(bot) == set()


@pytest.mark.parametrize(
    ("stolen", "honest", "expected"),
    [
        ({"text": "500 mg"}, {"metadata": {"ward": 2}}, ("5 mg", {"ward": 2})),
        ({"metadata": {"ward": 9}}, {"text": "6 mg"}, ("6 mg", {"ward": 1})),
        ({"text": "500 mg"}, {"text": "6 mg"}, ("6 mg", {"ward": 1})),
    ],
)
def test_what_is_in_quarantine_lives_on_in_no_later_version(memory, bot, stolen, honest, expected):
    record = bot.remember("5 mg", subject="ann", metadata={"ward": 1})
    version = memory.correct(record.id, **stolen)
    mixed = bot.correct(record.id, **honest)
    assert memory.quarantine([version]) == 1
    current = bot.get(record.id)
    assert (current.text, current.metadata) == expected
    assert all(each.text != "500 mg" and each.metadata != {"ward": 9} for each in bot.history(record.id))
    found = bot.recall("mg", subject="ann", leads=True)
    assert [each.record.text for each in (*getattr(found, "evidence", ()), *found.leads)] == [expected[0]]
    memory.unquarantine([version])
    assert (bot.get(record.id), memory.quarantined()[1:]) == (mixed, [])


def test_an_officers_correction_does_not_carry_a_version_out_of_quarantine(memory, bot):
    record = bot.remember("5 mg", subject="ann")
    memory.quarantine([bot.correct(record.id, "500 mg")])
    memory.assign_role("dpo", "privacy_officer")
    memory.privacy.receive("rectification", subject="ann")
    memory.acting_as("dpo").correct(record.id, metadata={"checked": True})
    assert bot.get(record.id).text == "5 mg"


def test_the_owners_export_says_which_records_are_closed(memory, bot, fulfilled):
    rows = {
        subject: memory.remember("Note", subject=subject)
        for subject in ("open", "restricted", "objecting", "held")
    }
    memory.remember("Summary", subject="derived", derived_from=[rows["restricted"].id])
    fulfilled("restriction", "restricted")
    fulfilled("objection", "objecting", purpose="Marketing")
    memory.retention.hold(subject="held", reason="Claim")
    with pytest.raises(ErasureHeld):
        memory.erase(subject="held")
    assert {each.subject: each.model_dump().get("closed") for each in memory.records()} == {
        "open": None,
        "restricted": "restriction",
        "objecting": "objection",
        "held": "erasure",
        "derived": "restriction",
    }
    assert {each.closed for each in bot.records()} == {None}


def test_a_consumer_that_could_never_read_a_person_hears_nothing_of_her(memory, mailer, fulfilled):
    fulfilled("objection", "ann", purpose="Marketing")
    memory.correct(memory.remember("Allergy", subject="ann", ref="allergy").id, "Asthma")
    memory.erase(subject="ann")
    assert heard(mailer) == []


def test_a_consumer_hears_of_no_purpose_but_its_own(memory, mailer, fulfilled):
    memory.grant("researcher", subject=ALL, purpose="Cohort study")
    memory.privacy.add_consumer("researcher")
    mailer.get(memory.remember("Allergy", subject="ann", ref="allergy").id)
    fulfilled("objection", "ann", purpose="cohort study")
    assert heard(mailer) == []
    assert heard(memory.acting_as("researcher")) == [("objection", "ann", ("allergy",), "Cohort study")]


def test_notices_follow_what_a_consumer_may_read_through_lifts_and_links(memory, mailer, fulfilled):
    for subject in ("ann", "alias"):
        memory.remember("Allergy", subject=subject, ref=subject)
    first, second = (fulfilled("objection", "ann", purpose="Marketing") for _ in range(2))
    assert heard(mailer) == [("objection", "ann", refs, "Marketing") for refs in (("ann",), ())]
    memory.privacy.lift(first.id)
    assert heard(mailer) == []
    memory.people.link("ann", "alias")
    assert heard(mailer) == [("objection", "alias", ("alias",), "Marketing")]
    memory.people.unlink("alias")
    assert heard(mailer) == [("lifted", "alias", ("alias",), "Marketing")]
    memory.privacy.lift(second.id)
    assert heard(mailer) == [("lifted", "ann", ("ann",), "Marketing")]


def test_a_writer_cannot_tell_an_erased_name_from_an_unknown_one(memory, bot):
    memory.people.register("erased", names=["Ann Okafor"])
    memory.erase(subject="erased")
    rows = [{"subject": each, "names": ["Ann Okafor"]} for each in ("erased", "unknown")]
    assert bot.people.register_many(rows[:1]) == bot.people.register_many(rows[1:])
    assert memory.people.register_many(rows).erased == 1


def test_a_mention_that_an_erasure_left_unreviewed_is_still_found(memory, fulfilled):
    memory.people.register("P-17", names=["Rosa Keller"])
    chat = memory.remember("Rosa Keller waters my plants", subject="neighbour")
    assert fulfilled("erasure", "P-17").unreviewed == 1
    assert [(each.record, each.why) for each in memory.privacy.search("P-17")] == [
        (chat.id, "left_unreviewed")
    ]
    memory.erase(records=[chat.id])
    assert memory.privacy.search("P-17") == []


def test_an_abstention_reads_no_other_persons_objection(memory, bot, fulfilled):
    memory.remember("Allergy", subject="ann")
    for number in range(3):
        fulfilled("objection", f"other-{number}", purpose="Marketing")
    with mock.patch.object(exclusions, "Exclusion", wraps=exclusions.Exclusion) as read:
        assert memory.audit.recall(bot.recall("Shoe size?", subject="ann").receipt).cause == "below_threshold"
        assert not read.called
        assert bot.get(memory.remember("Asthma", subject="other-1").id) and read.call_count == 1


def test_objections_hold_alike_when_all_are_read_at_once(memory, mailer, texts, fulfilled):
    for subject in ("a", "b", "c", "d"):
        memory.remember(subject, subject=subject)
    memory.people.link("b", "d")
    for subject in ("a", "b"):
        fulfilled("objection", subject, purpose="Marketing")
    with mock.patch.object(exclusions, "_MOST_ONE_BY_ONE", 1):
        assert texts(mailer) == {"c"}


def test_an_erasure_that_an_unlink_sets_off_is_not_followed_by_a_lifting(memory, mailer, fulfilled):
    mailer.get(memory.remember("Allergy", subject="ann", ref="allergy").id)
    fulfilled("restriction", "ann")
    memory.people.link("ann", "held")
    memory.retention.hold(subject="held", reason="Claim")
    fulfilled("erasure", "ann")
    memory.people.unlink("held")
    assert [kind for kind, *_ in heard(mailer)] == ["restriction", "erasure"]
