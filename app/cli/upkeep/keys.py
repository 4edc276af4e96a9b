"""The commands that show and rotate keys."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from attestmem.cli.declare import Output, Shared, command
from attestmem.cli.options import flag, option
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.memory import Memory

NEW_KEY_VARIABLE = "ATTESTMEM_NEW_MASTER_KEY"


@command("key show")
def show(
    memory: "Memory", every: Annotated[bool, flag("--all", "Also the former keys, one to a line.")] = False
) -> Output:
    """Print the public key that verifies checkpoints, proofs and certificates."""
    keys = memory.maintenance.verifier_keys()
    return keys, "\n".join((*(keys.former if every else ()), keys.current))


@command("key rotate-signing")
def rotate_signing(memory: "Memory") -> Output:
    """Sign with a new key from now on, and print its public key. Old signatures still verify."""
    keys = memory.maintenance.rotate_signing_key()
    return keys, keys.current


@command("key rotate-master", takes=["--store", "--json"])
def rotate_master(
    shared: Shared,
    new_key_file: Annotated[
        Path | None, option(f"32 bytes in base64 or hex. Or set {NEW_KEY_VARIABLE}.", "FILE")
    ] = None,
    to: Annotated[str | None, option("A Vault transit key's URL, or a pkcs11: URI.", "ADDRESS")] = None,
) -> Output:
    """Wrap the keys with a new master key. One is made if the store keeps its own and none is given."""
    from pydantic import SecretStr

    from attestmem.audit.verify.saved import saved_text

    if to is not None and (new_key_file or ":" not in to):
        raise InvalidInput("--to takes a key's address alone. A key itself goes in --new-key-file")
    given = to or (
        saved_text(new_key_file, "key", InvalidInput) if new_key_file else os.environ.get(NEW_KEY_VARIABLE)
    )
    with shared.open(embedded=True) as memory:
        done = memory.maintenance.rotate_master_key(None if given is None else SecretStr(given))
    where = (
        f"The {'address of the ' if to else ''}new master key is in {done.file}. Keep a copy of it elsewhere."
        if done.file
        else "Only the new master key opens the store now. Supply it in place of the old one."
    )
    return done, f"{where}\nMake a new backup: earlier key backups are wrapped with the old key."
