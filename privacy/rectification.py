"""Rectification: an officer's authority to correct, the notices of a correction, and closing the request."""

from collections.abc import Mapping, Sequence
from functools import partial

from sqlalchemy import select

from attestmem.ledger.clock import DAY
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.requests import RequestActedOn
from attestmem.ledger.storage.database import AnyRow
from attestmem.privacy.coverage import Terms, logged_at
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables.notices import notices
from attestmem.projections.tables.people import person, registrations
from attestmem.projections.tables.record_tables import RecordRow, records, versions
from attestmem.projections.tables.requests import UNANSWERED, requests
from attestmem.records.revision import Oversight
from attestmem.retention.erasure.extent import concerning, touching
from attestmem.retention.erasure.recipients import recipients
from attestmem.retention.notices.issue import announce


def _disputed(terms: Terms, subjects: Sequence[str], row: RecordRow) -> bool:
    return row.id in terms.records or (row.subject in subjects and terms.covers(row))


def correctable(reading: Reading, request: AnyRow, rows: Sequence[RecordRow]) -> list[str]:
    """The ids of those that an officer may correct under this request."""
    terms, subjects = logged_at(reading, request.position), person(reading, request.subject)
    return [row.id for row in rows if request.kind == "rectification" and _disputed(terms, subjects, row)]


def _request_for(reading: Reading, row: RecordRow) -> str | None:
    """The oldest unanswered request for rectification that is about this record."""
    unanswered = select(requests).where(requests.c.kind == "rectification", requests.c.state.in_(UNANSWERED))
    for request in reading.connection.execute(unanswered.order_by(requests.c.position)).all():
        if _disputed(logged_at(reading, request.position), person(reading, request.subject), row):
            return str(request.id)
    return None


def _announce(writing: Writing, row: RecordRow) -> None:
    announce(writing, "rectification", row.id, [row])


OVERSIGHT = Oversight(request_for=_request_for, corrected=_announce)


def counted_from(reading: Reading, request: AnyRow, terms: Terms) -> int:
    """The time from which a correction answers the request.

    That is its day of receipt. But what was corrected earlier on the day on which it was logged cannot have
    put right the very records that it names.
    """
    entry = reading.ledger.entry(reading.connection, request.position)
    if entry and terms.partial and entry.time < request.received_at + DAY:
        return entry.time
    return int(request.received_at)


def _corrected(reading: Reading, rows: Sequence[RecordRow], since: int) -> set[str]:
    latest = select(records.c.id).join(versions, versions.c.position == records.c.position)
    theirs = records.c.subject.in_({row.subject for row in rows})
    return set(
        reading.connection.scalars(latest.where(theirs, records.c.version > 1, versions.c.time >= since))
    )


def _replaced(rows: Sequence[RecordRow], since: int) -> set[str]:
    """The records whose fact has a newer value from the same source, written since then."""
    values = sorted((row for row in rows if row.key_tag), key=lambda row: (row.turn, row.created))
    newest = {(row.key_tag, row.source_tag): row for row in values}
    return {
        row.id
        for row in values
        if (new := newest[row.key_tag, row.source_tag]) != row and new.created_at >= since
    }


def _renamed(reading: Reading, subjects: Sequence[str], since: int) -> bool:
    """Whether a name or an identifier of the person was replaced or removed since then."""
    theirs = select(registrations.c.position).where(registrations.c.subject.in_(subjects))
    positions = reading.connection.scalars(theirs.where(registrations.c.time >= since)).all()
    return any(
        each and each.event.replaces
        for each in map(partial(reading.ledger.entry, reading.connection), positions)
    )


def _require_settled(
    terms: Terms, disputed: Sequence[RecordRow], changed: Sequence[RecordRow], refused: Mapping[str, str]
) -> None:
    unchanged = {row.id for row in disputed}.difference(row.id for row in changed)
    if not unchanged.issuperset(refused):
        raise InvalidInput("an id in refused is not that of an uncorrected record that this request is about")
    if waiting := sorted(unchanged.intersection(terms.records).difference(refused)):
        raise InvalidInput(
            f"the request names records that were not corrected since it was received: {', '.join(waiting)}. "
            "Correct them first, or say why each is refused"
        )


def close(
    writing: Writing, request: AnyRow, by: str, refused: Mapping[str, str]
) -> tuple[RequestActedOn, bool]:
    """Also gives whether the person's names were corrected."""
    subjects, terms = person(writing, request.subject), logged_at(writing, request.position)
    rows, since = concerning(writing, subjects), counted_from(writing, request, terms)
    disputed, replaced = [row for row in rows if _disputed(terms, subjects, row)], _replaced(rows, since)
    done = replaced | _corrected(writing, rows, since)
    changed = [row for row in disputed if row.id in done]
    _require_settled(terms, disputed, changed, refused)
    if not (renamed := _renamed(writing, subjects, since)) and disputed and not changed:
        raise InvalidInput(
            "none of the person's names, and none of the records that the request is about, was corrected "
            "since it was received. Correct them first, or refuse the request"
        )
    # A correction left its notices when it was made. A newer value of a fact is no correction, and left none.
    announced = select(notices.c.cause).where(notices.c.issued_at >= since)
    for row in changed:
        if writing.connection.scalar(announced.filter_by(cause=row.id).limit(1)) is None:
            _announce(writing, row)
    right = {row.id: row.version for row in changed if row.id not in replaced}
    told = recipients(
        writing, touching(writing, (), changed), counts=lambda given: right.get(given.record) != given.version
    )
    causes = tuple(row.id for row in changed)
    event = RequestActedOn(request=request.id, by=by, records=len(changed), notify=tuple(told), causes=causes)
    return event, renamed
