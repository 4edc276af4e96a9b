import pytest

from attestmem import Denied

ADDRESS = {"subject": "ada", "key": "address"}


@pytest.fixture
def values(memory):
    given = [
        ("Mill Lane", "phone", "care"),
        ("Oak Road", "phone", "legal"),
        ("Elm Street", "registry", "care"),
    ]
    return [memory.remember(text, source=source, scope=scope, **ADDRESS) for text, source, scope in given]


def test_a_fact_is_each_source_s_newest_visible_value(memory, values):
    memory.grant("bot", subject="ada", scope="care")
    assert memory.fact(**ADDRESS) == values[1:]
    assert memory.fact(source="registry", **ADDRESS) == values[2:]
    assert memory.acting_as("bot").fact(**ADDRESS) == [values[0], values[2]]
    assert memory.acting_as("stranger").fact(**ADDRESS) == memory.fact(subject="nobody", key="address") == []


def test_erasing_a_fact_takes_every_value_of_its_source_whoever_may_see_it(memory, values):
    memory.assign_role("officer", "privacy_officer")
    with pytest.raises(Denied):
        memory.acting_as("bot").erase_fact(**ADDRESS)
    officer = memory.acting_as("officer")
    assert officer.erase_fact(source="phone", **ADDRESS).records_erased == 2
    assert list(memory.records()) == values[2:]
    assert officer.erase_fact(**ADDRESS).records_erased == 1
    assert officer.erase_fact(**ADDRESS) is None
