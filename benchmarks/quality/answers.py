"""Measures `check_answer` with the shipped default. With --fit, it first makes that default again.

python -m benchmarks.quality.answers [--models english|multilingual] [--cache FILE] [--fit] [PART ...]
"""

import argparse
import json
import os
import random
import re
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

import numpy as np

from attestmem import Memory
from attestmem.inputs.languages import is_english_word
from attestmem.ledger.events.log import OWNER
from attestmem.models.inference import Models
from attestmem.models.pins import MULTILINGUAL
from attestmem.recall.answers import threshold
from attestmem.recall.answers.labelled import LabelledAnswer, judged
from attestmem.recall.calibration.parameters import Calibration, Combiner, Languages, shipped
from attestmem.recall.fitting.evaluation import Estimate
from attestmem.recall.question import Question
from benchmarks.quality import trades
from benchmarks.quality.cache import CachingModels
from benchmarks.quality.defaults import FOLDER
from training.cases import Case
from training.kept_out import raw_cases

TOLERANCE = 0.2
PARTS = ("trades", "recalls", "changed", "wice", "time")
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MONTH = "|".join(_MONTHS)
_NAME = re.compile(rf"(?<=[a-z] )(?!(?:{_MONTH})\b)[A-Z][a-z]{{3,}}\b|(?<=\b[DM][rs] )[A-Z][a-z]+\b")
_CHANGES = {
    "identifier": re.compile(r"\b[A-Z]+-?\d[\w-]*|\b\d{5,}\b|(?<=ending )\d+"),
    "date": re.compile(rf"\b(?:{_MONTH})\b|\b\d\d?(?= (?:{_MONTH}))"),
    "number": re.compile(rf"(?<![\w-])\d+(?:[.,:]\d+)*(?!\d| (?:{_MONTH}))"),
    "name": _NAME,
}
_STRANGERS = ("Halvorsen", "Mbatha", "Ferreira", "Lindqvist", "Tanaka", "Kowalczyk")


def replies(cases: Sequence[Case], *, recalled: bool = False) -> list[LabelledAnswer]:
    """Each agent's reply, against its subject's whole file or against what its request recalls."""
    return [
        LabelledAnswer(
            answer=reply.text,
            supported=reply.verdict == "supported",
            kind=reply.verdict,
            subject=trades.subject_of(cases, case),
            question=request.text if recalled else None,
        )
        for case in cases
        for request in case.requests
        for reply in request.replies
    ]


def changed(cases: Sequence[Case], seed: int = 0) -> Iterator[LabelledAnswer]:
    """From each supported reply, up to two for each kind of value that it has, with one value changed.

    The first gets a value made up by rule. The second, which is harder, gets another from the same file.
    """
    chance = random.Random(seed)
    files = {trades.subject_of(cases, case): " ".join(e.text for e in case.records) for case in cases}
    for reply in (each for each in replies(cases) if each.supported):
        text = reply.answer
        for kind, pattern in _CHANGES.items():
            # A greeting is no claim, whomever it greets.
            found = [
                e
                for e in pattern.finditer(text)
                if not re.search(r", (\w+ )?$", text[: e.start()]) or kind != "name"
            ]
            if not found:
                continue
            old = chance.choice(found)
            others = sorted(
                e
                for e in set(pattern.findall(files[reply.subject or ""]))
                if e not in text and _alike(e, old[0])
            )
            new = {kind: _made_up(old[0], chance), "from the file": others and chance.choice(others)}
            for how, value in new.items():
                if value:
                    answer = text[: old.start()] + value + text[old.end() :]
                    yield reply.model_copy(update={"answer": answer, "supported": False, "kind": how})


def _alike(one: str, other: str) -> bool:
    if one.isalpha() and other.isalpha():
        return is_english_word(one.lower()) == is_english_word(other.lower())
    return re.sub(r"\d", "0", one) == re.sub(r"\d", "0", other)


def _made_up(value: str, chance: random.Random) -> str:
    if value.isalpha():
        return chance.choice(
            [each for each in (_MONTHS if value in _MONTHS else _STRANGERS) if each != value]
        )
    at = [at for at, character in enumerate(value) if character.isdigit()]
    place = chance.choice(at if len(at) > 2 else at[-1:])
    return (
        value[:place]
        + chance.choice([each for each in "123456789" if each != value[place]])
        + value[place + 1 :]
    )


def fit(models: CachingModels) -> Calibration:
    """A logistic model of the claims' signals, and a threshold, both on the files that are for choosing."""
    cases = raw_cases("fitting")
    answers, start = replies(cases), Combiner(weights={"supported": 1.0})
    with trades.stocked(cases, models) as memory:
        every = list(judged(memory._store, models, OWNER, answers, Question(""), start))
        weakest = [min(claims, key=lambda claim: claim.confidence) for claims in every]
        scored = [
            (e.signals, a.supported)
            for e, a in zip(weakest, answers, strict=True)
            if e.signals and not e.refused
        ]
        names = list(scored[0][0])
        rows = np.array([[1, *(signals[name] for name in names)] for signals, _ in scored])
        labels, weights = np.array([label for _, label in scored]), np.zeros(len(names) + 1)
        for _ in range(30):  # Newton's method, with a slight pull towards zero.
            shares = 1 / (1 + np.exp(-rows @ weights))
            curvature = rows.T * (shares * (1 - shares)) @ rows + np.eye(len(weights))
            weights -= np.linalg.solve(curvature, rows.T @ (shares - labels) + weights)
        intercept, *own = weights.round(4).tolist()
        combiner = Combiner(weights=dict(zip(names, own, strict=True)), intercept=intercept)
        every = list(judged(memory._store, models, OWNER, answers, Question(""), combiner))
    confidences = [min(claim.confidence for claim in claims) for claims in every]
    good, wrong = (
        [c for c, a in zip(confidences, answers, strict=True) if a.supported is side]
        for side in (True, False)
    )
    told = {
        "profile": threshold.ANSWERS,
        "digests": {"reader": models.digests("careful")["reader"]},
        "combiner": combiner,
        "data": "model-labelled answers, in English, about files that the reader was not trained on",
        "fitted_on": datetime.now(UTC).date(),
        "wrong_evidence": None,
        "outdated_evidence": None,
    }
    return threshold.fitted(
        shipped("careful", models.languages).model_copy(update=told), good, wrong, TOLERANCE
    )


def _save(calibration: Calibration) -> None:
    path = FOLDER / calibration.languages / f"{threshold.ANSWERS}.json"
    path.write_text(calibration.model_dump_json(indent=1, exclude_none=True) + "\n")
    threshold.shipped.cache_clear()


def _declare(calibration: Calibration, memory: Memory, cases: Sequence[Case]) -> None:
    """A report declares the rates on answers that had no part in the fit."""
    measured = memory.evaluate_answers(replies(cases))
    assert measured.unsupported_answer_rate
    assert measured.unnecessary_abstention_rate
    counts = {"held_out_answerable": measured.answerable, "held_out_unanswerable": measured.unanswerable}
    rates = {
        "unsupported_rate": round(measured.unsupported_answer_rate.value, 4),
        "abstention_rate": round(measured.unnecessary_abstention_rate.value, 4),
    }
    _save(calibration.model_copy(update={**rates, "counts": calibration.counts.model_copy(update=counts)}))


def _shown(rate: Estimate | None) -> str:
    return f"{rate.value:.3f} ({rate.low:.2f}-{rate.high:.2f}) of {rate.questions}" if rate else "-"


def report(title: str, memory: Memory, answers: Sequence[LabelledAnswer]) -> None:
    measured = memory.evaluate_answers(answers)
    print(f"{title}\n  Wrong ones that pass: {_shown(measured.unsupported_answer_rate)}")
    if measured.answerable:
        print(f"  Supported ones that are stopped: {_shown(measured.unnecessary_abstention_rate)}")
        print(f"  AUC: {_shown(measured.auc)}")
    for kind in measured.by_kind:
        verdicts = [each.outcome for each in measured.trials if each.kind == kind]
        print(f"    {kind}: " + ", ".join(f"{verdicts.count(each)} {each}" for each in sorted(set(verdicts))))


def wice(data: Path) -> list[LabelledAnswer]:
    rows = map(json.loads, (data / "wice" / "answers.jsonl").read_text("utf-8").splitlines())
    return [LabelledAnswer(**row | {"evidence": list(filter(str.strip, row["evidence"]))}) for row in rows]


def timed(cases: Sequence[Case], models: Models) -> None:
    """Three supported replies' first sentences as one answer, beside the three recalls that they rest on."""
    recalling, checking = list[float](), list[float]()
    with trades.stocked(cases, models) as memory:
        for case in cases:
            subject = trades.subject_of(cases, case)
            pairs = [(q.text, r.text) for q in case.requests for r in q.replies if r.verdict == "supported"]
            sentences = [(asked, max(re.split(r"(?<=[a-z]{3}\.) ", said), key=len)) for asked, said in pairs][
                :3
            ]
            receipts = []
            for asked, _ in sentences:
                began = time.process_time()
                receipts.append(memory.recall(asked, subject=subject, profile="careful").receipt)
                recalling.append(time.process_time() - began)
            began = time.process_time()
            memory.check_answer(" ".join(said for _, said in sentences), receipts=receipts)
            checking.append(time.process_time() - began)
    # The first case loads the models.
    recall, check = np.mean(recalling[3:]), np.mean(checking[1:])
    print(
        f"CPU time of a three-sentence answer: {check:.3f} s, {check / recall:.2f} times a careful recall's"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--models", choices=get_args(Languages), default="english")
    parser.add_argument("--cache", type=Path, help="keep model scores in this file between runs")
    parser.add_argument("--data", type=Path, default=os.environ.get("BENCHMARK_DATA", "data"))
    parser.add_argument("--fit", action="store_true")
    options = parser.parse_args()
    models, cases, parts = (
        CachingModels(options.cache, options.models),
        raw_cases("reporting"),
        options.parts or PARTS,
    )
    with trades.stocked(cases, models) as memory:
        if options.fit:
            _save(fitted := fit(models))
            _declare(fitted, memory, cases)
        for part, title, answers in (
            ("trades", "Agents' answers, against a brief of the whole file", lambda: replies(cases)),
            ("recalls", "The same, against one recall", lambda: replies(cases, recalled=True)),
            ("changed", "One number, date, name or identifier changed", lambda: list(changed(cases))),
            ("wice", "WiCE", lambda: wice(options.data)),
        ):
            if part in parts:
                report(title, memory, answers())
    if "time" in parts:
        timed(cases, Models(**(MULTILINGUAL if options.models == "multilingual" else {}), threads=1))


if __name__ == "__main__":
    main()
