"""Decides how likely each visible passage is to answer a query.

A score is a function of the query and the visible passages alone. A candidate loses nothing by having an
equal rival: choosing between subjects or sources is the engine's business.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from attestmem.models.inference import Scoring
from attestmem.recall.calibration.parameters import Calibration, Profile
from attestmem.recall.gate import comparison, model_signals
from attestmem.recall.gate.answers import answer_signals
from attestmem.recall.gate.directions import TURN
from attestmem.recall.gate.identity import Identity, identify
from attestmem.recall.gate.passages import Corpus, Judged, JudgedPart, Passage
from attestmem.recall.gate.query import Query, understand
from attestmem.recall.gate.rarity import Rarity
from attestmem.recall.gate.rendering import render
from attestmem.recall.gate.retrieval import Candidate, shortlist
from attestmem.recall.gate.signals import Inspection, Signals, inspect
from attestmem.recall.gate.text.dates import RELATIVE_TIME

_Pair = tuple[str, str]
_Out = TypeVar("_Out")

# How many passages are searched around, how many are inspected, and how many more from other speakers.
_BREADTH = {"careful": (48, 14, 2), "strict": (48, 14, 2), "fast": (10, 5, 1)}
# The re-ranker's share of the time, in characters, and the fewest passages that it sees regardless.
_RERANK_BUDGET, _ALWAYS_RERANKED = 4000, 6
_USUALLY_READ, _FEWEST_EQUALS = 2, 5
# In the units of the `relevance` signal. A passage this close to a good best one may be an equal answer.
_GOOD, _EQUAL_WITHIN = 0.5, 0.25
_LOWEST, _FAR = -2.6, 0.1
_AGAINST_READING = ("other_speaker", "speaks_of_listener", "only_asks", "date_distant", "time_lacking")
_FOR_READING = ("cosine", "date_fits", "tells_news", "reply_coverage")


@dataclass(slots=True)
class Assessed:
    """A candidate's signals, before a calibration weighs them. A `refused` one failed an exact check."""

    passage: Passage
    signals: Signals
    refused: bool
    span: tuple[int, int] | None = None


@dataclass(slots=True)
class _Case:
    candidate: Candidate
    identity: Identity
    inspection: Inspection
    result: Assessed = field(init=False)

    def __post_init__(self) -> None:
        identity, found = self.identity, self.inspection
        refused = (
            identity.wrong_identifier
            or found.wrong_date
            or found.wrong_thing
            or found.evasive
            or found.wrong_speaker
        )
        refused |= identity.wrong_person and (found.searched or not found.literal)
        if identity.unsaid and not found.literal:
            found.signals["name_implied"] = 1.0
        self.result = Assessed(self.candidate.passage, found.signals, refused)


def judge(
    query: str,
    corpus: Corpus,
    models: Scoring,
    calibration: Calibration,
    *,
    limit: int = 5,
    asker: str | None = None,
) -> list[JudgedPart]:
    """Candidates, best first: at least `limit` where the corpus has them."""
    text = query
    if asker:
        text = re.sub(r"\b(?:I|me|([Mm]y))\b", lambda word: f"{asker}'s" if word[1] else asker, query)
    assessed = assess(text, corpus, models, calibration.profile, limit=limit)
    return [JudgedPart(query, weigh(assessed, calibration))]


def weigh(assessed: list[Assessed], calibration: Calibration) -> list[Judged]:
    judged = [
        Judged(each.passage, calibration.combiner.probability(each.signals, refused=each.refused), each.span)
        for each in assessed
    ]
    return sorted(judged, key=lambda each: (-each.answerability, each.passage.id))


def assess(text: str, corpus: Corpus, models: Scoring, profile: Profile, *, limit: int = 5) -> list[Assessed]:
    """The signals of each candidate. They depend on the profile's models, and on no calibration."""
    if not (size := corpus.size()):
        return []
    query = understand(text, corpus, size)
    vector = models.embed([query.as_spoken()])[0]
    seeds, count, rivals = _BREADTH[profile]
    count = max(limit, count)
    candidates = shortlist(query, vector, corpus, count, seeds=max(2 * count, seeds), rivals=rivals)
    rarity = Rarity(query, models)
    cases = [
        _Case(candidate, identity, inspect(query, candidate, rarity))
        for candidate, identity in zip(candidates, identify(query, candidates, corpus), strict=True)
    ]
    if not (query.terms or query.identifiers or query.dates):
        # It asks about nothing, though the reader would find an answer.
        for case in cases:
            case.result.refused |= not case.inspection.quoted
    if profile != "fast":
        cases = _within_budget(cases, limit)
        _rerank(query, cases, models)
        _read(query, _worth_reading(cases, limit), models)
    comparison.compare([(case.candidate.passage, case.result.signals) for case in cases], size)
    for case in cases:
        if "turn" in (signals := case.result.signals):
            case.result.signals = {TURN + name: value for name, value in signals.items() if name != "turn"}
    return [case.result for case in cases]


def _within_budget(cases: list[_Case], limit: int) -> list[_Case]:
    kept: list[_Case] = []
    spent = 0
    for case in cases:
        spent += len(case.candidate.passage.text) + 40
        if len(kept) < max(limit, _ALWAYS_RERANKED) or spent <= _RERANK_BUDGET:
            kept.append(case)
    return kept


def _each_once(score: Callable[[list[_Pair]], list[_Out]], pairs: list[_Pair]) -> list[_Out]:
    # The longest go first, so that the threads finish together.
    distinct = sorted(dict.fromkeys(pairs), key=lambda pair: -len(pair[1]))
    scores = dict(zip(distinct, score(distinct), strict=True))
    return [scores[pair] for pair in pairs]


def _wording(query: Query, case: _Case) -> str:
    # Another speaker's turn is asked about that speaker, so that the models judge the topic alone.
    speaker = case.candidate.passage.speaker if case.inspection.other_voice else None
    return query.wording(without_dates=not case.inspection.date_in_text, speaker=speaker and speaker[:60])


def _rerank(query: Query, cases: list[_Case], models: Scoring) -> None:
    pairs = [(_wording(query, c), render(c.candidate, query, about=c.identity.unsaid).text) for c in cases]
    for case, (wording, _), relevance in zip(cases, pairs, _each_once(models.rerank, pairs), strict=True):
        case.result.signals.update(model_signals.of_relevance(query, wording, case.inspection, relevance))


def _promise(case: _Case) -> float:
    signals = case.result.signals
    return (
        4 * signals["relevance"]
        + 2 * signals["retrieval"]
        + sum(signals.get(name, 0.0) for name in _FOR_READING)
        - 2.5 * sum(signals.get(name, 0.0) for name in _AGAINST_READING)
        - 1.5 * signals.get("told_by_other", 0.0)
    )


def _unrelated(case: _Case) -> bool:
    signals = case.result.signals
    shares_words = signals["coverage"] > -1 or signals["context_coverage"]
    return signals["relevance"] < _LOWEST and case.candidate.cosine < _FAR and not shares_words


def _worth_reading(cases: list[_Case], limit: int) -> list[_Case]:
    """The reader is the slowest model, so it is spared wherever it could not change the verdict."""
    allowed = [case for case in cases if not case.result.refused]
    open_ = sorted(
        (c for c in allowed if not c.inspection.literal and not _unrelated(c)), key=_promise, reverse=True
    )
    if not open_ or any(case.inspection.quoted for case in allowed):
        return []
    bar = max(_GOOD, open_[0].result.signals["relevance"] - _EQUAL_WITHIN)
    equals = [
        c for c in open_[_USUALLY_READ : max(limit, _FEWEST_EQUALS)] if c.result.signals["relevance"] > bar
    ]
    chosen = open_[:_USUALLY_READ] + equals
    # A copy costs nothing more, and must not score less than its original.
    texts = {case.candidate.passage.text for case in chosen}
    return [case for case in open_ if case.candidate.passage.text in texts]


def _read(query: Query, cases: list[_Case], models: Scoring) -> None:
    shown = [render(c.candidate, query, about=c.identity.unsaid, dated=query.wants == "time") for c in cases]
    pairs = [(_question(query, case), rendering.text) for case, rendering in zip(cases, shown, strict=True)]
    for case, rendering, reading in zip(cases, shown, _each_once(models.read, pairs), strict=True):
        span, signals = rendering.locate(reading.span), case.result.signals
        del signals["unread"]
        signals.update(model_signals.of_reading(query, reading, signals, inside=span is not None))
        signals.update(answer_signals(query, rendering.text, reading.span))
        if span is None and query.wants == "time":
            # The reader took the record's own date, to which the text's "yesterday" refers.
            said = RELATIVE_TIME.search(case.candidate.passage.text)
            span = said.span() if said else None
        case.result.span = span if reading.margin > 0 and query.form != "yes_no" else None


def _question(query: Query, case: _Case) -> str:
    wording = _wording(query, case)
    if query.form != "keywords":
        return wording
    topic = wording.rstrip("?.")
    verb = "are" if re.search(r"[^su]s$", topic) else "is"
    article = (
        "" if re.match(r"(?:the|my|his|her|their|our|an?|any) |[A-Z]\S*(?: \S+)?['’]s ", topic) else "the "
    )
    return f"What {verb} {article}{topic}?"
