"""The public interface, which `Memory.open`, `Memory.connect` and `AsyncMemory.connect` all keep."""

import inspect
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import reduce

import pytest
from hypothesis import given, settings, strategies as st

import attestmem
from attestmem import ALL, Found, NoMatch
from attestmem.api.operation import Group
from attestmem.async_memory import AsyncMemory
from support.servers.serving import connected, served

REFUND, ASKED = "Refunded 240 EUR for the April invoice", "How much was refunded for the April invoice?"


@pytest.fixture(scope="module", params=["embedded", "blocking", "async"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def front(kind, store, url, token):
    if kind == "embedded":
        yield store
    else:
        with connected(kind, url, token, retries=0) as memory:
            yield memory


@contextmanager
def front_of(kind, memory, principal="owner"):
    if kind == "embedded":
        yield memory if principal == "owner" else memory.acting_as(principal)
    else:
        token = memory.tokens.create(principal).token
        with served(memory) as url, connected(kind, url, token, retries=0) as remote:
            yield remote


def test_a_record_keeps_every_field(front, store, subject):
    base = front.remember("The first note", subject=subject)
    fields = {
        "subject": subject,
        "scope": "billing",
        "key": "refund.april",
        "ref": "r/1?&",
        "source": "crm",
        "speaker": "Zoë",
        "thread": "t1",
        "occurred_at": datetime(2026, 3, 4, 9, 30, 0, 123456, tzinfo=UTC),
        "confidence": 0.9,
        "metadata": {"n": [1, 2.5, None, {"big": 2**70}], "none": None, "": "\x00"},
        "mentions": (f"{subject}-other",),
        "derived_from": (base.id,),
        "idempotency_key": "once",
    }
    record = front.remember(REFUND, **fields)
    assert {name: getattr(record, name) for name in fields} == fields
    assert record.version == 1
    assert record == front.get(record.id) == store.get(record.id) == front.remember(REFUND, **fields)
    assert (base.scope, base.idempotency_key, store.get(base.id)) == ("default", None, base)


@settings(max_examples=15)
@given(text=st.text(min_size=1).filter(str.strip), number=st.floats(allow_nan=False, allow_infinity=False))
def test_any_text_and_number_come_back_as_given(front, text, number):
    record = front.get(front.remember(text, subject="any text", metadata={text: number}).id)
    assert (record.text, record.metadata) == (text, {text: number})


def test_the_same_text_twice_is_two_records(front, subject):
    assert front.remember(REFUND, subject=subject).id != front.remember(REFUND, subject=subject).id
    one, other = front.remember_many([{"text": REFUND, "subject": subject}] * 2)
    assert one.id != other.id


def test_a_batch_is_all_or_nothing(front, subject):
    rows = [{"text": f"Note {n}", "subject": subject, "scope": None} for n in range(3)]
    with pytest.raises(attestmem.NotFound, match="Row 4"):
        front.remember_many([*rows, {"text": "x", "subject": subject, "derived_from": ["absent"]}])
    assert list(front.records(subject)) == front.remember_many([]) == []
    assert front.remember_many(row for row in rows) == list(front.records(subject))


def test_records_are_paged_to_the_end(front, subject):
    written = front.remember_many({"text": f"Note {n}", "subject": subject} for n in range(201))
    assert list(front.records(subject)) == written
    first = front.records_page(subject, limit=2)
    assert list(front.records_page(subject, cursor=first.next_cursor, limit=2).records) == written[2:4]


def test_a_correction_is_the_next_version(front, subject):
    record = front.remember("Lives in Ghent", subject=subject)
    assert front.correct(record.id, "Lives in Bruges", expected_version=1) == front.get(record.id)
    with pytest.raises(attestmem.VersionConflict):
        front.correct(record.id, "Lives in Liège", expected_version=1)
    assert [(each.version, each.text) for each in front.history(record.id)] == [
        (1, "Lives in Ghent"),
        (2, "Lives in Bruges"),
    ]
    then = front.recall("Who lives in Ghent?", subject=subject, as_of=record.recorded_at)
    assert then.evidence[0].record.text == "Lives in Ghent"


@pytest.mark.parametrize("profile", [None, "fast"])
def test_a_recall_equals_the_embedded_one(front, store, subject, profile):
    front.remember_many({"text": text, "subject": subject} for text in (REFUND, "The May invoice is open"))
    for query, outcome in ((ASKED, "found"), ("What is the blood type?", "no_match")):
        asked = {"subject": subject, "leads": True, "limit": 3, "profile": profile}
        got, expected = front.recall(query, **asked), store.recall(query, **asked)
        assert got == expected.model_copy(update={"receipt": got.receipt})
        assert got.outcome == outcome


def test_sources_that_disagree_are_contested_and_old_values_stale(front, subject):
    for source, city in (("crm", "Ghent"), ("branch", "Bruges")):
        front.remember(f"The home address is in {city}", subject=subject, key=subject, source=source)
    contested = front.recall("What is the home address?", subject=subject)
    assert isinstance(contested, attestmem.Contested) and len(contested.sides) == 2

    rule = attestmem.FactRule(key=subject, precedence=["crm"], fresh_for=timedelta(microseconds=1))
    assert front.set_rules([rule]) == front.rules()
    stale = front.recall("What is the home address?", subject=subject)
    assert isinstance(stale, attestmem.Stale) and stale.last_known.record.source == "crm"


def test_a_query_that_fits_two_subjects_needs_clarification(front, subject):
    both = [f"{subject}-a", f"{subject}-b"]
    for name, amount in zip(both, (240, 75), strict=True):
        front.remember(f"Refunded {amount} EUR for the April invoice", subject=name)
        front.grant(subject, subject=name)
    result = front.acting_as(subject).recall(ASKED)
    assert isinstance(result, attestmem.NeedsClarification) and sorted(result.options) == both


def test_hidden_looks_like_absent_and_the_auditor_sees_why(front, subject):
    record, name = front.remember(REFUND, subject=subject, scope="billing"), f"bot/ü %41 {subject}\n"
    bot = front.acting_as(name)
    hidden, absent = bot.recall(ASKED, subject=subject), bot.recall(ASKED, subject=f"{subject}-none")
    assert isinstance(hidden, NoMatch) and hidden == absent.model_copy(update={"receipt": hidden.receipt})
    assert [front.audit.recall(each.receipt).cause for each in (hidden, absent)] == [
        "not_permitted",
        "nothing_stored",
    ]
    grant = front.grant(name, subject=subject, expires_at=datetime(2200, 1, 1, tzinfo=UTC), purpose="Help")
    assert (grant.scope, grant.actions, front.grants(name)) == (ALL, ("read",), [grant])
    assert isinstance(bot.recall(ASKED, subject=subject), Found)
    assert list(bot.records()) == [record]
    front.revoke(grant.id)
    with pytest.raises(attestmem.NotFound):
        bot.get(record.id)


def test_all_is_no_name(front, subject):
    front.remember(REFUND, subject=subject)
    for pretender in ("ALL", "*", '{"all": true}'):
        assert front.grant(subject, subject=pretender).subject == pretender
    assert list(front.acting_as(subject).records(subject)) == []
    assert front.grant(subject, subject=ALL).subject is ALL
    assert len(list(front.acting_as(subject).records(subject))) == 1


def test_an_erasure_is_certified_and_waits_for_a_hold(front, subject):
    first, _ = front.remember_many({"text": REFUND, "subject": subject, "ref": ref} for ref in "ab")
    certificate = front.erase(records=[first.id])
    assert certificate.records_erased == 1 and front.retention.certificate(certificate.id) == certificate
    with pytest.raises(attestmem.Erased):
        front.remember(REFUND, subject=subject, ref="a")
    hold = front.retention.hold(subject=subject, reason="A claim is pending")
    with pytest.raises(attestmem.ErasureHeld):
        front.erase(subject=subject)
    assert isinstance(front.retention.release(hold.id), attestmem.Hold)
    assert front.audit.recall(front.recall(ASKED, subject=subject).receipt).cause == "was_erased"
    assert front.verify().ok


@pytest.mark.parametrize(
    "call",
    [
        lambda memory: memory.remember("", subject="s"),
        lambda memory: memory.remember("x" * 100_001, subject="s"),
        lambda memory: memory.remember("\ud800", subject="s"),
        lambda memory: memory.remember("x", subject="s", confidence=float("nan")),
        lambda memory: memory.remember("x", subject="s", metadata={"when": datetime.now(UTC)}),
        lambda memory: memory.remember("x", subject="s", occurred_at="yesterday"),
        lambda memory: memory.remember("x", subject="s", occurred_at="\ud800"),
        lambda memory: memory.remember("x", subject="s", mentions=["m"] * 1_001),
        lambda memory: memory.remember("x", subject="s", principal="someone"),
        lambda memory: memory.remember_many([{"text": "x"}]),
        lambda memory: memory.remember_many("rows"),
        lambda memory: memory.recall("x", limit=0),
        lambda memory: memory.recall("x", task="unknown"),
        lambda memory: memory.get("absent"),
        lambda memory: memory.correct("absent", "x", expected_version=1),
        lambda memory: memory.records_page(cursor="made up"),
        lambda memory: memory.erase(),
        lambda memory: memory.audit.recall("absent"),
        lambda memory: memory.acting_as("owner"),
        lambda memory: memory.acting_as("one").acting_as("other"),
        lambda memory: memory.acting_as("nobody").remember("x", subject="s"),
        lambda memory: memory.acting_as("nobody").erase(subject="s"),
        lambda memory: memory.acting_as("nobody").tokens.create("nobody"),
    ],
)
def test_an_error_has_the_embedded_class_and_message(front, store, call):
    with pytest.raises(attestmem.AttestmemError) as expected:
        call(store)
    with pytest.raises(attestmem.AttestmemError) as got:
        call(front)
    assert (type(got.value), str(got.value)) == (type(expected.value), str(expected.value))


def test_only_the_owner_can_act_as_another(kind, store, subject):
    store.assign_role(subject, "owner")
    with front_of(kind, store, subject) as deputy, pytest.raises(attestmem.Denied, match="only the owner"):
        deputy.acting_as("other").recall(ASKED)


def test_an_altered_log_names_its_position(kind, memory, folder):
    memory.remember(REFUND, subject="s")
    with front_of(kind, memory) as front:
        with closing(sqlite3.connect(folder / "ledger.db")) as database, database:
            for (trigger,) in database.execute(
                "SELECT name FROM sqlite_master WHERE type = 'trigger'"
            ).fetchall():
                database.execute(f"DROP TRIGGER {trigger}")
            database.execute("DELETE FROM events WHERE position = 2")
        with pytest.raises(attestmem.IntegrityError) as raised:
            front.verify()
    assert raised.value.position == 2


def test_an_outage_is_no_absence(front, store, subject, monkeypatch):
    front.remember(REFUND, subject=subject)

    def fail(_):
        raise attestmem.ServiceUnavailable("The embedder failed.")

    monkeypatch.setattr(store._runtime.models, "embed", fail)
    result = front.recall(ASKED, subject=subject)
    assert isinstance(result, attestmem.Unavailable) and result.retryable
    assert front.audit.recall(result.receipt).outcome == "unavailable"
    with pytest.raises(attestmem.ServiceUnavailable, match=r"^The embedder failed\.$"):
        front.remember(REFUND, subject=subject)


def test_it_is_safe_to_share(front, subject):
    with ThreadPoolExecutor(16) as pool:
        written = list(pool.map(lambda n: front.remember(f"Note {n}", subject=subject), range(32)))
    assert {each.id for each in front.records(subject)} == {each.id for each in written}
    assert len({each.id for each in written}) == 32


def calls_of(group, path=()):
    """Each public call, as its path from `Memory`."""
    for name in (name for name in dir(group) if name[0] != "_"):
        found = getattr(group, name)
        yield from calls_of(found, (*path, name)) if isinstance(found, Group) else [(*path, name)]


def test_every_call_has_an_awaitable_twin(store):
    twin = AsyncMemory.connect("http://127.0.0.1", token="unused")
    binding = {(name,) for name in ("open", "connect", "acting_as", "acting_for", "confined_to")}
    for path in set(calls_of(store)) - binding:
        call = reduce(getattr, path, twin)
        assert call.__name__ == path[-1], "it wraps another call"
        assert inspect.iscoroutinefunction(call) or inspect.isasyncgenfunction(call), path
