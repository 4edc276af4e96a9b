"""RE-call's abstention ladder: ever more of the turns that resemble the question are removed."""

import csv
import math
import re
from collections import Counter
from pathlib import Path

import numpy as np

from attestmem.recall.calibration.parameters import Calibration
from attestmem.recall.fitting import metrics
from benchmarks.quality.bench import Asked, Bench, auc, removed

RUNGS = (0.0, 0.25, 0.5, 0.75, 1.0)
_K1, _B = 1.5, 0.75


def bm25_order(question: str, texts: dict[str, str]) -> list[str]:
    counts = {ref: Counter(re.findall(r"[a-z0-9]+", text.lower())) for ref, text in texts.items()}
    holders = Counter(word for words in counts.values() for word in words)
    average = sum(words.total() for words in counts.values()) / len(counts)
    asked = re.findall(r"[a-z0-9]+", question.lower())
    idf = {word: math.log(1 + (len(counts) - holders[word] + 0.5) / (holders[word] + 0.5)) for word in asked}

    def score(words: Counter[str]) -> float:
        damping = _K1 * (1 - _B + _B * words.total() / average)
        return sum(idf[word] * words[word] * (_K1 + 1) / (words[word] + damping) for word in asked)

    return sorted(counts, key=lambda ref: (-score(counts[ref]), ref))


def ladder(locomo: Bench, path: Path, systems: dict[str, Calibration | None]) -> dict[str, dict[str, object]]:
    """Each question sees its own conversation and the next two, and names no subject."""
    subjects = sorted({record.subject for record in locomo.records.values()})
    for place, subject in enumerate(subjects):
        for step in range(3):
            locomo.memory.grant(f"reader of {subject}", subject=subjects[(place + step) % len(subjects)])
    rows = list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
    by_id = {question.id: question for question in locomo.questions}
    originals: list[Asked] = []
    rungs: dict[float, list[Asked]] = {rung: [] for rung in RUNGS}
    for labelled in (by_id[row["id"]] for row in rows):
        question, principal = labelled.model_copy(update={"subject": None}), f"reader of {labelled.subject}"
        turns = {ref: each.text for ref, each in locomo.records.items() if each.subject == labelled.subject}
        others = [ref for ref in bm25_order(question.question, turns) if ref not in question.evidence]
        originals.append(Asked(question, principal=principal))
        for rung, asked in rungs.items():
            asked.append(removed(question, others[: int(rung * len(others))], principal))

    labels = np.repeat([True, False], len(rows))
    columns: dict[str, dict[str, object]] = {"RE-call": {}}
    for rung in RUNGS:
        published = np.array([float(row[column]) for column in ("original", f"r{rung:.2f}") for row in rows])
        columns["RE-call"][f"Rung {rung:g}"] = metrics.auc(published, labels)
    for name, calibration in systems.items():
        whole = locomo.run(originals, calibration)
        columns[name] = {
            f"Rung {r:g}": auc(whole + locomo.run(asked, calibration)) for r, asked in rungs.items()
        }
    return columns
