"""Repeating, on a restored log, what the journal says was taken away after its end.

Any journaled event is appended again as it was, unless it is about something that this log never had.
The erasures are then taken through their steps by the ordinary eraser.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import select

from attestmem.ledger import signing
from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.events import Event
from attestmem.ledger.events.erasure import (
    ErasureRequested,
    ErasureResumed,
    HoldPlaced,
    HoldReleased,
    KeysDestroyed,
    RecordsWithdrawn,
)
from attestmem.ledger.events.log import OWNER, KeysRetired, LogRestored, RetirementReason, SigningKeyRotated
from attestmem.ledger.events.notices import NoticeIssued
from attestmem.ledger.events.upkeep import TombstonesRecorded
from attestmem.ledger.journal import Journaled
from attestmem.ledger.log import Part
from attestmem.ledger.proofs.checkpoints import follow_handover
from attestmem.ledger.proofs.notes import VerifierKey
from attestmem.ledger.sealing import new_id, unseal
from attestmem.ledger.storage.database import chunks
from attestmem.projections import retirement, tombstones
from attestmem.projections.session import Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.erasures import erasures
from attestmem.projections.tables.record_tables import RecordRow, records
from attestmem.projections.tables.records import by_ids
from attestmem.recovery.backup.stock import Stock, ids_in
from attestmem.retention.erasure import request

_NOT_REPEATED = (KeysDestroyed, KeysRetired, LogRestored, SigningKeyRotated, TombstonesRecorded, NoticeIssued)


@dataclass
class ReplayPlan:
    repeats: list[tuple[Event, Journaled]] = field(default_factory=list)
    holds_lost: set[str] = field(default_factory=set)
    """Holds in force on subjects that the log never had, and whose names are therefore unknown."""


def plan(writing: Writing, pending: Sequence[Journaled], stock: Stock) -> ReplayPlan:
    made, known = ReplayPlan(), set(stock.ids)
    for each in pending:
        event = each.entry.event
        ids, subject = set(ids_in(event)), getattr(event, "subject", None)
        stranger = subject is not None and subject not in known
        if isinstance(event, _NOT_REPEATED):
            continue
        if isinstance(event, ErasureRequested):
            if event.erasure in known:
                continue
            event = event.model_copy(update={"subject": None}) if stranger else event
        elif stranger or (ids and known.isdisjoint(ids)):
            if isinstance(event, HoldPlaced):
                made.holds_lost.add(event.hold)
            elif isinstance(event, HoldReleased):
                made.holds_lost.discard(event.hold)
            continue
        elif isinstance(event, RecordsWithdrawn):
            if not (present := by_ids(writing.connection, event.records)):
                continue
            event = event.model_copy(update={"records": tuple(sorted(present))})
        known.update(ids_in(event))
        made.repeats.append((event, each))
    return made


def _parts(writing: Writing, journaled: Journaled) -> dict[str, Part]:
    parts, entry = {}, journaled.entry
    for name, sealed in journaled.sealed.items():
        slot, context = entry.slots[name], writing.ledger.part_context(entry.position, name)
        if (key := writing.vault.key(slot)) and (data := unseal(key, sealed, context)) is not None:
            parts[name] = Part(slot, data)
    return parts


def _state(writing: Writing, erasure: str) -> str | None:
    state: str | None = writing.connection.scalar(select(erasures.c.state).filter_by(id=erasure))
    return state


def begin_origin(
    writing: Writing, pending: Sequence[Journaled], made: ReplayPlan, abandoned: str | None, slots_used: int
) -> None:
    """Go on with the latest signing key if the vault has it, and never with one that was rotated out."""
    ledger = writing.ledger
    own = signing.history(ledger, writing.connection)
    later = [
        each.entry.event for each in pending if isinstance(each.entry.event, SigningKeyRotated | LogRestored)
    ]
    reached = signing.keys_of(own)[-1]
    chain = set(signing.keys_of(own))
    for event in later:
        if isinstance(event, SigningKeyRotated):
            try:
                reached = follow_handover(event.handover, reached)
            except IntegrityError:
                continue
            chain.add(reached)
            writing.append(event.model_copy(update={"origin": own[-1].origin}))
    origin, latest = f"attestmem/{new_id()}", [*own, *later][-1]
    slot, key = latest.slot, VerifierKey.parse(latest.verifier_key)
    if ledger.vault.key(slot) is None or signing.signer_in(ledger, slot, key.name).key != key:
        slot = ledger.vault.create_key()
        key = signing.signer_in(ledger, slot, origin).key
    restored = LogRestored(
        origin=origin,
        verifier_key=str(key),
        slot=slot,
        abandoned_checkpoint=abandoned,
        replayed=len(made.repeats),
        holds_lost=len(made.holds_lost),
        slots_used=slots_used,
        former_keys=tuple(str(each) for each in signing.keys_of([*own, *later]) if each not in {*chain, key}),
    )
    writing.append(restored)


def repeat(writing: Writing, made: ReplayPlan) -> None:
    for event, journaled in made.repeats:
        if isinstance(event, ErasureResumed) and _state(writing, event.erasure) != "held":
            continue
        if isinstance(event, RecordsWithdrawn):
            # Only a log from a history that branched off can have these in another state.
            rows = by_ids(writing.connection, event.records).values()
            waiting = {
                each for each in {row.erasure for row in rows} if not each or _state(writing, each) == "held"
            }
            free = tuple(row.id for row in rows if row.erasure in waiting)
            if not free or _state(writing, event.erasure) not in ("held", "requested"):
                continue
            event = event.model_copy(update={"records": free})
        writing.append(event, **_parts(writing, journaled))


def _begin_erasure(writing: Writing, subject: str | None) -> str:
    erasure = new_id()
    writing.append(ErasureRequested(erasure=erasure, subject=subject, ground="request", held=False, by=OWNER))
    return erasure


def erase_namesakes(writing: Writing, pending: Sequence[Journaled]) -> None:
    """Subjects that were erased after an earlier restore, under another handle or under none."""
    entries = [each.entry for each in pending]
    started = {each.time for each in entries if isinstance(each.event, ErasureRequested | ErasureResumed)}
    if not started or not any(isinstance(each.event, LogRestored) for each in entries):
        return
    live = select(names.names.c.position).filter_by(kind="subject", erasure=None)
    for chunk in chunks(writing.connection.scalars(live).all()):
        for name in map(bytes.decode, writing.ledger.parts(writing.connection, "name", chunk).values()):
            if started.intersection(tombstones.erasure_times(writing, name)):
                request.request_erasure(writing, OWNER, subject=name)


def account_for(writing: Writing, stock: Stock, reason: RetirementReason) -> None:
    """Erase what the erasures under way reach but do not name, and what the keys that are gone sealed."""
    connection = writing.connection
    unclaimed = select(names.names.c.handle).filter_by(kind="subject", erasure=None)
    for chunk in chunks(sorted(stock.gone)):
        for subject in connection.scalars(unclaimed.where(names.names.c.slot.in_(chunk))).all():
            _begin_erasure(writing, subject)
    request.resume_unheld(writing, OWNER)
    requested = select(erasures).filter_by(state="requested").order_by(erasures.c.started)
    for erasure in connection.execute(requested).all():
        request.extend(writing, OWNER, erasure)
    held = set(connection.scalars(select(erasures.c.id).filter_by(state="held")))
    rows = map(RecordRow._make, connection.execute(select(records)) if stock.gone else ())
    if lost := [row for row in rows if row.slot in stock.gone and row.erasure in {None, *held}]:
        own = connection.execute(requested.filter_by(id=_begin_erasure(writing, None))).one()
        request.extend(writing, OWNER, own, lost)
    writing.flush()
    if stock.gone:
        retirement.retire(writing, reason, sorted(stock.gone), stock.facts_before)


def adopt_tombstones(writing: Writing, lines: Sequence[Journaled], *, salvage: bool) -> None:
    """The tombstones outlive a restore, so the log must say of them what the journal last did."""
    own = tombstones.recorded(writing)
    states = [own, *(each.entry.event for each in lines if isinstance(each.entry.event, TombstonesRecorded))]
    latest, files = states[-1], writing.ledger.anchor.tombstones
    try:
        files.read(latest)
    except IntegrityError:
        if not salvage:
            raise IntegrityError(
                f"the tombstones in {files.folder} are damaged, so a late retry could store an erased record "
                "again. Put back the current ones, or add --without-anchor to go on with those that are left"
            ) from None
        tombstones.salvage(writing, latest)
        return
    if latest is None and files.has_format_1():
        tombstones.salvage(writing, None)
    elif latest is not None and latest != own:
        writing.append(latest)
