"""Decides how likely each candidate is to answer one part of a request.

A score is a function of the request and the visible passages alone, and so is the choice of which model sees
which candidate. A candidate loses nothing by having an equal rival: choosing is the later stages' business.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from attestmem.inputs.languages import is_english
from attestmem.models.heads import Need
from attestmem.models.inference import Judge, Relevance, Scoring
from attestmem.models.passages import key_words
from attestmem.models.wording import Wording, questions_in, word_passage, word_request
from attestmem.recall.calibration.parameters import Combiner, Languages, Profile
from attestmem.recall.corpus import Passage, VisibleCorpus
from attestmem.recall.gate import checks, sections
from attestmem.recall.gate.letters import has_every_word, quotes
from attestmem.recall.gate.query import Query, first_person
from attestmem.recall.gate.retrieval import MOST_MODEL_CHARACTERS, Candidate
from attestmem.recall.gate.text.tokens import Text


@dataclass(frozen=True, slots=True)
class Effort:
    """What a profile spends. The re-ranker sees `wave` candidates at a time, and `ranked` if none answers."""

    shortlisted: int
    wave: int
    ranked: int
    judges: tuple[Judge, ...]


_CAREFUL = Effort(48, 6, 18, ("reranker", "reader"))
EFFORTS: dict[Profile, Effort] = {
    "careful": _CAREFUL,
    "strict": _CAREFUL,
    "fast": Effort(16, 3, 6, ("reranker",)),
}

# The reader is asked only where the re-ranker's best log-odds lie between these.
_HOPELESS, _CERTAIN = -2.7, 4.0
# It then reads those near the best in turn, until one clearly answers.
_MOST_READ, _READ_WITHIN, _SETTLED = 4, 2.5, 1.5
# What is taken off the log-odds of a candidate that the reader passed over.
_UNREAD = 0.7
# It also reads a few more that would pass, or of a list that might, before they are given as evidence.
_WOULD_PASS, _MEMBER_DOUBTED, _MOST_OTHERS, _MOST_MEMBERS = 0.5, -2.0, 2, 5
# A judge that errs on one passage in a hundred errs somewhere among many, so there the search has a say.
_FEW, _MANY = 15, 200
# The log-odds at which the judge is believed of a need, and what a word for it in the request adds.
_NEEDED: dict[Need, float] = {"every": -1.0, "past": 0.3, "another": -2.0}
_SAID = 3.0
_MOST_LOG_ODDS = 12.0


@dataclass(slots=True)
class Assessed:
    """A candidate's signals, before a calibration weighs them. A `refused` one failed an exact check."""

    passage: Passage
    signals: dict[str, float]
    refused: bool = False
    span: tuple[int, int] | None = None
    needs: Mapping[Need, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Assessment:
    """The candidates that were looked at. It is `cut` if they were still answering when the judge stopped."""

    candidates: list[Assessed]
    cut: bool
    readable: bool
    """Whether the models know the request's language."""


@dataclass(frozen=True, slots=True)
class Judged:
    """A candidate, the probability that it answers, and the answering span of its passage."""

    passage: Passage
    answerability: float
    span: tuple[int, int] | None


@dataclass(frozen=True, slots=True)
class JudgedPart:
    """One thing that is asked, with its candidates, best first, and what the judge says that it needs."""

    query: Query
    candidates: list[Judged]
    needs: frozenset[Need]
    cut: bool
    readable: bool


@dataclass(frozen=True, slots=True, eq=False)
class _Case:
    """A candidate, and what the models are shown of it. They are not asked if there is no `question`."""

    result: Assessed
    question: str | None
    wording: Wording
    anothers: bool = False
    """Whether it is another speaker's own story."""
    replaced: bool = False
    coverage: float = 1.0
    """The share of the request's words that it has."""

    @property
    def pair(self) -> tuple[str, str]:
        return self.question or "", self.wording.text

    @property
    def ranked(self) -> float:
        return self.result.signals["reranker"]

    @property
    def promise(self) -> float:
        return self.ranked + 6 * self.result.signals["cosine"] - self.result.signals["place"]


def score(query: Query, assessment: Assessment, combiner: Combiner) -> JudgedPart:
    scored = [
        (combiner.probability(each.signals, refused=each.refused), each) for each in assessment.candidates
    ]
    scored.sort(key=lambda each: (-each[0], each[1].passage.is_quoted, each[1].passage.id))
    needs = _needs(query, scored[0][1] if scored else None)
    return JudgedPart(
        query,
        [Judged(each.passage, probability, each.span) for probability, each in scored],
        needs,
        assessment.cut,
        assessment.readable,
    )


def _needs(query: Query, best: Assessed | None) -> frozenset[Need]:
    """By what the judge said beside the best candidate, and by the request's grammar."""
    said: dict[Need, bool] = {"every": query.part.wants_every, "past": query.part.wants_past}
    if query.is_by_time_alone:
        return frozenset(said)
    judged = best.needs if best else {}
    return frozenset(
        need
        for need, least in _NEEDED.items()
        if judged.get(need, least - _SAID / 2) + _SAID * said.get(need, False) > least
    )


def assess(
    query: Query,
    request: Text,
    found: Iterable[Candidate],
    corpus: VisibleCorpus,
    models: Scoring,
    effort: Effort,
    languages: Languages,
    limit: int = 5,
) -> Assessment:
    """The candidates' signals. They depend on the profile's models, and on no calibration."""
    readable = languages == "multilingual" or is_english(" ".join((*query.part.before[-2:], request.written)))
    trained = all(map(models.is_trained, effort.judges))
    cases = (
        _inspect(query, request, each, corpus, models, readable=readable, trained=trained) for each in found
    )
    seen, cut = _rerank(query, cases, models, effort, limit)
    others = sections.passed_over(
        query.part.focus, (case.result.passage for case in seen if not case.result.refused)
    )
    for case in seen:
        case.result.refused |= case.result.passage in others
    ranked = sorted(
        (case for case in seen if case.question and not case.result.refused), key=lambda case: -case.promise
    )
    if "past" not in _needs(query, ranked[0].result if ranked else None):
        seen, ranked = ([case for case in cases_ if not case.replaced] for cases_ in (seen, ranked))
    if "reader" in effort.judges:
        _consult(query, seen, ranked, models)
    _weigh_rival(seen)
    return Assessment([case.result for case in seen], cut, readable)


def word(candidate: Candidate, *, name: str | None = None, bare: bool = False) -> Wording:
    """The passage for a model. A `bare` one has only the questions of the turn before."""
    passage, previous = candidate.passage, candidate.previous.text if candidate.previous else None
    label = " ".join(filter(None, (name, passage.speaker or (passage.key and key_words(passage.key)))))
    previous = questions_in(previous) if bare else previous
    return word_passage(passage.text, label=label, previous=previous, heading=passage.heading)


def _inspect(
    query: Query,
    request: Text,
    candidate: Candidate,
    corpus: VisibleCorpus,
    models: Scoring,
    *,
    readable: bool,
    trained: bool,
) -> _Case:
    passage, part = candidate.passage, query.part
    person = checks.people(query, candidate, corpus)
    # The models cannot know whose file a note is in.
    unsaid = person in ("implied", "doubted") and not passage.speaker
    # To an untrained model, the statements of the turn before would pass for this passage's own.
    wording = word(candidate, name=query.parties[0].written if unsaid else None, bare=not trained)
    if query.is_by_time_alone or quotes(request, candidate.text):
        return _Case(
            Assessed(passage, {"literal": 1.0, "cosine": 1.0}), None, wording, replaced=candidate.replaced
        )
    voice, dated = checks.speaker(query, candidate), checks.dates(query, candidate)
    failed = "failed" in (person, voice, dated, checks.identifiers(query, candidate, corpus))
    by_letter = (
        not failed
        and {"open", "doubted"}.isdisjoint((person, voice, dated))
        and ((part.is_keywords and not request.is_question and not part.leans) or not readable)
    )
    if by_letter and has_every_word(query, candidate, corpus):
        literal = Assessed(passage, {"literal": 1.0, "cosine": candidate.cosine})
        return _Case(literal, None, wording, replaced=candidate.replaced)
    empty = not (
        part.question.content or first_person(part.question) or len(part.question.tokens) > 3 or part.before
    )
    echo = [each.word for each in part.focus.tokens] == [each.word for each in candidate.text.tokens]
    empty |= echo and candidate.text.is_question
    # To a model one amount is much like another, so a lookup that is mostly numbers goes by the letter.
    numbers = [term for term in query.terms if term.word[0].isdigit()]
    if part.is_keywords and not part.leans and 2 * len(numbers) >= len(query.terms):
        failed |= any(passage.id not in term.holders for term in numbers)
    refused = failed or empty or not readable or checks.drugs(query, candidate, models) == "failed"
    signals = {
        "bias": 1.0,
        "cosine": candidate.cosine,
        "only_asks": float(checks.only_asks(query, candidate.text)),
        "place": math.log1p(candidate.ahead)
        * min(1.0, max(0.0, math.log(corpus.size() / _FEW, _MANY / _FEW))),
        "name_unsaid": float(person == "open"),
        "other_named": float(person == "doubted"),
        "date_unsaid": float(dated == "open"),
        "reranker": -_MOST_LOG_ODDS,
    }
    question = checks.spelt_as_in(passage.text, part.question.written)
    if query.periods and dated == "met" and not part.leans:
        question = query.undated(question)
    if query.asker and voice == "open" and candidate.text.has("i", "my"):
        question = _in_third_person(Text(question, request.language), query.asker)
    return _Case(
        Assessed(passage, signals, refused),
        None if refused else word_request(question[-MOST_MODEL_CHARACTERS:], part.context),
        wording,
        voice == "failed",
        candidate.replaced,
        sum(term.share for term in query.terms if passage.id in term.holders),
    )


def _in_third_person(text: Text, name: str) -> str:
    """Where another speaker says "I" too, the judge has to be told that two people are meant."""
    written = text.written
    for at in reversed(first_person(text)):
        owner = "'s" * (text.language == "en" and text.is_a(at, "my"))
        written = f"{written[: text.tokens[at].start]}{name[:60]}{owner}{written[text.tokens[at].end :]}"
    return written


def _weigh_rival(seen: list[_Case]) -> None:
    """A topic that another speaker has made their own is probably not the named speaker's."""

    def best(cases: Iterable[_Case]) -> float:
        telling = (case for case in cases if not case.result.signals.get("only_asks"))
        return max((case.result.signals["cosine"] + case.coverage / 3 for case in telling), default=0.0)

    allowed = [case for case in seen if not case.result.refused]
    lead = best(case for case in seen if case.anothers) - best(allowed)
    for case in allowed:
        case.result.signals["rival"] = max(0.0, lead)


def _rerank(
    query: Query, cases: Iterator[_Case], models: Scoring, effort: Effort, limit: int
) -> tuple[list[_Case], bool]:
    """The candidates that were looked at, and whether the last of them were still answering.

    A copy costs nothing more, so it takes up no place in a wave.
    """
    seen: list[_Case] = []
    known: dict[tuple[str, str], Relevance] = {}
    for wave, last in _waves(cases, seen, effort.wave):
        known.update(zip(wave, models.rerank(wave), strict=True))
        for case in (each for each in seen if each.question):
            relevance = known[case.pair]
            case.result.signals["reranker"], case.result.needs = _bounded(relevance.logit), relevance.needs
            case.result.span = case.wording.locate(relevance.span) if relevance.logit > 0 else None
        best = max((case for case in seen if case.question), key=lambda case: case.ranked, default=None)
        every = "every" in _needs(query, best.result if best else None)
        answers = [each.logit > (_MEMBER_DOUBTED / 2 if every else 0) for each in known.values()]
        going_on = any(answers[-effort.wave if every else -effort.wave // 2 :])
        clear = best is not None and best.ranked > _SETTLED
        searching = (every or not clear) and len(answers) < effort.ranked
        if last:
            return seen, going_on and len(seen) >= effort.shortlisted
        if sum(answers) > 2 * limit or not (going_on or searching or len(seen) <= limit):
            return seen, going_on
    return seen, False


def _waves(
    cases: Iterator[_Case], seen: list[_Case], size: int
) -> Iterator[tuple[list[tuple[str, str]], bool]]:
    """New pairs for the re-ranker, `size` at a time, each with whether it is the last. It fills `seen`."""
    given: set[tuple[str, str]] = set()
    wave: list[tuple[str, str]] = []
    for case in cases:
        seen.append(case)
        if case.question and case.pair not in given:
            given.add(case.pair)
            wave.append(case.pair)
        if len(wave) == size:
            yield wave, False
            wave = []
    yield wave, True


def _consult(query: Query, seen: list[_Case], ranked: list[_Case], models: Scoring) -> None:
    """Adds the reader's log-odds. An unread one has the re-ranker's, held to the best that was read."""
    best, passed_over = _MOST_LOG_ODDS, 0.0
    if ranked and (not models.is_trained("reranker") or _is_open(ranked)):
        best, passed_over = -_MOST_LOG_ODDS, _UNREAD
        for case in [case for case in ranked if case.promise >= ranked[0].promise - _READ_WITHIN][
            :_MOST_READ
        ]:
            if (best := max(best, _read([case], ranked, models))) > _SETTLED:
                break
        if best > 0:
            every = "every" in _needs(query, ranked[0].result)
            least, most_read = (_MEMBER_DOUBTED, _MOST_MEMBERS) if every else (_WOULD_PASS, _MOST_OTHERS)
            others = [case for case in ranked if case.ranked > least and "reader" not in case.result.signals]
            _read(others[:most_read], ranked, models)
    for signals in (case.result.signals for case in seen if "literal" not in case.result.signals):
        # Only the reader can tell whether another name is a person's.
        most = min(best, 0.0) if signals["other_named"] else best
        signals.setdefault("reader", min(signals["reranker"], most) - passed_over)


def _is_open(ranked: list[_Case]) -> bool:
    """Whether the re-ranker leaves the reader anything to settle."""
    best = ranked[0]
    doubted = (
        best.result.signals["other_named"] or best.result.needs.get("another", -9) > _NEEDED["another"] - 0.5
    )
    rivalled = any(case.ranked > _MEMBER_DOUBTED / 2 and case.pair != best.pair for case in ranked)
    return max(case.ranked for case in ranked) > _HOPELESS and (
        best.ranked < _CERTAIN or rivalled or bool(doubted)
    )


def _read(cases: Sequence[_Case], ranked: list[_Case], models: Scoring) -> float:
    """Gives the best log-odds among the cases."""
    pairs = list(dict.fromkeys(case.pair for case in cases if "reader" not in case.result.signals))
    for pair, answer in zip(pairs, models.read(pairs), strict=True):
        # A copy must not score less than its original.
        for copy in (each for each in ranked if each.pair == pair):
            copy.result.signals["reader"] = _bounded(answer.margin)
            copy.result.span = (
                (copy.wording.locate(answer.span) or copy.result.span) if answer.margin > 0 else None
            )
            copy.result.needs = answer.needs or copy.result.needs
    return max((case.result.signals["reader"] for case in cases), default=-_MOST_LOG_ODDS)


def _bounded(log_odds: float) -> float:
    return max(-_MOST_LOG_ODDS, min(_MOST_LOG_ODDS, log_odds))
