"""Each kind of request and each outcome: what the letter says, against what agents can then read."""

import pytest

from attestmem import ALL
from support import bytescan

CHART, OFFER = "The dose is 5 mg", "Likes spa offers"
BOTH = [CHART, OFFER]


@pytest.fixture
def memory(open_memory, clock):
    memory = open_memory(clock=clock)
    memory.people.register("C-1", names=["Rosa Kelller"], identifiers=["rosa@example.org"])
    for scope, text in (("chart", CHART), ("offers", OFFER)):
        memory.remember(text, subject="C-1", scope=scope)
    memory.grant("nurse", subject=ALL, purpose="Care")
    memory.grant("bot", subject=ALL, purpose="Marketing")
    return memory


def seen(memory, principal, subject="C-1"):
    return [each.text for each in memory.acting_as(principal).records(subject)]


def answered(memory, kind, **terms):
    return memory.privacy.fulfil(memory.privacy.receive(kind, subject="C-1", **terms).id).id


def letter(memory, request):
    return memory.privacy.letter(request).text


@pytest.mark.parametrize("kind", ["objection", "restriction"])
@pytest.mark.parametrize(
    ("terms", "nurse", "bot", "says"),
    [
        ({}, [], [], None),
        ({"purpose": "marketing"}, BOTH, [], "Other uses of your data are not affected"),
        ({"scope": "offers"}, [CHART], [CHART], "Other uses of your data are not affected"),
        (
            {"purpose": "Marketing", "scope": "offers"},
            [CHART],
            [],
            "and any use of your data for that purpose",
        ),
        ({"purpose": "Direct marketing"}, BOTH, BOTH, "none was stopped"),
        ({"scope": "ofers"}, BOTH, BOTH, "none was stopped"),
    ],
)
def test_a_letter_claims_the_stop_that_agents_meet(memory, kind, terms, nurse, bot, says):
    text = letter(memory, request := answered(memory, kind, **terms))
    assert (seen(memory, "nurse"), seen(memory, "bot")) == (nurse, bot)
    assert ("We have stopped" in text or "We have restricted" in text) == (bot != BOTH)
    assert says is None or says in text
    assert ("not affected" in text) == ("not affected" in (says or ""))
    going_on = "; ".join(purpose for purpose, read in (("Care", nurse), ("Marketing", bot)) if read)
    assert f"still be read for: {going_on}." in text if going_on else "still be read for" not in text
    memory.privacy.lift(request)
    assert "no longer applies" in letter(memory, request) and seen(memory, "bot") == BOTH


def test_a_misworded_purpose_is_answered_with_those_in_use(memory):
    warning = memory.privacy.receive("objection", subject="C-1", purpose="Direct marketing").warning
    assert '"Care", "Marketing"' in warning
    both = memory.privacy.receive("objection", subject="C-1", purpose="Marketing", scope="offers")
    assert "every use of the records" in both.warning


def test_lifting_is_in_the_history_and_says_what_still_stands(memory):
    objection, _ = answered(memory, "objection"), answered(memory, "restriction")
    lifted = memory.privacy.lift(objection)
    assert (lifted.steps[-1].action, lifted.still_limited, seen(memory, "nurse")) == ("lifted", True, [])
    assert "another of your requests still applies" in letter(memory, objection)


def test_an_objection_that_outlives_the_erasure_is_not_said_to_have_ended(memory):
    objection = answered(memory, "objection", purpose="Marketing")
    memory.erase(subject="C-1")
    memory.remember(OFFER, subject="C-1")
    assert seen(memory, "bot") == [] and "We have stopped" in letter(memory, objection)


@pytest.mark.parametrize(
    ("terms", "left", "says"),
    [
        ({}, [], "We have erased your data"),
        ({"scope": "offers"}, [CHART], "the data that this answer covers"),
    ],
)
def test_a_letter_claims_the_erasure_that_agents_meet(memory, terms, left, says):
    assert seen(memory, "bot") == BOTH
    text = letter(memory, answered(memory, "erasure", **terms))
    assert says in text and f"Records erased: {2 - len(left)}." in text and seen(memory, "nurse") == left
    assert "received the data: a system or person with access for “Marketing”." in text


def test_an_erasure_proposes_the_subject_that_is_her_address_and_does_not_claim_it(memory):
    memory.remember("A chat", subject="Rosa@example.org")
    assert memory.retention.preview(subject="C-1").near_matches == ("Rosa@example.org",)
    text = letter(memory, answered(memory, "erasure"))
    assert seen(memory, "bot", "Rosa@example.org") == ["A chat"]
    assert "We have erased your data" not in text and "does not cover data under another name" in text


@pytest.mark.parametrize("kind", ["access", "portability"])
def test_an_extension_after_a_package_is_what_the_letter_tells(memory, kind):
    privacy = memory.privacy
    privacy.package(request := privacy.receive(kind, subject="C-1").id)
    assert privacy.extend(request, months=1, reason="Two archives").extendable_by == 1
    text = letter(memory, request)
    assert "Reason: Two archives\n\nWe will answer by 2 May 2026." in text and "enclosed" not in text
    privacy.fulfil(request)
    assert f"Records in them: {len(seen(memory, 'nurse'))}." in letter(memory, request)


def test_a_name_is_corrected_and_the_request_closes(memory):
    request = memory.privacy.receive("rectification", subject="C-1").id
    memory.people.correct("C-1", "Rosa Kelller", "Rosa Keller")
    assert memory.privacy.fulfil(request).state == "completed"
    text = letter(memory, request)
    assert "Dear Rosa Keller," in text and "corrected the names" in text and "Records corrected" not in text
    assert seen(memory, "nurse") == BOTH


def test_a_stranger_is_told_why_and_is_forgotten_in_time(memory, clock):
    request = memory.privacy.receive("erasure", subject="Zelda Quist").id
    assert not memory.privacy.refuse(request, ground="identity_not_shown", reason="No passport").erased
    memory.privacy.fulfil(memory.privacy.receive("rectification", subject="Zelda Quist").id)
    assert "Reason: No passport" in letter(memory, request)
    memory.retention.set_policy({"tombstones": {"max_age": "1 year"}}, confirm=True)
    clock.advance(days=370)
    memory.retention.sweep()
    assert "Zelda" not in bytescan.readable(memory) and not memory.privacy.request(request).erased


def test_who_may_read_is_who_can(memory):
    memory.grant("writer", subject="C-1", actions=("write",))
    memory.assign_role("lawyer", "counsel")
    answered(memory, "objection", purpose="Marketing")
    memory.retention.hold(subject="C-1", scope="chart", reason="A claim")
    can = [each for each in ("nurse", "bot", "writer", "lawyer") if seen(memory, each)]
    package = memory.privacy.package(memory.privacy.receive("access", subject="C-1").id).package
    assert [each.principal for each in memory.privacy.readers("C-1")] == can == ["nurse", "lawyer"]
    assert [each.recipient for each in package.permissions] == can
    assert {each.recipient: each.purpose for each in package.disclosures}["lawyer"] == "Legal advice"


def test_disclosures_have_a_period_and_a_total(memory, clock):
    for _ in range(3):
        seen(memory, "bot")
        clock.advance(days=1)
    page = memory.privacy.disclosures_page("C-1", until="2026-03-03", limit=1)
    assert (page.total, len(page.items)) == (2, 1)
    assert len(memory.privacy.disclosures("C-1", since="2026-03-03", until="2026-03-03")) == 1
