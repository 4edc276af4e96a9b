"""Judges one claim against passages of evidence. It reads no store, and knows no threshold.

A few passages are chosen, the claim's particulars are looked for in them by the letter, and the reader says
whether they bear it out. A claim that only an outdated record bears out is outdated, be that a record which
the store knows to be replaced, or one that a later piece of the evidence changes.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from attestmem.ledger.events.reads import ClaimVerdict
from attestmem.models.heads import ENTAILMENTS, Entailment
from attestmem.models.inference import Judge, Models
from attestmem.models.wording import word_answer
from attestmem.projections.index.terms import terms
from attestmem.recall.answers.arithmetic import worked_out
from attestmem.recall.answers.claims import Statement
from attestmem.recall.answers.particulars import Particular, has_other_drug, particulars
from attestmem.recall.answers.sources import Source
from attestmem.recall.calibration.parameters import REFUSED_SHARE, Combiner
from attestmem.recall.gate.changes import Compared, changes
from attestmem.recall.gate.checks import are_different_things

_LIKELY = 0.5
_JUDGES: tuple[Judge, ...] = ("reranker", "reader")
# A value of so few characters turns up by chance in a long file.
_COMMON = 3
# How much nearer a passage counts if the claim opens with a word that points at it.
_MEANT = 0.3
# Passages are chosen among the nearest few, and the reader was trained on about this much text.
_NEAREST, _MOST_CHOSEN, _WIDE, _MOST_CHARACTERS = 12, 4, 3, 900
# A further passage must be as near as the first, or else near enough and add this share of the claim's words.
_ADDS, _AS_NEAR, _NEAR_ENOUGH = 0.08, 0.8, 0.45
# How many later passages are set beside a supporting one: those that follow it, and those most like it.
_NEXT, _AKIN, _MOST_READ = 2, 10, 3
# At these log-odds a change casts doubt on a claim, and at those it outdates it.
_MAY_CHANGE, _CHANGED = -3.0, 0.5


@dataclass(frozen=True, slots=True)
class Judgement:
    """`otherwise` is the verdict if `confidence` falls short of the threshold."""

    confidence: float = 0.0
    otherwise: ClaimVerdict = "unsupported"
    sources: Sequence[Source] = ()
    signals: dict[str, float] = field(default_factory=dict)
    refused: bool = False

    def as_outdated(self, *newer: Source) -> "Judgement":
        confidence = REFUSED_SHARE * self.confidence * _LIKELY
        return replace(
            self, confidence=confidence, otherwise="outdated", sources=[*self.sources, *newer], refused=True
        )


def judge(
    claims: Sequence[Statement], sources: Sequence[Source], models: Models, combiner: Combiner
) -> list[Judgement]:
    found: list[Judgement] = []
    for claim in claims:
        # "That" or "it" most likely means what the claim before rested on.
        meant = found[-1].sources[:1] if found and claim.text.is_a(0, "points") else ()
        checkable = sources and not claim.bare
        found.append(
            _Judging(claim, sources, meant, models, combiner).judgement() if checkable else Judgement()
        )
    return found


class _Judging:
    def __init__(
        self,
        claim: Statement,
        sources: Sequence[Source],
        meant: Sequence[Source],
        models: Models,
        combiner: Combiner,
    ) -> None:
        self._claim, self._sources, self._models, self._combiner = claim, sources, models, combiner
        self._text, self._particulars = claim.text, particulars(claim.text)
        self._several_subjects = len({each.subject for each in sources}) > 1
        said = {
            term: token.word
            for token in self._text.content
            for term in terms(token.word, self._text.language)
        }
        self._rarity = dict(zip(said, models.rarity(list(said.values())), strict=True))
        held = Counter(term for each in sources for term in each.terms & said.keys())
        weights = {term: math.log(1 + len(sources) / held[term]) for term in held}
        whole = sum(weights.values()) + math.log(2) * (len(said) - len(held))
        self._weights = {term: weight / whole for term, weight in weights.items()}
        vector = models.embed([self._text.written])[0]
        self._cosines = {each: round(float(each.vector @ vector), 4) for each in sources}
        self._nearness = {
            each: self._cosines[each] + self._share(each.terms) + _MEANT * (each in meant) for each in sources
        }
        self._top, self._closest = max(self._nearness.values()), max(self._cosines.values())
        self._read: dict[tuple[Source, ...], Judgement] = {}
        self._entailed: dict[str, dict[Entailment, float]] = {}

    def judgement(self) -> Judgement:
        of_the_past = self._text.has("past") or any(each.kind == "date" for each in self._particulars)
        current = [e for e in self._sources if e.state == "current" or (e.state == "past" and of_the_past)]
        newer = [each for each in self._sources if each.state == "newer"]
        now = self._against(current)
        if now.confidence < _LIKELY and len(current) + len(newer) < len(self._sources):
            then = self._against([each for each in self._sources if each.state != "newer"])
            if then.confidence < _LIKELY and (former := [e for e in then.sources if e not in current]):
                # Beside what replaced it, the reader does not believe an old record.
                then = self._reading(former, former)
            if then.confidence >= _LIKELY and (old := [each for each in then.sources if each not in current]):
                if self._tells_of_change(old, [each for each in then.sources if each in current]):
                    return then
                # A correction may have left alone what the claim says.
                still = self._against([*current, *newer])
                return still if still.confidence >= _LIKELY else then.as_outdated()
        rested_on = self._rested_on(now.sources) if now.confidence > REFUSED_SHARE else []
        likely = sorted((e for own in rested_on for e in self._changes(own, current)), key=lambda e: -e[1])
        for later, log_odds in likely:
            older = [each for each in current if each.order < later.order]
            before = self._against(older) if later in now.sources else now
            if before.confidence >= min(_LIKELY, now.confidence):
                since = self._against([each for each in current if each.order >= later.order])
                if since.confidence >= _LIKELY:
                    return since if log_odds >= _CHANGED else now
                return before.as_outdated(later) if log_odds >= _CHANGED else self._doubted(now, log_odds)
        return now

    def _rested_on(self, chosen: Sequence[Source]) -> list[Source]:
        """The passage that is most like the claim, and the one that has most of its words."""
        return list(dict.fromkeys((chosen[0], max(chosen, key=lambda each: self._share(each.terms)))))

    def _doubted(self, judged: Judgement, log_odds: float) -> Judgement:
        """With less confidence, by how likely a later passage is to change what it rests on."""
        signals = judged.signals | {"changed": log_odds - _MAY_CHANGE}
        return replace(judged, confidence=self._combiner.probability(signals), signals=signals)

    def _tells_of_change(self, old: Sequence[Source], current: Sequence[Source]) -> bool:
        """Whether the claim has both a former value and the present one, as "up from 5 to 10 mg" does."""

        def only_in(these: Sequence[Source], those: Sequence[Source]) -> set[tuple[str, str | None]]:
            return {
                (each.kind, each.amount.unit if each.amount else None)
                for each in self._particulars
                if any(map(each.within, these)) and not any(map(each.within, those))
            }

        return bool(only_in(old, current) & only_in(current, old))

    def _share(self, held: frozenset[str] | set[str]) -> float:
        return math.fsum(weight for term, weight in self._weights.items() if term in held)

    def _choose(self, sources: Sequence[Source]) -> list[Source]:
        """The passage that is most like the claim, and then those that add most of what it lacks."""
        nearest = sorted(sources, key=lambda each: (self._nearness[each], each.order), reverse=True)[
            :_NEAREST
        ]
        chosen, rest = nearest[:1], nearest[1:]
        top = max(map(self._nearness.__getitem__, chosen), default=0.0)
        while rest and len(chosen) < _MOST_CHOSEN:
            held = frozenset[str]().union(*(each.terms for each in chosen))
            lacking, room = self._lacking(chosen), _MOST_CHARACTERS - sum(len(each.text) for each in chosen)
            gains = {
                each: self._share(each.terms - held) * (self._nearness[each] >= _NEAR_ENOUGH * top)
                + sum(self._bears(each, one) for one in lacking)
                for each in rest
                if len(each.text) <= room and each not in chosen
            }
            floor = _AS_NEAR * top
            useful = [each for each, gain in gains.items() if gain >= _ADDS or self._nearness[each] >= floor]
            if not useful:
                break
            chosen.append(max(useful, key=lambda each: gains[each] + self._nearness[each] / 2))
        return chosen

    def _widened(self, chosen: Sequence[Source], sources: Sequence[Source]) -> list[Source]:
        """With the newest word on each name, the turn that follows, and whatever else is nearest."""
        ordered = sorted(sources, key=lambda each: each.order, reverse=True)
        named = (
            next(filter(each.within, ordered), None) for each in self._particulars if each.kind == "name"
        )
        following = (each for each in ordered if each.previous == chosen[0].text)
        nearest = sorted(ordered, key=lambda each: -self._nearness[each])[:_WIDE]
        wide = list(chosen)
        for each in filter(None, (*named, *following, *nearest)):
            if each not in wide and sum(len(one.text) for one in (*wide, each)) <= _MOST_CHARACTERS:
                wide.append(each)
        return wide

    def _bears(self, source: Source, particular: Particular) -> bool:
        """Whether the passage has it, and is about the claim. A long file has most small numbers."""
        if not particular.within(source):
            near = self._nearness[source] >= _AS_NEAR * self._top
            return particular.besides(source) and (near or particular.kind != "date")
        small = particular.end - particular.start <= _COMMON
        near = self._cosines[source] >= (_AS_NEAR if small else _NEAR_ENOUGH) * self._closest
        return near or self._about(source, particular) >= _ADDS

    def _about(self, source: Source, particular: Particular) -> float:
        """The share of the claim's other words that the passage has."""
        own = terms(self._text.written[particular.start : particular.end], self._text.language)
        return self._share(source.terms.difference(own))

    def _is_displaced(self, particular: Particular, chosen: Sequence[Source]) -> bool:
        """Whether a passage that is no older, and fits the claim better, has another amount in its place."""
        if (amount := particular.amount) is None or not (holders := list(filter(particular.within, chosen))):
            return False
        claimed = {each.amount.value for each in self._particulars if each.amount}
        in_its_unit = any(
            e.value == amount.value and e.unit == amount.unit for h in holders for e in h.amounts
        )
        fit = max(self._about(each, particular) for each in holders)
        margin = 0 if amount.unit and not in_its_unit else 2 * _ADDS
        for rival in (each for each in chosen if all(each.order >= holder.order for holder in holders)):
            values = {each.value for each in rival.amounts if each.is_like(amount)}
            # Writers often leave a unit out.
            bare = any(each.value == amount.value and not each.unit for each in rival.amounts)
            if (
                values
                and values.isdisjoint(claimed)
                and not bare
                and self._about(rival, particular) >= fit + margin
            ):
                return True
        return False

    def _lacking(self, sources: Sequence[Source]) -> list[Particular]:
        return [
            each for each in self._particulars if not any(self._bears(source, each) for source in sources)
        ]

    def _against(self, sources: Sequence[Source]) -> Judgement:
        if (key := tuple(sources)) not in self._read:
            chosen = self._choose(sources)
            self._read[key] = self._reading(chosen, sources) if chosen else Judgement()
        return self._read[key]

    def _reading(self, chosen: list[Source], sources: Sequence[Source]) -> Judgement:
        results, lacking = [], []
        for each in self._lacking(chosen):
            if worked := each.amount and worked_out(each.amount, self._claim, sources, chosen[0]):
                results.append(worked.result)
                chosen = list(dict.fromkeys((*chosen, *worked.sources)))
            else:
                lacking.append(each)
        lacking += [each for each in self._particulars if self._is_displaced(each, chosen)]
        refused = bool(lacking) or has_other_drug(self._text, chosen, self._models)
        # The reader is easily led by what else it is shown, so it reads with less and with more.
        wide = self._widened(chosen, sources)
        texts = list(dict.fromkeys("\n".join([*self._worded(each), *results]) for each in (chosen, wide)))
        fresh = [each for each in texts if each not in self._entailed]
        self._entailed.update(
            zip(fresh, self._models.entail([(e, self._text.written) for e in fresh]), strict=True)
        )
        readings = [self._entailed[each] for each in texts]
        odds = {verdict: fmean(each[verdict] for each in readings) for verdict in ENTAILMENTS}
        if readings[0]["supported"] < min(0, readings[-1]["supported"]):
            chosen = wide
        told = set(terms(texts[-1], chosen[0].said.language))
        unsaid = math.fsum(rarity for term, rarity in self._rarity.items() if term not in told)
        signals = {
            "supported": odds["supported"],
            "changed": 0.0,
            "unsaid": unsaid * (chosen[0].said.language == self._text.language),
        }
        # Where the reader would agree but for a number or a name, the record has another one.
        contradicted = odds["contradicted"] > odds["silent"] or (refused and odds["supported"] > 0)
        confidence = self._combiner.probability(signals, refused=refused)
        return Judgement(
            confidence, "contradicted" if contradicted else "unsupported", chosen, signals, refused
        )

    def _worded(self, chosen: Sequence[Source]) -> list[str]:
        """Oldest first. A passage is shown with its day or its subject only if the claim needs that."""
        besides = [each for each in self._particulars if not any(map(each.within, chosen))]
        texts = {each.text for each in chosen}
        return [
            source.worded(
                bare=source.previous in texts,
                named=self._several_subjects or any(e.kind != "date" and e.besides(source) for e in besides),
                dated=any(each.kind == "date" for each in besides),
            )
            for source in sorted(chosen, key=lambda each: each.order)
        ]

    def _changes(self, own: Source, current: Sequence[Source]) -> list[tuple[Source, float]]:
        """The later passages that may change what the claim takes from this one, the likeliest first."""
        later = [
            each
            for each in sorted(current, key=lambda each: each.order)
            if each.order > own.order
            and each.subject == own.subject
            and each.record != own.record
            and not (each.key and own.key)
            and not are_different_things(each.text, own.text)
        ]
        cosines = {each: round(float(each.vector @ own.vector), 4) for each in later}
        akin = sorted(later, key=lambda each: -self._nearness[each] - cosines[each])
        others = list(dict.fromkeys((*later[:_NEXT], *akin[:_AKIN])))
        pairs = [
            Compared(
                (
                    word_answer(
                        self._text.written, own.worded(bare=True), "just before" if next_to else "earlier"
                    ),
                    each.worded(bare=each.previous == own.text),
                ),
                cosines[each],
                next_to,
                self._nearness[each] / (2 * self._top) if self._top > 0 else 0.0,
            )
            for each in others
            for next_to in [each in later[:_NEXT]]
        ]
        judges = [role for role in _JUDGES if self._models.is_trained(role)]
        found = changes(pairs, self._models, judges, _MOST_READ) if judges else []
        likeliest = sorted(found, key=lambda each: -each.log_odds)
        return [(others[each.place], each.log_odds) for each in likeliest if each.log_odds > _MAY_CHANGE]
