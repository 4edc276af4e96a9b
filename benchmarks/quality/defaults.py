"""Fits the shipped calibrations on the kept-out fitting cases, and writes them to recall/calibration/.

python -m benchmarks.quality.defaults [--models english|multilingual] [--cache FILE]
"""

import argparse
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

from attestmem.ledger.events.log import OWNER
from attestmem.recall.calibration.parameters import Combiner, Languages, Profile
from attestmem.recall.fitting.examples import make_examples
from attestmem.recall.fitting.fit import Prior, fit, train
from attestmem.recall.fitting.questions import distinct
from attestmem.recall.fitting.weights import Example
from benchmarks.quality import trades
from benchmarks.quality.cache import CachingModels
from training.kept_out import Group, cases, more_cases

FOLDER = Path(__file__).resolve().parents[2] / "recall" / "calibration"
TOLERANCES: dict[Profile, float] = {"careful": 0.15, "strict": 0.03, "fast": 0.1}
# These are stated beliefs, for the signals that the cases seldom have. The cases are too short to have a
# `place` at all: the odds of being the answer are taken to fall in proportion to the rank.
_BELIEFS = {"literal": 6.0, "place": -1.2, "rival": -8.0, "other_named": -2.0}
PRIOR = Prior(
    Combiner(weights=_BELIEFS | dict.fromkeys(("name_unsaid", "other_speaker", "date_unsaid"), -1.0)),
    stiffness=0.5,
)

# The multilingual judge has seen few paragraphs, so there the odds are also divided among the sentences.
_WARY_OF_PARAGRAPHS = {"sentences": _BELIEFS["place"]}
_MULTILINGUAL_TOLERANCE = 0.12


def examples_of(group: Group, models: CachingModels, profile: Profile) -> list[Example]:
    """`fast` has no judge, so it is fitted on the plainer lookups that it is meant for."""
    chosen = (
        more_cases() if profile == "fast" else cases(group, "en" if models.languages == "english" else "*")
    )
    with trades.stocked(chosen, models) as memory:
        questions = distinct(trades.labelled(chosen))
        return make_examples(memory._store, models, OWNER, questions, profile, models.languages)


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
        weights = train(own, PRIOR)
        if options.models == "multilingual" and profile != "fast":
            weights |= _WARY_OF_PARAGRAPHS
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
        print(
            f"{profile}: threshold {fitted.threshold:.3f}, {fitted.unsupported_rate:.1%} unsupported and "
            f"{fitted.abstention_rate:.1%} needless abstentions; {fitted.combiner}"
        )


if __name__ == "__main__":
    main()
