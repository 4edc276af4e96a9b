"""Subjects, principals and scopes, which the log knows only by random handles.

The way from a name to its handle is an entry in the vault's directory, and the way back is sealed under
the name's own key. Erasing a subject destroys both.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Column, Connection, Table, Text, and_, bindparam, or_, select

from attestmem.ledger import sealing
from attestmem.ledger.events.erasure import KeysDestroyed
from attestmem.ledger.events.log import OWNER, KeysRetired, NameKind, NameRegistered
from attestmem.ledger.events.requests import ObjectorReturned
from attestmem.ledger.log import END, Entry, Ledger, Part, altered
from attestmem.ledger.storage.database import AnyRow
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.ledger.storage.schema import Number, bodies
from attestmem.projections.fold import Projection
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables.requests import kept_objections

PROJECTION = Projection("names", layout=2)

names = Table(
    "names",
    PROJECTION.metadata,
    Column("handle", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("slot", Number, nullable=False, unique=True),
    Column("position", Number, nullable=False, index=True),
    Column("erasure", Text),
)

UNKNOWN = "0" * 32
"""Stands in for the handle of a name that has none, so that the same queries run and match nothing."""

sealed_name = and_(bodies.c.position == names.c.position, bodies.c.name == "name")
"""Joins a name to its body, which is deleted in the commit that gives up its key."""
_ROWS = select(names, bodies.c.position.label("body")).outerjoin(bodies, sealed_name)
_BY_SLOT = Prepared(_ROWS.where(or_(names.c.slot == bindparam("slot"), names.c.slot > bindparam("last"))))
_BY_SLOTS = Prepared(select(names).where(among(names.c.slot, "slots")))
_BY_HANDLE = Prepared(_ROWS.where(names.c.handle == bindparam("handle")))
_INSERT = Prepared(names.insert())
_OBJECTED = Prepared(select(kept_objections.c.id).filter_by(mark=bindparam("mark"), ended=END).limit(1))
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


def learn(ledger: Ledger, connection: Connection, rows: Sequence[AnyRow]) -> dict[int, bytes]:
    """Make these names known to the directory from the log itself. Gives their tags, by slot."""
    written = ledger.parts(connection, "name", [row.position for row in rows])
    tags = {
        row.slot: ledger.vault.tag(row.kind, written[row.position].decode())
        for row in rows
        if row.position in written
    }
    for slot, tag in tags.items():
        ledger.vault.directory.learn(tag, slot)
    return tags


def _rows_for(reading: Reading, tag: bytes) -> Iterator[tuple[int, AnyRow | None]]:
    """Each slot that the name has had, newest first, with its row."""
    directory = reading.vault.directory
    last = directory.last_slot
    while doubted := directory.doubts(tag):
        named = _BY_SLOTS.rows(reading.connection, slots=[slot for slot in doubted if slot < END])
        learn(reading.ledger, reading.connection, named)
        directory.doubted.difference_update(doubted)
    # An unknown name costs the same reads as a known one, so that time does not tell them apart.
    for slot in sorted(directory.find(tag), reverse=True) or [_NO_NAME_SLOT]:
        rows = _BY_SLOT.rows(reading.connection, slot=slot, last=last)
        # Other processes have registered these.
        if new := [row for row in rows if row.slot > last]:
            learn(reading.ledger, reading.connection, new)
            directory.last_slot = max(directory.last_slot, *(row.slot for row in new))
            yield from _rows_for(reading, tag)
            return
        yield slot, rows[0] if rows else None


def _key(reading: Reading, slot: int, row: AnyRow | None) -> bytes | None:
    """The key of a name that is in use. None where its write was undone, or it is erased or dropped."""
    ledger, connection, key = reading.ledger, reading.connection, reading.vault.key(slot)
    if row is None or row.erasure is not None:
        return None
    if key is None:
        ledger.require_destroyed(connection, slot)
    elif row.body is None:
        kinds: list[type[KeysDestroyed | KeysRetired]] = [KeysDestroyed, KeysRetired]
        given_up = ledger.entries(connection, row.position, types=kinds)
        if not any(slot in entry.event.slots for entry in given_up):
            raise altered(f"the name of event {row.position} is missing", row.position)
        return None
    return key


def find(reading: Reading, kind: NameKind, name: str) -> Known | None:
    address = ("name", kind, name)
    known: Known | None = reading.memo.get(address) or reading.shared.get(address)
    if known or address in reading.memo:
        return known
    for slot, row in _rows_for(reading, reading.vault.tag(kind, name)):
        if (key := _key(reading, slot, row)) and row:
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


def objector_mark(reading: Reading, subject: str) -> str:
    """What an objection is kept under once the subject's name is erased."""
    return reading.vault.tag("objector", subject)[:16].hex()


def register(writing: Writing, kind: NameKind, name: str) -> Known:
    """The name as it is known, logging it first if it is new."""
    if known := find(writing, kind, name):
        return known
    slot, new_handle = writing.vault.create_key(), sealing.new_id()
    writing.vault.directory.add(writing.vault.tag(kind, name), slot)
    writing.vault.directory.last_slot = slot
    writing.append(NameRegistered(kind=kind, handle=new_handle, slot=slot), name=Part(slot, name.encode()))
    if kind == "subject" and _OBJECTED.scalar(
        writing.connection, mark=(mark := objector_mark(writing, name))
    ):
        writing.append(ObjectorReturned(subject=new_handle, mark=mark))
    writing.memo["name", kind, name] = known = Known(new_handle, slot, writing.vault.key(slot) or b"")
    return known


def principal(writing: Writing, name: str) -> str:
    """The handle under which this principal's acts are logged."""
    return OWNER if name == OWNER else register(writing, "principal", name).handle


def by_handle(reading: Reading, wanted: str) -> Known | None:
    if isinstance(reading, Writing):
        reading.flush()
    row = _BY_HANDLE.first(reading.connection, handle=wanted)
    key = row and _key(reading, row.slot, row)
    return Known(wanted, row.slot, key) if key else None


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
