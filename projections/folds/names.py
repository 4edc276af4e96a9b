"""Subjects, principals and scopes, which the log knows only by random handles.

The way from a name to its handle is an entry in the vault's directory, and the way back is sealed under
the name's own key. Erasing a subject destroys both.
"""

from dataclasses import dataclass, field

from sqlalchemy import Column, Connection, Table, Text, bindparam, select

from attestmem.ledger import sealing
from attestmem.ledger.events.log import OWNER, NameKind, NameRegistered
from attestmem.ledger.log import Entry, Part
from attestmem.ledger.storage.prepared import Prepared
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection
from attestmem.projections.session import Reading, Writing

PROJECTION = Projection("names", layout=1)

names = Table(
    "names",
    PROJECTION.metadata,
    Column("handle", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("slot", Number, nullable=False, unique=True),
    Column("position", Number, nullable=False),
    Column("erasure", Text),
)

UNKNOWN = "0" * 32
"""Stands in for the handle of a name that has none, so that the same queries run and match nothing."""

_BY_SLOT = Prepared(
    select(names.c.handle, names.c.erasure, names.c.position).where(names.c.slot == bindparam("slot"))
)
_BY_HANDLE = Prepared(select(names).where(names.c.handle == bindparam("handle")))
_INSERT = Prepared(names.insert())
_NO_NAME_SLOT = 0  # It holds the first signing key.


@PROJECTION.on(NameRegistered)
def _registered(connection: Connection, entry: Entry[NameRegistered]) -> None:
    _INSERT.run(connection, **entry.event.model_dump(), position=entry.position)


@dataclass(frozen=True, slots=True)
class Known:
    handle: str
    slot: int
    key: bytes = field(repr=False)

    def tag(self, *fields: str) -> str:
        return sealing.tag(self.key, *fields)[:16].hex()

    def note(self, text: str | None) -> Part | None:
        """Free text that may name this subject, sealed so that it goes when the subject does."""
        return None if text is None else Part(self.slot, text.encode())


def find(reading: Reading, kind: NameKind, name: str) -> Known | None:
    address = ("name", kind, name)
    known: Known | None = reading.memo.get(address) or reading.shared.get(address)
    if known or address in reading.memo:
        return known
    # An unknown name costs the same reads as a known one, so that time does not tell them apart.
    for slot in reversed(reading.vault.directory.find(reading.vault.tag(kind, name)) or [_NO_NAME_SLOT]):
        row, key = _BY_SLOT.first(reading.connection, slot=slot), reading.vault.key(slot)
        if row and key and row.erasure is None:
            # A name that an unfinished commit registered may yet be undone.
            settled = not isinstance(reading, Writing) or row.position < reading.ledger.committed
            lasting = kind in ("principal", "scope") and settled
            (reading.shared if lasting else reading.memo)[address] = known = Known(row.handle, slot, key)
            return known
    reading.memo[address] = None
    return None


def handle(reading: Reading, kind: NameKind, name: str) -> str:
    """The name's handle, or `UNKNOWN`."""
    if kind == "principal" and name == OWNER:
        return OWNER
    known = find(reading, kind, name)
    return known.handle if known else UNKNOWN


def register(writing: Writing, kind: NameKind, name: str) -> Known:
    """The name as it is known, logging it first if it is new."""
    if known := find(writing, kind, name):
        return known
    slot, new_handle = writing.vault.create_key(), sealing.new_id()
    writing.vault.directory.add(writing.vault.tag(kind, name), slot)
    writing.append(NameRegistered(kind=kind, handle=new_handle, slot=slot), name=Part(slot, name.encode()))
    writing.memo["name", kind, name] = known = Known(new_handle, slot, writing.vault.key(slot) or b"")
    return known


def principal(writing: Writing, name: str) -> str:
    """The handle under which this principal's acts are logged."""
    return OWNER if name == OWNER else register(writing, "principal", name).handle


def by_handle(reading: Reading, wanted: str) -> Known | None:
    row = _BY_HANDLE.first(reading.connection, handle=wanted)
    key = row and row.erasure is None and reading.vault.key(row.slot)
    return Known(wanted, row.slot, key) if row and key else None


def reveal(reading: Reading, wanted: str) -> str | None:
    """The name behind a handle; None from the moment its erasure begins."""
    if wanted == OWNER:
        return OWNER
    if ("reveal", wanted) not in reading.memo:
        if isinstance(reading, Writing):
            reading.flush()
        row = _BY_HANDLE.first(reading.connection, handle=wanted)
        live = row is not None and row.erasure is None
        name = reading.ledger.text(reading.connection, row.position, "name") if row and live else None
        reading.memo["reveal", wanted] = name
    revealed: str | None = reading.memo["reveal", wanted]
    return revealed


def principal_name(reading: Reading, wanted: str) -> str:
    return reading.cached(("principal name", wanted), lambda: reveal(reading, wanted) or wanted)


def forget(writing: Writing, name: str, kind: NameKind = "subject") -> None:
    """Wipe a name's directory entries, also those of writes that were undone, unless it is known anew."""
    known = find(writing, kind, name)
    writing.vault.directory.remove(writing.vault.tag(kind, name), keep=known.slot if known else None)


def drop(writing: Writing, subject: str) -> None:
    """Wipe the directory entries of a subject whose key this commit retires."""
    writing.vault.directory.remove(writing.vault.tag("subject", subject))
