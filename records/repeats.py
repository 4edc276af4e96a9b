"""Recognising a write that was made before, by its `ref`, its idempotency key or its row in a file.

The reply depends only on records that the writer can read or wrote itself, with one exception: a repeat
of an erased record is `Erased`, so that a late retry cannot bring it back.
"""

from attestmem.access.lineage import Lineage
from attestmem.ledger.errors import Erased, InvalidInput
from attestmem.projections import content, tombstones
from attestmem.projections.content import Sealed
from attestmem.projections.tables import names
from attestmem.projections.tables.names import Known
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.projections.tables.records import by_tag

_NOT_CONTENT = {"idempotency_key", "retry", "derived_from", "replaces"}
_ERASED = (
    "this write repeats a record that was erased. To store it anew, give it another ref or idempotency key"
)


def tags(subject: Known, record: Sealed) -> dict[str, str]:
    """By column, the tags that find an earlier write of this record."""
    return {f"{kind}_tag": subject.tag(kind, *rest) for kind, _, *rest in tombstones.of_repeats(record)}


def same(one: Sealed, other: Sealed, lineage: Lineage) -> bool:
    differing = (set(one.derived_from) ^ set(other.derived_from)) | (set(one.replaces) ^ set(other.replaces))
    return one.model_dump(exclude=_NOT_CONTENT) == other.model_dump(exclude=_NOT_CONTENT) and not (
        differing and lineage.rows(list(differing))
    )


def conflict(kind: str) -> InvalidInput:
    what = "ref" if kind.startswith("ref") else "idempotency_key"
    return InvalidInput(f"this {what} was used before with other content. To change a record, correct it")


def earlier_write(lineage: Lineage, record: Sealed) -> RecordRow | None:
    reading, sight = lineage.reading, lineage.sight
    if record.ref is None and not record.retry:
        return None
    subject = names.find(reading, "subject", record.subject)
    for column, tag in tags(subject, record).items() if subject else ():
        rows = by_tag(reading.connection, column, tag)
        gone = [row for row in rows if row.erasure or sight.gone(row)]
        known = [
            row for row in rows if sight.sees(row) or (row.writer == sight.principal and row not in gone)
        ]
        for row in known:
            positions = [row.created, row.position] if sight.sees(row) else [row.created]
            if any(same(record, each, lineage) for each in content.contents(reading, positions).values()):
                return row
        if known:
            raise conflict(column)
        if gone:
            raise Erased(_ERASED)
    if tombstones.stands(reading, tombstones.of_repeats(record)):
        raise Erased(_ERASED)
    return None
