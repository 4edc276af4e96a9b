"""Exact binomial bounds, for rates that were counted on a sample."""

import math


def at_most(errors: int, trials: int, rate: float) -> float:
    """The probability of no more than `errors`, when each trial fails at `rate`, with 0 < rate < 1."""
    whole = math.lgamma(trials + 1)
    return math.fsum(
        math.exp(
            whole
            - math.lgamma(k + 1)
            - math.lgamma(trials - k + 1)
            + k * math.log(rate)
            + (trials - k) * math.log1p(-rate)
        )
        for k in range(errors + 1)
    )


def allowed_errors(trials: int, tolerance: float, assurance: float) -> int:
    """The most errors that still show a rate within `tolerance`; -1 if even none would not."""
    low, high = -1, trials
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if at_most(middle, trials, tolerance) <= 1 - assurance else (low, middle)
    return low


def trials_needed(tolerance: float, assurance: float) -> int:
    """The fewest trials, all without error, that show a rate within `tolerance`."""
    return math.ceil(math.log1p(-assurance) / math.log1p(-tolerance))


def interval(errors: int, trials: int, level: float = 0.95) -> tuple[float, float]:
    """The Clopper-Pearson interval of a rate."""
    tail = (1 - level) / 2
    return 1 - _upper(trials - errors, trials, tail), _upper(errors, trials, tail)


def _upper(errors: int, trials: int, tail: float) -> float:
    if errors >= trials:
        return 1.0
    low, high = 0.0, 1.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if at_most(errors, trials, middle) > tail else (low, middle)
    return high
