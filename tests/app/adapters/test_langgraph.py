import support.no_tracking  # noqa: F401

# isort: split

import asyncio
import random
import uuid
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from attestmem import ALL, Denied, ErasureHeld, InvalidInput, Memory, NotFound, ServiceUnavailable
from attestmem.adapters.langgraph import AttestmemStore
from support.servers.serving import served
from support.standin import StandInModels

NOTES = ("alice", "notes")
LABELS = ["alice", "bob", "notes", "a%2Eb", "Zoë"]
KEYS = ["k", "notes", "notes.k", "a.b", "", " ", "x" * 300, "鍵"]
FILTERS = [
    None,
    {"kind": "food"},
    {"kind": None},
    {"n": {"$ne": 2}},
    {"n": {"$gt": 1, "$lte": 3}},
    {"n": {"$gte": 2}, "kind": {"$eq": "pet"}},
    {"n": {"$lt": 2}},
    {"tags": ["a", "b"]},
    {"where": {"city": "Lyon"}},
]


@pytest.fixture
def store(memory):
    return AttestmemStore(memory, subject_at=0)


def random_op(rng, shortest, written):
    def labels(least, choices=LABELS):
        return tuple(rng.choices(choices, k=rng.randint(least, 3)))

    address = rng.choice(written) if written and rng.random() < 0.6 else (labels(shortest), rng.choice(KEYS))
    kind = rng.choices(["put", "delete", "get", "search", "list"], [5, 1, 3, 3, 2])[0]
    if kind == "put":
        written.append(address)
        extras = {"kind": rng.choice(["food", "pet"]), "tags": ["a", rng.choice("bc")], "text": ""}
        extras |= {"where": {"city": rng.choice(["Lyon", "Oslo"]), "floor": None}, "big": 2**70, "x": 0.1}
        value = {"n": rng.randrange(5), **dict(rng.sample(list(extras.items()), rng.randrange(5)))}
        return PutOp(*address, value, index=rng.choice([None, False, ["kind"], ["$"]]))
    if kind == "search":
        return SearchOp(address[0][: rng.randrange(3)], rng.choice(FILTERS), limit=1000)
    if kind == "list":
        sides = rng.sample(["prefix", "suffix"], rng.randrange(3))
        conditions = tuple(MatchCondition(side, labels(1, [*LABELS, "*", "*"])[:2]) for side in sides)
        return ListNamespacesOp(conditions, rng.choice([None, 1, 2]), rng.choice([2, 100]), rng.randrange(2))
    return GetOp(*address) if kind == "get" else PutOp(*address, None)


def plain(result):
    """Without times, and without the order of a search, which LangGraph leaves to each store."""
    if isinstance(result, list):
        return result if result and isinstance(result[0], tuple) else sorted(map(plain, result))
    return result and (result.namespace, result.key, result.value)


def in_reference(reference, ops):
    results = []
    for op in ops:
        # InMemoryStore lists any namespace that was ever read or emptied; the database stores do not.
        for namespace in [name for name, held in reference._data.items() if not held]:
            del reference._data[namespace]
        results += [None] if isinstance(op, PutOp) else reference.batch([op])
    reference.batch([op for op in ops if isinstance(op, PutOp)])
    return results


def compare_with_reference(store, seed, shortest=1, batches=45):
    rng, reference, written, answered = random.Random(seed), InMemoryStore(), [], set()
    for _ in range(batches):
        ops = [random_op(rng, shortest, written) for _ in range(rng.choice([1, 1, 2, 6]))]
        ours = asyncio.run(store.abatch(iter(ops))) if rng.random() < 0.3 else store.batch(iter(ops))
        assert list(map(plain, ours)) == list(map(plain, in_reference(reference, ops))), ops
        answered.update(type(op) for op, result in zip(ops, ours, strict=True) if result)
    assert answered == {GetOp, SearchOp, ListNamespacesOp}
    for wanted in FILTERS[:4]:
        pages = [store.search((), filter=wanted, limit=7, offset=at) for at in range(0, len(written), 7)]
        theirs = [reference.search((), filter=wanted, limit=7, offset=at) for at in range(0, len(written), 7)]
        assert list(map(len, pages)) == list(map(len, theirs))
        assert plain([item for page in pages for item in page]) == plain([i for page in theirs for i in page])


@pytest.mark.parametrize(("seed", "layout"), [(1, {}), (2, {"subject_at": 1, "scope_at": 0})])
def test_every_operation_agrees_with_the_in_memory_store(memory, seed, layout):
    compare_with_reference(
        AttestmemStore(memory, **{"subject_at": 0, **layout}), seed, shortest=2 if layout else 1
    )


def test_it_agrees_over_http_under_a_token(memory):
    memory.grant("agent", subject=ALL, actions=("read", "write"))
    memory.assign_role("agent", "privacy_officer")
    with served(memory) as url, Memory.connect(url, token=memory.tokens.create("agent").token) as remote:
        compare_with_reference(AttestmemStore(remote, subject_at=0), seed=3, batches=30)


def test_a_query_gives_scored_evidence_or_nothing(store):
    store.put(NOTES, "1", {"text": "Her favourite food is ramen"})
    store.put(NOTES, "2", {"text": "She walks a beagle"})
    (item,) = store.search(NOTES, query="favourite food")
    assert (item.key, item.value) == ("1", {"text": "Her favourite food is ramen"})
    assert 0.5 < item.score <= 1
    assert store.search(NOTES, query="blood group") == []
    assert store.search(("bob",), query="favourite food") == []


def test_a_query_keeps_to_its_namespace_filter_and_page(store):
    store.batch([PutOp(("alice", "other"), str(n), {"text": "favourite food ramen"}) for n in range(8)])
    store.batch([PutOp(NOTES, str(n), {"text": "favourite food ramen", "n": n}, ["text"]) for n in range(4)])
    wanted = {"n": {"$gte": 1}}
    pages = [store.search(NOTES, query="favourite food", filter=wanted, limit=2, offset=at) for at in (0, 2)]
    assert [len(page) for page in pages] == [2, 1]
    assert sorted(item.value["n"] for page in pages for item in page) == [1, 2, 3]


def test_only_indexed_fields_are_searched(memory):
    store = AttestmemStore(memory, fields=["title"])
    store.put(NOTES, "1", {"title": "garden shed", "body": "spare key"})
    store.put(NOTES, "2", {"title": "garden shed", "body": "spare key"}, index=["body"])
    store.put(NOTES, "3", {"title": "garden shed"}, index=False)
    assert [item.key for item in store.search(NOTES, query="garden shed")] == ["1"]
    assert [item.key for item in store.search(NOTES, query="spare key")] == ["2"]
    assert store.search(NOTES, query="not indexed") == []
    assert len(store.search(NOTES)) == 3


def test_an_outage_raises_and_is_never_an_empty_list(store, monkeypatch):
    store.put(NOTES, "1", {"text": "Her favourite food is ramen"})
    monkeypatch.setattr(StandInModels, "embed", lambda *_: 1 / 0)
    with pytest.raises(ServiceUnavailable):
        store.search(NOTES, query="favourite food")


def test_a_delete_erases_every_value_and_frees_the_key(memory, store):
    for food in ("ramen", "tacos"):
        store.put(NOTES, "food", {"text": f"Her favourite food is {food}"})
    store.put(NOTES, "pet", {"text": "She walks a beagle"})
    values = memory.history(next(memory.records()).id)
    assert len(values) == 2
    store.delete(NOTES, "food")
    assert store.get(NOTES, "food") is None
    for value in values:
        with pytest.raises(NotFound):
            memory.get(value.id)
    store.put(NOTES, "food", {"text": "Her favourite food is ramen"})
    assert [each.text for each in memory.history(list(memory.records())[-1].id)] == [values[0].text]
    assert {item.key for item in store.search(NOTES)} == {"food", "pet"}
    store.batch([PutOp(NOTES, "food", None), PutOp(NOTES, "food", {"text": "Soup"})])
    assert [each.text for each in memory.history(list(memory.records())[-1].id)] == ["Soup"]


def agent_s(memory):
    memory.grant("agent", subject="alice", actions=("read", "write"))
    return AttestmemStore(memory.acting_as("agent"))


def test_a_delete_needs_a_grant_to_write_or_the_officer_s_role_whatever_is_stored(memory, store):
    store.put(NOTES, "food", {"text": "ramen"})
    memory.grant("reader", subject="alice")
    for key in ("food", "absent"):
        with pytest.raises(Denied, match="privacy officer"):
            AttestmemStore(memory.acting_as("reader")).delete(NOTES, key)
    memory.assign_role("officer", "privacy_officer")
    AttestmemStore(memory.acting_as("officer")).delete(NOTES, "food")
    assert store.get(NOTES, "food") is None


def test_an_agent_s_delete_erases_only_what_it_wrote(memory, store):
    agent = agent_s(memory)
    store.put(NOTES, "food", {"text": "ramen"})
    agent.put(NOTES, "food", {"text": "tacos"})
    memory.remember("Eats out", subject="alice", derived_from=[next(memory.records()).id])
    for _ in range(2):
        agent.delete(NOTES, "food")
    assert [each.text for each in memory.records()] == ["ramen", "Eats out"]
    assert [each.ground for each in memory.retention.erasures()] == ["writer"]


@pytest.mark.parametrize("by_hold", [True, False])
def test_what_must_be_kept_is_hidden_by_an_agent_s_delete_and_erased_later(open_memory, clock, by_hold):
    memory = open_memory(clock=clock)
    agent = agent_s(memory)
    agent.put(NOTES, "food", {"text": "ramen"})
    if not by_hold:
        memory.retention.set_policy({"content": {"min_keep": "30 days"}})
    hold = memory.retention.hold(subject="alice", reason="A claim") if by_hold else None
    assert agent.delete(NOTES, "food") is None
    memory.retention.release(memory.retention.hold(subject="bob", reason="Another claim").id)
    memory.retention.sweep()
    assert (agent.search(NOTES), [each.text for each in memory.records()]) == ([], ["ramen"])
    clock.advance(days=31)
    memory.retention.release(hold.id) if hold else memory.retention.sweep()
    assert list(memory.records()) == []


def test_the_deletes_of_a_batch_are_one_erasure(memory, store):
    for each in (store, agent_s(memory)):
        before = len(memory.retention.erasures())
        each.batch([PutOp(NOTES, str(n), {"n": n}) for n in range(20)])
        each.batch([PutOp(NOTES, str(n), None) for n in range(1_000)])
        assert (len(memory.retention.erasures()) - before, store.search(NOTES)) == (1, [])


def test_an_item_keeps_the_time_of_its_first_put_until_it_is_deleted(open_memory, clock):
    store, times = AttestmemStore(open_memory(clock=clock)), []
    for value in ({"n": 1}, {"n": 2}, {"n": 3}, None, {"n": 4}):
        clock.advance(days=1)
        store.put(NOTES, "k", value)
        times += [(item.created_at, item.updated_at) for item in store.search(NOTES)]
    created, updated = zip(*times, strict=True)
    assert created == (*[updated[0]] * 3, updated[3])
    assert len(set(updated)) == 4


def test_a_hold_keeps_a_deleted_item_from_agents_until_it_is_released(memory, store):
    store.put(NOTES, "food", {"text": "ramen"})
    memory.grant("agent", subject="alice")
    hold = memory.retention.hold(subject="alice", reason="A claim")
    with pytest.raises(ErasureHeld):
        store.delete(NOTES, "food")
    assert AttestmemStore(memory.acting_as("agent")).get(NOTES, "food") is None
    memory.retention.release(hold.id)
    assert store.get(NOTES, "food") is None


def test_grants_and_the_erasure_of_a_subject_follow_the_namespace(memory):
    layout = {"subject_at": 1, "scope_at": 0}
    everything = [("billing", "alice"), ("billing", "bob"), ("clinical", "alice")]
    store = AttestmemStore(memory, **layout)
    store.batch([PutOp(namespace, "k", {"text": "A note"}) for namespace in everything])
    memory.grant("agent", subject="alice", scope="billing", actions=("read", "write"))
    agent = AttestmemStore(memory.acting_as("agent"), **layout)
    assert agent.list_namespaces() == everything[:1]
    assert agent.get(everything[2], "k") is None
    with pytest.raises(Denied):
        agent.put(everything[1], "k", {"text": "Mine"})
    agent.put(everything[0], "k", {"text": "Mine"})
    assert store.get(everything[0], "k").value == {"text": "Mine"}
    assert memory.erase(subject="alice").records_erased == 3
    assert store.list_namespaces() == [("billing", "bob")]


def test_other_records_are_neither_listed_nor_deleted(memory, store):
    record = memory.remember("Allergic to penicillin", subject="alice", key="allergy")
    store.put(("alice",), "allergy", {"text": "None known"})
    store.delete(("alice",), "allergy")
    assert (store.search(()), list(memory.records())) == ([], [record])


def test_a_corrected_item_no_longer_gives_what_was_wrong(memory, store):
    store.put(NOTES, "1", {"content": "Lives in Lyon"})
    store.put(NOTES, "2", {"city": "Lyon", "floor": 2})
    for record in list(memory.records()):
        memory.correct(record.id, "Lives in Oslo")
    assert [item.value for item in store.search(NOTES)] == [
        {"content": "Lives in Oslo"},
        {"text": "Lives in Oslo"},
    ]


def test_a_bad_operation_is_refused_before_its_batch_changes_anything(memory):
    store = AttestmemStore(memory, scope_at=1)
    store.put(NOTES, "kept", {"n": "many"})
    circular = {}
    circular["self"] = circular
    for bad, cause in [
        (PutOp(NOTES, "k", {"when": object()}), "JSON cannot hold"),
        (PutOp(NOTES, "k", circular), "nested deeper"),
        (PutOp(NOTES, "k", {"text": "x" * 70_000}), "larger than the limit"),
        (PutOp(NOTES, "k", ["a"]), "must be a mapping"),
        (PutOp(NOTES, "k", {}, ttl=5), "retention policy"),
        (PutOp(("alice",), "k", {}), "at least 2 labels"),
        (PutOp("alice", "k", {}), "tuple of strings"),
        (SearchOp(("nobody",), {"n": {"$in": [1]}}), "operators are"),
        (SearchOp(NOTES, {"n": {"$gt": None}}), "with a number"),
        (SearchOp(NOTES, offset=-1), "negative"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            store.batch([PutOp(NOTES, "kept", None), PutOp(NOTES, "new", {}), bad])
    assert [item.key for item in store.search(())] == ["kept"]
    assert store.search(NOTES, filter={"n": {"$gt": 1}}) == []


class Turn(TypedDict, total=False):
    said: str
    reply: str


def listen(turn: Turn, runtime: Runtime):
    if not turn["said"].endswith("?"):
        runtime.store.put(
            NOTES, str(uuid.UUID(int=random.Random(turn["said"]).getrandbits(128))), {"text": turn["said"]}
        )
        return {"reply": "Noted."}
    found = runtime.store.search(NOTES, query=turn["said"], limit=1)
    return {"reply": found[0].value["text"] if found else "I do not know."}


async def listen_async(turn: Turn, runtime: Runtime):
    found = await runtime.store.asearch(NOTES, query=turn["said"], limit=1)
    return {"reply": found[0].value["text"] if found else "I do not know."}


def test_a_real_graph_remembers_across_runs_and_abstains(open_memory, real_models):
    store = AttestmemStore(open_memory(models=real_models))
    graph, twin = (
        StateGraph(Turn).add_node("listen", node).add_edge(START, "listen").compile(store=store)
        for node in (listen, listen_async)
    )
    for said in ("Alice is allergic to penicillin.", "Alice lives in Lyon."):
        graph.invoke({"said": said})
    for question, reply in [
        ("Where does Alice live?", "Alice lives in Lyon."),
        ("What is Alice allergic to?", "Alice is allergic to penicillin."),
        ("What is Alice's blood group?", "I do not know."),
    ]:
        assert graph.invoke({"said": question})["reply"] == reply
        assert asyncio.run(twin.ainvoke({"said": question}))["reply"] == reply
