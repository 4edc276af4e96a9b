"""Hidden looks like absent: whatever the caller does, it cannot tell the bare world from the crowded one."""

import support.no_tracking  # noqa: F401

# isort: split

from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest

import pytest

from attestmem import Erased
from attestmem.access.lineage import Lineage
from attestmem.access.sight import Limits, Sight
from attestmem.adapters.langgraph import AttestmemStore
from attestmem.recall import corpus
from attestmem.recall.corpus import VisibleCorpus
from attestmem.recall.trust import Trust
from support import interfaces, probes
from support.probes import QUESTIONS, Transcript
from support.standin import StandInModels
from support.tracing import caught_telemetry
from support.worlds import CALLER, FACTS, HIDDEN, SUBJECTS, two_worlds

OUTCOMES = ("found", "no_match", "contested", "stale", "needs_clarification")
SEEN = (*OUTCOMES, "nothing_stored", "below_threshold", "no such record", "needs a grant", "used before")


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    """Tests share these. Whatever one of them writes, it writes in both."""
    with two_worlds(tmp_path_factory.mktemp("worlds"), 0, StandInModels()) as pair:
        yield pair


@pytest.fixture(scope="module")
def unswept(tmp_path_factory):
    """These are only read. No server sweeps them, so their expired records are still there."""
    with two_worlds(tmp_path_factory.mktemp("unswept"), 3, StandInModels(), size=20) as pair:
        yield pair


def transcripts(worlds, interface, play):
    told = []
    for world in worlds:
        with caught_telemetry() as caught, interface(world) as call:
            play(ask := Transcript(world, call))
        assert caught.spans
        # A server's sweep is no call of the caller's. A client's span and a server's end in either order.
        spans = (span for span in caught.spans if not span.name.startswith("attestmem.retention."))
        for span in sorted(spans, key=lambda span: span.kind.name):
            ask.note([span.name, dict(span.attributes), span.status.status_code.name, len(span.events)])
        told.append(ask.lines())
    return told


def first_difference(bare, crowded):
    for one, other in zip_longest(bare, crowded, fillvalue=""):
        if one != other:
            place = next(at for at, (a, b) in enumerate(zip_longest(one, other)) if a != b)
            start = max(0, place - 150)
            return f"{one[:150]}\nbare: {one[start : start + 300]}\ncrowded: {other[start : start + 300]}"
    return None


def assert_alike(worlds, interface, play):
    bare, crowded = transcripts(worlds, interface, play)
    difference = first_difference(bare, crowded)
    assert not difference, difference
    return "\n".join(bare)


def everything(seed, name, count):
    def play(ask):
        probes.recalls(ask, seed, count)
        probes.lookups(ask, seed, count)
        probes.writes(ask, name, count)

    return play


def test_the_worlds_differ_in_every_kind_of_hidden_record(worlds):
    bare, crowded = ({record.id for record in world.memory.records()} for world in worlds)
    assert len(crowded) > len(bare) + 20
    assert all(worlds[1].hidden[kind] for kind in HIDDEN)

    def causes(world):
        agent = world.memory.acting_as(CALLER)
        asked = [("What is the safe combination?", "ada"), ("What is the body weight?", "eve")]
        receipts = [agent.recall(query, subject=subject).receipt for query, subject in asked]
        return {world.memory.audit.recall(receipt).cause for receipt in receipts}

    assert causes(worlds[0]) <= {"nothing_stored", "below_threshold"}
    assert causes(worlds[1]) == {"not_permitted", "was_erased"}


@pytest.mark.parametrize("seed", [1, 2])
def test_only_the_repeat_of_an_erased_ref_tells_the_worlds_apart(tmp_path, seed):
    with two_worlds(tmp_path, seed, StandInModels(), size=80) as pair:
        told = assert_alike(pair, interfaces.embedded, everything(seed, "embedded", 30))
        # The one exception, which keeps a late retry from bringing an erased record back.
        repeat = {"text": "The blood group is O-", "subject": "ada", "scope": "care", "ref": "gone"}
        assert pair[0].memory.acting_as(CALLER).remember(**repeat).ref == "gone"
        with pytest.raises(Erased):
            pair[1].memory.acting_as(CALLER).remember(**repeat)
    assert [word for word in (*SEEN, "VersionConflict", "next_cursor") if word not in told] == []


@pytest.mark.parametrize("name", ["http", "client", "async_client", "mcp", "command_line"])
def test_no_interface_tells_the_worlds_apart(worlds, name):
    told = assert_alike(
        worlds, getattr(interfaces, name), everything(len(name), name, 2 if name == "command_line" else 4)
    )
    assert [word for word in (*SEEN, "at version") if word not in told] == []


@contextmanager
def langgraph(world):
    store = AttestmemStore(world.memory.acting_as(CALLER), scope="care")

    def call(name, namespace=None, **arguments):
        result = getattr(store, name)(*([] if namespace is None else [tuple(namespace)]), **arguments)
        return [
            each.dict() if hasattr(each, "dict") else each
            for each in (result if isinstance(result, list) else [result])
        ]

    yield call


def test_a_langgraph_store_does_not_tell_the_worlds_apart(worlds):
    def play(ask):
        ask("put", namespace=["ada", "notes"], key="dose", value={"text": "The insulin dose is 30 units"})
        ask("put", namespace=["dan", "notes"], key="dose", value={})
        ask("list_namespaces")
        ask("list_namespaces", max_depth=1, offset=1)
        for offset in (0, 2):
            ask("search", namespace=[], limit=2, offset=offset, filter={"n": {"$gte": 1}})
        for subject in SUBJECTS:
            ask("search", namespace=[subject])
            ask("search", namespace=[subject], query=FACTS["dose"][1])
            ask("delete", namespace=[subject, "notes"], key="dose")
            for key in FACTS:
                ask("get", namespace=[subject, "notes"], key=key)
        for question in QUESTIONS[-6:]:
            ask("search", namespace=["ada", "notes"], query=question, limit=1)

    told = assert_alike(worlds, langgraph, play)
    assert '"score": 0.' in told
    assert "Denied" in told


@pytest.mark.parametrize("models", ["real_models", "multilingual_models"])
def test_the_real_models_do_not_tell_the_worlds_apart(tmp_path, request, models):
    with two_worlds(tmp_path, 4, request.getfixturevalue(models), size=20) as pair:
        told = assert_alike(pair, interfaces.embedded, lambda ask: probes.recalls(ask, 4, 3))
    assert [word for word in ('"found"', '"no_match"', '"span": [') if word not in told] == []


def grants_ignore_scopes(patch):
    patch.setattr(Sight, "grants_for", lambda self, action, subject, _: [*self._live(action, subject)])


def the_index_is_not_filtered(patch):
    select = corpus.select_visible
    patch.setattr(corpus, "select_visible", lambda reading, sight, who: select(reading, sight.widened(), who))


def expiry_is_ignored(patch):
    patch.setattr(Limits, "expired", lambda *_: False)


def restrictions_are_ignored(patch):
    sound = Sight.grants_for

    def unrestricted(self, *arguments):
        return sound(replace(self, limits=replace(self.limits, restricted=frozenset())), *arguments)

    patch.setattr(Sight, "grants_for", unrestricted)


def with_the_owner_s(method):
    """The corpus takes one of its figures from all records."""

    def fault(patch):
        sound = getattr(VisibleCorpus, method)

        def widened(self, *arguments):
            everyone = VisibleCorpus(self.reading, self._index, self.sight.widened(), None)
            # An empty corpus stays empty, so that only the statistics can give the fault away.
            return sound(everyone if self._selection.size else self, *arguments)

        patch.setattr(VisibleCorpus, method, widened)

    fault.__name__ = f"term_statistics_take_hidden_{method}"
    return fault


def trust_counts_hidden_records(patch):
    sound = Trust.__init__

    def widened(self, lineage):
        sound(self, lineage)
        self._sight = lineage.sight.widened()

    patch.setattr(Trust, "__init__", widened)


def hidden_values_supersede(patch):
    sound = Lineage.successor
    patch.setattr(
        Lineage, "successor", lambda self, row: sound(Lineage(self.reading, self.sight.widened()), row)
    )


def a_few_recalls(ask):
    probes.weighted(ask, probes.PARTIAL)
    for subject in ("ada", "fay"):
        ask("recall", query="What is the spoken language?", subject=subject, leads=True)
    ask("records_page", subject="ada")


def test_the_comparison_passes_with_every_guard_in_place(unswept):
    assert_alike(unswept, interfaces.embedded, a_few_recalls)


@pytest.mark.parametrize(
    "fault",
    [
        grants_ignore_scopes,
        the_index_is_not_filtered,
        expiry_is_ignored,
        restrictions_are_ignored,
        with_the_owner_s("size"),
        with_the_owner_s("postings"),
        trust_counts_hidden_records,
        hidden_values_supersede,
    ],
)
def test_the_comparison_fails_when_a_guard_is_taken_out(unswept, monkeypatch, fault):
    fault(monkeypatch)
    bare, crowded = transcripts(unswept, interfaces.embedded, a_few_recalls)
    assert '"unavailable"' not in "".join(crowded), "the fault must leak, and not merely break recall"
    assert first_difference(bare, crowded)
