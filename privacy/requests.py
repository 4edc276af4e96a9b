"""Privacy requests: intake, extension and refusal, and how a request is shown."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any, Literal

from sqlalchemy import literal, select

from attestmem.access.sight import limits
from attestmem.ledger.clock import DAY, from_micros
from attestmem.ledger.errors import InvalidInput, NotFound
from attestmem.ledger.events.erasure import RecordsWithdrawn
from attestmem.ledger.events.packages import OutcomeNoted, PackageDecided
from attestmem.ledger.events.requests import (
    RefusalGround,
    RequestActedOn,
    RequestDeferred,
    RequestExported,
    RequestExtended,
    RequestKind,
    RequestReceived,
    RequestRefused,
)
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Entry, Part
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow, chunks
from attestmem.ledger.storage.schema import Number
from attestmem.privacy import coverage, decisions, readers
from attestmem.privacy.coverage import ReachingGrant
from attestmem.privacy.deadlines import MOST_EXTRA_MONTHS, day_of, due_on, end_of, start_of
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.access import in_force, restrictions
from attestmem.projections.tables.erasures import erasures, spared_records
from attestmem.projections.tables.notices import notices
from attestmem.projections.tables.people import person
from attestmem.projections.tables.records import by_ids
from attestmem.projections.tables.requests import (
    UNANSWERED,
    deferred_records,
    exclusions,
    kept_objections,
    objectors,
    request_steps,
    requests,
)
from attestmem.records.pages import Page, rows_after
from attestmem.retention.erasure.effect import Effect
from attestmem.retention.erasure.preview import Kept, kept_under, unserved
from attestmem.retention.expiry import unused_names
from attestmem.retention.misses import miss
from attestmem.retention.notices.outbox import Delivery, delivery

RequestState = Literal["open", "extended", "held", "erasing", "completed", "refused"]

# One number, as a cursor holds: the day of the deadline, and below it the position.
_BY_DEADLINE = requests.c.due_at // literal(DAY, Number) * literal(2**44, Number) + requests.c.position
_NO_MATCH = (
    "No grant matches this request, so it stops nothing at present. A purpose must be worded as the "
    "grants word it. Those in use are: {}."
)
_BOTH_STOP = (
    "This stops every use of the records that it is about, and also the use of all the person's records for "
    "the purpose. To stop only one of those, log a request with that alone."
)
_STILL_LIMITED = "Another restriction or objection of this person is still in force."
OUTDATED = (
    "The package is out of date: the person's subjects, names or records, or the decisions on it, have "
    "changed since it was made."
)
_UNSERVED = (
    "The person's request {} for their data is open, and has no package yet. This erasure would leave "
    "nothing to send, so export that first."
)
_SPARED = (
    "Other people's records that mention the person are inside their minimum keep time: {:,}. They stay "
    "until you approve them in the list of what is due."
)
_LATER_RECORDS = (
    "Records that were written while this erasure waited for a hold were not erased, and the person's names "
    "stay with them. To erase those too, log another request."
)
_ACTIONS = {
    "RequestReceived": "received",
    "RequestExtended": "extended",
    "RequestExported": "exported",
    "RequestActedOn": "acted on",
    "RequestCompleted": "completed",
    "RequestRefused": "refused",
    "RestrictionLifted": "lifted",
    "PackageDecisionUndone": "undid a decision",
    "withhold": "withheld a record",
    "release": "released a record",
    "mask": "masked a passage",
    "unmask": "unmasked a passage",
}


class RequestStep(Frozen, defer_build=True):
    """One step in a request's history."""

    action: str
    time: datetime
    by: str
    note: str | None


class PrivacyRequest(Frozen, defer_build=True):
    """`subject` and all notes are None once the store no longer knows the person."""

    id: str
    kind: RequestKind
    subject: str | None
    known: bool
    """False if the store has nothing under this name but the request, as when the name is misspelt."""
    state: RequestState
    received_on: date
    due_on: date
    """The last day on which an answer is in time."""
    overdue: bool
    answered_at: datetime | None
    records: int | None
    """How many were exported, corrected, restricted or erased."""
    unreviewed: int | None
    """Once answered: how many other records seemed to name the person, and were not reviewed."""
    notify: tuple[str, ...]
    """The principals who had received those records, and are to be told (GDPR Article 19)."""
    restricted: bool
    """Whether the restriction or objection that this request brought about is still in force."""
    refusal: RefusalGround | None
    certificate: str | None
    steps: tuple[RequestStep, ...]
    scope: str | None = None
    purpose: str | None = None
    named_records: tuple[str, ...] = ()
    """With `scope` and `purpose`, the part of the person's data that it is about, if not all."""
    reasons: dict[str, str] = {}  # noqa: RUF012
    """By record: why it was left out of the last package, or was not corrected."""
    matched_grants: tuple[ReachingGrant, ...] = ()
    """For an objection or a restriction: the grants in force that it stops, or will once it is fulfilled."""
    unmatched_grants: tuple[ReachingGrant, ...] = ()
    warning: str | None = None
    notices: tuple[Delivery, ...] = ()
    """What it has left for the consumers, and who has confirmed."""
    kept: tuple[Kept, ...] = ()
    """While an erasure is held: which hold keeps which records, and on what ground."""
    certificates: tuple[str, ...] = ()
    """Under holds an erasure goes in parts. These certify all that have gone, oldest first."""
    later_records_stay: bool = False
    """The erasure waited for a hold. What was written meanwhile stays, and the person's names with it."""
    spared: tuple[str, ...] = ()
    """Other people's records that an erasure left for an officer's approval, being inside their minimum."""
    outlives_erasure: bool = False
    """The person was erased, and this objection binds whatever is written under their subjects again."""
    near_matches: tuple[str, ...] = ()
    """From `receive`, if the person has no record: the subjects that may have been meant."""
    effect: Effect | None = None
    """From `lift`: all that it does."""
    erased: bool = False
    """The person was erased. Otherwise a missing `subject` is of someone whom the store never knew."""
    extendable_by: int = 0
    """The months by which the deadline can still be put back."""
    package_outdated: bool = False
    """What the last package was made from has changed since, or had when the request was closed."""
    nothing_stopped: bool = False
    """When it was fulfilled, the objection or the restriction matched no grant and no record."""
    still_limited: bool = False
    """It was lifted, and another restriction or objection of the person stands."""
    names_corrected: bool = False
    unlinked: int = 0
    """Once answered: how many subjects with records were called as the person is, and not linked to them."""


def row_of(reading: Reading, request: str) -> AnyRow:
    wanted = select(requests).where(requests.c.id == request)
    row = reading.connection.execute(wanted).first() if request.isalnum() else None
    if row is None:
        raise NotFound("there is no such request")
    return row


def unanswered(reading: Reading, request: str) -> AnyRow:
    row = row_of(reading, request)
    if row.state not in UNANSWERED:
        raise InvalidInput(f"this request was already answered: its state is {row.state}")
    return row


def steps_of(reading: Reading, request: str) -> list[Entry[Any]]:
    if isinstance(reading, Writing):
        reading.flush()
    positions = select(request_steps.c.position).filter_by(request=request).order_by("position")
    found = (
        reading.ledger.entry(reading.connection, at) for at in reading.connection.scalars(positions).all()
    )
    return [entry for entry in found if entry]


def is_kept(reading: Reading, row: AnyRow) -> bool:
    """Whether the request's objection stands as a mark, after the person's erasure."""
    kept = select(kept_objections.c.id).filter_by(id=row.restriction).where(in_force(kept_objections))
    return row.restriction is not None and reading.connection.scalar(kept.limit(1)) is not None


def returned_under(reading: Reading, row: AnyRow) -> list[str]:
    """The subjects that such a mark binds now."""
    marks = select(kept_objections.c.mark).filter_by(id=row.restriction).where(in_force(kept_objections))
    subjects = reading.connection.scalars(select(objectors.c.subject).where(objectors.c.mark.in_(marks)))
    return [each for each in subjects.all() if names.reveal(reading, each)]


def is_restricted(reading: Reading, row: AnyRow) -> bool:
    if row.restriction is None:
        return False
    if names.reveal(reading, row.subject) is None:
        return bool(returned_under(reading, row))
    standing = (
        select(each.c.id).filter_by(id=row.restriction).where(in_force(each))
        for each in (restrictions, exclusions)
    )
    return any(map(reading.connection.scalar, standing))


def causes_of(steps: Sequence[Entry[Any]]) -> list[str]:
    return [cause for step in steps if isinstance(step.event, RequestActedOn) for cause in step.event.causes]


def _certificates(reading: Reading, row: AnyRow, steps: Sequence[Entry[Any]]) -> tuple[str, ...]:
    """Of the erasures that the request started, and of those that took its records as holds were released."""
    theirs = {*causes_of(steps), row.erasure}
    if any(isinstance(step.event, RequestActedOn) and step.event.held for step in steps):
        later = partial(reading.ledger.entries, reading.connection, row.position)
        deferrals = (each.event for each in later(types=[RequestDeferred]) if each.event.request == row.id)
        deferred = {record for each in deferrals for record in each.records}
        withdrawals = (each.event for each in later(types=[RecordsWithdrawn]))
        theirs.update(each.erasure for each in withdrawals if not deferred.isdisjoint(each.records))
    certified = select(erasures.c.id).where(erasures.c.id.in_(theirs - {None})).filter_by(state="certified")
    return tuple(reading.connection.scalars(certified.order_by(erasures.c.certified)))


def _notices(reading: Reading, row: AnyRow, causes: Collection[str]) -> tuple[Delivery, ...]:
    theirs = select(notices).where(notices.c.issued_at >= row.received_at, notices.c.kind != "lifted")
    if row.kind == "rectification":
        theirs = theirs.where(notices.c.issued_at <= (row.answered_at or 0))
    found = (
        each
        for chunk in chunks(list(causes))
        for each in reading.connection.execute(theirs.where(notices.c.cause.in_(chunk)))
    )
    return tuple(delivery(reading, each) for each in sorted(found))


def _is_limited(reading: Reading, subject: str) -> bool:
    now = limits(reading)
    return subject in now.restricted or bool(now.exclusions.of(subject))


def _extendable_by(reading: Reading, row: AnyRow) -> int:
    in_time = row.state in UNANSWERED and reading.now < end_of(due_on(day_of(row.received_at)))
    return MOST_EXTRA_MONTHS - row.extended_months if in_time else 0


def _history(reading: Reading, entries: Sequence[Entry[Any]], *, named: bool) -> Iterator[RequestStep]:
    notes = reading.ledger.parts(reading.connection, "note", [e.position for e in entries] if named else [])
    last = None
    for entry in entries:
        event = entry.event
        # A decision on several records has an event for each.
        step = (
            (event.action, event.decision) if isinstance(event, PackageDecided) else (type(event).__name__,)
        )
        if step[0] in _ACTIONS and (step != last or len(step) == 1):
            yield RequestStep(
                action=_ACTIONS[step[0]],
                time=from_micros(entry.time),
                by=names.principal_name(reading, event.by),
                note=notes[entry.position].decode() if entry.position in notes else None,
            )
        last = step


def _extent(reading: Reading, row: AnyRow, steps: Sequence[Entry[Any]], *, named: bool) -> dict[str, Any]:
    """The fields that say what the request is about, and what it reaches. `named`: the name is not erased."""
    asked = coverage.logged_at(reading, row.position)
    fields: dict[str, Any] = {
        "scope": asked.scope and names.reveal(reading, asked.scope),
        "named_records": asked.records,
    }
    if row.state == "held":
        deferred = select(deferred_records.c.record).filter_by(request=row.id)
        waiting = sorted(by_ids(reading.connection, reading.connection.scalars(deferred).all()).values())
        fields["kept"] = kept_under(reading, waiting, () if asked.partial else person(reading, row.subject))
    if not named:
        return fields
    fields["purpose"] = asked.purpose
    explained = [step for step in steps if isinstance(step.event, RequestExported) or "reasons" in step.slots]
    if explained:
        fields["reasons"] = coverage.reasons_at(reading, explained[-1].position)
    stopping = row.kind in coverage.STOPPING and (row.state in UNANSWERED or is_restricted(reading, row))
    warnings = [miss(reading, row.subject, asked.scope)] if stopping or row.state in UNANSWERED else []
    if stopping:
        fields["matched_grants"], fields["unmatched_grants"] = coverage.sorted_grants(
            reading, row.subject, asked
        )
        if not fields["matched_grants"] and (asked.partial or row.kind == "objection"):
            in_use = readers.purposes(reading, person(reading, row.subject))
            warnings.append(_NO_MATCH.format(", ".join(f'"{each}"' for each in in_use) or "none"))
        if row.state in UNANSWERED and asked.purpose and (asked.scope or asked.records):
            warnings.append(_BOTH_STOP)
    elif row.restriction is not None and _is_limited(reading, row.subject):
        fields["still_limited"], warnings = True, [_STILL_LIMITED]
    elif row.state in UNANSWERED and decisions.is_outdated(reading, row, steps):
        fields["package_outdated"], warnings = True, [*warnings, OUTDATED]
    elif row.kind == "erasure" and row.state in UNANSWERED:
        warnings += map(_UNSERVED.format, unserved(reading, person(reading, row.subject)))
    elif row.kind == "erasure" and row.state == "completed" and not asked.partial:
        fields["later_records_stay"], warnings = True, [_LATER_RECORDS]
    return fields | {"warning": " ".join(filter(None, warnings)) or None}


def _spared(reading: Reading, erasures: Collection[str]) -> tuple[str, ...]:
    left = select(spared_records.c.record).where(spared_records.c.erasure.in_(erasures))
    rows = by_ids(reading.connection, reading.connection.scalars(left).all()).values()
    return tuple(row.id for row in sorted(rows) if row.erasure is None)


def describe(reading: Reading, request: str) -> PrivacyRequest:
    row, entries = row_of(reading, request), steps_of(reading, request)
    subject = names.reveal(reading, row.subject)
    certificates = _certificates(reading, row, entries) if row.kind == "erasure" else ()
    told = (each for e in entries if isinstance(e.event, RequestActedOn) for each in e.event.notify)
    causes, extent = (
        {*causes_of(entries), *certificates},
        _extent(reading, row, entries, named=subject is not None),
    )
    if spared := _spared(reading, causes) if row.kind == "erasure" else ():
        extent["warning"] = " ".join(filter(None, (extent.get("warning"), _SPARED.format(len(spared)))))
    for noted in (each.event for each in entries if isinstance(each.event, OutcomeNoted)):
        extent |= noted.model_dump(exclude={"request", "by"})
    erasure = reading.connection.scalar(select(names.names.c.erasure).filter_by(handle=row.subject))
    return PrivacyRequest(
        id=row.id,
        kind=row.kind,
        subject=subject,
        known=subject is not None and unused_names.stranger(reading, row.subject) is None,
        state=row.state,
        received_on=day_of(row.received_at),
        due_on=day_of(row.due_at - 1),
        overdue=row.state in UNANSWERED and reading.now >= row.due_at,
        answered_at=None if row.answered_at is None else from_micros(row.answered_at),
        records=row.records,
        unreviewed=row.unreviewed,
        notify=tuple(names.principal_name(reading, handle) for handle in told),
        restricted=is_restricted(reading, row),
        refusal=row.refusal,
        certificate=row.erasure,
        steps=tuple(_history(reading, entries, named=subject is not None)),
        certificates=certificates,
        notices=_notices(reading, row, causes),
        spared=spared,
        outlives_erasure=is_kept(reading, row),
        erased=erasure is not None,
        extendable_by=_extendable_by(reading, row),
        **extent,
    )


def listed(
    reading: Reading, subject: str | None, cursor: str | None, limit: int, *, closed: bool, overdue: bool
) -> Page[PrivacyRequest]:
    """The earliest deadline first. `subject` is a handle, and stands for the person."""
    wanted = select(requests.c.id)
    if subject is not None:
        subjects = person(reading, subject)
        marks = select(objectors.c.mark).where(objectors.c.subject.in_(subjects))
        kept = select(kept_objections.c.id).where(
            kept_objections.c.mark.in_(marks), in_force(kept_objections)
        )
        wanted = wanted.where(requests.c.subject.in_(subjects) | requests.c.restriction.in_(kept))
    if overdue:
        wanted = wanted.where(requests.c.state.in_(UNANSWERED), requests.c.due_at <= reading.now)
    elif not closed:
        wanted = wanted.where(requests.c.closed_at.is_(None))
    rows, following = rows_after(reading, wanted, _BY_DEADLINE, cursor, limit)
    return Page[PrivacyRequest](items=tuple(describe(reading, row.id) for row in rows), next_cursor=following)


def note_on(writing: Writing, row: AnyRow, text: str | None) -> Part | None:
    """Dropped once the subject is erased, since there is then no key that would take it along."""
    known = names.by_handle(writing, row.subject)
    return known.note(text) if known else None


def receive(
    writing: Writing,
    by: str,
    kind: RequestKind,
    subject: str,
    received: date | None,
    note: str | None,
    *,
    scope: str | None,
    purpose: str | None,
    records: Sequence[str],
) -> str:
    today = day_of(writing.now)
    received = received or today
    # East of Greenwich it may be tomorrow already.
    if not date(1970, 1, 1) <= received <= today + timedelta(days=1):
        raise InvalidInput("received_on must be a day from 1970 up to today")
    # The name is registered last, since a stranger is told by the request that directly follows it.
    asked = coverage.checked(
        writing, kind, names.handle(writing, "subject", subject), scope, purpose, records
    )
    known, request = names.register(writing, "subject", subject), new_id()
    event = RequestReceived(
        request=request,
        by=by,
        kind=kind,
        subject=known.handle,
        received_at=start_of(received),
        due_at=end_of(due_on(received)),
        scope=asked.scope,
        records=asked.records,
    )
    writing.append(event, note=known.note(note), purpose=known.note(purpose))
    return request


def extend(writing: Writing, by: str, request: str, months: int, reason: str) -> None:
    row = unanswered(writing, request)
    received, months = day_of(row.received_at), row.extended_months + months
    if months > MOST_EXTRA_MONTHS:
        raise InvalidInput(f"a request can be extended by {MOST_EXTRA_MONTHS} months in all")
    if writing.now >= end_of(due_on(received)):
        raise InvalidInput(
            f"a request can be extended only in its first month, which ended {due_on(received)}"
        )
    event = RequestExtended(request=request, by=by, months=months, due_at=end_of(due_on(received, months)))
    writing.append(event, note=note_on(writing, row, reason))


def forget_stranger(writing: Writing, subject: str) -> list[int]:
    """Drop a name that only closed requests brought in. Gives the slots to destroy after the commit.

    The reason for a refusal is owed to the person, and is sealed under the name. So that name stays until it
    expires, as any unused one does.
    """
    needs_it = requests.c.closed_at.is_(None) | (requests.c.refusal != "withdrawn")
    pending = select(requests.c.id).where(requests.c.subject == subject, needs_it)
    name = None if writing.connection.scalar(pending.limit(1)) else unused_names.stranger(writing, subject)
    return unused_names.drop(writing, "request_closed", [name] if name else [])


def refuse(writing: Writing, by: str, request: str, ground: RefusalGround, reason: str) -> list[int]:
    """Gives the slots to destroy after the commit."""
    row = unanswered(writing, request)
    writing.append(RequestRefused(request=request, by=by, ground=ground), note=note_on(writing, row, reason))
    return forget_stranger(writing, row.subject)
