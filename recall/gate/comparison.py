"""Signals that set a conversation's turns against each other. Turns of other subjects have no say."""

from collections.abc import Sequence

from attestmem.recall.gate.passages import Passage
from attestmem.recall.gate.signals import Signals

_THEIRS = ("other_speaker", "other_speakers_story")
# The best few may all be answers, so the background is what comes after them.
_ANSWERS, _BACKGROUND = 2, 6
_QUIET, _LOUD = -1.5, 1.25
_FEW, _MANY = 100, 400


def compare(candidates: Sequence[tuple[Passage, Signals]], size: int) -> None:
    """`size` is the number of passages that were searched."""
    subjects: dict[str, list[tuple[Passage, Signals]]] = {}
    for passage, signals in candidates:
        if "turn" in signals:
            subjects.setdefault(passage.subject, []).append((passage, signals))
    for turns in subjects.values():
        shared = {**_rival([signals for _, signals in turns]), **_background(turns)}
        # Among many turns the reader finds some answer by chance, even if none resembles the query.
        distance = min(1.0, max(0.0, -max(signals["retrieval"] for _, signals in turns)))
        shared["nothing_near"] = distance * min(1.0, max(0.0, (size - _FEW) / (_MANY - _FEW)))
        for _, signals in turns:
            signals.update(shared)


def _topical(signals: Signals) -> float:
    return signals.get("relevance", (signals["cosine"] + signals["retrieval"]) / 2)


def _claim(signals: Signals) -> float:
    """How much a turn sounds like its speaker's own account of the topic."""
    hearsay = signals["only_asks"] + signals.get("speaks_of_listener", 0.0)
    return _topical(signals) + signals["coverage"] + 0.4 * signals["first_person"] - hearsay


def _rival(turns: list[Signals]) -> Signals:
    """A topic that another speaker has made their own is probably not the named speaker's."""
    theirs = [_claim(signals) for signals in turns if any(name in signals for name in _THEIRS)]
    own = [_claim(signals) for signals in turns if "own_story" in signals]
    if not theirs:
        return {}
    lead = max(theirs) - max(own, default=-5.0)
    return {
        "rival_near": min(2.0, max(0.0, lead + 0.7)),
        "rival_ahead": min(1.0, max(0.0, 2 * lead)),
        "rival_strength": max(0.0, max(theirs) - 1),
    }


def _background(turns: list[tuple[Passage, Signals]]) -> Signals:
    """Where a topic comes up all the time, a turn on it is less likely to be the answer."""
    once = {passage.text: _topical(signals) for passage, signals in turns}
    rest = sorted(once.values(), reverse=True)[_ANSWERS:] + [_QUIET] * _BACKGROUND
    return {"common_topic": min(_LOUD, max(_QUIET, sum(rest[:_BACKGROUND]) / _BACKGROUND))}
