"""Which subjects each stated end user and purpose was used about, so that it can go with the last of them."""

from typing import Any

from sqlalchemy import Column, Connection, Table, Text, bindparam, select

from attestmem.ledger.clock import DAY
from attestmem.ledger.events import EVENT_TYPES, Event
from attestmem.ledger.events.base import Via
from attestmem.ledger.events.log import KeysRetired
from attestmem.ledger.log import END, Entry
from attestmem.ledger.storage.prepared import Prepared
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection
from attestmem.projections.tables.names import UNKNOWN
from attestmem.projections.tables.reads import disclosures, reads
from attestmem.projections.tables.records import by_id

PROJECTION = Projection("stated", layout=3)

stated_about = Table(
    "stated_about",
    PROJECTION.metadata,
    Column("handle", Text, primary_key=True),
    Column("subject", Text, primary_key=True, index=True),
    # The last day whose facts show the use, or `END` if those never expire. A replay must give the same rows.
    Column("day", Number, nullable=False),
)
_DAY = Prepared(
    select(stated_about.c.day).filter_by(handle=bindparam("handle"), subject=bindparam("subject"))
)
_INSERT = Prepared(stated_about.insert())


def subjects_of(event: Event) -> set[str]:
    """The handles of those whom an event is about, or whose records or names it gave out."""
    given = [each.subject for each in getattr(event, "disclosed", ())]
    listed = [*getattr(event, "subjects", ()), *getattr(event, "named", ())]
    return set(filter(None, [getattr(event, "subject", None), *given, *listed]))


def concerned(via: Via | None, subjects: set[str]) -> set[str]:
    """A conversation is about its own subjects, and not about a shared one, such as a policy."""
    return subjects.union(via.confined_to or ()).difference(via.shared) if via and via.shared else subjects


def _uses(connection: Connection, entry: Entry[Any]) -> set[tuple[str, int]]:
    """Each subject, with the day. An override is about its read's subjects, and a challenge its record's."""
    event = entry.event
    if (read := getattr(event, "read", None)) is not None:
        given = select(disclosures.c.subject, reads.c.time).join(
            reads, reads.c.position == disclosures.c.position
        )
        rows = connection.execute(given.where(reads.c.position == read))
        return {(each, row.time // DAY) for row in rows for each in concerned(entry.via, {row.subject})}
    subjects = subjects_of(event)
    if not subjects and (record := by_id(connection, getattr(event, "record", ""))):
        subjects = {record.subject}
    subjects = concerned(entry.via, subjects)
    # A read about an unknown subject costs the same as one about a hidden subject.
    return {(subject, entry.time // DAY if event.expires else END) for subject in subjects or [UNKNOWN]}


@PROJECTION.on(*EVENT_TYPES.values())
def _used(connection: Connection, entry: Entry[Any]) -> None:
    if isinstance(entry.event, KeysRetired) and entry.event.before is not None:
        connection.execute(stated_about.delete().where(stated_about.c.day < entry.event.before // DAY))
    for handle in filter(None, (entry.via.user, entry.via.purpose)) if entry.via else ():
        for subject, day in _uses(connection, entry):
            if (known := _DAY.scalar(connection, handle=handle, subject=subject)) is None:
                _INSERT.run(connection, handle=handle, subject=subject, day=day)
            elif known < day:
                connection.execute(
                    stated_about.update().filter_by(handle=handle, subject=subject).values(day=day)
                )
