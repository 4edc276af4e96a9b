"""`attestmem import`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from attestmem.cli.common import AsOption, JsonOption, StoreOption, emit, opened, stderr

if TYPE_CHECKING:
    from attestmem.importing.importer import ImportProgress, ImportSummary, Stage


def import_(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="JSON Lines, JSON, CSV, TSV or a Mem0 export; - for a pipe.")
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
        str | None, typer.Option(metavar="dmy|mdy|ymd", help="How to read a date such as 03/04/2026.")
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
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Import records from a file. It is checked whole first, and running it again adds no duplicates."""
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
    )
    # The file comes first, so that a bad one neither creates a store nor holds its lock.
    with (
        _progress_bar() as progress,
        checked_file(file, options, progress) as checked,
        opened(store, principal, create=True) as memory,
    ):
        summary = checked.write(memory)
    emit(summary, as_json, _describe(summary))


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


def _describe(summary: "ImportSummary") -> str:
    if not summary.rows:
        return "The file has no rows, so nothing was imported."
    return (
        f"Read {summary.rows:,} {'row' if summary.rows == 1 else 'rows'}: {summary.written:,} written, "
        f"{summary.existing:,} already stored, {summary.erased:,} left out as erased."
    )
