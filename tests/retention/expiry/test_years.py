"""Seeded years in which everything that officers and operators do happens in any order."""

import os
import random
import shutil
from contextlib import suppress

import pytest

from attestmem import ALL, ErasureHeld, InvalidInput, verify_offline
from attestmem.retention.expiry.policy import Policy
from attestmem.runtime.restoration import restore
from support import bytescan
from support.standin import StandInModels

SEEDS = range(int(os.environ.get("ATTESTMEM_TEST_YEARS", "3")))
KINDS = ("access", "rectification", "restriction", "erasure", "erasure")


class Years:
    def __init__(self, seed, open_memory, folder, clock):
        self.random, self.folder, self.clock = random.Random(seed), folder, clock
        self.open = lambda: open_memory(clock=clock, keep_queries=True, attribution_seconds=3600)
        self.memory = self.open()
        self.memory.grant("bot", subject=ALL, scope="chat")
        self.key = self.memory.maintenance.verifier_keys().current
        self.people, self.written, self.gone = ["Person 0x", "Person 1x", "Person 2x"], [], set()
        self.backups, self.erased, self.count = [], set(), 0

    def number(self):
        self.count += 1
        return self.count + 10

    def someone(self):
        return self.random.choice(self.people)

    def write(self):
        choose, stored = self.random.choice, [each.id for each in self.memory.records()]
        links = choose([{}, {}, {"mentions": [self.someone()]}, {"derived_from": stored[-1:]}])
        scope, text = choose(["chat", "chart", f"new {len(self.backups)}"]), f"Parcel {self.number()}x left"
        self.written.append(self.memory.remember(text, subject=self.someone(), scope=scope, **links))

    def ask(self):
        who = self.someone()
        self.memory.acting_as("bot").recall(f"Parcel left {who}", subject=self.random.choice([who, None]))

    def wait(self):
        self.clock.advance(days=self.random.choice([1, 20, 200]))

    def policy(self):
        age = self.random.choice(["30 days", "300 days", "forever"])
        scopes = {"chat": {"max_age": "25 days"}, f"new {len(self.backups)}": {"max_age": "2 years"}}
        policy = Policy(content={"max_age": age}, scopes=scopes, audit={"max_age": "7 months"})
        self.memory.retention.set_policy(policy, confirm=True)

    def sweep(self):
        retention = self.memory.retention
        retention.sweep()
        left = retention.sweep(dry_run=True)
        assert (left.records, left.queries, left.tombstones, left.audit_days) == (0, 0, 0, 0)

    def hold(self):
        if holds := self.memory.retention.holds():
            self.memory.retention.release(holds[0].id)
        else:
            self.memory.retention.hold(subject=self.someone(), reason="A claim")

    def digest(self, who):
        return self.memory.retention.preview(subject=who).effect.digest

    def erase(self):
        who = self.someone()
        with suppress(ErasureHeld):
            self.memory.erase(subject=who, expect=self.digest(who))
            self.erased.add(who)
            self.people[self.people.index(who)] = f"Person {self.number()}x"

    def request(self):
        privacy = self.memory.privacy
        waiting = [each for each in privacy.requests() if each.state == "open"]
        if not waiting:
            privacy.receive(self.random.choice(KINDS), subject=self.someone(), note="By letter")
            return
        privacy.package(waiting[0].id)
        try:
            erased = waiting[0].subject if waiting[0].kind == "erasure" else None
            privacy.fulfil(waiting[0].id, expect=erased and self.digest(erased))
        except InvalidInput:
            assert waiting[0].kind == "rectification"
            privacy.refuse(waiting[0].id, ground="unfounded", reason="It is right")

    def rotate(self):
        self.memory.maintenance.rotate_signing_key()

    def back_up(self):
        self.backups.append(self.folder.with_name(f"backup{len(self.backups)}"))
        self.memory.maintenance.backup(self.backups[-1])
        if self.random.random() < 0.3:
            shutil.rmtree(self.backups[-1] / "keys")

    def restore(self):
        if not self.backups:
            return
        self.note_what_is_gone()
        self.memory.close()
        restore(self.folder, self.backups[-1], replace=True, models=StandInModels(), clock=self.clock)
        self.memory = self.open()
        self.memory.maintenance.confirm_restore()
        self.memory.retention.sweep()

    def note_what_is_gone(self):
        """A record that no agent gets back once it has been erased, or has expired outside a hold."""
        readable = {each.id for each in self.memory.records()}
        assert not self.gone & {each.id for each in self.memory.acting_as("bot").records()}
        self.gone |= {each.id for each in self.written} - readable

    def lists(self):
        retention, privacy = self.memory.retention, self.memory.privacy
        reads = list(self.memory.audit.reads())
        due = retention.sweep(dry_run=True)
        return retention.erasures(), retention.holds(), privacy.requests(closed=True), reads, due

    def check(self):
        self.note_what_is_gone()
        before = self.lists()
        self.memory.rebuild()
        assert self.lists() == before
        assert self.memory.verify().ok
        report = self.memory.audit.report(self.folder.with_name("report"))
        assert verify_offline(report.folder, key=self.key).figures == report.figures
        assert report.figures.reads == len(before[3])
        assert not bytescan.found(report.folder, {b"Person ", b"Parcel "})
        opened = bytescan.readable(self.memory)
        assert not [name for name in self.erased if name in opened]


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_comes_back_and_everything_verifies(seed, open_memory, folder, clock):
    years = Years(seed, open_memory, folder, clock)
    steps = (
        "write write write ask ask wait wait policy sweep hold erase request request rotate back_up restore"
    )
    for number, step in enumerate(years.random.choices(steps.split(), k=60), 1):
        print(step)
        getattr(years, step)()
        if number % 30 == 0:
            years.check()
    for hold in years.memory.retention.holds():
        years.memory.retention.release(hold.id)
    assert {each.state for each in years.memory.retention.erasures()} <= {"certified"}
    assert {each.state for each in years.memory.privacy.requests()} <= {"open"}
