"""Checking a whole log: chain, tree, anchor, and that every body is there or accounted for."""

from collections.abc import Iterator, Mapping
from hashlib import sha256
from itertools import islice
from typing import Any

from sqlalchemy import Connection, func, select

from attestmem.ledger import signing, tree
from attestmem.ledger.envelope import NO_PREVIOUS, commit_to
from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.events.erasure import ErasureCertified, KeysDestroyed
from attestmem.ledger.events.log import KeysRetired, LogRestored
from attestmem.ledger.events.reads import CauseAttributed
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import FACTS, Entry, Ledger, OpenedEvent, altered, key_missing
from attestmem.ledger.proofs.merkle import Frontier, leaf_hash
from attestmem.ledger.storage.database import AnyRow
from attestmem.ledger.storage.schema import bodies, events

_PAGE = 500


class Verification(Frozen):
    """What `verify` checked. A failed check raises `IntegrityError` instead."""

    ok: bool = True
    events: int
    origin: str
    checkpoint: str
    verifier_key: str
    erased_bodies: int
    restores: tuple[int, ...]
    """The positions at which a backup was put back, and history after it lost."""
    partitions_checked: int = 0
    """Those of the index that were compared with the log. An index that is down is passed over."""
    partitions_remade: int = 0
    """Those that differed from the log, and were built anew."""


class _Bits:
    """A set of small numbers, at one bit each."""

    def __init__(self) -> None:
        self._bits = bytearray()

    def add(self, number: int) -> None:
        self._bits.extend(bytes(max(0, number // 8 + 1 - len(self._bits))))
        self._bits[number // 8] |= 1 << number % 8

    def __contains__(self, number: int) -> bool:
        return 0 <= number // 8 < len(self._bits) and bool(self._bits[number // 8] >> number % 8 & 1)


class _Excuses:
    """What the log says was destroyed. It reads on when asked, since erasures go on during a check."""

    def __init__(self, ledger: Ledger, connection: Connection) -> None:
        self._ledger, self._connection, self._read = ledger, connection, 0
        self._slots, self._attributed, self._expired_before = _Bits(), _Bits(), 0

    def _known(self, time: int, position: int, name: str, slot: int | None) -> bool:
        if name == FACTS:
            return time < self._expired_before
        return (slot is not None and slot in self._slots) or (
            name == "request" and position in self._attributed
        )

    def covers(self, time: int, position: int, name: str, slot: int | None = None) -> bool:
        if not self._known(time, position, name, slot):
            end = self._ledger.size(self._connection)
            kinds = (KeysDestroyed, KeysRetired, CauseAttributed)
            for entry in self._ledger.entries(self._connection, self._read, end, kinds):
                self._note(entry.event)
            self._read = end
        return self._known(time, position, name, slot)

    def _note(self, event: object) -> None:
        if isinstance(event, CauseAttributed):
            self._attributed.add(event.read)
        elif isinstance(event, KeysDestroyed | KeysRetired):
            for slot in event.slots:
                self._slots.add(slot)
            if isinstance(event, KeysRetired):
                self._expired_before = max(self._expired_before, event.before or 0)


def _check_bodies(
    ledger: Ledger,
    event: OpenedEvent,
    entry: Entry[Any] | None,
    stored: Mapping[str, AnyRow],
    excuses: _Excuses,
) -> int:
    """Count the bodies that are rightly gone."""
    envelope, position = event.envelope, event.envelope.position
    if entry is None:
        if not excuses.covers(envelope.time, position, FACTS):
            raise altered(f"the facts of event {position} are missing, and did not expire", position)
        return 1
    if commit_to(event.salt, event.facts) != envelope.facts:
        raise altered(f"the facts of event {position} do not match its envelope", position)
    gone = 0
    for name, digest in envelope.parts.items():
        body, slot = stored.get(name), entry.slots[name]
        if body is not None and (
            body.slot != slot
            or not isinstance(body.sealed, bytes)
            or sha256(body.sealed).hexdigest() != digest
        ):
            raise altered(f"the {name} of event {position} was altered", position)
        if body is None or ledger.vault.key(slot) is None:
            if not excuses.covers(envelope.time, position, name, slot):
                if body is None:
                    raise altered(
                        f"the {name} of event {position} is missing, and no erasure explains it", position
                    )
                raise key_missing(name, position)
            gone += 1
    return gone


def _with_bodies(
    ledger: Ledger, connection: Connection, size: int
) -> Iterator[tuple[OpenedEvent, AnyRow, Mapping[str, AnyRow]]]:
    for start in range(0, size, _PAGE):
        end = min(start + _PAGE, size)
        stored: dict[int, dict[str, AnyRow]] = {}
        wanted = select(bodies).where(bodies.c.position.between(start, end - 1), bodies.c.name != FACTS)
        for body in connection.execute(wanted).all():
            stored.setdefault(body.position, {})[body.name] = body
        columns = select(events.c.position)
        rows = {
            row.position: row
            for row in connection.execute(columns.where(events.c.position.between(start, end)))
        }
        disclosed = ledger.opened_events(connection, start, end)
        for position in range(start, end):
            if position not in rows:
                raise altered(f"event {position} is missing", position)
            for event in islice(disclosed, 1):
                yield event, rows[position], stored.get(position, {})


def check_events(ledger: Ledger, connection: Connection, size: int) -> tuple[int, tuple[int, ...]]:
    """Check the first `size` events. Gives the count of erased bodies and the positions of restores."""
    frontier, excuses = Frontier(), _Excuses(ledger, connection)
    previous, time, gone, restores = NO_PREVIOUS, 0, 0, []
    surviving: set[str] = set()
    for event, row, stored in _with_bodies(ledger, connection, size):
        envelope, position = event.envelope, row.position
        if envelope.previous != previous or envelope.time <= time:
            raise altered(f"event {position} does not follow from the one before it", position)
        completed = frontier.add(leaf_hash(event.leaf))
        for level in range(tree.LOWEST_STORED_LEVEL, len(completed)):
            if tree.node(connection, level, position >> level) != completed[level]:
                raise altered(f"the stored tree does not match the events up to {position}", position)
        entry = event.entry()
        gone += _check_bodies(ledger, event, entry, stored, excuses)
        match entry and entry.event:
            case LogRestored():
                restores.append(position)
            case KeysDestroyed(erasure=erasure, slots=slots) if any(map(ledger.vault.key, slots)):
                surviving.add(erasure)
            case ErasureCertified(erasure=erasure) if erasure in surviving:
                raise IntegrityError(
                    f"a key that event {position} certifies as destroyed is back. To destroy it again, run "
                    "`attestmem repair`, or `attestmem restore --keys DIR` with the store's own keys",
                    position,
                )
        previous, time = completed[0].hex(), envelope.time
    return gone, tuple(restores)


def check_log(ledger: Ledger) -> tuple[int, int, tuple[int, ...]]:
    """Gives the log's size, the count of erased bodies and the positions of restores."""
    with ledger.reading() as connection:
        # Bodies are read first: one that is committed later has its event by the time the size is read.
        last_body = connection.scalar(select(func.max(bodies.c.position))) or 0
        size = ledger.size(connection)
        gone, restores = check_events(ledger, connection, size)
        signing.anchored(ledger, connection)
        if last_body >= size:
            raise altered(f"event {size} is missing from the end of the log", size)
    return size, gone, restores


def first_damage(ledger: Ledger) -> IntegrityError | None:
    try:
        check_log(ledger)
    except IntegrityError as error:
        return error
    return None


def attest(ledger: Ledger, size: int, gone: int, restores: tuple[int, ...]) -> Verification:
    """The report of a check that passed, with a fresh checkpoint."""
    with ledger.reading() as connection:
        own = signing.identity(ledger, connection)
    return Verification(
        events=size,
        origin=own.origin,
        checkpoint=signing.advance_anchor(ledger),
        verifier_key=str(own.signer.key),
        erased_bodies=gone,
        restores=restores,
    )
