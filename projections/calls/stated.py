"""The end users and purposes that callers state. Like names, each has a handle and a key of its own.

Either may say something of a person. So one is erased with a subject that it names, and with the last
subject that it was used about.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sqlalchemy import exists, select

from attestmem.ledger.events.base import Via
from attestmem.ledger.log import Entry
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.calls.caller import Caller
from attestmem.projections.calls.confinement import confines_of
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names, tokens
from attestmem.projections.tables.stated import concerned, stated_about, subjects_of

_KNOWN = select(names.names).where(names.names.c.kind.in_(("user", "purpose")))


def _handles(reading: Reading, subjects: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({names.handle(reading, "subject", name) for name in subjects} - {names.UNKNOWN}))


def via_of(writing: Writing, caller: Caller) -> Via:
    """The caller as the log names it. A user or a purpose that is new is logged first."""
    token = Via() if caller.bearer is None else tokens.via_of(writing, caller.bearer)
    if (confines := confines_of(writing, caller)) is not None:
        covered, shared = (_handles(writing, each) for each in (confines.names, confines.shared))
        token = token.model_copy(update={"confined_to": covered, "shared": shared or None})
    writing.transaction.via = token.model_copy(update={"user": None, "purpose": None})
    # Whoever holds a token that was delegated for one end user cannot put its calls down to another.
    user = token.user or (caller.user and names.register(writing, "user", caller.user).handle)
    purpose = (caller.purpose and names.register(writing, "purpose", caller.purpose).handle) or token.purpose
    return token.model_copy(update={"user": user, "purpose": purpose})


def of_event(reading: Reading, entry: Entry[Any]) -> tuple[str | None, str | None]:
    """The end user and the purpose of an event; neither once all whom it was about are erased."""
    if entry.via is None or not (entry.via.user or entry.via.purpose):
        return None, None
    about = concerned(entry.via, subjects_of(entry.event))
    if about and not any(names.by_handle(reading, subject) for subject in about):
        return None, None
    user, purpose = entry.via.user, entry.via.purpose
    return user and names.reveal(reading, user), purpose and names.reveal(reading, purpose)


def _with_texts(reading: Reading, rows: Sequence[AnyRow]) -> list[tuple[AnyRow, str]]:
    sealed = reading.ledger.parts(reading.connection, "name", [row.position for row in rows])
    return [(row, sealed[row.position].decode()) for row in rows if row.position in sealed]


def every(reading: Reading) -> list[tuple[AnyRow, str]]:
    """Each that is not erased: its row of `names`, and its text."""
    return _with_texts(reading, reading.connection.execute(_KNOWN.order_by(names.names.c.position)).all())


def slots_of(reading: Reading, subject: str | None, names_subject: Callable[[str], bool]) -> list[int]:
    """The keys that go with a subject, who is given by handle."""
    if subject is None:
        return []
    other, living = stated_about.alias(), names.names.alias()
    shared = exists().where(
        other.c.handle == stated_about.c.handle,
        other.c.subject != subject,
        living.c.handle == other.c.subject,
        living.c.erasure.is_(None),
    )
    theirs = select(stated_about.c.handle).where(stated_about.c.subject == subject, ~shared)
    alone = set(reading.connection.scalars(theirs))
    return [row.slot for row, text in every(reading) if row.handle in alone or names_subject(text)]
