"""What holds now, of the records that answer and those that change them. It reads nothing.

A model's word never erases or rewrites a record. It only decides what this recall gives, and a record that
is not trusted enough to be evidence changes none that is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from attestmem.recall.gate.changes import CHANGES
from attestmem.recall.gate.relate import is_assistant
from attestmem.recall.rules import FactRules
from attestmem.recall.weighing import Weighed, WeighedLink, WeighedPart


@dataclass
class Holding:
    """`evidence` is in order. `sides` are of a dispute that nothing settles, and `gone` no longer hold."""

    evidence: list[Weighed]
    sides: list[Weighed] = field(default_factory=list)
    gone: list[Weighed] = field(default_factory=list)
    completed: bool = False

    def own(self, other: Weighed) -> Weighed | None:
        """The same record as it stands in the evidence."""
        return next((each for each in self.evidence if each.row.id == other.row.id), None)

    def put(self, first: Weighed, second: Weighed) -> None:
        """Puts both where the better placed of them stands, in this order."""
        ids = (first.row.id, second.row.id)
        place = next(at for at, each in enumerate(self.evidence) if each.row.id in ids)
        self.evidence = [each for each in self.evidence if each.row.id not in ids]
        self.evidence[place:place] = [first, second]

    def drop(self, dropped: Weighed) -> None:
        self.evidence = [each for each in self.evidence if each.row.id != dropped.row.id]
        self.gone.append(dropped)

    def outdate(self, winner: Weighed, loser: Weighed) -> None:
        older = (loser.row.id, *loser.evidence.replaces) if loser.age < winner.age else ()
        self.put(_with(winner, replaces=tuple(dict.fromkeys((*winner.evidence.replaces, *older)))), loser)
        self.drop(loser)


def what_holds(answers: Sequence[Weighed], part: WeighedPart, rules: FactRules, min_trust: float) -> Holding:
    holding = Holding(list(answers))
    for link in part.links:
        later, earlier = holding.own(link.later), holding.own(link.earlier)
        gone = {each.row.id for each in holding.gone}
        trusted = all(
            each.evidence.trust >= min_trust and not each.stale for each in (link.later, link.earlier)
        )
        if not trusted or not (later or earlier) or link.earlier.row.id in gone:
            continue
        if link.later.row.id == link.earlier.row.id:
            # A mail's own words against the history that it quotes.
            if earlier and link.kind in CHANGES and not part.wants_past:
                holding.evidence[holding.evidence.index(earlier)] = link.later
        elif link.later.row.id not in gone:
            _apply(
                holding,
                replace(link, later=later or link.later, earlier=earlier or link.earlier),
                part,
                rules,
            )
        elif earlier and link.sure and link.kind == "replaces" and not part.wants_past:
            holding.drop(earlier)
    return holding


def _apply(holding: Holding, link: WeighedLink, part: WeighedPart, rules: FactRules) -> None:
    later, earlier = link.later, link.earlier
    answers = holding.own(earlier) is not None
    preferred = _by_precedence(later, earlier, rules)
    if not (link.sure or answers):
        # A doubt is no reason to give an older record that does not answer.
        return
    if link.kind == "completes":
        if answers:
            holding.put(earlier, _with(later, answer=None, span=None))
            holding.completed = True
    elif link.kind == "adds":
        if answers and holding.own(later) and earlier.evidence.confidence > later.evidence.confidence:
            holding.put(earlier, later)
    elif link.kind == "repeats":
        if answers and holding.own(later):
            # The second is kept, but last, so that it crowds nothing out.
            second = max(later, earlier, key=holding.evidence.index)
            holding.evidence.remove(second)
            holding.evidence.append(replace(second, repeats=True))
    elif link.kind == "disputes" or preferred is earlier:
        spoken = [each for each in (later, earlier) if not is_assistant(each.evidence.record.speaker)]
        if winner := preferred or (spoken[0] if len(spoken) == 1 else None):
            loser = earlier if winner is later else later
            (holding.outdate if link.sure else holding.put)(winner, loser)
        elif link.sure and _source(later) != _source(earlier):
            holding.put(later, earlier)
            holding.sides = holding.sides or [later, earlier]
        else:
            holding.put(later, earlier)
    elif link.kind == "retracts" and link.sure:
        for each in (earlier, later) if answers else ():
            holding.drop(each)
    elif link.kind == "amends" and link.sure:
        holding.put(later, _with(earlier, answer=None, span=None))
    elif part.wants_past or (part.at and later.age[0].date() > part.at.date()):
        if holding.own(later):
            holding.put(earlier, later)
    elif link.sure:
        holding.outdate(later, earlier)
    else:
        # A doubtful update has no claim to come first where the request is about what happened.
        holding.put(*((later, earlier) if part.wants_newest else (earlier, later)))


def _source(each: Weighed) -> tuple[str, str | None]:
    record = each.evidence.record
    return record.source or record.written_by, record.speaker


def _by_precedence(later: Weighed, earlier: Weighed, rules: FactRules) -> Weighed | None:
    """The one whose source a rule puts first."""
    ranking = next(filter(None, (rules.precedence(each.evidence.record) for each in (later, earlier))), ())
    if _source(later)[0] == _source(earlier)[0]:
        return None
    return next((each for source in ranking for each in (later, earlier) if _source(each)[0] == source), None)


def _with(each: Weighed, **changed: object) -> Weighed:
    return replace(each, evidence=each.evidence.model_copy(update=changed))
