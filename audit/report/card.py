"""The system card, in the nine groups of source attributes of ONC HTI-1.

What the store measured or knows is filled in. Everything else is left to the deployer, and says so.
"""

from collections.abc import Callable
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from attestmem.audit.report.figures import Figures
from attestmem.audit.report.statement import Accuracy
from attestmem.audit.report.tally import Tally

T = TypeVar("T")


class Attribute(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    value: str | None = None
    source: Literal["measured", "product", "deployer"] = "deployer"


class SystemCard(BaseModel):
    model_config = ConfigDict(frozen=True)

    calibration_version: int | None
    calibration: Accuracy | None
    groups: dict[str, list[Attribute]]


def accuracy(tally: Tally, profile: str, version: int | None) -> Accuracy | None:
    return tally.statement.defaults.get(profile) if version == 0 else tally.calibrations.get(version or 0)


def _open(*names: str) -> list[Attribute]:
    return [Attribute(name=name) for name in names]


def _product(name: str, value: str) -> Attribute:
    return Attribute(name=name, value=value, source="product")


def _measured(name: str, source: T | None, tell: Callable[[T], str]) -> Attribute:
    return (
        Attribute(name=name)
        if source is None
        else Attribute(name=name, value=tell(source), source="measured")
    )


def _rates(fit: Accuracy) -> str:
    return (
        f"On held-out questions, {fit.unsupported_rate:.1%} of {fit.counts.held_out_unanswerable:,} "
        f"unanswerable ones got an answer, and {fit.abstention_rate:.1%} of "
        f"{fit.counts.held_out_answerable:,} answerable ones got none."
    )


def _threshold(fit: Accuracy) -> str:
    return (
        f"{fit.threshold:.3f}, chosen so that, with probability {fit.assurance:.0%}, at most "
        f"{fit.tolerance:.1%} of unanswerable questions like those of the calibration get an answer."
    )


def _data(fit: Accuracy) -> str:
    return (
        f"{fit.data}: {fit.counts.answerable:,} answerable and {fit.counts.unanswerable:,} "
        f"unanswerable questions, fitted on {fit.fitted_on}."
    )


def _use(figures: Figures) -> str:
    return (
        f"Reads: {figures.reads:,}. Abstentions: {figures.abstentions:,}. Outages: {figures.outages:,}. "
        "Whether the answers were right is not measured in use."
    )


def system_card(tally: Tally, figures: Figures | None) -> SystemCard:
    """Without `figures`, it has no count of reads, which suits a wider audience."""
    statement = tally.statement
    fit = accuracy(tally, statement.profile, statement.calibration)
    local = fit if statement.calibration else None

    def models(fit: Accuracy) -> str:
        return "; ".join(
            f"{role}: {statement.models.get(digest, 'a model of the deployer')} (SHA-256 {digest[:12]})"
            for role, digest in sorted(fit.digests.items())
        )

    groups = {
        "Details and output": [
            _product("System", f"attestmem {statement.release}, profile {statement.profile}."),
            _product(
                "Output",
                "Stored records, quoted as evidence with a confidence from 0 to 1, or a typed abstention. "
                "It generates no text, prediction or recommendation.",
            ),
            *_open("Name and contact of the developer of the intervention", "Funding source"),
        ],
        "Purpose": _open("Intended use", "Intended population", "Intended users", "Role in decisions"),
        "Cautioned uses": [
            _product(
                "Known limits",
                "An abstention does not show that a fact is false or was never recorded. Evidence is only as "
                "true as the record. The error rates hold only for questions like those of the calibration.",
            ),
            *_open("Tasks, situations and populations to avoid"),
        ],
        "Development and inputs": [
            _product(
                "Inputs", "A query, and the records that the caller may see, with their sources and times."
            ),
            _measured("Models", fit, models),
            _measured("Calibration data", fit, _data),
            *_open(
                "Criteria for including data", "Use of demographic variables", "Fit to the deployed setting"
            ),
        ],
        "Fairness": _open("Approach to fairness in development", "Management of bias"),
        "External validation": _open(
            "Data source and setting", "Who tested", "Representativeness", "Process"
        ),
        "Performance": [
            _measured("Validity on data like the calibration's", fit, _rates),
            _measured("Threshold", fit, _threshold),
            *_open("Fairness on that data", "Validity and fairness on external data", "Effect on outcomes"),
        ],
        "Maintenance": [
            _measured("Validity on local data", local, _rates),
            _measured("Use in this period", figures, _use),
            *_open("Process and frequency of monitoring validity", "Monitoring of fairness on local data"),
        ],
        "Update schedule": _open("Process and frequency of updates", "Correction when risks are found"),
    }
    return SystemCard(calibration_version=statement.calibration, calibration=fit, groups=groups)
