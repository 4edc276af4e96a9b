"""The register of people: where each subject's sealed names lie, and which subjects are one person."""

from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Select, Table, Text, bindparam, select

from attestmem.ledger.events.people import PersonRegistered, SubjectsLinked, SubjectsUnlinked
from attestmem.ledger.log import END, Entry
from attestmem.ledger.storage.prepared import Prepared
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection
from attestmem.projections.session import Reading
from attestmem.projections.tables.access import in_force
from attestmem.projections.tables.names import names

PROJECTION = Projection("people", layout=1)

registrations = Table(
    "registrations",
    PROJECTION.metadata,
    Column("position", Number, primary_key=True, autoincrement=False),
    Column("subject", Text, nullable=False, index=True),
    Column("time", Number, nullable=False),
)
# Each link has two rows, one from either end.
subject_links = Table(
    "subject_links",
    PROJECTION.metadata,
    Column("subject", Text, primary_key=True),
    Column("began", Number, primary_key=True, autoincrement=False),
    Column("other", Text, nullable=False),
    Column("ended", Number, nullable=False, default=END),
)

_REGISTER = Prepared(registrations.insert())


@PROJECTION.on(PersonRegistered)
def _registered(connection: Connection, entry: Entry[PersonRegistered]) -> None:
    if entry.event.replaces:
        connection.execute(registrations.delete().filter_by(subject=entry.event.subject))
    _REGISTER.run(connection, position=entry.position, subject=entry.event.subject, time=entry.time)


@PROJECTION.on(SubjectsLinked)
def _linked(connection: Connection, entry: Entry[SubjectsLinked]) -> None:
    ends = (entry.event.subject, entry.event.other)
    rows = [{"subject": one, "other": other, "began": entry.position} for one, other in (ends, ends[::-1])]
    connection.execute(subject_links.insert(), rows)


@PROJECTION.on(SubjectsUnlinked)
def _unlinked(connection: Connection, entry: Entry[SubjectsUnlinked]) -> None:
    ends = (entry.event.subject, entry.event.other)
    between = subject_links.c.subject.in_(ends), subject_links.c.other.in_(ends), in_force(subject_links)
    connection.execute(subject_links.update().where(*between).values(ended=entry.position))


def with_linked(subjects: Select[str], at: int | ColumnElement[Any] = END) -> Select[str]:
    """The subjects of a query, and all that any number of links joined to them at a position."""
    reached = subjects.cte(recursive=True)
    step = select(subject_links.c.other).where(subject_links.c.subject == reached.c[0])
    return select(reached.union(step.where(in_force(subject_links, at))).c[0])


_PERSON = with_linked(select(names.c.handle).where(names.c.handle == bindparam("subject")))
_LIVING = Prepared(
    select(names.c.handle)
    .where(names.c.handle.in_(_PERSON), names.c.erasure.is_(None))
    .order_by(names.c.position)
)


def person(reading: Reading, subject: str) -> list[str]:
    """The handles of one person: this subject, then the others that are not erased, oldest first."""
    linked = _LIVING.tuples(reading.connection, subject=subject)
    return [subject, *(handle for (handle,) in linked if handle != subject)]
