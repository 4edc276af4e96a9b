"""Decides how likely each visible passage is to answer each part of a request.

A score is a function of the request and the visible passages alone. A candidate loses nothing by having an
equal rival: choosing between subjects or sources is the verdict's business.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from attestmem.inputs.languages import is_english
from attestmem.models.inference import Scoring
from attestmem.models.passages import key_words
from attestmem.models.wording import Wording, word_passage
from attestmem.recall.calibration.parameters import Calibration, Languages, Profile
from attestmem.recall.corpus import Passage, VisibleCorpus
from attestmem.recall.gate import checks
from attestmem.recall.gate.letters import has_every_word, quotes
from attestmem.recall.gate.plan import plan
from attestmem.recall.gate.query import Query, first_person, look_up
from attestmem.recall.gate.retrieval import Candidate, shortlist
from attestmem.recall.gate.text.tokens import Text

_SHORTLISTED = {"careful": 48, "strict": 48, "fast": 10}
# The re-ranker sees candidates a few at a time. It stops at this many, unless they are still answering.
_WAVE, _USUALLY_RANKED = 6, 18
# The reader is the slowest model. It reads those near the best in turn, until one clearly answers.
_MOST_READ, _READ_WITHIN, _SETTLED = 3, 3.0, 1.0
# Where the newest value is wanted, it also reads newer ones that the re-ranker put above this.
_MAY_UPDATE = -1.5
# A judge that errs on one passage in a hundred errs somewhere among many, so there the search has a say.
_FEW, _MANY = 30, 200
# Each sentence of a paragraph is likewise a chance to err.
_PARAGRAPH = 200
_MOST_LOG_ODDS = 12.0
_MOST_MODEL_CHARACTERS = 400


@dataclass(slots=True)
class Assessed:
    """A candidate's signals, before a calibration weighs them. A `refused` one failed an exact check."""

    passage: Passage
    signals: dict[str, float]
    refused: bool = False
    span: tuple[int, int] | None = None


@dataclass(frozen=True, slots=True)
class Judged:
    """A candidate, the probability that it answers, and the answering span of its passage."""

    passage: Passage
    answerability: float
    span: tuple[int, int] | None


@dataclass(frozen=True, slots=True)
class JudgedPart:
    """One thing that is asked, with its candidates, best first."""

    query: Query
    candidates: list[Judged]


@dataclass(frozen=True, slots=True, eq=False)
class _Case:
    """A candidate, and what the models are shown of it. They are not asked if there is no `question`."""

    result: Assessed
    question: str | None
    wording: Wording
    anothers: bool = False
    """Whether it is another speaker's own story."""

    @property
    def pair(self) -> tuple[str, str] | None:
        return (self.question, self.wording.text) if self.question else None

    @property
    def promise(self) -> float:
        return (
            self.result.signals["reranker"] + 4 * self.result.signals["cosine"] - self.result.signals["place"]
        )


def judge(
    text: str,
    corpus: VisibleCorpus,
    models: Scoring,
    calibration: Calibration,
    *,
    limit: int = 5,
    asker: str | None = None,
) -> list[JudgedPart]:
    """Each part with its candidates, best first: more than `limit` where the corpus has them."""
    parts = assess(text, corpus, models, calibration.profile, calibration.languages, limit=limit, asker=asker)
    return [JudgedPart(query, score(candidates, calibration)) for query, candidates in parts]


def score(assessed: Sequence[Assessed], calibration: Calibration) -> list[Judged]:
    probability = calibration.combiner.probability
    judged = [
        Judged(each.passage, probability(each.signals, refused=each.refused), each.span) for each in assessed
    ]
    return sorted(judged, key=lambda each: (-each.answerability, each.passage.id))


def assess(
    text: str,
    corpus: VisibleCorpus,
    models: Scoring,
    profile: Profile,
    languages: Languages,
    *,
    limit: int = 5,
    asker: str | None = None,
) -> list[tuple[Query, list[Assessed]]]:
    """The signals of each part's candidates. They depend on the profile's models, and on no calibration."""
    request, assessed = Text.of(text), []
    readable = languages == "multilingual" or is_english(text)
    for part in plan(request) if corpus.size() else ():
        query = look_up(part, request, corpus, asker)
        vector = models.embed([_for_embedder(query)])[0]
        candidates = shortlist(query, vector, corpus, max(_SHORTLISTED[profile], 2 * limit))
        cases = (_inspect(query, request, each, corpus, models, readable=readable) for each in candidates)
        if profile == "fast":
            seen = list(islice(cases, max(limit + 1, _WAVE)))
        else:
            seen = _consult(cases, models, limit, wants_newest=part.wants_newest)
        _weigh_rival(seen)
        assessed.append((query, [case.result for case in seen]))
    return assessed


def _for_embedder(query: Query) -> str:
    """A speaker says "I", and their name would match only greetings."""
    focus = query.part.focus
    text = focus.written if len(focus.content) > 2 else query.part.question.written
    for party in query.parties:
        if party.spoke and party.required and focus.language == "en":
            text = re.sub(
                rf"{re.escape(party.written)}(['’]s)?", lambda found: "my" if found[1] else "I", text
            )
    return (query.undated(text) if query.dated else text)[-_MOST_MODEL_CHARACTERS:]


def _inspect(
    query: Query,
    request: Text,
    candidate: Candidate,
    corpus: VisibleCorpus,
    models: Scoring,
    *,
    readable: bool,
) -> _Case:
    passage, part, previous = candidate.passage, query.part, candidate.previous
    prompt = previous.text if previous and previous.speaker != passage.speaker else None
    label = passage.speaker or (passage.key and key_words(passage.key))
    person = checks.people(query, candidate, corpus)
    if person in ("implied", "doubted") and not passage.speaker:
        # The models cannot know whose file a note is in.
        label = " ".join(filter(None, (query.parties[0].written, label)))
    wording = word_passage(passage.text, label=label, previous=prompt)
    if quotes(request, candidate.text):
        return _Case(Assessed(passage, {"literal": 1.0, "cosine": 1.0}), None, wording)
    voice, dated = checks.speaker(query, candidate), checks.dates(query, candidate)
    failed = "failed" in (person, voice, dated, checks.identifiers(query, candidate, corpus))
    by_letter = (
        not failed
        and {"open", "doubted"}.isdisjoint((person, voice, dated))
        and ((part.is_keywords and not request.is_question) or not readable)
    )
    if by_letter and has_every_word(query, candidate, corpus):
        return _Case(Assessed(passage, {"literal": 1.0, "cosine": candidate.cosine}), None, wording)
    empty = not (part.question.content or first_person(part.question) or len(part.question.tokens) > 3)
    echo = [each.word for each in part.focus.tokens] == [each.word for each in candidate.text.tokens]
    empty |= echo and candidate.text.is_question
    refused = failed or empty or not readable or checks.drugs(query, candidate, models) == "failed"
    is_paragraph = len(passage.text) > _PARAGRAPH and not passage.speaker
    unmet = [term.word for term in query.terms if passage.id not in term.holders]
    signals = {
        "bias": 1.0,
        "cosine": candidate.cosine,
        "coverage": sum(term.share for term in query.terms if passage.id in term.holders),
        "rarest_unmet": max(models.rarity(unmet), default=0.0),
        "only_asks": float(checks.only_asks(query, candidate.text)),
        "place": math.log1p(candidate.ahead) * min(1.0, max(0.0, (corpus.size() - _FEW) / (_MANY - _FEW))),
        "sentences": math.log(len(candidate.text.sentences)) * is_paragraph,
        "name_unsaid": float(person == "open"),
        "other_named": float(person == "doubted"),
        "other_speaker": float(voice == "open"),
        "date_unsaid": float(dated == "open"),
    }
    question = checks.spelt_as_in(passage.text, part.question.written)
    if query.periods and dated == "met":
        question = query.undated(question)
    if query.asker and voice == "open" and candidate.text.has("i", "my"):
        question = _in_third_person(Text(question, request.language), query.asker)
    return _Case(
        Assessed(passage, signals, refused),
        None if refused else question[-_MOST_MODEL_CHARACTERS:],
        wording,
        voice == "failed",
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
        telling = (case.result.signals for case in cases if not case.result.signals.get("only_asks"))
        return max((each["cosine"] + each.get("coverage", 1.0) / 3 for each in telling), default=0.0)

    allowed = [case for case in seen if not case.result.refused]
    lead = best(case for case in seen if case.anothers) - best(allowed)
    for case in allowed:
        case.result.signals["rival"] = max(0.0, lead)


def _consult(cases: Iterator[_Case], models: Scoring, limit: int, *, wants_newest: bool) -> list[_Case]:
    """Adds the re-ranker's and the reader's log-odds. One that was not read is held to the best that was."""
    seen, ranked = _rerank(cases, models, limit)
    ranked.sort(key=lambda case: -case.promise)
    open_ = [case for case in ranked if case.promise >= ranked[0].promise - _READ_WITHIN]
    best = -_MOST_LOG_ODDS
    for case in open_[:_MOST_READ]:
        if (best := max(best, _read(case, ranked, models))) > _SETTLED:
            break
    if wants_newest and best > 0:
        for case in _updates(ranked):
            _read(case, ranked, models)
    for signals in (case.result.signals for case in seen if "literal" not in case.result.signals):
        # Only the reader can tell whether another name is a person's.
        most = min(best, 0.0) if signals["other_named"] else best
        signals.setdefault("reader", min(signals.setdefault("reranker", -_MOST_LOG_ODDS), most))
    return seen


def _updates(ranked: list[_Case]) -> list[_Case]:
    """Of what is newer than the answer, the likeliest and the newest. An update repeats few of its words."""
    answer = max(ranked, key=lambda case: case.result.signals.get("reader", -_MOST_LOG_ODDS))
    newer = [case for case in ranked if case.result.passage.age > answer.result.passage.age]
    newer = [case for case in newer if case.result.signals["reranker"] > _MAY_UPDATE]
    likely = [case for case in newer if case.result.signals["reranker"] > 0]
    return newer[:1] + sorted(likely, key=lambda case: case.result.passage.age)[-1:]


def _rerank(cases: Iterator[_Case], models: Scoring, limit: int) -> tuple[list[_Case], list[_Case]]:
    """The candidates that were looked at, and those of them that the re-ranker scored."""
    seen: list[_Case] = []
    ranked: list[_Case] = []
    for case in chain(cases, [None]):
        seen += [case] if case else []
        wave = [each for each in seen if each.pair][len(ranked) :]
        if wave and (len(wave) == _WAVE or not case):
            pairs = [each.pair for each in wave if each.pair]
            for each, relevance in zip(wave, models.rerank(pairs), strict=True):
                each.result.signals["reranker"] = _bounded(relevance.logit)
            ranked += wave
            answers = [each.result.signals["reranker"] > 0 for each in ranked]
            going_on = any(answers[-_WAVE // 2 :]) and sum(answers) <= 2 * limit
            searching = not any(answers) and len(ranked) < _USUALLY_RANKED
            if not (going_on or searching or len(seen) <= limit):
                break
    return seen, ranked


def _read(case: _Case, ranked: list[_Case], models: Scoring) -> float:
    if case.pair and "reader" not in case.result.signals:
        (answer,) = models.read([case.pair])
        # A copy costs nothing more, and must not score less than its original.
        for copy in (each for each in ranked if each.pair == case.pair):
            copy.result.signals["reader"] = _bounded(answer.margin)
            copy.result.span = copy.wording.locate(answer.span) if answer.margin > 0 else None
    return case.result.signals["reader"]


def _bounded(log_odds: float) -> float:
    return max(-_MOST_LOG_ODDS, min(_MOST_LOG_ODDS, log_odds))
