from contextlib import ExitStack
from datetime import timedelta

import pytest

from attestmem import Denied, InvalidInput, Memory, NotFound
from attestmem.cli.store import _through_socket
from attestmem.service.identification import identifier
from attestmem.service.server import Service
from support.commands import run
from support.servers.serving import http_client
from support.standin import StandInModels


@pytest.fixture
def store_settings(any_database):
    return any_database


def test_a_token_is_in_no_file_and_lasts_until_it_expires(open_memory, clock, folder):
    memory = open_memory(clock=clock)
    issued, whose = memory.tokens.create("bot", label="Help desk"), identifier(memory)
    assert (whose(issued.token), whose(issued.token[:-1]), whose(issued.id)) == ("bot", None, None)
    assert [each.model_dump() for each in memory.tokens.list()] == [issued.model_dump(exclude={"token"})]
    assert issued.token not in repr(issued)
    for path in filter(lambda each: each.is_file(), folder.rglob("*")):
        assert issued.token[4:].encode() not in path.read_bytes() and b"Help desk" not in path.read_bytes()
    clock.now = issued.expires_at - timedelta(seconds=1)
    assert whose(issued.token) == "bot"
    clock.now = issued.expires_at
    assert (whose(issued.token), memory.tokens.list()) == (None, [])


def test_a_revocation_holds_at_once_and_after_a_replay(memory, open_memory, store_settings):
    by_id, by_secret, kept = (memory.tokens.create(name) for name in ("bot", "bot", "owner"))
    whose = identifier(open_memory() if store_settings else memory)
    assert whose(by_id.token) == whose(by_secret.token) == "bot"
    for name in (by_id.id, by_id.id, by_secret.token):
        memory.tokens.revoke(name)
    for _ in range(2):
        assert [whose(each.token) for each in (by_id, by_secret, kept)] == [None, None, "owner"]
        memory.rebuild()
    assert ([each.id for each in memory.tokens.list("owner")], memory.tokens.list("bot")) == ([kept.id], [])
    for unknown in ("absent", "amt_absent", "\0"):
        with pytest.raises(NotFound):
            memory.tokens.revoke(unknown)


def test_a_relayed_token_does_not_act_as_the_connection(folder):
    """The socket in a store's folder sends the owner's credential with every request."""
    with ExitStack() as held:
        memory = held.enter_context(Memory.open(folder, models=StandInModels()))
        record, issued = memory.remember("The dose is 5 mg", subject="ada"), memory.tokens.create("bot")
        held.enter_context(Service(memory, listen=False))
        owner = held.enter_context(_through_socket(folder, held))
        with pytest.raises(NotFound):
            owner._with_token("owner", issued.token).get(record.id)
        memory.tokens.revoke(issued.id)
        for token in (issued.token, "local"):
            with pytest.raises(Denied, match="relayed token is not in force"):
                owner._with_token("bot", token).get(record.id)


def test_only_an_owner_may_relay_a_token(store, url, token):
    with http_client(url, store.tokens.create("gateway").token) as http:
        assert http.get("/v1/whoami", headers={"attestmem-relayed-token": token}).status_code == 403


def test_only_owners_manage_tokens_and_a_role_cannot_become_the_owner(store):
    issued = store.tokens.create("bot")
    bot = store.acting_as("bot").tokens
    for call in (
        lambda: bot.create("bot"),
        lambda: bot.revoke(issued.id),
        bot.list,
        lambda: bot.identify("x"),
    ):
        with pytest.raises(Denied):
            call()
    store.assign_role("deputy", "owner")
    assert store.acting_as("deputy").tokens.create("bot").principal == "bot"
    with pytest.raises(Denied):
        store.acting_as("deputy").tokens.create("owner")


@pytest.mark.parametrize(
    "terms",
    [
        {"days": 0},
        {"expires_at": "2001-01-01"},
        {"expires_at": "9999-01-01"},
        {"days": 1, "expires_at": "2030-01-01"},
    ],
)
def test_a_token_needs_a_sound_expiry(store, terms):
    with pytest.raises(InvalidInput):
        store.tokens.create("bot", **terms)


def test_a_gateway_can_ask_the_server_whose_token_it_is(store, url, token):
    with Memory.connect(url, token=token) as remote:
        whose = identifier(remote)
        assert (whose(store.tokens.create("bot").token), whose("amt_wrong"), whose("")) == ("bot", None, None)


def test_the_command_prints_the_token_alone_and_creates_the_store(folder):
    created = run("token", "create", "bot", "--store", folder)
    (listed,) = run("token", "list", "--store", folder, "--json").json()
    with Memory.open(folder) as memory:
        assert identifier(memory)(created.out.removesuffix("\n")) == listed["principal"] == "bot"
    assert run("token", "revoke", listed["id"], "--store", folder).code == 0
    assert run("token", "list", "--store", folder).out == "No token is in force.\n"
