import json
from datetime import UTC, date, datetime

import pytest

from attestmem import ALL, Denied, InvalidInput, NotFound
from attestmem.importing import import_file
from attestmem.ledger.sealing import unseal
from attestmem.ledger.storage.schema import bodies
from attestmem.retention.expiry.policy import Policy

MASK = "[another person]"


@pytest.fixture
def memory(open_memory, clock):
    clock.now = datetime(2026, 1, 31, 22, tzinfo=UTC)
    memory = open_memory(clock=clock)
    memory.assign_role("dpo", "privacy_officer")
    memory.grant("bot", subject=ALL, purpose="Treatment")
    return memory


@pytest.fixture
def officer(memory):
    return memory.acting_as("dpo").privacy


def can_be_recovered(memory, name):
    """Whether any key that the store still has opens a part that holds the name, or leads to it."""
    ledger = memory._store.ledger
    with ledger.reading() as connection:
        opened = [
            unseal(key, row.sealed, ledger.part_context(row.position, row.name)) or b""
            for row in connection.execute(bodies.select()).all()
            if (key := ledger.vault.key(row.slot))
        ]
    return name.encode() in b" ".join(opened) or bool(
        ledger.vault.directory.find(ledger.vault.tag("subject", name))
    )


def test_a_request_received_on_31_january_is_due_on_the_last_of_february(officer, clock):
    late, extended = (officer.receive("access", subject="Ana") for _ in range(2))
    assert (late.received_on, late.due_on) == (date(2026, 1, 31), date(2026, 2, 28))
    clock.now = datetime(2026, 2, 28, 23, 59, tzinfo=UTC)
    assert officer.requests(overdue=True) == []
    assert officer.extend(extended.id, months=1, reason="Many systems").due_on == date(2026, 3, 31)
    with pytest.raises(InvalidInput, match="2 months in all"):
        officer.extend(extended.id, months=2, reason="More")
    clock.advance(minutes=1)
    assert [(each.id, each.overdue) for each in officer.requests(overdue=True)] == [(late.id, True)]
    with pytest.raises(InvalidInput, match="first month"):
        officer.extend(late.id, reason="Too late")
    refused = officer.refuse(late.id, ground="identity_not_shown", reason="No reply")
    assert (refused.state, refused.overdue, refused.steps[-1].note) == ("refused", False, "No reply")
    with pytest.raises(InvalidInput, match="already answered"):
        officer.fulfil(late.id)
    assert [each.state for each in officer.requests(closed=True)] == ["refused", "extended"]
    in_sydney = officer.receive("access", subject="Ana", received_on="2026-02-01T08:00+11:00")
    assert in_sydney.due_on == date(2026, 3, 1)
    for day in ("2026-03-03", "31/01/2026", 5):
        with pytest.raises(InvalidInput, match="received_on"):
            officer.receive("access", subject="Ana", received_on=day)
    with pytest.raises(NotFound):
        officer.request("no\0such")


def test_a_package_has_all_of_the_persons_data_and_no_one_elses(memory, officer, open_memory, tmp_path):
    own = memory.remember("Dose <script>5</script> mg", subject="Ana Ruiz", ref="1", source="Dr Ito")
    memory.correct(own.id, "Dose 10 mg")
    memory.challenge(own.id, source="Lab", reason="Check the dose")
    summary = memory.remember("On 10 mg", subject="Ana Ruiz", derived_from=[own.id], metadata={"n": 1})
    others = memory.remember("Quentin has gout", subject="Quentin Ruiz")
    named = memory.remember(
        "Ana Ruiz lives with QUENTIN", subject="Ana Ruiz", mentions=["Quentin Ruiz"], speaker="Quentin"
    )
    mixed = memory.remember("There is gout at home", subject="Ana Ruiz", derived_from=[others.id])
    twice = memory.remember("Ask about gout", subject="Ana Ruiz", derived_from=[mixed.id])
    foreign = memory.remember("Quentin owes Ana Ruiz", subject="Quentin Ruiz", mentions=["Ana Ruiz"])
    memory.grant("bot", subject="Quentin Ruiz", purpose="Debt collection")
    list(memory.acting_as("bot").records())

    request = officer.receive("access", subject="Ana Ruiz")
    with pytest.raises(InvalidInput, match="export it first"):
        officer.fulfil(request.id)
    made = officer.export(request.id, tmp_path / "out")
    page, data = ((tmp_path / "out" / f"package.{kind}").read_text() for kind in ("html", "json"))
    for leak in ("quentin", "gout", "owes", "debt", "<script>5", others.id, foreign.id):
        assert leak not in page.lower()
        assert leak not in data.lower() or leak == "<script>5"
    for wanted in ("&lt;script&gt;5", "Dose 10 mg", "Dr Ito", "Treatment", "bot", "Check the dose"):
        assert wanted in page
    assert json.loads(data)["derived_from"] == {summary.id: [own.id]}
    assert {item.record: item.concern for item in made.review} == {
        named.id: "names_masked",
        mixed.id: "derived_from_others",
        twice.id: "derived_from_others",
        foreign.id: "about_someone_else",
    }
    logged = officer.disclosures("Ana Ruiz")[-1]
    assert (logged.recipient, set(logged.records)) == ("dpo", {own.id, summary.id, named.id})

    elsewhere = open_memory(tmp_path / "elsewhere")
    import_file(elsewhere, tmp_path / "out" / "package.json")
    assert [(each.text, each.ref, each.metadata) for each in elsewhere.records()] == [
        ("Dose 10 mg", "1", {}),
        ("On 10 mg", None, {"n": 1}),
        (f"Ana Ruiz lives with {MASK}", None, {}),
    ]

    reviewed = officer.package(request.id, withhold=[named.id], release=[mixed.id]).package
    assert [each.id for each in reviewed.records] == [own.id, summary.id, mixed.id]
    assert others.id not in reviewed.model_dump_json()
    with pytest.raises(InvalidInput, match="this subject's records"):
        officer.package(request.id, release=[foreign.id])
    with pytest.raises(InvalidInput, match="another request"):
        officer.export(officer.receive("portability", subject="Quentin Ruiz").id, tmp_path / "out")
    assert officer.fulfil(request.id).state == "completed"
    with pytest.raises(InvalidInput, match="already answered"):
        officer.package(request.id)


def test_a_rectification_names_those_who_received_the_wrong_data(memory, officer):
    wrong = memory.remember("Born 1980", subject="Ana")
    old = memory.remember("Lives in Bern", subject="Ana", key="city")
    fine = memory.remember("Likes tea", subject="Ana")
    for name, record in (("bot", wrong), ("mailer", old), ("waiter", fine)):
        memory.grant(name, subject="Ana")
        memory.acting_as(name).get(record.id)
    request = officer.receive("rectification", subject="Ana")
    with pytest.raises(InvalidInput, match="Correct them first"):
        officer.fulfil(request.id)
    memory.correct(wrong.id, "Born 1981")
    memory.remember("Lives in Basel", subject="Ana", key="city")
    memory.acting_as("waiter").get(wrong.id)
    done = officer.fulfil(request.id)
    assert (done.state, done.records, done.notify) == ("completed", 2, ("bot", "mailer"))


def test_a_restriction_hides_the_records_from_agents_until_it_is_lifted(memory, officer):
    record, bot = memory.remember("Likes tea", subject="Ana"), memory.acting_as("bot")
    bot.get(record.id)
    done = officer.fulfil(officer.receive("restriction", subject="Ana").id)
    assert (done.restricted, done.notify, list(bot.records())) == (True, ("bot",), [])
    assert len(officer.package(officer.receive("access", subject="Ana").id).package.records) == 1
    assert not officer.lift(done.id).restricted
    assert not officer.lift(done.id).restricted
    assert bot.get(record.id) == record


def test_a_disclosure_list_gives_each_reads_own_purpose(memory, officer, clock):
    record = memory.remember("Ana takes warfarin", subject="Ana", scope="chart")
    memory.acting_as("bot").recall("Does Ana take warfarin?", subject="Ana")
    clock.advance(days=1)
    memory.grant_emergency("medic", subject="Ana", reason="Unconscious")
    memory.acting_as("medic").get(record.id)
    assert [(d.recipient, d.description, d.purpose, d.emergency) for d in officer.disclosures("Ana")] == [
        ("bot", "1 record (chart) in answer to a question", "Treatment", False),
        ("medic", "1 record (chart) fetched by id", "Unconscious", True),
    ]
    assert [each.recipient for each in officer.disclosures("Ana", since="2026-02-01")] == ["medic"]
    assert officer.disclosures("Nobody") == []
    assert not can_be_recovered(memory, "Nobody")


class TestOnBothDatabases:
    @pytest.fixture
    def store_settings(self, any_database):
        return any_database

    def test_a_closed_erasure_request_names_no_one(self, memory, officer):
        memory.acting_as("bot").get(memory.remember("Likes tea", subject="Zelda").id)
        other = officer.receive("access", subject="Zelda")
        request = officer.receive("erasure", subject="Zelda", note="Zelda wrote in")
        assert can_be_recovered(memory, "Zelda")
        assert request.known
        done = officer.fulfil(
            request.id, note="Told Zelda", expect=memory.retention.preview(subject="Zelda").effect.digest
        )
        assert (done.state, done.subject, done.records, done.notify) == ("completed", None, 1, ("bot",))
        assert memory.retention.certificate(done.certificate).records_erased == 1
        assert officer.package(other.id).package.records == ()
        assert officer.fulfil(other.id, note="Zelda has nothing here").state == "completed"
        assert not can_be_recovered(memory, "Zelda")
        before = officer.requests(closed=True)
        memory.rebuild()
        assert officer.requests(closed=True) == before

    def test_a_request_about_an_unknown_person_leaves_no_name(self, memory, officer):
        for kind in ("access", "rectification", "erasure", "portability"):
            request = officer.receive(kind, subject="Zelda", note="Zelda wrote in")
            assert not request.known
            assert can_be_recovered(memory, "Zelda")
            if kind == "access":
                assert officer.package(request.id).package.records == ()
            if kind == "portability":
                done = officer.refuse(request.id, ground="withdrawn", reason="Zelda withdrew")
            else:
                done = officer.fulfil(request.id)
                assert (done.state, done.records) == ("completed", 0)
            assert done.subject is None
            assert not can_be_recovered(memory, "Zelda")
        assert memory.verify().ok

    def test_an_erasure_request_under_holds_finishes_with_the_last_release(self, memory, officer, clock):
        own = memory.remember("Fell at work", subject="Zelda")
        memory.remember("Claim rests on a fall", subject="Bo", derived_from=[own.id])
        first, second = (memory.retention.hold(subject=name, reason="case 7") for name in ("Zelda", "Bo"))
        held = officer.fulfil(officer.receive("erasure", subject="Zelda").id)
        assert (held.state, held.subject, held.records) == ("held", "Zelda", 2)
        assert list(memory.acting_as("bot").records()) == []
        assert memory.get(own.id) == own
        access = officer.receive("access", subject="Zelda").id
        assert officer.package(access).package.records == ()
        assert len(memory.privacy.package(access).package.records) == 1
        officer.fulfil(access)
        clock.advance(days=90)
        assert officer.requests(overdue=True) == []
        memory.retention.release(first.id)
        assert (officer.request(held.id).state, officer.request(held.id).subject) == ("held", None)
        memory.retention.release(second.id)
        assert officer.request(held.id).state == "completed"
        assert list(memory.records()) == []


def test_only_a_privacy_officer_may_act(memory, officer):
    memory.assign_role("inspector", "auditor")
    request, hold = (
        officer.receive("access", subject="Ana").id,
        memory.retention.hold(subject="Bo", reason="x"),
    )
    calls = [
        lambda m: m.retention.hold(subject="Ana", reason="x"),
        lambda m: m.retention.release(hold.id),
        lambda m: m.retention.holds(),
        lambda m: m.retention.preview(subject="Ana"),
        lambda m: m.retention.set_policy(Policy()),
        lambda m: m.retention.set_policy(Policy(), dry_run=True),
        lambda m: m.retention.sweep(),
        lambda m: m.retention.sweep(dry_run=True),
        lambda m: m.retention.schedule(),
        lambda m: m.privacy.receive("access", subject="Ana"),
        lambda m: m.privacy.request(request),
        lambda m: m.privacy.requests(),
        lambda m: m.privacy.extend(request, reason="x"),
        lambda m: m.privacy.package(request),
        lambda m: m.privacy.disclosures("Ana"),
        lambda m: m.privacy.refuse(
            officer.receive("access", subject="Bo").id, ground="excessive", reason="x"
        ),
        lambda m: m.privacy.lift(officer.fulfil(officer.receive("restriction", subject="Ana").id).id),
        lambda m: m.privacy.fulfil(request),
    ]
    for call in calls:
        for principal in ("inspector", "bot"):
            with pytest.raises(Denied):
                call(memory.acting_as(principal))
        call(memory.acting_as("dpo"))
    for look in (
        lambda m: m.retention.policy(),
        lambda m: m.retention.policies(),
        lambda m: m.retention.erasures(),
    ):
        assert look(memory.acting_as("inspector")) == look(memory)
        with pytest.raises(Denied):
            look(memory.acting_as("bot"))
