"""Writing records: embed them, then under the append lock decide what is new and append it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from attestmem.access.lineage import Lineage, Record
from attestmem.access.schedules import agenda
from attestmem.access.sight import Sight, acting, sight_of
from attestmem.ledger.clock import from_micros, to_micros
from attestmem.ledger.events.records import MemoryWritten
from attestmem.ledger.log import Part
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import chunks
from attestmem.models.embedding import claim_embedder, embed, require_same_embedder
from attestmem.models.inference import Models
from attestmem.projections.calls import confinement
from attestmem.projections.content import Sealed, Vectors
from attestmem.projections.session import Reading, Writing
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.projections.turns import TURN_UNIT, turn_offset
from attestmem.records import backfill, repeats, returning
from attestmem.records.plan import ImportCounts, Write, WritePlan, plan_writes, require_grants, sealed
from attestmem.records.receipts import log_repeat

# One record of up to this many characters is embedded unchecked: a first check would cost more than it saves.
_SHORT = 1_000
_IMPORT_SLICE = 128
# With each write, the agenda also catches up on this many other records.
_AGENDA_EXTRA = 64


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
        turn=occurred // TURN_UNIT + turn_offset(subject),
        key_tag=record.key and subject.tag("key", record.key),
        thread_tag=record.thread and subject.tag("thread", record.thread),
        mentions=tuple(names.register(writing, "subject", name).handle for name in record.mentions),
        derived_from=record.derived_from,
        replaces=record.replaces,
        **repeats.tags(subject, record),
    )
    if note := returning.note_of(writing, event):
        event = returning.as_before(writing, event, note)
    entry = writing.append(event, content=Part(slot, record.encode()), vectors=Part(slot, vectors.encode()))
    if note:
        returning.decide_again(writing, event, note)
    return entry.position, Record.of(
        record, id=event.record, version=1, recorded_at=from_micros(entry.time), written_by=principal
    )


def _own_write(writing: Writing, sight: Sight, row: RecordRow, record: Sealed) -> Record:
    """The reply to a writer that may not read: what it was told the first time."""
    (first,) = Lineage(writing, replace(sight, until=row.created + 1)).records([row])
    return first.model_copy(
        update={"superseded_by": None, "derived_from": record.derived_from, "replaces": record.replaces}
    )


def _replies(
    writing: Writing, sight: Sight, plan: WritePlan, records: Sequence[Sealed], written: dict[int, Record]
) -> list[Record]:
    writing.flush()
    lineage, replies = Lineage(writing, sight), dict(written)
    for place, reply in written.items():
        if reply.key and (row := lineage.row(reply.id)) and (successor := lineage.successor(row)):
            replies[place] = reply.model_copy(update={"superseded_by": successor})
    readable = {place: row for place, row in plan.existing.items() if sight.sees(row)}
    for place, row in plan.existing.items():
        own = place not in readable
        replies[place] = _own_write(writing, sight, row, records[place]) if own else lineage.records([row])[0]
    if plan.existing:
        log_repeat(writing, sight, list({row.id: replies[place] for place, row in readable.items()}.values()))
    return [replies[plan.twins.get(place, place)] for place in range(len(records))]


class _Batch:
    """Writes that are committed together. An import leaves out those that repeat an erased record."""

    def __init__(
        self, principal: str, writes: Sequence[Write], *, importing: bool, run: str | None = None
    ) -> None:
        self.principal, self.writes, self.importing, self.run = principal, writes, importing, run
        self.records = [sealed(write, principal) for write in writes]
        self.vectors: dict[int, Vectors] = {}
        self.plan = WritePlan(list(range(len(writes))), {}, {}, 0)

    def decide(self, reading: Reading, sight: Sight) -> None:
        require_grants(reading, sight, self.writes)
        self.plan = plan_writes(reading, sight, self.writes, self.records, skip_erased=self.importing)

    def preview(self, store: Store, models: Models) -> None:
        """Decide outside the lock, which saves embedding what will not be written."""
        with store.reading() as reading:
            self.decide(reading, sight_of(reading, self.principal))
            if self.plan.new:
                require_same_embedder(reading, models)

    def unembedded(self) -> list[int]:
        return [place for place in self.plan.new if place not in self.vectors]

    def embed(self, models: Models) -> None:
        missing = self.unembedded()
        self.vectors.update(zip(missing, embed(models, [self.records[at] for at in missing]), strict=True))


def _write(store: Store, models: Models, batch: _Batch) -> list[Record]:
    """The steps of a write."""
    while True:
        # 1. Embed, which is slow, before taking the append lock.
        batch.embed(models)
        with store.writing() as writing:
            # 2. Read the writer's grants and any earlier write, and decide what is new.
            sight = acting(writing, batch.principal)
            batch.decide(writing, sight)
            if batch.unembedded():
                continue  # What was foreseen as a repeat is new after all.
            # 3. Append each new record under a key of its own. The projections are folded in the same commit.
            if batch.plan.new:
                claim_embedder(writing, models, sight.principal)
            positions, written = [], {}
            for at in batch.plan.new:
                position, written[at] = _append(
                    writing, sight.principal, batch.principal, batch.records[at], batch.vectors[at]
                )
                positions.append(position)
            new = {each.id: each for each in written.values()}
            timetable = backfill.doubt(writing, sight.principal, new, batch.run)
            agenda.update(writing, len(positions) + _AGENDA_EXTRA, timetable)
            if confinement.current(writing) is not None:
                sight = sight_of(writing, batch.principal)  # A new subject has a handle by now.
            replies = [] if batch.importing else _replies(writing, sight, batch.plan, batch.records, written)
        # 4. Index. A search first catches its partition up, so the records are recallable at once.
        store.indexer.add(positions)
        return replies


def remember(store: Store, models: Models, principal: str, writes: Sequence[Write]) -> list[Record]:
    """All or nothing."""
    batch = _Batch(principal, writes, importing=False)
    if len(writes) != 1 or len(writes[0].draft.text) > _SHORT:
        batch.preview(store, models)
    return _write(store, models, batch) if writes else []


def import_rows(
    store: Store, models: Models, principal: str, writes: Sequence[Write], check: bool, run: str | None = None
) -> ImportCounts:
    """Rows are committed in slices, each while the next is embedded. With `check`, nothing is written."""
    slices = [writes] if check else chunks(writes, _IMPORT_SLICE)
    batches = [_Batch(principal, each, importing=True, run=run) for each in slices]
    with ThreadPoolExecutor(1, thread_name_prefix="attestmem-import") as ahead:
        for batch in batches:
            batch.preview(store, models)
        due = [] if check else [batch for batch in batches if batch.plan.new]
        try:
            for batch, embedding in [(batch, ahead.submit(batch.embed, models)) for batch in due]:
                embedding.result()
                _write(store, models, batch)
        finally:
            ahead.shutdown(cancel_futures=True)
    counts = [batch.plan.counts() for batch in batches]
    return ImportCounts(
        **{name: sum(getattr(each, name) for each in counts) for name in ImportCounts.model_fields}
    )
