"""The commands for a damaged store and a clock that has jumped."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from attestmem.cli.common import DEFAULT_STORE, AsOption, JsonOption, StoreOption, emit, opened, stderr

if TYPE_CHECKING:
    from attestmem.memory import Memory


@contextmanager
def _mendable(store: Path | None, principal: str | None) -> Iterator["Memory"]:
    from attestmem.ledger.clock import system_clock
    from attestmem.ledger.events.log import OWNER
    from attestmem.ledger.opening import KeysBehind
    from attestmem.memory import Memory, folder_at
    from attestmem.runtime.lifetime import Runtime

    with ExitStack() as held:
        try:
            memory = held.enter_context(opened(store, principal))
        except KeysBehind:
            folder = folder_at(store or DEFAULT_STORE)
            runtime = Runtime(
                folder, create=False, clock=system_clock, models=None, settings={}, mending=True
            )
            memory = Memory(held.enter_context(closing(runtime)), principal or OWNER)
        yield memory


def repair(
    yes: Annotated[bool, typer.Option("--yes", help="Mend it. Without this, nothing is changed.")] = False,
    keys: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A key backup to take missing keys from.")
    ] = None,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="Give up keys and tombstones that cannot be put back.")
    ] = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what is damaged and what mending it would do, and exit 1. With --yes, mend it and log that."""
    with _mendable(store, principal) as memory, stderr.status("Checking"):
        done = memory.repair(
            apply=yes, key_backup=str(keys.absolute()) if keys else None, accept_loss=accept_loss
        )
    lines = [f"{each.part}: {each.problem}.\n  {each.action}." for each in done.damage]
    if done.applied:
        lines.append("Mended, and logged. Run `attestmem verify`.")
    elif done.damage:
        flags = "--yes --accept-loss" if any(each.loss for each in done.damage) else "--yes"
        lines.append(f"Nothing was changed. To go ahead, add {flags}.")
    emit(done, as_json, "\n".join(lines) or "No damage was found.")
    raise typer.Exit(int(bool(done.damage) and not done.applied))


def confirm_time(
    today: Annotated[
        datetime, typer.Argument(formats=["%Y-%m-%d"], help="From a calendar, not from this machine.")
    ],
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Confirm that the clock is right after it has jumped, or the store has lain idle for long."""
    with opened(store, principal) as memory:
        now = memory.confirm_time(today.replace(hour=12, tzinfo=UTC))
    emit({"time": now}, as_json, f"The store now takes the time to be {now:%Y-%m-%d %H:%M} UTC.")


def register(app: typer.Typer) -> None:
    for command in (repair, confirm_time):
        app.command(rich_help_panel="Upkeep")(command)
