"""Saves a small store beside this script, with a backup that its journal is ahead of.

Run it with the release whose format it is to stand for. A saved store is never made again.
"""

import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from attestmem import ALL, ErasureHeld, Memory
from attestmem.ledger.envelope import FORMAT


def hold_and_erase(memory, held, erased):
    memory.retention.hold(subject=held, reason="Litigation")
    with suppress(ErasureHeld):
        memory.erase(subject=erased)


def objects(memory, subject):
    memory.privacy.fulfil(memory.privacy.receive("objection", subject=subject, purpose="Marketing").id)


def live(memory, backup):
    notes = {
        name: memory.remember(f"{name} takes 500 mg.", subject=name)
        for name in [f"p-{n}" for n in range(1, 8)]
    }
    memory.grant("mailer", subject=ALL, purpose="Marketing")
    hold_and_erase(memory, "p-1", "p-1")
    objects(memory, "p-2")
    memory.maintenance.backup(backup)
    memory.people.link("p-3", "three@example.org")
    hold_and_erase(memory, "three@example.org", "p-3")
    memory.people.link("p-4", "four@example.org")
    objects(memory, "four@example.org")
    memory.erase(subject="p-5")
    memory.correct(notes["p-6"].id, "p-6 takes 5 mg.")
    memory.quarantine([memory.correct(notes["p-7"].id, "p-7 takes 5000 mg.")])


def main():
    ticks, start = count(), datetime(2026, 3, 2, 9, tzinfo=UTC)
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "store")
        with Memory.open(store, clock=lambda: start + timedelta(seconds=next(ticks))) as memory:
            live(memory, Path(scratch, "backup"))
        for name in ("index", "locks"):
            shutil.rmtree(store / name)
        with closing(sqlite3.connect(store / "ledger.db")) as database:
            database.execute("VACUUM")
        shutil.make_archive(str(Path(__file__).with_name(f"backup-{FORMAT}")), "zip", scratch)


if __name__ == "__main__":
    main()
