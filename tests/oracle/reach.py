"""What an erasure, a revisit and a sweep reach, as `retention/erasure/reach.py` states it."""

from dataclasses import dataclass, field, replace
from math import inf

from oracle.notices import Telling


@dataclass(eq=False)
class Erasure:
    ground: str
    asked: float = inf
    about: tuple | None = None
    scope: str | None = None
    takes_names: bool = False


@dataclass
class Part:
    """What one erasure does."""

    erasure: Erasure
    erased: set
    held: set
    spared: set
    names: set
    names_wait: bool
    runs: bool = True


@dataclass
class Plan:
    parts: list = field(default_factory=list)
    let_go: set = field(default_factory=set)
    expiry: Part | None = None
    unapproved: set = field(default_factory=set)

    @property
    def erased(self):
        return {row for part in filter(None, (*self.parts, self.expiry)) for row in part.erased}


class Erasing(Telling):
    def __init__(self):
        super().__init__()
        self.waiting, self.lost, self.awaits_restore = [], {}, False
        self.named, self.logins = set(), set()

    def minimum_unknown(self, row):
        return self.awaits_restore and self.rule(row).start == "last_record" and self.rule(row).least

    def must_wait(self, row, ground):
        if ground == "writer" and (self.outlasts_sources(row) or self.minimum_unknown(row)):
            return True
        return self.preserved(row) if ground == "retention" else self.held(row)

    def reached(self, erasure, named):
        """The records that it reaches, and those that it spares."""
        if erasure.ground == "writer":
            return set(named), set()
        if erasure.ground == "retention":
            return self.with_derived(named, lambda row: not self.outlasts_sources(row)), set()
        person = self.person(erasure.about) if erasure.about else set()
        asked_for = [
            row
            for row in self.rows()
            if erasure.scope in (None, row.scope) and (row.written < erasure.asked or row.erasure is erasure)
        ]
        certain = self.with_derived([*named, *(row for row in asked_for if row.subject in person)])
        found, spared = set(), set()
        for row in self.rows():
            if (row in asked_for and row.mentions & person) or found.intersection(self.sources(row)):
                inside = self.now < self.term(row).least or (not row.erasure and self.minimum_unknown(row))
                (spared if inside and row not in certain and row.subject not in person else found).add(row)
        return certain | found, spared

    def ask(self, erasure, named=(), gone=frozenset(), names_gone=frozenset()):
        rows, spared = self.reached(erasure, named)
        rows, spared = rows - gone, {row for row in spared - gone if row.erasure in (None, erasure)}
        names = (
            set(filter(self.lives, self.person(erasure.about))) - names_gone if erasure.takes_names else set()
        )
        holds = [hold for hold in self.holds if self.person(hold.subject) & names]
        if any(hold.on_all for hold in holds):
            return Part(erasure, set(), rows, spared, names, names_wait=True)
        held = {row for row in rows if self.must_wait(row, erasure.ground)}
        return Part(erasure, rows - held, held, spared, names, names_wait=bool(held and holds))

    def named_again(self, erasure, row):
        if "request" in row.source_erased_on:
            return True
        if erasure.ground == "retention":
            return self.ended(row) or bool(row.source_erased_on and not self.outlasts_sources(row))
        return erasure.about is None

    def revisit(self, *, destroy):
        plan, names_gone = Plan(), set()
        for erasure in self.waiting:
            named = [row for row in self.rows() if row.erasure is erasure and self.named_again(erasure, row)]
            part = self.ask(erasure, named, plan.erased, names_gone)
            withdrawn = {row for row in part.erased if row.erasure}
            awaited = self.awaits_restore and any(row.erasure is erasure for row in self.lost.values())
            if self.awaits_restore and erasure.ground == "retention":
                orphans = {row for row in withdrawn if row.source_erased_on}
                part = replace(part, erased=set(), held=part.held | orphans, runs=False)
            elif not destroy:
                part = replace(part, erased=set(), held=part.held | withdrawn, runs=False)
            elif part.names_wait or (part.held and not part.names) or awaited:
                part = replace(
                    part, erased=self.with_derived(withdrawn, part.erased.__contains__), runs=False
                )
            elif self.reached(replace(erasure, asked=inf), named)[0] - plan.erased - part.erased - part.held:
                part.names = set()
            names_gone |= part.names if part.runs else set()
            plan.parts.append(part)
        kept = plan.erased.union(*(part.held for part in plan.parts))
        plan.let_go = {row for row in self.rows() if row.erasure and row not in kept}
        return plan

    def sweep_plan(self):
        plan = self.revisit(destroy=True)
        taken = plan.erased.union(*(part.held for part in plan.parts))
        free = [row for row in self.rows() if row not in taken]
        expiry = self.ask(Erasure("retention"), filter(self.expired, free), plan.erased)
        expiry.held -= taken
        plan.unapproved = {
            r for r in free if self.awaits_approval(r) and not self.preserved(r)
        } - expiry.erased
        plan.expiry = None if self.awaits_restore else expiry
        return plan

    # Carrying it out

    def withdraw(self, rows, erasure):
        for row in rows:
            row.erasure, row.withdrawn = erasure, min(row.withdrawn, self.now)
            self.named.add(row.id)

    def hold_back(self, erasure, rows):
        """A record waits under one erasure: the one that is less easily undone."""

        def firmness(each):
            if each.ground == "request":
                return 1 if each.about else 2
            return 1 if each.ground == "writer" else 0

        moving = [r for r in rows if not r.erasure or firmness(erasure) > firmness(r.erasure)]
        equal = (
            each
            for each in self.waiting
            if erasure.about and vars(each) | {"asked": inf} == vars(erasure)
            if all(row.written < each.asked or row.erasure is each for row in rows)
        )
        if not (joined := next(equal, None)) and (moving or erasure.about):
            erasure.asked = self.now
            self.waiting.append(erasure)
        self.withdraw(moving, joined or erasure)
        return joined or erasure

    def begin(self, part):
        waits = None
        if part.held or part.names_wait:
            waits = self.hold_back(replace(part.erasure, takes_names=part.names_wait), part.held)
        names = set() if part.names_wait else part.names
        for row in part.spared:
            row.spared_by.add(waits if part.names_wait or not (part.erased or names) else None)
        return part.erasure.ground, part.erased, names

    def carry_out(self, plan):
        for row in plan.let_go:
            row.erasure, row.withdrawn = None, inf
        self.set_aside(row for row in plan.let_go if self.ended(row) and self.preserved(row))
        holder, going = {}, []
        for part in plan.parts:
            for row in part.held - plan.erased:
                if row not in holder or row.erasure is part.erasure:
                    holder[row] = part.erasure
        for part in plan.parts:
            erasure, own = part.erasure, [row for row in holder if holder[row] is part.erasure]
            if part.runs:
                self.waiting.remove(erasure)
                self.lost = {id: row for id, row in self.lost.items() if row.erasure is not erasure}
                for row in (*self.rows(), *self.lost.values()):
                    row.spared_by = row.spared_by - {erasure} | ({None} if row in part.spared else set())
                erasure = replace(erasure, takes_names=False)
                self.waiting += [erasure] if own else []
            self.withdraw(own, erasure)
            going.append((erasure.ground, part.erased, part.names if part.runs else set()))
        self.destroy(*going, *([self.begin(plan.expiry)] if plan.expiry else []))

    def set_aside(self, rows):
        if ended := [row for row in rows if not row.erasure]:
            self.hold_back(Erasure("retention"), ended)

    def destroy(self, *erasures):
        for ground, rows, names in erasures:
            self.announce("expiry" if ground == "retention" else "erasure", rows, names)
            for row in filter(lambda row: row.shown, rows):
                date = max(self.dates(row)[1], row.written if ground == "writer" else -inf)
                self.erased_dates.append(((row.subject, row.scope), date))
            for row in self.rows():
                if ground != "writer" and row.erasure and rows.intersection(self.sources(row)):
                    row.source_erased_on.add(ground)
        for _, rows, names in erasures:
            self.records = {id: row for id, row in self.records.items() if row not in rows}
            self.take_names(names)

    def take_names(self, subjects):
        for principal in {who for subject, who, _ in self.logins if subject in subjects}:
            declared = any((subject, principal, True) in self.logins for subject in subjects)
            only_theirs = all(each.subject in subjects for each in self.grants if each.principal == principal)
            if declared or (only_theirs and all(each.principal != principal for each in self.roles)):
                self.grants = [each for each in self.grants if each.principal != principal]
                self.roles = [each for each in self.roles if each.principal != principal]
        for grant in self.grants:
            grant.revoked |= grant.subject in subjects
        # An objection goes on under each of the names, from the first time that this one is erased.
        kept = {}
        for name, number in subjects:
            for stop in sorted(
                self.stops_on((name, number)), key=lambda stop: stop.subject != (name, number)
            ):
                if stop.kind == "objection" and (stop.purpose or not stop.records):
                    again = stop.subject == (name, number) and stop.id.endswith("kept")
                    id, began = stop.id.removesuffix(" kept") + " kept", stop.began if again else self.now
                    kept.setdefault(
                        (id, name), stop._replace(id=id, records=(), subject=(name, number + 1), began=began)
                    )
        self.stops = [stop for stop in self.stops if stop.subject not in subjects] + list(kept.values())
        self.times_erased.update(name for name, _ in subjects)
        self.erased_dates = [each for each in self.erased_dates if each[0][0] not in subjects]
