"""Who may read a person's records, and what to call a recipient when writing to the person."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from gettext import NullTranslations

from sqlalchemy import ColumnElement, select

from attestmem.access.sight import Sight, sight_of
from attestmem.ledger.clock import from_micros
from attestmem.ledger.events.log import OWNER
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.projections.tables.access import grants, in_force, roles
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.records.processing_register import Register
from attestmem.retention.erasure.extent import own_rows


class Reader(Frozen, defer_build=True):
    """A principal that can read a person's records now: by a `grant`, or else as counsel, under a hold."""

    principal: str
    grant: str | None = None
    scope: str | None = None
    """None if the grant has all."""
    purpose: str | None = None
    expires_at: datetime | None = None
    emergency: bool = False


def _reaching(subjects: Sequence[str]) -> ColumnElement[bool]:
    return (grants.c.subject.in_(subjects) | grants.c.subject.is_(None)) & grants.c.read


def _opens(sight: Sight, grant: AnyRow, subjects: Sequence[str], rows: Sequence[RecordRow]) -> bool:
    """Whether it gives one of the records. Where it is on none, whether it would give the next."""

    def applies(subject: str, scope: str) -> bool:
        return any(each.id == grant.id for each in sight.grants_for("read", subject, scope))

    if under := [
        row for row in rows if grant.subject in (None, row.subject) and grant.scope in (None, row.scope)
    ]:
        return any(applies(row.subject, row.scope) and sight.sees(row) for row in under)
    return applies(grant.subject or subjects[0], grant.scope or names.UNKNOWN)


def readers(reading: Reading, subjects: Sequence[str]) -> Iterator[Reader]:
    """Each is judged by its own sight, as its reads are. Owners, who read everything, are left out."""
    connection, rows = reading.connection, own_rows(reading, subjects)
    standing = select(grants).where(_reaching(subjects), in_force(grants)).order_by(grants.c.began)
    for grant in connection.execute(standing).all() if subjects else ():
        principal = names.principal_name(reading, grant.principal)
        if _opens(sight_of(reading, principal), grant, subjects, rows):
            yield Reader(
                principal=principal,
                grant=grant.id,
                scope=grant.scope and names.reveal(reading, grant.scope),
                purpose=reading.ledger.text(connection, grant.began),
                expires_at=None if grant.expires_at is None else from_micros(grant.expires_at),
                emergency=grant.emergency,
            )
    counsel = select(roles.c.principal).filter_by(role="counsel").where(in_force(roles))
    for handle in connection.scalars(counsel.order_by(roles.c.began)).all():
        sight = sight_of(reading, principal := names.principal_name(reading, handle))
        if any(sight.limits.is_held(row) and sight.sees(row) for row in rows):
            yield Reader(principal=principal)


def purposes(reading: Reading, subjects: Sequence[str]) -> list[str]:
    """Those for which the person can be read, but in an emergency."""
    found = (each.purpose for each in readers(reading, subjects) if not each.emergency)
    return list(dict.fromkeys(filter(None, found)))


def ever_granted_for(reading: Reading, principal: str, subjects: Sequence[str]) -> list[str]:
    """The purposes of the principal's grants on the person, ended ones included."""
    handle = names.handle(reading, "principal", principal)
    theirs = select(grants.c.began).filter_by(principal=handle, emergency=False).where(_reaching(subjects))
    notes = reading.ledger.parts(reading.connection, "note", reading.connection.scalars(theirs).all())
    return [notes[position].decode() for position in sorted(notes)]


def in_words(
    reading: Reading,
    principal: str,
    purposes: Sequence[str],
    register: Register | None,
    words: NullTranslations,
) -> str:
    """As the register of processing calls it, or else by its role, or by what it reads for."""
    _, connection, handle = words.gettext, reading.connection, names.handle(reading, "principal", principal)
    if register and principal in register.recipients:
        return register.recipients[principal]
    had = {*connection.scalars(select(roles.c.role).filter_by(principal=handle)), *{principal} & {OWNER}}
    by_role = {
        "counsel": _("legal counsel"),
        "privacy_officer": _("data protection staff"),
        "owner": _("those who run this system"),
    }
    other = _("a system or person that was given access")
    if purposes:
        stated = ", ".join(dict.fromkeys(purposes))
        other = _("a system or person with access for “%(purposes)s”") % {"purposes": stated}
    return next((by_role[role] for role in by_role if role in had), other)
