"""The commands for a damaged store and a clock that has jumped."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import argument, flag, option
from attestmem.cli.output import stderr

if TYPE_CHECKING:
    from attestmem.memory import Memory


@contextmanager
def _mendable(shared: Shared) -> Iterator["Memory"]:
    from attestmem.ledger.clock import system_clock
    from attestmem.ledger.events.log import OWNER
    from attestmem.ledger.opening import KeysBehind
    from attestmem.memory import Memory, folder_at
    from attestmem.runtime.lifetime import Runtime

    with ExitStack() as held:
        try:
            memory = held.enter_context(shared.open())
        except KeysBehind:
            folder = folder_at(shared.folder)
            runtime = Runtime(
                folder, create=False, clock=system_clock, models=None, settings={}, mending=True
            )
            memory = Memory(held.enter_context(closing(runtime)), shared.principal or OWNER)
        yield memory


@command("repair")
def repair(
    shared: Shared,
    yes: Annotated[bool, flag("--yes", "Mend it. Without this, nothing is changed.")] = False,
    keys: Annotated[Path | None, option("A key backup to take missing keys from.", "DIR")] = None,
    accept_loss: Annotated[
        bool, flag("--accept-loss", "Give up keys and tombstones that cannot be put back.")
    ] = False,
) -> None:
    """Show what is damaged and what mending it would do, and exit 1. With --yes, mend it and log that."""
    with _mendable(shared) as memory, stderr.status("Checking"):
        done = memory.repair(
            apply=yes, key_backup=str(keys.absolute()) if keys else None, accept_loss=accept_loss
        )
    lines = [f"{each.part}: {each.problem}.\n  {each.action}." for each in done.damage]
    if done.applied:
        lines.append("Mended, and logged. Run `attestmem verify`.")
    elif done.damage:
        flags = "--yes --accept-loss" if any(each.loss for each in done.damage) else "--yes"
        lines.append(f"Nothing was changed. To go ahead, add {flags}.")
    shared.emit(done, "\n".join(lines) or "No damage was found.")
    raise typer.Exit(int(bool(done.damage) and not done.applied))


@command("confirm-time")
def confirm_time(
    memory: "Memory",
    today: Annotated[datetime, argument("From a calendar, not from this machine.", formats=["%Y-%m-%d"])],
) -> Output:
    """Confirm that the clock is right after it has jumped, or the store has lain idle for long."""
    now = memory.confirm_time(today.replace(hour=12, tzinfo=UTC))
    return {"time": now}, f"The store now takes the time to be {now:%Y-%m-%d %H:%M} UTC."
