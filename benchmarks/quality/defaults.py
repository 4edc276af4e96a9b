"""Fits the shipped calibrations on the kept-out fitting cases, and writes them to recall/calibration/.

python -m benchmarks.quality.defaults [--models english|multilingual] [--cache FILE]
"""

import argparse
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

from attestmem.ledger.events.log import OWNER
from attestmem.recall.calibration.parameters import Combiner, ErrorCount, Languages, Profile, shipped
from attestmem.recall.fitting.examples import make_examples
from attestmem.recall.fitting.fit import Prior, fit, train
from attestmem.recall.fitting.questions import distinct
from attestmem.recall.fitting.weights import Example
from benchmarks.quality import trades
from benchmarks.quality.cache import CachingModels
from training.cases import Case
from training.kept_out import Group, cases, raw_cases, raw_in_other_languages

FOLDER = Path(__file__).resolve().parents[2] / "recall" / "calibration"
TOLERANCES: dict[Profile, float] = {"careful": 0.15, "strict": 0.03, "fast": 0.15}
# These are stated beliefs, for the signals that the cases seldom have.
_BELIEFS = {"literal": 6.0, "rival": -8.0, "other_named": -1.7}
PRIOR = Prior(
    Combiner(weights=_BELIEFS | dict.fromkeys(("name_unsaid", "date_unsaid"), -1.0)),
    stiffness=0.5,
)
# The cases' larger files have more answerable requests, which hides from a fit what a low place means.
_HELD = {"place": -0.5}
_MULTILINGUAL_TOLERANCE = 0.12


def examples_of(group: Group, models: CachingModels, profile: Profile) -> list[Example]:
    """The tidy trades and the raw files, in English or for a multilingual store in the six other languages.

    A raw file confirms and repeats its facts, so a request is not unanswerable once its evidence is removed.
    """
    english = models.languages == "english"
    tidy = [each for each in cases(group) if (each.language == "en") == english]
    raw = _examples(_raw(group, models), models, profile)
    return _examples(tidy, models, profile) + [each for each in raw if not each.hard_negative]


def _raw(group: Group, models: CachingModels) -> list[Case]:
    return raw_cases(group) if models.languages == "english" else raw_in_other_languages(group)


def _examples(chosen: list[Case], models: CachingModels, profile: Profile) -> list[Example]:
    with trades.stocked(chosen, models) as memory:
        questions = distinct(trades.labelled(chosen))
        return make_examples(memory._store, models, OWNER, questions, profile, models.languages)


def _outdated_first(models: CachingModels, profile: Profile) -> ErrorCount:
    """Through recall itself, with the calibration that has just been written."""
    shipped.cache_clear()
    chosen = [
        replace(case, requests=tuple(each for each in case.requests if each.records and each.outdated))
        for case in _raw("fitting", models)
    ]
    with trades.stocked(chosen, models) as memory:
        first = [each.outdated_first for each in trades.outcomes(chosen, memory, profile)]
    return ErrorCount(errors=sum(first), questions=len(first))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", choices=get_args(Languages), default="english")
    parser.add_argument("--cache", type=Path, help="keep model scores in this file between runs")
    options = parser.parse_args()
    models = CachingModels(options.cache, options.models)
    own = examples_of("fitting", models, "careful")
    (FOLDER / options.models).mkdir(exist_ok=True)
    for profile, tolerance in TOLERANCES.items():
        if profile == "fast":
            own = examples_of("fitting", models, profile)
        weights = train(own, PRIOR) | _HELD
        if options.models == "multilingual" and profile != "fast":
            tolerance = min(tolerance, _MULTILINGUAL_TOLERANCE)
        # A dozen weights cannot learn so many questions by heart, so the same ones also set the threshold.
        fitted = fit(
            own,
            profile=profile,
            digests=models.digests(profile),
            tolerance=tolerance,
            prior=Prior(Combiner(weights=weights), stiffness=None),
            data="model-labelled cases that the judge was not trained on",
            today=datetime.now(UTC).date(),
            languages=models.languages,
        )
        (FOLDER / options.models / f"{profile}.json").write_text(fitted.model_dump_json(indent=1) + "\n")
        fitted = fitted.model_copy(update={"outdated_evidence": _outdated_first(models, profile)})
        (FOLDER / options.models / f"{profile}.json").write_text(fitted.model_dump_json(indent=1) + "\n")
        print(
            f"{profile}: threshold {fitted.threshold:.3f}, {fitted.unsupported_rate:.1%} unsupported and "
            f"{fitted.abstention_rate:.1%} needless abstentions; {fitted.combiner}"
        )


if __name__ == "__main__":
    main()
