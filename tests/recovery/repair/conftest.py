import pytest

from attestmem import ALL


@pytest.fixture
def used(open_memory):
    """A store in which Ann has two records, Bo's was erased, and a reader was revoked."""
    memory = open_memory()
    memory.remember("Allergic to latex", subject="Ann", ref="allergy")
    memory.remember("Takes warfarin daily", subject="Ann")
    memory.remember("Owes 240 EUR", subject="Bo", ref="debt")
    memory.revoke(memory.grant("temp", subject=ALL).id)
    memory.erase(subject="Bo")
    return memory
