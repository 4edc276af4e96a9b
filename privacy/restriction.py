"""Stopping the use of a person's data, for a restriction or an objection, and letting it go on again."""

from sqlalchemy import Table, exists, select

from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.access import RestrictionLifted, SubjectRestricted
from attestmem.ledger.events.notices import NoticeKind
from attestmem.ledger.events.requests import RequestActedOn, SubjectExcluded
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow
from attestmem.privacy.coverage import Terms, logged_at
from attestmem.privacy.requests import is_restricted, row_of
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.access import in_force, restrictions
from attestmem.projections.tables.people import person
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.projections.tables.requests import exclusions, requests
from attestmem.retention.erasure.extent import own_rows
from attestmem.retention.erasure.recipients import recipients
from attestmem.retention.erasure.request import resume_unheld
from attestmem.retention.expiry import unused_names
from attestmem.retention.notices.issue import announce


def _unclaimed(reading: Reading, table: Table, subject: str) -> list[AnyRow]:
    """A restore repeats a restriction but may lose its request, and only a request can lift one."""
    claimed = exists().where(requests.c.subject == subject, requests.c.restriction == table.c.id)
    return list(
        reading.connection.execute(select(table).filter_by(subject=subject).where(in_force(table), ~claimed))
    )


def _restrict_all(writing: Writing, row: AnyRow, by: str) -> str:
    if repeated := _unclaimed(writing, restrictions, row.subject):
        return str(repeated[0].id)
    event = SubjectRestricted(by=by, restriction=new_id(), subject=row.subject)
    writing.append(event)
    return event.restriction


def _exclude(writing: Writing, row: AnyRow, by: str, known: names.Known, terms: Terms) -> str:
    objection = row.kind == "objection"
    for repeated in _unclaimed(writing, exclusions, row.subject):
        if repeated.objection == objection and logged_at(writing, repeated.began) == terms:
            return str(repeated.id)
    event = SubjectExcluded(
        restriction=new_id(),
        subject=row.subject,
        by=by,
        objection=objection,
        scope=terms.scope,
        records=terms.records,
    )
    writing.append(event, purpose=known.note(terms.purpose))
    return event.restriction


def _announce(writing: Writing, kind: NoticeKind, cause: str, subject: str, terms: Terms) -> list[RecordRow]:
    """Gives the records that the terms cover."""
    subjects = person(writing, subject)
    rows = list(filter(terms.covers, own_rows(writing, subjects)))
    only_records = terms.records and not (terms.scope or terms.purpose)
    announce(
        writing, kind, cause, rows, () if only_records else subjects, scope=terms.scope, purpose=terms.purpose
    )
    return rows


def stop(writing: Writing, row: AnyRow, by: str) -> RequestActedOn:
    known, terms = names.by_handle(writing, row.subject), logged_at(writing, row.position)
    # A restriction on someone unknown would be the only thing that kept their name. An objection is meant
    # to outlast the data, so it does keep it.
    if known is None or (row.kind == "restriction" and unused_names.stranger(writing, row.subject)):
        return RequestActedOn(request=row.id, by=by, records=0)
    if row.kind == "restriction" and not terms.partial:
        restriction = _restrict_all(writing, row, by)
    else:
        restriction = _exclude(writing, row, by, known, terms)
    rows = _announce(writing, row.kind, restriction, row.subject, terms)
    told = recipients(writing, rows, () if terms.partial else person(writing, row.subject))
    return RequestActedOn(
        request=row.id,
        by=by,
        records=len(rows),
        notify=tuple(told),
        restriction=restriction,
        causes=(restriction,),
    )


def lift(writing: Writing, by: str, request: str) -> None:
    """The expiries that it kept back start in the same commit. Lifting twice is no error."""
    row = row_of(writing, request)
    if row.restriction is None:
        raise InvalidInput("this request brought about no restriction")
    if is_restricted(writing, row):
        writing.append(RestrictionLifted(by=by, restriction=row.restriction))
        _announce(writing, "lifted", row.restriction, row.subject, logged_at(writing, row.position))
        resume_unheld(writing, by)
