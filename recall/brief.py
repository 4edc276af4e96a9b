"""A subject's context for a prompt: the current keyed facts, then the newest records. It runs no model.

A record is one line. Only the store's own words stand bare in it: all that a writer chose, be it the text, a
key, a heading or a name, is a JSON string. So no record can end its line, or pose as the store or as another.
"""

import json
import re
from collections.abc import Iterator

from attestmem.access.lineage import Lineage, Record
from attestmem.access.sight import acting
from attestmem.ledger.frozen import Frozen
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
# What JSON leaves as it is, though it ends a line, reorders one, or is read by a model and shown to nobody.
_UNSEEN = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\U000e0000-\U000e007f]")


class Brief(Frozen):
    """`text` has a line for each of `records`. `complete` is false if some did not fit."""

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
            notes = [f"{record.occurred_at or record.recorded_at:%Y-%m-%d}", *_origin(record)]
            if staleness(row, record, lineage, trust, rules, lineage.sight.now):
                notes.append("may be out of date")
            if trusting.value(trust.basis(row, record, ())) < min_trust:
                notes.append("doubted")
            said = ": ".join(map(_quoted, filter(None, (record.heading, record.key, record.text))))
            yield record, f"- [{', '.join(notes)}] {said}"


def _origin(record: Record) -> Iterator[str]:
    """Who said it and where it is from, as the writer claims. Failing both, who wrote it."""
    named = {"said by": record.speaker, "from": record.source}
    for how, name in (named if any(named.values()) else {"written by": record.written_by}).items():
        if name:
            yield f"{how} {'the subject' if name == record.subject else _quoted(name)}"
    if record.source and isinstance(page := record.metadata.get("page"), int):
        yield f"page {page}"


def _quoted(text: str) -> str:
    return _UNSEEN.sub(lambda found: json.dumps(found[0])[1:-1], json.dumps(text, ensure_ascii=False))
