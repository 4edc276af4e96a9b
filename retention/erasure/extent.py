"""What an erasure reaches. Previews, holds and access packages go by the same rules."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import select

from attestmem.access.sight import Limits, limits
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.erasure import ErasureGround
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.projections.tables.erasures import names_taken
from attestmem.projections.tables.people import person
from attestmem.projections.tables.record_tables import RecordRow, records
from attestmem.projections.tables.records import linked_to
from attestmem.records.people.register import IDENTITY, identities


def rows_of(reading: Reading, **match: str) -> list[RecordRow]:
    return sorted(map(RecordRow._make, reading.connection.execute(select(records).filter_by(**match))))


def own_rows(reading: Reading, subjects: Iterable[str]) -> list[RecordRow]:
    return sorted(row for subject in subjects for row in rows_of(reading, subject=subject))


def concerning(reading: Reading, subjects: Collection[str]) -> list[RecordRow]:
    """The records that are about one of the subjects, or mention one."""
    return sorted({*own_rows(reading, subjects), *linked_to(reading.connection, subjects)})


def in_scope(reading: Reading, subject: str, scope: str) -> list[str]:
    """The ids of a scope's records that concern a person. `subject` and `scope` are names."""
    subjects, wanted = (
        person(reading, names.handle(reading, "subject", subject)),
        names.handle(reading, "scope", scope),
    )
    return [row.id for row in concerning(reading, subjects) if row.scope == wanted]


def require_erasable(reading: Reading, subject: str, scope: str | None) -> None:
    """Registered names lie under the subject's key. `subject` is a handle, and `scope` a name."""
    if scope == IDENTITY and identities(reading, person(reading, subject)):
        raise InvalidInput(
            "registered names are erased only with the whole person. To take them out of use, register the "
            "subject anew with replace=True"
        )


def reach(
    reading: Reading,
    subjects: Collection[str],
    rows: Iterable[RecordRow] = (),
    ground: ErasureGround = "request",
) -> list[RecordRow]:
    """The rows, the records that concern the subjects, and all that derive from any of them."""
    found: dict[str, RecordRow] = {}
    added, now = [*rows, *concerning(reading, subjects)], limits(reading)
    while new := {row.id: row for row in added if row.id not in found}:
        found.update(new)
        derived = [] if ground == "writer" else linked_to(reading.connection, new)
        added = [row for row in derived if ground == "request" or not now.outlasts_sources(row, reading.now)]
    return sorted(found.values())


def covered(
    reading: Reading,
    subjects: Collection[str],
    rows: Iterable[RecordRow] = (),
    ground: ErasureGround = "request",
) -> list[RecordRow]:
    """What an erasure would take or wait for. One that is under way keeps its own, and is finished first."""
    waiting = {None, *limits(reading).held_erasures}
    return [row for row in reach(reading, subjects, rows, ground) if row.erasure in waiting]


def waited_for(reading: Reading, erasure: AnyRow) -> list[RecordRow]:
    """What a waiting erasure covers: all that existed when it was asked for, and what derives from it."""
    theirs = concerning(reading, reading.connection.scalars(names_taken(erasure.id)).all())
    earlier = [row for row in theirs if row.created < erasure.requested]
    return covered(reading, (), [*rows_of(reading, erasure=erasure.id), *earlier], erasure.ground)


class Division(NamedTuple):
    free: list[RecordRow]
    kept: list[RecordRow]
    names_wait: bool
    """Whether a hold on the person keeps their names too."""


def divide(
    under: Limits, subjects: Collection[str], rows: Sequence[RecordRow], ground: ErasureGround, now: int
) -> Division:
    """What an erasure of these subjects and rows can take now, and what it must wait for."""
    if not under.on_hold.isdisjoint(subjects):
        return Division([], list(rows), names_wait=True)
    kept = [row for row in rows if under.defers_erasure(row, ground, now)]
    free = [row for row in rows if not under.defers_erasure(row, ground, now)]
    return Division(free, kept, bool(kept) and not under.held.by_subject.keys().isdisjoint(subjects))


def own_principals(reading: Reading, subjects: Collection[str]) -> dict[str, str]:
    """The names, by handle, of the principals that are called exactly as one of the subjects or identifiers.

    A registered name does not count, since a nurse and a patient may share one.
    """
    called = [name for subject in subjects if (name := names.reveal(reading, subject))]
    called += [each for identity in identities(reading, subjects).values() for each in identity.identifiers]
    return {known.handle: name for name in called if (known := names.find(reading, "principal", name))}
