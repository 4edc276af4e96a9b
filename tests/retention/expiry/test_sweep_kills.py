import signal
import subprocess
import sys
from pathlib import Path

import pytest

from attestmem import Memory
from attestmem.retention.expiry.policy import Policy
from support.clock import FakeClock
from support.standin import StandInModels

POLICY = Policy.from_toml("""
scopes.chat.max_age = "30 days"
tombstones.max_age = "100 days"
audit.max_age = "6 months"
""")
KEPT = {"Ana takes warfarin", "Held is in a dispute"}


def fill(memory, clock):
    """Make something due on every clock. Gives the slots of the keys that the sweep must destroy."""
    memory.retention.set_policy(POLICY)
    memory.remember("Ana takes warfarin", subject="Ana", scope="chart")
    memory.remember("Held is in a dispute", subject="Held", scope="chat")
    memory.retention.hold(subject="Held", reason="case 7")
    memory.erase(records=[memory.remember("Gone moved house", subject="Gone", ref="1").id])
    vault = memory._store.ledger.vault
    first = vault.size()
    memory.remember("Ana asked about parking", subject="Ana", scope="chat")
    memory.recall("What does Ana take, warfarin?", subject="Ana")
    clock.advance(days=200)
    return range(first, vault.size())


def killed(*arguments):
    tests = Path(__file__).parents[2]
    command = [sys.executable, "-m", "support.sweep_kills", *map(str, arguments)]
    return subprocess.run(command, cwd=tests, check=False, timeout=300).returncode


def check_recovers(memory, slots):
    assert memory.verify().ok
    assert memory.retention.sweep().outcome == "swept"
    due = memory.retention.sweep(dry_run=True)
    assert (due.records, due.queries, due.tombstones, due.audit_days, due.names) == (0, 0, 0, 0, 0)
    assert not any(map(memory._store.ledger.vault.key, slots))
    erasures = [(each.ground, each.state, each.records_erased) for each in memory.retention.erasures()]
    assert erasures == [("request", "certified", 1), ("retention", "certified", 1)]
    assert {record.text for record in memory.records()} == KEPT
    assert memory.verify().ok


def test_a_sweep_killed_at_any_step_is_finished_by_the_next(open_memory, folder, clock):
    memory = open_memory(clock=clock, keep_queries=True)
    slots = fill(memory, clock)
    due = memory.retention.sweep(dry_run=True)
    assert all((due.records, due.queries, due.tombstones, due.audit_days, due.names, len(slots) >= 3))
    memory.close()
    assert killed(folder, clock.now.isoformat()) == 0
    copies = sorted(folder.parent.glob("killed-*"))
    assert len(copies) >= 18
    clock.advance(hours=1)
    for copy in copies:
        with Memory.open(copy, clock=FakeClock(clock.now), models=StandInModels()) as reopened:
            check_recovers(reopened, slots)


@pytest.mark.parametrize("any_database", ["postgres"], indirect=True)
def test_a_killed_holder_does_not_block_another_node(any_database, open_memory, folder, clock):
    memory = open_memory(clock=clock, keep_queries=True, **any_database)
    slots = fill(memory, clock)
    assert killed(folder, clock.now.isoformat(), 2, any_database["database_url"]) == -signal.SIGKILL
    clock.advance(hours=1)
    check_recovers(memory, slots)
