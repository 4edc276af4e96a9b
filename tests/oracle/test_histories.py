"""Seeded random histories, about a minute of them. `benchmarks/histories.py` runs more."""

import pytest
from oracle.histories import WEIGHTS, history, play

SEEDS = {"sqlite": range(14), "postgres": range(22, 27)}


@pytest.mark.parametrize(("database", "seed"), [(name, seed) for name in SEEDS for seed in SEEDS[name]])
def test_the_store_does_what_the_model_does(database, seed):
    assert play(steps := history(seed), database, verify=True).total() == len(steps)


@pytest.mark.parametrize("database", SEEDS)
def test_the_seeds_have_every_operation(database):
    assert {step[0] for seed in SEEDS[database] for step in history(seed)} == WEIGHTS.keys()
