"""The system card, in the nine groups of source attributes of ONC HTI-1.

What the store measured or knows is filled in. The deployer supplies the rest in the register of processing.
"""

from collections.abc import Callable
from typing import Literal, TypeVar

from attestmem.audit.report.figures import Figures
from attestmem.audit.report.statement import Accuracy, Errors
from attestmem.audit.report.tally import Tally
from attestmem.ledger.frozen import Frozen
from attestmem.records.processing_register import CardField

T = TypeVar("T")

ANSWERS = "answers"
"""The profile of a calibration that is for the check of answers."""


class Attribute(Frozen):
    name: str
    value: str | None = None
    source: Literal["measured", "product", "deployer"] = "deployer"


class SystemCard(Frozen):
    calibration_version: int | None
    calibration: Accuracy | None
    groups: dict[str, list[Attribute]]


def accuracy(tally: Tally, profile: str, version: int | None) -> Accuracy | None:
    return tally.statement.defaults.get(profile) if version == 0 else tally.calibrations.get(version or 0)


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


def _share(count: Errors | None, what: str) -> str:
    if count is None or not count.questions:
        return f"Not measured: how many {what}."
    return f"{count.errors / count.questions:.1%} of {count.questions:,} {what}."


def _evidence(fit: Accuracy) -> str:
    wrong = _share(fit.wrong_evidence, "answerable questions that got evidence got none of the right records")
    outdated = _share(fit.outdated_evidence, "questions whose answer had changed got the old value first")
    return f"{wrong} {outdated}"


def _checking(fit: Accuracy | None) -> str:
    if fit is None:
        return "No calibration of the check fits the configured models."
    return (
        f"At a threshold of {fit.threshold:.3f}, {fit.unsupported_rate:.1%} of "
        f"{fit.counts.held_out_unanswerable:,} wrong answers passed, and {fit.abstention_rate:.1%} of "
        f"{fit.counts.held_out_answerable:,} supported ones were stopped. The data: {fit.data}."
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


def _data_and_held_out(fit: Accuracy) -> str:
    return (
        f"{_data(fit)} The error rates are of those among them that were held out: "
        f"{fit.counts.held_out_answerable:,} answerable and {fit.counts.held_out_unanswerable:,} "
        "unanswerable."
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
    local, on_local_data = fit if statement.calibration else None, "Validity on local data"

    def models(fit: Accuracy) -> str:
        return "; ".join(
            f"{role}: {statement.models.get(digest, 'a model of the deployer')} (SHA-256 {digest[:12]})"
            for role, digest in sorted(fit.digests.items())
        )

    def deployers(field: CardField, name: str) -> Attribute:
        return Attribute(
            name=name, value=statement.processing.system_card.get(field) if statement.processing else None
        )

    groups = {
        "Details and output": [
            _product("System", f"attestmem {statement.release}, profile {statement.profile}."),
            _product(
                "Output",
                "Stored records, quoted as evidence with a confidence from 0 to 1, or a typed abstention. "
                "It generates no text, prediction or recommendation.",
            ),
            deployers("developer", "Name and contact of the developer of the intervention"),
            deployers("funding", "Funding source"),
        ],
        "Purpose": [
            deployers("intended_use", "Intended use"),
            deployers("intended_population", "Intended population"),
            deployers("intended_users", "Intended users"),
            deployers("role_in_decisions", "Role in decisions"),
        ],
        "Cautioned uses": [
            _product(
                "Known limits",
                "An abstention does not show that a fact is false or was never recorded. Evidence is only as "
                "true as the record. The error rates hold only for questions like those of the calibration.",
            ),
            deployers("uses_to_avoid", "Tasks, situations and populations to avoid"),
        ],
        "Development and inputs": [
            _product(
                "Inputs", "A query, and the records that the caller may see, with their sources and times."
            ),
            _measured("Models", fit, models),
            _measured("Calibration data", fit, _data if statement.layout < 3 else _data_and_held_out),
            deployers("inclusion_criteria", "Criteria for including data"),
            deployers("demographic_variables", "Use of demographic variables"),
            deployers("fit_to_setting", "Fit to the deployed setting"),
        ],
        "Fairness": [
            deployers("fairness_approach", "Approach to fairness in development"),
            deployers("bias_management", "Management of bias"),
        ],
        "External validation": [
            deployers("external_data", "Data source and setting"),
            deployers("external_tester", "Who tested"),
            deployers("external_representativeness", "Representativeness"),
            deployers("external_process", "Process"),
        ],
        "Performance": [
            _measured("Validity on data like the calibration's", fit, _rates),
            _measured("Threshold", fit, _threshold),
            deployers("fairness_on_calibration_data", "Fairness on that data"),
            deployers("external_results", "Validity and fairness on external data"),
            deployers("effect_on_outcomes", "Effect on outcomes"),
        ],
        "Maintenance": [
            _measured(on_local_data, local, _rates) if local else deployers("local_validity", on_local_data),
            _measured("Use in this period", figures, _use),
            deployers("validity_monitoring", "Process and frequency of monitoring validity"),
            deployers("fairness_monitoring", "Monitoring of fairness on local data"),
        ],
        "Update schedule": [
            deployers("update_process", "Process and frequency of updates"),
            deployers("risk_correction", "Correction when risks are found"),
        ],
    }
    if statement.layout >= 3:
        check = accuracy(tally, ANSWERS, statement.answer_calibration)
        groups["Performance"][2:2] = [
            _measured("Wrong and outdated evidence", fit, _evidence),
            Attribute(name="The check of agents' answers", value=_checking(check), source="measured"),
        ]
    return SystemCard(calibration_version=statement.calibration, calibration=fit, groups=groups)
