"""Decides how likely each visible passage is to answer a query.

A score is a function of the query and the visible passages alone. A candidate loses nothing by having an
equal rival: choosing between subjects or sources is the engine's business.
"""

from dataclasses import dataclass, field

from attestmem.recall.answers import answer_signals
from attestmem.recall.calibration import Calibration, Profile
from attestmem.recall.corpus import Corpus, Judged, Passage
from attestmem.recall.identity import Identity, identify
from attestmem.recall.models import Reading, Relevance, Scoring
from attestmem.recall.query import Query, understand
from attestmem.recall.rendering import render
from attestmem.recall.retrieval import Candidate, shortlist
from attestmem.recall.signals import Inspection, Signals, inspect

_SHORTLIST = {"careful": 14, "strict": 14, "fast": 6}
_RIVALS = 2
# The re-ranker's share of the time, in characters, and the fewest passages that it sees regardless.
_RERANK_BUDGET, _ALWAYS_RERANKED = 4000, 6
_ALWAYS_READ = 2
# A passage this close to the best one's logit may be an equal answer, so it is read too.
_EQUAL_WITHIN = 1.0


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
        refused = (
            self.identity.wrong_identifier or self.inspection.wrong_date or self.inspection.wrong_speaker
        )
        refused |= self.identity.wrong_person and (self.inspection.searched or not self.inspection.literal)
        self.result = Assessed(self.candidate.passage, self.inspection.signals, refused)


def judge(
    query: str, corpus: Corpus, models: Scoring, calibration: Calibration, *, limit: int = 5
) -> list[Judged]:
    """Candidates, best first: at least `limit` where the corpus has them."""
    return weigh(assess(query, corpus, models, calibration.profile, limit=limit), calibration)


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
    candidates = shortlist(query, vector, corpus, max(limit, _SHORTLIST[profile]), rivals=_RIVALS)
    written = [query.text[term.start : term.end] for term in query.terms]
    rarity = dict(zip((term.stem for term in query.terms), models.rarity(written), strict=True))
    cases = [
        _Case(candidate, identity, inspect(query, candidate, rarity))
        for candidate, identity in zip(candidates, identify(query, candidates, corpus), strict=True)
    ]
    for case in cases:
        if case.identity.unsaid and not case.inspection.literal:
            case.result.signals["name_implied"] = 1.0
    if profile != "fast":
        cases = _within_budget(cases, limit)
        _rerank(query, cases, models)
        _read(query, cases, models, limit)
    _compare_voices(cases)
    return [case.result for case in cases]


def _within_budget(cases: list[_Case], limit: int) -> list[_Case]:
    kept, spent = [], 0
    for case in cases:
        spent += len(case.candidate.passage.text) + 40
        if len(kept) < max(limit, _ALWAYS_RERANKED) or spent <= _RERANK_BUDGET:
            kept.append(case)
    return kept


def _wording(query: Query, case: _Case) -> str:
    # Another speaker's turn is asked about that speaker, so that the models judge the topic alone.
    speaker = case.candidate.passage.speaker if case.inspection.other_voice else None
    return query.wording(without_dates=not case.inspection.date_in_text, speaker=speaker and speaker[:60])


def _rerank(query: Query, cases: list[_Case], models: Scoring) -> None:
    pairs = [
        (_wording(query, c), render(c.candidate, query.stems, about=c.identity.unsaid).text) for c in cases
    ]
    for case, (wording, _), relevance in zip(cases, pairs, models.rerank(pairs), strict=True):
        signals, logit = case.result.signals, relevance.logit / 4
        if case.inspection.literal:
            signals["literal_relevance"] = logit
            continue
        signals["relevance"] = logit
        signals["high_relevance"] = max(0.0, logit)
        if query.form != "open":
            signals[f"{query.form}_relevance"] = logit
        if "turn" in signals:
            signals["turn_relevance"] = logit
        signals.update(_echoes(query, wording, case.inspection, relevance))


def _echoes(query: Query, wording: str, inspection: Inspection, relevance: Relevance) -> Signals:
    """How nearly the passage says, in other words, the topic words that it lacks."""
    out = {}
    for layer in range(3):
        gaps = []
        for term in inspection.missing:
            start = wording.find(query.text[term.start : term.end])
            found = [
                echo[layer] for at, echo in relevance.echoes if start <= at < start + term.end - term.start
            ]
            if start >= 0 and found:
                gaps.append((term, max(0.0, 0.8 - sum(found) / len(found))))
        total = sum(term.weight for term in query.terms) or 1.0
        out[f"unechoed{layer}"] = 4 * sum(term.weight * gap for term, gap in gaps) / total
        out[f"worst_echo{layer}"] = 2 * max(
            (gap for t, gap in gaps if not t.light and not t.asked), default=0.0
        )
    return out


def _promise(case: _Case) -> float:
    signals = case.result.signals
    against = (
        "other_speaker",
        "speaks_of_listener",
        "only_asks",
        "date_distant",
        "date_differs",
        "time_lacking",
    )
    return (
        4 * signals["relevance"]
        + 2 * signals["retrieval"]
        - 2.5 * sum(signals.get(name, 0.0) for name in against)
        - 1.5 * signals.get("told_by_other", 0.0)
        + sum(signals.get(name, 0.0) for name in ("cosine", "date_fits", "tells_news", "reply_coverage"))
    )


def _read(query: Query, cases: list[_Case], models: Scoring, limit: int) -> None:
    readable = sorted((c for c in cases if not c.inspection.literal), key=_promise, reverse=True)
    for case in readable:
        case.result.signals["unread"] = 1.0
    allowed = [case for case in readable if not case.result.refused]
    chosen: list[_Case] = []
    for case in allowed[: max(limit, 5)]:
        equal = case.result.signals["relevance"] > max(
            0.5, allowed[0].result.signals["relevance"] - _EQUAL_WITHIN / 4
        )
        if len(chosen) < _ALWAYS_READ or equal:
            chosen.append(case)
    renderings = [
        render(c.candidate, query.stems, about=c.identity.unsaid, dated=query.wants == "time") for c in chosen
    ]
    pairs = [(_question(query, case), shown.text) for case, shown in zip(chosen, renderings, strict=True)]
    for case, shown, reading in zip(chosen, renderings, models.read(pairs), strict=True):
        span = shown.locate(reading.span)
        del case.result.signals["unread"]
        case.result.signals.update(_reading(query, case, reading, inside=span is not None))
        case.result.signals.update(answer_signals(query, shown.text, reading.span))
        case.result.span = span if reading.margin > 0 and query.form != "yes_no" else None


def _question(query: Query, case: _Case) -> str:
    wording = _wording(query, case)
    return f"What is the {wording.rstrip('?.')}?" if query.form == "keywords" else wording


def _reading(query: Query, case: _Case, reading: Reading, *, inside: bool) -> Signals:
    margin = max(-15.0, min(15.0, reading.margin)) / 6
    signals = {
        "reader": margin,
        "reader_verdict": max(-1.0, min(1.0, 2 * margin)),
        "answer_in_context": float(not inside and query.wants != "time"),
    }
    if query.form != "open":
        signals[f"{query.form}_reader"] = margin
    if "turn" in case.result.signals:
        signals["turn_reader"] = margin
    return signals


def _compare_voices(cases: list[_Case]) -> None:
    """A topic that another speaker has made their own is probably not the named speaker's."""
    theirs = [case.result.signals for case in cases if case.inspection.other_voice]
    for name, slack in (("relevance", 0.1), ("retrieval", 0.1), ("sentence_coverage", 0.0)):
        best = max((signals[name] for signals in theirs if name in signals), default=None)
        if best is None:
            continue
        own = [c.result.signals for c in cases if name in c.result.signals and not c.inspection.other_voice]
        lead = best - max((s[name] for s in own if "own_story" in s), default=best) - slack
        for signals in own:
            signals[f"others_{name}"] = min(2.0, max(0.0, lead))
