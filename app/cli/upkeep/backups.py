"""The commands that back up and restore a store."""

from pathlib import Path
from typing import Annotated

from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import argument, flag, option
from attestmem.cli.output import stderr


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
    """Verify a backup, put it in place, and repeat the erasures, revocations and holds made since."""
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
    if done.holds_lost:
        said.append(f"Holds on subjects that the backup lacks: {done.holds_lost:,}. Place them again.")
    if done.new_verifier_key:
        said.append(f"The latest signing key was lost. Give auditors the new key: {done.verifier_key}")
    return done, "\n".join(said)
