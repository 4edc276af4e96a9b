"""A report for a wider audience: a few breakdowns with small counts hidden, and no event or principal."""

from hashlib import sha256

from attestmem.audit.report import charts, figures, issue
from attestmem.audit.report.bundle import CARD, COUNTS, KEY, PAGE, STATEMENT, json_text
from attestmem.audit.report.card import system_card
from attestmem.audit.report.figures import Figures
from attestmem.audit.report.page import render
from attestmem.audit.report.statement import Statement
from attestmem.audit.report.suppression import Breakdown, suppress
from attestmem.audit.report.tally import tallying
from attestmem.audit.spreadsheet import csv_text
from attestmem.ledger.frozen import Frozen
from attestmem.projections.session import Reading

SUMMARY_FILES = frozenset({STATEMENT, PAGE, KEY, CARD, COUNTS})


class Summary(Frozen):
    """The text of each file, by name."""

    files: dict[str, str]


def breakdowns(counted: Figures, minimum: int) -> dict[str, Breakdown]:
    """No count here is a sum of others, but for each breakdown's own total, which the first two share."""
    over_time = {
        charts.label(each.start, counted.interval_seconds): each.answered + each.abstained + each.outages
        for each in counted.timeline
    }
    ordinary = sum(counted.grants.values()) - counted.emergency_grants
    parts = {
        "reads_by_ending": figures.endings(counted),
        "reads_over_time": over_time,
        "denied_calls": {"denied": counted.denied_calls},
        "grants": {"ordinary": ordinary, "emergency": counted.emergency_grants},
        "erasures": counted.erasures,
        "holds": {name: counted.holds[name] for name in ("in_force", "released")},
        "requests": counted.requests,
    }
    return {name: suppress(each, minimum) for name, each in parts.items()}


def summarise(reading: Reading, statement: Statement, minimum: int) -> Summary:
    size = reading.ledger.size(reading.connection)
    with tallying(statement) as tally:
        for event, with_facts in issue.disclosed(reading, statement.period, 0, size):
            tally.add(event.envelope, event.entry() if with_facts else None)
        counted, card = figures.count(tally), system_card(tally, None)
    shown = breakdowns(counted, minimum)
    rows = [
        (name, part, "suppressed" if count is None else count)
        for name, breakdown in shown.items()
        for part, count in (*breakdown.parts.items(), ("total", breakdown.total))
    ]
    page = render(
        "templates/summary.html.jinja",
        statement=statement,
        card=card,
        shown=shown,
        minimum=minimum,
        incomplete=bool(counted.expired_events),
        timeline=charts.stacked(
            [(start, [count]) for start, count in shown["reads_over_time"].parts.items()]
        ),
    )
    files = {
        PAGE: "".join(page),
        COUNTS: "".join(csv_text(("breakdown", "part", "count"), rows)),
        CARD: json_text(card),
        KEY: f"{statement.key}\n",
    }
    digests = {name: sha256(text.encode()).hexdigest() for name, text in files.items()}
    signed = statement.model_copy(update={"kind": "summary", "files": digests, "processing": None})
    note = issue.sign(reading, signed)
    return Summary(files={**files, STATEMENT: note})
