"""The options that several commands have. None can be made without its help."""

from collections.abc import Sequence
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer

DEFAULT_STORE = Path("attestmem-store")


def argument(help: str, metavar: str | None = None, **settings: Any) -> Any:
    return typer.Argument(help=help, metavar=metavar, **settings)


def option(help: str, metavar: str | None = None, *, names: Sequence[str] = (), **settings: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, **settings)


def flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


def _folder(given: str) -> Path:
    # `--store "$UNSET"` would mean the current folder.
    if not given:
        raise typer.BadParameter("it must name a folder")
    return Path(given)


_STORE = option(f"The store. Default: ./{DEFAULT_STORE}", "DIR", parser=_folder, envvar="ATTESTMEM_STORE")
_AS = option("Act with this principal's grants and roles.", "PRINCIPAL", names=["--as"])
SHARED = {
    shown: Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
    for shown, name, default, annotation in (
        ("--store", "store", None, Annotated[Path | None, _STORE]),
        ("--as", "principal", None, Annotated[str | None, _AS]),
        ("--json", "as_json", False, Annotated[bool, flag("--json", "Print JSON.")]),
    )
}

Since = Annotated[str | None, option("From this date or time: ISO 8601, UTC if it has no zone.", "TIME")]
Until = Annotated[str | None, option("Through this date, or up to this time.", "TIME")]
TimeOption = Annotated[str | None, option("ISO 8601; UTC if it has no zone.", "TIME")]
Subject = Annotated[str, argument("The name under which a person's records are stored.", "SUBJECT")]
ProfileOption = Annotated[
    str | None, option("How to judge. Default: the store's profile.", "careful|strict|fast")
]
Yes = Annotated[bool, flag("--yes", "Do not ask.")]
