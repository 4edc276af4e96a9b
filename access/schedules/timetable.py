"""The term of each record under its scope's schedule, worked out from the sealed dates.

A record's date is the last `occurred_at` that one of its versions stated, or else its logging. `last_record`
is the latest date among the stored records of its person in its scope, whether or not an erasure waits for
them. Events are the subject's own. A version that an officer put in quarantine states no date, and a record
with no version outside quarantine is nobody else's last record.

A date has two values. The claimed one is as above. The vouched one is the same, except that only an officer
or a registrar can make it earlier than the logging, or than it was; and the vouched `last_record` also counts
the records that have been erased, each by its vouched date, or by its logging if that is later and its writer
took it back. A record falls *due* by the claimed dates, and *ends* by the vouched ones.

It does not end at all without an approval if its schedule has `review`, or if it is due by the time up to
which it is in doubt (`retention/expiry/changes.py` and `records/backfill.py` say which are). An approval is
for one version and one due date: the record ends on that date at the latest, unless it is corrected or its
date is put off.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import Text, bindparam, select

from attestmem.access.graph import Graph
from attestmem.access.schedules.dated_events import marks_of
from attestmem.access.schedules.deadline import EVENT, NEVER, deadline, start_of
from attestmem.ledger.events.log import OWNER
from attestmem.ledger.events.schedules import Approval, ErasedDate
from attestmem.ledger.events.settings import RetentionPolicySet, Rule, Schedule
from attestmem.ledger.log import END
from attestmem.ledger.storage.database import AnyRow
from attestmem.ledger.storage.prepared import Prepared
from attestmem.ledger.storage.schema import Number
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.projections.tables.access import roles
from attestmem.projections.tables.people import subject_links
from attestmem.projections.tables.quarantine import Quarantined, quarantined_at
from attestmem.projections.tables.record_tables import RecordRow, records, versions
from attestmem.projections.tables.schedules import approvals, doubts, taken_back
from attestmem.projections.turns import TURN_UNIT, turn_offset

_VOUCHING = ("owner", "privacy_officer", "registrar")

_SUBJECT, _SCOPE = bindparam("subject", type_=Text), bindparam("scope", type_=Text)
_AT = bindparam("at", type_=Number)
_ROLES = Prepared(select(roles).where(roles.c.principal == bindparam("principal")))
# The sum keeps SQLite on the subject's index: through the scope's it would walk the whole store.
_FILE = Prepared(
    select(records).where(
        records.c.subject == _SUBJECT, records.c.scope + "" == _SCOPE, records.c.created < _AT
    )
)
_VERSIONS = Prepared(
    select(versions.c.position, versions.c.writer, versions.c.turn)
    .where(versions.c.created == bindparam("created"), versions.c.position < _AT)
    .order_by(versions.c.position)
)
_TAKEN_BACK = Prepared(
    select(taken_back).filter_by(subject=_SUBJECT, scope=_SCOPE).where(taken_back.c.position < _AT)
)
_APPROVALS = Prepared(
    select(approvals)
    .filter_by(subject=_SUBJECT)
    .where(approvals.c.position < _AT)
    .order_by(approvals.c.position)
)

_DOUBTS = Prepared(
    select(doubts.c.record, doubts.c.due_by).filter_by(subject=_SUBJECT).where(doubts.c.position < _AT)
)

_ANY_LINK = Prepared(select(subject_links.c.subject).limit(1))


class Dated(NamedTuple):
    claimed: int
    vouched: int


class KeepTime(NamedTuple):
    due: int
    ends: int
    """From then on it is unreadable, and a sweep erases it. Later than `due` while it needs approval."""
    least: int
    """Until when it must be kept."""
    rule: Rule | None = None
    approver: str | None = None
    review: bool = False
    """Whether it ends only by an approval."""


@dataclass
class _Subject:
    turn_offset: int
    due_offset: int
    events: dict[str, int]
    approvals: dict[str, AnyRow]
    doubts: dict[str, int]
    """By record: if it is due by then, it waits for an approval."""


class Timetable:
    """It remembers what it has read, and lasts as long as its reading. `at` is the position that it sees.

    `erased` has the ids of stored records that a preview supposes to be gone.
    """

    def __init__(
        self, reading: Reading, policy: RetentionPolicySet, at: int = END, erased: Container[str] = ()
    ) -> None:
        self._reading, self._policy, self._at, self._erased = reading, policy, at, erased
        self._subjects: dict[str, _Subject | None] = {}
        self._terms: dict[int, KeepTime] = {}
        self._last_records: dict[tuple[str, str], Dated] = {}
        self._graph = Graph(reading.connection, at)

    @cached_property
    def _quarantined(self) -> Quarantined:
        return quarantined_at(self._reading, self._at)

    def _subject(self, handle: str) -> _Subject | None:
        if handle not in self._subjects:
            reading, found = self._reading, None
            if known := names.by_handle(reading, handle):
                marked = marks_of(reading, handle, self._at)
                approved = _APPROVALS.rows(reading.connection, subject=handle, at=self._at)
                found = _Subject(
                    turn_offset(known),
                    turn_offset(known, "due"),
                    {EVENT + event: start_of(on) for event, on in marked.items()},
                    {each.record: each for each in approved},
                    dict(sorted(map(tuple, _DOUBTS.tuples(reading.connection, subject=handle, at=self._at)))),
                )
            self._subjects[handle] = found
        return self._subjects[handle]

    def _vouches(self, writer: str, position: int) -> bool:
        if writer == OWNER:
            return True
        reading = self._reading
        had = reading.cached(("roles had", writer), lambda: _ROLES.rows(reading.connection, principal=writer))
        return any(each.role in _VOUCHING and each.began < position <= each.ended for each in had)

    def _stated(self, row: RecordRow, subject: _Subject) -> list[tuple[int, str, int]]:
        """The position, the writer and the date of each version that states one."""
        history: Sequence[tuple[int, str, int | None]] = [(row.created, row.writer, row.turn)]
        if row.version > 1:
            history = _VERSIONS.tuples(self._reading.connection, created=row.created, at=self._at)
        return [
            (position, writer, (turn - subject.turn_offset) * TURN_UNIT)
            for position, writer, turn in history
            if turn is not None and position not in self._quarantined.named
        ]

    def occurred(self, row: RecordRow) -> Dated:
        """The record's `occurred_at`, or else the time of its logging."""
        claimed = vouched = row.created_at
        subject = self._subject(row.subject)
        for position, writer, stated in self._stated(row, subject) if subject else ():
            if stated != claimed:
                claimed, vouched = stated, stated if self._vouches(writer, position) else max(stated, vouched)
        return Dated(claimed, vouched)

    def _newest(self, handle: str, scope: str) -> Dated:
        if (handle, scope) not in self._last_records:
            connection, file, dates = self._reading.connection, {"subject": handle, "scope": scope}, []
            if subject := self._subject(handle):
                rows = map(RecordRow._make, _FILE.tuples(connection, **file, at=self._at))
                dates = [
                    Dated(-NEVER, self.occurred(each).vouched)
                    if each.id in self._erased
                    else self.occurred(each)
                    for each in rows
                    if self._quarantined.first_free.get(each.created) != END
                ]
                dates += [
                    Dated(-NEVER, max((each.turn - subject.turn_offset) * TURN_UNIT, each.logged_at))
                    for each in _TAKEN_BACK.rows(connection, **file, at=self._at)
                ]
            self._last_records[handle, scope] = _latest(*dates)
        return self._last_records[handle, scope]

    def _last_record(self, row: RecordRow) -> Dated:
        reading = self._reading
        linked = reading.cached("ever linked", lambda: _ANY_LINK.scalar(reading.connection))
        subjects = self._graph.person(row.subject) if linked else [row.subject]
        newest = (self._newest(each, row.scope) for each in subjects)
        return _latest(*newest, self.occurred(row))

    def _term(self, row: RecordRow, schedule: Schedule) -> KeepTime:
        if (subject := self._subject(row.subject)) is None:
            return KeepTime(NEVER, NEVER, 0)  # The subject's erasure has taken the record.
        used, dated = {rule.start for rule in schedule.rules}, {}
        if "occurred" in used:
            dated["occurred"] = self.occurred(row)
        if "last_record" in used:
            dated["last_record"] = self._last_record(row)
        fixed = {"logged": row.created_at, **subject.events}
        claimed = deadline(schedule, fixed | {start: each.claimed for start, each in dated.items()})
        vouched = claimed
        if any(each.vouched != each.claimed for each in dated.values()):
            vouched = deadline(schedule, fixed | {start: each.vouched for start, each in dated.items()})
        review = schedule.review or claimed.due <= subject.doubts.get(row.id, -NEVER)
        ends, approver = NEVER if review else vouched.due, None
        if (approval := subject.approvals.get(row.id)) and approval.version == row.version:
            approved = (approval.due - subject.due_offset) * TURN_UNIT
            if claimed.due // TURN_UNIT * TURN_UNIT <= approved:
                ends, approver = min(ends, max(claimed.due, approved)), approval.by
        return KeepTime(claimed.due, ends, min(vouched.least, ends), claimed.rule, approver, review)

    def term(self, row: RecordRow) -> KeepTime | None:
        """None for a record whose scope has no schedule."""
        if (schedule := self._policy.schedule_of(row.scope)) is None:
            return None
        if row.position not in self._terms:
            self._terms[row.position] = self._term(row, schedule)
        return self._terms[row.position]

    def erased_dates(self, rows: Sequence[RecordRow], *, by_writer: bool) -> list[ErasedDate]:
        """What is to count of these once they are erased. Nothing does of a subject that goes with them."""
        newest: dict[tuple[str, str], int] = {}
        for row in rows:
            if self._quarantined.first_free.get(row.created) != END and (known := self._subject(row.subject)):
                date = max(self.occurred(row).vouched, row.created_at if by_writer else -NEVER)
                file, turn = (row.subject, row.scope), date // TURN_UNIT + known.turn_offset
                newest[file] = max(turn, newest.get(file, turn))
        return [
            ErasedDate(subject=subject, scope=scope, turn=turn) for (subject, scope), turn in newest.items()
        ]

    def approval(self, row: RecordRow, due: int) -> Approval:
        subject = self._subject(row.subject)
        offset = subject.due_offset if subject else 0
        return Approval(record=row.id, version=row.version, due=due // TURN_UNIT + offset)


def _latest(*dates: Dated) -> Dated:
    return Dated(
        max((each.claimed for each in dates), default=-NEVER),
        max((each.vouched for each in dates), default=-NEVER),
    )
