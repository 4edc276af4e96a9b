"""The commands that calibrate and evaluate recall."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from attestmem.cli.common import (
    DEFAULT_STORE,
    AsOption,
    JsonOption,
    StoreOption,
    emit,
    one_line,
    opened,
    stderr,
)
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.api.calibration import CalibrationVersion
    from attestmem.recall.calibration.parameters import Profile, TradeOff
    from attestmem.recall.fitting.evaluation import Estimate, Evaluation, OutcomeFigures

QuestionsArgument = Annotated[
    str,
    typer.Argument(
        metavar="QUESTIONS",
        help="JSON Lines, JSON or CSV: question, answerable, and optionally subject, evidence, kind, id.",
    ),
]
ProfileOption = Annotated[
    str | None, typer.Option(metavar="careful|strict|fast", help="Default: the store's profile.")
]
_HEADINGS = ("Kind", "Questions", "Unsupported", "Needless abstention", "Evidence in top 5", "AUC", "ECE")


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Recall quality")(calibrate)
    app.command(rich_help_panel="Recall quality")(evaluate)
    app.command(rich_help_panel="Recall quality")(status)


def status(store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False) -> None:
    """Show the store's size, languages and calibration, and what needs attention."""
    with opened(store, principal) as memory:
        found = memory.status()
    version = {None: "none fits", 0: "shipped"}.get(found.calibration_version, found.calibration_version)
    rows = [
        ("Format", str(found.format)),
        ("Languages", found.languages),
        ("Records", f"{found.records:,} of {found.subjects:,} subjects, in {found.events:,} events"),
        ("Profile", found.profile),
        ("Calibration", f"{version}, threshold {found.threshold:.4f}" if found.threshold else str(version)),
    ]
    emit(found, as_json, "\n".join([*_aligned(rows), *(f"Notice: {each}" for each in found.notices)]))


def calibrate(
    questions: QuestionsArgument,
    max_unsupported: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            help="The share of unanswerable questions that may be answered. Default: 0.05 (strict: 0.02).",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what each tolerance would give, and change nothing.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="At a terminal, do not show that first and ask.")
    ] = False,
    profile: ProfileOption = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a profile's confidence and threshold on questions about the store's records."""
    from attestmem.importing.questions.files import read_questions

    given = read_questions(questions)
    chosen, asks = _profile(profile), sys.stdin.isatty() and not (yes or as_json)
    with opened(store, principal) as memory:
        if dry_run or asks:
            with _progress_bar() as progress:
                rows = memory.preview_calibration(given, profile=chosen, progress=progress)
            emit(rows, as_json, _trade_off(rows))
            if dry_run:
                return
            if max_unsupported is None:
                max_unsupported = typer.prompt("Tolerance to put in force", type=float, err=True)
            else:
                typer.confirm(f"Put a tolerance of {max_unsupported:g} in force?", abort=True, err=True)
        with _progress_bar() as progress:
            fitted = memory.calibrate(
                given, max_unsupported=max_unsupported, profile=chosen, progress=progress
            )
    emit(fitted, as_json, _describe(fitted))


def evaluate(
    questions: QuestionsArgument,
    max_unsupported: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="Exit 1 if more of the unanswerable questions are answered."),
    ] = None,
    max_abstention: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="Exit 1 if more of the answerable questions are refused."),
    ] = None,
    plots: Annotated[
        Path | None,
        typer.Option(
            "--plots", "--out", metavar="DIR", help="Write reliability.svg and risk-coverage.svg here."
        ),
    ] = None,
    profile: ProfileOption = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure recall on labelled questions. LoCoMo's and LongMemEval's own files work too, with no store."""
    from attestmem.importing.questions.files import read_questions
    from attestmem.memory import scratch_store
    from attestmem.recall.fitting import plots as plotting
    from attestmem.recall.fitting.evaluation import check_bounds

    given, chosen = read_questions(questions), _profile(profile)
    answerable = sum(each.answerable for each in given.questions)
    check_bounds(answerable, len(given.questions) - answerable, max_unsupported, max_abstention)
    storeless = given.records and not (store or DEFAULT_STORE).exists()
    with scratch_store() if storeless else opened(store, principal) as memory, _progress_bar() as progress:
        if plots:
            _write(plots, {})
        result = memory.evaluate(given, profile=chosen, progress=progress)
    emit(result, as_json, _table(result))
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


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    from rich import progress as rich

    columns = (
        rich.TextColumn("Questions"),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(),
    )
    with rich.Progress(*columns, console=stderr, redirect_stdout=False, transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _describe(fitted: "CalibrationVersion") -> str:
    counts = fitted.counts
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


def _trade_off(options: Sequence["TradeOff"]) -> str:
    rows = [("Tolerance", "Threshold", "Unsupported", "Needless abstention")]
    for each in options:
        if each.threshold is not None:
            cells = f"{each.threshold:.4f}", f"{each.unsupported_rate:.1%}", f"{each.abstention_rate:.1%}"
        else:
            cells = "-", "-", f"needs {each.more_needed} more questions" if each.more_needed else "100.0%"
        rows.append((f"{each.tolerance:g}", *cells))
    return "\n".join(_aligned(rows))


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _cell(estimate: "Estimate | None") -> str:
    return f"{estimate.value:.3f} ({estimate.low:.2f}-{estimate.high:.2f})" if estimate else "-"


def _row(name: str, figures: "OutcomeFigures") -> tuple[str, ...]:
    rates = (figures.unsupported_answer_rate, figures.unnecessary_abstention_rate, figures.evidence_hit_rate)
    cells = map(_cell, (*rates, figures.auc, figures.calibration_error))
    return one_line(name)[:40], f"{figures.answerable + figures.unanswerable:,}", *cells


def _table(result: "Evaluation") -> str:
    rows = [_HEADINGS, _row("All", result), *(_row(kind, each) for kind, each in result.by_kind.items())]
    lines = [*_aligned(rows), "", "Ranges are 95% intervals. ECE is the expected calibration error."]
    if score := result.abstention_score:
        lines.append(
            f"Abstention sub-score: {_cell(score)} of {score.questions:,} unanswerable questions refused."
        )
    return "\n".join(lines)
