"""Correcting a record, and supporting, challenging or re-verifying one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from attestmem.access.lineage import Lineage, Record
from attestmem.access.sight import Sight, acting, sight_of
from attestmem.ledger.clock import to_micros
from attestmem.ledger.errors import Denied, ErasureHeld, InvalidInput, NotFound, VersionConflict
from attestmem.ledger.events.records import OPINIONS, MemoryCorrected, Stance
from attestmem.ledger.log import Part
from attestmem.models.embedding import claim_embedder, embed, require_same_embedder
from attestmem.models.inference import Models
from attestmem.projections import content
from attestmem.projections.session import Reading, Writing
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.projections.turns import TURN_UNIT, turn_offset
from attestmem.records.read import NO_SUCH_RECORD
from attestmem.records.receipts import log_read, log_repeat
from attestmem.records.write import source_tag


@dataclass(frozen=True, slots=True)
class Correction:
    record: str
    changes: Mapping[str, Any]
    """The fields of the content that are replaced."""
    reason: str | None = None
    expected_version: int | None = None
    idempotency_key: str | None = None


@dataclass(frozen=True, slots=True)
class Oversight:
    """What privacy requests add to a correction."""

    request_for: Callable[[Reading, RecordRow], str | None]
    """Gives the open request, if any, under which an officer may correct the record."""
    corrected: Callable[[Writing, RecordRow], None]
    """Is called in the correction's commit."""


def _writable(reading: Reading, sight: Sight, record: str) -> RecordRow:
    if not sight.has_any_grant("write"):
        raise Denied("this needs a grant to write")
    row = Lineage(reading, sight).row(record)
    if row is None:
        raise NotFound(NO_SUCH_RECORD)
    if not sight.has_grant("write", row.subject, row.scope):
        raise Denied("this needs a grant to write to the record's subject and scope")
    if row.erasure is not None:
        raise ErasureHeld("the record is kept unchanged under a legal hold until its erasure can finish")
    return row


def _authority(
    reading: Reading, sight: Sight, record: str, oversight: Oversight
) -> tuple[Sight, RecordRow, str | None]:
    """The sight through which the record is corrected, its row, and any request that allows it."""
    if "privacy_officer" in sight.roles and not sight.is_owner:
        wider = sight.widened()
        row = Lineage(reading, wider).row(record)
        if row and (request := oversight.request_for(reading, row)):
            return wider, _writable(reading, wider, record), request
        if not sight.has_any_grant("write"):
            raise Denied("this needs a grant to write, or an open request to rectify the record")
    return sight, _writable(reading, sight, record), None


def _repeated(
    reading: Reading, sight: Sight, row: RecordRow, retry: tuple[str, ...], correction: Correction
) -> Record | None:
    """The version that an earlier try of this correction made."""
    lineage = Lineage(reading, sight)
    history = lineage.versions([row])[0] if retry else []
    written = content.contents(reading, [version.position for version in history if version.version > 1])
    for at, version in enumerate(history):
        if (earlier := written.get(version.position)) and earlier.retry == retry:
            if earlier != earlier.model_copy(update=correction.changes):
                raise InvalidInput(
                    "this idempotency_key was used before for another correction of the record"
                )
            return next(iter(lineage.records([row], slice(at, at + 1))), None)
    return None


def _facts(writing: Writing, by: str, row: RecordRow, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The facts that say whose record changed, and how its time and its mentions did."""
    facts: dict[str, Any] = {
        "record": row.id,
        "subject": row.subject,
        "scope": row.scope,
        "by": by,
        "version": row.version + 1,
        "fields": tuple(sorted(changes)),
    }
    if "occurred_at" in changes and (subject := names.by_handle(writing, row.subject)):
        facts["turn"] = to_micros(changes["occurred_at"]) // TURN_UNIT + turn_offset(subject)
    mentioned = (names.register(writing, "subject", name).handle for name in changes.get("mentions", ()))
    return facts | {"mentions": tuple(dict.fromkeys(mentioned))}


def correct(
    store: Store, models: Models, principal: str, correction: Correction, oversight: Oversight
) -> Record:
    if not correction.changes:
        raise InvalidInput("give text, heading, metadata, mentions or occurred_at")
    key = correction.idempotency_key
    retry = () if key is None else ("correction", principal, key)
    while True:
        # 1. Apply the changes to the latest version and embed it, outside the append lock.
        with store.reading() as reading:
            own = sight_of(reading, principal)
            sight, row, _ = _authority(reading, own, correction.record, oversight)
            require_same_embedder(reading, models)
            shown = Lineage(reading, sight).latest_version(row)
            # An officer sees what is in quarantine under a request, and must not carry it out.
            start = (Lineage(reading, own).versions([row])[0] or [shown])[-1].position
            base = content.contents(reading, [start]).get(start)
        if base is None:
            raise NotFound(NO_SUCH_RECORD)
        corrected = base.model_copy(
            update={**correction.changes, "retry": retry, "reason": correction.reason}
        )
        (vectors,) = embed(models, [corrected])
        with store.writing() as writing:
            # 2. Check again. If another correction came first, start anew, or its fields would be lost.
            own = acting(writing, principal)
            sight, row, request = _authority(writing, own, correction.record, oversight)
            # A request is an officer's authority to read the record, so the entry names no grant.
            reader = replace(own, grants={}) if request else own
            if earlier := _repeated(writing, sight, row, retry, correction):
                log_repeat(writing, reader, [earlier])
                return earlier
            # The row's own version may be in quarantine.
            current = Lineage(writing, sight).latest_version(row).version
            if correction.expected_version not in (None, current):
                raise VersionConflict(
                    f"the record is at version {current}, not {correction.expected_version}"
                )
            if current != shown.version:
                continue
            # 3. Append the version, and its notices.
            claim_embedder(writing, models, own.principal)
            facts = _facts(writing, own.principal, row, correction.changes)
            event = MemoryCorrected(**facts, passages=len(vectors.spans), request=request)
            parts = {
                "content": Part(row.slot, corrected.encode()),
                "vectors": Part(row.slot, vectors.encode()),
            }
            position = writing.append(event, **parts).position
            oversight.corrected(writing, row)
            writing.flush()
            (reply,) = Lineage(writing, sight).records([row._replace(turn=event.turn or row.turn)])
            if request:
                log_read(writing, reader, "review", [reply], subject=row.subject)
        store.indexer.add([position])
        return reply


def opine(
    store: Store, principal: str, record: str, stance: Stance, source: str | None, reason: str | None
) -> None:
    with store.writing() as writing:
        sight = acting(writing, principal)
        row = _writable(writing, sight, record)
        subject = names.by_handle(writing, row.subject)
        if subject is None:
            raise NotFound(NO_SUCH_RECORD)
        event = OPINIONS[stance](
            record=row.id,
            version=Lineage(writing, sight).latest_version(row).version,
            by=sight.principal,
            source_tag=source_tag(subject, source, principal),
        )
        writing.append(event, note=None if reason is None else Part(row.slot, reason.encode()))
