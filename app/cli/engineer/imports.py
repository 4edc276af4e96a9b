"""`attestmem import`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from attestmem.cli.common import AsOption, JsonOption, StoreOption, emit, opened, printable, stderr
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.importing.customers import PeopleSummary
    from attestmem.importing.importer import ImportProgress, ImportSummary, Stage

_COUNTED = {
    "written": "written",
    "registered": "registered",
    "existing": "already stored",
    "erased": "left out as erased",
    "expired": "left out as expired",
}


def import_(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="A table, a workbook, JSON, notes, chats or an export; - for a pipe."
        ),
    ],
    map_: Annotated[
        list[str] | None,
        typer.Option(
            "--map", metavar="FIELD=COLUMN", help="Read a field from a column, as in text=Note. Repeatable."
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave a column out. Repeatable.")
    ] = None,
    subject: Annotated[str | None, typer.Option(help="The subject of rows that have none.")] = None,
    scope: Annotated[str | None, typer.Option(help="The scope of rows that have none.")] = None,
    date_order: Annotated[
        str | None, typer.Option(metavar="dmy|mdy|ymd|unix", help="How to read a date such as 03/04/2026.")
    ] = None,
    timezone: Annotated[
        str, typer.Option(help="The zone of times that have none, such as Europe/Berlin or +01:00.")
    ] = "UTC",
    encoding: Annotated[
        str | None, typer.Option(help="The file's encoding, if it is neither Unicode nor Windows-1252.")
    ] = None,
    delimiter: Annotated[
        str | None, typer.Option(help="The character between cells, or tab. Detected by default.")
    ] = None,
    list_separator: Annotated[
        str | None, typer.Option(help="What separates the names in a mentions or derived_from cell.")
    ] = None,
    format_: Annotated[
        str | None, typer.Option("--format", metavar="table|notes", help="What a text file holds.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook to read.")] = None,
    keep_nulls: Annotated[bool, typer.Option("--keep-nulls", help="Take NULL, N/A and - as values.")] = False,
    keep_quotes: Annotated[
        bool, typer.Option("--keep-quotes", help="Take the quotes in a table as part of the text.")
    ] = False,
    people: Annotated[
        bool, typer.Option("--people", help="The file is a customer list, for the register of people.")
    ] = False,
    name_column: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="With --people: it holds a name. Repeatable.")
    ] = None,
    identifier_column: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="With --people: it holds an identifier. Repeatable."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Read the file and show its warnings, but write nothing.")
    ] = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Import records from a file. It is checked whole first, and running it again adds no duplicates."""
    from attestmem.importing.customers import customer_list
    from attestmem.importing.importer import checked_file
    from attestmem.importing.options import ImportOptions, parse_map

    options = ImportOptions(
        columns=parse_map(map_ or ()),
        ignore=tuple(ignore or ()),
        subject=subject,
        scope=scope,
        date_order=date_order and date_order.lower(),
        timezone=timezone,
        encoding=encoding,
        delimiter=delimiter,
        list_separator=list_separator,
        format=format_ and format_.lower(),
        sheet=sheet,
        keep_nulls=keep_nulls,
        keep_quotes=keep_quotes,
        name_columns=tuple(name_column or ()),
        identifier_columns=tuple(identifier_column or ()),
    )
    if (name_column or identifier_column) and not people:
        raise InvalidInput("--name-column and --identifier-column need --people.")
    # The file comes first, so that a bad one neither creates a store nor holds its lock.
    with (
        _progress_bar() as progress,
        customer_list(file, options) if people else checked_file(file, options, progress) as checked,
    ):
        _warn(checked.warnings)
        if check:
            found = {"rows": checked.rows, "warnings": checked.warnings}
            emit(found, as_json, f"Rows that can be imported: {checked.rows:,}. Nothing was written.")
            return
        with opened(store, principal, create=True) as memory:
            summary = checked.write(memory)
    _warn(each for each in summary.warnings if each not in checked.warnings)
    emit(summary, as_json, _describe(summary))


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        stderr.print(f"Warning: {printable(warning)}", soft_wrap=True)


@contextmanager
def _progress_bar() -> Iterator["ImportProgress"]:
    from rich import progress as rich

    columns = (
        rich.TextColumn("{task.description}"),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(),
    )
    tasks: dict[str, rich.TaskID] = {}
    with rich.Progress(*columns, console=stderr, redirect_stdout=False) as bar:

        def show(stage: "Stage", done: int, total: int | None) -> None:
            if stage not in tasks:
                tasks[stage] = bar.add_task(stage.capitalize(), total=total)
            bar.update(tasks[stage], completed=done, total=total)

        yield show


def _describe(summary: "ImportSummary | PeopleSummary") -> str:
    if not summary.rows:
        return "The file has no rows, so nothing was imported."
    counts = summary.model_dump(exclude_defaults=True)
    told = (f"{counts[name]:,} {words}" for name, words in _COUNTED.items() if name in counts)
    return f"Read {summary.rows:,} {'row' if summary.rows == 1 else 'rows'}: {', '.join(told)}."
