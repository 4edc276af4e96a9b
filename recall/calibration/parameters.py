"""A calibration: how signals become a probability, and the threshold chosen on it. It holds no text."""

import math
from collections.abc import Mapping
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from attestmem.ledger.errors import InvalidInput

Profile = Literal["careful", "strict", "fast"]
PROFILES: tuple[Profile, ...] = get_args(Profile)
Languages = Literal["english", "multilingual"]

# Raise this whenever a signal's meaning changes: weights fitted on the old signals no longer apply.
SIGNAL_SET = 3
# What is left of the probability of a candidate that failed an exact check. Leads keep their order, and
# since no threshold may be this low, none can pass.
REFUSED_SHARE = 0.05


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Combiner(_Frozen):
    """A logistic model. The weights rank candidates; `slope` and `intercept` make the sum a probability."""

    weights: dict[str, float]
    slope: float = Field(default=1.0, gt=0)
    intercept: float = 0.0

    def score(self, signals: Mapping[str, float]) -> float:
        weight = self.weights.get
        return math.fsum([weight(name, 0.0) * value for name, value in signals.items() if value])

    def probability(self, signals: Mapping[str, float], *, refused: bool = False) -> float:
        logit = max(-30.0, min(30.0, self.slope * self.score(signals) + self.intercept))
        return round((REFUSED_SHARE if refused else 1.0) / (1 + math.exp(-logit)), 8)


class Counts(_Frozen):
    """Questions by label, with the hard negatives that were made from them, and the part held out."""

    answerable: int
    unanswerable: int
    hard_negatives: int
    held_out_answerable: int
    held_out_unanswerable: int


class TradeOff(_Frozen):
    """What a tolerance would give on the held-out questions. With `more_needed`, it cannot be shown yet."""

    tolerance: float
    threshold: float | None = None
    unsupported_rate: float | None = None
    abstention_rate: float | None = None
    more_needed: int = 0
    """How many more questions it takes, of those that are unanswerable or name their evidence."""


class ErrorCount(_Frozen):
    """How many of some held-out questions went wrong."""

    errors: int
    questions: int


class Calibration(_Frozen):
    """With probability `assurance`, at most `tolerance` of unanswerable questions like these pass.

    Both error rates were measured on the held-out questions.
    """

    profile: Profile | Literal["answers"]
    digests: dict[str, str]
    signal_set: int = SIGNAL_SET
    combiner: Combiner
    threshold: float = Field(gt=REFUSED_SHARE, lt=1)
    tolerance: float = Field(gt=0, lt=1)
    assurance: float = Field(gt=0, lt=1)
    unsupported_rate: float = Field(ge=0, le=1)
    abstention_rate: float = Field(ge=0, le=1)
    counts: Counts
    data: str
    fitted_on: date
    languages: Languages = "english"
    trade_off: tuple[TradeOff, ...] = ()
    wrong_evidence: ErrorCount | None = None
    """Of the answerable questions that got evidence, those whose evidence had none of the right records."""
    outdated_evidence: ErrorCount | None = None
    """Of the questions whose answer had changed, those that got the old value first."""


@cache
def shipped(profile: Profile, languages: Languages = "english") -> Calibration:
    if profile not in PROFILES:
        raise InvalidInput(f"The profile must be one of {', '.join(PROFILES)}.")
    return Calibration.model_validate_json(
        files(__package__).joinpath(f"{languages}/{profile}.json").read_bytes()
    )


def shipped_for(profile: Profile, digests: Mapping[str, str]) -> Calibration | None:
    """The shipped fit that was made with these very models, if there is one."""
    fits = (shipped(profile, languages) for languages in get_args(Languages))
    return next((each for each in fits if each.digests == digests), None)
