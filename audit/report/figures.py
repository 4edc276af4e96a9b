"""The figures of a report, counted from the disclosed facts."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, get_args

from attestmem.audit.report import released
from attestmem.audit.report.tables import QUERIES
from attestmem.audit.report.tally import Tally
from attestmem.audit.wording import ABSTENTIONS, CAUSES, ENDINGS, RESOLUTIONS, VERDICTS
from attestmem.ledger.clock import DAY, SECOND, from_micros
from attestmem.ledger.events.reads import Outcome
from attestmem.ledger.frozen import Frozen

ABSTAINED = "outcome not in ('found', 'unavailable')"

_MOST_INTERVALS = 62
_MINUTE = 60 * SECOND
_STEPS = (_MINUTE, 5 * _MINUTE, 15 * _MINUTE, 60 * _MINUTE, DAY, 7 * DAY, 28 * DAY, 91 * DAY)
_A_MONDAY = 4 * DAY


class Interval(Frozen):
    """One step of a report's timeline, with its reads by how they ended."""

    start: datetime
    answered: int
    abstained: int
    outages: int


class Oversight(Frozen):
    """`overridden` counts those of the period's `answers`, the recalls that found evidence."""

    answers: int
    overridden: int
    citation_checks: int
    failed_citation_checks: int


class CheckedAnswers(Frozen):
    """Of the period's `recalls`, outages aside, those whose answer was `checked` by its end.

    `failed` counts those with a check that failed, and `failed_at_last` those with no passing one after it.
    `checks` are all that were made in the period, against briefs too, and `verdicts` are of their claims.
    """

    recalls: int
    checked: int
    failed: int
    failed_at_last: int
    checks: int
    failed_checks: int
    verdicts: dict[str, int]


class Figures(Frozen):
    """Counts for the period, or at its end. Outages and denied calls are not abstentions."""

    reads: int
    operations: dict[str, int]
    outcomes: dict[str, int]
    abstentions: int
    causes: dict[str, int]
    """The true causes of the `no_match` outcomes, and likewise their bases."""
    bases: dict[str, int]
    possibly_erased: int
    resolutions: dict[str, int]
    outages: int
    log_outages: int
    """Recalls that failed while the log was down. They were counted afterwards, and are not among `reads`."""
    denied_calls: int
    trail_reads: int
    records_written: int
    records_corrected: int
    records_disclosed: int
    emergency_grants: int
    emergency_reads: int
    grants_given: int
    grants: dict[str, int]
    """By state at the period's end, and likewise erasures."""
    erasures: dict[str, int]
    records_erased: int
    median_erasure_seconds: float | None
    longest_erasure_seconds: float | None
    """Neither counts the time under a hold."""
    holds: dict[str, int]
    requests: dict[str, int]
    sweeps: int
    records_swept: int
    events: int
    expired_events: int
    """Events of the period whose facts have expired. No other figure counts them."""
    expired_reads: int
    interval_seconds: int
    timeline: tuple[Interval, ...]
    oversight: Oversight
    revoked_token_tries: int
    in_quarantine: int
    """Versions, at the period's end."""
    notices: dict[str, int]
    early_erasures: dict[str, int]
    """Erasures of records inside their minimum keep time, by whether a reason was stated."""
    holds_to_review: int
    answers: CheckedAnswers
    recalls: dict[str, int]
    """By how they ended, as `audit.activity` counts them: without other reads or owners' `trials`."""
    trials: int
    unreviewed_mentions: int
    """Those that requests were answered without."""


def _grouped(tally: Tally, column: str, source: str, keys: Iterable[str]) -> dict[str, int]:
    """Counts for each of `keys`, then for any other value that occurs."""
    found = tally.rows(f"select {column}, count(*) from {source} group by 1 order by 1")
    return dict.fromkeys(keys, 0) | {row[0]: row[1] for row in found if row[0] is not None}


def _timeline(tally: Tally) -> tuple[int, tuple[Interval, ...]]:
    last = tally.period[-1]
    first = min(max(tally.period.start, tally.began), last)
    fitting = (step for step in _STEPS if (last - first) // step < _MOST_INTERVALS)
    step = next(fitting, ((last - first) // (_MOST_INTERVALS * 364 * DAY) + 1) * 364 * DAY)
    origin = first - (first - _A_MONDAY) % step
    query = f"""
        select (time - :origin) / :step,
            sum(outcome = 'found'), sum({ABSTAINED}), sum(outcome = 'unavailable')
        from reads group by 1"""
    found = {row[0]: tuple(row)[1:] for row in tally.rows(query, origin=origin, step=step)}
    intervals = []
    for number, start in enumerate(range(origin, last + 1, step)):
        answered, abstained, outages = found.get(number, (0, 0, 0))
        intervals.append(
            Interval(start=from_micros(start), answered=answered, abstained=abstained, outages=outages)
        )
    return step // SECOND, tuple(intervals)


def _erasure_seconds(tally: Tally, count: int) -> tuple[float | None, float | None]:
    if not count:
        return None, None
    ordered = f"select seconds_unheld from ({QUERIES['erasures']}) where certified_at order by 1"
    low, high, longest = (
        tally.value(f"{ordered} limit 1 offset {offset}")
        for offset in ((count - 1) // 2, count // 2, count - 1)
    )
    return (low + high) / 2 / SECOND, longest / SECOND


def _oversight(tally: Tally) -> Oversight:
    answers = "select count(*) from reads where operation = 'recall' and outcome = 'found'"
    overridden = "position in (select read from oversight where ground is not null)"
    return Oversight(
        answers=tally.value(answers),
        overridden=tally.value(f"{answers} and {overridden}"),
        citation_checks=tally.value("select count(supported) from oversight"),
        failed_citation_checks=tally.value("select count(*) from oversight where not supported"),
    )


def _answers(tally: Tally) -> CheckedAnswers:
    totals = ", ".join(
        f"coalesce(sum({each}), 0)" for each in ("reads", "checked", "failed", "failed_at_last")
    )
    recalls, checked, failed, at_last = next(
        tally.rows(f"select {totals} from ({QUERIES['answers']}) where operation = 'recall'")
    )
    return CheckedAnswers(
        recalls=recalls,
        checked=checked,
        failed=failed,
        failed_at_last=at_last,
        checks=tally.value("select count(*) from checks"),
        failed_checks=tally.value("select count(*) from checks where not supported"),
        verdicts=_grouped(tally, "verdict", "claims", VERDICTS),
    )


def count(tally: Tally) -> Figures:
    def total(table: str, what: str = "1") -> Any:
        return tally.value(f"select coalesce(sum({what}), 0) from ({QUERIES[table]})")

    def states(table: str, column: str, *keys: str) -> dict[str, int]:
        return _grouped(tally, column, f"({QUERIES[table]})", keys)

    outcomes = _grouped(tally, "outcome", "reads", get_args(Outcome))
    erasures = states("erasures", "state", "certified", "under_way", "held")
    median, longest = _erasure_seconds(tally, erasures["certified"])
    step, timeline = _timeline(tally)
    resolutions = _grouped(
        tally,
        "coalesce(resolution, 'not_reported')",
        f"reads where {ABSTAINED}",
        [*RESOLUTIONS, "not_reported"],
    )
    return Figures(
        reads=sum(outcomes.values()),
        operations=_grouped(tally, "operation", "reads", released.OPERATIONS),
        outcomes=outcomes,
        abstentions=sum(resolutions.values()),
        causes=_grouped(tally, "cause", "reads", CAUSES),
        bases=_grouped(tally, "basis", "reads", released.BASES),
        possibly_erased=total("reads", "possibly_erased"),
        resolutions=resolutions,
        outages=outcomes["unavailable"],
        log_outages=total("log-outages", "recalls"),
        denied_calls=total("denied-calls"),
        trail_reads=total("trail-reads"),
        records_written=tally.types["MemoryWritten"],
        records_corrected=tally.types["MemoryCorrected"],
        records_disclosed=total("reads", "returned"),
        emergency_grants=total("grants", "emergency"),
        emergency_reads=total("reads", "emergency"),
        grants_given=total("grants", "granted_at >= :start"),
        grants=states("grants", "state", "in_force", "revoked", "expired"),
        erasures=erasures,
        records_erased=total("erasures", "records"),
        median_erasure_seconds=median,
        longest_erasure_seconds=longest,
        holds={
            "placed": total("holds", "kind = 'legal_hold' and placed_at >= :start"),
            "released": total("holds", "kind = 'legal_hold' and ended_at is not null"),
            "in_force": total("holds", "kind = 'legal_hold' and ended_at is null"),
        },
        requests=states("requests", "deadline", "on_time", "late", "not_yet_due", "overdue"),
        sweeps=total("sweeps"),
        records_swept=total("sweeps", "records"),
        events=tally.types.total(),
        expired_events=tally.expired.total(),
        expired_reads=tally.expired["RecallAnswered"] + tally.expired["RecordsRead"],
        interval_seconds=step,
        timeline=timeline,
        oversight=_oversight(tally),
        revoked_token_tries=total("tokens", "tries_after_revocation"),
        in_quarantine=total("quarantines", "ended_at is null"),
        notices=states("notices", "deadline", "on_time", "late", "not_yet_due", "overdue"),
        early_erasures={
            "with_reason": total("early-erasures", "reason_given"),
            "without_reason": total("early-erasures", "not reason_given"),
        },
        holds_to_review=total("holds", "review_due"),
        answers=_answers(tally),
        recalls=_grouped(
            tally,
            "coalesce(cause, outcome)",
            "reads where operation = 'recall' and tried_by is null",
            ENDINGS,
        ),
        trials=total("reads", "trial"),
        unreviewed_mentions=total("requests", "unreviewed_mentions"),
    )


def endings(figures: Figures) -> dict[str, int]:
    """Every read once, by how it ended."""
    counts = figures.outcomes | figures.causes
    return {ending: counts[ending] for ending in ("found", *ABSTENTIONS, "unavailable")}
