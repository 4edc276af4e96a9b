"""A command is declared once, by `@command` on a function in the folder of its topic.

The declaration adds the options that commands share, opens the store and prints the result.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from attestmem.cli.options import DEFAULT_STORE, SHARED
from attestmem.cli.output import emit

if TYPE_CHECKING:
    from attestmem.memory import Memory

F = TypeVar("F", bound=Callable[..., Any])

Output = tuple[object, str]
"""What a command prints with --json, and what it prints without."""

TOPICS = {
    "demo": "Start here",
    "records": "Records",
    "access": "Access and rules",
    "quality": "Recall quality",
    "privacy": "Erasure and privacy",
    "retention": "Retention and holds",
    "audit": "Audit",
    "service": "Service",
    "upkeep": "Upkeep",
}
"""The headings of the help, by the module or folder that holds their commands."""

app = typer.Typer(
    help="Memory for AI agents that says when it does not know, forgets when it must, and proves both.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["--help", "-h"]},
    # A traceback with locals would print records.
    pretty_exceptions_enable=False,
)
_GROUPS = {
    "": app,
    "audit": typer.Typer(help="Read the audit trail. Doing so is itself logged."),
    "consumer": typer.Typer(help="Register the systems downstream that are left notices."),
    "key": typer.Typer(help="Show and rotate keys."),
    "notice": typer.Typer(help="Read, confirm and follow the notices to systems downstream."),
    "people": typer.Typer(help="Keep what people are called, and find whom a name means."),
    "request": typer.Typer(help="Take privacy requests from intake to answer."),
    "retention": typer.Typer(help="Mark events, review what falls due, and see what was destroyed."),
    "tenant": typer.Typer(help="Create, list and erase the tenants of one server."),
    "token": typer.Typer(help="Create, list and revoke the service's tokens."),
    "witness": typer.Typer(help="Run a witness, which holds a log to one history."),
}


@dataclass(frozen=True)
class Shared:
    """The values of --store, --as and --json."""

    store: Path | None = None
    principal: str | None = None
    as_json: bool = False

    @property
    def folder(self) -> Path:
        return self.store or DEFAULT_STORE

    @contextmanager
    def open(self, *, create: bool = False, embedded: bool = False) -> Iterator["Memory"]:
        """The store, through its server if it has one. `embedded` is for work on the store's own files."""
        from attestmem.cli.store import reached
        from attestmem.ledger.events.log import OWNER

        other = None if self.principal == OWNER else self.principal
        # In a new store no one but the owner may do anything, so the path is more likely a mistake.
        with reached(self.store, create=create and other is None, embedded=embedded) as memory:
            yield memory if other is None else memory.acting_as(other)

    def emit(self, value: object, text: str) -> None:
        emit(value, self.as_json, text)


def command(name: str, takes: Sequence[str] = tuple(SHARED)) -> Callable[[F], F]:
    """Declare a command, such as "get" or "request list", with the shared options that it `takes`.

    A function with a parameter `memory` runs on the open store. One that checks its input first, or creates
    the store, has a parameter `shared` and calls `shared.open`. It returns its `Output`, which is printed
    once the store is closed, or else calls `shared.emit` as it goes.
    """

    def declare(function: F) -> F:
        own = inspect.signature(function).parameters
        added = [SHARED[each] for each in takes]

        def run(**given: Any) -> None:
            shared = Shared(**{each.name: given.pop(each.name) for each in added})
            with ExitStack() as running:
                if "shared" in own:
                    given["shared"] = shared
                if "memory" in own:
                    given["memory"] = running.enter_context(shared.open())
                output = function(**given)
            if output is not None:
                shared.emit(*output)

        shown = [each for each in own.values() if each.name not in ("memory", "shared")]
        vars(run)["__signature__"] = inspect.Signature([*shown, *added])
        parent, _, last = name.rpartition(" ")
        group, topic = _GROUPS[parent], TOPICS[function.__module__.split(".")[2]]
        if parent and not group.registered_commands:
            app.add_typer(group, name=parent, rich_help_panel=topic, no_args_is_help=True)
        group.command(last, help=inspect.getdoc(function), rich_help_panel=None if parent else topic)(run)
        return function

    return declare


def check(operation: str, *args: object, **kwargs: object) -> None:
    """Refuse an operation's arguments before the store is opened, so that bad input creates none."""
    import attestmem.memory  # noqa: F401 (it declares the operations)
    from attestmem.api.operation import OPERATIONS

    OPERATIONS[operation].check(args, kwargs)
