"""A package names no one else, follows the officer's decisions, and says when it is out of date."""

import pytest
from hypothesis import given, settings, strategies as st

from attestmem import InvalidInput, NotFound, ServiceUnavailable
from attestmem.privacy.documents import package_files
from attestmem.records.people.mask import Mask, covered
from attestmem.records.people.register import Identity
from support import bytescan
from support.commands import run

MASK = "[another person]"
ROSA = Identity(names=["Rosa Keller", "C-1234567"], identifiers=["+49 30 5550 1234", "rk@example.org"])


def shown(text, others=(), own=ROSA):
    return covered(text, Mask(Identity(names=others), own, "#").spans(text), "#")


def asked(memory, *texts, **fields):
    memory.people.register("C-1", names=["Rosa Keller"], identifiers=["+49 30 5550 1234"])
    ids = [memory.remember(text, subject="C-1", **fields).id for text in texts]
    return memory.privacy.receive("access", subject="C-1").id, *ids


def texts(memory, request, **choices):
    return [each.text for each in memory.privacy.package(request, **choices).package.records]


def test_other_people_are_masked_whether_or_not_they_are_registered(memory, real_recogniser):
    memory.people.register("C-2", names=["Omar Haddad"], identifiers=["+49 30 5550 7777"])
    masked = {
        "Mr Haddad phoned, and said that Omar is in arrears": "Mr # phoned, and said that # is in arrears",
        "Her ex-husband Viktor Brandt, phone +49 30 5550 9911, has debts": (
            "Her ex-husband #, phone #, has debts"
        ),
        "Ring +49 30 5550 7777x12": f"Ring {MASK}",
        "Brandt: no reply": f"{MASK}: no reply",
        "Mrs Keller came with Tom Keller and Rosa Meier": f"Mrs Keller came with {MASK} and {MASK}",
        "Rosa Keller takes 5 mg of warfarin": "Rosa Keller takes 5 mg of warfarin",
    }
    request, *ids = asked(memory, *masked)
    memory.remember("A call", subject="C-1", speaker="王伟", metadata={"with": ["Anna Schmidt"], "sku": 7})
    draft = memory.privacy.draft(request)
    *records, call = draft.package.records
    assert [each.text for each in records] == [each.replace("#", MASK) for each in masked.values()]
    assert (call.speaker, call.metadata) == (MASK, {"with": [MASK], "sku": 7})
    assert [each.record for each in draft.review] == [*ids[:5], call.id]
    assert [piece for piece, hidden in draft.texts[0].pieces() if hidden] == ["Haddad", "Omar"]
    assert memory.privacy.request(request).records is None


def test_no_package_is_made_without_the_recogniser(open_memory, tmp_path, real_recogniser):
    request, _ = asked(memory := open_memory(recogniser=str(tmp_path / "absent")), "Viktor Brandt has debts")
    with pytest.raises(ServiceUnavailable, match="recogniser"):
        memory.privacy.export(request, tmp_path / "out")
    assert not (tmp_path / "out").exists() and memory.privacy.disclosures("C-1") == []


def test_a_record_in_a_script_that_hides_names_waits_for_the_officer(memory):
    request, record = asked(memory, "她的前夫王伟欠了很多钱")
    assert [(each.concern, each.included) for each in memory.privacy.package(request).review] == [
        ("unreadable", False)
    ]
    memory.privacy.decide(request, "mask", passage="王伟")
    assert texts(memory, request, release=[record]) == [f"她的前夫{MASK}欠了很多钱"]


@pytest.mark.parametrize(
    "code",
    [
        *("+1 (415) 555-0132", "030/5550 9911 x12", "06.12.34.56.78", "0171 5550999, ext. 4", "AC-99887766"),
        *(
            "DE89 3704 0044 0532 0130 00",
            "de89370400440532013000",
            "4111-1111-1111-1111",
            "a.b+c@mail.example.org",
        ),
    ],
)
def test_anyones_number_or_address_is_masked_whole(code):
    assert shown(f"On 2026-03-04 ({code}) from them.") == "On 2026-03-04 (#) from them."


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-04 14:20:05", "04.03.2026 5 mg", "1,250,000.00", "1 250 000", "1500000 EUR", "€ 1500000"),
        *("2019-2024", "47.3768871", "030 55501234", "RK@example.org", "C-1234567", "claim 123456"),
    ],
)
def test_dates_amounts_and_the_persons_own_numbers_stay(text):
    assert shown(f"It was {text}.") == f"It was {text}."


@pytest.mark.parametrize(
    ("other", "own", "text", "masked"),
    [
        ("Al", "Al Smith", "Al Smith also met Al.", "Al Smith also met #."),
        ("ACME-48210", "ACME-48201", "ACME-48201 paid acme 48210", "ACME-48201 paid #"),
        ("王伟", "李娜", "李娜和王伟见面", "李娜和#见面"),
        ("Bob", "李娜", "李娜和Bob见面", "李娜和#见面"),
        ("*", "Ana", "Ana and *", "Ana and #"),
    ],
)
def test_only_the_other_persons_name_is_masked(other, own, text, masked):
    assert shown(text, [other], Identity(names=[own])) == masked


@settings(max_examples=30)
@given(st.text("abcé.*(\\ -7", min_size=1, max_size=8).filter(str.strip))
def test_any_known_name_is_masked(name):
    assert "#" in shown(f"x {name} y", [name], Identity(names=["Zoltan"]))


class TestOnBothDatabases:
    @pytest.fixture
    def store_settings(self, any_database):
        return any_database

    def test_decisions_are_kept_with_the_request_and_can_be_undone(self, memory):
        request, one, two, _ = asked(memory, "One", "Two", "The lodger, on 0171 5550999, is a lodger")
        privacy = memory.privacy
        privacy.package(request, reasons={one: "Serious harm"}, withhold=[two])
        privacy.decide(request, "mask", passage="lodger")
        *_, masking, _ = privacy.decide(request, "unmask", passage="0171 5550999")
        memory.rebuild()
        again = privacy.package(request, language="de", withhold=[one]).package
        assert [each.text for each in again.records] == [
            "The [andere Person], on 0171 5550999, is a [andere Person]"
        ]
        assert again.reasons_withheld == {one: "Serious harm"}
        *_, release = privacy.decide(request, "release", record=one)
        assert privacy.undo(request, masking.id) == privacy.undo(request, masking.id)
        assert texts(memory, request) == ["One", "The lodger, on 0171 5550999, is a lodger"]
        privacy.undo(request, release.id)
        assert "One" not in texts(memory, request)
        assert "undid a decision" in [step.action for step in privacy.request(request).steps]

    def test_a_masked_passage_is_erased_with_its_record(self, memory):
        request, record = asked(memory, "The quartermaster called")
        memory.privacy.decide(request, "mask", passage="quartermaster")
        memory.erase(records=[record])
        assert "quartermaster" not in bytescan.readable(memory)
        assert memory.privacy.draft(request).decisions == () and memory.verify().ok


def test_a_decision_that_does_not_fit_is_refused(memory):
    request, record = asked(memory, "Also there")
    for action, terms, cause in [
        ("mask", {"passage": "Al"}, "not in the package"),
        ("mask", {"record": record}, "need a passage"),
        ("release", {"record": record, "reason": "Why"}, "only with withholding"),
        ("withhold", {"record": "0" * 32}, "not that of one"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            memory.privacy.decide(request, action, **terms)
    with pytest.raises(NotFound):
        memory.privacy.undo(request, "0" * 32)
    assert memory.privacy.draft(request).decisions == ()


@pytest.mark.parametrize(
    "change",
    [
        lambda memory, request, record: memory.people.link("C-1", "chat-1"),
        lambda memory, request, record: memory.remember("More", subject="C-1"),
        lambda memory, request, record: memory.correct(record, "Changed"),
        lambda memory, request, record: memory.privacy.decide(request, "withhold", record=record),
    ],
)
def test_an_outdated_package_does_not_close_the_request_unremarked(memory, change):
    request, record = asked(memory, "One")
    privacy = memory.privacy
    privacy.package(request)
    assert privacy.request(request).warning is None
    change(memory, request, record)
    assert "out of date" in privacy.request(request).warning
    assert "enclosed" not in privacy.letter(request).text
    with pytest.raises(InvalidInput, match="out of date"):
        privacy.fulfil(request)
    assert privacy.fulfil(request, note="It was sent already").package_outdated
    assert "It has changed since." in privacy.letter(request).text


def test_a_package_describes_its_recipients_and_automated_decisions(memory):
    request, record = asked(memory, "One")
    for principal in ("bot", "crm"):
        memory.grant(principal, subject="C-1", purpose="Care")
        memory.acting_as(principal).get(record)
    made = memory.privacy.package(request)
    page = package_files.page(made.package)
    assert "access for “Care” (bot)" in page and "Article 15(1)(h)" in page
    assert "names no controller" in made.warnings[0]
    register = {"controller": {"name": "Bank"}, "recipients": {"crm": "Our mailing house"}}
    register["automated_decisions"] = "A score sets the limit."
    assert memory.audit.set_register(register).document.recipients == register["recipients"]
    made = memory.privacy.package(request)
    page = package_files.page(made.package)
    assert "Our mailing house" in page and "A score sets the limit." in page and made.warnings == ()


def test_the_commands_show_and_change_the_masks(memory, folder):
    request, _ = asked(memory, "The lodger is on 0171 5550999")
    memory.close()
    ran = run("request", "decide", request, "mask", "--passage", "lodger", "--json", "--store", folder)
    assert "The ⟦lodger⟧ is on ⟦0171 5550999⟧" in run("request", "draft", request, "--store", folder).out
    assert "No decision" in run("request", "undo", request, ran.json()[0]["id"], "--store", folder).out
