"""Facts reached by subject and key, as in a key-value store."""

from collections.abc import Sequence
from dataclasses import dataclass

from attestmem.access.lineage import Lineage, Record
from attestmem.access.sight import Sight, acting
from attestmem.inputs.arguments import Draft, Name
from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import Denied
from attestmem.projections.calls.confinement import subject_key
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.projections.tables.records import by_tag
from attestmem.records.receipts import Request, log_read

FIRST_WRITTEN = "first_written"


@dataclass(frozen=True, slots=True)
class FactAddress:
    """`scope` is the one that the fact is written to."""

    subject: Name
    key: Name
    scope: Name = "default"


def values(reading: Reading, subject: str, key: str, source: str | None) -> list[RecordRow]:
    """Every value that the fact ever had, whoever may see it."""
    known = names.find(reading, "subject", subject)
    rows = by_tag(reading.connection, "key_tag", known.tag("key", key) if known else names.UNKNOWN)
    if known is None or source is None:
        return rows
    return [row for row in rows if row.source_tag == known.tag("source", source)]


def current(store: Store, principal: str, subject: str, key: str, source: str | None) -> list[Record]:
    with store.writing() as writing:
        sight, known = acting(writing, principal), names.find(writing, "subject", subject)
        lineage = Lineage(writing, sight)
        visible = filter(sight.sees, values(writing, subject, key, source))
        found = lineage.records([row for row in visible if lineage.current(row) == row])
        about = known.handle if known else None
        log_read(writing, sight, "list", found, subject=about, request=Request(subject=subject))
    return found


def dated(reading: Reading, sight: Sight, draft: Draft) -> Draft:
    """With the time of the fact's first visible value in its metadata, if it had one."""
    earlier = values(reading, draft.subject, draft.key, draft.source) if draft.key else []
    first = min((row.created_at for row in earlier if sight.sees(row)), default=None)
    if first is None:
        return draft
    return draft.model_copy(
        update={"metadata": {**draft.metadata, FIRST_WRITTEN: from_micros(first).isoformat()}}
    )


def own_values(reading: Reading, sight: Sight, facts: Sequence[FactAddress], source: str | None) -> list[str]:
    """The ids of the values that the principal wrote, and may still write. It needs a grant for each fact."""
    for fact in facts:
        subject, scope = subject_key(reading, fact.subject), names.handle(reading, "scope", fact.scope)
        if not sight.has_grant("write", subject, scope):
            raise Denied(
                "this needs a grant to write to the subject and scope, or the role of privacy officer"
            )
    return [
        row.id
        for fact in facts
        for row in values(reading, fact.subject, fact.key, source)
        if row.writer == sight.principal
        and row.erasure is None
        and sight.has_grant("write", row.subject, row.scope)
    ]
