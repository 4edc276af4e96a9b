"""Doing what a privacy request asks, and closing it."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import select

from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.events.packages import OutcomeNoted
from attestmem.ledger.events.requests import RequestActedOn, RequestCompleted, RequestDeferred
from attestmem.ledger.storage.database import AnyRow, chunks
from attestmem.privacy import mentions, rectification, restriction
from attestmem.privacy.coverage import STOPPING, logged_at, sealed_reasons
from attestmem.privacy.decisions import is_outdated
from attestmem.privacy.requests import OUTDATED, causes_of, forget_stranger, note_on, steps_of, unanswered
from attestmem.privacy.review import LeftOut
from attestmem.projections.session import Reading, Writing
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.erasures import UNDER_WAY, erased_names, erasures
from attestmem.projections.tables.people import person
from attestmem.projections.tables.records import by_ids
from attestmem.projections.tables.requests import WAITING, deferred_records, requests
from attestmem.retention.erasure.preview import plan
from attestmem.retention.erasure.recipients import recipients
from attestmem.retention.erasure.request import begin
from attestmem.retention.erasure.state import State


def _hand_over(writing: Writing, row: AnyRow, by: str, note: str | None) -> tuple[RequestActedOn, bool]:
    """Also gives whether the package is out of date."""
    if row.records is None:
        raise InvalidInput("no package was made for this request yet; export it first")
    if (outdated := is_outdated(writing, row, steps_of(writing, row.id))) and note is None:
        raise InvalidInput(f"{OUTDATED} Make it again, or say in a note why the request closes without that")
    return RequestActedOn(request=row.id, by=by, records=row.records), outdated


def _erase(
    writing: Writing, row: AnyRow, by: str, reason: str | None, expect: str | None, unreviewed: Sequence[str]
) -> RequestActedOn:
    if (name := names.reveal(writing, row.subject)) is None:
        return RequestActedOn(request=row.id, by=by, records=0)
    state, terms, subjects = State.of(writing), logged_at(writing, row.position), person(writing, row.subject)
    scope = terms.scope and names.reveal(writing, terms.scope)
    planned = plan(state, None if terms.records else name, scope, terms.records)
    planned.require_confirmed(expect)
    part, whole = planned.part, [] if terms.partial else subjects
    rows, themselves = [*part.erased, *part.held], state.principals(subjects)
    # Someone who read their own records needs no notice.
    told = tuple(handle for handle in recipients(writing, rows, whole) if handle not in themselves)
    mentions.remember_unreviewed(writing, whole, unreviewed)
    requested = begin(writing, by, part, reason=reason)
    for chunk in chunks([each.id for each in part.held]):
        writing.append(RequestDeferred(request=row.id, by=by, records=tuple(chunk)))
    causes = tuple(filter(None, (requested.started, requested.held)))
    return RequestActedOn(
        request=row.id, by=by, records=len(rows), notify=told, held=bool(requested.held), causes=causes
    )


def act_on(
    writing: Writing,
    by: str,
    request: str,
    note: str | None,
    outside: LeftOut,
    *,
    refused: Mapping[str, str],
    reason: str | None,
    expect: str | None,
) -> list[int]:
    """An erasure is only started, and `settle` closes it. Gives the slots to destroy after the commit."""
    row, unreviewed = unanswered(writing, request), outside.unreviewed
    noted: dict[str, Any] = {"unlinked": outside.unlinked}
    if (reason or expect) and row.kind != "erasure":
        raise InvalidInput("reason goes only with an erasure, and so does expect; use note")
    if row.kind == "rectification":
        event, noted["names_corrected"] = rectification.close(writing, row, by, refused)
    elif refused:
        raise InvalidInput("refused goes only with a rectification")
    elif row.kind in STOPPING:
        noted["nothing_stopped"] = restriction.stops_nothing(writing, row)
        event = restriction.stop(writing, row, by)
    elif row.kind == "erasure":
        event = _erase(writing, row, by, reason, expect, unreviewed)
    else:
        event, noted["package_outdated"] = _hand_over(writing, row, by, note)
    if any(noted.values()):
        writing.append(OutcomeNoted(request=request, by=by, **noted))
    parts = {"note": note_on(writing, row, note), "reasons": sealed_reasons(writing, row, refused)}
    writing.append(event.model_copy(update={"unreviewed": len(unreviewed)}), **parts)
    if row.kind == "erasure":
        return []
    writing.append(RequestCompleted(request=request, by=by))
    return forget_stranger(writing, row.subject)


def _waits(reading: Reading, request: AnyRow) -> bool:
    """Whether a hold still keeps one of the request's records, or the name that it is to take."""
    connection = reading.connection
    deferred = connection.scalars(select(deferred_records.c.record).filter_by(request=request.id)).all()
    held = select(erasures.c.id).where(
        erasures.c.state == "held",
        erased_names.c.erasure == erasures.c.id,
        erased_names.c.handle == request.subject,
    )
    if by_ids(connection, deferred):
        return True
    return connection.scalar(held.limit(1)) is not None and not logged_at(reading, request.position).partial


def _certificate(reading: Reading, request: AnyRow) -> str | None:
    """That of the erasure that took the name, or else the last of those that the request started."""
    connection = reading.connection
    started = select(erasures.c.id).where(erasures.c.id.in_(causes_of(steps_of(reading, request.id))))
    last = connection.scalar(
        started.filter_by(state="certified").order_by(erasures.c.certified.desc()).limit(1)
    )
    if last and logged_at(reading, request.position).partial:
        return str(last)
    took_name: str | None = connection.scalar(select(names.names.c.erasure).filter_by(handle=request.subject))
    return took_name or last


def _finished(reading: Reading) -> dict[str, str | None]:
    """The erasure requests of which nothing is left, each with its certificate."""
    connection = reading.connection
    waiting = select(requests).where(requests.c.state.in_(WAITING)).order_by(requests.c.position)
    rows = connection.execute(waiting).all()
    if not rows or connection.scalar(select(erasures.c.id).where(erasures.c.state.in_(UNDER_WAY)).limit(1)):
        return {}
    return {row.id: _certificate(reading, row) for row in rows if not _waits(reading, row)}


def settle(store: Store, principal: str) -> None:
    """Complete each erasure request whose erasures are all certified."""
    with store.reading() as reading:
        if not _finished(reading):
            return
    with store.writing() as writing:
        by = names.principal(writing, principal)
        for request, erasure in _finished(writing).items():
            writing.append(RequestCompleted(request=request, by=by, erasure=erasure))
