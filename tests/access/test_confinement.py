"""A confined call has its principal's grants for some subjects alone, however it was confined."""

from contextlib import ExitStack, suppress
from operator import attrgetter

import pytest

from attestmem import ALL, AttestmemError, Denied, InvalidInput, NotFound
from attestmem.adapters.mcp import MemoryServer
from attestmem.api.operation import OPERATIONS
from support import mcp_clients
from support.samples import MARK, PRINCIPAL, SAMPLES, scene
from support.servers.serving import connected, http_client, served

DOSE = "What is the insulin dose?"


@pytest.fixture
def bot(memory):
    memory.grant("bot", subject=ALL, actions=("read", "write"))
    memory.assign_role("bot", "privacy_officer")
    memory.remember("The postal address is Mill Lane 4", subject="ada")
    memory.remember("The insulin dose is 12 units", subject="ben")
    memory.remember("The refund period is 30 days", subject="policy")
    return memory.acting_as("bot")


@pytest.fixture(params=["embedded", "owner", "blocking", "async", "delegated"])
def confine(request, memory, bot):
    with ExitStack() as held:
        if request.param in ("embedded", "owner"):
            yield (bot if request.param == "embedded" else memory).confined_to
            return
        url, token = held.enter_context(served(memory)), memory.tokens.create("bot").token
        remote = held.enter_context(connected(request.param.replace("delegated", "blocking"), url, token))

        def delegated(subjects, **more):
            issued = remote.tokens.delegate(subjects=subjects, minutes=5, **more)
            return held.enter_context(connected("blocking", url, issued.token))

        yield delegated if request.param == "delegated" else remote.confined_to


def subjects_seen(caller):
    return [record.subject for record in caller.records()]


def test_all_else_looks_absent_and_the_auditor_sees_why(memory, confine):
    chat, (theirs,) = confine(["ada", "policy"]), memory.records("ben")
    assert subjects_seen(chat) == ["ada", "policy"]
    for subject in ("ben", None, ["ada", "ben"]):
        result = chat.recall(DOSE, subject=subject)
        entry = memory.audit.recall(result.receipt)
        assert (result.outcome, entry.cause, len(entry.confined_to)) == ("no_match", "not_permitted", 2)
    assert "confined to subject" in memory.audit.explain(result.receipt).text
    assert chat.brief("ben").text == ""
    with pytest.raises(NotFound):
        chat.correct(theirs.id, "The insulin dose is 99 units")


def test_it_writes_only_to_its_own_subjects_known_or_new(confine):
    chat = confine(["ada", "cy"], shared=["policy"])
    for opinion in (chat.support, chat.challenge, chat.reverify):
        with pytest.raises(Denied):
            opinion(next(iter(chat.records("policy"))).id)
    for subject in ("ben", "policy", "nobody"):
        with pytest.raises(Denied, match="needs a grant"):
            chat.remember("A note", subject=subject)
    chat.delete_facts([{"subject": "cy", "key": "size"}])
    chat.people.register("cy", names=["Cy Moreau"])
    with pytest.raises(Denied):
        chat.people.register("dan", names=["Dan Holt"])
    chat.remember("A note", subject="cy")
    assert set(subjects_seen(chat)) == {"ada", "policy", "cy"}


def test_it_can_only_narrow_and_has_no_role(memory, confine):
    chat = confine(["ada"], shared=["policy"])
    assert subjects_seen(chat.confined_to(["ada", "ben"])) == ["ada"]
    assert subjects_seen(chat.confined_to("ben")) == []
    assert subjects_seen(chat.acting_for(user="someone")) == ["ada", "policy"]
    for call in (
        lambda: chat.confined_to(["policy"]).remember("A note", subject="policy"),
        lambda: chat.erase(subject="ada"),
        lambda: chat.tokens.create("bot"),
        lambda: chat.privacy.notices(),
        lambda: subjects_seen(chat.acting_as("bot")),
    ):
        with pytest.raises(Denied):
            call()


def test_another_conversation_s_receipt_looks_absent(memory, bot, confine):
    ours, theirs = confine(["ada"]), confine(["ben"])
    for caller in (theirs, bot):
        with pytest.raises(NotFound):
            ours.check_citations(caller.recall(DOSE).receipt, [])
    theirs.override(theirs.recall(DOSE).receipt)


def test_it_opens_nothing_that_the_grants_or_a_restriction_close(memory, bot):
    memory.grant("clerk", subject=ALL, scope="billing")
    assert subjects_seen(memory.acting_as("clerk").confined_to(["ada"])) == []
    memory.privacy.fulfil(memory.privacy.receive("restriction", subject="ada").id)
    assert subjects_seen(bot.confined_to(["ada"])) == subjects_seen(memory.confined_to(["ada"])) == []


def test_a_new_subject_s_first_batch_is_answered_like_any_other(bot):
    for subject in ("ada", "cy"):
        rows = [
            {"text": f"The size is {size}", "subject": subject, "key": "size", "occurred_at": day}
            for size, day in ((38, "2024-01-01"), (39, "2025-01-01"))
        ]
        older, newer = bot.confined_to([subject]).remember_many(rows)
        assert older.superseded_by == newer.id


def test_no_operation_gives_a_confined_caller_anything_of_another_subject(memory, tmp_path):
    memory.privacy.add_consumer(PRINCIPAL)
    staged, chat = scene(memory, tmp_path), memory.acting_as(PRINCIPAL).confined_to(["someone else"])
    memory.assign_role(PRINCIPAL, "owner")
    memory.correct(staged.record.id, f"{MARK} dose is 6 mg")  # So that a notice waits.
    for name, declared in OPERATIONS.items():
        call = attrgetter(".".join([*name.split(".")[:-1], declared.method.__name__]))(chat)
        if not declared.roles and SAMPLES[name]:
            arguments = SAMPLES[name](staged)
            with suppress(AttestmemError):
                assert MARK not in repr(call(**arguments)).replace(PRINCIPAL, ""), name
    assert len(list(memory.records())) == 1


@pytest.mark.parametrize("subjects", [[], None, [""], [None], {"ada": 1}, [str(n) for n in range(101)]])
def test_subjects_that_cannot_be_meant_are_refused(memory, subjects):
    for call in (memory.confined_to, lambda given: memory.tokens.delegate(subjects=given, minutes=1)):
        with pytest.raises(InvalidInput, match="subjects"):
            call(subjects)


def test_a_header_that_is_lost_or_spoilt_never_leaves_a_call_unconfined(memory, bot):
    with served(memory) as url, http_client(url, memory.tokens.create("bot").token) as http:
        assert http.post("/v1/records?confined").status_code == 422
        for stated in ("", "ada", "{}", '{"subjects": ["ada"]}, {"subjects": ["ben"]}'):
            assert http.post("/v1/records", headers={"attestmem-confined-to": stated}).status_code == 422
        page = http.post("/v1/records", headers={"attestmem-confined-to": '{"subjects": ["ada"]}'}).json()
    assert [each["subject"] for each in page["records"]] == ["ada"]


def test_where_only_one_subject_may_be_written_a_tool_needs_none(memory, bot):
    memory.grant("desk", subject="ada", actions=("write",))
    memory.grant("desk", subject=ALL)
    for chat, implied in (
        (bot.confined_to(["ada"], shared=["policy"]), "ada"),
        (memory.acting_as("desk").confined_to(["ada", "policy"]), "ada"),
        (bot.confined_to(["ada", "policy"]), None),
        (bot, None),
    ):
        with mcp_clients.connected(MemoryServer(chat)) as tools:
            assert ("subject" in tools.tools()["remember"].input_schema["required"]) == (implied is None)
            written, brief = tools("remember", text="A note"), tools("brief")
        if implied:
            assert written.structured_content["subject"] == implied
            assert "Mill Lane" in brief.structured_content["text"]
        else:
            assert written.content[0].text.startswith("InvalidInput: subject ")
