"""Records that look due as they arrive, by dates that may be wrong or not yet complete.

Under a schedule, these wait for an officer's approval:

- A record that has ended as it is written, if the schedule counts from an event. The mark may be a slip.
- A record with an `occurred_at`, if the schedule counts from `last_record`. A newer record of the person may
  be still to come, whether they are written in a batch or one by one. If it is part of a named import, this
  lasts until that is finished. Otherwise nothing says when all have come, so it lasts, but only for a record
  that ends within a week.
"""

from collections.abc import Mapping

from attestmem.access.lineage import Record
from attestmem.access.schedules.deadline import EVENT
from attestmem.access.schedules.timetable import Timetable
from attestmem.ledger.clock import DAY
from attestmem.ledger.events.schedules import ImportFinished, RecordsBackfilled
from attestmem.ledger.storage.database import chunks
from attestmem.projections import settings
from attestmem.projections.session import Writing
from attestmem.projections.tables.records import by_ids

_LONGEST_UNNAMED_IMPORT = 7 * DAY


def _tag(writing: Writing, by: str, run: str) -> str:
    """A run's name may be a file's, so only a keyed tag is logged. Each principal has its own runs."""
    return writing.vault.tag("import", by, run)[:16].hex()


def doubt(writing: Writing, by: str, written: Mapping[str, Record], run: str | None) -> Timetable | None:
    """`written` are the new records, by id. Gives the timetable that it used, if that still holds."""
    policy, now = settings.policy(writing), writing.now
    schedules = filter(None, (policy.schedule, *policy.scope_schedule.values()))
    dated = any(each.occurred_at for each in written.values())
    if not any(dated or rule.start.startswith(EVENT) for each in schedules for rule in each.rules):
        return None
    timetable, doubted = Timetable(writing, policy), dict[tuple[int | None, str | None], list[str]]()
    for row in by_ids(writing.connection, list(written)).values():
        schedule, term = policy.schedule_of(row.scope), timetable.term(row)
        if schedule is None or term is None or term.review:
            continue
        starts = {rule.start for rule in schedule.rules}
        if term.ends <= now and any(start.startswith(EVENT) for start in starts):
            doubted.setdefault((now, None), []).append(row.id)
        elif "last_record" in starts and written[row.id].occurred_at:
            if run is not None:
                doubted.setdefault((None, _tag(writing, by, run)), []).append(row.id)
            elif term.ends <= now + _LONGEST_UNNAMED_IMPORT:
                doubted.setdefault((now + _LONGEST_UNNAMED_IMPORT, None), []).append(row.id)
    for (due_by, tag), ids in doubted.items():
        for chunk in chunks(ids):
            writing.append(RecordsBackfilled(records=tuple(chunk), due_by=due_by, run=tag))
    return None if doubted else timetable


def finish(writing: Writing, by: str, run: str) -> None:
    """Finishing twice, or a run that left nothing in doubt, is no error."""
    writing.append(ImportFinished(run=_tag(writing, by, run), by=by))
