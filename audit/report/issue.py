"""The store's side of a report: its statement, and the lines of the log that go with it."""

from collections.abc import Iterator
from datetime import datetime
from importlib.metadata import version
from typing import Literal

from pydantic import BaseModel, ConfigDict
from sqlalchemy import select

from attestmem.audit.report import disclosure
from attestmem.audit.report.statement import Accuracy, Statement
from attestmem.audit.trail.pseudonyms import is_a_subject, names_a_subject
from attestmem.ledger import signing
from attestmem.ledger.clock import from_micros, to_micros
from attestmem.ledger.errors import InvalidInput, ModelMismatch, ServiceUnavailable
from attestmem.ledger.events.log import SigningKeyRotated
from attestmem.ledger.events.reads import CauseAttributed
from attestmem.ledger.events.settings import CalibrationSet
from attestmem.ledger.log import OpenedEvent
from attestmem.models.files import names_by_digest
from attestmem.models.inference import Models
from attestmem.projections.calls import stated
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.projections.tables.reads import reads
from attestmem.recall.answers import threshold
from attestmem.recall.calibration.parameters import PROFILES, Profile, shipped, shipped_for
from attestmem.recall.calibration.profiles import calibration_in_force
from attestmem.records import processing_register

_MOST_STATED = 20_000
_PAGE_EVENTS = 5_000
_PAGE_BYTES = 4 * 2**20


class LogPage(BaseModel):
    """Lines of a bundle's `log.jsonl`, each with its line end."""

    model_config = ConfigDict(frozen=True)

    lines: tuple[str, ...]


class Proof(BaseModel):
    """An event's envelope, its C2SP `tlog-proof`, and the key that signs the checkpoint in that proof."""

    model_config = ConfigDict(frozen=True)

    position: int
    leaf: str
    proof: str
    verifier_key: str


def _calibration(
    reading: Reading, models: Models, profile: Profile | Literal["answers"], end: int
) -> int | None:
    """The version in force before the position `end`."""
    own = [
        entry
        for entry in reading.ledger.entries(reading.connection, types=[CalibrationSet])
        if entry.event.profile == profile
    ]
    if not own or own[-1].position < end:
        try:
            if profile == "answers":
                return threshold.in_force(reading, models)[0]
            return calibration_in_force(reading, models, profile)[0]
        except ModelMismatch:
            return None
        except ServiceUnavailable:
            pass  # A model's folder cannot be read, so the log has to tell.
    return max((entry.event.version for entry in own if entry.position < end), default=0)


def principal_names(reading: Reading) -> dict[str, str]:
    """By handle. A principal that bears a subject's name, as a user of their own memory does, is left out."""
    handles = select(names.names.c.handle).where(names.names.c.kind == "principal")
    found = {}
    for handle in reading.connection.scalars(handles.order_by(names.names.c.position)).all():
        name = names.reveal(reading, handle)
        if name and not is_a_subject(reading, name):
            found[handle] = name
    return found


def stated_texts(reading: Reading, until: datetime) -> dict[str, str]:
    """The latest end users and purposes before a time, by handle. One that names a subject is left out."""
    end = reading.ledger.size_at(reading.connection, to_micros(until))
    texts = [(row.handle, text) for row, text in stated.every(reading) if row.position < end][-_MOST_STATED:]
    return {handle: text for handle, text in texts if not names_a_subject(reading, text)}


def _shipped_accuracy(models: Models) -> dict[str, Accuracy]:
    fits = [shipped_for(each, models.digests(each)) or shipped(each) for each in PROFILES]
    fits.append(threshold.shipped_for(models) or threshold.shipped("english"))
    return {fit.profile: Accuracy.model_validate_json(fit.model_dump_json()) for fit in fits}


def draft(
    reading: Reading,
    models: Models,
    profile: Profile,
    since: datetime | None,
    until: datetime | None,
    now: int,
) -> Statement:
    """What a bundle and a summary both state. `now` is the time of the event that logs the report."""
    ledger, connection = reading.ledger, reading.connection
    history = signing.history(ledger, connection)
    began = next(ledger.opened_events(connection, 0, 1)).envelope.time
    stop = now + 1 if until is None else min(to_micros(until), now + 1)
    start = began if since is None else to_micros(since)
    if start >= stop:
        raise InvalidInput(
            "the period ends before the store was created"
            if since is None
            else "since must not be in the future"
        )
    end = ledger.size_at(connection, stop - 1)
    processing = processing_register.by_handles(reading, end) or processing_register.by_handles(reading)
    return Statement(
        kind="bundle",
        release=version("attestmem"),
        origin=history[-1].origin,
        since=from_micros(start),
        until=from_micros(stop),
        issued_at=from_micros(now),
        key=history[-1].verifier_key,
        handovers=tuple(each.handover for each in history if isinstance(each, SigningKeyRotated)),
        profile=profile,
        calibration=_calibration(reading, models, profile, end),
        answer_calibration=_calibration(reading, models, threshold.ANSWERS, end),
        defaults=_shipped_accuracy(models),
        models=names_by_digest(),
        processing=processing.document if processing else None,
        processing_version=processing.version if processing else 0,
    )


def sign(reading: Reading, statement: Statement) -> str:
    signer = signing.identity(reading.ledger, reading.connection).signer
    if str(signer.key) != statement.key:
        raise ServiceUnavailable("the signing key was rotated while the report was being made; try again")
    return statement.sign(signer)


def _explains_a_read(reading: Reading, event: OpenedEvent, period: range) -> bool:
    if event.envelope.type != CauseAttributed.__name__ or event.envelope.time < period.stop:
        return False
    entry = event.entry()
    if entry is None or not isinstance(entry.event, CauseAttributed):
        return False
    time = reading.connection.scalar(select(reads.c.time).where(reads.c.position == entry.event.read))
    return time is not None and time in period


def disclosed(reading: Reading, period: range, start: int, end: int) -> Iterator[tuple[OpenedEvent, bool]]:
    """Each event from position `start` up to `end`, and whether a bundle has its facts."""
    for event in reading.ledger.opened_events(reading.connection, start, end):
        yield (
            event,
            disclosure.needs_facts(event.envelope, period) or _explains_a_read(reading, event, period),
        )


def log_page(reading: Reading, period: range, start: int, end: int) -> LogPage:
    lines, size = [], 0
    for event, with_facts in disclosed(reading, period, start, min(end, start + _PAGE_EVENTS)):
        lines.append(disclosure.line(event, with_facts=with_facts).decode())
        size += len(lines[-1])
        if size > _PAGE_BYTES:
            break
    return LogPage(lines=tuple(lines))
