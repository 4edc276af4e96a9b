"""Making two subjects one person, and parting them. Holds and restrictions follow; grants never do."""

from itertools import pairwise

from sqlalchemy import select

from attestmem.access.sight import limits
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.people import SubjectsLinked, SubjectsUnlinked
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.access import in_force
from attestmem.projections.tables.people import person, subject_links
from attestmem.retention.erasure.request import resume_unheld
from attestmem.retention.expiry.due import set_aside_expired


def _neighbours(reading: Reading, subject: str) -> list[str]:
    linked = select(subject_links.c.other).filter_by(subject=subject).where(in_force(subject_links))
    return list(reading.connection.scalars(linked.order_by(subject_links.c.began)))


def _join(writing: Writing, by: str, subject: str, other: str) -> None:
    if other in _neighbours(writing, subject):
        return
    held = limits(writing).held.by_subject
    scopes = {hold.scope for each in (subject, other) for hold in held.get(each, ()) if not hold.records}
    for each in (subject, other) if scopes else ():
        set_aside_expired(writing, by, each, lambda row: not scopes.isdisjoint((None, row.scope)))
    writing.append(SubjectsLinked(subject=subject, other=other, by=by))


def link(writing: Writing, by: str, subject: str, other: str) -> None:
    """Linking twice is no error."""
    if subject == other:
        raise InvalidInput("subject and other must be two different subjects")
    _join(writing, by, *(names.register(writing, "subject", each).handle for each in (subject, other)))


def unlink(writing: Writing, by: str, subject: str, other: str | None) -> None:
    """The erasures that a hold kept back through the link start in the same commit."""
    handle = names.handle(writing, "subject", subject)
    parted = _neighbours(writing, handle)
    if other is None:
        # The others stay one person.
        for pair in pairwise(parted):
            _join(writing, by, *pair)
    elif (wanted := names.handle(writing, "subject", other)) in parted:
        parted = [wanted]
    elif wanted in person(writing, handle)[1:]:
        raise InvalidInput(
            "these subjects are linked only through others. Leave out `other` to part one from all"
        )
    else:
        return
    for each in parted:
        writing.append(SubjectsUnlinked(subject=handle, other=each, by=by))
    resume_unheld(writing, by)
