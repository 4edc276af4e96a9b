"""Who was given which records. It reaches back as far as the audit facts do."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime

from sqlalchemy import select

from attestmem.ledger.clock import from_micros
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.storage.database import AnyRow, chunks
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.projections.tables.reads import NAME_ONLY, disclosures, reads
from attestmem.projections.tables.record_tables import RecordRow

# An export goes to the person concerned, and a review to the officer who answers. Neither needs a notice.
_GIVEN = (
    select(disclosures, reads.c.principal, reads.c.time)
    .join(reads, reads.c.position == disclosures.c.position)
    .where(reads.c.operation.not_in(("export", "review")))
)


class Recipient(Frozen, defer_build=True):
    """A principal that was given some of the records."""

    principal: str
    records: int
    reads: int
    last_read_at: datetime


def recipients(
    reading: Reading,
    rows: Iterable[RecordRow],
    subjects: Collection[str] = (),
    counts: Callable[[AnyRow], bool] = lambda disclosure: True,
) -> dict[str, Recipient]:
    """By handle: who received one of the rows, or any record of `subjects`, also one that is gone."""
    about = {row.id: row.subject for row in rows}
    seen: dict[str, tuple[set[str], dict[int, int]]] = {}
    for chunk in chunks(sorted({*about.values(), *subjects})):
        for given in reading.connection.execute(_GIVEN.where(disclosures.c.subject.in_(chunk))):
            if (given.subject in subjects or given.record in about) and counts(given):
                records, times = seen.setdefault(given.principal, (set(), {}))
                records.add(given.record)
                times[given.position] = given.time
    found = {
        handle: Recipient(
            principal=names.principal_name(reading, handle),
            records=len(records - {NAME_ONLY}),
            reads=len(times),
            last_read_at=from_micros(max(times.values())),
        )
        for handle, (records, times) in seen.items()
    }
    return dict(sorted(found.items(), key=lambda item: item[1].principal))
