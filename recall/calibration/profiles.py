"""The calibration in force for a profile, and the check that ties it to its models."""

import logging

from attestmem.ledger.errors import ModelMismatch
from attestmem.ledger.events.settings import CalibrationSet
from attestmem.models.inference import Models
from attestmem.projections import settings
from attestmem.projections.session import Reading, Writing
from attestmem.recall.calibration.parameters import SIGNAL_SET, Calibration, Profile, default_calibration

logger = logging.getLogger("attestmem.recall.profiles")


def calibration_numbered(reading: Reading, profile: Profile, version: int) -> Calibration:
    """Version 0 is the shipped default."""
    if version == 0:
        return default_calibration(profile)
    return Calibration.model_validate_json(settings.calibrations(reading)[version - 1].calibration)


def calibration_in_force(reading: Reading, models: Models, profile: Profile) -> tuple[int, Calibration]:
    """The newest calibration of the profile that was fitted with these models, and its version."""
    digests = models.digests(profile)

    def load() -> tuple[int, Calibration]:
        own = [each.version for each in settings.calibrations(reading) if each.profile == profile]
        for version in (*reversed(own), 0):
            calibration = calibration_numbered(reading, profile, version)
            if calibration.digests == digests and calibration.signal_set == SIGNAL_SET:
                return version, calibration
            if calibration.digests == digests:
                logger.warning("Calibration %d predates this release's signals. Calibrate again.", version)
        raise ModelMismatch(
            f"the {profile} profile has no calibration for the configured models. "
            f"Run `attestmem calibrate QUESTIONS --profile {profile}`"
        )

    return reading.cached(("calibration", profile, *digests.values()), load)


def set_calibration(writing: Writing, by: str, calibration: Calibration) -> int:
    version = len(settings.calibrations(writing)) + 1
    document = calibration.model_dump_json()
    writing.append(CalibrationSet(by=by, version=version, profile=calibration.profile, calibration=document))
    return version
