"""Trains a change further, from FOLDER/start/NAME.safetensors, and saves it in FOLDER with checkpoints.

python -m training.train NAME FOLDER --clinical DIR

The re-ranker comes first: the others learn from the pairs that it found hardest.
"""

import argparse
import json
import random
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

import torch

from attestmem.models.pins import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER
from training import claims, kept_out, relations, sampling
from training.cases import RAW, Case, read_all, read_clinical
from training.fitting import fit, likeness, network_of
from training.pairs import Pair, tasks
from training.recipes import RECIPES

SEED = 0
# English records that are asked about in other languages.
_MIXED = "asked_in_other_languages"
# The share of the tidy cases that is drawn again, so that what they taught is kept.
_TIDY = 0.2
# The records of a small store, and the characters of a brief pair.
_SMALL, _BRIEF = 6, 330
_SCORED = "scored-pairs.json"


def reranker(folder: Path, clinical: Path) -> None:
    """Every request of the raw files, with the pairs that answer or relate twice over."""
    chance = random.Random(SEED)
    tidy = [case for case in kept_out.cases("training") + kept_out.more_cases() if _is_english(case)]
    raw = kept_out.raw_cases("training") + read_clinical(clinical)
    drawn = _draw(raw + chance.sample(tidy, int(_TIDY * len(tidy))), DEFAULT_EMBEDDER)
    drawn += [[pair] for pair in relations.unasked(tasks(raw))]
    pairs = [pair for own in drawn for pair in own]
    again = [pair for pair in pairs if pair.answers and (pair.head or ("past", False) in pair.needs)]
    logits = iter(_train("reranker", pairs + again, folder))
    (folder / _SCORED).write_text(
        json.dumps([[(astuple(pair), next(logits)) for pair in own] for own in drawn])
    )


def reader(folder: Path, clinical: Path) -> None:
    """Few pairs teach the rarer relations, so it sees those twice."""
    pairs = _hard_pairs(folder)
    rare = [pair for pair in pairs if {"amends", "retracts", "disputes", "completes"} & set(pair.labels)]
    _train("reader", pairs + rare + _claims(clinical), folder)


def reader_again(folder: Path, clinical: Path) -> None:
    """A short second pass: the small stores, and changes beside records that only look like them."""
    chance, hard, raw = random.Random(SEED), _hard_pairs(folder), kept_out.raw_cases("training")
    small = [case for case in raw if len(case.records) <= _SMALL]
    notes = [case for case in kept_out.cases("training", "en") if not case.records[0].speaker]
    pairs = [
        pair
        for own in _draw(small, DEFAULT_EMBEDDER)
        for pair in own
        if pair.answers or pair.head or chance.random() < 0.6
    ]
    pairs += [pair for pair in pairs if "completes" in pair.labels or dict(pair.needs).get("another")]
    for cases, count in ((raw, 520), (notes, 220)):
        alike = [pair for task in tasks(cases) for pair in relations.look_alike(task, chance)]
        pairs += chance.sample([pair for pair in alike if len(pair.question + pair.passage) < _BRIEF], count)
    brief = [pair for pair in hard if len(pair.question + pair.passage) < _BRIEF]
    pairs += chance.sample([pair for pair in brief if "replaces" in pair.labels], 300)
    pairs += chance.sample([pair for pair in brief if not pair.head], 550) + chance.sample(
        _claims(clinical), 140
    )
    _train("reader_again", pairs, folder, folder / "reader.safetensors")


def multilingual_reranker(folder: Path, clinical: Path) -> None:
    chance = random.Random(SEED)
    _train("multilingual_reranker", chance.sample(_hard_pairs(folder), 2200) + _other_languages(600), folder)


def multilingual_reader(folder: Path, clinical: Path) -> None:
    """It is slow to train, so it sees few pairs, and most of them are for the heads that it lacks."""
    chance, hard = random.Random(SEED), _hard_pairs(folder)
    pairs = chance.sample([pair for pair in hard if pair.head], 600) + chance.sample(_claims(clinical), 200)
    pairs += chance.sample([pair for pair in hard if not pair.head], 400)
    _train("multilingual_reader", pairs + _other_languages(300), folder)


def _is_english(case: Case) -> bool:
    return case.language == "en" and not case.trade.startswith(_MIXED)


def _other_languages(count: int) -> list[Pair]:
    """The few raw cases in other languages, and about `count` pairs from the tidy ones."""
    chance, raw = random.Random(SEED), read_all(folder=RAW / "languages")
    tidy = [case for case in kept_out.cases("training") + kept_out.more_cases("*") if not _is_english(case)]
    drawn = _draw(raw + chance.sample(tidy, count // 15), MULTILINGUAL_EMBEDDER)
    return [pair for own in drawn if own for pair in sampling.fewest(own, chance)] + claims.draw(
        tasks(raw), chance
    )


def _draw(cases: Sequence[Case], embedder: str) -> list[list[Pair]]:
    """For each request the pairs that teach answering, and then for each those that teach relating."""
    asked, chance = tasks(cases), random.Random(SEED)
    like = likeness(asked, embedder)
    related = [
        relations.draw(task, own, chance)
        for task, own in zip(asked, like, strict=True)
        if task.case.raw or task.request.kind == "latest" or chance.random() < 0.25
    ]
    return sampling.draw(asked, like, chance) + related


def _claims(clinical: Path) -> list[Pair]:
    chance, raw = random.Random(SEED), kept_out.raw_cases("training") + read_clinical(clinical)
    return [*claims.draw(tasks(raw), chance), *claims.summaries(clinical / "mts_dialog.csv", 200, chance)]


def _hard_pairs(folder: Path) -> list[Pair]:
    """Chosen by the logit that the re-ranker gave each pair just before it learnt it."""
    return [
        pair
        for task in json.loads((folder / _SCORED).read_text())
        for pair in sampling.hardest([Pair(*fields) for fields, _ in task], [logit for _, logit in task])
    ]


def _train(name: str, pairs: list[Pair], folder: Path, start: Path | None = None) -> list[float]:
    print(f"{len(pairs)} pairs, of which {sum(pair.answers for pair in pairs)} answer", flush=True)
    network = network_of(RECIPES[name], SEED)
    network.load(start or folder / "start" / f"{name}.safetensors")
    logits = fit(network, pairs, SEED, lambda seen: network.save(folder / f"{name}-{seen:06}.safetensors"))
    network.save(folder / f"{name}.safetensors")
    return logits


def main() -> None:
    steps = {
        step.__name__: step
        for step in (reranker, reader, reader_again, multilingual_reranker, multilingual_reader)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", choices=steps)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clinical", type=Path, required=True, help="holds mts_dialog.csv and aci_bench.csv")
    options = parser.parse_args()
    # Sums in another order round differently, so the seed only repeats a run on as many threads.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    steps[options.name](options.folder, options.clinical)


if __name__ == "__main__":
    main()
