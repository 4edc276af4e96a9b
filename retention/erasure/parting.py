"""What goes with a person's names, and the keyed marks that stay."""

from collections.abc import Sequence

from sqlalchemy import select

from attestmem.access.sight import limits
from attestmem.ledger.events.access import AccessRevoked, RestrictionLifted, RoleRemoved
from attestmem.ledger.events.log import LogRestored
from attestmem.ledger.events.requests import ObjectionKept
from attestmem.ledger.events.tokens import TokenRevoked
from attestmem.projections import tombstones
from attestmem.projections.session import Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.access import grants, in_force, restrictions, roles
from attestmem.projections.tables.tokens import tokens
from attestmem.records.people import register


def prepare(writing: Writing, handles: Sequence[str]) -> dict[str, str]:
    """Keep the person's objections, while their names can be read. Gives the subjects' names, by handle."""
    if not handles:
        return {}
    wanted = select(names.names.c.handle).filter_by(kind="subject").where(names.names.c.handle.in_(handles))
    subjects = {
        each: name
        for each in writing.connection.scalars(wanted).all()
        if (name := names.reveal(writing, each))
    }
    excluded = limits(writing).exclusions
    kept = [
        ObjectionKept(
            restriction=each.id,
            mark=names.objector_mark(writing, name),
            scope=each.scope,
            purpose=each.purpose,
        )
        for subject, name in subjects.items()
        for each in excluded.of(subject)
        if each.objection and (each.everything or each.scope or each.purpose)
    ]
    for event in kept:
        writing.append(event)
    return subjects


def leave_tombstones(writing: Writing, subjects: dict[str, str], time: int, *, had_records: bool) -> None:
    registered = register.identities(writing, subjects)
    for name in subjects.values():
        # After a restore, a backup of the lost history may know this name under a handle that this log lacks.
        if writing.ledger.latest(writing.connection, LogRestored):
            tombstones.mark_erasure(writing, name, time)
        if had_records or tombstones.stands(writing, [("some of", name)]):
            tombstones.leave(writing, tombstones.of_subject(name))
        if registered or len(subjects) > 1:
            tombstones.leave(writing, [register.tombstone(name)])


def end_access(writing: Writing, by: str, handles: Sequence[str]) -> None:
    """End the grants and restrictions on these subjects, and all that these principals were given."""
    connection = writing.connection
    theirs = select(grants.c.id).where(grants.c.subject.in_(handles) | grants.c.principal.in_(handles))
    for grant in connection.scalars(theirs.where(in_force(grants))).all():
        writing.append(AccessRevoked(by=by, grant=grant))
    restricted = select(restrictions.c.id).where(restrictions.c.subject.in_(handles), in_force(restrictions))
    for restriction in connection.scalars(restricted).all():
        writing.append(RestrictionLifted(by=by, restriction=restriction))
    for row in connection.execute(select(roles).where(roles.c.principal.in_(handles), in_force(roles))).all():
        writing.append(RoleRemoved(by=by, principal=row.principal, role=row.role))
    issued = select(tokens.c.id).where(tokens.c.principal.in_(handles), ~tokens.c.revoked)
    for token in connection.scalars(issued).all():
        writing.append(TokenRevoked(by=by, token=token))
