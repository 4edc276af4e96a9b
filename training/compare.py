"""Trains each candidate base briefly on the same few pairs, and prints how well it then judges.

python -m training.compare
"""

import random

from attestmem.models.pins import DEFAULT_EMBEDDER, DEFAULT_READER, DEFAULT_RERANKER
from training import kept_out
from training.fitting import fit, likeness, network_of
from training.measure import figures, rescore, shortlist
from training.pairs import tasks
from training.recipes import Recipe
from training.sampling import draw

_CANDIDATES = (
    Recipe(DEFAULT_RERANKER, rate=2e-3),
    Recipe("cross-encoder/ms-marco-MiniLM-L12-v2", rate=2e-3),
    Recipe("cross-encoder/nli-MiniLM2-L6-H768"),
    Recipe("deepset/tinyroberta-squad2", spans=True),
    Recipe("deepset/roberta-base-squad2", spans=True),
    Recipe("cross-encoder/nli-deberta-v3-xsmall", rate=2e-3, passage_first=True),
    Recipe(DEFAULT_READER, passage_first=True),
)
_TRADES = ("oncology", "prose_history", "telecoms", "thread_product_launch", "travel_agency")


def main() -> None:
    taught = tasks([case for case in kept_out.cases("training", "en") if case.trade in _TRADES])
    drawn = draw(taught, likeness(taught, DEFAULT_EMBEDDER), random.Random(0))
    # The records that answer, and the nearest that does not.
    pairs = [pair for own in drawn for pair in own[: sum(each.answers for each in own) + 1]]
    asked, cosines = shortlist(kept_out.cases("fitting", "en"), DEFAULT_EMBEDDER)
    for recipe in _CANDIDATES:
        network = network_of(recipe)
        fit(network, pairs, seed=0)
        print(recipe.base, figures(asked, rescore(network, asked, cosines, 3)), flush=True)


if __name__ == "__main__":
    main()
