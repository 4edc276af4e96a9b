"""The second step of an erasure: showing that the scan finds keys and vectors, then destroying the keys."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict
from sqlalchemy import select

from attestmem.ledger.errors import ErasureIncomplete
from attestmem.ledger.events.erasure import KeysDestroyed
from attestmem.ledger.log import Entry, Part
from attestmem.ledger.storage.database import AnyRow, chunks
from attestmem.projections import content, retirement, tombstones
from attestmem.projections.calls import stated
from attestmem.projections.index.protocol import Moved
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables import names, placement
from attestmem.projections.tables.erasures import names_taken
from attestmem.projections.tables.reads import kept_queries
from attestmem.projections.tables.record_tables import RecordRow, versions
from attestmem.records.people.register import identities
from attestmem.retention.erasure.extent import rows_of
from attestmem.retention.erasure.scan import PROBE_SIZE, scan

# Each batch costs a scan of its partitions, and is one event and one list of parameters.
_BATCH = 4000
# Names longer than this may have more words or characters than `tombstones.phrases` joins.
_LONG_NAME = 12
_SHORTEST_INFLECTED, _LONGEST_ENDING = 4, 3


class Probes(BaseModel):
    """The first bytes of keys and vectors as they lie on disk, and the partitions that held the vectors."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    keys: set[bytes]
    vectors: set[bytes]
    partitions: set[int]


def logged(reading: Reading, erasure: AnyRow) -> list[Entry[KeysDestroyed]]:
    found = reading.ledger.entries(reading.connection, erasure.started, types=[KeysDestroyed])
    return [entry for entry in found if entry.event.erasure == erasure.id]


def flush_partitions(store: Store, reading: Reading, numbers: set[int]) -> None:
    """Put the partitions' points on disk, so that a scan reads what a search would."""
    for number in sorted(numbers):
        while (partition := placement.partition(reading.connection, number)) and partition.points:
            try:
                store.index.refresh(reading, partition, flush=True)
                break
            except Moved:
                continue


def _names(query: str, spoken: str) -> bool:
    """Whether the query has the name as whole words, or with an ending such as a case or a possessive."""
    if spoken not in tombstones.spoken(query):
        return False
    if len(spoken) > _LONG_NAME:
        return True
    inflects = len(spoken) >= _SHORTEST_INFLECTED and spoken[-1].isalpha()
    endings = [each[len(spoken) :] for each in tombstones.phrases(query) if each.startswith(spoken)]
    return any(not end or (inflects and end.isalpha() and len(end) <= _LONGEST_ENDING) for end in endings)


def _kept_query_slots(
    reading: Reading, erasure: AnyRow, rows: Sequence[RecordRow], spoken: set[str]
) -> set[int]:
    if erasure.ground == "retention":
        return set()
    about = {*reading.connection.scalars(names_taken(erasure.id)), *(row.subject for row in rows)}
    connection = reading.connection
    slots: set[int] = set()
    for handles in chunks(sorted(filter(None, about))):
        slots.update(
            connection.scalars(select(kept_queries.c.slot).where(kept_queries.c.subject.in_(handles)))
        )
    every = select(kept_queries.c.position, kept_queries.c.slot).distinct()
    for chunk in chunks(connection.execute(every).all() if spoken else []):
        queries = reading.ledger.parts(connection, "kept_query", [row.position for row in chunk])
        slots.update(
            row.slot
            for row in chunk
            if any(_names(queries.get(row.position, b"").decode(), each) for each in spoken)
        )
    return slots


def _probes(store: Store, reading: Reading, slots: Sequence[int], rows: Sequence[RecordRow]) -> Probes:
    theirs = select(versions.c.vectors, versions.c.partition).where(
        versions.c.created.in_([row.created for row in rows])
    )
    placed = reading.connection.execute(theirs).all()
    embedded = content.vectors(reading, [vectors for vectors, _ in placed])
    return Probes(
        keys={
            wrapped[:PROBE_SIZE]
            for _, wrapped in reading.vault.stored(slots)
            if wrapped[PROBE_SIZE:].strip(b"\0")
        },
        vectors={store.index.encode(row)[:PROBE_SIZE] for each in embedded.values() for row in each.rows},
        partitions={partition for _, partition in placed},
    )


def _controlled_probes(store: Store, slots: Sequence[int], rows: Sequence[RecordRow]) -> Probes:
    """A scan that cannot find what is there would pass on anything. A second try covers a split."""
    for _ in range(2):
        with store.reading() as reading:
            probes = _probes(store, reading, slots, rows)
            homes = probes.partitions if probes.vectors else set()
            flush_partitions(store, reading, homes)
            keys = scan(reading.vault.files(slots), probes.keys)
            vectors = scan(store.index.contents(reading, sorted(homes)), probes.vectors)
        if (keys.found, vectors.found) == (probes.keys, probes.vectors):
            return probes
    raise ErasureIncomplete(
        "the records are unreadable, but the scan could not find their keys and vectors while they exist, so "
        "it would prove nothing. Run `attestmem rebuild`, which goes on with the erasure"
    )


def destroy_keys(store: Store, erasure: AnyRow) -> None:
    vault = store.ledger.vault
    with store.reading() as reading:
        earlier = [entry.event for entry in logged(reading, erasure)]
        rows = {row.slot: row for row in rows_of(reading, erasure=erasure.id)}
        own = reading.connection.execute(
            select(names.names).where(names.names.c.handle.in_(names_taken(erasure.id)))
        ).all()
        written = reading.ledger.parts(reading.connection, "name", [row.position for row in own])
        labels = {name.decode() for name in written.values()}
        for identity in identities(reading, [row.handle for row in own]).values():
            labels.update(identity.names, identity.identifiers)
        spoken = set(filter(None, map(tombstones.spoken, labels)))
        # The subject's key goes last: until then a resumed erasure can still read the name.
        slots = [
            *_kept_query_slots(reading, erasure, list(rows.values()), spoken),
            *{
                slot
                for row in own
                for slot in stated.slots_of(
                    reading, row.handle, lambda text: any(_names(text, each) for each in spoken)
                )
            },
            *rows,
            *(row.slot for row in own),
        ]
    done = {slot for event in earlier for slot in event.slots}
    retirement.destroy(store, done)
    # A restore may have taken the key of the earlier probes.
    probe_slot = next((event.probe_slot for event in earlier if vault.key(event.probe_slot)), None)
    remaining = [slot for slot in slots if slot not in done]
    for chunk in list(chunks(remaining, _BATCH)) or ([] if earlier else [[]]):
        probes = _controlled_probes(store, chunk, [rows[slot] for slot in chunk if slot in rows])
        with store.writing() as writing:
            probe_slot = vault.create_key() if probe_slot is None else probe_slot
            event = KeysDestroyed(
                erasure=erasure.id,
                slots=tuple(chunk),
                probe_slot=probe_slot,
                keys_seen=len(probes.keys),
                vectors_seen=len(probes.vectors),
            )
            writing.append(event, probes=Part(probe_slot, probes.model_dump_json().encode()))
            writing.transaction.drop_bodies(chunk)
        retirement.destroy(store, chunk)
