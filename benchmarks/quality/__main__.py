"""Prints the recall-quality figures of docs/recall-quality.md, through the product's own recall.

python -m benchmarks.quality [--data DIR] [--release PYTHON] [--cache FILE] [--every N] [PART ...]
"""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from attestmem.recall.calibration.parameters import Calibration, Profile, shipped
from attestmem.recall.fitting import metrics
from attestmem.recall.fitting.evaluation import Trial
from attestmem.recall.gate.plan import plan
from benchmarks.quality import trades
from benchmarks.quality.bench import Asked, Tried, arrays, auc, bench, removed, table
from benchmarks.quality.cache import CachingModels
from benchmarks.quality.gatemem import gatemem
from benchmarks.quality.ladder import ladder
from benchmarks.quality.names import swapped
from benchmarks.quality.signals import worth
from benchmarks.quality.speed import times
from training.cases import Case
from training.kept_out import cases, raw_cases

PROFILES: tuple[Profile, ...] = ("fast", "careful", "strict")
SYSTEMS = ("cosine", *PROFILES)
OWN_DATA = ("raw", "trades", "names", "signals", "languages")
PUBLIC_DATA = {name: name for name in ("gatemem", "locomo", "realtalk", "mtrag", "squad", "xquad")} | {
    "ladder": "locomo",
    "speed": "locomo",
}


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
        found["Answered with labelled evidence"] = sum(isinstance(t, Tried) and t.right for t in good) / len(
            good
        )
        found["Answered: answerable"] = answered(good)
        found |= {f"Answered: {name}": answered(bad) for name, bad in kinds.items() if bad}
    return found


def systems(models: CachingModels, names: Sequence[str]) -> dict[str, Calibration | None]:
    every = {"cosine": None, **{each: shipped(each, models.languages) for each in PROFILES}}
    return {name: every[name] for name in names}


def kept_out(chosen: list[Case], models: CachingModels, names: Sequence[str]) -> dict[str, dict[str, object]]:
    with trades.stocked(chosen, models) as memory:
        return {
            each: trades.figures(list(trades.outcomes(chosen, memory, each)))
            for each in PROFILES
            if each in names
        }


def speed(folder: Path, release: str | None, every: int) -> dict[str, dict[str, object]]:
    """On one conversation of LoCoMo."""
    records, questions = (
        list(map(json.loads, (folder / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()))
        for name in ("records", "questions")
    )
    subject = records[0]["subject"]
    asked = [
        q["question"] for q in questions if q["subject"] == subject and len(plan(q["question"]).parts) == 1
    ]
    installed: dict[str, tuple[str, dict[str, str]]] = {
        "careful": (sys.executable, {}),
        "fast": (sys.executable, {"profile": "fast"}),
    }
    spent = times(
        ({"Earlier release": (release, {})} if release else {}) | installed,
        [each for each in records if each["subject"] == subject],
        [{"query": each, "subject": subject} for each in asked[::every]],
    )
    return {
        name: {
            f"{clock}, p{share}, ms": round(1000 * np.percentile(each, share))
            for clock, each in zip(("Elapsed", "CPU"), zip(*own, strict=True), strict=True)
            for share in (50, 95)
        }
        for name, own in spent.items()
    }


def run(part: str, options: argparse.Namespace) -> None:
    models = CachingModels(options.cache, "multilingual" if part in ("languages", "xquad") else "english")
    folder, every = options.data / PUBLIC_DATA[part] if part in PUBLIC_DATA else Path(), options.every
    match part:
        case "raw":
            table("Raw files kept out of training", kept_out(raw_cases("reporting"), models, options.system))
        case "trades":
            table("Trades kept out of training", kept_out(cases("reporting", "en"), models, options.system))
        case "languages":
            others = [each for each in cases("reporting") if each.language != "en"]
            table("Multilingual store: six other languages", kept_out(others, models, options.system))
            table("Multilingual store: raw files", kept_out(raw_cases("reporting"), models, options.system))
        case "names":
            table("Swapped names", {"careful": swapped(models)})
        case "signals":
            table("Signals", {"AUC": worth(models)})
        case "gatemem":
            table("GateMem", {"careful": gatemem(folder, models, every)})
        case "speed":
            table("A recall", speed(folder, options.release, every))
        case "xquad":
            sets = {}
            for name in ("de", "es", "en-asked-in-de"):
                with bench(folder / name, models) as data:
                    trials = data.run(map(Asked, data.questions[::every]), shipped("careful", "multilingual"))
                sets[name] = figures(trials, gated=True)
            table("XQuAD", sets)
        case "ladder":
            with bench(folder, models) as data:
                chosen = {
                    name: each for name, each in systems(models, options.system).items() if name != "strict"
                }
                table("Ladder, AUC", ladder(data, folder / "ladder.csv", chosen))
        case _:
            with bench(folder, models) as data:
                questions = data.questions[::every]
                again = [
                    removed(each) for each in questions if each.answerable and part in ("locomo", "realtalk")
                ]
                asked, compared = [*map(Asked, questions), *again], systems(models, options.system)
                table(
                    part,
                    {n: figures(data.run(asked, each), gated=bool(each)) for n, each in compared.items()},
                )


def main() -> None:
    every_part = [*OWN_DATA, *PUBLIC_DATA]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"any of {', '.join(every_part)}; by default all"
    )
    parser.add_argument("--data", type=Path, default=os.environ.get("BENCHMARK_DATA", "data"))
    parser.add_argument(
        "--release", metavar="PYTHON", help="the Python of an earlier release, to time beside this"
    )
    parser.add_argument("--cache", type=Path, help="keep model scores in this file between runs")
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="take every Nth public question or episode"
    )
    parser.add_argument(
        "--system", type=lambda names: names.split(","), default=SYSTEMS, help=f"some of {','.join(SYSTEMS)}"
    )
    options = parser.parse_args()
    for part in (parts := options.parts or every_part):
        if part not in every_part:
            parser.error(f"a PART is one of {', '.join(every_part)}")
        if part in PUBLIC_DATA and not ((options.data / PUBLIC_DATA[part]).is_dir()):
            parser.error(f"name a folder that holds {PUBLIC_DATA[part]}/ with --data; see docs/benchmarks.md")
    for part in parts:
        run(part, options)


if __name__ == "__main__":
    main()
