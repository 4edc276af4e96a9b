import random

import pytest

from attestmem import ALL, Denied, NotFound, VersionConflict
from support import bytescan, commands
from support.worlds import FACTS


@pytest.fixture
def bot(memory):
    memory.grant("bot", subject=ALL, actions=("read", "write"))
    return memory.acting_as("bot")


def seen(reader):
    """All that a reader can learn, without ids, times and numbers of versions."""
    records = list(reader.records())
    told = [[each.text for each in reader.history(record.id)] for record in records]
    for _, question, _ in FACTS.values():
        result = reader.recall(question, subject="ada", leads=True)
        given = (*getattr(result, "evidence", ()), *getattr(result, "sides", ()), *result.leads)
        scores = [(each.record.text, each.answerability, each.trust) for each in given]
        told.append((result.outcome, getattr(result, "cause", None), result.confidence, scores))
    return told


@pytest.mark.parametrize("seed", range(3))
def test_what_is_in_quarantine_looks_as_if_it_was_never_written(open_memory, tmp_path, seed):
    worlds = []
    for robbed in (True, False):
        memory, rng, own, stolen = open_memory(tmp_path / str(robbed)), random.Random(seed), [], []
        for principal in ("bot", "thief"):
            memory.grant(principal, subject=ALL, actions=("read", "write"))
        bot, thief = memory.acting_as("bot"), memory.acting_as("thief")
        for _ in range(20):
            key = rng.choice(list(FACTS))
            text, by = FACTS[key][0].format(rng.choice(FACTS[key][2])), rng.choice([bot, thief])
            old = rng.choice(own) if own and rng.random() < 0.4 else None
            fields = rng.choice([{"key": key, "source": "chart"}, {"thread": "visit"}])
            if by is bot or robbed:
                made = by.correct(old.id, text) if old else by.remember(text, subject="ada", **fields)
                (own if by is bot else stolen).append(made)
        assert memory.quarantine(stolen) == len(stolen)
        worlds.append(seen(bot))
    assert worlds[0] == worlds[1]


def test_a_record_can_be_corrected_from_the_version_that_is_seen(memory, bot):
    record = bot.remember("The dose is 5 mg", subject="ada")
    memory.quarantine([memory.correct(record.id, "The dose is 50 mg")])
    with pytest.raises(VersionConflict, match="at version 1"):
        bot.correct(record.id, "The dose is 6 mg", expected_version=2)
    bot.correct(record.id, "The dose is 6 mg", expected_version=1)
    assert [each.version for each in bot.history(record.id)] == [1, 3]
    assert [each.version for each in memory.history(record.id)] == [1, 2, 3]


def test_a_first_version_in_quarantine_is_absent_from_the_past_too(memory, bot):
    first = bot.remember("The dose is 50 mg", subject="ada", key="dose")
    bot.correct(first.id, "The dose is 5 mg")
    memory.quarantine([first])
    assert bot.recall("What is the dose?", as_of=first.recorded_at).cause == "nothing_stored"
    assert bot.recall("What is the dose?").evidence[0].record.version == 2


def test_quarantine_is_for_officers_and_takes_all_or_nothing(memory, bot):
    record, erased = (bot.remember("The dose is 5 mg", subject=name) for name in ("ada", "eve"))
    with pytest.raises(Denied):
        bot.quarantine([record])
    for wrong in ({"id": record.id, "version": 2}, {"id": "f" * 32, "version": 1}):
        with pytest.raises(NotFound):
            memory.quarantine([record, wrong])
    assert memory.quarantined() == []
    memory.erase(subject="eve")
    assert [memory.quarantine([erased, record, record], reason="Incident 7") for _ in range(2)] == [1, 0]
    memory.rebuild()
    assert [(each.id, each.reason) for each in memory.quarantined()] == [(record.id, "Incident 7")]
    result = bot.recall("What is the dose?", subject="ada")
    assert (result.cause, memory.audit.recall(result.receipt).cause) == ("nothing_stored", "not_permitted")


def test_a_person_still_gets_and_can_erase_what_is_in_quarantine(memory, bot):
    memory.quarantine([bot.remember("The dose is 50 mg", subject="ada")], reason="Wrong for her")
    request = memory.privacy.receive("access", subject="ada")
    assert [each.text for each in memory.privacy.package(request.id).package.records] == ["The dose is 50 mg"]
    assert memory.erase(subject="ada").records_erased == 1
    assert "Wrong for her" not in bytescan.readable(memory)
    assert memory.quarantined() == []
    memory.verify()


def test_a_restore_does_not_let_a_version_out(memory, bot, folder, tmp_path, open_memory):
    record = bot.remember("The dose is 50 mg", subject="ada")
    memory.maintenance.backup(str(tmp_path / "backup"))
    memory.quarantine([record])
    memory.close()
    assert commands.run("restore", tmp_path / "backup", "--store", folder, "--yes").code == 0
    assert list(open_memory().records()) == []
