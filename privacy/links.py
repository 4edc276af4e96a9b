"""Making two subjects one person, and parting them. Holds and restrictions follow; grants never do."""

from functools import partial
from itertools import pairwise

from sqlalchemy import select

from attestmem.access.sight import limits
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.people import SubjectsLinked, SubjectsUnlinked
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.access import in_force
from attestmem.projections.tables.people import person, subject_links
from attestmem.retention.erasure.effect import Effect
from attestmem.retention.expiry.changes import Change
from attestmem.retention.expiry.due import set_aside_expired
from attestmem.retention.notices.stops import announce_stops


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


def link(change: Change, subject: str, other: str) -> None:
    """Linking twice is no error."""
    writing = change.writing
    if subject == other:
        raise InvalidInput("subject and other must be two different subjects")
    handles = [names.register(writing, "subject", each).handle for each in (subject, other)]
    since = writing.transaction.size
    change.make("link", partial(_join, writing, change.by, *handles))
    announce_stops(writing, since, handles)


def unlink(change: Change, subject: str, other: str | None) -> Effect:
    """The erasures that a hold kept back through the link start in the same commit."""
    writing, by = change.writing, change.by
    handle = names.handle(writing, "subject", subject)
    parted, since = _neighbours(writing, handle), writing.transaction.size
    if other is not None:
        wanted = names.handle(writing, "subject", other)
        if wanted not in parted and wanted in person(writing, handle)[1:]:
            raise InvalidInput(
                "these subjects are linked only through others. Leave out `other` to part one from all"
            )
        parted = [wanted] if wanted in parted else []
    if not parted:
        return Effect()

    def log() -> None:
        for pair in pairwise(parted):  # The others stay one person.
            _join(writing, by, *pair)
        for each in parted:
            writing.append(SubjectsUnlinked(subject=handle, other=each, by=by))
        # Before any erasure that follows, which ends a restriction without letting anyone read.
        if not change.dry_run:
            announce_stops(writing, since, [handle, *parted])

    return change.make(("unlink", handle, parted), log, [handle], destroys=True)
