from datetime import timedelta

import pytest

from attestmem import ClockError, Denied, InvalidInput, NotFound, Unavailable
from attestmem.ledger import timekeeper
from attestmem.ledger.clock import DAY, system_clock
from support.commands import run


@pytest.fixture
def reopen(open_memory, clock):
    return lambda: open_memory(clock=clock, max_idle_days=400)


@pytest.fixture
def memory(reopen):
    memory = reopen()
    memory.retention.set_policy({"content": {"max_age": "30 days"}})
    memory.remember("Allergic to latex", subject="Ann")
    return memory


@pytest.mark.parametrize("days", [3650, 500, -3650])
@pytest.mark.parametrize("restarted", [False, True])
def test_a_wrong_clock_dates_nothing_and_destroys_nothing(memory, reopen, clock, days, restarted):
    clock.advance(days=days)
    if restarted:
        memory.close()
        memory = reopen()
    assert isinstance(memory.recall("Allergic to latex", subject="Ann"), Unavailable)
    for call in (memory.retention.sweep, lambda: memory.remember("Fears needles", subject="Ann")):
        with pytest.raises(ClockError, match="confirm-time"):
            call()
    assert memory.verify().ok
    clock.advance(days=-days)
    assert memory.recall("Allergic to latex", subject="Ann").answerable
    assert memory.remember("Fears needles", subject="Ann").recorded_at.date() == clock.now.date()
    clock.advance(days=31)
    assert memory.retention.sweep().records == 2


def test_a_year_idle_needs_nothing_and_ten_need_an_owner(memory, reopen, clock):
    memory.close()
    clock.advance(days=366)
    memory = reopen()
    memory.remember("Fears needles", subject="Ann")
    clock.advance(days=3650)
    with pytest.raises(Denied):
        memory.acting_as("bot").confirm_time(clock.now)
    with pytest.raises(InvalidInput, match="Set it right"):
        memory.confirm_time(clock.now - timedelta(days=3650))
    memory.confirm_time(clock.now)
    memory.close()
    assert reopen().retention.sweep().records == 2


def test_what_has_expired_stays_expired(memory, reopen, clock):
    record = next(memory.records())
    memory.grant("medic", subject="Ann", expires_at=clock.now + timedelta(hours=4))
    clock.advance(days=31)
    memory.remember("Fears needles", subject="Ann")
    memory.close()
    clock.advance(days=-31)
    memory = reopen()
    assert list(memory.acting_as("medic").records()) == []
    with pytest.raises(NotFound):
        memory.get(record.id)
    with pytest.raises(ClockError):
        memory.retention.sweep()


def test_an_owner_can_say_that_the_logs_dates_run_ahead(memory, reopen, clock):
    clock.advance(days=200)
    assert list(memory.records()) == []
    clock.advance(days=-200)
    memory.confirm_time(clock.now)
    assert len(list(memory.records())) == 1
    memory.close()
    assert reopen().retention.sweep().records == 0


def test_a_running_process_notices_a_jump_of_days(monkeypatch):
    keeper = timekeeper.Timekeeper(system_clock, 400 * DAY)
    began = keeper.now()
    monkeypatch.setattr(keeper, "read", lambda: began + 3 * DAY)
    assert keeper.date() == began
    with pytest.raises(ClockError):
        keeper.require_believed()


def test_the_command_confirms_the_time(open_memory, clock, folder, monkeypatch):
    clock.advance(days=-3650)
    open_memory(clock=clock).close()
    monkeypatch.setenv("ATTESTMEM_MAX_IDLE_DAYS", "400")
    assert "confirm-time" in run("sweep", "--store", folder).err
    assert run("confirm-time", f"{system_clock():%Y-%m-%d}", "--store", folder).code == 0
    assert run("sweep", "--store", folder).code == 0
