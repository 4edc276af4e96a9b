"""The log's signing keys and origins, and the checkpoints signed with them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from attestmem.ledger import journal, tree
from attestmem.ledger.errors import IntegrityError, InvalidInput, KeyMissing, StaleLog
from attestmem.ledger.events.log import (
    SIGNING_EVENTS,
    KeysRetired,
    LogCreated,
    LogRestored,
    SigningKeyRotated,
)
from attestmem.ledger.files.anchor import Marks
from attestmem.ledger.log import Ledger, Transaction
from attestmem.ledger.proofs import merkle
from attestmem.ledger.proofs.checkpoints import Checkpoint, format_proof, handover_text
from attestmem.ledger.proofs.notes import Signer, VerifierKey
from attestmem.ledger.sealing import new_id

Signing = LogCreated | SigningKeyRotated | LogRestored

_WAY_OUT = (
    "Put back the current ledger, or run `attestmem restore`, which adopts this one and repeats the "
    "erasures and revocations since"
)


@dataclass(frozen=True)
class SigningIdentity:
    """The log's origin and signer today, and every key that it has had, oldest first."""

    origin: str
    signer: Signer
    keys: tuple[VerifierKey, ...]
    slot: int


def signer_in(ledger: Ledger, slot: int, name: str) -> Signer:
    seed = ledger.vault.key(slot)
    if seed is None:
        raise KeyMissing(
            "the signing key is missing from the vault or damaged. Put back the current keys, or run "
            "`attestmem repair`"
        )
    return Signer(name, seed)


def begin(transaction: Transaction) -> None:
    """Write the first event."""
    origin, slot = f"attestmem/{new_id()}", transaction.ledger.vault.create_key()
    key = signer_in(transaction.ledger, slot, origin).key
    transaction.append(LogCreated(origin=origin, verifier_key=str(key), slot=slot))


def history(ledger: Ledger, connection: Connection) -> list[Signing]:
    # A type at a time: for several at once, SQLite walks the whole log.
    kinds: Sequence[type[Signing]] = SIGNING_EVENTS
    found = [entry for kind in kinds for entry in ledger.entries(connection, types=[kind])]
    if not found:
        raise IntegrityError("event 0, which begins the log, is missing", 0)
    return [entry.event for entry in sorted(found, key=lambda entry: entry.position)]


def keys_of(events: Sequence[Signing]) -> tuple[VerifierKey, ...]:
    """Every key that these events name, ending with the one in use after them."""
    named: list[str] = []
    for event in events:
        named += [*(event.former_keys if isinstance(event, LogRestored) else ()), event.verifier_key]
    earlier = dict.fromkeys(key for key in named if key != named[-1])
    return tuple(map(VerifierKey.parse, (*earlier, named[-1])))


def identity(ledger: Ledger, connection: Connection) -> SigningIdentity:
    def read() -> SigningIdentity:
        events = history(ledger, connection)
        keys, latest = keys_of(events), events[-1]
        return SigningIdentity(
            latest.origin, signer_in(ledger, latest.slot, keys[-1].name), keys, latest.slot
        )

    try:
        return read()
    except IntegrityError:
        return read()  # A rotation may have destroyed the key between the two reads.


def successor(transaction: Transaction) -> tuple[SigningKeyRotated, KeysRetired]:
    """The events that hand over to a new key. Destroy the old one once they are committed."""
    ledger = transaction.ledger
    old, slot = identity(ledger, transaction.connection), ledger.vault.create_key()
    key = signer_in(ledger, slot, old.origin).key
    handover = old.signer.sign(handover_text(key))
    return (
        SigningKeyRotated(origin=old.origin, verifier_key=str(key), slot=slot, handover=handover),
        KeysRetired(reason="signing_key_rotated", slots=(old.slot,)),
    )


def sign_checkpoint(ledger: Ledger, connection: Connection, size: int) -> str:
    """Sign the first `size` events, which must be committed."""
    own = identity(ledger, connection)
    return own.signer.sign(Checkpoint(own.origin, size, tree.root(connection, size)).text())


def claimed(note: str) -> Checkpoint:
    """What a signed checkpoint says, with no check of its signature."""
    return Checkpoint.parse(note.partition("\n\n")[0] + "\n")


def _extended(ledger: Ledger, connection: Connection, note: str) -> Checkpoint:
    """The checkpoint in a note of the anchor, after checking that the log extends it."""
    # An old log lacks the key that signed a newer checkpoint, so sizes are compared first.
    seen, size = claimed(note), ledger.size(connection)
    _require_size(size, seen.size)
    events = history(ledger, connection)
    if seen.origin not in {event.origin for event in events} and ledger.anchor.store() == ledger.vault.id:
        raise StaleLog(f"the log is from before a restore that its anchor has seen. {_WAY_OUT}", size)
    try:
        checkpoint = Checkpoint.open(note, keys_of(events))
    except IntegrityError as error:
        raise IntegrityError(f"the anchor's checkpoint is not this log's: {error}") from None
    if tree.root(connection, checkpoint.size) != checkpoint.root:
        raise StaleLog(
            f"the log's first {checkpoint.size} events are not those that its anchor signed. {_WAY_OUT}"
        )
    return checkpoint


def _require_size(size: int, seen: int) -> None:
    if size < seen:
        raise StaleLog(
            f"the log ends before position {size}, but its anchor has seen {seen} events: it was "
            f"truncated, or an old copy was put back. {_WAY_OUT}",
            size,
        )


def is_own(ledger: Ledger, connection: Connection, note: str | None) -> bool:
    """Whether this is a checkpoint that one of the log's keys signed."""
    keys = keys_of(history(ledger, connection))
    try:
        Checkpoint.open(note or "", keys)
    except IntegrityError:
        return False
    return True


def anchored(ledger: Ledger, connection: Connection) -> Checkpoint | None:
    """The checkpoint up to which the anchor has journaled, after checking that the log has all that it saw.

    The marks and the checkpoint's own file each hold it, so one stands in where the other is damaged.
    """
    anchor, marked = ledger.anchor, None
    progress, note = anchor.progress(ledger.vault), anchor.checkpoint()
    with suppress(IntegrityError):
        marked = anchor.marks(ledger.vault).checkpoint
    if (trusted := marked or note) is None:
        return None
    checkpoint = _extended(ledger, connection, trusted)
    if note and note != trusted and is_own(ledger, connection, note):
        _extended(ledger, connection, note)
    _require_size(ledger.size(connection), progress)
    return checkpoint


def advance_anchor(ledger: Ledger, *, afresh: bool = False) -> str:
    """Bring the anchor up to the end of the log, and give its checkpoint. `afresh` rewrites the journal."""
    anchor, vault = ledger.anchor, ledger.vault
    with anchor.lock(), ledger.reading() as connection:
        previous, size = anchored(ledger, connection), ledger.size(connection)
        note = sign_checkpoint(ledger, connection, size)
        start = 0 if afresh or previous is None else previous.size
        if start < size:
            before = Marks() if afresh else anchor.marks(vault)
            journal.write(ledger, before, note, journal.lines(ledger, connection, start, size))
        return note


def prove(ledger: Ledger, position: int) -> tuple[bytes, str]:
    """The leaf at `position`, and its `tlog-proof` under a fresh checkpoint."""
    note = advance_anchor(ledger)
    with ledger.reading() as connection:
        size = Checkpoint.open(note, identity(ledger, connection).keys).size
        if not 0 <= position < size:
            raise InvalidInput(f"the log has positions 0 to {size - 1}")
        leaf = next(ledger.opened_events(connection, position, position + 1)).leaf
        return leaf, format_proof(
            position, merkle.inclusion_proof(tree.nodes(connection), position, size), note
        )
