"""What an erasure has to take, counted from the log, since the tables that chose it may be damaged."""

import json
import re

from sqlalchemy import and_, func, select

from attestmem.ledger.envelope import SALT_SIZE
from attestmem.ledger.errors import ErasureIncomplete
from attestmem.ledger.events.erasure import RecordsReinstated, RecordsSpared, RecordsWithdrawn
from attestmem.ledger.events.records import MemoryWritten
from attestmem.ledger.files.vault import STORE_KEY
from attestmem.ledger.log import FACTS
from attestmem.ledger.sealing import unseal
from attestmem.ledger.storage.database import AnyRow, chunks
from attestmem.ledger.storage.schema import bodies, events
from attestmem.projections.session import Reading
from attestmem.projections.tables.erasures import names_taken
from attestmem.projections.tables.names import names
from attestmem.projections.tables.record_tables import records, segments, versions
from attestmem.projections.tables.records import by_ids

# Only sealed facts say whom a write is about, so a search of them all would grow with the store.
_MOST_WRITES_READ = 20_000


def unaccounted() -> ErasureIncomplete:
    return ErasureIncomplete(
        "the tables do not agree with the log on what this erasure must take, so nothing is certified. Run "
        "`attestmem repair`, which goes on with the erasure"
    )


def withdrawn(reading: Reading, erasure: AnyRow) -> set[str]:
    """The records that the log gives to this erasure, and neither gives back nor to a later one."""
    ids: set[str] = set()
    kinds: list[type[RecordsWithdrawn | RecordsReinstated]] = [RecordsWithdrawn, RecordsReinstated]
    for entry in reading.ledger.entries(reading.connection, erasure.requested, types=kinds):
        own = isinstance(entry.event, RecordsWithdrawn) and entry.event.erasure == erasure.id
        (ids.update if own else ids.difference_update)(entry.event.records)
    return ids


def spared(reading: Reading, erasure: AnyRow) -> set[str]:
    logged = reading.ledger.entries(reading.connection, erasure.started, types=[RecordsSpared])
    return {record for entry in logged if entry.event.erasure == erasure.id for record in entry.event.records}


def _left_out(reading: Reading, erasure: AnyRow, handles: list[str], taken: set[str]) -> bool:
    """Whether one of the latest writes is about these names or mentions them, and no erasure has it."""
    connection, key = reading.connection, reading.vault.key(STORE_KEY) or b""
    named = connection.scalar(select(func.min(names.c.position)).where(names.c.handle.in_(handles))) or 0
    writes = (
        select(events.c.position, events.c.envelope, bodies.c.sealed)
        .join(bodies, and_(bodies.c.position == events.c.position, bodies.c.name == FACTS))
        .where(events.c.type == MemoryWritten.__name__, events.c.position.between(named, erasure.started))
        .order_by(events.c.position.desc())
        .limit(_MOST_WRITES_READ)
    )
    wanted, others = re.compile("|".join(handles).encode()), {}
    for position, leaf, sealed in connection.execute(writes).all():
        opened = unseal(key, sealed, leaf) or b""
        if wanted.search(opened):
            facts = json.loads(opened[SALT_SIZE:])
            if facts["record"] not in taken and {facts["subject"], *facts["mentions"]}.intersection(handles):
                others[facts["record"]] = position, facts["subject"] in handles
    rows = by_ids(connection, list(others))
    # A correction can take a mention away.
    if any(row.erasure is None and (others[row.id][1] or row.version == 1) for row in rows.values()):
        return True
    unlisted = [position for record, (position, _) in others.items() if record not in rows]
    content = select(bodies.c.position).where(bodies.c.name == "content")
    return any(
        connection.scalar(content.where(bodies.c.position.in_(chunk)).limit(1)) for chunk in chunks(unlisted)
    )


def is_complete(reading: Reading, erasure: AnyRow) -> bool:
    """Before any key is destroyed: whether the tables give it all its records, with the right keys."""
    connection, taken = reading.connection, withdrawn(reading, erasure)
    first = and_(bodies.c.position == records.c.created, bodies.c.name == "content")
    listed = select(records.c.id).outerjoin(bodies, first).where(records.c.erasure == erasure.id)
    if taken != set(
        connection.scalars(listed.where(func.coalesce(bodies.c.slot, records.c.slot) == records.c.slot))
    ):
        return False
    if not (handles := list(connection.scalars(names_taken(erasure.id)))):
        return True
    # The segments count a subject's passages apart from the table of records.
    placed = select(func.sum(segments.c.points)).where(segments.c.subject.in_(handles))
    going = select(func.sum(versions.c.passages)).join(records, records.c.created == versions.c.created)
    going = going.where(records.c.subject.in_(handles), records.c.erasure.is_not(None))
    return connection.scalar(placed) == connection.scalar(going) and not _left_out(
        reading, erasure, handles, taken | spared(reading, erasure)
    )
