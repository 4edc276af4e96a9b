"""Prints the recall-quality figures of docs/recall-quality.md, through the product's own recall.

python benchmarks/quality.py [--data DIR] [--cache FILE] [--plots DIR] [PART ...]
"""

import argparse
from datetime import UTC, datetime
from pathlib import Path

from quality_cache import CachingModels
from quality_ladder import ladder
from quality_recall import Asked, Bench, arrays, auc, bench, removed, table
from quality_signals import worth

from attestmem.ledger.events.log import OWNER
from attestmem.recall.calibration.parameters import PROFILES, Calibration, default_calibration
from attestmem.recall.fitting import metrics, plots
from attestmem.recall.fitting.evaluation import Trial, summarise
from attestmem.recall.fitting.examples import make_examples
from attestmem.recall.fitting.fit import Prior, fit
from attestmem.recall.fitting.questions import distinct
from attestmem.recall.fitting.weights import Example

ROOT = Path(__file__).resolve().parent.parent
PARTS = ("near_miss", "squad", "locomo", "ladder", "signals")
DEFAULTS: dict[str, Calibration | None] = {"Cosine": None, **{p: default_calibration(p) for p in PROFILES}}
TOLERANCE = 0.05


def answered(trials: list[Trial]) -> float:
    return sum(each.outcome == "found" for each in trials) / len(trials)


def with_interval(trials: list[Trial]) -> str:
    low, high = metrics.resampled(metrics.auc, *arrays(trials))
    return f"{auc(trials):.3f} ±{(high - low) / 2:.2f}"


def figures(trials: list[Trial], *, gated: bool) -> dict[str, object]:
    good = [each for each in trials if each.answerable]
    kinds = {
        "evidence removed": [each for each in trials if each.kind == "removed"],
        "unanswerable as labelled": [t for t in trials if not t.answerable and t.kind != "removed"],
    }
    found: dict[str, object] = {"Evidence in the top 5": sum(bool(each.hit) for each in good) / len(good)}
    found |= {f"AUC, {name}": with_interval(good + bad) for name, bad in kinds.items() if bad}
    if gated:
        found["Answered: answerable"] = answered(good)
        found |= {f"Answered: {name}": answered(bad) for name, bad in kinds.items() if bad}
        found["ECE, labelled questions"] = metrics.calibration_error(
            *arrays([t for t in trials if t.kind != "removed"])
        )
        if kinds["evidence removed"]:
            found["ECE, answerable and removed"] = metrics.calibration_error(
                *arrays(good + kinds["evidence removed"])
            )
    return found


def by_default(data: Bench, asked: list[Asked]) -> dict[str, dict[str, object]]:
    return {name: figures(data.run(asked, each), gated=bool(each)) for name, each in DEFAULTS.items()}


def examples_by_subject(data: Bench) -> dict[str, list[Example]]:
    subjects = sorted({question.subject or "" for question in data.questions})
    asked = {s: distinct(question for question in data.questions if question.subject == s) for s in subjects}
    return {s: make_examples(data.memory._store, data.models, OWNER, asked[s], "careful") for s in subjects}


def calibrated(
    data: Bench, asked: list[Asked], examples: dict[str, list[Example]], *, labelled: bool
) -> list[Trial]:
    """Each conversation under what `attestmem calibrate` fits on the others.

    Without `labelled`, it is given their answerable questions only.
    """
    trials = []
    for subject in examples:
        others = [each for other, group in examples.items() if other != subject for each in group]
        calibration = fit(
            [each for each in others if labelled or each.answerable or each.hard_negative],
            profile="careful",
            digests=data.models.digests("careful"),
            tolerance=TOLERANCE,
            prior=Prior(default_calibration("careful").combiner.weights),
            data="the other conversations",
            today=datetime.now(UTC).date(),
        )
        trials += data.run((each for each in asked if each.question.subject == subject), calibration)
    return trials


def locomo(data: Bench, examples: dict[str, list[Example]], folder: Path | None) -> None:
    asked = [*map(Asked, data.questions), *(removed(q) for q in data.questions if q.answerable)]
    columns = by_default(data, asked)
    trials = calibrated(data, asked, examples, labelled=True)
    columns["careful, calibrated"] = figures(trials, gated=True)
    columns["careful, calibrated on answerable only"] = figures(
        calibrated(data, asked, examples, labelled=False), gated=True
    )
    table("LoCoMo", columns)
    kinds = sorted({each.kind or "" for each in trials if each.answerable})
    ids = {kind: {each.id for each in trials if each.kind == kind} for kind in kinds}
    by_kind = {kind: figures([t for t in trials if t.id in ids[kind]], gated=False) for kind in kinds}
    table("LoCoMo by kind, calibrated", by_kind)
    if folder:
        evaluation = summarise([each for each in trials if each.kind != "removed"])
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "reliability.svg").write_text(
            plots.reliability(evaluation, "Reliability on LoCoMo, held out")
        )
        (folder / "risk-coverage.svg").write_text(
            plots.risk_coverage(evaluation, "Risk and coverage on LoCoMo, held out")
        )


def near_miss(data: Bench) -> None:
    columns: dict[str, dict[str, object]] = {}
    for profile in PROFILES:
        trials = data.memory.evaluate(data.questions, profile=profile).trials
        good, bad = ([t for t in trials if t.answerable is side] for side in (True, False))
        wrong = [t for t in bad if t.kind in ("wrong_person", "wrong_identifier")]
        columns[profile] = {
            f"Answered, of {len(good)}": sum(t.outcome == "found" for t in good),
            f"Refused, of {len(bad)}": sum(t.outcome != "found" for t in bad),
            f"Wrong person or identifier answered, of {len(wrong)}": sum(t.outcome == "found" for t in wrong),
        }
    table("Near misses", columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument(
        "--data", type=Path, default=ROOT.parent / "shared" / "data", help="holds locomo/ and squad/"
    )
    parser.add_argument("--cache", type=Path, help="keep model scores in this file between runs")
    parser.add_argument("--plots", type=Path, help="write LoCoMo's plots to this folder")
    options = parser.parse_args()
    parts = set(options.parts or PARTS)
    if not parts <= set(PARTS):
        parser.error(f"a PART is one of {', '.join(PARTS)}")
    if parts != {"near_miss"} and not (options.data / "locomo").is_dir():
        parser.error(f"there is no locomo/ in {options.data}; name the data with --data")
    models = CachingModels(options.cache)
    if "near_miss" in parts:
        with bench(ROOT / "tests" / "recall" / "near_miss", models) as data:
            near_miss(data)
    if "squad" in parts:
        with bench(options.data / "squad", models) as data:
            table("SQuAD", by_default(data, [*map(Asked, data.questions)]))
    if parts & {"locomo", "ladder", "signals"}:
        with bench(options.data / "locomo", models) as data:
            examples = examples_by_subject(data) if parts & {"locomo", "signals"} else {}
            if "locomo" in parts:
                locomo(data, examples, options.plots)
            if "ladder" in parts:
                systems = {name: DEFAULTS[name] for name in ("Cosine", "careful", "fast")}
                table("Ladder, AUC", ladder(data, options.data / "locomo" / "ladder.csv", systems))
            if "signals" in parts:
                table("Signals left out", worth(examples))


if __name__ == "__main__":
    main()
