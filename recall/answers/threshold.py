"""The calibration of the check: the one in force, and a threshold chosen on labelled answers.

It is stored like a profile's, under the name `answers`, and holds for one reader. In it a supported answer
counts as answerable, so `unsupported_rate` is the share of wrong answers that pass, and `abstention_rate`
that of supported ones that are stopped.
"""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Final, get_args

from attestmem.ledger.errors import CalibrationError, ModelMismatch
from attestmem.models.inference import Models
from attestmem.projections import settings
from attestmem.projections.session import Reading
from attestmem.recall.calibration.parameters import REFUSED_SHARE, Calibration, Counts, Languages, TradeOff
from attestmem.recall.fitting.binomial import allowed_errors, trials_needed
from attestmem.recall.fitting.fit import ASSURANCE, TOLERANCES

ANSWERS: Final = "answers"
_FEWEST_SUPPORTED = 20
# Probabilities are rounded to eight places.
_STEP = 1e-8


@cache
def shipped(languages: Languages) -> Calibration:
    saved = files("attestmem.recall.calibration").joinpath(f"{languages}/{ANSWERS}.json")
    return Calibration.model_validate_json(saved.read_bytes())


def shipped_for(models: Models) -> Calibration | None:
    reader = models.digests("careful")["reader"]
    return next(
        (each for each in map(shipped, get_args(Languages)) if each.digests["reader"] == reader), None
    )


def in_force(reading: Reading, models: Models) -> tuple[int, Calibration]:
    """Version 0 is the shipped one. Standing in for one that was made with another reader, it is no laxer."""
    if (fit := shipped_for(models)) is None:
        raise ModelMismatch("only a shipped reader can check answers. Remove `reader` from the configuration")
    own = [each for each in settings.calibrations(reading) if each.profile == ANSWERS]
    if not own:
        return 0, fit
    last = Calibration.model_validate_json(own[-1].calibration)
    if last.digests == fit.digests and last.combiner == fit.combiner:
        return own[-1].version, last
    return 0, fit.model_copy(update={"threshold": max(fit.threshold, last.threshold)})


def require_enough(labels: Sequence[bool], tolerance: float) -> None:
    """Cheap, so it can come before any model is run."""
    needed = {"supported": _FEWEST_SUPPORTED, "unsupported": trials_needed(tolerance, ASSURANCE)}
    for (name, least), count in zip(needed.items(), (sum(labels), labels.count(False)), strict=True):
        if count < least:
            raise CalibrationError(
                f"Too little data: a tolerance of {tolerance:g} needs at least {least} different {name} "
                f"answers, and there are {count}. Add {least - count} more."
            )


def trade_off(good: Sequence[float], wrong: Sequence[float], tolerance: float) -> TradeOff:
    """The threshold is an order statistic of the wrong answers' confidences, which bounds their share."""
    if (more := trials_needed(tolerance, ASSURANCE) - len(wrong)) > 0:
        return TradeOff(tolerance=tolerance, more_needed=more)
    stopped = max(
        REFUSED_SHARE, sorted(wrong, reverse=True)[allowed_errors(len(wrong), tolerance, ASSURANCE)]
    )
    # Any higher threshold keeps the bound, and up to the next supported answer it costs nothing.
    following = min((each for each in good if each > stopped), default=None)
    if following is None or stopped >= 1 - 2 * _STEP:
        return TradeOff(tolerance=tolerance)
    threshold = min(1 - _STEP, max(stopped + _STEP, round((stopped + following) / 2, 8)))
    return TradeOff(
        tolerance=tolerance,
        threshold=threshold,
        unsupported_rate=round(sum(each >= threshold for each in wrong) / len(wrong), 4),
        abstention_rate=round(sum(each < threshold for each in good) / len(good), 4),
    )


def fitted(
    start: Calibration, good: Sequence[float], wrong: Sequence[float], tolerance: float
) -> Calibration:
    """`start`, with the threshold that the confidences of supported and of wrong answers call for."""
    chosen = trade_off(good, wrong, tolerance)
    if chosen.threshold is None or 1 - (chosen.abstention_rate or 0) <= tolerance:
        raise CalibrationError(
            f"Within a tolerance of {tolerance:g}, hardly any supported answer would pass. Check the labels, "
            "and that each answer's question finds its evidence, or raise the tolerance."
        )
    counts = Counts(
        answerable=len(good),
        unanswerable=len(wrong),
        hard_negatives=0,
        held_out_answerable=len(good),
        held_out_unanswerable=len(wrong),
    )
    every = tuple(trade_off(good, wrong, each) for each in TOLERANCES)
    changes = {"assurance": ASSURANCE, "counts": counts, "trade_off": every}
    return start.model_copy(update=chosen.model_dump(exclude={"more_needed"}) | changes)
