"""Two stores in which the caller has the same grants and sees the same records.

Both follow one seeded script on one timetable. The bare world skips every step that the caller cannot see.
"""

import random
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from attestmem import ALL, ErasureHeld, FactRule, Memory
from attestmem.adapters.items import SOURCE, fact_key, packed
from attestmem.retention.expiry.policy import Policy

CALLER = "agent"
START = datetime(2026, 3, 2, 9, tzinfo=UTC)
WRITERS = ("nurse", "clerk")
SOURCES = (None, "registry", "phone")
FACTS = {
    "address": ("The postal address is {}", "What is the postal address?", ("Mill Lane 4", "Oak Road 9")),
    "dose": ("The insulin dose is {} units", "What is the insulin dose?", ("12", "18", "24")),
    "refund": ("The refund amount was {} EUR", "What was the refund amount?", ("240", "75")),
    "contact": ("The emergency contact is {}", "Who is the emergency contact?", ("Ines", "Marek")),
}
CHAT = ("Which pharmacy do you use?", "The one by the station.", "I prefer morning visits.", "Thanks, noted.")

OPEN = [("ada", "care"), ("ada", "scratch"), ("ben", "care"), ("cy", "public")]
# Each kind of place that the caller cannot see into, as a subject and a scope.
HIDDEN = {
    "another scope": ("ada", "legal"),
    "another subject": ("dan", "care"),
    "write-only": ("ada", "inbox"),
    "revoked": ("ben", "billing"),
    "lapsed": ("ada", "billing"),
    "erased records": ("ada", "care"),
    "erased subject": ("eve", "public"),
    "expired": ("ada", "scratch"),
    "restricted": ("fay", "public"),
    "objected": ("hal", "public"),
    "quarantined": ("ben", "care"),
    "held subject": ("gus", "public"),
    "held records": ("cy", "public"),
}
SUBJECTS = sorted({subject for subject, _ in (*OPEN, *HIDDEN.values())} | {"nobody"})
# A repeat of their refs is `Erased`, which is the one stated exception.
GONE = ("erased records", "erased subject", "expired", "held subject", "held records")


class SetClock:
    def __init__(self):
        # Never a whole second, so that all times are printed at one length.
        self.now = START + timedelta(milliseconds=1)

    def __call__(self):
        return self.now


@dataclass
class World:
    memory: Memory
    clock: SetClock
    folder: object
    crowded: bool
    ids: dict = field(default_factory=dict)
    """By label. In the bare world, a hidden record's is one that was never stored."""
    visible: list = field(default_factory=list)
    hidden: dict = field(default_factory=lambda: {kind: [] for kind in HIDDEN})
    moments: list = field(default_factory=list)

    def tick(self, **length):
        self.clock.now += timedelta(**(length or {"minutes": 1}))


class _Script:
    """Every random choice is made in both worlds, so that they keep in step."""

    def __init__(self, world, seed):
        self.world, self.rng, self.owner = world, random.Random(seed), world.memory
        self.seen = set()

    def step(self, happens, act):
        self.world.tick()
        return act() if happens or self.world.crowded else None

    def write(self, kind, text, *, by="nurse", place=None, derived_from=(), **fields):
        """`kind` is one of `HIDDEN`, or None for a visible record."""
        world, label = self.world, f"{kind or 'visible'} {len(self.world.ids)}"
        subject, scope = HIDDEN[kind] if kind else place
        sources = [world.ids[each] for each in derived_from if world.crowded or each in self.seen]
        fields |= {"subject": subject, "scope": scope, "derived_from": sources}
        record = self.step(not kind, lambda: self.owner.acting_as(by).remember(text, **fields))
        world.ids[label] = record.id if record else uuid.uuid4().hex
        (world.hidden[kind] if kind else world.visible).append(label)
        self.seen.update([] if kind else [label])
        return label

    def revise(self, label, call, *args, by="clerk", **kwargs):
        method = getattr(self.owner.acting_as(by), call)
        self.step(label in self.seen, lambda: method(self.world.ids[label], *args, **kwargs))

    def fact(self, key):
        return FACTS[key][0].format(self.rng.choice(FACTS[key][2]))

    def random_write(self, kind):
        rng, world = self.rng, self.world
        place = HIDDEN[kind] if kind else rng.choice(OPEN)
        key, shape = rng.choice(list(FACTS)), rng.choice(["note", "fact", "fact", "turn", "item"])
        text, fields = self.fact(key), {"by": rng.choice(WRITERS), "place": place}
        number = len(world.hidden[kind] if kind else world.visible)
        fields["ref"] = f"gone-{kind}-{number}" if kind in (*GONE, "quarantined") else f"ref-{number}"
        if shape == "fact":
            fields |= {"key": key, "source": rng.choice(SOURCES), "confidence": rng.choice([1.0, 0.8])}
        elif shape == "turn":
            text = rng.choice((*CHAT, text))
            fields |= {"thread": "call", "speaker": rng.choice(["Ada", "Noor"])}
            fields["occurred_at"] = rng.choice([None, START + timedelta(minutes=rng.randrange(200))])
        elif shape == "item":
            namespace = (place[0], rng.choice(["notes", place[1]]))
            metadata = packed(namespace, key, {"text": text, "n": number}, indexed=True)
            fields |= {"key": fact_key(namespace, 0, key), "source": SOURCE, "metadata": metadata}
        if rng.random() < 0.3:
            fields["mentions"] = [rng.choice(["ada", "ben", "dan"])]
        # A record goes with its source, so a visible one derives only from hidden ones that stay.
        sources = world.visible if kind else world.hidden["another scope"]
        if rng.random() < 0.3 and sources:
            fields["derived_from"] = [rng.choice(sources)]
        label = self.write(kind, text, **fields)
        if rng.random() < 0.4:
            target = rng.choice(world.hidden[kind]) if kind and kind != "expired" else label
            call, by = rng.choice(["correct", "challenge", "support", "reverify"]), rng.choice(WRITERS)
            extra = {"text": self.fact(key)} if call == "correct" else {"source": rng.choice(SOURCES)}
            self.revise(target, call, by=by, **extra)

    def grants(self):
        owner, both = self.owner, ("read", "write")
        for writer in WRITERS:
            owner.grant(writer, subject=ALL, actions=both)
        owner.grant(CALLER, subject="ada", scope="care", actions=both)
        owner.grant(CALLER, subject="ada", scope="scratch")
        owner.grant(CALLER, subject="ada", scope="inbox", actions=("write",))
        owner.grant(CALLER, subject="ada", scope="billing", expires_at=START + timedelta(days=1))
        owner.grant(CALLER, subject="ben", scope="care")
        owner.grant(CALLER, subject=ALL, scope="public", actions=both)
        owner.revoke(owner.grant(CALLER, subject="ben", scope="billing").id)
        owner.set_rules(
            [
                FactRule(key="weight", fresh_for=timedelta(days=2)),
                FactRule(key="dose", precedence=("registry",)),
            ]
        )
        owner.retention.set_policy(Policy.model_validate({"scopes": {"scratch": {"max_age": "7 days"}}}))

    def set_pieces(self):
        """One case of each outcome, and hidden records that would change it if they counted."""
        ada, ben = OPEN[0], OPEN[2]
        self.write(None, "The body weight is 61 kg", place=ada, key="weight", occurred_at=START)
        self.write("another scope", "The body weight is 64 kg", key="weight")
        for source, group in (("phone", "A+"), ("registry", "O-")):
            self.write(None, f"The blood group is {group}", place=ada, key="blood", source=source)
        self.write("erased records", "The blood group is O-", key="blood", source="phone", ref="gone")
        for kind in ("write-only", "another scope", "another subject"):
            self.write(kind, "The refund amount was 240 EUR", ref="shared")
        for place in (ada, ben):
            self.write(None, "The spoken language is Dutch", place=place, key="language")
        for kind in [each for each in HIDDEN if each != "expired"]:
            self.revise(self.write(kind, "The spoken language is Polish", key="language"), "challenge")
        source = self.write("another scope", "The lawsuit concerns a fall in the bathroom")
        summary = self.write(None, "A grab rail was fitted in the bathroom", place=ada, derived_from=[source])
        self.revise(source, "correct", "The lawsuit concerns a fall on the stairs")
        self.revise(self.write(None, "The shoe size is 38", place=ada), "challenge")
        self.revise(summary, "support")
        self.write(None, CHAT[0], place=ada, thread="visit", speaker="Noor")
        self.write("another scope", "Do you know the safe combination?", thread="visit", speaker="Noor")
        self.write(None, CHAT[1], place=ada, thread="visit", speaker="Ada")
        self.write("another scope", "The safe combination is 4471. " + "It is kept in the study. " * 60)
        # The stand-in judge takes a relation's name in a record for that relation.
        dentist = self.write(None, "The dentist is Dr Abel", place=ada, metadata={"Status": "open"})
        for kind in ("replaces", "retracts", "amends", "disputes"):
            self.write("another scope", f"{kind}: the dentist is Dr Cho", metadata={"Status": "open"})
        self.write("another scope", "The dentist is Dr Dahl", replaces=[self.world.ids[dentist]])
        self.write(None, "The optician is Ek", place=ada, speaker="Ada")
        self.write("erased records", "retracts: not the optician", speaker="Ada", ref="gone too")
        self.write(None, "replaces: Falk, from now on", place=ada, speaker="Ada")

    def withdraw(self):
        owner, world = self.owner, self.world

        def ids(kind):
            return [world.ids[label] for label in world.hidden[kind]]

        def own_versions(id):
            return [version for version in owner.history(id) if version.id == id]

        def held(subject, /, **what):
            owner.retention.hold(subject=subject, reason="A claim")
            try:
                owner.erase(**what)
            except ErasureHeld:
                return
            raise AssertionError("the hold did not keep the records")

        self.step(False, lambda: owner.erase(records=ids("erased records")))
        self.step(False, lambda: owner.erase(subject="eve"))
        self.step(False, lambda: owner.privacy.fulfil(owner.privacy.receive("restriction", subject="fay").id))
        objection = {"subject": "hal", "scope": "public"}
        self.step(False, lambda: owner.privacy.fulfil(owner.privacy.receive("objection", **objection).id))
        self.step(False, lambda: owner.quarantine([v for id in ids("quarantined") for v in own_versions(id)]))
        self.step(False, lambda: held("gus", subject="gus"))
        self.step(False, lambda: held("cy", records=ids("held records")))

    def play(self, size):
        world, rng = self.world, self.rng
        self.grants()
        for _ in range(4):
            self.random_write("expired")
        world.moments.append(world.clock.now + timedelta(seconds=30))
        world.tick(days=8)
        self.set_pieces()
        kinds = [kind for kind in HIDDEN if kind != "expired"]
        for number in range(size):
            self.random_write(None if rng.random() < 0.45 else rng.choice(kinds))
            if number % 20 == 0:
                world.moments.append(world.clock.now + timedelta(seconds=30))
        self.withdraw()
        self.random_write(None)
        world.tick()


@contextmanager
def two_worlds(folder, seed, models, size=50):
    """The bare world and the crowded one."""
    with ExitStack() as opened:
        worlds = []
        for name in ("bare", "crowded"):
            clock = SetClock()
            memory = opened.enter_context(Memory.open(folder / name, clock=clock, models=models))
            worlds.append(World(memory, clock, folder / name, name == "crowded"))
            _Script(worlds[-1], seed).play(size)
        yield worlds
