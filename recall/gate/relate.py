"""Follows each answer through the other visible records, and has the judge say what those do to it.

It only finds relations. Which of them count, and what then holds, is settled in `holding`. Nothing is
stored, so a record that the caller cannot see, or that was erased, has no say.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from attestmem.models.heads import Relation
from attestmem.models.inference import Judge, Scoring
from attestmem.models.wording import Distance, word_answer, word_request
from attestmem.recall.corpus import Passage, VisibleCorpus
from attestmem.recall.gate import checks, sections
from attestmem.recall.gate.changes import CHANGES, Compared, Shares, changes
from attestmem.recall.gate.gate import Effort, Judged, JudgedPart, word
from attestmem.recall.gate.retrieval import MOST_MODEL_CHARACTERS, Candidate, akin, candidates

# The speakers that chat APIs give a model's turns.
_ASSISTANTS = ("assistant", "ai", "model", "bot")
# Records with less of a cosine are not set side by side, unless one follows the other.
_TOO_UNLIKE, _SAME_MAIL = 0.15, 0.55
# At these log-odds a change puts the newer record first, and at those it also takes the older away.
_POSSIBLE, _SURE = -2.3, 0.4
# How many the reader sees of what may change an answer, and of what may complete it.
_MOST_NEWER, _MOST_COMPLETING = 3, 2
_LIKELY = 0.6
# The answerability that is assumed of a record which the search did not bring.
_UNSOUGHT = 0.05
# Below these log-odds of a change, the newer of two answers has no claim to come first.
_UNCHANGED = -3.5
# The judge easily takes a contradiction for an update, and an assistant's is far more often a mistake.
_ASSISTANT_ERRS = 4.0
_MOST_FOLLOWED = 3
# How many others are set beside an answer: the next records, those most like it, and other candidates.
_NEXT, _AKIN, _RIVALS = 2, 3, 3
_RIVAL = 0.1
# Two records whose scores are this close answer about equally well.
STILL_AN_ANSWER = 0.2


@dataclass(frozen=True, slots=True)
class Link:
    """What `later` does to `earlier`. One that `completes` an answer is `later`, whatever its age."""

    kind: Relation
    later: Judged
    earlier: Judged
    sure: bool


@dataclass(frozen=True, slots=True)
class RelatedPart:
    part: JudgedPart
    links: list[Link]


@dataclass(frozen=True, slots=True)
class _Pair:
    later: Passage
    earlier: Passage
    distance: Distance
    cosine: float = 0.0


def is_assistant(speaker: str | None) -> bool:
    return (speaker or "").casefold() in _ASSISTANTS


def relate(
    part: JudgedPart, corpus: VisibleCorpus, models: Scoring, effort: Effort, threshold: float, limit: int
) -> RelatedPart:
    """The links of the answer that would come first, until one stands; of a list, those of each member."""
    answers = [each for each in part.candidates if each.answerability >= threshold]
    judges = [role for role in effort.judges if answers and models.is_trained(role)]
    if not judges or not part.readable or part.query.is_by_time_alone:
        return RelatedPart(part, [])
    following, every = _Following(part, corpus, models, judges), "every" in part.needs
    links: list[Link] = []
    waiting, followed = answers[:limit] if every else answers[:1], set[Passage]()
    while waiting and len(followed) < _MOST_FOLLOWED + every * limit:
        followed.add((answer := waiting.pop(0)).passage)
        links += (found := following.changes_to(answer, briefly=every or len(effort.judges) == 1))
        waiting += [link.later for link in found if link.sure and link.kind in ("replaces", "amends")]
        if not every and not waiting:
            gone = {link.earlier.passage for link in links if link.kind in ("replaces", "retracts")}
            standing = [each for each in answers if each.passage not in gone]
            equals = [
                each for each in standing if each.answerability >= standing[0].answerability - STILL_AN_ANSWER
            ]
            waiting += sorted(equals, key=lambda each: each.passage.age)[-1:]
        waiting = [each for each in waiting if each.passage not in followed]
    if "another" in part.needs:
        links += following.completion(answers[0])
    return RelatedPart(part, links)


class _Following:
    def __init__(
        self, part: JudgedPart, corpus: VisibleCorpus, models: Scoring, judges: Sequence[Judge]
    ) -> None:
        self._part, self._corpus, self._models, self._judges = part, corpus, models, judges
        asked = part.query.part
        self._question = word_request(asked.question.written[-MOST_MODEL_CHARACTERS:], asked.context)
        self._judged = {each.passage: each for each in part.candidates}
        self._candidates: dict[Passage, Candidate] = {}
        self._asked: set[tuple[Passage, Passage]] = set()

    def changes_to(self, answer: Judged, *, briefly: bool) -> list[Link]:
        own = answer.passage
        near = self._corpus.beside(own, _NEXT - briefly, later=True)
        alike = self._corpus.newest_first([*(scores := self._akin(own)), own.id])
        newer = set(alike if own.is_quoted else alike[: alike.index(own.id)]) - {own.id, *near}
        # A mail stands for itself by the piece that answers best.
        best = {each.passage.id: each.answerability for each in reversed(self._part.candidates)}
        rivals = [
            each.passage
            for each in self._part.candidates
            if each.answerability >= _RIVAL
            and each.passage != own
            and (best[each.passage.id] == each.answerability or each.passage.id == own.id)
        ]
        found = self._load(
            [own.id, *near, *[each for each in scores if each in newer][: _AKIN - 2 * briefly]]
        )
        self._load([each.id for each in rivals[:_RIVALS]])
        others = [each for each in found if each.age > own.age or (each.id == own.id and own.is_quoted)]
        others += rivals[: _RIVALS - 2 * briefly]
        ordered = ((other, own) if other.age > own.age else (own, other) for other in others if other != own)
        pairs = [
            pair for pair in dict.fromkeys(ordered) if pair not in self._asked and self._may_change(*pair)
        ]
        self._asked.update(pairs)
        ends = [earlier if later == own else later for later, earlier in pairs]
        vector = self._models.embed([own.text])[0] if pairs else None
        cosines = {} if vector is None else self._corpus.cosines(vector, sorted({each.id for each in ends}))
        beside = (
            _Pair(
                later,
                earlier,
                self._distance(later, earlier),
                # A mail's own words are on the topic of what it quotes.
                _SAME_MAIL if later.id == earlier.id else round(cosines.get(end.id, 0.0), 4),
            )
            for (later, earlier), end in zip(pairs, ends, strict=True)
        )
        close = [each for each in beside if each.distance == "just before" or each.cosine > _TOO_UNLIKE]
        newer_ones, older_ones = ([e for e in close if (e.earlier == own) is side] for side in (True, False))
        answering = sum(self._judged[each.earlier].answerability >= _LIKELY for each in older_ones)
        return [
            link
            for group, most in ((newer_ones, _MOST_NEWER - 2 * briefly), (older_ones, max(1, answering)))
            for at, shares, odds in changes(
                list(map(self._compared, group)), self._models, self._judges, most
            )
            for link in self._link(group[at], shares, odds, answer)
        ]

    def completion(self, answer: Judged) -> list[Link]:
        """The record that says which line of the answer applies, as a person's plan does of a price list."""
        own = answer.passage
        found = self._load([own.id, *list(self._akin(own))[: 2 * _AKIN]])
        others = [each for each in found if each.record != own.record and self._corpus.are_akin(each, own)]
        for role in self._judges:
            worded = [self._word(_Pair(each, own, "besides")) for each in others]
            judged = zip(others, self._models.relate(worded, role), strict=True)
            shares = {each: own_shares["completes"] for each, own_shares in judged}
            others = sorted(others, key=shares.__getitem__, reverse=True)[:_MOST_COMPLETING]
        likely = [each for each in others if shares[each] >= 1 - _LIKELY]
        # Of two plans that are named, the newer is the person's.
        newest = sorted(likely, key=lambda each: each.age)[-1:]
        return [Link("completes", self._brought(each, answer), answer, True) for each in newest]

    def _akin(self, passage: Passage) -> dict[int, float]:
        query = self._part.query
        found = akin(f"{query.part.focus.written[:150]} {passage.text}", self._corpus, self._models)
        held = set(self._corpus.current(list(found), query.at))
        return {
            point: score
            for point, score in found.items()
            if point in held and not self._corpus.replacements(self._corpus.row(point), query.at)
        }

    def _load(self, ids: Sequence[int]) -> list[Passage]:
        known = {each.id for each in self._candidates}
        fresh = [each for each in dict.fromkeys(ids) if each not in known]
        self._candidates.update((each.passage, each) for each in candidates(fresh, self._corpus))
        return [each for point in dict.fromkeys(ids) for each in self._candidates if each.id == point]

    def _may_change(self, later: Passage, earlier: Passage) -> bool:
        """Keys say for themselves what they replace, and the exact checks hold here as for an answer."""
        query, corpus = self._part.query, self._corpus
        if not {later, earlier} <= self._candidates.keys() or later.is_quoted or (later.key and earlier.key):
            return False
        if later.record == earlier.record:
            return earlier.is_quoted
        if sections.are_other_sections(later, earlier):
            return False
        row = corpus.row(later.id)
        if row not in corpus.values(row, query.at) or corpus.replacements(row, query.at):
            return False
        if (query.identifiers or "every" in self._part.needs) and checks.are_different_things(
            later.text, earlier.text
        ):
            return False
        candidate = self._candidates[later]
        mistaken = later not in self._judged or self._judged[later].answerability < _RIVAL
        if mistaken and "failed" in (
            checks.people(query, candidate, corpus),
            checks.speaker(query, candidate),
        ):
            return False
        return corpus.are_akin(later, earlier)

    def _distance(self, later: Passage, earlier: Passage) -> Distance:
        near = later.id == earlier.id or later.id in self._corpus.beside(earlier, _NEXT, later=True)
        return "just before" if near else "earlier"

    def _word(self, pair: _Pair) -> tuple[str, str]:
        other, answer = self._candidates[pair.later], word(self._candidates[pair.earlier], bare=True)
        passage = word(other, bare=other.previous == pair.earlier or pair.distance == "besides")
        return word_answer(self._question, answer.text, pair.distance), passage.text

    def _compared(self, pair: _Pair) -> Compared:
        relevance = self._judged[pair.later].answerability if pair.later in self._judged else _UNSOUGHT
        return Compared(self._word(pair), pair.cosine, pair.distance == "just before", relevance)

    def _link(self, pair: _Pair, shares: Shares, changed: float, answer: Judged) -> Iterator[Link]:
        later, earlier = pair.later, pair.earlier
        odds = {kind: shares[kind] for kind in CHANGES}
        if is_assistant(later.speaker) != is_assistant(earlier.speaker):
            odds["disputes"] *= _ASSISTANT_ERRS
        kind = max(odds, key=odds.__getitem__) if changed >= _POSSIBLE else "repeats"
        sure = changed >= _SURE if kind in CHANGES else shares[kind] >= _LIKELY
        if not sure and changed < _UNCHANGED:
            kind, sure = "adds", True
        if kind in CHANGES and is_assistant(later.speaker) and not is_assistant(earlier.speaker):
            # An assistant may report a change to what someone said. It has no say over a document or a note.
            kind = kind if earlier.speaker else "disputes"
            sure &= kind == "disputes"
        if (sure or kind in CHANGES) and (later.subject == earlier.subject or kind == "disputes"):
            yield Link(kind, self._brought(later, answer), self._brought(earlier, answer), sure)

    def _brought(self, passage: Passage, answer: Judged) -> Judged:
        """A record that changes an answer is worth as much as the answer, though it may not answer alone."""
        own = self._judged.get(passage) or Judged(passage, 0.0, None)
        return replace(own, answerability=max(own.answerability, answer.answerability))
