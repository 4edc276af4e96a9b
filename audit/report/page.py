"""The report's page. It depends on the statement and the facts alone, so a verifier can make it again."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from attestmem.audit import wording
from attestmem.audit.report import charts, released
from attestmem.audit.report.card import ANSWERS, SystemCard, accuracy
from attestmem.audit.report.figures import ABSTAINED, Figures, endings
from attestmem.audit.report.tables import QUERIES, table
from attestmem.audit.report.tally import Tally
from attestmem.ledger.proofs.notes import encode
from attestmem.ledger.signing import claimed

if TYPE_CHECKING:
    from jinja2 import Environment

_MOST_ROWS = 25
_MOST_EMERGENCIES = 100


@dataclass(frozen=True, slots=True)
class Excerpt:
    """The rows that the page has room for. `file` has them all."""

    rows: list[dict[str, Any]]
    total: int
    file: str


def _source(name: str) -> str:
    return files("attestmem.audit.report").joinpath(name).read_text(encoding="utf-8")


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FunctionLoader, StrictUndefined

    environment = Environment(
        loader=FunctionLoader(_source),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(w=wording)
    environment.filters.update(
        n="{:,}".format,
        percent="{:.1%}".format,
        shown=wording.shown,
        words=wording.words,
        counted=wording.counted,
        moment=wording.moment,
        lasting=wording.length,
    )
    return environment


def render(template: str, **values: object) -> Iterable[str]:
    return _environment().get_template(template).generate(values)


def _excerpt(tally: Tally, name: str, order: str, where: str = "1", most: int = _MOST_ROWS) -> Excerpt:
    rows = table(tally, name, f"where {where} order by {order} limit {most}")[1]
    return Excerpt(
        list(rows), tally.value(f"select count(*) from ({QUERIES[name]}) where {where}"), f"{name}.csv"
    )


def _calibrations(tally: Tally, card: SystemCard) -> list[dict[str, Any]]:
    """The calibration in force at the end, and each other one under which a recall was answered."""
    statement = tally.statement
    query = "select profile, calibration, count(*) from reads where profile is not null group by 1, 2"
    last = (statement.profile, statement.calibration)
    used = ({last: 0} if card.calibration else {}) | {(row[0], row[1]): row[2] for row in tally.rows(query)}
    return [
        {"version": version, "fit": fit, "recalls": recalls, "in_force": (profile, version) == last}
        for (profile, version), recalls in used.items()
        if (fit := accuracy(tally, profile, version))
    ]


def _check_calibrations(tally: Tally) -> list[dict[str, Any]]:
    """The same for the check of answers."""
    last = tally.statement.answer_calibration
    counted = tally.rows("select calibration, count(*) from checks group by 1 order by 1")
    used = ({} if last is None else {last: 0}) | {row[0]: row[1] for row in counted}
    return [
        {"version": version, "fit": fit, "checks": checks, "in_force": version == last}
        for version, checks in used.items()
        if (fit := accuracy(tally, ANSWERS, version))
    ]


def _answers_by(tally: Tally, group: str) -> list[Any]:
    """Recalls and the checks of their answers, by a column of that table or an expression over it."""
    sums = ", ".join(f"sum({each}) as {each}" for each in ("reads", "checked", "failed", "failed_at_last"))
    recalls = f"({QUERIES['answers']}) where operation = 'recall'"
    return list(tally.rows(f"select {group} as label, {sums} from {recalls} group by 1 order by 1"))


def report_page(tally: Tally, figures: Figures, card: SystemCard) -> Iterable[str]:
    layout, checkpoint = tally.statement.layout, claimed(tally.statement.checkpoint)
    resolved = (
        f"select coalesce(cause, outcome), resolution, count(*) from reads where {ABSTAINED} group by 1, 2"
    )
    stacks = [
        (charts.label(each.start, figures.interval_seconds), (each.answered, each.abstained, each.outages))
        for each in figures.timeline
    ]
    return render(
        f"released/layout{layout}.html.jinja"
        if layout in released.COLUMNS
        else "templates/report.html.jinja",
        excerpt=partial(_excerpt, tally),
        witnesses=tally.statement.witnesses,
        statement=tally.statement,
        f=figures,
        card=card,
        tally=tally,
        checkpoint=checkpoint,
        root=encode(checkpoint.root),
        endings=endings(figures),
        timeline=charts.stacked(stacks),
        resolved={(row[0], row[1]): row[2] for row in tally.rows(resolved)},
        calibrations=_calibrations(tally, card),
        check_calibrations=_check_calibrations(tally),
        answers_by=partial(_answers_by, tally),
        principals=_excerpt(tally, "principals", "reads - found - unavailable desc, reads desc, principal"),
        emergencies=_excerpt(tally, "grants", "position desc", "emergency", _MOST_EMERGENCIES),
        grants=_excerpt(tally, "grants", "subject = 'all' desc, reads desc, position", "not emergency"),
        roles=_excerpt(tally, "roles", "position"),
        erasures=_excerpt(tally, "erasures", "state = 'certified', position desc"),
        holds=_excerpt(tally, "holds", "ended_at is not null, position desc"),
        requests=_excerpt(tally, "requests", "deadline != 'overdue', deadline != 'late', due_on, position"),
        denied=list(
            tally.rows("select operation, count(*) from calls where denied group by 1 order by 2 desc, 1")
        ),
        swept=next(
            tally.rows(
                f"select total(queries), total(tombstones), total(audit_days) from ({QUERIES['sweeps']})"
            )
        ),
    )
