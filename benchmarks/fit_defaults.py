"""Fits the shipped calibrations on benchmarks/cases, and writes them to recall/.

    python benchmarks/fit_defaults.py [--cache FILE]
"""

import argparse
import json
import sys
from datetime import UTC, datetime
from pathlib import Path

from quality_cache import CachingModels

from attestmem.recall.examples import examples_for
from attestmem.recall.fitting import Prior, fit
from attestmem.recall.questions import Question

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from support.corpus import ListCorpus  # noqa: E402

TOLERANCES = {"careful": 0.12, "strict": 0.04, "fast": 0.15}
PRIOR = Prior({"literal": -5.0, "literal_complete": 7.0, "literal_coverage": 2.0}, stiffness=2.0)


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def case_examples(models, profile):
    for path in sorted((ROOT / "benchmarks" / "cases").glob("*.records.jsonl")):
        corpus = ListCorpus(rows(path), models)
        for row in rows(path.with_name(path.name.replace("records", "questions"))):
            question = Question(**row)

            def without(records, corpus=corpus, subject=question.subject):
                return corpus.where(lambda p: subject in (None, p.subject) and p.record not in records)

            yield from examples_for(question, frozenset(question.evidence), without, models, profile)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cache", type=Path, help="keep model scores in this file between runs")
    models = CachingModels(parser.parse_args().cache)
    for profile, tolerance in TOLERANCES.items():
        calibration = fit(
            list(case_examples(models, profile)),
            profile=profile,
            digests=models.digests(profile),
            tolerance=tolerance,
            prior=PRIOR,
            data="model-labelled cases from benchmarks/cases",
            today=datetime.now(UTC).date(),
        )
        (ROOT / "recall" / f"{profile}.json").write_text(calibration.model_dump_json(indent=1) + "\n")
        print(
            f"{profile}: threshold {calibration.threshold:.3f}; held out, {calibration.unsupported_rate:.1%} "
            f"unsupported and {calibration.abstention_rate:.1%} needless abstentions"
        )


if __name__ == "__main__":
    main()
