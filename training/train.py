"""Remakes a shipped change, as FOLDER/NAME.safetensors, with checkpoints beside it.

python -m training.train STEP FOLDER

The steps build on each other's files, so run them in the order listed.
"""

import argparse
import json
import random
from collections.abc import Sequence
from dataclasses import astuple, replace
from pathlib import Path
from statistics import median

import torch

from attestmem.models.pins import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER
from training import kept_out
from training.cases import Case
from training.fitting import fit, likeness, network_of, score
from training.network import Network
from training.pairs import Pair, tasks
from training.recipes import RECIPES
from training.sampling import draw, hardest

SEED = 0
# The re-ranker and the reader's first pass do without these trades, so that its second pass has new ones.
SECOND_PASS = (
    "branch_complaints",
    "cardiology",
    "claims_handling",
    "commercial_insurance",
    "prose_geography",
    "prose_society",
    "prose_technology",
    "savings_and_loans",
    "thread_office_projects",
)
# English records that are asked about in other languages.
_MIXED = "asked_in_other_languages"
_SCORED = "scored-pairs.json"

# For each task, its pairs and the re-ranker's logit for each.
_Scored = list[tuple[list[Pair], list[float]]]


def reranker(folder: Path) -> None:
    cases = [case for case in _english() if case.trade not in SECOND_PASS] + kept_out.more_cases()
    drawn = _draw(cases, DEFAULT_EMBEDDER)
    network = network_of(RECIPES["reranker"], SEED)
    logits = iter(_train(network, [pair for pairs in drawn for pair in pairs], folder / "reranker-whole"))
    scored = [[(astuple(pair), next(logits)) for pair in pairs] for pairs in drawn]
    (folder / _SCORED).write_text(json.dumps(scored))


def reader_first_pass(folder: Path) -> None:
    pairs = [pair for task in _scored(folder) for pair in hardest(*task)]
    _train(network_of(RECIPES["reader"], SEED), pairs, folder / "reader-first")


def reader(folder: Path) -> None:
    """The new trades, and the harder half of the first pass once more, at half the rate."""
    network = network_of(replace(RECIPES["reader"], rate=RECIPES["reader"].rate / 2), SEED)
    network.load(folder / "reader-first.safetensors")
    _train(network, _new_pairs(folder) + _harder_half(_scored(folder)), folder / "reader")


def multilingual(folder: Path) -> None:
    """The reader's English pairs, and the few cases in other languages drawn twice over."""
    others = [case for case in kept_out.cases("training") if not _is_english(case)]
    pairs = [pair for pairs in _draw(others * 2, MULTILINGUAL_EMBEDDER) for pair in pairs]
    pairs += [pair for task in _scored(folder) for pair in hardest(*task)] + _new_pairs(folder)
    _train(network_of(RECIPES["multilingual"], SEED), pairs, folder / "multilingual")


def _is_english(case: Case) -> bool:
    return case.language == "en" and not case.trade.startswith(_MIXED)


def _english() -> list[Case]:
    return [case for case in kept_out.cases("training") if _is_english(case)]


def _draw(cases: Sequence[Case], embedder: str) -> list[list[Pair]]:
    asked = tasks(cases)
    return draw(asked, likeness(asked, embedder), random.Random(SEED))


def _scored(folder: Path) -> _Scored:
    stored = json.loads((folder / _SCORED).read_text())
    return [([Pair(*fields) for fields, _ in task], [logit for _, logit in task]) for task in stored]


def _new_pairs(folder: Path) -> list[Pair]:
    drawn = _draw([case for case in _english() if case.trade in SECOND_PASS], DEFAULT_EMBEDDER)
    network = network_of(RECIPES["reranker"])
    network.load(folder / "reranker-whole.safetensors")
    logits = iter(score(network, [(pair.question, pair.passage) for pairs in drawn for pair in pairs]))
    return [pair for pairs in drawn for pair in hardest(pairs, [next(logits) for _ in pairs])]


def _harder_half(scored: _Scored) -> list[Pair]:
    """Of the pairs that answer, and of those that do not, the half that the re-ranker judged worse."""
    errors = []
    for pairs, logits in scored:
        kept = hardest(pairs, logits)
        errors += [(p, -x if p.answers else x) for p, x in zip(pairs, logits, strict=True) if p in kept]
    middle = {side: median(error for pair, error in errors if pair.answers == side) for side in (True, False)}
    return [pair for pair, error in errors if error > middle[pair.answers]]


def _train(network: Network, pairs: list[Pair], stem: Path) -> list[float]:
    print(f"{len(pairs)} pairs, of which {sum(pair.answers for pair in pairs)} answer", flush=True)
    logits = fit(network, pairs, SEED, lambda seen: network.save(Path(f"{stem}-{seen:06}.safetensors")))
    network.save(Path(f"{stem}.safetensors"))
    return logits


def main() -> None:
    steps = {step.__name__: step for step in (reranker, reader_first_pass, reader, multilingual)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("step", choices=steps)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    # Sums in another order round differently, so the seed only repeats a run on as many threads.
    torch.set_num_threads(1)
    options.folder.mkdir(parents=True, exist_ok=True)
    steps[options.step](options.folder)


if __name__ == "__main__":
    main()
