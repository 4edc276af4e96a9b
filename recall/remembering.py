"""Writing records: check them, embed them outside the append lock, then check again and append."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pydantic import BaseModel, ConfigDict

from attestmem.ledger.clock import from_micros, to_micros
from attestmem.ledger.errors import Denied, Erased, InvalidInput, NotFound
from attestmem.ledger.events.records import MemoryWritten
from attestmem.ledger.log import Part
from attestmem.ledger.sealing import new_id
from attestmem.projections import names, tombstones
from attestmem.projections.content import Sealed, Vectors
from attestmem.projections.drafts import RETRY_KEY, Draft
from attestmem.projections.lineage import Lineage, Record
from attestmem.projections.session import Reading, Writing
from attestmem.projections.sight import Sight, acting, sight_of
from attestmem.projections.store import Store
from attestmem.projections.tables import RecordRow
from attestmem.recall import repeats
from attestmem.recall.embedding import claim_embedder, embed
from attestmem.recall.models import Models
from attestmem.recall.profiles import require_same_embedder

# Keeps a turn within the 53 bits that canonical JSON holds exactly, for any year from 1 to 9999.
_TURN_UNIT, _OFFSET_DIGITS = 1_000, 12
_SHORT = 1_000


@dataclass(frozen=True, slots=True)
class Write:
    """`number` is the row that an error names. `origin` is a file's row, which stands in for a `ref`."""

    draft: Draft
    number: int | None = None
    origin: str | None = None


class ImportCounts(BaseModel):
    model_config = ConfigDict(frozen=True)

    written: int
    existing: int
    erased: int


@dataclass(frozen=True, slots=True)
class _Plan:
    """What becomes of each write, by its place in the batch."""

    new: list[int]
    existing: dict[int, RecordRow]
    twins: dict[int, int]
    erased: int

    def counts(self) -> ImportCounts:
        repeated = len(self.existing) + len(self.twins)
        return ImportCounts(written=len(self.new), existing=repeated, erased=self.erased)


def _sealed(write: Write, principal: str) -> Sealed:
    draft, fields = write.draft, dict(vars(write.draft))
    retry: tuple[str, ...] = ()
    if draft.idempotency_key is not None:
        retry = ("key", principal, draft.idempotency_key)
        if draft.idempotency_key.startswith(RETRY_KEY):
            fields["idempotency_key"] = None
    elif write.origin is not None and draft.ref is None:
        retry = ("import", write.origin)
    return Sealed(**fields, retry=retry)


@contextmanager
def _naming(write: Write) -> Iterator[None]:
    try:
        yield
    except (Denied, Erased, InvalidInput, NotFound) as error:
        if write.number is not None:
            error.args = (f"Row {write.number}: {error}.",)
        raise


def _require_grants(reading: Reading, sight: Sight, writes: Sequence[Write]) -> None:
    for write in () if sight.is_owner else writes:
        subject = names.handle(reading, "subject", write.draft.subject)
        with _naming(write):
            if not sight.may("write", subject, names.handle(reading, "scope", write.draft.scope)):
                raise Denied("this needs a grant to write to the subject and scope")


def _plan(
    reading: Reading, sight: Sight, writes: Sequence[Write], records: Sequence[Sealed], *, skip_erased: bool
) -> _Plan:
    lineage, erased = Lineage(reading, sight), 0
    new: list[int] = []
    existing: dict[int, RecordRow] = {}
    twins: dict[int, int] = {}
    first_at: dict[tombstones.Address, int] = {}
    for place, (write, record) in enumerate(zip(writes, records, strict=True)):
        with _naming(write):
            addresses = list(tombstones.of_repeats(record))
            if repeated := next((address for address in addresses if address in first_at), None):
                twins[place] = first_at[repeated]
                if not repeats.same(record, records[twins[place]], lineage):
                    raise repeats.conflict(repeated[0])
                continue
            try:
                row = repeats.earlier_write(lineage, record)
            except Erased:
                if not skip_erased:
                    raise
                erased += 1
                continue
            if row is not None:
                existing[place] = row
                continue
            if len(lineage.rows(record.derived_from)) < len(set(record.derived_from)):
                raise NotFound("a record in derived_from was not found")
            new.append(place)
            first_at.update(dict.fromkeys(addresses, place))
    return _Plan(new, existing, twins, erased)


def source_tag(subject: names.Known, source: str | None, principal: str) -> str:
    """A writer that names no source is its own."""
    return subject.tag("source", source or principal)


def _append(
    writing: Writing, by: str, principal: str, record: Sealed, vectors: Vectors
) -> tuple[int, Record]:
    subject, slot = names.register(writing, "subject", record.subject), writing.vault.create_key()
    occurred = (
        to_micros(record.occurred_at) if record.occurred_at else max(writing.now, writing.transaction.time)
    )
    event = MemoryWritten(
        record=new_id(),
        subject=subject.handle,
        scope=names.register(writing, "scope", record.scope).handle,
        by=by,
        slot=slot,
        passages=len(vectors.spans),
        source_tag=source_tag(subject, record.source, principal),
        turn=occurred // _TURN_UNIT + int(subject.tag("turn")[:_OFFSET_DIGITS], 16),
        key_tag=record.key and subject.tag("key", record.key),
        thread_tag=record.thread and subject.tag("thread", record.thread),
        mentions=tuple(names.register(writing, "subject", name).handle for name in record.mentions),
        derived_from=record.derived_from,
        **repeats.tags(subject, record),
    )
    entry = writing.append(event, content=Part(slot, record.encode()), vectors=Part(slot, vectors.encode()))
    return entry.position, Record.of(
        record, id=event.record, version=1, recorded_at=from_micros(entry.time), written_by=principal
    )


def _own_write(writing: Writing, sight: Sight, row: RecordRow, record: Sealed) -> Record:
    """The reply to a writer that may not read: what it was told the first time."""
    (first,) = Lineage(writing, replace(sight, until=row.created + 1)).records([row])
    return first.model_copy(update={"superseded_by": None, "derived_from": record.derived_from})


def _replies(
    writing: Writing, sight: Sight, plan: _Plan, records: Sequence[Sealed], written: dict[int, Record]
) -> list[Record]:
    writing.flush()
    lineage, replies = Lineage(writing, sight), dict(written)
    for place, reply in written.items():
        if reply.key and (row := lineage.row(reply.id)) and (successor := lineage.successor(row)):
            replies[place] = reply.model_copy(update={"superseded_by": successor})
    for place, row in plan.existing.items():
        readable = sight.admits(row)
        replies[place] = (
            lineage.records([row])[0] if readable else _own_write(writing, sight, row, records[place])
        )
    return [replies[plan.twins.get(place, place)] for place in range(len(records))]


def _write(
    store: Store,
    models: Models,
    principal: str,
    writes: Sequence[Write],
    *,
    importing: bool,
    check: bool = False,
) -> tuple[ImportCounts, list[Record]]:
    records = [_sealed(write, principal) for write in writes]
    plan, planned_at = _Plan([0], {}, {}, 0), None
    # The first check only saves embedding what will not be written, which one short record is not worth.
    if importing or len(records) != 1 or len(records[0].text) > _SHORT:
        with store.reading() as reading:
            planned_at, sight = reading.ledger.size(reading.connection), sight_of(reading, principal)
            _require_grants(reading, sight, writes)
            plan = _plan(reading, sight, writes, records, skip_erased=importing)
            if plan.new:
                require_same_embedder(reading, models)
    if check or not records or (importing and not plan.new):
        return plan.counts(), []
    vectors: dict[int, Vectors] = {}
    while True:
        missing = [place for place in plan.new if place not in vectors]
        vectors.update(zip(missing, embed(models, [records[place] for place in missing]), strict=True))
        with store.writing() as writing:
            sight = acting(writing, principal)
            _require_grants(writing, sight, writes)
            # With no event in between, only an expiry could have changed the plan.
            if planned_at != writing.transaction.start or sight.limits.policy.version:
                plan = _plan(writing, sight, writes, records, skip_erased=importing)
            if not vectors.keys() >= set(plan.new):
                continue
            if plan.new:
                claim_embedder(writing, models, sight.principal)
            done = {
                at: _append(writing, sight.principal, principal, records[at], vectors[at]) for at in plan.new
            }
            written = {place: reply for place, (_, reply) in done.items()}
            replies = [] if importing else _replies(writing, sight, plan, records, written)
        store.indexer.add([position for position, _ in done.values()])
        return plan.counts(), replies


def remember(store: Store, models: Models, principal: str, writes: Sequence[Write]) -> list[Record]:
    """All or nothing."""
    return _write(store, models, principal, writes, importing=False)[1]


def import_rows(
    store: Store, models: Models, principal: str, writes: Sequence[Write], check: bool
) -> ImportCounts:
    """Like `remember`, but rows that were erased are left out. With `check`, nothing is written."""
    return _write(store, models, principal, writes, importing=True, check=check)[0]
