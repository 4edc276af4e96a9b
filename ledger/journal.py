"""The events that the anchor keeps for a restore, as lines that can be checked alone.

A line holds an event's sealed parts as the ledger does, so destroying a key erases them here too.
"""

import heapq
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import takewhile
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, bindparam, select

from attestmem.ledger.envelope import Envelope, commit_to
from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.events import EVENT_TYPES, Event
from attestmem.ledger.events.log import KeysRetired, NameRegistered
from attestmem.ledger.events.oversight import RegisterSet
from attestmem.ledger.events.people import MentionReviewed, PersonRegistered
from attestmem.ledger.events.records import MemoryChallenged, MemoryCorrected
from attestmem.ledger.events.schedules import DestructionApproved, DestructionListed, MinimumOverridden
from attestmem.ledger.events.settings import CalibrationSet, FactRulesSet
from attestmem.ledger.files.anchor import Anchor, Marks
from attestmem.ledger.files.vault import Vault
from attestmem.ledger.log import FACTS, Entry, Ledger, OpenedEvent, Part
from attestmem.ledger.sealing import unseal
from attestmem.ledger.storage.prepared import Prepared
from attestmem.ledger.storage.schema import bodies

Line = dict[str, Any]

_PARTS = Prepared(select(bodies.c.name, bodies.c.sealed).filter_by(position=bindparam("position")))
# Formats 1 and 2 logged these, and did not journal them.
_ADDED_IN_FORMAT_3: tuple[type[Event], ...] = (
    *(NameRegistered, PersonRegistered, MentionReviewed, MemoryCorrected, MemoryChallenged),
    *(DestructionApproved, DestructionListed, MinimumOverridden, CalibrationSet, FactRulesSet, RegisterSet),
)


@dataclass(frozen=True, slots=True)
class Journaled:
    entry: Entry[Any]
    sealed: Mapping[str, bytes]
    line: Line
    envelope: Envelope

    def parts(self, ledger: Ledger) -> dict[str, Part]:
        """Those whose keys the ledger's vault has."""
        opened = {}
        for name, sealed in self.sealed.items():
            slot, context = self.entry.slots[name], ledger.part_context(self.entry.position, name)
            if (key := ledger.vault.key(slot)) and (data := unseal(key, sealed, context)) is not None:
                opened[name] = Part(slot, data)
        return opened


def _kept(event: OpenedEvent) -> bool:
    if event.envelope.type == NameRegistered.__name__:
        # End users and purposes are erased by way of the reads that stated them, which a restore loses.
        return json.loads(event.facts)["kind"] not in ("user", "purpose")
    if event.envelope.type == KeysRetired.__name__:
        # The first kind is frequent and needs no explaining. The others bind only the log that has them.
        return json.loads(event.facts)["reason"] not in ("causes_attributed", "restored", "lost")
    return True


def _lines(connection: Connection, events: Collection[OpenedEvent]) -> list[Line]:
    found = []
    for event in filter(_kept, events):
        line: Line = {"leaf": event.leaf.decode(), "salt": event.salt.hex(), "facts": event.facts.decode()}
        digests = event.envelope.parts
        # The probes of an erasure hold pieces of keys, which have no place outside the ledger.
        if names := digests.keys() - {FACTS, "probes"}:
            # A damaged part is left out, or it would spoil the journal that mends the damage.
            line["parts"] = {
                name: sealed.hex()
                for name, sealed in _PARTS.tuples(connection, position=event.envelope.position)
                if name in names and isinstance(sealed, bytes) and sha256(sealed).hexdigest() == digests[name]
            }
        found.append(line)
    return found


def lines(ledger: Ledger, connection: Connection, start: int, end: int) -> list[Line]:
    kinds = [kind for kind in EVENT_TYPES.values() if kind.after_restore != "lost"]
    return _lines(connection, list(ledger.opened_events(connection, start, end, kinds)))


def left_out(ledger: Ledger, connection: Connection, start: int = 0) -> list[Line]:
    """The lines that the releases of formats 1 and 2 did not write for their events."""
    found = ledger.opened_events(connection, start, types=_ADDED_IN_FORMAT_3)
    return _lines(connection, list(takewhile(lambda event: event.envelope.format < 3, found)))


def in_order(journal: Sequence[Journaled]) -> list[Journaled]:
    """Each event once, with those that were `left_out` and added later put where they happened."""
    timely: dict[bytes, Journaled] = {}
    late: dict[bytes, Journaled] = {}
    for each in journal:
        is_late = each.envelope.format < 3 and isinstance(each.entry.event, _ADDED_IN_FORMAT_3)
        (late if is_late else timely).setdefault(each.entry.hash, each)
    time = attrgetter("entry.time")
    return list(heapq.merge(timely.values(), sorted(late.values(), key=time), key=time))


def write(ledger: Ledger, before: Marks, checkpoint: str, added: Sequence[Line]) -> None:
    """Add lines to the anchor, after the keys of the names among them. It needs the anchor's lock."""
    named = (json.loads(line["facts"]) for line in added if "name" in line.get("parts", ()))
    ledger.anchor.keep_keys(ledger.vault, [facts["slots_of_parts"]["name"] for facts in named])
    ledger.anchor.advance(ledger.vault, before, checkpoint, added, ledger.time.believed)


def complete(ledger: Ledger, checkpoint: str) -> None:
    """Add to the journal of an earlier format what it `left_out`. `checkpoint` is the anchor's."""
    with ledger.anchor.lock(), ledger.reading() as connection:
        marks = ledger.anchor.marks(ledger.vault)
        present = {line["leaf"] for line in ledger.anchor.journal(marks)}
        missing = [line for line in left_out(ledger, connection) if line["leaf"] not in present]
        write(ledger, marks, marks.checkpoint or checkpoint, missing)


def read(anchor: Anchor, vault: Vault) -> Iterator[Journaled]:
    """The anchor's journal. Only once all of it is read is it known to be whole."""
    return map(parse, anchor.journal(anchor.marks(vault)))


def parse(line: Line) -> Journaled:
    try:
        leaf, salt, facts = line["leaf"].encode(), bytes.fromhex(line["salt"]), line["facts"].encode()
        envelope = Envelope.decode(leaf, json.loads(leaf)["position"])
        sealed = {name: bytes.fromhex(data) for name, data in line.get("parts", {}).items()}
        whole = all(sha256(data).hexdigest() == envelope.parts[name] for name, data in sealed.items())
        entry = OpenedEvent(leaf, envelope, salt, facts).entry()
        if entry and whole and commit_to(salt, facts) == envelope.facts:
            return Journaled(entry, sealed, line, envelope)
    except (IntegrityError, ValueError, TypeError, KeyError, AttributeError):
        pass
    raise Anchor.damaged()
