"""Stopping the use of a person's data, for a restriction or an objection, and letting it go on again."""

from sqlalchemy import Table, exists, select

from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.access import RestrictionLifted, SubjectRestricted
from attestmem.ledger.events.requests import RequestActedOn, SubjectExcluded
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow
from attestmem.privacy.coverage import Terms, logged_at, sorted_grants
from attestmem.privacy.requests import is_kept, is_restricted, returned_under, row_of
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.access import in_force, restrictions
from attestmem.projections.tables.people import person
from attestmem.projections.tables.requests import exclusions, requests
from attestmem.retention.erasure.effect import Effect
from attestmem.retention.erasure.extent import own_rows, touching
from attestmem.retention.erasure.recipients import recipients
from attestmem.retention.expiry.changes import Change
from attestmem.retention.notices.stops import announce_stops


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


def stops_nothing(reading: Reading, row: AnyRow) -> bool:
    """Whether the request is about a part that no grant and no record is in, as a misworded purpose is."""
    terms = logged_at(reading, row.position)
    rows = own_rows(reading, person(reading, row.subject))
    has_records = any(each.scope == terms.scope or each.id in terms.records for each in rows)
    return terms.partial and not has_records and not sorted_grants(reading, row.subject, terms)[0]


def stop(writing: Writing, row: AnyRow, by: str) -> RequestActedOn:
    known, terms = names.by_handle(writing, row.subject), logged_at(writing, row.position)
    if known is None:
        return RequestActedOn(request=row.id, by=by, records=0)
    since, subjects = writing.transaction.size, person(writing, row.subject)
    if row.kind == "restriction" and not terms.partial:
        restriction = _restrict_all(writing, row, by)
    else:
        restriction = _exclude(writing, row, by, known, terms)
    announce_stops(writing, since, subjects)
    rows = list(filter(terms.covers, own_rows(writing, subjects)))
    closed = touching(writing, (), rows) if row.kind == "restriction" else rows
    told = recipients(writing, closed, () if terms.partial else subjects)
    return RequestActedOn(
        request=row.id,
        by=by,
        records=len(rows),
        notify=tuple(told),
        restriction=restriction,
        causes=(restriction,),
    )


def lift(change: Change, request: str) -> Effect:
    """The expiries that it kept back start in the same commit. Lifting twice is no error."""
    writing = change.writing
    row, since = row_of(writing, request), writing.transaction.size
    if row.restriction is None:
        raise InvalidInput("this request brought about no restriction")
    if not (is_restricted(writing, row) or is_kept(writing, row)):
        return Effect()
    subjects = [row.subject, *returned_under(writing, row)]

    def log() -> None:
        writing.append(RestrictionLifted(by=change.by, restriction=row.restriction))
        if not change.dry_run:
            announce_stops(writing, since, subjects)

    return change.make(("lift", request), log, destroys=True)
