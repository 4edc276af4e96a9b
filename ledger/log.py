"""Appending events and reading them back.

An event is an envelope, its facts, and any further sealed parts. Keys reach the disk before the commit
that refers to them, and a checkpoint is signed only over what is committed.
"""

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, Engine, and_, bindparam, delete, insert, select

from attestmem.ledger import tree
from attestmem.ledger.clock import DAY
from attestmem.ledger.envelope import NO_PREVIOUS, SALT_SIZE, Envelope, canonical, commit_to
from attestmem.ledger.errors import IntegrityError, KeyMissing
from attestmem.ledger.events import EVENT_TYPES, Event
from attestmem.ledger.events.base import Via
from attestmem.ledger.events.reads import CauseAttributed, OutagesCounted
from attestmem.ledger.events.upkeep import TimeConfirmed
from attestmem.ledger.files.anchor import Anchor
from attestmem.ledger.files.vault import STORE_KEY, Vault
from attestmem.ledger.proofs.merkle import leaf_hash
from attestmem.ledger.sealing import seal, unseal
from attestmem.ledger.storage.database import AnyRow, Database, chunks
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.ledger.storage.schema import bodies, events
from attestmem.ledger.timekeeper import TOLERANCE, Timekeeper

E = TypeVar("E", bound=Event, covariant=True)

FACTS = "facts"
_PAGE = 500
_HEAD = Prepared(
    select(events.c.position, events.c.time, events.c.hash).order_by(events.c.position.desc()).limit(1)
)
_EVENTS = (
    select(events, bodies.c.slot, bodies.c.sealed)
    .outerjoin(bodies, and_(bodies.c.position == events.c.position, bodies.c.name == FACTS))
    .where(events.c.position >= bindparam("start"), events.c.position < bindparam("end"))
    .order_by(events.c.position)
    .limit(_PAGE)
)
_ENTRIES, _ENTRIES_OF_TYPE = Prepared(_EVENTS), Prepared(_EVENTS.where(among(events.c.type, "types")))
_LATEST = Prepared(
    select(events.c.position)
    .where(events.c.type == bindparam("type"), events.c.position < bindparam("end"))
    .order_by(events.c.position.desc())
    .limit(1)
)
_TIME = Prepared(select(events.c.time).where(events.c.position == bindparam("position")))
_PARTS = Prepared(
    select(bodies.c.position, bodies.c.slot, bodies.c.sealed).where(
        bodies.c.name == bindparam("name"), among(bodies.c.position, "positions")
    )
)
_SEALED_UNDER = Prepared(
    select(bodies.c.position, bodies.c.name).where(bodies.c.slot == bindparam("slot")).limit(1)
)
_INSERT_EVENT, _INSERT_BODY = Prepared(insert(events)), Prepared(insert(bodies))

END = 2**62
"""A position past every log's end."""


def key_missing(name: str, position: int) -> KeyMissing:
    return KeyMissing(
        f"the key to the {name} of event {position} is missing from the vault or damaged, and no erasure "
        "explains it. Run `attestmem repair`",
        position,
    )


def altered(what: str, position: int) -> IntegrityError:
    """For damage to the log itself, which only a backup mends."""
    return IntegrityError(f"{what}. The ledger is damaged: run `attestmem restore BACKUP`", position)


@dataclass(frozen=True, slots=True)
class Part:
    slot: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Entry(Generic[E]):
    """An event in its place. `slots` names the key of each further part."""

    position: int
    time: int
    hash: bytes
    event: E
    slots: Mapping[str, int]
    via: Via | None = None


@dataclass(frozen=True, slots=True)
class OpenedEvent:
    """An event as it can be shown to anyone: `facts` is empty once they have expired."""

    leaf: bytes
    envelope: Envelope
    salt: bytes
    facts: bytes

    def entry(self) -> Entry[Event] | None:
        if not self.facts:
            return None
        envelope, fields = self.envelope, json.loads(self.facts)
        slots, via = fields.pop("slots_of_parts", {}), fields.pop("via", None)
        event = EVENT_TYPES[envelope.type].model_validate(fields)
        return Entry(
            envelope.position,
            envelope.time,
            leaf_hash(self.leaf),
            event,
            slots,
            via and Via.model_validate(via),
        )


class Ledger:
    def __init__(self, engine: Engine, vault: Vault, anchor: Anchor, time: Timekeeper) -> None:
        self.vault, self.anchor, self.time, self.now = vault, anchor, time, time.now
        self.database = Database(engine, before_commit=vault.sync)
        self.reading = self.database.reading
        self._context = vault.tag("store")[:16].hex().encode()
        self._audit_slot = (-1, STORE_KEY)
        self.committed = 0
        """At least this many events are durable."""
        self.on_commit: Callable[[int], None] = lambda size: None
        self.given_up: Collection[int] = ()
        """Slots whose keys a restore or a repair is about to log as gone."""

    @contextmanager
    def writing(
        self, fold: Callable[[Connection, Entry[Any]], None] | None = None
    ) -> Iterator["Transaction"]:
        with self.database.writing() as connection:
            transaction = Transaction(self, connection, fold)
            yield transaction
            transaction.flush()
        self.committed = transaction.size
        self.on_commit(transaction.size)

    def part_context(self, position: int, name: str) -> bytes:
        return b"%s %d %s" % (self._context, position, name.encode())

    def follow_time(self, connection: Connection, logged: int) -> None:
        """Time has reached that of the last event, unless an owner has said that its date runs ahead."""
        if logged > self.time.believed + TOLERANCE:
            confirmed = self.latest(connection, TimeConfirmed)
            if confirmed and confirmed.event.time + TOLERANCE < logged < confirmed.time + TOLERANCE:
                logged = confirmed.event.time
        self.time.follow(logged)

    def audit_slot(self, time: int) -> int:
        """The key for the facts of this day, made at first use. The caller holds the append lock."""
        day = time // DAY
        if self._audit_slot[0] != day or self.vault.key(self._audit_slot[1]) is None:
            kinds = (name for name, kind in EVENT_TYPES.items() if kind.expires)
            with self.reading() as connection:
                last = max(_LATEST.scalar(connection, type=name, end=END) or 0 for name in kinds)
                row = _ENTRIES.first(connection, start=last, end=last + 1)
            usable = last and row.time // DAY == day and row.slot is not None and self.vault.key(row.slot)
            self._audit_slot = (day, row.slot if usable else self.vault.create_key())
        return self._audit_slot[1]

    def require_destroyed(self, connection: Connection, slot: int) -> None:
        """For a key that the vault does not give. What it sealed is deleted before a key is destroyed."""
        if slot not in self.given_up and (body := _SEALED_UNDER.first(connection, slot=slot)):
            raise key_missing(body.name, body.position)

    def size(self, connection: Connection) -> int:
        head = _HEAD.first(connection)
        return int(head.position) + 1 if head else 0

    def size_at(self, connection: Connection, time: int) -> int:
        """How many events were logged up to and including `time`."""
        low, high = 0, self.size(connection)
        while low < high:
            middle = (low + high) // 2
            if (_TIME.scalar(connection, position=middle) or 0) <= time:
                low = middle + 1
            else:
                high = middle
        return low

    def opened_events(
        self,
        connection: Connection,
        start: int = 0,
        end: int = END,
        types: Iterable[type[Event]] | None = None,
    ) -> Iterator[OpenedEvent]:
        """The events from `start` up to `end`, read a page at a time."""
        statement = _ENTRIES if types is None else _ENTRIES_OF_TYPE
        chosen = {} if types is None else {"types": [kind.__name__ for kind in types]}
        while True:
            rows = statement.rows(connection, start=start, end=end, **chosen)
            keys = self.vault.keys(row.slot for row in rows if row.slot is not None)
            for row in rows:
                if row.slot is not None and keys[row.slot] is None:
                    self.require_destroyed(connection, row.slot)
                yield self._open(row, keys.get(row.slot))
            if len(rows) < _PAGE:
                return
            start = rows[-1].position + 1

    @staticmethod
    def _open(row: AnyRow, key: bytes | None) -> OpenedEvent:
        position, leaf = row.position, row.envelope
        if not isinstance(leaf, bytes) or leaf_hash(leaf) != row.hash:
            raise altered(f"event {position} does not match its hash", position)
        envelope = Envelope.decode(leaf, position)
        kind = EVENT_TYPES.get(envelope.type)
        if kind is None:
            raise altered(f"event {position} has an unknown type", position)
        if (row.time, row.type) != (envelope.time, envelope.type):
            raise altered(f"the row of event {position} does not match its envelope", position)
        if key is None:
            if not kind.expires:
                raise altered(f"the facts of event {position} are missing", position)
            return OpenedEvent(leaf, envelope, b"", b"")
        opened = unseal(key, row.sealed, leaf)
        if opened is None:
            raise altered(f"event {position} does not match its sealed facts", position)
        return OpenedEvent(leaf, envelope, opened[:SALT_SIZE], opened[SALT_SIZE:].rstrip(b" "))

    def entries(
        self, connection: Connection, start: int = 0, end: int = END, types: Iterable[type[E]] | None = None
    ) -> Iterator[Entry[E]]:
        """Like `opened_events`, parsed, and without the events whose facts have expired."""
        for opened in self.opened_events(connection, start, end, types):
            entry: Entry[Any] | None = opened.entry()
            if entry is not None:
                yield entry

    def entry(self, connection: Connection, position: int) -> Entry[Any] | None:
        return next(self.entries(connection, position, position + 1), None)

    def latest(self, connection: Connection, kind: type[E], end: int = END) -> Entry[E] | None:
        position = _LATEST.scalar(connection, type=kind.__name__, end=end)
        return None if position is None else self.entry(connection, position)

    def parts(self, connection: Connection, name: str, positions: Sequence[int]) -> dict[int, bytes]:
        """The part of this name of each event, leaving out those that are erased or never had one."""
        opened = {}
        for chunk in chunks(positions):
            rows = _PARTS.tuples(connection, name=name, positions=list(chunk))
            keys = self.vault.keys(slot for _, slot, _ in rows)
            for position, slot, sealed in rows:
                if key := keys[slot]:
                    data = unseal(key, sealed, self.part_context(position, name))
                    if data is None:
                        raise altered(f"the {name} of event {position} was altered", position)
                    opened[position] = data
                else:
                    self.require_destroyed(connection, slot)
        return opened

    def text(self, connection: Connection, position: int, name: str = "note") -> str | None:
        data = self.parts(connection, name, [position]).get(position)
        return None if data is None else data.decode()


class Transaction:
    """Appends under the lock. Rows are written together, at `flush` and when the block ends."""

    def __init__(
        self, ledger: Ledger, connection: Connection, fold: Callable[[Connection, Entry[Any]], None] | None
    ) -> None:
        self.ledger, self.connection, self._fold = ledger, connection, fold
        head = _HEAD.first(connection)
        self.size: int = head.position + 1 if head else 0
        self.start = self.size
        self.time: int = head.time if head else 0
        ledger.follow_time(connection, self.time)
        self._previous: str = head.hash.hex() if head else NO_PREVIOUS
        self._events: list[dict[str, Any]] = []
        self._bodies: list[dict[str, Any]] = []
        self._keys: dict[int, bytes] = {}
        self.journaled = False
        self.via: Via | None = None
        """How the call came about. Every event names it, but for the store's own bookkeeping."""

    def append(self, event: Event, **parts: Part | None) -> Entry[Event]:
        ledger, position = self.ledger, self.size
        # Time never repeats or runs backwards in the log, so that a time names a position.
        time = max(ledger.time.date(), self.time + 1)
        slots, hashes = {}, {}
        for name, part in parts.items():
            if part is not None:
                sealed = self._seal(position, name, part.slot, part.data, ledger.part_context(position, name))
                slots[name], hashes[name] = part.slot, sha256(sealed).hexdigest()
        fields = event.model_dump(mode="json")
        # These are no act of the caller, and the size of a cause's event must not vary.
        via = None if isinstance(event, CauseAttributed | OutagesCounted) else self.via
        if via and (named := via.model_dump(exclude_none=True)):
            fields["via"] = named
        salt, facts = (
            os.urandom(SALT_SIZE),
            canonical({**fields, "slots_of_parts": slots} if slots else fields),
        )
        kind = type(event).__name__
        leaf = Envelope(position, time, kind, commit_to(salt, facts), hashes, self._previous).encode()
        padding = b" " * (-len(facts) % event.padded_to)
        slot = ledger.audit_slot(time) if event.expires else STORE_KEY
        self._seal(position, FACTS, slot, salt + facts + padding, leaf)
        entry = Entry(position, time, leaf_hash(leaf), event, slots, via)
        self._events.append(
            {"position": position, "time": time, "type": kind, "envelope": leaf, "hash": entry.hash}
        )
        self.size, self.time, self._previous = position + 1, time, entry.hash.hex()
        self.journaled |= event.anchored_at_once()
        if event.governs or len(self._events) >= _PAGE:
            self.flush()
        if self._fold:
            self._fold(self.connection, entry)
        return entry

    def _seal(self, position: int, name: str, slot: int, data: bytes, context: bytes) -> bytes:
        key = self._keys.get(slot) or self.ledger.vault.key(slot)
        if key is None:
            raise KeyMissing(f"the key in slot {slot} is missing from the vault. Run `attestmem repair`")
        self._keys[slot], sealed = key, seal(key, data, context)
        self._bodies.append({"position": position, "name": name, "slot": slot, "sealed": sealed})
        return sealed

    def flush(self) -> None:
        """Make what was appended readable through `connection`."""
        if self._events:
            _INSERT_EVENT.run_each(self.connection, self._events)
            _INSERT_BODY.run_each(self.connection, self._bodies)
            tree.grow(self.connection, self.size - len(self._events), self.size)
            self._events, self._bodies = [], []

    def drop_bodies(self, slots: Sequence[int]) -> None:
        """Delete what these keys sealed. An event in the same commit must account for them."""
        self.flush()
        for chunk in chunks([slot for slot in slots if slot != STORE_KEY]):
            self.connection.execute(delete(bodies).where(bodies.c.slot.in_(chunk)))

    def drop_part(self, name: str, positions: Sequence[int]) -> None:
        self.connection.execute(delete(bodies).where(bodies.c.name == name, bodies.c.position.in_(positions)))
