"""A delegated token ends with the one that made it, is traced to it, and keeps no erased person."""

from contextlib import ExitStack

import jwt
import pytest
from sqlalchemy import func, select

from attestmem import ALL, Denied, InvalidInput, NotFound, restore, verify_offline
from attestmem.console.web.admission import ANY_ROLE, standing_of
from attestmem.projections.tables.tokens import delegations
from attestmem.service.identification import sign_in_to
from support import bytescan, commands
from support.servers.tenants import created, hosting
from support.standin import StandInModels

DOSE = "What is the insulin dose?"


@pytest.fixture
def store_settings(any_database):
    return any_database


@pytest.fixture
def memory(open_memory, clock):
    memory = open_memory(clock=clock)
    memory.grant("bot", subject=ALL, actions=("read", "write"))
    memory.remember("The insulin dose is 12 units", subject="Ada-Quill")
    return memory


@pytest.fixture
def holder(memory):
    """What a server makes of a token: its caller, or None."""
    with ExitStack() as held:
        yield lambda issued: held.enter_context(sign_in_to(memory)(getattr(issued, "token", issued)))


def delegate(caller, *subjects, minutes=5, **more):
    return caller.tokens.delegate(subjects=subjects or ["Ada-Quill"], minutes=minutes, **more)


def rows(memory):
    with memory._store.reading() as reading:
        return reading.connection.scalar(select(func.count()).select_from(delegations))


def test_it_ends_with_any_token_that_it_comes_from(memory, holder):
    for ended in range(3):
        chain = [memory.tokens.create("bot")]
        for _ in range(2):
            chain.append(delegate(holder(chain[-1])))
        memory.tokens.revoke(chain[ended].token if ended == 1 else chain[ended].id)
        assert [holder(each) is not None for each in chain] == [place < ended for place in range(3)]
        assert memory.audit.exposure(token=chain[ended].id).tries_after_revocation


def test_it_cannot_outlast_or_widen_the_token_that_made_it(memory, holder, clock):
    first = delegate(memory.acting_as("bot"), "ben")
    second = delegate(holder(first), "ben", "Ada-Quill", minutes=60)
    assert (second.principal, second.expires_at) == ("bot", first.expires_at)
    assert holder(second).confinement().subjects == ("ben",)
    assert holder(second).recall(DOSE).outcome == "no_match"
    clock.advance(minutes=6)
    assert holder(first) is holder(second) is None


def test_one_from_a_provider_s_token_ends_with_it_and_is_traced_to_it(memory, holder, clock):
    claims = {"iss": "https://login.example.org", "jti": "j-1", "exp": int(clock.now.timestamp()) + 120}
    issued = delegate(memory._with_token("bot", jwt.encode(claims, None, "none")))
    assert issued.expires_at.timestamp() == claims["exp"]
    holder(issued).recall(DOSE)
    assert memory.audit.exposure(token="j-1").subjects == ("Ada-Quill",)


def test_a_changed_token_is_refused_and_a_gateway_is_not_told_its_principal(memory, holder):
    token = delegate(memory).token
    for spoilt in (token[:-9] + "A" * 9, token[:40], "amt_d.", "amt_d.a.b"):
        assert holder(spoilt) is None
    assert memory.tokens.identify(token) is None
    with pytest.raises(Denied):
        holder(token).acting_as("bot")
    with pytest.raises(Denied):
        standing_of(holder(token), ANY_ROLE)  # The console.


def test_its_limits_are_named(memory, holder):
    with pytest.raises(InvalidInput, match="too long together"):
        delegate(memory, *(f"{n:0256}" for n in range(100)))
    with pytest.raises(InvalidInput, match="minutes"):
        delegate(memory, minutes=24 * 60 + 1)
    assert rows(memory) == 0
    caller = memory
    for _ in range(8):
        caller = holder(delegate(caller))
    with pytest.raises(InvalidInput, match="at most 8 times"):
        delegate(caller)


def test_exposure_covers_what_was_delegated_even_once_that_has_expired(memory, holder, clock, tmp_path):
    stolen = memory.tokens.create("bot")
    used, unused = (delegate(holder(stolen), user="maria") for _ in range(2))
    chat = holder(used).acting_for(user="someone else")
    receipt, written = chat.recall(DOSE).receipt, chat.remember("A note", subject="Ada-Quill")
    clock.advance(minutes=6)
    delegate(holder(memory.tokens.create("bot")))
    for token in (stolen.id, stolen.token, used.id, used.token):
        exposure = memory.audit.exposure(token=token)
        assert (exposure.subjects, [each.id for each in exposure.written]) == (("Ada-Quill",), [written.id])
    assert memory.audit.exposure(token=unused.id).reads == 0
    (entry,) = memory.audit.reads(token=stolen.id)
    assert (entry.receipt, entry.token, entry.delegated_from) == (receipt, used.id, (stolen.id,))
    assert entry.user == "maria"
    memory.audit.report(tmp_path / "report")
    assert (
        verify_offline(tmp_path / "report", key=memory.maintenance.verifier_keys().current).kind == "bundle"
    )


def test_expired_ones_leave_no_row_and_a_replay_agrees(memory, clock):
    issued = [delegate(memory, f"visitor-{n}") for n in range(20)]
    assert (rows(memory), memory.tokens.list()) == (20, [])
    clock.advance(minutes=6)
    delegate(memory)
    memory.verify()
    memory.rebuild()
    assert rows(memory) == 1
    with pytest.raises(NotFound):
        memory.tokens.revoke(issued[0].id)
    assert "visitor-" not in bytescan.readable(memory)


@pytest.mark.parametrize("subject", ["Ada-Quill", "Newcomer-Vane"])
def test_its_subjects_go_with_their_erasure(memory, holder, folder, subject):
    issued = delegate(memory.acting_as("bot"), subject, user=subject)
    holder(issued).remember("The shoe size is 38", subject=subject)
    traces = bytescan.traces(memory, folder, subject, ["The shoe size is 38"])
    memory.erase(subject=subject)
    assert holder(issued).recall("What is the shoe size?").outcome == "no_match"
    with pytest.raises(Denied):
        holder(issued).remember("A late note", subject=subject)
    assert bytescan.found(folder, traces.all()) == set()
    assert subject not in bytescan.readable(memory)
    memory.remember("Someone who has the id now", subject=subject)
    assert (list(holder(issued).records()), holder(issued).confinement().subjects) == ([], ())


@pytest.mark.parametrize("subject", ["Ada-Quill", "Newcomer-Vane"])
def test_its_user_goes_with_the_customer_though_the_policy_stays(memory, holder, subject):
    memory.remember("The refund period is 30 days", subject="policy")
    chat = holder(delegate(memory.acting_as("bot"), subject, shared=["policy"], user="Maria-Login"))
    chat.override(chat.recall("What is the refund period?").receipt)
    chat.remember("A note", subject=subject)
    assert "Maria-Login" in bytescan.readable(memory)
    memory.erase(subject=subject)
    assert "Maria-Login" not in bytescan.readable(memory)


def test_its_length_does_not_tell_who_is_known(memory):
    assert len(delegate(memory, "Ada-Quill").token) == len(delegate(memory, "Eve-Quill").token)


def test_a_restore_brings_no_revoked_one_back(tmp_path, open_memory):
    store = tmp_path / "restored"
    assert commands.run("remember", "A note", "--subject", "ada", "--store", store).code == 0
    token = commands.run(
        "token", "delegate", "--subject", "ada", "--minutes", 5, "--store", store
    ).out.strip()
    with open_memory(store) as memory, sign_in_to(memory)(token) as caller:
        assert len(list(caller.records())) == 1
        memory.maintenance.backup(tmp_path / "backup")
        memory.tokens.revoke(token)
    restore(store, tmp_path / "backup", replace=True, models=StandInModels())
    with sign_in_to(open_memory(store))(token) as caller:
        assert caller is None


def test_a_server_of_tenants_takes_it_for_its_own_tenant(tmp_path):
    owners = [created(tmp_path, name) for name in ("north", "south")]
    with hosting(tmp_path) as server:
        for token, text in zip(owners, ("Of the north", "Of the south"), strict=True):
            with server.connect(token) as owner:
                owner.remember(text, subject="ada")
                issued = delegate(owner, "ada")
            with server.connect(issued.token) as chat:
                assert [each.text for each in chat.records()] == [text]
