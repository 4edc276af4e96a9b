"""The events that the anchor keeps for a restore to repeat, as lines that can be checked alone."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from sqlalchemy import Connection, select

from attestmem.ledger.envelope import Envelope, commit_to
from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.events import EVENT_TYPES
from attestmem.ledger.events.log import KeysRetired
from attestmem.ledger.files.anchor import Anchor
from attestmem.ledger.files.vault import Vault
from attestmem.ledger.log import FACTS, Entry, Ledger, OpenedEvent
from attestmem.ledger.storage.schema import bodies

Line = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Journaled:
    """`sealed` holds the parts as the ledger did, so they are erased with their keys here too."""

    entry: Entry[Any]
    sealed: Mapping[str, bytes]
    line: Line


def _kept(event: OpenedEvent) -> bool:
    if event.envelope.type != KeysRetired.__name__:
        return True
    # The first kind is frequent and needs no explaining. The others bind only the history that logged them.
    return json.loads(event.facts)["reason"] not in ("causes_attributed", "restored", "lost")


def lines(ledger: Ledger, connection: Connection, start: int, end: int) -> list[Line]:
    kinds = [kind for kind in EVENT_TYPES.values() if kind.journaled or kind is KeysRetired]
    found = []
    for event in filter(_kept, list(ledger.opened_events(connection, start, end, kinds))):
        line: Line = {"leaf": event.leaf.decode(), "salt": event.salt.hex(), "facts": event.facts.decode()}
        # The probes of an erasure hold pieces of keys, which have no place outside the ledger.
        if names := event.envelope.parts.keys() - {FACTS, "probes"}:
            parts = select(bodies).filter_by(position=event.envelope.position).where(bodies.c.name.in_(names))
            line["parts"] = {row.name: row.sealed.hex() for row in connection.execute(parts)}
        found.append(line)
    return found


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
            return Journaled(entry, sealed, line)
    except (IntegrityError, ValueError, TypeError, KeyError, AttributeError):
        pass
    raise Anchor.damaged()
