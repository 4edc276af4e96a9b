import pytest

from attestmem import ALL

POLICY = {
    "scopes": {
        "account": {"keep": {"for": "6 years", "from": "event:closed"}},
        "chart": {"keep": {"for": "10 years", "from": "last_record"}},
        "chat": {"max_age": "30 days"},
    }
}


@pytest.fixture
def store_settings(any_database):
    return any_database


@pytest.fixture
def memory(open_memory, clock):
    """On 2 March 2026. Whatever a test did, its tables must be what a replay of its log gives."""
    memory = open_memory(clock=clock)
    memory.retention.set_policy(POLICY)
    yield memory
    memory.verify()


@pytest.fixture
def bot(memory):
    memory.grant("bot", subject=ALL, actions=("read", "write"), purpose="Care")
    return memory.acting_as("bot")


@pytest.fixture
def texts():
    return lambda reader: {each.text for each in reader.records()}


@pytest.fixture
def fulfilled(memory):
    def fulfilled(kind, subject, **terms):
        return memory.privacy.fulfil(memory.privacy.receive(kind, subject=subject, **terms).id)

    return fulfilled


@pytest.fixture
def attestmem(tmp_path):
    from support.commands import run

    return lambda *arguments: run(*arguments, "--store", tmp_path / "commands")
