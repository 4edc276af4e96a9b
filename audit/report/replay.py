"""Checking a bundle's events against its statement while they are counted. It does no I/O of its own.

Nothing that was counted may be believed until `finish` has returned: only then is the root known to match.
"""

import sqlite3
from typing import Any

from attestmem.audit.report import disclosure
from attestmem.audit.report.statement import Statement
from attestmem.audit.report.tally import Tally
from attestmem.audit.witness.settings import Witnessed
from attestmem.ledger.envelope import NO_PREVIOUS, Envelope
from attestmem.ledger.errors import IntegrityError, InvalidInput
from attestmem.ledger.events import EVENT_TYPES
from attestmem.ledger.events.log import SIGNING_EVENTS, KeysRetired
from attestmem.ledger.events.reads import CauseAttributed
from attestmem.ledger.log import Entry
from attestmem.ledger.proofs.checkpoints import Checkpoint
from attestmem.ledger.proofs.cosignatures import WitnessKey, cosignature
from attestmem.ledger.proofs.merkle import Frontier, leaf_hash
from attestmem.ledger.proofs.notes import VerifierKey
from attestmem.ledger.signing import claimed, keys_of

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)
"""What signed or unsigned nonsense can raise when it is read as facts."""


class Replay:
    def __init__(self, statement: Statement, tally: Tally, earlier_size: int | None = None) -> None:
        self._statement, self._tally, self._period = statement, tally, statement.period
        try:
            self.checkpoint = Checkpoint.open(statement.checkpoint, [VerifierKey.parse(statement.key)])
        except (IntegrityError, InvalidInput) as error:
            raise IntegrityError(f"the statement's checkpoint does not hold: {error}") from None
        self._frontier, self._previous, self._time = Frontier(), NO_PREVIOUS, -1
        self._expired_before = 0
        self._last_without_facts: Envelope | None = None
        self._signing: tuple[str, str] | None = None
        sizes = (earlier_size, *(each.size for each in statement.witnesses))
        self.roots: dict[int, bytes | None] = dict.fromkeys(filter(None, sizes))
        """The roots over the first `earlier_size` events, and over those that each witness has seen."""
        self.keys: list[VerifierKey] = []

    def add(self, line: bytes) -> None:
        position = self._frontier.size
        if position == self.checkpoint.size:
            raise IntegrityError(f"the log goes on after the {position} events of its checkpoint", position)
        try:
            event = disclosure.parse(line, position)
            envelope = event.envelope
            if envelope.previous != self._previous or envelope.time <= self._time:
                raise IntegrityError(f"event {position} does not follow from the one before it", position)
            if envelope.type not in EVENT_TYPES:
                raise IntegrityError(f"event {position} has a type that this release does not know", position)
            self._count(envelope, event.entry())
        except (*MALFORMED, sqlite3.IntegrityError):
            raise IntegrityError(f"event {position} does not hold what its type requires", position) from None
        digest = leaf_hash(event.leaf)
        self._frontier.add(digest)
        self._previous, self._time = digest.hex(), envelope.time
        if self._frontier.size in self.roots:
            self.roots[self._frontier.size] = self._frontier.root()

    def _count(self, envelope: Envelope, entry: Entry[Any] | None) -> None:
        position = envelope.position
        needed = disclosure.needs_facts(envelope, self._period, self._statement.layout)
        if entry is None:
            if needed and not EVENT_TYPES[envelope.type].expires:
                raise IntegrityError(f"the facts of event {position} are withheld", position)
            if needed:
                self._last_without_facts = envelope
        elif not needed and not (
            isinstance(entry.event, CauseAttributed) and self._tally.awaits(entry.event)
        ):
            raise IntegrityError(f"the facts of event {position} do not belong in this bundle", position)
        elif isinstance(entry.event, SIGNING_EVENTS):
            self._signing = (entry.event.origin, entry.event.verifier_key)
            self.keys += keys_of([entry.event])
        elif isinstance(entry.event, KeysRetired):
            self._expired_before = max(self._expired_before, entry.event.before or 0)
        self._tally.add(envelope, entry)

    def finish(self) -> None:
        size, checkpoint, bare = self._frontier.size, self.checkpoint, self._last_without_facts
        if size < checkpoint.size:
            raise IntegrityError(f"event {size} and all after it are missing from the bundle", size)
        if self._frontier.root() != checkpoint.root:
            raise IntegrityError("the events are not those that the checkpoint signs")
        if (checkpoint.origin, self._statement.key) != self._signing or (
            checkpoint.origin != self._statement.origin
        ):
            raise IntegrityError("the checkpoint's origin and key are not those that the log names last")
        # Time only rises in the log, so an event from the period's last instant on shows that it is whole.
        if not self._period or self._time < self._period[-1]:
            raise IntegrityError("the log ends before the period does")
        if bare is not None and bare.time >= self._expired_before:
            raise IntegrityError(
                f"the facts of event {bare.position} are withheld, and did not expire", bare.position
            )
        if (read := self._tally.first_without_cause()) is not None:
            raise IntegrityError(f"the cause of the abstention at position {read} is missing", read)
        self._check_register()
        for witnessed in self._statement.witnesses:
            self._check_witness(witnessed)

    def _check_register(self) -> None:
        given, logged = (
            self._statement.processing,
            self._tally.registers.get(self._statement.processing_version),
        )
        if (given or self._tally.registers) and not (
            given and logged and given.digest() == logged.event.digest
        ):
            raise IntegrityError("the statement's register of processing is not one that the log has")

    def _check_witness(self, witnessed: Witnessed) -> None:
        try:
            key = WitnessKey.parse(witnessed.key)
            if witnessed.problem is None:
                cosignature(self._statement.checkpoint, key)
            if witnessed.checkpoint is not None:
                cosignature(witnessed.checkpoint, key)
                if self.roots.get(witnessed.size) != claimed(witnessed.checkpoint).root:
                    raise IntegrityError("it cosigned another history")
        except (IntegrityError, InvalidInput) as error:
            raise IntegrityError(f"what the statement says of a witness does not hold: {error}") from None
