import subprocess

import pytest

from attestmem import Memory
from attestmem.ledger.storage.database import Database
from attestmem.retention.expiry.policy import Policy
from support import killing
from support.clock import FakeClock
from support.standin import StandInModels

POLICY = Policy.from_toml("""
scopes.chat.max_age = "30 days"
tombstones.max_age = "100 days"
audit.max_age = "6 months"
""")
QUIET = {"attribution_seconds": 3600, "checkpoint_seconds": 3600}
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


def copies_at_every_step(memory, folder):
    """Sweeps, and gives the store's files as a kill just before or after each commit would leave them.

    A killed process loses nothing that it has handed to the system, so a copy shows the same.
    """
    copies, commit = [], Database._finish

    def copy():
        copies.append(folder.with_name(f"killed-{len(copies)}"))
        # Another process, since closing a file here would drop SQLite's locks on it. It keeps files sparse.
        subprocess.run(["cp", "-a", folder, copies[-1]], check=True)

    def watched(database):
        copy()
        commit(database)
        copy()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Database, "_finish", watched)
        memory.retention.sweep()
    return copies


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
    memory = open_memory(clock=clock, keep_queries=True, **QUIET)
    slots = fill(memory, clock)
    due = memory.retention.sweep(dry_run=True)
    assert all((due.records, due.queries, due.tombstones, due.audit_days, due.names, len(slots) >= 3))
    copies = copies_at_every_step(memory, folder)
    assert len(copies) >= 18
    clock.advance(hours=1)
    for copy in copies:
        with Memory.open(copy, clock=FakeClock(clock.now), models=StandInModels()) as reopened:
            check_recovers(reopened, slots)


def test_a_killed_holder_does_not_block_the_next_sweep(any_database, open_memory, folder, clock):
    memory = open_memory(clock=clock, keep_queries=True, **any_database)
    slots = fill(memory, clock)
    if "database_url" not in any_database:  # On PostgreSQL this node stays up beside the one that dies.
        memory.close()
    assert killing.run(killing.sweep, folder, {"clock": clock, **QUIET, **any_database}, step=1) is None
    clock.advance(hours=1)
    check_recovers(memory if "database_url" in any_database else open_memory(clock=clock), slots)
