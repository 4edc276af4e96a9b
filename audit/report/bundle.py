"""The files of a bundle. All but the statement and the log are derived from those two."""

import io
import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from attestmem.audit.folder import begins_with
from attestmem.audit.report import figures as figuring
from attestmem.audit.report.card import system_card
from attestmem.audit.report.figures import Figures
from attestmem.audit.report.page import report_page
from attestmem.audit.report.replay import Replay
from attestmem.audit.report.statement import HEADER, Statement
from attestmem.audit.report.tables import QUERIES, table
from attestmem.audit.report.tally import Tally, tallying
from attestmem.audit.spreadsheet import row_writer

STATEMENT, LOG, PAGE, KEY, CHECKPOINT, CARD = (
    "statement.txt",
    "log.jsonl",
    "index.html",
    "key.vkey",
    "checkpoint.txt",
    "system-card.json",
)
FIGURES, COUNTS = "figures.json", "counts.csv"
BUNDLE_FILES = frozenset(
    {STATEMENT, LOG, PAGE, KEY, CHECKPOINT, CARD, FIGURES}
    | {f"{name}.{form}" for name in QUERIES for form in ("csv", "jsonl")}
)
REPORT_FILES = BUNDLE_FILES | {COUNTS}

_CHUNK = 2**16


class Report(BaseModel):
    """`index` is the page. A summary for a wider audience has no `figures` and no `checkpoint`."""

    model_config = ConfigDict(frozen=True)

    folder: Path
    index: Path
    since: datetime
    until: datetime
    verifier_key: str
    checkpoint: str | None = None
    figures: Figures | None = None


def holds_report(folder: Path) -> bool:
    return begins_with(folder / STATEMENT, HEADER)


def csv_text(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    buffer = io.StringIO(newline="")
    write = row_writer(buffer)
    write(columns)
    for row in rows:
        write(row)
        if buffer.tell() > _CHUNK:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def json_text(value: BaseModel) -> str:
    return json.dumps(value.model_dump(mode="json"), indent=1) + "\n"


def derived(tally: Tally, figures: Figures) -> Iterator[tuple[str, Iterable[str]]]:
    """Each file's name and its text in pieces, which must be used up before the next file is asked for."""
    yield KEY, [f"{tally.statement.key}\n"]
    yield CHECKPOINT, [tally.statement.checkpoint]
    yield FIGURES, [json_text(figures)]
    for name in QUERIES:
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
