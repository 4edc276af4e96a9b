"""A subject's context for a prompt: the current keyed facts, then the newest records. It runs no model."""

from collections.abc import Iterator

from pydantic import BaseModel, ConfigDict

from attestmem.access.lineage import Lineage, Record
from attestmem.access.sight import acting
from attestmem.ledger.storage.database import chunks
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.recall import trust as trusting
from attestmem.recall.freshness import staleness
from attestmem.recall.rules import rules_in_force
from attestmem.records.read import visible_rows
from attestmem.records.receipts import Request, log_read

_PAGE = 64
# Records that are too long for the room left are passed over, but only so many.
_MOST_PASSED_OVER = 20


class Brief(BaseModel):
    """`text` has a line for each of `records`. `complete` is false if some did not fit."""

    model_config = ConfigDict(frozen=True)

    records: tuple[Record, ...]
    complete: bool
    receipt: str
    text: str


def brief(store: Store, principal: str, subject: str, max_chars: int, min_trust: float) -> Brief:
    """It runs under the append lock, so its log entry is exact."""
    with store.writing() as writing:
        sight, handle = acting(writing, principal), names.handle(writing, "subject", subject)
        lineage = Lineage(writing, sight)
        rows = [row for row in visible_rows(writing, sight, handle) if not lineage.successor(row)]
        rows.sort(
            key=lambda row: (row.key_tag is None or lineage.current(row) != row, -row.turn, -row.created)
        )
        given: list[Record] = []
        lines: list[str] = []
        room, passed_over = max_chars + 1, 0
        for record, line in _lines(rows, lineage, min_trust):
            if len(line) < room:
                given.append(record)
                lines.append(line)
                room -= len(line) + 1
            elif (passed_over := passed_over + 1) > _MOST_PASSED_OVER:
                break
        about = None if handle == names.UNKNOWN else handle
        asked = Request(subject=subject, saw_records=bool(rows))
        receipt = log_read(writing, sight, "brief", given, subject=about, request=asked)
    return Brief(records=tuple(given), complete=not passed_over, receipt=receipt, text="\n".join(lines))


def _lines(rows: list[RecordRow], lineage: Lineage, min_trust: float) -> Iterator[tuple[Record, str]]:
    trust, rules = trusting.Trust(lineage), rules_in_force(lineage.reading)
    for page in chunks(rows, _PAGE):
        by_id = {row.id: row for row in page}
        trust.load(list(by_id))
        for record in lineage.records(page):
            row = by_id[record.id]
            notes = [f"{record.occurred_at or record.recorded_at:%Y-%m-%d}"]
            if staleness(row, record, lineage, trust, rules, lineage.sight.now):
                notes.append("may be out of date")
            if trusting.value(trust.basis(row, record, ())) < min_trust:
                notes.append("doubted")
            label = record.key or (record.speaker if record.speaker != record.subject else None)
            # On one line, so that no text can pass for another record.
            said = " ".join((f"{label}: {record.text}" if label else record.text).split())
            yield record, f"- [{', '.join(notes)}] {said}"
