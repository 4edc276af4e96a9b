"""Whether a record has gone stale: by its age, or because what it derives from has changed."""

from datetime import timedelta
from itertools import takewhile
from typing import Literal

from attestmem.access.lineage import Lineage, Record
from attestmem.ledger.clock import to_micros
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.recall.rules import FactRules
from attestmem.recall.trust import Trust

Staleness = Literal["past_freshness_limit", "source_changed"]

_MICROSECOND = timedelta(microseconds=1)


def staleness(
    row: RecordRow, record: Record, lineage: Lineage, trust: Trust, rules: FactRules, now: int
) -> Staleness | None:
    limit = rules.fresh_for(record)
    if limit is None and not record.derived_from:
        return None
    # A correction that leaves the text and its time as they were has checked nothing.
    history = lineage.records([row], slice(None))[::-1]
    same = list(takewhile(lambda v: (v.text, v.occurred_at) == (record.text, record.occurred_at), history))
    stated = same[-1] if same else record
    checks = [
        opinion for each in same[::-1] for opinion in trust.opinions(each) if opinion.stance == "reverify"
    ]
    written_at = lineage.versions([row])[0][-max(1, len(same))].position
    if _source_changed(record, checks[-1].position if checks else written_at, lineage):
        return "source_changed"
    known_at = checks[-1].time if checks else to_micros(stated.recorded_at)
    if record.occurred_at and stated.version == 1 and not checks:
        # The writer's claim can make a value older than its log entry, never newer.
        known_at = min(known_at, to_micros(record.occurred_at))
    return "past_freshness_limit" if limit and now - known_at > limit // _MICROSECOND else None


def _source_changed(record: Record, since: int, lineage: Lineage) -> bool:
    seen = {record.id}
    sources = set(record.derived_from)
    while sources:
        seen |= sources
        rows = list(lineage.rows(sorted(sources)).values())
        for history in lineage.versions([lineage.current(row) for row in rows]):
            if history[-1].position > since:
                return True
        sources = {further for source in lineage.records(rows) for further in source.derived_from} - seen
    return False
