"""Repeating, on a restored log, all that closed, held or prolonged something after its end.

Every event that is classed as `repeated` is appended again, in order, after the names that it needs, unless
what it is about is lost or erased. Where part of it cannot be carried over, more is hidden and nothing is
destroyed. The erasures are then taken through their steps by the ordinary eraser.
"""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field

from sqlalchemy import select

from attestmem.ledger import signing
from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.events import Event
from attestmem.ledger.events.access import AccessRevoked, RestrictionLifted, RoleRemoved, SubjectRestricted
from attestmem.ledger.events.erasure import (
    ErasureRequested,
    ErasureResumed,
    HoldPlaced,
    HoldReleased,
    RecordsWithdrawn,
)
from attestmem.ledger.events.log import (
    OWNER,
    LogRestored,
    NameKind,
    NameRegistered,
    RetirementReason,
    SigningKeyRotated,
)
from attestmem.ledger.events.notices import ConsumerRemoved, ConsumerSet, NoticeClosed
from attestmem.ledger.events.records import MemoryCorrected
from attestmem.ledger.events.requests import SubjectExcluded
from attestmem.ledger.events.schedules import DatesErased, DestructionApproved
from attestmem.ledger.events.tokens import TokenRevoked
from attestmem.ledger.events.upkeep import TombstonesRecorded
from attestmem.ledger.journal import Journaled
from attestmem.ledger.proofs.checkpoints import follow_handover
from attestmem.ledger.proofs.notes import VerifierKey
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import chunks
from attestmem.ledger.storage.schema import events
from attestmem.projections import retirement, tombstones
from attestmem.projections.session import Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.erasures import erasures, names_taken
from attestmem.projections.tables.record_tables import RecordRow, records
from attestmem.projections.tables.records import by_id, by_ids
from attestmem.recovery.backup import corrections
from attestmem.recovery.backup.lost_names import LostNames, Repeat
from attestmem.recovery.backup.stock import Stock
from attestmem.retention.erasure import request

# An event that ends something is repeated only if the log has the thing, whose id is in this field.
_ENDS: dict[type[Event], str] = {
    AccessRevoked: "grant",
    TokenRevoked: "token",
    NoticeClosed: "notice",
    RoleRemoved: "principal",
    ConsumerRemoved: "consumer",
}


@dataclass
class ReplayPlan:
    names: LostNames
    repeats: list[Repeat] = field(default_factory=list)
    holds_lost: set[str] = field(default_factory=set)
    """Those in force on lost records or lost names, and likewise restrictions."""
    restrictions_lost: set[str] = field(default_factory=set)


def _fitted(writing: Writing, event: Event, stock: Stock, known: LostNames, unread: Set[str]) -> Event | None:
    """The event as far as it applies to this log. `unread` names the parts that are erased or lost."""
    connection = writing.connection
    if record := getattr(event, "record", None):
        row = by_id(connection, record)
        return event if row and row.slot not in stock.gone else None
    if ended := _ENDS.get(type(event)):
        return event if (id := getattr(event, ended)) in stock.ids or id in known else None
    match event:
        case ErasureRequested():
            if event.erasure in stock.ids:
                return None
            return event if event.subject in known else event.model_copy(update={"subject": None})
        case RecordsWithdrawn():
            present = tuple(sorted(by_ids(connection, event.records)))
            return event.model_copy(update={"records": present}) if present else None
        case DestructionApproved():
            rows = by_ids(connection, [each.record for each in event.approvals])
            approvals = tuple(each for each in event.approvals if each.record in rows)
            return event.model_copy(update={"approvals": approvals}) if approvals else None
        case DatesErased():
            # A date is offset by its subject's key, which a namesake does not have.
            dates = tuple(each for each in event.dates if each.subject not in known.aliases.values())
            return event.model_copy(update={"dates": dates}) if dates else None
        case SubjectExcluded() if unread or (event.scope and event.scope not in known):
            # With no scope, records or purpose, it takes the person out of every grant.
            return event.model_copy(update={"scope": None, "records": ()})
        case ConsumerSet() if event.consumer not in known:
            return None
    return None if unread - {"note"} else event


def _handles_needed(event: Event) -> Iterator[tuple[NameKind, str]]:
    for handle in (
        getattr(event, "subject", None),
        getattr(event, "other", None),
        *getattr(event, "mentions", ()),
    ):
        if handle:
            yield "subject", handle
    if isinstance(event, HoldPlaced) and event.scope:
        yield "scope", event.scope


def _count_lost(writing: Writing, made: ReplayPlan, erased: Set[str]) -> None:
    for event, _, _ in made.repeats:
        if isinstance(event, HoldPlaced | SubjectRestricted | SubjectExcluded):
            named = [id for id in getattr(event, "records", ()) if id not in erased]
            handles = {handle for _, handle in _handles_needed(event)} - made.names.erased
            if handles & made.names.stand_ins or len(by_ids(writing.connection, named)) < len(named):
                if isinstance(event, HoldPlaced):
                    made.holds_lost.add(event.hold)
                else:
                    made.restrictions_lost.add(event.restriction)
        elif isinstance(event, HoldReleased):
            made.holds_lost.discard(event.hold)
        elif isinstance(event, RestrictionLifted):
            made.restrictions_lost.discard(event.restriction)


def plan(writing: Writing, pending: Sequence[Journaled], stock: Stock) -> ReplayPlan:
    made = ReplayPlan(known := LostNames(writing, pending))
    taken: dict[str, Sequence[str]] = {}
    erased: set[str] = set()
    for line in pending:
        logged = line.entry.event
        if logged.after_restore == "consulted":
            continue
        made.repeats += known.bring_back(logged)
        if isinstance(logged, NameRegistered):
            continue
        if isinstance(logged, RecordsWithdrawn):
            erased.update(logged.records)
        renamed, parts, _ = known.renamed(logged, line.parts(writing.ledger))
        if (event := _fitted(writing, renamed, stock, known, line.entry.slots.keys() - parts.keys())) is None:
            continue
        if isinstance(event, SubjectExcluded) and event != renamed:
            parts = {}
        elif isinstance(event, ErasureRequested):
            taken[event.erasure] = [each for each in (event.subject, *event.also) if each]
            known.erased.update(() if event.held else taken[event.erasure])
        elif isinstance(event, ErasureResumed) and not event.names_stay:
            requested = taken.get(event.erasure) or writing.connection.scalars(names_taken(event.erasure))
            known.erased.update(requested if event.names is None else event.names)
        made.repeats += (known.stand_in(*each) for each in _handles_needed(event) if each[1] not in known)
        # Its token stays with it, so that what a stolen one did can still be found. The names of
        # its end user and its purpose are lost.
        via = line.entry.via and line.entry.via.model_copy(update={"user": None, "purpose": None})
        made.repeats.append(Repeat(event, parts, via))
    _count_lost(writing, made, erased)
    return made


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
        restrictions_lost=len(made.restrictions_lost),
        aliases=made.names.aliases,
        awaits_data=True,
        slots_used=slots_used,
        former_keys=tuple(str(each) for each in signing.keys_of([*own, *later]) if each not in {*chain, key}),
    )
    writing.append(restored)


def repeat(writing: Writing, made: ReplayPlan) -> None:
    for event, parts, via in made.repeats:
        writing.transaction.via = via
        if isinstance(event, MemoryCorrected):
            corrections.repeat(writing, event, parts)
            continue
        if isinstance(event, NameRegistered):
            writing.vault.directory.learn(
                writing.vault.tag(event.kind, parts["name"].data.decode()), event.slot
            )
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
        writing.append(event, **parts)
    writing.transaction.via = None
    writing.flush()
    writing.memo.clear()  # It has the names that the plan looked for in vain.


def _begin_erasure(writing: Writing, subject: str | None) -> str:
    erasure = new_id()
    writing.append(ErasureRequested(erasure=erasure, subject=subject, ground="request", held=False, by=OWNER))
    return erasure


def erase_namesakes(writing: Writing, pending: Sequence[Journaled], end: int) -> None:
    """The backup's subjects that were erased after an earlier restore, under another handle or under none."""
    entries = [each.entry for each in pending]
    started = {each.time for each in entries if isinstance(each.event, ErasureRequested | ErasureResumed)}
    if not started or not any(isinstance(each.event, LogRestored) for each in entries):
        return
    live = (
        select(names.names.c.position)
        .filter_by(kind="subject", erasure=None)
        .where(names.names.c.position < end)
    )
    for chunk in chunks(writing.connection.scalars(live).all()):
        for name in map(bytes.decode, writing.ledger.parts(writing.connection, "name", chunk).values()):
            if started.intersection(tombstones.erasure_times(writing, name)):
                request.request_erasure(writing, OWNER, subject=name)


def fully_informed(writing: Writing, pending: Sequence[Journaled]) -> set[str]:
    """The pending erasures that were decided with every record of this log in view, so need take no more.

    That ends at the first restore of another backup that may have lacked some. Call it before any append.
    """
    size, connection = writing.transaction.size, writing.connection
    head = connection.execute(select(events.c.hash).filter_by(position=size - 1)).scalar_one().hex()
    forked = writing.ledger.latest(connection, LogRestored) is not None
    informed = set()
    for each in pending:
        event = each.entry.event
        if isinstance(event, LogRestored):
            if each.envelope.previous != head and (forked or each.entry.position <= size):
                break
        elif isinstance(event, ErasureResumed) or (isinstance(event, ErasureRequested) and not event.held):
            informed.add(event.erasure)
    return informed


def account_for(
    writing: Writing, stock: Stock, reason: RetirementReason, complete: Set[str] = frozenset()
) -> range:
    """Erase what the keys that are gone sealed, and what the erasures under way reach but do not name.

    Those that are `complete` stay as they are, since by now they could reach what they rightly spared.
    Gives the positions of the events with which waiting erasures were decided again.
    """
    connection = writing.connection
    unclaimed = select(names.names.c.handle).filter_by(kind="subject", erasure=None)
    for chunk in chunks(sorted(stock.gone)):
        for subject in connection.scalars(unclaimed.where(names.names.c.slot.in_(chunk))).all():
            _begin_erasure(writing, subject)
    start = writing.transaction.size
    request.resume_unheld(writing, OWNER)
    decided = range(start, writing.transaction.size)
    requested = select(erasures).filter_by(state="requested").order_by(erasures.c.started)
    for erasure in connection.execute(requested).all():
        if erasure.id not in complete:
            request.extend(writing, OWNER, erasure)
    held = set(connection.scalars(select(erasures.c.id).filter_by(state="held")))
    rows = map(RecordRow._make, connection.execute(select(records)) if stock.gone else ())
    if lost := [row for row in rows if row.slot in stock.gone and row.erasure in {None, *held}]:
        own = connection.execute(requested.filter_by(id=_begin_erasure(writing, None))).one()
        request.extend(writing, OWNER, own, lost)
    writing.flush()
    if stock.gone:
        retirement.retire(writing, reason, sorted(stock.gone), stock.facts_before)
    return decided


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
