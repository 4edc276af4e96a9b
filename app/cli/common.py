"""The options and the output that all commands share."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.memory import Memory
    from attestmem.tenants.host import Tenants

DEFAULT_STORE = Path("attestmem-store")


def _folder(given: str) -> Path:
    # `--store "$UNSET"` would mean the current folder.
    if not given:
        raise typer.BadParameter("it must name a folder")
    return Path(given)


StoreOption = Annotated[
    Path | None,
    typer.Option(
        "--store",
        metavar="DIR",
        parser=_folder,
        envvar="ATTESTMEM_STORE",
        help=f"The store. Default: ./{DEFAULT_STORE}",
    ),
]
ServedTenantsOption = Annotated[
    str | None,
    typer.Option(
        "--tenants", metavar="DIR", envvar="ATTESTMEM_TENANTS", help="Serve every store in this folder."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsOption = Annotated[
    str | None, typer.Option("--as", metavar="PRINCIPAL", help="Act with this principal's grants and roles.")
]

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False)

# Control characters but for the newline and the tab, and those that reorder a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Text that cannot move the cursor or set a terminal's state."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """A user's text for a row of output, where a line break would pass for a row of its own."""
    return " ".join(text.split())


def emit(value: object, as_json: bool, text: str) -> None:
    """Print a result: `value` as one line of JSON, or else `text`."""
    if as_json:
        from pydantic_core import to_jsonable_python

        print(json.dumps(to_jsonable_python(value)))
    else:
        print(printable(text))


def check(operation: str, *args: object, **kwargs: object) -> None:
    """Refuse an operation's arguments before the store is opened, so that bad input creates none."""
    import attestmem.memory  # noqa: F401 (it declares the operations)
    from attestmem.api.operation import OPERATIONS

    OPERATIONS[operation].check(args, kwargs)


@contextmanager
def opened(
    store: Path | None, principal: str | None = None, *, create: bool = False, embedded: bool = False
) -> Iterator["Memory"]:
    """The store, through its server if it has one. `embedded` is for work on the store's own files."""
    from attestmem.cli.store import reached
    from attestmem.ledger.events.log import OWNER

    other = None if principal == OWNER else principal
    # In a new store no one but the owner may do anything, so the path is more likely a mistake.
    with reached(store, DEFAULT_STORE, create=create and other is None, embedded=embedded) as memory:
        yield memory if other is None else memory.acting_as(other)


def hosted(tenants: str, store: Path | None) -> "Tenants":
    """The tenants in a folder. They come before ATTESTMEM_STORE, which the container's image sets."""
    from attestmem.tenants.host import Tenants

    if store is not None and store != Path(os.environ.get("ATTESTMEM_STORE", "")):
        raise InvalidInput("give either --store or --tenants (or ATTESTMEM_TENANTS)")
    return Tenants(tenants)
