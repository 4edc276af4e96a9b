"""`attestmem import`."""

from typing import TYPE_CHECKING, Annotated

from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import argument, flag, option
from attestmem.cli.output import progress_bars, warn
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.importing.customers import PeopleSummary
    from attestmem.importing.importer import ImportSummary

_COUNTED = {
    "written": "written",
    "registered": "registered",
    "existing": "already stored",
    "erased": "left out as erased",
    "expired": "left out as expired",
    "closed": "left out as closed",
}


@command("import")
def import_(
    shared: Shared,
    file: Annotated[
        str,
        argument(
            "A table, JSON, a document, mail, a chat, or a folder or zip of these; - for a pipe.", "FILE"
        ),
    ],
    map_: Annotated[
        list[str] | None,
        option(
            "Read a field from a column, as in text=Note or text=code.text. Repeatable.",
            "FIELD=COLUMN",
            names=["--map"],
        ),
    ] = None,
    ignore: Annotated[list[str] | None, option("Leave a column out. Repeatable.", "COLUMN")] = None,
    subject: Annotated[str | None, option("The subject of rows that have none.")] = None,
    scope: Annotated[str | None, option("The scope of rows that have none.")] = None,
    date_order: Annotated[
        str | None, option("How to read a date such as 03/04/2026.", "dmy|mdy|ymd|unix")
    ] = None,
    timezone: Annotated[
        str, option("The zone of times that have none, such as Europe/Berlin or +01:00.")
    ] = "UTC",
    encoding: Annotated[
        str | None, option("The file's encoding, if it is neither Unicode nor Windows-1252.")
    ] = None,
    delimiter: Annotated[
        str | None, option("The character between cells, or tab. Detected by default.")
    ] = None,
    list_separator: Annotated[
        str | None, option("What separates the names in a mentions or derived_from cell.")
    ] = None,
    format_: Annotated[
        str | None,
        option(
            "table, notes, pdf, docx, html, eml, mbox, whatsapp, telegram or slack. Default: by suffix.",
            "FORMAT",
            names=["--format"],
        ),
    ] = None,
    document: Annotated[
        str | None,
        option("The document of which this is an edition. Default: the file's name.", "NAME"),
    ] = None,
    sheet: Annotated[str | None, option("The sheet of a workbook to read.")] = None,
    keep_nulls: Annotated[bool, flag("--keep-nulls", "Take NULL, N/A and - as values.")] = False,
    keep_quotes: Annotated[
        bool, flag("--keep-quotes", "Take the quotes in a table as part of the text.")
    ] = False,
    include_closed: Annotated[
        bool, flag("--include-closed", "Also take the records that an export marks as closed.")
    ] = False,
    people: Annotated[
        bool, flag("--people", "The file is a customer list, for the register of people.")
    ] = False,
    name_column: Annotated[
        list[str] | None, option("With --people: it holds a name. Repeatable.", "COLUMN")
    ] = None,
    identifier_column: Annotated[
        list[str] | None, option("With --people: it holds an identifier. Repeatable.", "COLUMN")
    ] = None,
    check: Annotated[
        bool, flag("--check", "Read the file and show its warnings, but write nothing.")
    ] = False,
) -> Output:
    """Import records from a file or a folder. It is checked whole first, and a repeat adds nothing twice."""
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
        include_closed=include_closed,
        document=document,
        keep_nulls=keep_nulls,
        keep_quotes=keep_quotes,
        name_columns=tuple(name_column or ()),
        identifier_columns=tuple(identifier_column or ()),
    )
    if (name_column or identifier_column) and not people:
        raise InvalidInput("--name-column and --identifier-column need --people.")
    # The file comes first, so that a bad one neither creates a store nor holds its lock.
    with (
        progress_bars() as progress,
        customer_list(file, options) if people else checked_file(file, options, progress) as checked,
    ):
        for warning in checked.warnings:
            warn(warning)
        if check:
            found = {"rows": checked.rows, "warnings": checked.warnings}
            return found, f"Rows that can be imported: {checked.rows:,}. Nothing was written."
        with shared.open(create=True) as memory:
            summary = checked.write(memory)
    for warning in summary.warnings:
        if warning not in checked.warnings:
            warn(warning)
    return summary, _describe(summary)


def _describe(summary: "ImportSummary | PeopleSummary") -> str:
    if not summary.rows:
        return "The file has no rows, so nothing was imported."
    counts = summary.model_dump(exclude_defaults=True)
    told = (f"{counts[name]:,} {words}" for name, words in _COUNTED.items() if name in counts)
    replaced = f" Replaced {counts['replaced']:,} of an earlier edition." if "replaced" in counts else ""
    return f"Read {summary.rows:,} {'row' if summary.rows == 1 else 'rows'}: {', '.join(told)}.{replaced}"
