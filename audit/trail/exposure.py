"""What one token or principal read and wrote, for the officer who must tell whose data a breach touched."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import select

from attestmem.audit.spreadsheet import csv_text
from attestmem.audit.trail.filters import first_from, principal_handle
from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import NotFound
from attestmem.ledger.events.delegations import TokenDelegated
from attestmem.ledger.events.reads import RecallAnswered, RecordsRead
from attestmem.ledger.events.records import MemoryCorrected, MemoryWritten
from attestmem.ledger.events.tokens import RevokedTokenUsed
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import END, Entry
from attestmem.ledger.storage.database import chunks
from attestmem.projections.session import Reading
from attestmem.projections.tables import names, tokens
from attestmem.projections.tables.record_tables import RecordRow, links
from attestmem.projections.tables.records import by_ids
from attestmem.records.quarantine import VersionId


class Written(VersionId):
    """Version 1 is a new record, and any later one a correction."""

    subject: str
    scope: str
    time: datetime


class Touches(Frozen):
    """`reads` are the calls that were given something, and `records_read` the different records."""

    reads: int
    records_read: int
    versions_written: int
    first: datetime
    last: datetime


class Touched(Touches):
    """One person's records in one scope.

    `scope` is None for records since erased, and where a read gave out the person's name alone.
    """

    subject: str
    scope: str | None


class Exposure(Frozen):
    """What has been erased since is only counted."""

    subjects: tuple[str, ...]
    """Everyone whose records were read, written or changed, or whose name was given out."""
    erased_subjects: int
    mentioned: tuple[str, ...]
    """Other people, whom a record that was read lists in its `mentions`."""
    people: tuple[Touched, ...]
    scopes: dict[str, Touches]
    written: tuple[Written, ...]
    erased_written: int
    reads: int
    """Those that got nothing included."""
    other_events: dict[str, int]
    """Whatever else the calls logged, by type: grants, tokens, erasures, looks at the trail, refusals."""
    tries_after_revocation: int
    events_without_token: int
    """Events of the token's principal that name no token: embedded calls, and those of earlier releases."""
    expired_events: int
    """Events of the period, by anyone, whose facts have expired and so could not be examined."""

    def people_csv(self) -> str:
        """`people`, then the `mentioned` with no counts, as CSV that is safe to open in a spreadsheet."""
        rows = [*map(dict, self.people), *({"subject": each} for each in self.mentioned)]
        return _csv(("subject", "scope", *Touches.model_fields), rows)

    def written_csv(self) -> str:
        """`written` as CSV that is safe to open in a spreadsheet."""
        return _csv(tuple(Written.model_fields), map(dict, self.written))


def _csv(columns: tuple[str, ...], rows: Iterable[dict[str, Any]]) -> str:
    return "".join(csv_text(columns, ([row.get(name) for name in columns] for row in rows)))


@dataclass(slots=True)
class _Count:
    reads: set[int] = field(default_factory=set)
    records: set[str] = field(default_factory=set)
    written: int = 0
    first: int = 0
    last: int = 0

    def fields(self) -> dict[str, Any]:
        counts = {
            "reads": len(self.reads),
            "records_read": len(self.records),
            "versions_written": self.written,
        }
        return {**counts, "first": from_micros(self.first), "last": from_micros(self.last)}


class _Findings:
    """The suspect's events, counted as they come. Subjects and scopes are handles until `exposure`."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._rows: dict[str, RecordRow | None] = {}
        self._people: defaultdict[tuple[str, str | None], _Count] = defaultdict(_Count)
        self._scopes: defaultdict[str, _Count] = defaultdict(_Count)
        self._writes: list[Entry[MemoryWritten | MemoryCorrected]] = []
        self._others: Counter[str] = Counter()
        self._reads = self._tries = 0

    def _load(self, ids: list[str]) -> None:
        for chunk in chunks([record for record in ids if record not in self._rows]):
            self._rows |= dict.fromkeys(chunk) | by_ids(self._reading.connection, chunk)

    def _touch(self, subject: str, scope: str | None, time: int) -> list[_Count]:
        counts = [self._people[subject, scope], *([self._scopes[scope]] if scope else [])]
        for count in counts:
            count.first, count.last = count.first or time, time
        return counts

    def add(self, entry: Entry[Any]) -> None:
        event = entry.event
        if isinstance(event, RecallAnswered | RecordsRead):
            self._reads += 1
            self._load([each.record for each in event.disclosed])
            for each in event.disclosed:
                row = self._rows[each.record]
                for count in self._touch(each.subject, row.scope if row else None, entry.time):
                    count.reads.add(entry.position)
                    count.records.add(each.record)
            for subject in event.named if isinstance(event, RecallAnswered) else ():
                self._touch(subject, None, entry.time)[0].reads.add(entry.position)
        elif isinstance(event, MemoryWritten | MemoryCorrected):
            self._writes.append(entry)
            for count in self._touch(event.subject, event.scope, entry.time):
                count.written += 1
        elif isinstance(event, RevokedTokenUsed):
            self._tries += event.tries
        elif hasattr(event, "by"):
            self._others[type(event).__name__] += 1

    def _name(self, handle: str | None) -> str | None:
        return handle and names.reveal(self._reading, handle)

    def _mentioned(self) -> set[str]:
        read = sorted({record for count in self._people.values() for record in count.records})
        listed = select(links.c.target).join(names.names, names.names.c.handle == links.c.target).distinct()
        found = (
            self._reading.connection.scalars(listed.where(links.c.record.in_(ids))) for ids in chunks(read)
        )
        return {name for handles in found for handle in handles.all() if (name := self._name(handle))}

    def _written(self) -> tuple[Written, ...]:
        self._load([entry.event.record for entry in self._writes])
        return tuple(
            Written(
                id=entry.event.record,
                version=entry.event.version if isinstance(entry.event, MemoryCorrected) else 1,
                subject=subject,
                scope=self._name(entry.event.scope) or entry.event.scope,
                time=from_micros(entry.time),
            )
            for entry in self._writes
            if self._rows[entry.event.record] and (subject := self._name(entry.event.subject))
        )

    def exposure(self, without_token: int, expired: int) -> Exposure:
        people = [
            Touched(subject=name, scope=self._name(scope), **count.fields())
            for (subject, scope), count in self._people.items()
            if (name := self._name(subject))
        ]
        subjects, written = {each.subject for each in people}, self._written()
        return Exposure(
            subjects=tuple(sorted(subjects)),
            erased_subjects=len({subject for subject, _ in self._people if not self._name(subject)}),
            mentioned=tuple(sorted(self._mentioned() - subjects)),
            people=tuple(sorted(people, key=lambda each: (each.subject, each.scope or ""))),
            scopes={self._name(scope) or scope: Touches(**n.fields()) for scope, n in self._scopes.items()},
            written=written,
            erased_written=len(self._writes) - len(written),
            reads=self._reads,
            other_events=dict(self._others),
            tries_after_revocation=self._tries,
            events_without_token=without_token,
            expired_events=expired,
        )


def exposure(
    reading: Reading, token: str | None, principal: str | None, since: datetime | None, until: datetime | None
) -> Exposure:
    """It reads the period's events themselves, since no table keeps those of erased records."""
    ledger, connection = reading.ledger, reading.connection
    by = principal and principal_handle(reading, principal)
    if by == names.UNKNOWN:
        raise NotFound("the log knows no such principal")
    # The finder of a leak may have the token itself, and not its id.
    token = token and next(reversed(tokens.ids_in(tokens.via_of(reading, token))), token)
    own = connection.execute(select(tokens.tokens).filter_by(id=token)).first() if token else None
    start = max(own.position if own else 0, first_from(reading, since) if since else 0)
    end = first_from(reading, until) if until else END
    findings, seen, without_token, expired = _Findings(reading), False, 0, 0
    for opened in ledger.opened_events(connection, start, end):
        if (entry := opened.entry()) is None:
            expired += 1
            continue
        event = entry.event
        if isinstance(event, RevokedTokenUsed):
            actor, carried = event.principal, [event.token]
        else:
            actor, carried = getattr(event, "by", ""), tokens.ids_in(entry.via)
        seen |= isinstance(event, TokenDelegated) and event.token == token
        if by in (None, actor) and token in (None, *carried):
            findings.add(entry)
            seen = True
        elif own and actor == own.principal and not carried:
            without_token += 1
    if token and not (own or seen):
        raise NotFound("that is no token of this store, and no event of the period names it")
    return findings.exposure(without_token, expired)
