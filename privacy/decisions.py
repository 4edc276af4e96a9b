"""What an officer has decided about a request's package, and whether the last package still holds.

Decisions are steps of the request, so every later package follows them. Of two about the same record or
passage the later one counts, and undoing it brings back the earlier.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from hashlib import sha256
from typing import Any

from sqlalchemy import select

from attestmem.ledger.clock import from_micros
from attestmem.ledger.events.packages import PackageAction, PackageDecided, PackageDecisionUndone
from attestmem.ledger.events.requests import RequestExported
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Entry
from attestmem.ledger.storage.database import AnyRow
from attestmem.privacy.coverage import logged_at
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.projections.tables.people import person, registrations
from attestmem.retention.erasure.extent import touching

ON_PASSAGES = ("mask", "unmask")


class Decision(Frozen, defer_build=True):
    """An officer's decision about a package. Among its `records`, None stands for the rest of the package."""

    id: str
    action: PackageAction
    records: tuple[str | None, ...]
    passage: str | None
    reason: str | None
    """What the person is told of why the record is withheld."""
    by: str
    time: datetime


def _not_undone(steps: Sequence[Entry[Any]]) -> list[Entry[PackageDecided]]:
    undone = {each.event.decision for each in steps if isinstance(each.event, PackageDecisionUndone)}
    return [
        each for each in steps if isinstance(each.event, PackageDecided) and each.event.decision not in undone
    ]


def standing(reading: Reading, steps: Sequence[Entry[Any]]) -> list[Decision]:
    """Oldest first. One about a passage goes with the records that had it."""
    made, found = _not_undone(steps), dict[str, Decision]()
    passages, notes = (
        reading.ledger.parts(reading.connection, part, [each.position for each in made])
        for part in ("passage", "note")
    )
    for entry in made:
        event, passage, reason = entry.event, passages.get(entry.position), notes.get(entry.position)
        if passage or event.action not in ON_PASSAGES:
            earlier = found[event.decision].records if event.decision in found else ()
            found[event.decision] = Decision(
                id=event.decision,
                action=event.action,
                records=(*earlier, event.record),
                passage=passage.decode() if passage else None,
                reason=reason.decode() if reason else None,
                by=names.principal_name(reading, event.by),
                time=from_micros(entry.time),
            )
    return list(found.values())


def by_record(decisions: Iterable[Decision]) -> dict[str | None, Decision]:
    """For each record that was withheld or released, the decision that counts."""
    return {each.records[0]: each for each in decisions if each.action not in ON_PASSAGES}


def basis(reading: Reading, request: AnyRow, steps: Sequence[Entry[Any]]) -> str:
    """A digest of the subjects, names, records and decisions that a package is made from."""
    subjects, asked = sorted(person(reading, request.subject)), logged_at(reading, request.position)
    rows = filter(asked.covers, touching(reading, subjects))
    registered = select(registrations.c.position).where(registrations.c.subject.in_(subjects))
    made_from = (
        subjects,
        sorted(reading.connection.scalars(registered)),
        sorted((row.id, row.version, row.erasure is None) for row in rows),
        [each.position for each in _not_undone(steps)],
    )
    return sha256(repr(made_from).encode()).hexdigest()


def is_outdated(reading: Reading, request: AnyRow, steps: Sequence[Entry[Any]]) -> bool:
    """Whether a package was made, and what it was made from has changed since."""
    made = [each.position for each in steps if isinstance(each.event, RequestExported)]
    then = reading.ledger.text(reading.connection, made[-1], "basis") if made else None
    return then is not None and then != basis(reading, request, steps)
