"""Trains a change further, from FOLDER/start/NAME.safetensors, and saves it in FOLDER with checkpoints.

python -m training.train STEP FOLDER --clinical DIR [--mostly SUBFOLDER ...] [--again SHARE] [--pace SHARE]
    [--passes N]

With NAME.*.safetensors beside it, it starts from their mean. The first step draws the pairs, and the others
find them in FOLDER.
"""

import argparse
import json
import random
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import torch

from attestmem.models.inference import Models
from attestmem.models.pins import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER
from training import claims, kept_out, relations, sampling
from training.cases import RAW, Case, read_clinical, read_folder
from training.fitting import fit, network_of
from training.mining import likeness, mistaken
from training.network import Network
from training.pairs import Pair, Task, tasks
from training.recipes import RECIPES

# English records that are asked about in other languages.
_MIXED = "asked_in_other_languages"
# The shares that are drawn of tidy requests, and with --mostly of the other raw ones and of their replies.
_TIDY, _AGAIN, _CLAIMS_AGAIN = 0.2, 0.25, 0.7
_EASY, _SUMMARIES = 0.3, 150


@dataclass(frozen=True)
class Run:
    folder: Path
    clinical: Path
    mostly: Sequence[str]
    again: float
    pace: float
    passes: int

    @property
    def chance(self) -> random.Random:
        return random.Random(" ".join(self.mostly))

    def raw_tasks(self, share: float = _AGAIN) -> list[Task]:
        every = kept_out.raw_cases("training") + read_clinical(self.clinical)
        chosen = {case for name in self.mostly for case in read_folder(RAW / "training" / name)}
        chance, wholly = self.chance, {id(case) for case in every if case in chosen or not chosen}
        return [
            task for task in tasks(every) if id(task.case) in wholly or chance.random() < share * self.again
        ]

    def claims(self) -> list[Pair]:
        summaries = claims.summaries(self.clinical / "mts_dialog.csv", _SUMMARIES, self.chance)
        return [*claims.draw(self.raw_tasks(_CLAIMS_AGAIN), self.chance), *summaries]

    def drawn(self) -> list[tuple[list[Pair], list[float]]]:
        """Each request's pairs, with how nearly the shipped re-ranker mistook each."""
        path, chance = self.folder / "drawn.json", self.chance
        if not path.exists():
            asked = self.raw_tasks() + [
                task for task in _tidy_tasks() if chance.random() < _TIDY * self.again
            ]
            drawn, models = _draw(asked, DEFAULT_EMBEDDER, chance), Models(threads=1)
            path.write_text(json.dumps([(list(map(astuple, own)), mistaken(own, models)) for own in drawn]))
        return [([Pair(*fields) for fields in own], odds) for own, odds in json.loads(path.read_text())]

    def hard_pairs(self) -> list[Pair]:
        return [pair for pairs, logits in self.drawn() for pair in sampling.hardest(pairs, logits)]

    def start(self, name: str) -> Network:
        network = network_of(replace(RECIPES[name], rate=RECIPES[name].rate * self.pace))
        network.load(*sorted((self.folder / "start").glob(f"{name}.*safetensors")))
        return network

    def train(self, name: str, pairs: list[Pair]) -> None:
        print(f"{len(pairs)} pairs, of which {sum(pair.answers for pair in pairs)} answer", flush=True)
        network = self.start(name)
        fit(
            network,
            pairs,
            self.chance,
            lambda seen: network.save(self.folder / f"{name}-{seen:06}.safetensors"),
        )
        network.save(self.folder / f"{name}.safetensors")


def reranker(run: Run) -> None:
    """It is shown every candidate, so it learns from some easy pairs too."""
    chance = run.chance
    drawn = ((pairs, sampling.hardest(pairs, odds)) for pairs, odds in run.drawn())
    chosen = [each for pairs, hard in drawn for each in pairs if each in hard or chance.random() < _EASY]
    run.train("reranker", chosen + run.hard_pairs() * (run.passes - 1))


def reader(run: Run) -> None:
    """A round is cut to about half an hour."""
    chance, most = run.chance, ((run.hard_pairs(), 16500), (run.claims(), 5500))
    run.train("reader", [pair for own, count in most for pair in chance.sample(own, min(count, len(own)))])


def mean(run: Run) -> None:
    """It learns nothing. The mean of two rounds, or of a round's late checkpoints, does better than each."""
    for name in {path.name.partition(".")[0] for path in (run.folder / "start").glob("*.safetensors")}:
        run.start(name).save(run.folder / f"{name}.safetensors")


def multilingual_reranker(run: Run) -> None:
    chance = run.chance
    run.train(
        "multilingual_reranker", chance.sample(run.hard_pairs(), 11000) + _other_languages(chance, 1200)
    )


def multilingual_reader(run: Run) -> None:
    """It is slow to train, so it sees only some of the English pairs."""
    chance = run.chance
    english = chance.sample(run.hard_pairs(), 6000) + chance.sample(run.claims(), 1200)
    raw = tasks(kept_out.raw_in_other_languages("training"))
    run.train("multilingual_reader", english + _other_languages(chance, 500) + claims.draw(raw, chance))


def _tidy_tasks() -> list[Task]:
    return tasks([case for case in kept_out.cases("training") + kept_out.more_cases() if _is_english(case)])


def _is_english(case: Case) -> bool:
    return case.language == "en" and not case.trade.startswith(_MIXED)


def _other_languages(chance: random.Random, tidy_requests: int) -> list[Pair]:
    """With no re-ranker to say which negatives are hard, the one most like the request stands in."""
    tidy = [case for case in kept_out.cases("training") + kept_out.more_cases("*") if not _is_english(case)]
    asked = tasks(kept_out.raw_in_other_languages("training")) + chance.sample(tasks(tidy), tidy_requests)
    return [pair for own in _draw(asked, MULTILINGUAL_EMBEDDER, chance) for pair in sampling.fewest(own)]


def _draw(asked: Sequence[Task], embedder: str, chance: random.Random) -> list[list[Pair]]:
    """For each request the pairs that teach answering, and then for each those that teach relating."""
    like = likeness(asked, embedder)
    related = [
        relations.draw(task, own, chance) + relations.look_alike(task, chance)
        for task, own in zip(asked, like, strict=True)
        if task.case.relations or task.request.kind == "latest" or chance.random() < 0.15
    ]
    return sampling.draw(asked, like, chance) + [list(dict.fromkeys(own)) for own in related]


def main() -> None:
    every = (reranker, reader, mean, multilingual_reranker, multilingual_reader)
    steps = {step.__name__: step for step in every}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("step", choices=steps)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clinical", type=Path, required=True, help="holds mts_dialog.csv and aci_bench.csv")
    parser.add_argument(
        "--mostly", nargs="+", default=(), help="subfolders of raw/training. A quarter of the rest is drawn"
    )
    parser.add_argument("--again", type=float, default=1.0, help="draw only this share of that rest")
    parser.add_argument("--pace", type=float, default=1.0, help="learn at this share of the recipe's rate")
    parser.add_argument("--passes", type=int, default=1, help="how often the re-ranker sees a hard pair")
    options = parser.parse_args()
    # Sums in another order round differently, so the seed only repeats a run on as many threads.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    settings = vars(options)
    steps[settings.pop("step")](Run(**settings))


if __name__ == "__main__":
    main()
