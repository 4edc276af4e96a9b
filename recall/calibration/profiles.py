"""The calibration in force for a profile, and the check that ties it to its models."""

import logging
from typing import NamedTuple

from attestmem.ledger.errors import ModelMismatch
from attestmem.ledger.events.settings import CalibrationSet
from attestmem.models.inference import Models
from attestmem.projections import settings
from attestmem.projections.session import Reading, Writing
from attestmem.recall.calibration.parameters import (
    SIGNAL_SET,
    Calibration,
    Profile,
    shipped,
    shipped_for,
)

logger = logging.getLogger(__name__)


class InForce(NamedTuple):
    """Version 0 is the shipped fit. `notice` says that the store's own no longer applies, and what to run."""

    version: int
    calibration: Calibration
    notice: str | None = None


def calibration_numbered(reading: Reading, version: int) -> Calibration:
    return Calibration.model_validate_json(settings.calibrations(reading)[version - 1].calibration)


def calibration_in_force(reading: Reading, models: Models, profile: Profile) -> InForce:
    """The newest calibration of the profile that was fitted with these models and signals."""
    digests = models.digests(profile)
    return reading.cached(
        ("calibration", profile, *digests.values()), lambda: _load(reading, profile, digests)
    )


def _load(reading: Reading, profile: Profile, digests: dict[str, str]) -> InForce:
    versions = [each.version for each in reversed(settings.calibrations(reading)) if each.profile == profile]
    own = {version: calibration_numbered(reading, version) for version in versions}
    for version, each in own.items():
        if each.digests == digests and each.signal_set == SIGNAL_SET:
            return InForce(version, each)
    command = f"`attestmem calibrate QUESTIONS --profile {profile}`"
    fitting = shipped_for(profile, digests)
    last = own[versions[0]] if own else None
    if (
        fitting is None
        and last
        and last.signal_set != SIGNAL_SET
        and last.digests["embedder"] == digests["embedder"]
    ):
        # A store with models of its own goes on recalling after an upgrade, as carefully as it can.
        fitting, last = shipped(profile, last.languages), last.model_copy(update={"tolerance": 0.0})
    if fitting is None:
        raise ModelMismatch(
            f"the {profile} profile has no calibration for the configured models. Run {command}, or remove "
            "their names from the store's configuration to use the default ones"
        )
    if last is None:
        return InForce(0, fitting)
    carried = _as_strict_as(last, fitting)
    notice = (
        f"Calibration {versions[0]} was fitted with other models or signals, so its error rates no longer "
        f"hold. The shipped fit stands in, at a threshold of {carried.threshold:.4f}, which is no lower. "
        f"Run {command}."
    )
    logger.warning("%s", notice)
    return InForce(0, carried, notice)


def _as_strict_as(last: Calibration, fit: Calibration) -> Calibration:
    """The shipped fit at the old tolerance, or else at its tightest, and never below the old threshold."""
    usable = sorted((each for each in fit.trade_off if each.threshold), key=lambda each: each.tolerance)
    row = max(
        (each for each in usable if each.tolerance <= last.tolerance), key=usable.index, default=usable[0]
    )
    chosen = row.model_dump(exclude={"more_needed"})
    return fit.model_copy(update=chosen | {"threshold": max(chosen["threshold"], last.threshold)})


def set_calibration(writing: Writing, by: str, calibration: Calibration) -> int:
    version = len(settings.calibrations(writing)) + 1
    document = calibration.model_dump_json()
    writing.append(CalibrationSet(by=by, version=version, profile=calibration.profile, calibration=document))
    return version
