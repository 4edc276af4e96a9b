"""Privacy requests, the exclusions that they bring about, and what sweeps have retired.

A request is open, extended, held, erasing, completed or refused.
"""

from typing import Any

from sqlalchemy import Boolean, Column, Connection, Integer, Table, Text, func, select

from attestmem.ledger.events.access import RestrictionLifted
from attestmem.ledger.events.erasure import RecordsReinstated
from attestmem.ledger.events.log import KeysRetired
from attestmem.ledger.events.packages import OutcomeNoted, PackageDecided, PackageDecisionUndone
from attestmem.ledger.events.requests import (
    ObjectionKept,
    ObjectorReturned,
    RequestActedOn,
    RequestCompleted,
    RequestDeferred,
    RequestExported,
    RequestExtended,
    RequestReceived,
    RequestRefused,
    SubjectExcluded,
)
from attestmem.ledger.log import END, Entry
from attestmem.ledger.storage.schema import Number
from attestmem.projections.fold import Projection

PROJECTION = Projection("requests", layout=7)

UNANSWERED = ("open", "extended")
WAITING = ("held", "erasing")

requests = Table(
    "requests",
    PROJECTION.metadata,
    Column("position", Number, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False, index=True),
    Column("state", Text, nullable=False, index=True),
    Column("received_at", Number, nullable=False),
    Column("due_at", Number, nullable=False),
    Column("extended_months", Integer, nullable=False, default=0),
    # When it was acted on or refused. It was late if this is not before `due_at`.
    Column("answered_at", Number),
    Column("closed_at", Number),
    Column("records", Integer),
    Column("unreviewed", Integer),
    Column("refusal", Text),
    Column("restriction", Text),
    Column("erasure", Text),
)
request_steps = Table(
    "request_steps",
    PROJECTION.metadata,
    Column("position", Number, primary_key=True, autoincrement=False),
    Column("request", Text, nullable=False, index=True),
)
deferred_records = Table(
    "deferred_records",
    PROJECTION.metadata,
    Column("request", Text, primary_key=True),
    Column("record", Text, primary_key=True),
)
exclusions = Table(
    "exclusions",
    PROJECTION.metadata,
    Column("began", Number, primary_key=True, autoincrement=False),
    Column("ended", Number, nullable=False, default=END, index=True),
    Column("id", Text, nullable=False, index=True),
    Column("subject", Text, nullable=False, index=True),
    Column("objection", Boolean, nullable=False, index=True),
    Column("scope", Text),
    Column("by_purpose", Boolean, nullable=False),
    Column("by_record", Boolean, nullable=False, index=True),
    # Ids, with spaces between.
    Column("records", Text, nullable=False),
)

# The objections of erased people. `mark` is a keyed tag of a subject's name, and `purpose` one of a purpose.
kept_objections = Table(
    "kept_objections",
    PROJECTION.metadata,
    Column("began", Number, primary_key=True, autoincrement=False),
    Column("ended", Number, nullable=False, default=END),
    Column("id", Text, nullable=False, index=True),
    Column("mark", Text, nullable=False, index=True),
    Column("scope", Text),
    Column("purpose", Text),
)

# The subjects whose name has come back under such a mark.
objectors = Table(
    "objectors",
    PROJECTION.metadata,
    Column("subject", Text, primary_key=True),
    Column("mark", Text, nullable=False, index=True),
)
dropped_names = Table(
    "dropped_names", PROJECTION.metadata, Column("slot", Number, primary_key=True, autoincrement=False)
)
audit_expiries = Table("audit_expiries", PROJECTION.metadata, Column("before", Number, nullable=False))


def _step(connection: Connection, entry: Entry[Any], **values: object) -> None:
    request = entry.event.request
    connection.execute(request_steps.insert(), {"position": entry.position, "request": request})
    if values:
        connection.execute(requests.update().where(requests.c.id == request).values(values))


for _kind in (PackageDecided, PackageDecisionUndone, OutcomeNoted):
    PROJECTION.on(_kind)(_step)


@PROJECTION.on(RequestReceived)
def _received(connection: Connection, entry: Entry[RequestReceived]) -> None:
    terms = entry.event.model_dump(include={"kind", "subject", "received_at", "due_at"})
    row = {"position": entry.position, "id": entry.event.request, "state": "open"}
    connection.execute(requests.insert(), {**row, **terms})
    _step(connection, entry, state="open")


@PROJECTION.on(RequestExtended)
def _extended(connection: Connection, entry: Entry[RequestExtended]) -> None:
    _step(connection, entry, state="extended", due_at=entry.event.due_at, extended_months=entry.event.months)


@PROJECTION.on(RequestExported)
def _exported(connection: Connection, entry: Entry[RequestExported]) -> None:
    _step(connection, entry, records=entry.event.records)


@PROJECTION.on(RequestActedOn)
def _acted_on(connection: Connection, entry: Entry[RequestActedOn]) -> None:
    event = entry.event
    outcome = event.model_dump(include={"records", "restriction", "unreviewed"})
    _step(connection, entry, state="held" if event.held else "erasing", answered_at=entry.time, **outcome)


@PROJECTION.on(RequestDeferred)
def _deferred(connection: Connection, entry: Entry[RequestDeferred]) -> None:
    rows = [{"request": entry.event.request, "record": record} for record in entry.event.records]
    connection.execute(deferred_records.insert(), rows)


@PROJECTION.on(RequestCompleted)
def _completed(connection: Connection, entry: Entry[RequestCompleted]) -> None:
    _step(connection, entry, state="completed", closed_at=entry.time, erasure=entry.event.erasure)
    connection.execute(deferred_records.delete().where(deferred_records.c.request == entry.event.request))


@PROJECTION.on(RequestRefused)
def _refused(connection: Connection, entry: Entry[RequestRefused]) -> None:
    times = {"answered_at": entry.time, "closed_at": entry.time}
    _step(connection, entry, state="refused", refusal=entry.event.ground, **times)


@PROJECTION.on(SubjectExcluded)
def _excluded(connection: Connection, entry: Entry[SubjectExcluded]) -> None:
    event = entry.event
    row = {"began": entry.position, "id": event.restriction, "records": " ".join(event.records)}
    terms = event.model_dump(include={"subject", "objection", "scope"})
    terms |= {"by_purpose": "purpose" in entry.slots, "by_record": bool(event.records)}
    connection.execute(exclusions.insert(), {**row, **terms})


@PROJECTION.on(ObjectionKept)
def _kept(connection: Connection, entry: Entry[ObjectionKept]) -> None:
    event = entry.event
    same = {"id": event.restriction, "mark": event.mark}
    if connection.scalar(select(kept_objections.c.id).filter_by(**same)) is None:
        terms = {"began": entry.position, "scope": event.scope, "purpose": event.purpose}
        connection.execute(kept_objections.insert(), {**same, **terms})


@PROJECTION.on(ObjectorReturned)
def _returned(connection: Connection, entry: Entry[ObjectorReturned]) -> None:
    connection.execute(objectors.delete().filter_by(subject=entry.event.subject))
    connection.execute(objectors.insert(), entry.event.model_dump())


@PROJECTION.on(RestrictionLifted)
def _lifted(connection: Connection, entry: Entry[RestrictionLifted]) -> None:
    for table in (exclusions, kept_objections):
        standing = table.update().filter_by(id=entry.event.restriction, ended=END)
        connection.execute(standing.values(ended=entry.position))
    if request := connection.scalar(select(requests.c.id).filter_by(restriction=entry.event.restriction)):
        connection.execute(request_steps.insert(), {"position": entry.position, "request": request})


@PROJECTION.on(RecordsReinstated)
def _reinstated(connection: Connection, entry: Entry[RecordsReinstated]) -> None:
    """A request no longer waits for them, nor counts them as erased."""
    theirs = deferred_records.c.record.in_(entry.event.records)
    counts = select(deferred_records.c.request, func.count()).where(theirs).group_by("request")
    for request, count in connection.execute(counts).all():
        connection.execute(requests.update().filter_by(id=request).values(records=requests.c.records - count))
    connection.execute(deferred_records.delete().where(theirs))


@PROJECTION.on(KeysRetired)
def _retired(connection: Connection, entry: Entry[KeysRetired]) -> None:
    if entry.event.reason in ("request_closed", "names_expired"):
        connection.execute(dropped_names.insert(), [{"slot": slot} for slot in entry.event.slots])
    elif entry.event.reason == "audit_facts_expired":
        connection.execute(audit_expiries.insert(), {"before": entry.event.before})
