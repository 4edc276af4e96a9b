"""The commands for backups and keys."""

import os
from pathlib import Path
from typing import Annotated

import typer

from attestmem.cli.common import DEFAULT_STORE, AsOption, JsonOption, StoreOption, emit, opened, stderr
from attestmem.ledger.errors import InvalidInput

NEW_KEY_VARIABLE = "ATTESTMEM_NEW_MASTER_KEY"


def backup(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, which gets ledger/ and keys/.")],
    keys_out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Put keys/ into this new folder instead.")
    ] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Back up the ledger and the keys at one position, while the store is in use."""
    with opened(store, principal) as memory, stderr.status("Backing up"):
        made = memory.maintenance.backup(out, keys_out=keys_out)
    emit(
        made,
        as_json,
        f"Backed up {made.events:,} events.\n"
        f"Ledger: {made.ledger} (may be kept for years)\n"
        f"Keys:   {made.keys} (delete it within your erasure deadline)\n"
        "The master key and the anchor are not in it. Keep a copy of the master key elsewhere.",
    )


def restore(
    backup: Annotated[
        Path | None, typer.Argument(metavar="[BACKUP]", help="Leave it out to adopt the ledger in place.")
    ] = None,
    keys: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The key backup. Default: the one in BACKUP, else the store's keys."
        ),
    ] = None,
    without_anchor: Annotated[
        bool, typer.Option("--without-anchor", help="Go ahead though the anchor is lost. This is logged.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Go ahead though newer records will be lost.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Verify a backup, put it in place, and repeat the erasures, revocations and holds made since."""
    from attestmem.runtime import restoration

    with stderr.status("Verifying and restoring"):
        done = restoration.restore(
            store or DEFAULT_STORE, backup, keys=keys, without_anchor=without_anchor, replace=yes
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
    emit(done, as_json, "\n".join(said))


def show(
    every: Annotated[bool, typer.Option("--all", help="Also the former keys, one to a line.")] = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the public key that verifies checkpoints, proofs and certificates."""
    with opened(store, principal) as memory:
        keys = memory.maintenance.verifier_keys()
    emit(keys, as_json, "\n".join((*(keys.former if every else ()), keys.current)))


def rotate_signing(
    store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False
) -> None:
    """Sign with a new key from now on, and print its public key. Old signatures still verify."""
    with opened(store, principal) as memory:
        keys = memory.maintenance.rotate_signing_key()
    emit(keys, as_json, keys.current)


def rotate_master(
    new_key_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=f"32 bytes in base64 or hex. Or set {NEW_KEY_VARIABLE}."),
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Vault transit key's URL, or a pkcs11: URI.")
    ] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Wrap the keys with a new master key. One is made if the store keeps its own and none is given."""
    from pydantic import SecretStr

    from attestmem.audit.verify.saved import saved_text

    if to is not None and (new_key_file or ":" not in to):
        raise InvalidInput("--to takes a key's address alone. A key itself goes in --new-key-file")
    given = to or (
        saved_text(new_key_file, "key", InvalidInput) if new_key_file else os.environ.get(NEW_KEY_VARIABLE)
    )
    with opened(store, embedded=True) as memory:
        done = memory.maintenance.rotate_master_key(None if given is None else SecretStr(given))
    where = (
        f"The {'address of the ' if to else ''}new master key is in {done.file}. Keep a copy of it elsewhere."
        if done.file
        else "Only the new master key opens the store now. Supply it in place of the old one."
    )
    emit(done, as_json, f"{where}\nMake a new backup: earlier key backups are wrapped with the old key.")


def register(app: typer.Typer) -> None:
    for command in (backup, restore):
        app.command(rich_help_panel="Upkeep")(command)
    keys = typer.Typer(help="Show and rotate keys.", no_args_is_help=True)
    for each in (show, rotate_signing, rotate_master):
        keys.command()(each)
    app.add_typer(keys, name="key", rich_help_panel="Upkeep")
