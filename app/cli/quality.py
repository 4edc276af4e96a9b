"""The commands that calibrate and evaluate recall, and the check of answers."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import ProfileOption, argument, flag, option
from attestmem.cli.output import one_line, progress_bars, stderr, table
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.api.answers import CalibrationVersion
    from attestmem.memory import Memory
    from attestmem.recall.calibration.parameters import Profile, TradeOff
    from attestmem.recall.fitting.evaluation import Estimate, Evaluation, OutcomeFigures

QuestionsArgument = Annotated[
    str,
    argument(
        "JSON Lines, JSON or CSV: question, answerable, and optionally subject, evidence, kind, id. "
        "For the check of answers: answer, supported, and question, subject or evidence.",
        "QUESTIONS",
    ),
]
_HEADINGS = ("Kind", "Questions", "Unsupported", "Needless abstention", "Evidence in top 5", "AUC", "ECE")


@command("status")
def status(memory: "Memory") -> Output:
    """Show the store's size, languages and calibration, and what needs attention."""
    found = memory.status()
    version = {None: "none fits", 0: "shipped"}.get(found.calibration_version, found.calibration_version)
    rows = [
        ("Format", str(found.format)),
        ("Languages", found.languages),
        ("Records", f"{found.records:,} of {found.subjects:,} subjects, in {found.events:,} events"),
        ("Profile", found.profile),
        ("Calibration", f"{version}, threshold {found.threshold:.4f}" if found.threshold else str(version)),
    ]
    return found, "\n".join([table(rows), *(f"Notice: {each.sentence}" for each in found.attention)])


@command("calibrate")
def calibrate(
    shared: Shared,
    questions: QuestionsArgument,
    max_unsupported: Annotated[
        float | None,
        option(
            "The share of unanswerable questions that may be answered. Default: 0.05 (strict: 0.02).", "RATE"
        ),
    ] = None,
    dry_run: Annotated[
        bool, flag("--dry-run", "Show what each tolerance would give, and change nothing.")
    ] = False,
    yes: Annotated[bool, flag("--yes", "At a terminal, do not show that first and ask.")] = False,
    profile: ProfileOption = None,
) -> None:
    """Fit a profile's confidence and threshold on labelled questions, or the check's on answers."""
    from attestmem.importing.questions.files import read_questions

    given = read_questions(questions)
    chosen, asks = _profile(profile), sys.stdin.isatty() and not (yes or shared.as_json)
    with shared.open() as memory:
        if dry_run or asks:
            with progress_bars(transient=True) as bars:
                rows = memory.preview_calibration(given, profile=chosen, progress=partial(bars, "questions"))
            shared.emit(rows, _trade_off(rows))
            if dry_run:
                return
            if max_unsupported is None:
                max_unsupported = typer.prompt("Tolerance to put in force", type=float, err=True)
            else:
                typer.confirm(f"Put a tolerance of {max_unsupported:g} in force?", abort=True, err=True)
        with progress_bars(transient=True) as bars:
            fitted = memory.calibrate(
                given, max_unsupported=max_unsupported, profile=chosen, progress=partial(bars, "questions")
            )
    shared.emit(fitted, _describe(fitted))


@command("evaluate")
def evaluate(
    shared: Shared,
    questions: QuestionsArgument,
    max_unsupported: Annotated[
        float | None, option("Exit 1 if more of the unanswerable questions are answered.", "RATE")
    ] = None,
    max_abstention: Annotated[
        float | None, option("Exit 1 if more of the answerable questions are refused.", "RATE")
    ] = None,
    plots: Annotated[
        Path | None,
        option("Write reliability.svg and risk-coverage.svg here.", "DIR", names=["--plots", "--out"]),
    ] = None,
    profile: ProfileOption = None,
) -> None:
    """Measure recall on labelled questions, or the check on labelled answers.

    LoCoMo's and LongMemEval's own files work too, with no store.
    """
    from attestmem.importing.questions.files import read_questions
    from attestmem.memory import scratch_store
    from attestmem.recall.fitting import plots as plotting
    from attestmem.recall.fitting.evaluation import check_bounds

    given, chosen = read_questions(questions), _profile(profile)
    labels = [each.answerable for each in given.questions] + [each.supported for each in given.answers]
    check_bounds(labels.count(True), labels.count(False), max_unsupported, max_abstention)
    whole = given.records or (given.answers and all(each.evidence for each in given.answers))
    storeless = whole and not shared.folder.exists()
    with scratch_store() if storeless else shared.open() as memory, progress_bars(transient=True) as bars:
        if plots:
            _write(plots, {})
        result = memory.evaluate(given, profile=chosen, progress=partial(bars, "questions"))
    shared.emit(result, _evaluation_text(result, bool(given.answers)))
    if plots:
        _write(
            plots,
            {"reliability": plotting.reliability(result), "risk-coverage": plotting.risk_coverage(result)},
        )
    if failures := result.exceeded(max_unsupported=max_unsupported, max_abstention=max_abstention):
        stderr.print("\n".join(failures))
        raise typer.Exit(1)


def _profile(name: str | None) -> "Profile | None":
    from attestmem.recall.calibration.parameters import PROFILES

    if name is not None and name not in PROFILES:
        raise InvalidInput(f"--profile must be one of {', '.join(PROFILES)}.")
    return name


def _write(folder: Path, pictures: dict[str, str]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, picture in pictures.items():
            (folder / f"{name}.svg").write_text(picture, encoding="utf-8")
    except OSError as error:
        raise InvalidInput(f"Cannot write plots to {folder}: {error.strerror}.") from None


def _describe(fitted: "CalibrationVersion") -> str:
    counts = fitted.counts
    if fitted.profile == "answers":
        return (
            f"Calibration {fitted.version} is in force for the check of answers, with a threshold of "
            f"{fitted.threshold:.4f}.\nIt passed {fitted.unsupported_rate:.1%} of {counts.unanswerable:,} "
            f"wrong answers, and stopped {fitted.abstention_rate:.1%} of {counts.answerable:,} good ones.\n"
            f"With {fitted.assurance:.0%} assurance, at most {fitted.tolerance * 100:g}% of wrong answers "
            f"like these pass.\n\n{_trade_off(fitted.trade_off)}"
        )
    return (
        f"Calibration {fitted.version} is in force for the {fitted.profile} profile, with a threshold of "
        f"{fitted.threshold:.4f}.\n"
        f"It rests on {counts.answerable:,} answerable and {counts.unanswerable:,} unanswerable questions, "
        f"and {counts.hard_negatives:,} made by leaving the evidence out.\n"
        f"Held out, it answered {fitted.unsupported_rate:.1%} of {counts.held_out_unanswerable:,} "
        f"unanswerable questions and refused {fitted.abstention_rate:.1%} of {counts.held_out_answerable:,} "
        f"answerable ones.\nWith {fitted.assurance:.0%} assurance, it answers at most "
        f"{fitted.tolerance * 100:g}% of unanswerable questions like these.\n\n{_trade_off(fitted.trade_off)}"
    )


def _trade_off(choices: Sequence["TradeOff"]) -> str:
    rows = [("Tolerance", "Threshold", "Unsupported", "Needless abstention")]
    for each in choices:
        if each.threshold is not None:
            cells = f"{each.threshold:.4f}", f"{each.unsupported_rate:.1%}", f"{each.abstention_rate:.1%}"
        else:
            cells = "-", "-", f"needs {each.more_needed} more questions" if each.more_needed else "100.0%"
        rows.append((f"{each.tolerance:g}", *cells))
    return table(rows)


def _cell(estimate: "Estimate | None") -> str:
    return f"{estimate.value:.3f} ({estimate.low:.2f}-{estimate.high:.2f})" if estimate else "-"


def _row(name: str, figures: "OutcomeFigures") -> tuple[str, ...]:
    rates = (figures.unsupported_answer_rate, figures.unnecessary_abstention_rate, figures.evidence_hit_rate)
    cells = map(_cell, (*rates, figures.auc, figures.calibration_error))
    return one_line(name)[:40], f"{figures.answerable + figures.unanswerable:,}", *cells


def _evaluation_text(result: "Evaluation", of_answers: bool) -> str:
    headings = ("Kind", "Answers", "Wrong, yet passed", "Supported, yet stopped", "", *_HEADINGS[-2:])
    rows = [
        headings if of_answers else _HEADINGS,
        _row("All", result),
        *(_row(kind, each) for kind, each in result.by_kind.items()),
    ]
    lines = [table(rows), "", "Ranges are 95% intervals. ECE is the expected calibration error."]
    if not of_answers and (score := result.abstention_score):
        lines.append(
            f"Abstention sub-score: {_cell(score)} of {score.questions:,} unanswerable questions refused."
        )
    return "\n".join(lines)
