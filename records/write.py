"""Writing records: check them, embed them outside the append lock, then check again and append."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from attestmem.ledger.clock import from_micros, to_micros
from attestmem.ledger.events.records import MemoryWritten
from attestmem.ledger.log import Part
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import chunks
from attestmem.models.embedding import claim_embedder, embed, require_same_embedder
from attestmem.models.inference import Models
from attestmem.projections.content import Sealed, Vectors
from attestmem.projections.folds import names
from attestmem.projections.folds.tables import RecordRow
from attestmem.projections.lineage import Lineage, Record
from attestmem.projections.session import Reading, Writing
from attestmem.projections.sight import Sight, acting, sight_of
from attestmem.projections.store import Store
from attestmem.records import repeats
from attestmem.records.plan import ImportCounts, Write, WritePlan, plan_writes, require_grants, sealed

# Keeps a turn within the 53 bits that canonical JSON holds exactly, for any year from 1 to 9999.
_TURN_UNIT, _OFFSET_DIGITS = 1_000, 12
# One record of up to this many characters is embedded unchecked: a first check would cost more than it saves.
_SHORT = 1_000
_IMPORT_SLICE = 128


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
    writing: Writing, sight: Sight, plan: WritePlan, records: Sequence[Sealed], written: dict[int, Record]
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


class _Batch:
    """Writes that are committed together. An import leaves out those that repeat an erased record."""

    def __init__(
        self, store: Store, models: Models, principal: str, writes: Sequence[Write], *, importing: bool
    ) -> None:
        self._store, self._models, self._principal = store, models, principal
        self._writes, self._importing = writes, importing
        self._records = [sealed(write, principal) for write in writes]
        self._vectors: dict[int, Vectors] = {}
        self.plan = WritePlan(list(range(len(writes))), {}, {}, 0)

    def _check(self, reading: Reading, sight: Sight) -> None:
        require_grants(reading, sight, self._writes)
        self.plan = plan_writes(reading, sight, self._writes, self._records, skip_erased=self._importing)

    def check(self) -> None:
        """Saves embedding what will not be written. `commit` checks again."""
        with self._store.reading() as reading:
            self._check(reading, sight_of(reading, self._principal))
            if self.plan.new:
                require_same_embedder(reading, self._models)

    def embed(self) -> None:
        missing = [place for place in self.plan.new if place not in self._vectors]
        embedded = embed(self._models, [self._records[place] for place in missing])
        self._vectors.update(zip(missing, embedded, strict=True))

    def commit(self) -> list[Record]:
        while True:
            self.embed()
            with self._store.writing() as writing:
                sight = acting(writing, self._principal)
                self._check(writing, sight)
                if not self._vectors.keys() >= set(self.plan.new):
                    continue
                if self.plan.new:
                    claim_embedder(writing, self._models, sight.principal)
                done = {
                    at: _append(
                        writing, sight.principal, self._principal, self._records[at], self._vectors[at]
                    )
                    for at in self.plan.new
                }
                written = {place: reply for place, (_, reply) in done.items()}
                replies = (
                    [] if self._importing else _replies(writing, sight, self.plan, self._records, written)
                )
            self._store.indexer.add([position for position, _ in done.values()])
            return replies


def remember(store: Store, models: Models, principal: str, writes: Sequence[Write]) -> list[Record]:
    """All or nothing."""
    batch = _Batch(store, models, principal, writes, importing=False)
    if len(writes) != 1 or len(writes[0].draft.text) > _SHORT:
        batch.check()
    return batch.commit() if writes else []


def import_rows(
    store: Store, models: Models, principal: str, writes: Sequence[Write], check: bool
) -> ImportCounts:
    """Rows are committed in slices, each while the next is embedded. With `check`, nothing is written."""
    slices = [writes] if check else chunks(writes, _IMPORT_SLICE)
    batches = [_Batch(store, models, principal, each, importing=True) for each in slices]
    with ThreadPoolExecutor(1, thread_name_prefix="attestmem-import") as ahead:
        for batch in batches:
            batch.check()
        due = [] if check else [batch for batch in batches if batch.plan.new]
        try:
            for batch, embedding in [(batch, ahead.submit(batch.embed)) for batch in due]:
                embedding.result()
                batch.commit()
        finally:
            ahead.shutdown(cancel_futures=True)
    counts = [batch.plan.counts() for batch in batches]
    return ImportCounts(
        **{name: sum(getattr(each, name) for each in counts) for name in ImportCounts.model_fields}
    )
