"""What each signal is worth: the weights are fitted again without it, and scored on the reporting cases."""

from dataclasses import replace

import numpy as np

from attestmem.recall.calibration.parameters import Combiner
from attestmem.recall.fitting import metrics
from attestmem.recall.fitting.fit import DIRECTIONS, train
from attestmem.recall.fitting.weights import Example
from benchmarks.quality.cache import CachingModels
from benchmarks.quality.defaults import PRIOR, examples_of


def worth(models: CachingModels) -> dict[str, object]:
    fitting, reporting = (examples_of(group, models, "careful") for group in ("fitting", "reporting"))
    labels, found = np.array([each.answerable for each in reporting]), dict[str, object]()
    for signal in ("nothing", *DIRECTIONS):
        combiner = Combiner(
            weights=train([_without(each, signal) for each in fitting], PRIOR) | {signal: 0.0}
        )
        best = [
            max((combiner.probability(c.signals, refused=c.refused) for c in each.candidates), default=0.0)
            for each in reporting
        ]
        found[f"Without {signal}"] = metrics.auc(np.array(best), labels)
    return found


def _without(example: Example, signal: str) -> Example:
    stripped = [replace(each, signals=each.signals | {signal: 0.0}) for each in example.candidates]
    return replace(example, candidates=stripped)
