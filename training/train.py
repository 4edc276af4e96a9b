"""Remakes a shipped change, as FOLDER/NAME.safetensors, with checkpoints beside it.

python -m training.train STEP FOLDER

The steps build on each other, so run them in the order listed, and ship the re-ranker before the rest.
"""

import argparse
import json
import random
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

import torch

from attestmem.models.inference import Models
from attestmem.models.pins import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER
from training import kept_out
from training.cases import Case
from training.fitting import fit, likeness, network_of
from training.network import Network
from training.pairs import Pair, tasks
from training.recipes import RECIPES
from training.sampling import draw, fewest, hardest

SEED = 0
# Only the multilingual judge learns from these: they did not improve the English one.
_SPARE = (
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
_ENGLISH_CASES = 130
_SCORED = "scored-pairs.json"


def reranker(folder: Path) -> None:
    cases = [case for case in _english() if case.trade not in _SPARE] + kept_out.more_cases()
    drawn = _draw(cases, DEFAULT_EMBEDDER)
    network = network_of(RECIPES["reranker"], SEED)
    logits = iter(_train(network, [pair for pairs in drawn for pair in pairs], folder / "reranker"))
    scored = [[(astuple(pair), next(logits)) for pair in pairs] for pairs in drawn]
    (folder / _SCORED).write_text(json.dumps(scored))


def reader(folder: Path) -> None:
    _train(network_of(RECIPES["reader"], SEED), _hard_pairs(folder), folder / "reader")


def multilingual_reranker(folder: Path) -> None:
    """The English pairs that the shipped re-ranker finds hardest, and other languages drawn twice over."""
    pairs = [pair for pairs in _draw(_other_languages() * 2, MULTILINGUAL_EMBEDDER) for pair in pairs]
    models = Models()
    for own in _draw(_english(), DEFAULT_EMBEDDER):
        ranked = models.rerank([(pair.question, pair.passage) for pair in own])
        pairs += hardest(own, [each.logit for each in ranked])
    _train(network_of(RECIPES["multilingual_reranker"], SEED), pairs, folder / "multilingual_reranker")


def multilingual_reader_begun(folder: Path) -> None:
    """It is slow to train, so it sees few pairs of each request, and only some of the English cases."""
    chance = random.Random(SEED)
    drawn = _draw(_other_languages(), MULTILINGUAL_EMBEDDER)
    drawn += _draw(chance.sample(_english(), _ENGLISH_CASES), DEFAULT_EMBEDDER)
    pairs = [pair for own in drawn for pair in fewest(own, chance)]
    _train(network_of(RECIPES["multilingual_reader"], SEED), pairs, folder / "multilingual_reader_begun")


def multilingual_reader(folder: Path) -> None:
    """A second pass, on synonyms and whole paragraphs in the other languages."""
    chance, network = random.Random(SEED), network_of(RECIPES["multilingual_reader"], SEED)
    network.load(folder / "multilingual_reader_begun.safetensors")
    cases = [case for case in kept_out.more_cases("*") if case.language != "en"]
    pairs = [pair for own in _draw(cases, MULTILINGUAL_EMBEDDER) for pair in fewest(own, chance)]
    _train(network, pairs, folder / "multilingual_reader")


def _is_english(case: Case) -> bool:
    return case.language == "en" and not case.trade.startswith(_MIXED)


def _english() -> list[Case]:
    return [case for case in kept_out.cases("training") if _is_english(case)]


def _other_languages() -> list[Case]:
    return [case for case in kept_out.cases("training") if not _is_english(case)]


def _draw(cases: Sequence[Case], embedder: str) -> list[list[Pair]]:
    asked = tasks(cases)
    return draw(asked, likeness(asked, embedder), random.Random(SEED))


def _hard_pairs(folder: Path) -> list[Pair]:
    """Chosen by the logit that the re-ranker gave each pair just before it learnt it."""
    return [
        pair
        for task in json.loads((folder / _SCORED).read_text())
        for pair in hardest([Pair(*fields) for fields, _ in task], [logit for _, logit in task])
    ]


def _train(network: Network, pairs: list[Pair], stem: Path) -> list[float]:
    print(f"{len(pairs)} pairs, of which {sum(pair.answers for pair in pairs)} answer", flush=True)
    logits = fit(network, pairs, SEED, lambda seen: network.save(Path(f"{stem}-{seen:06}.safetensors")))
    network.save(Path(f"{stem}.safetensors"))
    return logits


def main() -> None:
    every = (reranker, reader, multilingual_reranker, multilingual_reader_begun, multilingual_reader)
    steps = {step.__name__: step for step in every}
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
