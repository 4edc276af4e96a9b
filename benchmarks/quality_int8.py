"""What int8 costs: the same questions with the models in int8 and in float32.

python benchmarks/quality_int8.py FOLDER [--every N]
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from unittest import mock

import numpy as np
from quality_recall import Asked, auc, bench, table

from attestmem.models import graph
from attestmem.models.inference import Models
from attestmem.recall.calibration.parameters import default_calibration


def in_float32(cache: str) -> Models:
    def dense(self: graph._Graph, states: str, name: str, *, bias: bool = True) -> str:
        if bias:
            return self.exact_dense(states, name)
        return self.node("MatMul", states, self._constant(self._weight(f"{name}.weight").T))

    models = Models()
    with (
        mock.patch.object(graph._Graph, "_dense", dense),
        mock.patch.dict(os.environ, ATTESTMEM_MODEL_CACHE=cache),
    ):
        models.load()
    return models


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds records.jsonl and questions.jsonl")
    parser.add_argument("--every", type=int, default=4, metavar="N", help="ask every Nth question")
    options = parser.parse_args()
    columns: dict[str, dict[str, object]] = {}
    runs = []
    with TemporaryDirectory() as cache:
        for name, models in (("float32", in_float32(cache)), ("int8", Models())):
            models.load()
            with bench(options.folder, models) as data:
                began = process_time()
                trials = data.run(
                    map(Asked, data.questions[:: options.every]), default_calibration("careful")
                )
                spent = round(1000 * (process_time() - began) / len(trials))
            columns[name] = {"Questions": len(trials), "AUC": auc(trials), "CPU ms a recall": spent}
            runs.append(trials)
    pairs = list(zip(*runs, strict=True))
    columns["int8"]["Mean change in confidence"] = float(
        np.mean([abs(a.confidence - b.confidence) for a, b in pairs])
    )
    columns["int8"]["Verdicts changed"] = sum(a.outcome != b.outcome for a, b in pairs)
    table("Precision", columns)


if __name__ == "__main__":
    main()
