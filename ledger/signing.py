"""The log's signing keys and origins, and the checkpoints signed with them."""

from dataclasses import dataclass

from sqlalchemy import Connection

from attestmem.ledger import merkle, tree
from attestmem.ledger.checkpoints import Checkpoint, format_proof
from attestmem.ledger.errors import IntegrityError, InvalidInput, StaleLog
from attestmem.ledger.events import EVENT_TYPES
from attestmem.ledger.events.log import SIGNING_EVENTS, LogCreated
from attestmem.ledger.log import Ledger, Transaction
from attestmem.ledger.notes import Signer, VerifierKey
from attestmem.ledger.sealing import new_id

_WAY_OUT = "Put back the current ledger, or run `attestmem restore`, which repeats the erasures since"


@dataclass(frozen=True)
class Identity:
    """The log's origin and signer today, and every key that it has had, oldest first."""

    origin: str
    signer: Signer
    keys: tuple[VerifierKey, ...]
    slot: int


def signer_in(ledger: Ledger, slot: int, name: str) -> Signer:
    seed = ledger.vault.key(slot)
    if seed is None:
        raise IntegrityError(
            "the signing key is missing from the vault; these are not this ledger's current keys"
        )
    return Signer(name, seed)


def begin(transaction: Transaction) -> None:
    """Write the first event."""
    origin, slot = f"attestmem/{new_id()}", transaction.ledger.vault.create_key()
    key = signer_in(transaction.ledger, slot, origin).key
    transaction.append(LogCreated(origin=origin, verifier_key=str(key), slot=slot))


def identity(ledger: Ledger, connection: Connection) -> Identity:
    history = [entry.event for entry in ledger.entries(connection, types=SIGNING_EVENTS)]
    if not history:
        raise IntegrityError("event 0, which begins the log, is missing", 0)
    keys = tuple(dict.fromkeys(VerifierKey.parse(event.verifier_key) for event in history))
    latest = history[-1]
    return Identity(latest.origin, signer_in(ledger, latest.slot, keys[-1].name), keys, latest.slot)


def sign_checkpoint(ledger: Ledger, connection: Connection, size: int) -> str:
    """Sign the first `size` events, which must be committed."""
    own = identity(ledger, connection)
    return own.signer.sign(Checkpoint(own.origin, size, tree.root(connection, size)).text())


def anchored(ledger: Ledger, connection: Connection) -> Checkpoint | None:
    """The anchor's checkpoint, after checking that the log extends it."""
    note = ledger.anchor.checkpoint()
    if note is None:
        return None
    # An old log lacks the key that signed a newer checkpoint, so sizes are compared first.
    claimed, size = Checkpoint.parse(note.partition("\n\n")[0] + "\n"), ledger.size(connection)
    if size < claimed.size:
        raise StaleLog(
            f"the log ends before position {size}, but its anchor has seen {claimed.size} events: it was "
            f"truncated, or an old copy was put back. {_WAY_OUT}",
            size,
        )
    own = identity(ledger, connection)
    try:
        checkpoint = Checkpoint.open(note, own.keys)
    except IntegrityError as error:
        raise IntegrityError(f"the anchor's checkpoint is not this log's: {error}") from None
    if tree.root(connection, checkpoint.size) != checkpoint.root:
        raise StaleLog(
            f"the log's first {checkpoint.size} events are not those that its anchor signed. {_WAY_OUT}"
        )
    return checkpoint


def advance_anchor(ledger: Ledger) -> str:
    """Bring the anchor up to the end of the log, and give its checkpoint."""
    journaled = [kind for kind in EVENT_TYPES.values() if kind.journaled]
    with ledger.anchor.lock(), ledger.reading() as connection:
        previous, size = anchored(ledger, connection), ledger.size(connection)
        note = sign_checkpoint(ledger, connection, size)
        if previous is None or previous.size < size:
            lines = [
                {"leaf": event.leaf.decode(), "salt": event.salt.hex(), "facts": event.facts.decode()}
                for event in ledger.disclosures(connection, previous.size if previous else 0, size, journaled)
            ]
            ledger.anchor.advance(note, lines)
        return note


def prove(ledger: Ledger, position: int) -> tuple[bytes, str]:
    """The leaf at `position`, and its `tlog-proof` under a fresh checkpoint."""
    note = advance_anchor(ledger)
    with ledger.reading() as connection:
        size = Checkpoint.open(note, identity(ledger, connection).keys).size
        if not 0 <= position < size:
            raise InvalidInput(f"the log has positions 0 to {size - 1}")
        leaf = next(ledger.disclosures(connection, position, position + 1)).leaf
        return leaf, format_proof(
            position, merkle.inclusion_proof(tree.nodes(connection), position, size), note
        )
