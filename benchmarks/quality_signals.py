"""What each group of signals is worth: the gate is fitted again without it, and scored on LoCoMo."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from attestmem.recall.calibration.parameters import default_calibration
from attestmem.recall.fitting import metrics
from attestmem.recall.fitting.evaluation import TOP
from attestmem.recall.fitting.fit import Prior, train
from attestmem.recall.fitting.weights import Example, fit_scale
from attestmem.recall.gate.directions import TURN
from attestmem.recall.gate.gate import Assessed, weigh

# Signals by a part of their name.
GROUPS = {
    "The reader": ("reader", "unread", "answer_", "measure_", "models_agree"),
    "The re-ranker": ("relevance", "unechoed", "models_agree", "common_topic"),
    "Both models": (
        "reader",
        "unread",
        "answer_",
        "measure_",
        "models_agree",
        "relevance",
        "unechoed",
        "common_topic",
        "rival",
    ),
    "Words matched and missing": ("coverage", "missing", "complete", "phrase", "said", "swapped"),
    "Who speaks": ("speaker", "story", "told_by", "listener", "rival", "first_person"),
    "The other speaker's claim": ("rival",),
    "How common the topic is": ("common_topic", "nothing_near"),
    "Dates and times": ("date_", "time_given", "time_lacking", "tells_news"),
    "Cosine and BM25": ("cosine", "retrieval"),
}


def worth(examples: dict[str, list[Example]]) -> dict[str, dict[str, object]]:
    """Each half of the conversations is scored by weights from the other half, starting from none."""
    rows = {name: _scored(examples, _without(parts)) for name, parts in {"None": (), **GROUPS}.items()}
    return {column: {name: row[column] for name, row in rows.items()} for column in rows["None"]}


def _without(parts: tuple[str, ...]) -> Callable[[Assessed], Assessed]:
    def strip(candidate: Assessed) -> Assessed:
        kept = {n: v for n, v in candidate.signals.items() if not any(part in n for part in parts)}
        spoken_by_other = TURN + "other_speakers_story" in candidate.signals and "story" in parts
        return replace(candidate, signals=kept, refused=candidate.refused and not spoken_by_other)

    return strip


def _scored(examples: dict[str, list[Example]], strip: Callable[[Assessed], Assessed]) -> dict[str, object]:
    groups = [
        [replace(e, candidates=list(map(strip, e.candidates))) for e in each] for each in examples.values()
    ]
    halves = [[example for group in groups[first::2] for example in group] for first in (0, 1)]
    scores, hits = [], []
    for scored, other in (halves, halves[::-1]):
        combiner = fit_scale(train(other, Prior({})), other)
        calibration = default_calibration("careful").model_copy(update={"combiner": combiner})
        for example in scored:
            judged = weigh(list(example.candidates), calibration)
            scores.append(judged[0].answerability)
            hits.append(any(each.passage.record in example.evidence for each in judged[:TOP]))
    every = [*halves[0], *halves[1]]
    good, hard = np.array([e.answerable for e in every]), np.array([e.hard_negative for e in every])
    return {
        "Evidence in the top 5": float(np.array(hits)[good].mean()),
        "AUC, evidence removed": metrics.auc(np.array(scores)[good | hard], good[good | hard]),
        "AUC, misattributed": metrics.auc(np.array(scores)[~hard], good[~hard]),
    }
