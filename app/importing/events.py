"""A table of subjects' dated events, such as births and closures, that retention schedules count from."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from itertools import groupby
from operator import attrgetter
from typing import Any, Protocol

from pydantic import ValidationError

from attestmem.importing.columns import Columns
from attestmem.importing.dates import DateColumn, parse_zone
from attestmem.importing.formats.rows import RowFile
from attestmem.importing.formats.source import FilePath, open_source
from attestmem.importing.options import ImportOptions
from attestmem.importing.values import as_name, is_blank, is_null
from attestmem.inputs.arguments import describe
from attestmem.ledger.errors import InvalidInput
from attestmem.retention.erasure.effect import Effect, effect_of, require_expected
from attestmem.retention.expiry.marking import MOST_ROWS, Mark, MarkCounts, refuse_conflicts


class Marker(Protocol):
    def mark_many(
        self, rows: Sequence[Mark], *, dry_run: bool = False, expect: str | None = None
    ) -> MarkCounts: ...


class HasRetention(Protocol):
    """A `Memory`, embedded or over HTTP."""

    @property
    def retention(self) -> Marker: ...


def _cells(file: RowFile, subject: str, events: Mapping[str, str]) -> Iterator[tuple[int, Any, Any, Any]]:
    """The row's number, the subject, the event and the date, which is None where it is blank."""
    unseen = set(events.values())
    for number, row in file:
        unseen.difference_update(row)
        if not events and ("event" not in row or not row.keys() & {"on", "date"}):
            raise InvalidInput(f"Row {number}: it needs `event` and `on`. Or pass --event NAME=COLUMN.")
        pairs = [(event, row.get(column)) for event, column in events.items()]
        for event, on in pairs or [(row["event"], row.get("on", row.get("date")))]:
            blank = is_blank(on) or is_null(on)
            if not (blank and (is_blank(row.get(subject)) or is_blank(event))):
                yield number, row.get(subject), event, None if blank else on
    if unseen:
        raise InvalidInput(f"No row has the column {min(unseen)!r} that --event names.")


def _day(day: date, cell: str) -> date:
    numbers = re.findall(r"\d+", cell)
    if day > datetime.now(UTC).date() and f"{day:%y}" in numbers and str(day.year) not in numbers:
        raise InvalidInput("has a year of two digits, which would put it in the future. Write all four")
    return day


def read_events(
    path: FilePath, options: ImportOptions | None = None, events: Mapping[str, str] | None = None
) -> list[Mark]:
    """A row has `subject`, `event` and `on`, or else `events` names the column of each event's date.

    A blank date means that the event has not happened. Rows that disagree on a subject's event are refused,
    and so is a date that stands for none, or whose two-digit year would put it in the future.
    """
    options, events = options or ImportOptions(), events or {}
    subject, zone = options.columns.get("subject", "subject"), parse_zone(options.timezone)
    columns = Columns((subject, *(events.values() or ("event", "on", "date"))))
    with open_source(path) as source:
        cells = list(_cells(RowFile(source, columns.names, options), subject, events))
    dates, marks, stated = DateColumn(options.date_order, zone), [], []
    # A later row may settle whether the day or the month comes first.
    for *_, on in cells:
        with suppress(InvalidInput):
            dates.read(on)
    for number, whose, event, on in cells:
        try:
            if is_blank(whose):
                raise InvalidInput("must name a subject")
            day = None if on is None else _day(dates.read(on).astimezone(zone).date(), str(on))
            stated.append((number, as_name(whose), as_name(event), day))
            if day:
                marks.append(Mark(subject=as_name(whose), event=as_name(event), on=day))
        except InvalidInput as error:
            raise InvalidInput(f"Row {number}: a cell {error}.") from None
        except ValidationError as error:
            raise InvalidInput(f"Row {number}: {describe(error)}.") from None
    refuse_conflicts(stated)
    return marks


def _batches(marks: Sequence[Mark]) -> list[list[Mark]]:
    """A subject's marks stay together, so that what one batch makes due does not depend on another."""
    batches, subject = list[list[Mark]](), attrgetter("subject")
    for _, group in groupby(sorted(marks, key=subject), subject):
        theirs = list(group)
        if not batches or len(batches[-1]) + len(theirs) > MOST_ROWS:
            batches.append([])
        batches[-1] += theirs
    return batches


def _together(done: Sequence[MarkCounts]) -> MarkCounts:
    def joined(path: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(item for each in done for item in attrgetter(path)(each)))

    return MarkCounts(
        marked=sum(each.marked for each in done),
        erased=sum(each.erased for each in done),
        effect=Effect(
            **{name: joined(f"effect.{name}") for name in ("awaiting_review", "reinstated", "held")},
            digest=effect_of([each.effect.digest for each in done]).digest,
        ),
        warnings=joined("warnings"),
        without_records=joined("without_records"),
    )


def mark_all(
    memory: HasRetention, marks: Sequence[Mark], *, dry_run: bool = False, expect: str | None = None
) -> MarkCounts:
    """With the digest of a dry run as `expect`, nothing is marked unless the effect is still the same."""
    batches, mark = _batches(marks), memory.retention.mark_many
    if not (dry_run or expect):
        return _together([mark(batch) for batch in batches])
    previews = [mark(batch, dry_run=True) for batch in batches]
    shown = _together(previews)
    require_expected(shown.effect, expect)
    for number, (batch, preview) in enumerate(zip(batches, previews, strict=True)) if not dry_run else ():
        # Each preview also had what any revisit of the waiting erasures does, which the first batch has done.
        now = mark(batch, dry_run=True).effect if number else preview.effect
        if now.awaiting_review != preview.effect.awaiting_review:
            raise InvalidInput(
                "what this would affect changed during the import, so it was stopped part of the way. Check "
                "it again"
            )
        mark(batch, expect=now.digest)
    return shown


def import_events(
    memory: HasRetention,
    path: FilePath,
    options: ImportOptions | None = None,
    events: Mapping[str, str] | None = None,
    *,
    dry_run: bool = False,
    expect: str | None = None,
) -> MarkCounts:
    """Mark the events that `read_events` finds. A fault in any row is raised before anything is written.

    An officer can use `dry_run` and `expect`, as for `retention.mark`.
    """
    return mark_all(memory, read_events(path, options, events), dry_run=dry_run, expect=expect)
