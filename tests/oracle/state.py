"""The rules of access and keep times, said once more with lists and no storage. It imports no product code.

They are those of `access/graph.py`, `limits.py`, `sight.py` and `schedules/timetable.py`, and of
`records/carrying.py`. Time is in minutes, and each step has a minute of its own, so a time is a position too.
A subject is a name and a number, which grows when the name is erased.
"""

from collections import Counter
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

DAY = 1440
UNSTATED = {"text": None, "metadata": None, "mentions": (), "occurred": None}


class Rule(NamedTuple):
    """With a `start` it is a schedule, whose `least` is 0 or `days`."""

    days: float = inf
    least: int = 0
    start: str | None = None
    review: bool = False


class Term(NamedTuple):
    due: float
    ends: float
    least: float
    review: bool = False


@dataclass(eq=False)
class Version:
    by: str
    stated: dict
    values: dict
    role: object = None
    """The appointment under which its writer vouches for a date."""
    named: bool = False
    carried: bool = False

    @property
    def free(self):
        return not (self.named or self.carried)


@dataclass(eq=False)
class Record:
    id: str
    subject: tuple
    scope: str
    written: int
    sources: tuple
    versions: list
    erasure: object = None
    withdrawn: float = inf
    approval: tuple = (0, 0)
    doubts: list = field(default_factory=list)
    reviews: dict = field(default_factory=dict)
    source_erased_on: set = field(default_factory=set)
    spared_by: set = field(default_factory=set)

    def __repr__(self):
        return self.id

    @property
    def shown(self):
        return next((each for each in reversed(self.versions) if each.free), None)

    @property
    def mentions(self):
        listed = {
            subject
            for number, each in enumerate(self.versions, 1)
            if not (each.named and self.shown)
            for subject in each.stated.get("mentions", ())
            if subject not in self.reviews or number > self.reviews[subject][1]
        }
        return listed | {subject for subject, (confirmed, _) in self.reviews.items() if confirmed}

    def mend(self, by):
        """Keep out what copied a quarantined value, and restate the latest version without it."""
        mended = None
        for at, version in enumerate(self.versions):
            if version.stated and not version.named:
                mended, earlier = dict(version.values), self.versions[: at + 1]
                for name, value in version.values.items():
                    stated = [each for each in earlier if name in each.stated]
                    if any(each.named and each.stated[name] == value for each in stated):
                        clean = [each.stated[name] for each in stated if not each.named]
                        mended[name] = clean[-1] if clean else UNSTATED[name]
            version.carried = not version.named and version.values != mended
        if mended and mended["text"] and not (self.shown and self.shown.values == mended):
            self.versions.append(Version(by, {}, mended))


@dataclass(eq=False)
class Grant:
    id: str
    principal: str
    began: int
    subject: tuple | None = None
    scope: str | None = None
    purpose: str | None = None
    expires: float = inf
    emergency: bool = False
    revoked: bool = False


@dataclass(eq=False)
class Role:
    principal: str
    began: int
    ended: bool = False


class Order(NamedTuple):
    """A hold, a restriction or an objection."""

    id: str
    kind: str
    subject: tuple
    began: int
    scope: str | None = None
    records: tuple = ()
    purpose: str | None = None

    @property
    def on_all(self):
        return not (self.scope or self.records or self.purpose)


class State:
    def __init__(self):
        self.now, self.policy, self.records = 9 * 60, None, {}
        self.times_erased, self.links, self.closed_on, self.erased_dates = Counter(), set(), {}, []
        self.grants, self.roles, self.holds, self.stops = [], [], [], []

    def subject(self, name):
        return name, self.times_erased[name]

    def lives(self, subject):
        return subject == self.subject(subject[0])

    def rows(self):
        return list(self.records.values())

    def person(self, subject):
        found = {subject}
        while more := {each for link in self.links if link & found for each in link} - found:
            found |= more
        return found

    def sources(self, row):
        return [self.records[id] for id in row.sources if id in self.records]

    def with_derived(self, rows, follows=lambda row: True):
        found = set(rows)
        for row in self.rows():  # Oldest first, so sources come before what derives from them.
            if found.intersection(self.sources(row)) and row not in found and follows(row):
                found.add(row)
        return found

    # Holds, restrictions and objections

    def held(self, row):
        return any(
            row.id in hold.records
            if hold.records
            else hold.scope in (None, row.scope) and self.person(hold.subject) & {row.subject, *row.mentions}
            for hold in self.holds
        )

    def stops_on(self, subject):
        return {stop for stop in self.stops if subject in self.person(stop.subject)}

    def stopped(self, row):
        """Each stop that reaches the record, with whether it closes it or only bars one purpose."""
        found = {(stop, True) for stop in self.stops if row.id in stop.records}
        for stop in self.stops_on(row.subject):
            if (closes := stop.on_all or stop.scope == row.scope) or stop.purpose:
                found.add((stop, closes))
        inherited = (each for source in self.sources(row) for each in self.stopped(source))
        return found | {(stop, closes) for stop, closes in inherited if stop.kind == "restriction"}

    def preserved(self, row):
        return self.held(row) or any(
            closes and stop.kind == "restriction" for stop, closes in self.stopped(row)
        )

    # Keep times

    def rule(self, row):
        return (self.policy or {}).get(row.scope, Rule())

    def dates(self, row):
        """The claimed one and the vouched one."""
        claimed = vouched = row.written
        for each in row.versions:
            if not each.named and (claim := each.stated.get("occurred")) is not None:
                trusted = each.by == "owner" or each.role in self.roles
                claimed, vouched = claim, claim if trusted else max(claim, vouched)
        return claimed, vouched

    def starts(self, row, start):
        if start == "event:closed":
            return [self.closed_on.get(row.subject, inf)] * 2
        dates = [self.dates(row) if start != "logged" else (row.written, row.written)]
        if start == "last_record":
            file = {(subject, row.scope) for subject in self.person(row.subject)}
            dates += [self.dates(r) for r in self.rows() if (r.subject, r.scope) in file and r.shown]
            dates += [(-inf, date) for where, date in self.erased_dates if where in file]
        return map(max, zip(*dates, strict=True))

    def term(self, row):
        days, least, start, review = self.rule(row)
        if start is None:
            return Term(
                row.written + days * DAY, row.written + days * DAY, least and row.written + least * DAY
            )
        if not self.lives(row.subject):
            return Term(inf, inf, 0)
        due, vouched = (
            each if each == inf else (each // DAY + days) * DAY for each in self.starts(row, start)
        )
        review = review or any(due <= until and due < inf for until, _ in row.doubts)
        ends, (version, approved) = inf if review else vouched, row.approval
        if version == len(row.versions) and due <= approved:
            ends = min(ends, approved)
        return Term(due, ends, least and min(vouched, ends), review)

    def ended(self, row):
        return self.term(row).ends <= self.now

    def expired(self, row):
        return self.ended(row) and not self.preserved(row)

    def outlasts_sources(self, row):
        term = self.term(row)
        return self.now < term.least or (term.review and self.now < term.ends)

    def awaits_approval(self, row):
        term = self.term(row)
        return term.due <= self.now < term.ends

    # Who sees what

    def role(self, principal):
        return next((each for each in self.roles if each.principal == principal and not each.ended), None)

    def granted(self, principal, subject, scope=None, *, ever=False):
        return [
            grant
            for grant in self.grants
            if grant.principal == principal and grant.subject in (None, subject)
            if scope is None or grant.scope in (None, scope)
            if ever or (not grant.revoked and self.now < grant.expires)
        ]

    def barring(self, row, purpose):
        return {stop for stop, closes in self.stopped(row) if closes or stop.purpose == purpose}

    def privileged(self, principal, row):
        return principal == "owner" or bool(
            principal == "counsel" and self.role(principal) and self.held(row)
        )

    def ended_for(self, principal, row):
        return self.expired(row) or bool(row.erasure and not self.privileged(principal, row))

    def orphaned(self, principal, row):
        sources = [
            each for each in self.sources(row) if not (each.erasure and each.erasure.ground == "writer")
        ]
        lost = any(self.ended_for(principal, each) or self.orphaned(principal, each) for each in sources)
        return lost and not self.outlasts_sources(row)

    def sees(self, principal, row):
        privileged, grants = self.privileged(principal, row), self.granted(principal, row.subject, row.scope)
        return bool(
            row.shown
            and (privileged or any(each.emergency or not self.barring(row, each.purpose) for each in grants))
            and not self.ended_for(principal, row)
            and not (self.orphaned(principal, row) and not (privileged and self.preserved(row)))
        )

    def seen_by(self, principal):
        return {row.id for row in self.rows() if self.sees(principal, row)}
