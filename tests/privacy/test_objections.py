import pytest

from attestmem import ALL, ErasureHeld, InvalidInput, NotFound
from attestmem.runtime.restoration import restore
from support import bytescan
from support.commands import run
from support.standin import StandInModels

CHART, OFFER = "The insulin dose is 12 units", "The preferred offer is a spa weekend"


@pytest.fixture
def memory(open_memory, clock):
    memory = open_memory(clock=clock)
    for subject in ("ana", "ben"):
        memory.remember(CHART, subject=subject, scope="chart")
        memory.remember(OFFER, subject=subject, scope="offers")
    memory.grant("nurse", subject="ana", purpose="Care")
    memory.grant("mailer", subject=ALL, scope="offers", purpose="Direct  Marketing")
    return memory


def fulfilled(memory, kind, subject="ana", **terms):
    return memory.privacy.fulfil(memory.privacy.receive(kind, subject=subject, **terms).id)


def seen(memory, principal, subject="ana"):
    return [each.text for each in memory.acting_as(principal).records(subject)]


def principals(grants):
    return [each.principal for each in grants]


class TestOnBothDatabases:
    @pytest.fixture
    def store_settings(self, any_database):
        return any_database

    def test_an_objection_takes_the_person_out_of_the_grants_with_that_purpose(self, memory):
        request = memory.privacy.receive("objection", subject="ana", purpose="direct marketing")
        assert (principals(request.matched_grants), principals(request.unmatched_grants)) == (
            ["mailer"],
            ["nurse"],
        )
        assert seen(memory, "mailer") == [OFFER]
        done = memory.privacy.fulfil(request.id)
        assert (done.restricted, done.warning, done.matched_grants) == (True, None, request.matched_grants)
        assert seen(memory, "mailer") == [] and seen(memory, "mailer", "ben") == [OFFER]
        assert seen(memory, "nurse") == [CHART, OFFER]
        # A later grant and a later link are covered too.
        memory.grant("agency", subject=ALL, purpose="Direct marketing")
        memory.remember(OFFER, subject="ana@example.org", scope="offers")
        memory.people.link("ana", "ana@example.org")
        assert seen(memory, "agency") == seen(memory, "mailer", "ana@example.org") == []
        assert not memory.privacy.lift(request.id).restricted
        assert seen(memory, "mailer") == [OFFER]


def test_the_agent_sees_an_absence_and_the_auditor_the_objection(memory):
    fulfilled(memory, "objection", purpose="Direct marketing")
    mailer, question = memory.acting_as("mailer"), "What is the preferred offer?"
    barred, absent = (mailer.recall(question, subject=subject) for subject in ("ana", "nobody"))
    assert barred.model_dump(exclude={"receipt"}) == absent.model_dump(exclude={"receipt"})
    assert [each.record.subject for each in mailer.recall(question).evidence] == ["ben"]
    entry = memory.audit.recall(barred.receipt)
    assert (entry.cause, entry.basis) == ("not_permitted", "objection_or_restriction")
    never_granted = mailer.recall("What is the insulin dose?", subject="ana")
    assert memory.audit.recall(never_granted.receipt).basis == "hidden_record_answers"


@pytest.mark.parametrize("kind", ["objection", "restriction"])
@pytest.mark.parametrize("by", ["scope", "records"])
def test_stopping_part_of_the_data_leaves_the_chart(memory, kind, by):
    offer = list(memory.records("ana"))[1]
    done = fulfilled(memory, kind, **{by: "offers" if by == "scope" else [offer.id]})
    assert (done.records, principals(done.matched_grants)) == (1, ["nurse", "mailer"])
    assert seen(memory, "nurse") == [CHART] and seen(memory, "mailer") == []
    nurse = memory.acting_as("nurse")
    assert (
        nurse.recall("What is the preferred offer?", subject="ana", leads=True).leads[0].record.text == CHART
    )
    with pytest.raises(NotFound):
        nurse.get(offer.id)
    assert len(list(memory.records("ana"))) == 2


@pytest.mark.parametrize("terms", [{"purpose": "Newsletter"}, {"scope": "ofers"}])
def test_the_officer_is_warned_if_no_grant_matches(memory, terms):
    done = fulfilled(memory, "objection", **terms)
    assert "No grant matches" in done.warning and principals(done.unmatched_grants) == ["nurse", "mailer"]


def test_an_objection_with_no_terms_stops_every_grant(memory):
    fulfilled(memory, "objection")
    assert seen(memory, "nurse") == seen(memory, "mailer") == []


def test_an_objection_outlasts_the_data(memory, clock):
    fulfilled(memory, "objection", "cy", purpose="Direct marketing")
    clock.advance(days=800)
    memory.retention.sweep()
    memory.remember(OFFER, subject="cy", scope="offers")
    assert seen(memory, "mailer", "cy") == []


@pytest.mark.parametrize(("kind", "left"), [("restriction", [OFFER]), ("objection", [])])
def test_only_a_restriction_stops_expiry_and_only_in_its_scope(memory, clock, kind, left):
    memory.retention.set_policy({"content": {"max_age": "30 days"}})
    fulfilled(memory, kind, scope="offers")
    clock.advance(days=31)
    memory.retention.sweep()
    assert [each.text for each in memory.records("ana")] == left


@pytest.mark.parametrize(("kind", "terms"), [("restriction", {}), ("objection", {"scope": "chart"})])
def test_an_emergency_grant_opens_what_was_stopped_and_is_flagged(memory, kind, terms):
    fulfilled(memory, kind, **terms)
    grant = memory.grant_emergency("nurse", subject="ana", reason="Unconscious")
    assert memory.acting_as("nurse").recall("What is the insulin dose?", subject="ana").answerable
    (disclosure,) = (each for each in memory.privacy.disclosures("ana") if each.recipient == "nurse")
    assert (disclosure.emergency, disclosure.purpose) == (True, "Unconscious")
    memory.revoke(grant.id)
    assert CHART not in seen(memory, "nurse")


def test_an_emergency_grant_that_would_open_nothing_is_refused(memory):
    memory.retention.hold(subject="ana", reason="A claim")
    fulfilled(memory, "erasure")
    with pytest.raises(ErasureHeld, match="no grant was made"):
        memory.grant_emergency("doctor", subject="ana", reason="Unconscious")
    assert memory.grants("doctor") == []


def test_an_objection_survives_a_restore_and_a_new_request_can_lift_it(
    memory, open_memory, folder, clock, tmp_path
):
    memory.maintenance.backup(tmp_path / "backup")
    fulfilled(memory, "objection", purpose="Direct marketing")
    memory.close()
    restore(folder, tmp_path / "backup", replace=True, models=StandInModels(), clock=clock)
    memory = open_memory(clock=clock)
    assert seen(memory, "mailer") == []
    memory.privacy.lift(fulfilled(memory, "objection", purpose="Direct marketing").id)
    assert seen(memory, "mailer") == [OFFER]


def test_the_purpose_is_erased_with_the_person(memory):
    objection = fulfilled(memory, "objection", purpose="The Ruiz family study")
    memory.erase(subject="ana")
    assert "Ruiz" not in bytescan.readable(memory)
    assert not memory.privacy.request(objection.id).restricted


def test_access_and_erasure_can_be_about_one_scope(memory):
    request = memory.privacy.receive("access", subject="ana", scope="offers")
    package = memory.privacy.package(request.id).package
    assert package.partial and [each.text for each in package.records] == [OFFER]
    done = fulfilled(memory, "erasure", scope="offers")
    assert (done.state, done.subject) == ("completed", "ana")
    assert memory.retention.certificate(done.certificate).records_erased == done.records == 1
    assert seen(memory, "nurse") == [CHART]


def test_terms_that_do_not_fit_are_refused(memory):
    own, others = (next(memory.records(subject)).id for subject in ("ana", "ben"))
    for kind, terms in [
        ("erasure", {"purpose": "Marketing"}),
        ("erasure", {"records": []}),
        ("objection", {"records": [others]}),
        ("restriction", {"records": [own], "scope": "chart"}),
    ]:
        with pytest.raises(InvalidInput):
            memory.privacy.receive(kind, subject="ana", **terms)
    assert memory.privacy.requests() == []


def test_the_commands_show_the_grants(memory, folder):
    memory.close()
    out = run(
        "request", "receive", "objection", "--subject", "ana", "--purpose", "Ads", "--store", folder
    ).out
    assert "Not matched: mailer, all subjects, scope offers" in out and "Warning: No grant matches" in out
