"""Random histories of writes, erasures, holds, backups and restores, against a plain model."""

import os
import random
from contextlib import suppress

import pytest

from attestmem import ErasureHeld, IntegrityError, Memory, restore
from support import bytescan
from support.standin import StandInModels

SUBJECTS = ("Ann", "Bob", "Cem")
SEEDS = range(int(os.environ.get("ATTESTMEM_TEST_HISTORIES", "1")))


class History:
    def __init__(self, seed, folder):
        self.chance, self.folder = random.Random(seed), folder
        self.memory = self.open()
        self.written, self.erased, self.revoked, self.backups = {}, set(), set(), []
        self.restored = False
        self.asked = set()
        """Records that some erasure covered, held or not, and so the only ones that may go."""

    def open(self):
        return Memory.open(self.folder, models=StandInModels(), keep_queries=True)

    def visible(self):
        return {record.id for record in self.memory.records()}

    def write(self):
        subject, text = self.chance.choice(SUBJECTS), f"Note {self.chance.getrandbits(40)}"
        sources = sorted(self.visible() & self.written.keys(), key=list(self.written).index)
        derived = [self.chance.choice(sources)] if sources and self.chance.random() < 0.2 else []
        mentions = [self.chance.choice(SUBJECTS)] * (self.chance.random() < 0.2)
        record = self.memory.remember(text, subject=subject, derived_from=derived, mentions=mentions)
        self.written[record.id] = record
        self.memory.recall("Which yacht was leased?", subject=subject)

    def taking_away(self, step):
        before, grants = self.visible(), self.memory.grants()
        with suppress(ErasureHeld):
            step()
        self.erased |= before - self.visible()
        self.revoked |= {each.id for each in grants} - {each.id for each in self.memory.grants()}

    def erase_subject(self):
        subject = self.chance.choice(SUBJECTS)
        self.asked |= {id for id, each in self.written.items() if subject in (each.subject, *each.mentions)}
        self.taking_away(lambda: self.memory.erase(subject=subject))

    def erase_record(self):
        if visible := [id for id in self.written if id in self.visible()]:
            self.asked.add(id := self.chance.choice(visible))
            self.taking_away(lambda: self.memory.erase(records=[id]))

    def grant(self):
        if (grants := self.memory.grants()) and self.chance.random() < 0.5:
            self.taking_away(lambda: self.memory.revoke(grants[0].id))
        else:
            self.memory.grant("nurse", subject=self.chance.choice(SUBJECTS))

    def hold(self):
        if holds := self.memory.retention.holds():
            # What was written while an erasure waited goes with it.
            self.asked |= {
                id for id, each in self.written.items() if holds[0].subject in (each.subject, *each.mentions)
            }
            self.taking_away(lambda: self.memory.retention.release(holds[0].id))
        else:
            self.memory.retention.hold(subject=self.chance.choice(SUBJECTS), reason="A claim")

    def rotate(self):
        self.memory.maintenance.rotate_signing_key()

    def back_up(self):
        out = self.folder.with_name(f"backup{len(self.backups)}")
        self.memory.maintenance.backup(out)
        self.backups.append((out, self.visible()))

    def restore(self):
        out, held = self.chance.choice(self.backups)
        self.memory.close()
        try:
            restore(
                self.folder, out / self.chance.choice(["ledger", "."]), replace=True, models=StandInModels()
            )
        except IntegrityError as error:
            # An earlier restore destroyed the store's own copies of this backup's keys.
            assert "key backup that was made with" in str(error) and self.restored
            restore(self.folder, out, replace=True, models=StandInModels())
        self.memory, self.restored = self.open(), True
        visible = self.visible()
        for id, record in self.written.items():
            if self.asked.intersection(record.derived_from):
                self.asked.add(id)
        assert held - self.asked <= visible <= held - self.erased
        assert not self.revoked & {grant.id for grant in self.memory.grants()}
        assert self.memory.verify().ok and self.memory._runtime.eraser.finish() == 0
        self.erased |= held - visible
        left = bytescan.readable(self.memory)
        assert not any(self.written[id].text in left for id in self.erased)
        assert not bytescan.found(self.folder, {bytescan.vector(self.written[id].text) for id in self.erased})


@pytest.mark.parametrize("seed", SEEDS)
def test_no_history_of_restores_revives_or_loses_anything(seed, folder):
    history = History(seed, folder)
    weights = {
        "write": 8,
        "erase_subject": 2,
        "erase_record": 1,
        "grant": 2,
        "hold": 2,
        "rotate": 0.5,
        "back_up": 2,
        "restore": 2,
    }
    try:
        for step in [
            "write",
            "back_up",
            *history.chance.choices(list(weights), list(weights.values()), k=45),
            "restore",
        ]:
            getattr(history, step)()
    finally:
        history.memory.close()
