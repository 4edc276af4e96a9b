import threading
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from attestmem import Erased, ErasureHeld, InvalidInput, NotFound
from attestmem.ledger.events.erasure import PartitionsRebuilt
from attestmem.privacy import answers
from attestmem.retention import sweep as sweeping
from attestmem.retention.expiry import due
from attestmem.retention.expiry.policy import Policy
from attestmem.retention.schedule import scheduled
from attestmem.runtime.restoration import restore
from support.standin import StandInModels

CHAT = 'scopes.chat.max_age = "30 days"\n'


@pytest.fixture
def memory(open_memory, clock):
    return open_memory(clock=clock, keep_queries=True)


def set_policy(memory, text, **options):
    return memory.retention.set_policy(Policy.from_toml(text), **options)


def texts(memory):
    return {record.text for record in memory.records()}


def counts(sweep):
    return sweep.records, sweep.queries, sweep.tombstones, sweep.audit_days, sweep.names


class TestOnBothDatabases:
    @pytest.fixture
    def store_settings(self, any_database):
        return any_database

    def test_after_three_days_offline_one_sweep_catches_up(self, memory, open_memory, clock):
        set_policy(memory, 'scopes.chat.max_age = "1 day"')
        for hour in range(4):
            memory.remember(f"Chat number {hour}", subject=f"S{hour}", scope="chat")
            clock.advance(hours=5)
        memory.remember("Takes warfarin", subject="S0")
        memory.close()
        clock.advance(days=3)
        memory = open_memory(clock=clock)
        assert texts(memory) == {"Takes warfarin"}
        assert memory.retention.sweep(dry_run=True).records == 4
        assert memory.retention.erasures() == []
        certificate = memory.retention.certificate(memory.retention.sweep().certificate)
        assert (certificate.ground, certificate.records_erased) == ("retention", 4)
        assert counts(memory.retention.sweep()) == (0, 0, 0, 0, 0)
        with memory._store.reading() as reading:
            (rebuilt,) = reading.ledger.entries(reading.connection, types=[PartitionsRebuilt])
        assert len(rebuilt.event.partitions) == 1

    def test_each_clock_runs_by_itself_and_the_log_still_verifies(self, memory, clock):
        set_policy(memory, 'tombstones.max_age = "60 days"\naudit.max_age = "6 months"')
        memory.remember("Ana takes warfarin", subject="Ana")
        memory.erase(records=[memory.remember("Bo moved", subject="Bo", ref="1").id])
        found = memory.recall("Does Ana take warfarin?", subject="Ana")
        memory.recall("Any allergy?", subject="Ana")
        clock.advance(days=31)
        assert counts(memory.retention.sweep()) == (0, 2, 0, 0, 0)
        with pytest.raises(Erased):
            memory.remember("Bo moved", subject="Bo", ref="1")
        clock.advance(days=30)
        done = memory.retention.sweep()
        assert done.tombstones > 0
        assert (done.audit_days, done.names) == (0, 1)
        assert memory.remember("Bo moved", subject="Bo", ref="1").version == 1
        clock.advance(days=121)
        assert memory.retention.sweep().audit_days == 0
        assert memory.audit.recall(found.receipt).outcome == "found"
        recent = memory.recall("Does Ana take warfarin?", subject="Ana")
        clock.advance(days=3)
        assert memory.retention.sweep(dry_run=True).audit_days == memory.retention.sweep().audit_days == 1
        for _ in range(2):
            with pytest.raises(NotFound):
                memory.audit.recall(found.receipt)
            assert [each.receipt for each in memory.privacy.disclosures("Ana")] == [recent.receipt]
            assert counts(memory.retention.sweep()) == (0, 0, 0, 0, 0)
            assert memory.verify().ok
            memory.rebuild()

    def test_a_second_sweep_leaves_the_work_to_the_first(self, memory, monkeypatch):
        outcomes, expire = [], sweeping._expire_names

        def meanwhile(*given):
            other = threading.Thread(target=lambda: outcomes.append(memory.retention.sweep().outcome))
            other.start()
            other.join()
            return expire(*given)

        with monkeypatch.context() as patch:
            patch.setattr(sweeping, "_expire_names", meanwhile)
            outcomes.append(memory.retention.sweep().outcome)
        assert [*outcomes, memory.retention.sweep().outcome] == ["busy", "swept", "swept"]

    def test_a_hold_placed_during_a_sweep_keeps_all_that_is_not_yet_taken(self, memory, clock, monkeypatch):
        set_policy(memory, CHAT)
        for name in ("Early", "Late"):
            memory.remember(f"{name} likes tea", subject=name, scope="chat")
            memory.recall(f"Does {name} like tea?", subject=name)
        clock.advance(days=31)
        placed = {}

        def after_a_hold_on(name, step):
            def run(*arguments):
                placed[name] = memory.retention.hold(subject=name, reason="case 7")
                return step(*arguments)

            return run

        monkeypatch.setattr(sweeping.retirement, "finish", after_a_hold_on("Early", lambda *_: 0))
        monkeypatch.setattr(sweeping, "_expire_reads", after_a_hold_on("Late", sweeping._expire_reads))
        done = memory.retention.sweep()
        monkeypatch.undo()
        assert (done.records, done.queries) == (1, 0)
        assert (placed["Early"].records, placed["Early"].too_late_for) == (1, 0)
        assert (placed["Late"].records, placed["Late"].too_late_for) == (0, 1)
        assert texts(memory) == {"Early likes tea"}
        assert memory.verify().ok


@pytest.mark.parametrize("written", ["2026-03-28T23:30", "2026-10-24T23:59:59"])
def test_a_day_is_24_hours_across_midnight_and_daylight_saving(open_memory, clock, written):
    berlin = ZoneInfo("Europe/Berlin")
    memory = open_memory(clock=lambda: clock().astimezone(berlin))
    set_policy(memory, 'content.max_age = "1 day"')
    clock.now = datetime.fromisoformat(written).replace(tzinfo=berlin).astimezone(UTC)
    record = memory.remember("Likes tea", subject="Ana")
    clock.now = record.recorded_at + timedelta(hours=24, seconds=-1)
    assert memory.retention.sweep().records == 0
    assert memory.get(record.id) == record
    clock.advance(seconds=1)
    with pytest.raises(NotFound):
        memory.get(record.id)
    assert not memory.recall("Likes tea?", subject="Ana").answerable
    assert memory.retention.sweep().records == 1


def test_a_stricter_policy_needs_confirming_and_a_laxer_one_revives_nothing(memory, clock):
    memory.erase(records=[memory.remember("Old", subject="Ana", ref="1").id])
    memory.remember("Likes tea", subject="Ana", scope="chat")
    clock.advance(days=40)
    strict = CHAT + 'tombstones.max_age = "1 day"\nscopes.caht.max_age = "1 day"'
    with pytest.raises(InvalidInput, match="expires 1 of"):
        set_policy(memory, strict)
    trial = set_policy(memory, strict, dry_run=True)
    assert (trial.records_expiring, trial.empty_scopes) == (1, ("caht",))
    assert (memory.retention.policy().version, texts(memory)) == (0, {"Likes tea"})
    assert set_policy(memory, strict, confirm=True).version == 1
    assert not set_policy(memory, strict).changed
    set_policy(memory, 'content.max_age = "forever"')
    assert texts(memory) == set()
    assert memory.remember("Old", subject="Ana", ref="1").version == 1
    assert [each.version for each in memory.retention.policies()] == [1, 2]


def test_the_minimum_keep_time_binds_retention_but_not_an_erasure(memory, clock):
    set_policy(memory, CHAT + 'scopes.chart.min_keep = "10 years"')
    said = memory.remember("I take warfarin", subject="Ana", scope="chat")
    memory.remember("Summary: warfarin", subject="Ana", derived_from=[said.id])
    memory.remember("On warfarin", subject="Ana", scope="chart", derived_from=[said.id])
    clock.advance(days=31)
    assert memory.retention.sweep().records == 2
    assert texts(memory) == {"On warfarin"}
    with pytest.raises(InvalidInput, match="min_keep in force"):
        set_policy(memory, 'content.max_age = "5 years"', confirm=True)
    assert memory.retention.preview(subject="Ana").within_min_keep == 1
    assert memory.erase(subject="Ana").records_erased == 1


def test_a_hold_stops_every_clock_and_gives_agents_nothing_back(memory, clock):
    set_policy(memory, CHAT + 'audit.max_age = "6 months"')
    memory.grant("bot", subject="Ana")
    memory.remember("Expired before", subject="Ana", scope="chat")
    clock.advance(days=20)
    memory.remember("Ana likes tea", subject="Ana", scope="chat")
    receipt = memory.recall("Does Ana like tea?", subject="Ana").receipt
    clock.advance(days=11)
    hold = memory.retention.hold(subject="Ana", reason="case 7")
    clock.advance(days=300)
    done = memory.retention.sweep()
    assert (done.records, done.held, done.queries, done.audit_held_back) == (0, 2, 0, True)
    assert memory.audit.recall(receipt).outcome == "found"
    assert texts(memory) == {"Expired before", "Ana likes tea"}
    assert texts(memory.acting_as("bot")) == {"Ana likes tea"}
    memory.retention.release(hold.id)
    assert texts(memory) == set()
    done = memory.retention.sweep()
    assert (done.records, done.queries, done.audit_days > 0) == (1, 1, True)
    assert [each.records_erased for each in memory.retention.erasures()] == [1, 1]


def test_a_hold_keeps_its_subjects_records_from_someone_elses_erasure(memory):
    source = memory.remember("Ana fell", subject="Ana")
    kept = {
        memory.remember("Bo saw Ana fall", subject="Bo", mentions=["Ana"]).id,
        memory.remember("Bo's claim rests on a fall", subject="Bo", derived_from=[source.id]).id,
    }
    memory.remember("Bo likes tea", subject="Bo")
    memory.grant("bot", subject="Bo")
    bot = memory.acting_as("bot")
    assert len(texts(bot)) == 3
    hold = memory.retention.hold(subject="Bo", reason="case 7")
    preview = memory.retention.preview(subject="Ana")
    assert (preview.records, set(preview.held), preview.holds) == ((source.id,), kept, (hold.id,))
    assert [(each.principal, each.records) for each in preview.recipients] == [("bot", 2)]
    with pytest.raises(ErasureHeld):
        memory.erase(subject="Ana")
    assert texts(bot) == {"Bo likes tea"}
    assert len(texts(memory)) == 3
    memory.retention.release(hold.id)
    assert texts(memory) == {"Bo likes tea"}
    assert memory.verify().ok


def test_a_kept_query_does_not_outlive_the_facts_that_lead_to_it(memory, clock):
    set_policy(memory, 'queries.max_age = "5 years"\naudit.max_age = "6 months"')
    memory.recall("Any allergy?")
    clock.advance(days=200)
    with memory._store.reading() as reading:
        (slot,) = due.due_queries(reading, due.due_audit(reading).before)
    assert memory.retention.sweep().queries == 1
    assert memory._store.ledger.vault.key(slot) is None
    assert memory.verify().ok


def test_a_restore_brings_back_no_stricter_policy_and_no_expired_data(memory, open_memory, folder, clock):
    audit = 'audit.max_age = "6 months"\n'
    set_policy(memory, CHAT + audit + 'content.max_age = "1 year"')
    memory.remember("Takes warfarin", subject="Ana")
    memory.remember("Bo likes tea", subject="Bo", scope="chat")
    receipt = memory.recall("Does Bo like tea?", subject="Bo").receipt
    stranger = memory.privacy.receive("access", subject="Zelda").id
    memory.maintenance.backup(folder.with_name("backup"))
    memory.privacy.refuse(stranger, ground="withdrawn", reason="Withdrawn")
    set_policy(memory, CHAT + audit + 'scopes.calls.max_age = "1 day"')
    clock.advance(days=400)
    assert memory.retention.sweep().records == 1
    memory.close()
    restore(folder, folder.with_name("backup"), replace=True, clock=clock, models=StandInModels())
    memory = open_memory(clock=clock)
    memory.maintenance.confirm_restore()
    memory.remember("Rang at noon", subject="Ana", scope="calls")
    clock.advance(days=2)
    assert memory.retention.sweep().records == 1
    assert texts(memory) == {"Takes warfarin"}
    with pytest.raises(NotFound):
        memory.audit.recall(receipt)
    assert memory.privacy.request(stranger).subject is None
    assert memory.verify().ok


def test_the_schedule_sweeps_at_start_up(memory, clock, monkeypatch):
    set_policy(memory, CHAT)
    memory.remember("Likes tea", subject="Ana", scope="chat")
    clock.advance(days=33)
    started, settle = threading.Event(), answers.settle
    monkeypatch.setattr(answers, "settle", lambda *given: (started.set(), settle(*given)))
    with memory.retention.schedule():
        assert started.wait(60)
    assert [each.records_erased for each in memory.retention.erasures()] == [1]


def test_the_schedule_survives_a_failure_and_follows_a_new_interval(caplog):
    runs, again = [], threading.Event()

    def sweep():
        runs.append(None)
        if len(runs) == 2:
            raise KeyError("Ana")
        if len(runs) == 3:
            again.set()

    with scheduled(sweep, lambda: 0.05 if runs else 3600):
        assert again.wait(60)
    assert "Could not sweep: KeyError" in caplog.text
    assert "Ana" not in caplog.text
