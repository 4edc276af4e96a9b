"""Saves a small store of the current format, with its report, beside this script.

Run it once for each new format. A saved store is never made again: it stands for those that users have.
"""

import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from attestmem import ALL, ErasureHeld, FactRule, Memory, Policy
from attestmem.ledger.envelope import FORMAT


def live(memory):
    memory.set_rules([FactRule(key="dose", precedence=["clinic"])])
    memory.retention.set_policy(Policy(content={"max_age": "3650 days"}))
    memory.grant("nurse", subject=ALL, scope="care", actions=["read", "write"], purpose="Treatment")
    memory.revoke(memory.grant("temp", subject="p-1").id)
    memory.assign_role("eve", "auditor")
    memory.tokens.create("nurse")
    nurse, care = memory.acting_as("nurse"), {"subject": "p-1", "scope": "care"}
    dose = nurse.remember("The warfarin dose is 5 mg.", **care, key="dose", source="clinic", ref="dose")
    nurse.correct(dose.id, "The warfarin dose is 6 mg.")
    nurse.remember("The warfarin dose is 9 mg.", **care, key="dose", source="patient", metadata={"ward": 4})
    nurse.support(dose.id, source="pharmacy", reason="Dispensed")
    memory.remember(
        "患者对青霉素过敏。", subject="王芳", speaker="Li", thread="visit", occurred_at="2026-03-01"
    )
    memory.remember("Allergic to latex.", subject="p-2", scope="care", ref="latex")
    memory.remember("The claim is disputed.", subject="p-3", scope="care")
    memory.privacy.fulfil(memory.privacy.receive("erasure", subject="p-2").id)
    memory.retention.hold(subject="p-3", reason="Litigation")
    with suppress(ErasureHeld):
        memory.erase(subject="p-3")
    memory.maintenance.rotate_signing_key()
    nurse.recall("What is the warfarin dose?", subject="p-1")
    nurse.resolve(nurse.recall("What is the allergy?", subject="p-2").receipt, "asked_user")
    memory.retention.sweep()


def main():
    ticks, start = count(), datetime(2026, 3, 2, 9, tzinfo=UTC)
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "store")
        with Memory.open(store, clock=lambda: start + timedelta(seconds=next(ticks))) as memory:
            live(memory)
            memory.audit.report(Path(scratch, "report"))
        for name in ("index", "locks"):
            shutil.rmtree(store / name)
        with closing(sqlite3.connect(store / "ledger.db")) as database:
            database.execute("VACUUM")
        shutil.make_archive(str(Path(__file__).with_name(f"format-{FORMAT}")), "zip", scratch)


if __name__ == "__main__":
    main()
