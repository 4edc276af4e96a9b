import random
from datetime import UTC, date, datetime
from fractions import Fraction
from math import comb

import pytest

from attestmem.ledger.errors import CalibrationError
from attestmem.recall.calibration.parameters import Combiner
from attestmem.recall.corpus import Passage
from attestmem.recall.fitting import binomial
from attestmem.recall.fitting.fit import ASSURANCE, Prior, fit
from attestmem.recall.fitting.weights import Example
from attestmem.recall.gate.gate import Assessed

PASSAGE = Passage(0, "r", "s", "text", datetime(2026, 1, 1, tzinfo=UTC))


def example(group, answerable, value, *, hard=False, name="reranker"):
    candidate = Assessed(PASSAGE, {"bias": 1.0, name: value}, refused=False)
    return Example([candidate], answerable, group=str(group), hard_negative=hard)


def sample(pairs, gap=2.0, seed=0, name="reranker"):
    draw = random.Random(seed).gauss
    return [
        example(n, answerable, draw(gap * answerable, 1), hard=not answerable, name=name)
        for n in range(pairs)
        for answerable in (True, False)
    ]


def fitted(examples, tolerance=0.1):
    prior = Prior(Combiner(weights={"reranker": 1.0}))
    return fit(
        examples,
        profile="careful",
        digests={},
        tolerance=tolerance,
        prior=prior,
        data="test",
        today=date(2026, 1, 1),
    )


def passed(calibration, values):
    scores = [calibration.combiner.probability({"bias": 1.0, "reranker": value}) for value in values]
    return sum(score >= calibration.threshold for score in scores) / len(scores)


@pytest.mark.parametrize(("trials", "tolerance"), [(10, 0.1), (44, 0.05), (45, 0.05), (200, 0.05), (90, 0.5)])
def test_allowed_errors_match_exact_arithmetic(trials, tolerance):
    rate = Fraction(str(tolerance))
    terms = [comb(trials, k) * rate**k * (1 - rate) ** (trials - k) for k in range(trials + 1)]
    expected = max((k for k in range(trials) if sum(terms[: k + 1]) <= Fraction(1, 10)), default=-1)
    assert binomial.allowed_errors(trials, tolerance, 0.9) == expected
    assert (expected >= 0) == (trials >= binomial.trials_needed(tolerance, 0.9))


def test_the_tolerance_holds_on_new_questions_as_often_as_promised():
    draw = random.Random(-1).gauss
    fresh = [draw(0, 1) for _ in range(2000)]
    rates = [passed(fitted(sample(90, seed=seed)), fresh) for seed in range(60)]
    assert sum(rate <= 0.1 for rate in rates) >= ASSURANCE * len(rates) - 2
    assert sum(rates) / len(rates) > 0.02


def test_a_lower_tolerance_gives_a_higher_threshold():
    examples = sample(900)
    assert fitted(examples, 0.02).threshold > fitted(examples, 0.2).threshold


def test_probabilities_come_out_true():
    combiner = fitted(sample(1500)).combiner
    # The two normal densities cross at 1, and their log-odds grow by 2 for each unit.
    assert combiner.probability({"bias": 1.0, "reranker": 1.0}) == pytest.approx(0.5, abs=0.04)
    assert combiner.probability({"bias": 1.0, "reranker": 2.0}) == pytest.approx(0.88, abs=0.04)


def test_probabilities_follow_the_files_own_mix_where_it_has_one():
    draw = random.Random(1).gauss
    own = [example(f"own{n}", False, draw(0, 1)) for n in range(250)]
    combiner = fitted([*sample(1000), *own]).combiner
    assert combiner.probability({"bias": 1.0, "reranker": 1.0}) == pytest.approx(0.8, abs=0.05)


def test_easy_unanswerable_questions_do_not_loosen_the_threshold():
    easy = [example(f"easy{n}", False, -9.0) for n in range(3000)]
    draw = random.Random(2).gauss
    assert passed(fitted([*sample(600), *easy]), [draw(0, 1) for _ in range(2000)]) < 0.15


def test_a_mismatch_is_never_learnt_as_good():
    examples = sample(600)
    for each in examples:
        each.candidates[0].signals["name_unsaid"] = float(each.answerable)
    assert fitted(examples).combiner.weights["name_unsaid"] == 0


@pytest.mark.parametrize(
    ("examples", "tolerance", "reason"),
    [
        (sample(19), 0.5, "at least 20 different answerable"),
        (sample(44), 0.05, "needs at least 45"),
        (sample(300, gap=-2), 0.05, "never fire"),
        ([example(n, n % 2 == 0, 1.0) for n in range(300)], 0.05, "never fire"),
        (sample(300), 0.99, "always fire"),
    ],
)
def test_a_threshold_that_cannot_be_stood_behind_is_refused(examples, tolerance, reason):
    with pytest.raises(CalibrationError, match=reason):
        fitted(examples, tolerance)
