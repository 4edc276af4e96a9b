"""Correcting a record, and supporting, challenging or re-verifying one."""

from attestmem.ledger.errors import Denied, ErasureHeld, InvalidInput, NotFound, VersionConflict
from attestmem.ledger.events.records import OPINIONS, MemoryCorrected, Stance
from attestmem.ledger.log import Part
from attestmem.models.embedding import claim_embedder, embed, require_same_embedder
from attestmem.models.inference import Models
from attestmem.projections import content
from attestmem.projections.folds import names
from attestmem.projections.folds.tables import RecordRow
from attestmem.projections.lineage import Lineage, Record
from attestmem.projections.session import Reading
from attestmem.projections.sight import Sight, acting, sight_of
from attestmem.projections.store import Store
from attestmem.records.read import NO_SUCH_RECORD
from attestmem.records.receipts import log_repeat
from attestmem.records.write import source_tag


def _writable(reading: Reading, sight: Sight, record: str) -> RecordRow:
    if not sight.may_ever("write"):
        raise Denied("this needs a grant to write")
    row = Lineage(reading, sight).row(record)
    if row is None:
        raise NotFound(NO_SUCH_RECORD)
    if not sight.may("write", row.subject, row.scope):
        raise Denied("this needs a grant to write to the record's subject and scope")
    if row.erasure is not None:
        raise ErasureHeld("the record is kept unchanged under a legal hold until its erasure can finish")
    return row


def _repeated(
    reading: Reading, sight: Sight, row: RecordRow, retry: tuple[str, ...], text: str
) -> Record | None:
    """The version that an earlier try of this correction made."""
    lineage = Lineage(reading, sight)
    history = lineage.versions([row])[0] if retry else []
    written = content.contents(reading, [version.position for version in history if version.version > 1])
    for at, version in enumerate(history):
        if (earlier := written.get(version.position)) and earlier.retry == retry:
            if earlier.text != text:
                raise InvalidInput(
                    "this idempotency_key was used before for another correction of the record"
                )
            return next(iter(lineage.records([row], slice(at, at + 1))), None)
    return None


def correct(
    store: Store,
    models: Models,
    principal: str,
    record: str,
    text: str,
    expected_version: int | None,
    idempotency_key: str | None,
) -> Record:
    retry = () if idempotency_key is None else ("correction", principal, idempotency_key)
    with store.reading() as reading:
        sight = sight_of(reading, principal)
        row = _writable(reading, sight, record)
        require_same_embedder(reading, models)
        shown = Lineage(reading, sight).latest_version(row)
        base = content.contents(reading, [shown.position]).get(shown.position)
    if base is None:
        raise NotFound(NO_SUCH_RECORD)
    corrected = base.model_copy(update={"text": text, "retry": retry})
    (vectors,) = embed(models, [corrected])
    with store.writing() as writing:
        sight = acting(writing, principal)
        row = _writable(writing, sight, record)
        if earlier := _repeated(writing, sight, row, retry, text):
            log_repeat(writing, sight, [earlier])
            return earlier
        # The row's own version may be in quarantine.
        current = Lineage(writing, sight).latest_version(row).version
        if expected_version not in (None, current):
            raise VersionConflict(f"the record is at version {current}, not {expected_version}")
        claim_embedder(writing, models, sight.principal)
        event = MemoryCorrected(
            record=row.id,
            subject=row.subject,
            scope=row.scope,
            by=sight.principal,
            version=row.version + 1,
            passages=len(vectors.spans),
        )
        parts = {"content": Part(row.slot, corrected.encode()), "vectors": Part(row.slot, vectors.encode())}
        position = writing.append(event, **parts).position
        writing.flush()
        (reply,) = Lineage(writing, sight).records([row])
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
