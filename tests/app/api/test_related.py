import pytest

from attestmem import InvalidInput
from support import bytescan
from support.standin import StandInModels
from support.worlds import CALLER, FACTS, SUBJECTS, two_worlds


def texts(found):
    return [each.record.text for each in found]


def test_the_nearest_current_records_come_first_and_the_read_is_logged(memory):
    memory.grant("agent", subject="ada")
    for text, key in (("Lives in Berlin", "home"), ("Lives in Munich", "home"), ("Walks a beagle", None)):
        memory.remember(text, subject="ada", key=key, source=key)
    memory.remember("Lives in Berlin", subject="ben")
    agent = memory.acting_as("agent")
    assert texts(agent.related("lives in Berlin")) == ["Lives in Munich", "Walks a beagle"]
    assert texts(agent.related("beagle", subject="ada", limit=1)) == ["Walks a beagle"]
    assert texts(agent.related("beagle", source="home")) == ["Lives in Munich"]
    assert agent.related("Berlin", subject="ben") == []
    reads = list(memory.audit.reads(operation="related"))
    assert (len(reads), {each.cause for each in reads}) == (4, {None, "not_permitted"})
    assert len(memory.privacy.disclosures("ada")) == 3
    with pytest.raises(InvalidInput, match="limit"):
        agent.related("Berlin", limit=0)


def test_hidden_records_shape_neither_what_is_related_nor_a_put_or_a_delete(tmp_path):
    def told(world):
        caller = world.memory.acting_as(CALLER)
        place = {"subject": "ada", "scope": "care", "key": "weight"}
        caller.set_facts([{"text": "The body weight is 62 kg", **place}])
        # To the millisecond: on a clock that stands still, the log adds a microsecond for each event.
        asked = [
            [
                (each.record.text, each.record.metadata.get("first_written", "")[:23], each.similarity)
                for each in caller.related(text, subject=subject)
            ]
            for subject in (None, *SUBJECTS)
            for text in ("safe combination", "body weight", *(fact[1] for fact in FACTS.values()))
        ]
        return (
            asked,
            caller.delete_facts([place]),
            [each.text for each in caller.fact(subject="ada", key="weight")],
        )

    with two_worlds(tmp_path, 1, StandInModels(), size=10) as worlds:
        bare, crowded = map(told, worlds)
    assert bare == crowded
    assert any(bare[0]) and not all(bare[0])


def test_a_writer_s_delete_leaves_nothing_on_disk_even_after_a_search(memory, folder):
    text, place = "Keeps a zebrafinch", {"subject": "ada", "key": "pet"}
    memory.grant("agent", subject="ada", actions=("read", "write"))
    agent = memory.acting_as("agent")
    agent.set_facts([{"text": text, **place}])
    assert texts(agent.related("a zebrafinch?")) == [text]
    traces = bytescan.traces(memory, folder, "nobody", [text])
    assert bytescan.found(folder, traces.keys)
    agent.delete_facts([place])
    assert not bytescan.found(folder, traces.all() - set(bytescan.spellings("nobody")))
    assert "zebrafinch" not in bytescan.readable(memory)
