"""The options that give a period."""

from typing import Annotated

import typer

Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="From this date or time: ISO 8601, UTC if it has no zone.")
]
UntilOption = Annotated[
    str | None, typer.Option(metavar="TIME", help="Through this date, or up to this time.")
]
