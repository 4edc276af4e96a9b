from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, strategies as st

from attestmem.ledger.errors import InvalidInput
from attestmem.recall.fitting import binomial, metrics, plots
from attestmem.recall.fitting.evaluation import Trial, summarise

cases = st.lists(
    st.tuples(st.integers(0, 16).map(lambda n: n / 16), st.booleans()), min_size=2, max_size=30
).filter(lambda rows: len({label for _, label in rows}) == 2)


def arrays(rows):
    return np.array([score for score, _ in rows]), np.array([label for _, label in rows])


@given(cases)
def test_auc_is_the_share_of_pairs_in_order(rows):
    pairs = [(a > b) + (a == b) / 2 for a, good in rows if good for b, other in rows if not other]
    assert metrics.auc(*arrays(rows)) == pytest.approx(sum(pairs) / len(pairs))


@given(cases)
def test_calibration_error_is_the_weighted_gap_of_each_bin(rows):
    bins = [[row for row in rows if min(9, int(row[0] * 10)) == number] for number in range(10)]
    gaps = [len(b) * abs(np.mean([s for s, _ in b]) - np.mean([y for _, y in b])) for b in bins if b]
    assert metrics.calibration_error(*arrays(rows)) == pytest.approx(sum(gaps) / len(rows))


@given(cases)
def test_risk_and_coverage_are_those_of_each_threshold(rows):
    expected = []
    for threshold in sorted({score for score, _ in rows}, reverse=True):
        passing = [label for score, label in rows if score >= threshold]
        expected.append((threshold, len(passing) / len(rows), passing.count(False) / len(passing)))
    assert metrics.risk_coverage(*arrays(rows)) == expected


@pytest.mark.parametrize(
    ("errors", "trials", "expected"),
    [(0, 10, (0, 1 - 0.025**0.1)), (10, 10, (0.025**0.1, 1)), (5, 10, (0.1871, 0.8129))],
)
def test_a_rates_interval_is_clopper_pearsons(errors, trials, expected):
    assert binomial.interval(errors, trials) == pytest.approx(expected, abs=1e-4)


def trial(kind, answerable, outcome, confidence, hit=None):
    return Trial(id="q", kind=kind, answerable=answerable, outcome=outcome, confidence=confidence, hit=hit)


TRIALS = [
    trial("direct", True, "found", 0.9, hit=True),
    trial("direct", True, "contested", 0.8, hit=False),
    trial("vague", True, "no_match", 0.2),
    trial("trap", False, "found", 0.85),
    *[trial("absent", False, "no_match", 0.1)] * 3,
]


def test_each_rate_counts_its_own_questions():
    result = summarise(TRIALS)
    assert result.unsupported_answer_rate.value == 1 / 4
    assert result.abstention_score.value == 3 / 4
    assert result.unnecessary_abstention_rate.value == 2 / 3
    assert (result.evidence_hit_rate.value, result.evidence_hit_rate.questions) == (1 / 2, 2)
    assert result.auc.low <= result.auc.value == pytest.approx(10 / 12)
    assert result.by_kind["trap"].auc.value == pytest.approx(1 / 3)
    assert result.by_kind["direct"].unsupported_answer_rate is None


def test_a_bound_fails_only_when_it_is_passed():
    result = summarise(TRIALS)
    assert result.exceeded(max_unsupported=0.25, max_abstention=0.7) == []
    assert len(result.exceeded(max_unsupported=0, max_abstention=0.6)) == 2


@pytest.mark.parametrize(
    "bounds", [{"max_unsupported": 0.1}, {"max_abstention": 5}, {"max_abstention": float("nan")}]
)
def test_a_bound_that_could_never_fail_is_refused(bounds):
    with pytest.raises(InvalidInput):
        summarise(TRIALS[:3]).exceeded(**bounds)


@pytest.mark.parametrize("draw", [plots.reliability, plots.risk_coverage])
@pytest.mark.parametrize("trials", [TRIALS, TRIALS[-1:]])
def test_a_plot_is_svg_in_which_text_stays_text(draw, trials):
    picture = ElementTree.fromstring(draw(summarise(trials), "<script>&\0"))
    assert picture.find("{*}title").text == "<script>& "
    assert {node.tag.split("}")[1] for node in picture.iter()} <= {
        "svg",
        "title",
        "rect",
        "text",
        "polyline",
        "circle",
    }
