"""The commands that back up and restore a store."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import argument, flag, option
from attestmem.cli.output import stderr
from attestmem.cli.prompts import confirm

if TYPE_CHECKING:
    from attestmem.memory import Memory


@command("backup")
def backup(
    shared: Shared,
    out: Annotated[Path, option("A new folder, which gets ledger/ and keys/.", "DIR")],
    keys_out: Annotated[Path | None, option("Put keys/ into this new folder instead.", "DIR")] = None,
) -> Output:
    """Back up the ledger and the keys at one position, while the store is in use."""
    with shared.open() as memory, stderr.status("Backing up"):
        made = memory.maintenance.backup(out, keys_out=keys_out)
    return (
        made,
        f"Backed up {made.events:,} events.\n"
        f"Ledger: {made.ledger} (may be kept for years)\n"
        f"Keys:   {made.keys} (delete it within your erasure deadline)\n"
        "The master key and the anchor are not in it. Keep a copy of the master key elsewhere.",
    )


@command("restore", takes=["--store", "--json"])
def restore(
    shared: Shared,
    backup: Annotated[Path | None, argument("Leave it out to adopt the ledger in place.", "[BACKUP]")] = None,
    keys: Annotated[
        Path | None, option("The key backup. Default: the one in BACKUP, else the store's keys.", "DIR")
    ] = None,
    without_anchor: Annotated[
        bool, flag("--without-anchor", "Go ahead though the anchor is lost. This is logged.")
    ] = False,
    yes: Annotated[bool, flag("--yes", "Go ahead though newer records will be lost.")] = False,
) -> Output:
    """Verify a backup, put it in place, and repeat all that was erased, closed, held or corrected since."""
    from attestmem.recovery.backup.wait import lost_notice
    from attestmem.runtime import restoration

    with stderr.status("Verifying and restoring"):
        done = restoration.restore(
            shared.folder, backup, keys=keys, without_anchor=without_anchor, replace=yes
        )
    said = [
        f"Restored and verified. The log goes on from position {done.position:,}, as {done.origin}.",
        f"Events repeated from the journal: {done.repeated:,}.",
    ]
    if not done.anchored:
        said.append("There was no anchor: repeat any erasure, revocation or hold that the ledger lacks.")
    if lost := lost_notice(done.holds_lost, done.restrictions_lost):
        said.append(lost)
    if done.new_verifier_key:
        said.append(f"The latest signing key was lost. Give auditors the new key: {done.verifier_key}")
    said.append(
        "Retention destroys nothing until the lost data is back and an officer runs "
        "`attestmem confirm-restore`."
    )
    return done, "\n".join(said)


@command("confirm-restore")
def confirm_restore(
    memory: "Memory",
    dry_run: Annotated[bool, flag("--dry-run", "Only show what is due.")] = False,
    yes: Annotated[bool, flag("--yes", "Do not ask.")] = False,
) -> Output:
    """Say that the data which a restore lost is back, so that retention may destroy records again."""
    from attestmem.recovery.backup.wait import notice_of

    if (wait := memory.maintenance.confirm_restore(dry_run=dry_run or not yes)) is None:
        return None, "No restore is waiting to be confirmed."
    if dry_run:
        return wait, notice_of(wait)
    due = f"Records that the next sweep will destroy: {wait.records_due:,}."
    if not yes:
        confirm(
            f"{due} Is the lost data back?", needs_yes=f"this ends the wait. {due} To go ahead, add --yes"
        )
        memory.maintenance.confirm_restore()
    return wait, f"Retention goes on. {due}"
