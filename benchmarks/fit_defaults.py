"""Fits the shipped calibrations on benchmarks/cases, and writes them to recall/.

python benchmarks/fit_defaults.py [--cache FILE]
"""

import argparse
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from quality_cache import CachingModels

from attestmem import Memory
from attestmem.importing import import_file
from attestmem.importing.questions.files import read_questions
from attestmem.ledger.events.log import OWNER
from attestmem.memory import scratch_store
from attestmem.recall.calibration.parameters import Profile
from attestmem.recall.fitting.examples import make_examples
from attestmem.recall.fitting.fit import Prior, fit
from attestmem.recall.fitting.questions import distinct
from attestmem.recall.fitting.weights import Example

ROOT = Path(__file__).resolve().parent.parent
TOLERANCES: dict[Profile, float] = {"careful": 0.1, "strict": 0.03, "fast": 0.1}
# These are stated beliefs. The cases seldom match by the letter, and have no long conversation.
PRIOR = Prior(
    {"literal": -5.0, "literal_complete": 7.0, "literal_coverage": 2.0, "turn.nothing_near": -2.5},
    stiffness=2.5,
)


def examples_of(memory: Memory, models: CachingModels, path: Path, profile: Profile) -> list[Example]:
    questions = distinct(read_questions(path).questions)
    made = make_examples(memory._store, models, OWNER, questions, profile)
    return [replace(each, group=f"{path.name.split('.')[0]}/{each.group}") for each in made]


def case_examples(models: CachingModels) -> dict[Profile, list[Example]]:
    examples: dict[Profile, list[Example]] = {"careful": [], "fast": []}
    for path in sorted((ROOT / "benchmarks" / "cases").glob("*.records.jsonl")):
        questions = path.with_name(path.name.replace("records", "questions"))
        with scratch_store(models) as memory:
            import_file(memory, path)
            for profile, found in examples.items():
                found += examples_of(memory, models, questions, profile)
    return {**examples, "strict": examples["careful"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cache", type=Path, help="keep model scores in this file between runs")
    models = CachingModels(parser.parse_args().cache)
    examples = case_examples(models)
    for profile, tolerance in TOLERANCES.items():
        fitted = fit(
            examples[profile],
            profile=profile,
            digests=models.digests(profile),
            tolerance=tolerance,
            prior=PRIOR,
            data="the model-labelled cases in benchmarks/cases",
            today=datetime.now(UTC).date(),
            like_traffic=False,
        )
        (ROOT / "recall" / f"{profile}.json").write_text(fitted.model_dump_json(indent=1) + "\n")
        print(
            f"{profile}: threshold {fitted.threshold:.3f}; held out, {fitted.unsupported_rate:.1%} "
            f"unsupported and {fitted.abstention_rate:.1%} needless abstentions"
        )


if __name__ == "__main__":
    main()
