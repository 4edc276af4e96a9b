import support.no_tracking  # noqa: F401

# isort: split

import random

from langgraph.store.base import PutOp
from langgraph.store.sqlite import SqliteStore

from attestmem.adapters.langgraph import AttestmemStore

NOTES = ("alice", "notes")
NUMBERS = [0, 1, 2, -3, 2.0, 2.5, 10, True, False]
TEXTS = ["", "gold", "Gold", "2", "10", "2.5 kg", "2024-03-01", "2024-02-29T10:00", "Zoë", "中", "[", "{"]
LISTS = [[], ["a", "b"], ["b", "a"], [3]]


def random_value(rng, depth=0):
    def one():
        nested = depth < 2 and rng.random() < 0.4
        return random_value(rng, depth + 1) if nested else rng.choice([*NUMBERS, *TEXTS, *LISTS, None])

    return {name: one() for name in rng.sample(["a", "b-c", "d"], rng.randint(1, 3))}


def random_condition(rng):
    def operand(name):
        return rng.choice([*NUMBERS, *TEXTS[:-2], *([None] if name in ("$eq", "$ne") else TEXTS[-2:])])

    if rng.random() < 0.3:
        return rng.choice([operand("$eq"), rng.choice(LISTS)])
    names = rng.sample(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"], rng.choice([1, 1, 2]))
    return {name: operand(name) for name in names}


def test_filters_agree_with_langgraph_s_sqlite_store(memory):
    rng, ours, matched = random.Random(17), AttestmemStore(memory), 0
    puts = [PutOp(NOTES, str(number), random_value(rng), index=False) for number in range(40)]
    with SqliteStore.from_conn_string(":memory:") as theirs:
        for store in (ours, theirs):
            store.batch(puts)
        for _ in range(250):
            paths = rng.sample(["a", "b-c", "d", "a.d", "d.a.b-c", "absent"], rng.choice([1, 1, 2]))
            wanted = {path: random_condition(rng) for path in paths}
            mine, other = (
                {item.key for item in each.search(NOTES, filter=wanted, limit=99)} for each in (ours, theirs)
            )
            assert mine == other, wanted
            matched += bool(mine)
    assert matched > 50


def test_whole_numbers_are_compared_exactly(memory):
    store = AttestmemStore(memory)
    store.put(NOTES, "k", {"id": 2**53 + 1})
    assert len(store.search(NOTES, filter={"id": {"$gt": 2**53}})) == 1
    assert store.search(NOTES, filter={"id": 2**53}) == []
