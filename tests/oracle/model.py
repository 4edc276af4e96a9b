"""Each operation, on the model. It gives what the store must reply, or raises `Impossible` and does nothing.

The steps are those of `retention/expiry/changes.py`, `policy_versions.py`, `review.py`, `retention/holds.py`,
`records/backfill.py`, `records/returning.py` and docs/operators/backups.md.
"""

from contextlib import contextmanager, nullcontext
from math import inf

from oracle.reach import Erasing, Erasure
from oracle.state import DAY, UNSTATED, Grant, Order, Record, Role, Rule, Version


class Impossible(Exception):
    """The step names what the history does not have, or what its caller may not touch."""


def require(condition):
    if not condition:
        raise Impossible
    return condition


def ids(rows):
    return {row.id for row in rows}


class Model(Erasing):
    def __init__(self):
        super().__init__()
        self.backups, self.requests, self.unserved, self.erased, self.looked = {}, {}, [], {}, None
        self.grants = [Grant(who, who, 0, purpose="Care") for who in ("care", "bank")]
        self.grants.append(Grant("mailer", "mailer", 0, purpose="Marketing"))
        self.roles = [Role("bank", 0), Role("counsel", 0)]

    def row(self, id, seen_by=None):
        row = require(self.records.get(id))
        require(not seen_by or self.sees(seen_by, row))
        return row

    @contextmanager
    def effect(self, *, destroys=False):
        """What the block does, found by looking before and after. A preview must have said the same."""
        found, before = {}, {row: row.erasure for row in self.rows()}
        sweep = destroys and not self.awaits_restore and self.sweep_plan()
        yield found
        found["erased"] = ids(before.keys() - self.rows())
        found.setdefault("held", ids(row for row in self.rows() if row.erasure and not before[row]))
        found["reinstated"] = ids(row for row in self.rows() if before[row] and not row.erasure)
        if sweep:
            found["expiring"] = ids(self.sweep_plan().erased - sweep.erased)

    @contextmanager
    def change(self, *, destroys=False, stops=False):
        with self.effect(destroys=destroys) as found:
            unended = [row for row in self.rows() if not self.ended(row)]
            with self.announcing_stops() if stops else nullcontext():
                yield found
            doubted = list(filter(self.ended, unended))
            for row in doubted:
                row.doubts.append((self.now, None))
            if not destroys:
                found["awaiting_review"] = ids(doubted)
            self.carry_out(self.revisit(destroy=destroys))

    @contextmanager
    def holding(self):
        ended = [row for row in self.rows() if self.ended(row) and not self.held(row)]
        yield
        self.set_aside(filter(self.held, ended))

    def statement(self, fields):
        stated = {name: value for name, value in fields.items() if value not in (None, ())}
        if "mentions" in stated:
            stated["mentions"] = tuple(map(self.subject, stated["mentions"]))
        if "ago" in stated:
            stated["occurred"] = self.now - stated.pop("ago") * DAY
        return stated

    def add(self, id, by, subject, scope, sources, stated):
        version = Version(by, stated, UNSTATED | stated, self.role(by))
        self.records[id] = row = Record(id, subject, scope, self.now, tuple(sources), [version])
        return row

    def backfill(self, row, run=None):
        start, term = self.rule(row).start, self.term(row)
        if start == "event:closed" and self.ended(row):
            row.doubts.append((self.now, None))
        dated = start == "last_record" and "occurred" in row.versions[0].stated and not term.review
        if dated and (run or term.ends <= self.now + 7 * DAY):
            row.doubts.append((inf, run) if run else (self.now + 7 * DAY, None))
        return row

    # Records

    def write(self, id, name, scope, by="owner", sources=(), about="nobody", run=None, **fields):
        """Its text names `about`, without listing them in `mentions`."""
        require(all(self.row(each, by) for each in sources))
        stated = self.statement({"text": f"Note {id} on {about}", **fields})
        return self.backfill(self.add(id, by, self.subject(name), scope, sources, stated), run)

    def finish_import(self, run):
        for row in self.rows():
            row.doubts = [each for each in row.doubts if each[1] != run]

    def write_again(self, id):
        """A late retry of a write that is erased or waits for that. It is refused."""
        row = self.erased.get(id) or self.row(id)
        require(row.erasure or id in self.erased)
        return row

    def correct(self, id, by="owner", **fields):
        row, stated = self.row(id, by), self.statement(fields)
        require(not row.erasure and stated)
        # A name that is copied stays a name, whoever it stood for.
        row.versions.append(Version(by, stated, row.shown.values | stated, self.role(by)))
        self.announce("rectification", [row])
        return stated

    def read(self, principal):
        rows = [row for row in self.rows() if self.sees(principal, row)]
        self.given += [(principal, row.id, row.subject, self.now) for row in rows]
        return {
            row.id: principal == "owner" and bool(row.erasure or self.orphaned("", row) or self.stopped(row))
            for row in rows
        }

    def quarantine(self, id, number, inside=True):
        row = self.row(id)
        version = require(row.versions[number - 1 : number])[0]
        require(version.stated and version.named != inside)
        self.named.add(id)
        with self.change() as found:
            version.named = inside
            row.mend("owner")
        return found

    # Access

    def grant(self, id, principal, name=None, scope=None, purpose=None, days=inf):
        subject = name and self.subject(name)
        self.grants.append(Grant(id, principal, self.now, subject, scope, purpose, self.now + days * DAY))

    def emergency(self, id, name):
        subject = self.subject(name)
        require(not any(row.erasure for row in self.rows() if row.subject == subject))
        self.grants.append(Grant(id, "doctor", self.now, subject, expires=self.now + 600, emergency=True))

    def revoke(self, id):
        require([each for each in self.grants if each.id == id and each.began])[0].revoked = True

    def switch_role(self, principal):
        if role := self.role(principal):
            role.ended = True
        else:
            self.roles.append(Role(principal, self.now))
        return role is None

    def identify(self, name, principal, by):
        self.logins.add((self.subject(name), principal, by == "owner"))

    def add_consumer(self, principal):
        require(principal not in self.consumers)
        self.consumers.append(principal)

    # People

    def link(self, name, other):
        require(name != other)
        with self.announcing_stops(), self.change(), self.holding():
            self.links.add(frozenset(map(self.subject, (name, other))))

    def unlink(self, name, other):
        require((link := frozenset(map(self.subject, (name, other)))) in self.links)
        with self.change(destroys=True, stops=True) as found:
            self.links.remove(link)
        return found

    def review(self, id, name, confirmed=True):
        """Under a new request for access, which stays open."""
        row, subject = self.row(id, "owner"), self.subject(name)
        person = self.person(subject)
        require(
            row.versions[0].values["text"].endswith(name) and row.subject not in person and not row.erasure
        )
        require(
            row.reviews.keys() == {subject} if row.reviews or not confirmed else not row.mentions & person
        )
        self.unserved.append((subject, self.now))
        self.named.add(id)
        with nullcontext() if confirmed else self.change():
            row.reviews[subject] = confirmed, len(row.versions)

    def terms(self, id, kind, name, scope=None, record=None, purpose=None):
        require(not record or self.row(record).subject == self.subject(name))
        self.named |= {record}
        return Order(id, kind, self.subject(name), self.now, scope, (record,) if record else (), purpose)

    def stop(self, id, kind, name, **terms):
        """After a restore, an equal request takes over a stop whose own request is lost."""
        stop, claimed = self.terms(id, kind, name, **terms), {each for each, _ in self.requests.values()}
        equal = (each for each in self.stops if each._replace(id=id, began=self.now) == stop)
        if orphan := next((each for each in equal if each.id not in claimed and "kept" not in each.id), None):
            self.requests[id] = orphan.id, self.now
            return
        self.requests[id] = id, self.now
        with self.announcing_stops():
            self.stops.append(stop)

    def lift(self, id):
        stop, _ = require(self.requests.get(id))
        ending = require([each for each in self.stops if each.id.removesuffix(" kept") == stop])
        with self.change(destroys=True, stops=True) as found:
            self.stops = [each for each in self.stops if each not in ending]
        return found

    # Holds, erasure and retention

    def hold(self, id, name, **terms):
        hold = self.terms(id, "hold", name, **terms)
        with self.holding():
            self.holds.append(hold)

    def release(self, id):
        (hold,) = require([each for each in self.holds if each.id == id])
        with self.change(destroys=True) as found:
            self.holds.remove(hold)
        return found

    def erase(self, name=None, scope=None, record=None):
        about = name and self.subject(name)
        erasure = Erasure("request", inf, about, scope, takes_names=bool(name and not scope))
        part = self.ask(erasure, [self.row(record)] if record else [])
        emptied = name and any(subject in self.person(about) for subject, _ in self.unserved)
        with self.effect() as found:
            found |= {"held": ids(part.held), "awaiting_review": ids(part.spared)}
            self.destroy(self.begin(part))
        return found, bool(part.held or part.names_wait), bool(emptied and (part.erased or part.held))

    def take_back(self, id):
        row = self.row(id)
        require(row.versions[0].by != "owner" and not row.erasure)
        self.destroy(self.begin(self.ask(Erasure("writer"), [row])))
        return row

    def mark(self, name, ago):
        with self.change() as found:
            self.closed_on[self.subject(name)] = inf if ago is None else self.now - ago * DAY
        return found

    def set_policy(self, **rules):
        policy = {scope: Rule(*rule) for scope, rule in rules.items()}
        require(policy != self.policy)
        with self.effect(destroys=True) as found:
            self.carry_out(plan := self.sweep_plan())
            self.policy = policy
            self.carry_out(self.revisit(destroy=False))
        found["for_review"] = ids(self.sweep_plan().unapproved - plan.unapproved)
        return found

    def approve(self, id):
        """That record, and all that would go with it."""
        row, listed = self.row(id), set()
        require(
            not row.erasure and (row.spared_by or (self.awaits_approval(row) and not self.preserved(row)))
        )
        more = {row}
        while more - listed:
            listed |= more
            spared = {each for each in listed if each.spared_by}
            asked = {each for each in self.with_derived(spared) if not each.erasure}
            waiting = set(filter(self.awaits_approval, listed - spared))
            more = asked | {
                each for each in self.reached(Erasure("retention"), waiting)[0] if not each.erasure
            }
        for each in waiting:
            each.approval = len(each.versions), self.term(each).due
        if asked:
            self.hold_back(Erasure("request"), asked)
        return ids(listed), len(waiting) + len(asked)

    def look(self):
        """Preview a sweep, and keep the digest for the next."""
        self.looked = ids(self.sweep_plan().erased)

    def sweep(self):
        plan = self.sweep_plan()
        stale, self.looked = self.looked not in (None, ids(plan.erased)), None
        with self.effect() as found:
            found["awaiting_review"] = ids(plan.unapproved)
            self.carry_out(plan)
        return found, stale

    def wait(self, days):
        # Tombstones and unused names, which the model does not have, last for a year.
        require(self.now + days * DAY < 360 * DAY)
        self.now += days * DAY

    # Backups

    def back_up(self, id):
        self.backups[id] = self.now

    def restore(self, id):
        """Data is lost, and decisions stay. The backups of the lost history are not used again."""
        at = require(self.backups.get(id))
        self.backups = {id: time for id, time in self.backups.items() if time <= at}
        self.lost |= {id: row for id, row in self.records.items() if row.written > at}
        self.lost = {id: row for id, row in self.lost.items() if self.lives(row.subject)}
        self.records = {id: row for id, row in self.records.items() if row.written < at}
        self.grants = [each for each in self.grants if each.began < at]
        self.roles = [each for each in self.roles if each.began < at]
        self.given, self.unserved = ([e for e in each if e[-1] < at] for each in (self.given, self.unserved))
        self.requests = {id: each for id, each in self.requests.items() if each[-1] < at}
        self.awaits_restore = True
        self.carry_out(self.revisit(destroy=True))

    def bring_back(self, id):
        """Import a lost record's first version, with its date, its mentions and its stored sources."""
        lost = require(self.lost.get(id))
        require(self.lives(lost.subject))
        del self.lost[id]
        sources = [each for each in lost.sources if each in self.seen_by("owner")]
        stated = {"text": lost.versions[0].values["text"], "occurred": self.dates(lost)[0]}
        if mentions := tuple(sorted(filter(self.lives, lost.mentions))):
            stated["mentions"] = mentions
        row = self.add(
            id if id in self.named else f"{id}+", "owner", lost.subject, lost.scope, sources, stated
        )
        if row.id == id:
            row.spared_by, row.versions[0].named = lost.spared_by, lost.versions[0].named
        erasure, parted = lost.erasure, len(sources) < len(lost.sources)
        if parted and erasure and erasure.about and row.subject not in self.person(erasure.about):
            self.waiting.append(erasure := Erasure("request", self.now))
        self.withdraw([row] if erasure else [], erasure)
        return self.backfill(row)

    def confirm_restore(self):
        require(self.awaits_restore)
        self.awaits_restore = False
