"""Doing what a privacy request asks, and closing it."""

from collections.abc import Sequence

from sqlalchemy import exists, select

from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.access import RestrictionLifted, SubjectRestricted
from attestmem.ledger.events.requests import RequestActedOn, RequestCompleted, RequestDeferred
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow, chunks
from attestmem.projections.folds import names
from attestmem.projections.folds.access import in_force, restrictions
from attestmem.projections.folds.erasures import UNDER_WAY, erasures
from attestmem.projections.folds.people import person
from attestmem.projections.folds.records import by_ids
from attestmem.projections.folds.requests import WAITING, deferred_records, requests
from attestmem.projections.folds.tables import RecordRow, records, versions
from attestmem.projections.session import Reading, Writing
from attestmem.projections.sight import limits
from attestmem.projections.store import Store
from attestmem.retention.erasure.extent import covered, own_principals, own_rows, reach
from attestmem.retention.erasure.recipients import recipients
from attestmem.retention.erasure.request import request_erasure, resume_unheld
from attestmem.retention.privacy import unused_names
from attestmem.retention.privacy.requests import forget_stranger, is_restricted, note_on, row_of, unanswered


def _hand_over(row: AnyRow, by: str) -> RequestActedOn:
    if row.records is None:
        raise InvalidInput("no package was made for this request yet; export it first")
    return RequestActedOn(request=row.id, by=by, records=row.records)


def _corrected(reading: Reading, subjects: Sequence[str], since: int) -> set[str]:
    latest = select(records.c.id).join(versions, versions.c.position == records.c.position)
    wanted = latest.where(records.c.subject.in_(subjects), records.c.version > 1, versions.c.time >= since)
    return set(reading.connection.scalars(wanted))


def _replaced(own: Sequence[RecordRow], since: int) -> set[str]:
    """The records whose fact has a newer value from the same source, written since then."""
    values = sorted((row for row in own if row.key_tag), key=lambda row: (row.turn, row.created))
    newest = {(row.key_tag, row.source_tag): row for row in values}
    return {
        row.id
        for row in values
        if (new := newest[row.key_tag, row.source_tag]) != row and new.created_at >= since
    }


def _rectify(writing: Writing, row: AnyRow, by: str) -> RequestActedOn:
    subjects = person(writing, row.subject)
    own = own_rows(writing, subjects)
    replaced = _replaced(own, row.received_at)
    ids = replaced | _corrected(writing, subjects, row.received_at)
    changed = [each for each in own if each.id in ids]
    if own and not changed:
        raise InvalidInput(
            "none of the subject's records was corrected since the request was received. Correct them first, "
            "or refuse the request"
        )
    right = {each.id: each.version for each in changed if each.id not in replaced}
    told = recipients(
        writing, reach(writing, (), changed), counts=lambda given: right.get(given.record) != given.version
    )
    return RequestActedOn(request=row.id, by=by, records=len(changed), notify=tuple(told))


def _restrict(writing: Writing, row: AnyRow, by: str) -> RequestActedOn:
    # A restriction on someone unknown would be the only thing that kept their name.
    if names.by_handle(writing, row.subject) is None or unused_names.stranger(writing, row.subject):
        return RequestActedOn(request=row.id, by=by, records=0)
    # A restore repeats a restriction but may lose its request, and only a request can lift one.
    unclaimed = select(restrictions.c.id).where(
        restrictions.c.subject == row.subject,
        in_force(restrictions),
        ~exists().where(requests.c.subject == row.subject, requests.c.restriction == restrictions.c.id),
    )
    subjects = person(writing, row.subject)
    own, restriction = own_rows(writing, subjects), writing.connection.scalar(unclaimed.limit(1))
    if restriction is None:
        restriction = new_id()
        writing.append(SubjectRestricted(by=by, restriction=restriction, subject=row.subject))
    told = tuple(recipients(writing, own, subjects))
    return RequestActedOn(request=row.id, by=by, records=len(own), notify=told, restriction=restriction)


def _erase(writing: Writing, row: AnyRow, by: str) -> RequestActedOn:
    subjects, now = person(writing, row.subject), limits(writing)
    rows, name = covered(writing, subjects), names.reveal(writing, row.subject)
    # Someone who read their own records needs no notice.
    themselves = own_principals(writing, subjects)
    told = tuple(handle for handle in recipients(writing, rows, subjects) if handle not in themselves)
    kept = [each.id for each in rows if row.subject in now.on_hold or now.holds(each)]
    if name is not None:
        request_erasure(writing, by, subject=name)
    for chunk in chunks(kept):
        writing.append(RequestDeferred(request=row.id, by=by, records=tuple(chunk)))
    held = bool(kept) or (name is not None and row.subject in now.on_hold)
    return RequestActedOn(request=row.id, by=by, records=len(rows), notify=told, held=held)


def act_on(writing: Writing, by: str, request: str, note: str | None, unreviewed: int) -> list[int]:
    """An erasure is only started, and `settle` closes it. Gives the slots to destroy after the commit."""
    row = unanswered(writing, request)
    acts = {"rectification": _rectify, "restriction": _restrict, "erasure": _erase}
    event = acts[row.kind](writing, row, by) if row.kind in acts else _hand_over(row, by)
    writing.append(event.model_copy(update={"unreviewed": unreviewed}), note=note_on(writing, row, note))
    if row.kind == "erasure":
        return []
    writing.append(RequestCompleted(request=request, by=by))
    return forget_stranger(writing, row.subject)


def lift(writing: Writing, by: str, request: str) -> None:
    """The expiries that it kept back start in the same commit. Lifting twice is no error."""
    row = row_of(writing, request)
    if row.restriction is None:
        raise InvalidInput("this request brought about no restriction")
    if is_restricted(writing, row):
        writing.append(RestrictionLifted(by=by, restriction=row.restriction))
        resume_unheld(writing, by)


def _finished(reading: Reading) -> dict[str, str | None]:
    """The erasure requests of which nothing is left, each with its certificate."""
    connection = reading.connection
    waiting = select(requests.c.id, requests.c.subject, names.names.c.erasure)
    waiting = waiting.join(names.names, names.names.c.handle == requests.c.subject)
    rows = connection.execute(
        waiting.where(requests.c.state.in_(WAITING)).order_by(requests.c.position)
    ).all()
    if not rows or connection.scalar(select(erasures.c.id).where(erasures.c.state.in_(UNDER_WAY)).limit(1)):
        return {}
    deferred = select(deferred_records.c.record)
    return {
        row.id: row.erasure
        for row in rows
        if names.by_handle(reading, row.subject) is None
        and not by_ids(connection, connection.scalars(deferred.filter_by(request=row.id)).all())
        and not reach(reading, [row.subject])
    }


def settle(store: Store, principal: str) -> None:
    """Complete each erasure request whose erasures are all certified."""
    with store.reading() as reading:
        if not _finished(reading):
            return
    with store.writing() as writing:
        by = names.principal(writing, principal)
        for request, erasure in _finished(writing).items():
            writing.append(RequestCompleted(request=request, by=by, erasure=erasure))
