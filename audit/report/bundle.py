"""The files of a bundle. All but the statement and the log are derived from those two."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from attestmem.audit.folder import begins_with
from attestmem.audit.report import figures as figuring, released
from attestmem.audit.report.card import system_card
from attestmem.audit.report.figures import Figures
from attestmem.audit.report.page import report_page
from attestmem.audit.report.replay import Replay
from attestmem.audit.report.statement import HEADER, LAYOUT, Statement
from attestmem.audit.report.tables import QUERIES, table
from attestmem.audit.report.tally import Tally, tallying
from attestmem.audit.spreadsheet import csv_text
from attestmem.ledger.frozen import Frozen

STATEMENT, LOG, PAGE, KEY, CHECKPOINT, CARD = (
    "statement.txt",
    "log.jsonl",
    "index.html",
    "key.vkey",
    "checkpoint.txt",
    "system-card.json",
)
FIGURES, COUNTS = "figures.json", "counts.csv"


def bundle_files(layout: int) -> frozenset[str]:
    tables = (f"{name}.{form}" for name in released.COLUMNS.get(layout, QUERIES) for form in ("csv", "jsonl"))
    return frozenset({STATEMENT, LOG, PAGE, KEY, CHECKPOINT, CARD, FIGURES, *tables})


REPORT_FILES = bundle_files(LAYOUT) | {COUNTS}


class Report(Frozen):
    """`index` is the page. A summary for a wider audience has no `figures` and no `checkpoint`."""

    folder: Path
    index: Path
    since: datetime
    until: datetime
    verifier_key: str
    checkpoint: str | None = None
    figures: Figures | None = None


def holds_report(folder: Path) -> bool:
    return begins_with(folder / STATEMENT, HEADER)


def json_text(value: BaseModel, without: Iterable[str] = ()) -> str:
    return json.dumps(value.model_dump(mode="json", exclude=set(without)), indent=1) + "\n"


def derived(tally: Tally, figures: Figures) -> Iterator[tuple[str, Iterable[str]]]:
    """Each file's name and its text in pieces, which must be used up before the next file is asked for."""
    yield KEY, [f"{tally.statement.key}\n"]
    yield CHECKPOINT, [tally.statement.checkpoint]
    layout, fields = tally.statement.layout, list(Figures.model_fields)
    later = fields[fields.index(released.LAST_FIGURE.get(layout, fields[-1])) + 1 :]
    yield FIGURES, [json_text(figures, later)]
    for name in released.COLUMNS.get(layout, QUERIES):
        columns, rows = table(tally, name)
        yield f"{name}.csv", csv_text(columns, (row.values() for row in rows))
        yield f"{name}.jsonl", (json.dumps(row) + "\n" for row in table(tally, name)[1])
    card = system_card(tally, figures)
    yield CARD, [json_text(card)]
    yield PAGE, report_page(tally, figures, card)


def write_bundle(folder: Path, note: str, lines: Callable[[Statement, int], Iterable[str]]) -> Figures:
    """`lines` gives the log, up to a size. It gets a verifier's checks, so no unsound bundle is written."""
    statement = Statement.read(note)
    with tallying(statement) as tally:
        replay = Replay(statement, tally)
        with (folder / LOG).open("wb") as log:
            for line in map(str.encode, lines(statement, replay.checkpoint.size)):
                replay.add(line)
                log.write(line)
        replay.finish()
        figures = figuring.count(tally)
        for name, pieces in derived(tally, figures):
            with (folder / name).open("x", encoding="utf-8", newline="") as file:
                file.writelines(pieces)
    (folder / STATEMENT).write_bytes(note.encode())
    return figures
