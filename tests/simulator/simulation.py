"""From a seed: random operations on a store and a model, a fault in each, and the promises after it."""

import atexit
import os
import random
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import timedelta
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from simulator import damage, promises
from simulator.disk import Disk, Killed
from simulator.model import POLICY, Model, Note
from simulator.promises import AGENT, Broken, require, truth_or_error

from attestmem import AttestmemError, ClockError, Memory, restore
from attestmem.config.store import load_config as _load_config
from attestmem.ledger import verification
from attestmem.runtime import assembly, checksum, lifetime
from support import bytescan
from support.clock import FakeClock
from support.standin import StandInModels

FAULTS = {"kill": 4, "power": 6, "fsync": 6, "full": 6, "damage": 3, "clock": 2, "restore": 3}
"""How often each is chosen."""
FAULTS_PER_SEED = 20

_OPERATIONS = {
    "remember": 8,
    "correct": 1,
    "erase": 2,
    "erase_one": 1,
    "grant": 2,
    "revoke": 2,
    "hold": 2,
    "sweep": 1,
}
# About how many steps each takes on the disk. A fault that falls past the last one strikes after the answer.
_STEPS = {"remember": 7, "correct": 2, "grant": 3, "revoke": 14, "hold": 14, "restore": 150, "sweep": 60}
_LITIGANT = Note("Litigant", "default", "claim", "The claim is disputed", 0)
_NOT_REMADE = (
    "ledger.db",
    "config.toml",
    "keys/root.key",
    "keys/master.key",
    "keys/slots",
    "anchor/tombstones",
)
_SETTINGS = {"max_idle_days": 400}
_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def _pick(chance, weights):
    return chance.choices(list(weights), list(weights.values()))[0]


class Simulation:
    def __init__(self, seed, root, faults):
        self.chance, self.faults, self.counts = random.Random(seed), faults, Counter()
        self.root, self.folder = root, root / "store"
        self.disk, self.clock, self.day = Disk(self.folder), FakeClock(), 0
        self.options = {"models": StandInModels(), "clock": self.clock, **_SETTINGS}
        self.memory, self.model, self.backup = None, Model(), None
        self.gone = set()
        """The keys and vectors of what is certified as erased."""
        self.serial, self.story = 0, ["begun"]

    def run(self):
        self.open()
        self.memory.retention.set_policy(POLICY)
        for operation in (lambda: self.write(_LITIGANT), self.remember, self.grant):
            call, self.model, _ = operation()
            call()
        while self.counts.total() < FAULTS_PER_SEED:
            fault = _pick(self.chance, self.faults)
            self.story.append(fault)
            self.counts[fault] += getattr(self, f"inject_{fault}")()
        # Damage that a fault has left would still be there, so the whole of `verify` runs only once.
        self.memory.verify()

    def open(self):
        self.memory = Memory.open(self.folder, **self.options)

    def close(self):
        if self.memory is not None:
            memory, self.memory = self.memory, None
            with suppress(Killed):
                memory.close()

    # Each operation gives its call, the model after it, and the traces that it must remove.

    def write(self, note):
        def call():
            self.memory.remember(note.text, subject=note.subject, scope=note.scope, ref=note.ref)

        return call, self.model.with_note(note), set()

    def subjects(self):
        return sorted({each.subject for each in self.model.live(self.day)} - {_LITIGANT.subject})

    def text(self):
        self.serial += 1
        return " ".join("".join(self.chance.choices("bcdfgklmnprtvz", k=7)) for _ in range(3))

    def remember(self):
        text = self.text()
        subject = self.chance.choice([*self.subjects()[:3], f"Person-{self.serial:03d}"])
        return self.write(
            Note(
                subject, self.chance.choice(["default", "default", "chat"]), f"r{self.serial}", text, self.day
            )
        )

    def some_note(self):
        note = self.chance.choice([each for each in self.model.live(self.day) if each != _LITIGANT])
        return note, next(each.id for each in self.memory.records(note.subject) if each.ref == note.ref)

    def correct(self):
        (note, record), text = self.some_note(), self.text()
        return (
            lambda: self.memory.correct(record, text),
            self.model.with_note(note._replace(text=text)),
            set(),
        )

    def erasing(self, notes, subject, /, **what):
        def call():
            certified = self.memory.erase(**what).records_erased
            # What has expired is counted too, if no sweep has taken it yet.
            live = len(set(notes).intersection(self.model.live(self.day)))
            require(live <= certified <= len(notes), f"lie: {certified} records certified of {notes}")

        traces = bytescan.traces(
            self.memory, self.folder, subject or "no one at all", [each.text for each in notes]
        )
        after = self.model.without(set(notes).intersection(self.model.live(self.day)), self.day, subject)
        return call, after, traces.keys | traces.vectors

    def erase(self):
        subject = self.chance.choice(self.subjects())
        return self.erasing(
            [each for each in self.model.notes if each.subject == subject], subject, subject=subject
        )

    def erase_one(self):
        note, record = self.some_note()
        return self.erasing([note], None, records=[record])

    def grant(self):
        if not (
            free := [each for each in self.subjects() if each not in self.model.granted | self.model.revoked]
        ):
            return self.remember()
        subject = self.chance.choice(free)
        return (
            lambda: self.memory.grant(AGENT, subject=subject),
            replace(self.model, granted=self.model.granted | {subject}),
            set(),
        )

    def revoke(self):
        if not (open_ := [each for each in self.memory.grants() if each.subject in self.subjects()]):
            return self.grant()
        grant = self.chance.choice(open_)
        after = replace(
            self.model,
            granted=self.model.granted - {grant.subject},
            revoked=self.model.revoked | {grant.subject},
        )
        return lambda: self.memory.revoke(grant.id), after, set()

    def hold(self):
        after = replace(self.model, held=not self.model.held)
        if holds := self.memory.retention.holds():
            return lambda: self.memory.retention.release(holds[0].id), after, set()
        return lambda: self.memory.retention.hold(subject=_LITIGANT.subject, reason="Claim"), after, set()

    def sweep(self):
        self.pass_days(self.chance.choice([7, 21]))
        return lambda: self.memory.retention.sweep(), self.model, set()

    def pass_days(self, days):
        self.day += days
        self.clock.advance(days=days)
        self.memory.retention.holds()  # The store learns of the time from any logged call.

    def choose(self):
        name = _pick(self.chance, _OPERATIONS) if self.subjects() else "remember"
        self.story.append(name)
        return name, *getattr(self, name)()

    def attempt(self, call, after, traces, fault=None, steps=0):
        """Gives the models that the store may show now. After an error, the call may have taken effect."""
        self.disk.heal()
        self.disk.arm(fault, self.chance.randrange(steps + 1))
        try:
            call()
            if self.memory is not None:
                self.memory._store.indexer.wait()
        except (AttestmemError, Killed) as error:
            self.story.append(f"{type(error).__name__} at step {self.disk.steps}: {error}")
            require(self.disk.struck or fault is None, f"loss: {error!r} with no fault")
            return [(self.model, set()), (after, traces)]
        self.gone |= traces
        return [(after, traces)]

    def check(self, candidates):
        if self.memory is None:
            self.open()
        self.memory._runtime.eraser.finish()  # As the upkeep would within seconds.
        self.model = promises.matching(self.memory, [model for model, _ in candidates], self.day)
        self.gone |= next(traces for model, traces in candidates if model is self.model)
        promises.check_answers(self.memory, self.model, self.day, self.chance)
        verification.check_log(self.memory._store.ledger)
        promises.check_gone(self.folder, self.gone)

    def crash(self, *, power):
        self.disk.fault, self.disk.struck = "kill", True
        self.close()
        self.disk.heal()
        if (
            self.chance.random() < 0.2
        ):  # Without it the tables are replayed, which is slow, and hides faults in them.
            checksum.forget(self.folder)
        if power:
            self.disk.cut_power(self.chance)
        if not (self.folder / "anchor" / "installing").exists():
            promises.check_gone(self.folder / "keys" / "slots", self.gone)

    # Each fault gives the number that struck.

    def inject_kill(self, *, power=False):
        name, *operation = self.choose()
        candidates = self.attempt(*operation, "kill", _STEPS.get(name, 150))
        self.crash(power=power)
        self.check(candidates)
        return 1

    def inject_power(self):
        return self.inject_kill(power=True)

    def inject_fsync(self, fault="fsync"):
        name, *operation = self.choose()
        candidates = self.attempt(*operation, fault, _STEPS.get(name, 150) * 2 // 3)
        struck = self.disk.struck
        self.disk.heal()
        if struck:
            self.check(candidates)
        else:
            self.model = candidates[0][0]
        return int(struck)

    def inject_full(self):
        return self.inject_fsync("full")

    def inject_clock(self):
        _, *operation = self.choose()
        jump = timedelta(days=self.chance.choice([3650, 500, -3650, -40, -2]))
        self.story.append(str(jump))
        if self.chance.random() < 0.3:
            self.close()
        self.clock.now += jump
        if self.memory is None:
            self.open()
        candidates = self.attempt(*operation)
        with suppress(ClockError):
            self.memory.retention.sweep()
            raise Broken("loss: a sweep ran by a wrong clock")
        with truth_or_error(errors_allowed=True):
            promises.matching(self.memory, [model for model, _ in candidates], self.day)
        if jump.days == 500:  # The store has lain idle, and the clock is right.
            self.day += 500
            self.memory.confirm_time(self.clock.now)
        else:
            self.clock.now -= jump
        self.check(candidates)
        return 1

    def inject_restore(self):
        if self.backup is None:
            self.backup = self.model
            self.memory.maintenance.backup(self.root / "backup")
            return 0
        origin = self.memory.maintenance.verifier_keys().origin
        self.close()
        how, after = self.chance.choice(["ledger lost", "kill", "power"]), self.model.restored(self.backup)
        self.story.append(how)
        if how == "ledger lost":
            (self.folder / "ledger.db").unlink()
        fault = None if how == "ledger lost" else "kill"
        candidates = self.attempt(
            lambda: restore(self.folder, self.root / "backup", replace=True, **self.options),
            after,
            set(),
            fault,
            _STEPS["restore"],
        )
        if fault:
            self.crash(power=how == "power")
        if len(candidates) > 1:  # The two may look alike, and differ in what has expired or was revoked.
            self.open()
            restored = self.memory.maintenance.verifier_keys().origin != origin
            candidates = [candidates[restored]]
        self.check(candidates)
        self.memory.maintenance.confirm_restore()
        return 1

    def inject_damage(self):
        _, *operation = self.choose()
        while_open = self.chance.random() < 0.4
        if not while_open:
            self.close()
        sound, older = self.root / "sound", self.root / "older"
        shutil.rmtree(older, ignore_errors=True)
        if sound.exists():
            sound.rename(older)
        shutil.copytree(self.folder, sound, ignore=shutil.ignore_patterns("index", "*-shm"))
        by_part = {}
        for path in damage.files_of(self.folder):
            name = path.relative_to(self.folder)
            if not (while_open and name.name.startswith("ledger.db")):
                by_part.setdefault(name.parts[:2], []).append(name)
        name = self.chance.choice(self.chance.choice(list(by_part.values())))
        kind = self.chance.choice(damage.KINDS if (older / name).exists() else damage.KINDS[:-1])
        self.story.append(f"{name} {kind} {'while open' if while_open else ''}")
        damage.damage(self.folder / name, kind, self.chance, older / name)
        self.disk.settle()
        gone, model = set(self.gone), self.model
        try:
            candidates = self.work_while_damaged(operation)
            self.memory.repair(apply=True, key_backup=str(sound / "keys"))
            self.check(candidates)
            self.close()
            self.open()
        except AttestmemError as error:
            beyond_repair = str(name).startswith(_NOT_REMADE) or (
                kind == "older" and name.parts[0] == "anchor"
            )
            require(beyond_repair, f"loss: the log could have mended {error!r}")
            self.close()
            shutil.rmtree(self.folder)
            shutil.copytree(sound, self.folder)
            self.disk.settle()
            self.gone = gone
            self.check([(model, set())])
        return 1

    def work_while_damaged(self, operation):
        if self.memory is None:
            self.open()
        promises.check_answers(self.memory, self.model, self.day, self.chance, errors_allowed=True)
        with truth_or_error(errors_allowed=True):
            promises.matching(self.memory, [self.model], self.day)
        candidates = self.attempt(*operation)
        if len(candidates) == 1:
            promises.check_gone(self.folder, candidates[0][1])
        return candidates


@cache
def _workplace():
    """One folder for all seeds, so that the store's settings and compiled statements can be kept."""
    root = Path(tempfile.mkdtemp(dir=_MEMORY)).resolve()
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return root, cache(assembly.sqlite_engine), _load_config(root / "run" / "store", _SETTINGS)


def simulate(seed, faults=FAULTS):
    """Gives the number of faults of each kind. A failure says which seed repeats it."""
    root, engines, config = _workplace()
    shutil.rmtree(root / "run", ignore_errors=True)
    simulation, noise = Simulation(seed, root / "run", faults), random.Random(seed).randbytes

    def load_config(*given):
        return _load_config(*given) if simulation.story[-1].startswith("config.toml") else config

    with ExitStack() as held:
        for module, name, value in (
            (os, "urandom", noise),
            (random, "_urandom", noise),
            (lifetime, "_keep_doing", lambda *_: SimpleNamespace(join=lambda: None)),
            (lifetime, "load_config", load_config),
            (assembly, "sqlite_engine", engines),
        ):
            held.enter_context(mock.patch.object(module, name, value))
        held.enter_context(simulation.disk.installed())
        held.callback(simulation.close)
        held.callback(simulation.disk.heal)
        try:
            simulation.run()
        except Exception as error:
            story = "; ".join(simulation.story[-8:])
            again = f"python benchmarks/faults.py --seed {seed} --faults 1"
            raise Broken(f"{error}\nAfter: {story}\nRepeat it with: {again}") from error
    return simulation.counts
