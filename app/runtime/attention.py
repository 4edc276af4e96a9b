"""What in a store needs someone to act. Health, `attestmem status`, the report and the gauges all ask here.

An item has counts and never a name. Each role is told only what its other calls could tell it: the cause of a
model's failure may hold a path and is for owners, and mentions come from records' text and are for officers.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from sqlalchemy import ColumnElement, func, select

from attestmem.access.sight import Sight, sight_of
from attestmem.audit.witness.client import Witnesses
from attestmem.audit.wording import counted, moment
from attestmem.config.store import Config
from attestmem.inputs.languages import language_notice
from attestmem.ledger.clock import DAY, SECOND, from_micros, to_micros
from attestmem.ledger.durations import seconds
from attestmem.ledger.errors import IntegrityError, ModelMismatch, ServiceUnavailable
from attestmem.ledger.events.requests import SweepCompleted
from attestmem.ledger.files import durable
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import END, Ledger
from attestmem.models import recogniser
from attestmem.models.embedding import require_same_embedder
from attestmem.models.inference import Models
from attestmem.models.recogniser import Recogniser
from attestmem.privacy import mentions
from attestmem.projections import content
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables.erasures import spared_records
from attestmem.projections.tables.notices import consumers, notices
from attestmem.projections.tables.people import person
from attestmem.projections.tables.record_tables import records
from attestmem.projections.tables.requests import UNANSWERED, requests
from attestmem.recall.calibration.parameters import PROFILES
from attestmem.recall.calibration.profiles import calibration_in_force
from attestmem.recovery.backup.wait import notice_of, wait_of
from attestmem.retention import sweep
from attestmem.retention.expiry import policy_versions

AttentionKind = Literal[
    "models",
    "verification",
    "anchor",
    "restore",
    "overdue_requests",
    "overdue_notices",
    "unconfirmed_notices",
    "unreviewed_mentions",
    "awaiting_approval",
    "late_sweep",
    "lagging_witness",
    "calibration",
    "languages",
]

_HOUR = 3_600 * SECOND
_LANGUAGE_SAMPLE = 200
# So that a look at a large store stays quick. The next look goes on from where this one stopped.
_MOST_VERSIONS_SEARCHED = 20_000
_RECENT_DAYS = 30


class Attention(Frozen):
    """One thing to act on. `count` is of its requests, notices, mentions, records or witnesses."""

    kind: AttentionKind
    sentence: str
    count: int = 1


def _failure_note(ledger: Ledger) -> Path:
    """It lies beside the anchor, which all processes share, since a damaged log cannot be written to."""
    return ledger.anchor.folder / "verification-failed"


def note_verification(ledger: Ledger, error: IntegrityError | None) -> None:
    with suppress(OSError, ServiceUnavailable):
        if error is None:
            _failure_note(ledger).unlink(missing_ok=True)
        else:
            where = "" if error.position is None else f", at position {error.position:,}"
            durable.replace(_failure_note(ledger), f"{moment(ledger.time.read())} UTC{where}".encode())


def _integrity(reading: Reading, config: Config, witnesses: Witnesses) -> Iterator[Attention]:
    with suppress(FileNotFoundError):
        when = _failure_note(reading.ledger).read_text(errors="replace")[:80]
        advice = "This stands until `attestmem verify` passes. It names the remedy."
        yield Attention(kind="verification", sentence=f"The store failed to verify on {when}. {advice}")
    if wait := wait_of(reading):
        yield Attention(kind="restore", sentence=notice_of(wait))
    since = reading.now - max(_HOUR, int(10 * config.checkpoint_seconds * SECOND))
    if behind := witnesses.behind(reading.connection, reading.ledger.size_at(reading.connection, since)):
        sentence = f"These witnesses have not cosigned all that was logged by {moment(since)} UTC: "
        yield Attention(kind="lagging_witness", count=len(behind), sentence=f"{sentence}{', '.join(behind)}.")


def _counted(kind: AttentionKind, count: int | None, noun: str, sentence: str) -> list[Attention]:
    found = Attention(kind=kind, count=count or 0, sentence=sentence.format(counted(count or 0, noun)))
    return [found] if count else []


def _duties(reading: Reading) -> Iterator[Attention]:
    def count(*conditions: ColumnElement[bool]) -> int | None:
        return reading.connection.scalar(select(func.count()).where(*conditions))

    late = count(requests.c.state.in_(UNANSWERED), requests.c.due_at <= reading.now)
    yield from _counted("overdue_requests", late, "request", "Past the deadline, and not answered: {}.")
    # A system that was removed can confirm nothing more.
    waiting = notices.c.state.in_(("open", "lapsed")), notices.c.consumer.in_(select(consumers.c.consumer))
    overdue, in_time = (
        count(*waiting, notices.c.due_at <= reading.now),
        count(*waiting, notices.c.due_at > reading.now),
    )
    yield from _counted("overdue_notices", overdue, "notice", "Not confirmed downstream, and overdue: {}.")
    yield from _counted("unconfirmed_notices", in_time, "notice", "Not yet confirmed downstream: {}.")
    recent = requests.c.answered_at > reading.now - _RECENT_DAYS * DAY
    left = reading.connection.scalar(select(func.sum(requests.c.unreviewed)).where(recent))
    sentence = f"Requests were answered in the last {_RECENT_DAYS} days with {{}} not reviewed."
    yield from _counted("unreviewed_mentions", int(left or 0), "mention", sentence)


def _retention(reading: Reading) -> Iterator[Attention]:
    spared = (
        select(records.c.id).where(records.c.id.in_(select(spared_records.c.record))).filter_by(erasure=None)
    )
    waiting, current = set(reading.connection.scalars(spared)), policy_versions.in_force(reading)
    if current.version:
        waiting.update(sweep.preview(reading).effect.awaiting_review)
        last = reading.ledger.latest(reading.connection, SweepCompleted, END)
        since = last.time if last else to_micros(current.set_at or from_micros(reading.now))
        if reading.now > since + 2 * seconds(current.policy.sweep_every) * SECOND + _HOUR:
            sentence = f"No sweep has run since {moment(since)} UTC, so what is due is not destroyed."
            yield Attention(kind="late_sweep", sentence=f"{sentence} Run `attestmem sweep`, or a server.")
    sentence = "Due for destruction, and waiting for an officer's approval: {}."
    yield from _counted("awaiting_approval", len(waiting), "record", sentence)


def _open_mentions(reading: Reading, names: Recogniser, sight: Sight) -> list[Attention]:
    asking = select(requests.c.subject).where(requests.c.state.in_(UNANSWERED)).distinct()
    people = {
        min(each): each for each in (person(reading, s) for s in reading.connection.scalars(asking).all())
    }
    found = mentions.count_unreviewed(reading, names, sight, list(people.values()), _MOST_VERSIONS_SEARCHED)
    return _counted("unreviewed_mentions", sum(found), "mention", "To be reviewed under open requests: {}.")


def _recall(reading: Reading, config: Config, models: Models) -> Iterator[Attention]:
    if config.languages == "english":
        newest = select(records.c.position).filter_by(erasure=None).order_by(records.c.created.desc())
        sample = content.contents(reading, reading.connection.scalars(newest.limit(_LANGUAGE_SAMPLE)).all())
        if notice := language_notice(each.text for each in sample.values()):
            yield Attention(kind="languages", sentence=notice)
    for profile in PROFILES:
        try:
            require_same_embedder(reading, models)
            notice = calibration_in_force(reading, models, profile).notice
        except ModelMismatch as error:
            notice = str(error) if profile == config.profile else None
        if notice:
            yield Attention(kind="calibration", sentence=notice)


def attention(
    store: Store, config: Config, models: Models, witnesses: Witnesses, principal: str | None
) -> list[Attention]:
    """The gravest first. It loads the models that recall needs, since nothing else shows that they load.

    Without a `principal` it is for a report, which is told what an auditor is, and must need no model.
    """
    found: list[Attention] = []
    if store.anchor_error and not store.advance_anchor():
        sentence = "The anchor is behind the ledger, so a restore could undo the latest changes"
        found.append(Attention(kind="anchor", sentence=f"{sentence}: {store.anchor_error}."))
    with store.reading() as reading:
        sight = None if principal is None else sight_of(reading, principal)
        found += [*_integrity(reading, config, witnesses), *_duties(reading), *_retention(reading)]
        try:
            found += _recall(reading, config, models)
            if sight:
                models.load(config.profile)
            if sight and (sight.is_owner or "privacy_officer" in sight.roles):
                found += _open_mentions(reading, recogniser.shared(config.recogniser), sight)
        except ServiceUnavailable as error:
            cause = str(error) if sight and sight.is_owner else "An owner is told why."
            found.append(Attention(kind="models", sentence=f"A model cannot be loaded. {cause}"))
    return sorted(found, key=lambda each: get_args(AttentionKind).index(each.kind))
