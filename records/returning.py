"""A record that a restore lost, and that is written again under its `ref`, idempotency key or row in a file.

If a decision had named it (`projections/notes.py`), it is the same record:

- It has its old id, so the holds, restrictions and objections that name that id reach it.
- It mentions whom it did, beside those whom the new write lists.
- It is in quarantine if its first version was.
- It is withdrawn if an erasure waits for it. If that one is for another person, and the record comes back
  without a source through which it may have been reached, an erasure of its own names it instead.
"""

from sqlalchemy import or_, select

from attestmem.access.graph import Graph
from attestmem.ledger.events.erasure import ErasureRequested, RecordsWithdrawn
from attestmem.ledger.events.log import OWNER, LogRestored
from attestmem.ledger.events.oversight import VersionsQuarantined
from attestmem.ledger.events.records import MemoryWritten
from attestmem.ledger.sealing import new_id
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.session import Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.erasures import erasures
from attestmem.projections.tables.noted import LOST, noted


def note_of(writing: Writing, event: MemoryWritten) -> AnyRow | None:
    """That of the lost record which this write repeats."""
    connection, tags = writing.connection, {"ref_tag": event.ref_tag, "retry_tag": event.retry_tag}
    if not any(tags.values()):
        return None
    if not writing.cached("restored", lambda: writing.ledger.latest(connection, LogRestored) is not None):
        return None
    same = or_(*(noted.c[column] == tag for column, tag in tags.items() if tag))
    return connection.execute(select(noted).where(same, LOST).order_by(noted.c.position)).first()


def as_before(writing: Writing, event: MemoryWritten, note: AnyRow) -> MemoryWritten:
    known = (each for each in note.mentions.split() if names.by_handle(writing, each))
    mentions = tuple(dict.fromkeys((*event.mentions, *known)))
    return event.model_copy(update={"record": note.record, "mentions": mentions})


def decide_again(writing: Writing, event: MemoryWritten, note: AnyRow) -> None:
    """Once the write is appended."""
    connection = writing.connection
    writing.decided.add(event.record)
    if note.quarantined:
        writing.append(
            VersionsQuarantined(by=OWNER, record=event.record, subject=event.subject, versions=(1,))
        )
    if waiting := connection.execute(select(erasures).filter_by(id=note.erasure, state="held")).first():
        erasure, parted = waiting.id, not set(note.sources.split()).issubset(event.derived_from)
        if parted and waiting.about and event.subject not in Graph(connection).person(waiting.about):
            erasure = new_id()
            writing.append(
                ErasureRequested(erasure=erasure, subject=None, ground="request", held=True, by=waiting.by)
            )
        writing.append(RecordsWithdrawn(erasure=erasure, records=(event.record,)))
