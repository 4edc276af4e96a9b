"""`memory.maintenance`: backups and key rotation. `restore` needs a closed store, so is not here."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import Field, SecretStr

from attestmem.api.operation import OFFICERS, OVERSEERS, OWNERS, Group, composite, operation
from attestmem.audit.folder import as_path
from attestmem.ledger import signing
from attestmem.ledger.custody.master_key import is_held_elsewhere, new_master_key, parse_master_key
from attestmem.ledger.errors import InvalidInput, MasterKeyError, StoreError
from attestmem.ledger.events.log import BackupStarted, MasterKeyRotated, RestoreConfirmed, SigningKeyRotated
from attestmem.ledger.files import durable
from attestmem.ledger.files.vault import Vault
from attestmem.ledger.frozen import Frozen
from attestmem.recovery.backup import backup
from attestmem.recovery.backup.backup import Backup
from attestmem.recovery.backup.wait import RestoreWait, wait_of

_Folder = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]+$")]


class VerifierKeys(Frozen):
    """Public keys. `former` ones, oldest first, still verify what they signed."""

    origin: str
    current: str
    former: tuple[str, ...]
    handovers: tuple[str, ...]
    """Signed notes, in each of which a key names its successor."""


class MasterKeyRotation(Frozen):
    """Where the new master key is."""

    file: str | None
    """The store's own file, which now holds the new key or its address. None if it comes from outside."""


class Maintenance(Group):
    @composite
    def backup(
        self, out: str | os.PathLike[str], *, keys_out: str | os.PathLike[str] | None = None
    ) -> Backup:
        """Write `out/ledger` and `out/keys`, or `keys_out/keys`, on the machine that holds the store."""
        keys = None if keys_out is None else str(as_path(keys_out, "keys_out").absolute())
        return self._backup(str(as_path(out, "out").absolute()), keys)

    @operation("maintenance.backup", OWNERS)
    def _backup(self, out: _Folder, keys_out: _Folder | None = None) -> Backup:
        """Back up the ledger and the keys into new folders, given as absolute paths on the server."""
        runtime, config = self._runtime, self._runtime.config
        own = (runtime.folder, config.keys_dir, config.anchor_dir, config.index_dir)
        try:
            folders = backup.destinations(Path(out), Path(keys_out) if keys_out else None, own)
        except OSError as error:
            raise InvalidInput(f"the backup cannot go there: {error}") from None
        # Questions that wait for their cause would otherwise lie in the backup.
        runtime.attributor.drain(force=True)
        with self._store.writing() as writing:
            writing.append(BackupStarted(by=self._by(writing)))
        return backup.write(self._store.ledger, folders)

    @operation("maintenance.confirm_restore", OFFICERS, repeatable=True)
    def confirm_restore(self, *, dry_run: bool = False) -> RestoreWait | None:
        """Say that the data which a restore lost is back, so that retention may destroy records again.

        Gives the wait that this ends, or None if there is none. A dry run only shows it. It is logged.
        """
        with self._store.writing() as writing:
            by = self._by(writing)
            if (wait := wait_of(writing)) and not dry_run:
                writing.append(RestoreConfirmed(by=by))
        return wait

    @operation("maintenance.verifier_keys", OVERSEERS, repeatable=True)
    def verifier_keys(self) -> VerifierKeys:
        """The public keys that check this store's checkpoints, proofs and certificates."""
        with self._store.reading() as reading:
            events = signing.history(reading.ledger, reading.connection)
        *former, current = map(str, signing.keys_of(events))
        handovers = tuple(event.handover for event in events if isinstance(event, SigningKeyRotated))
        return VerifierKeys(
            origin=events[-1].origin, current=current, former=tuple(former), handovers=handovers
        )

    @operation("maintenance.rotate_signing_key", OWNERS)
    def rotate_signing_key(self) -> VerifierKeys:
        """Sign with a new key from now on. The old one signs a handover to it, and is destroyed."""
        with self._store.writing() as writing:
            self._acting(writing)
            rotated, retired = signing.successor(writing.transaction)
            writing.append(rotated)
            writing.append(retired)
        self._store.ledger.vault.destroy(retired.slots)
        return self.verifier_keys()

    @operation("maintenance.rotate_master_key", OWNERS, local=True)
    def rotate_master_key(self, new_key: SecretStr | None = None) -> MasterKeyRotation:
        """Wrap the vault with another master key, or with the one at a transit key's URL or a pkcs11: URI.

        A store that keeps its own key in a file can make one. Gives that file, which now holds the new key or
        its address. Raises `MasterKeyError` or `ServiceUnavailable` if a key's holder refuses or fails.
        It works on the machine that holds the store.
        """
        from attestmem.runtime import assembly

        config, vault = self._runtime.config, self._store.ledger.vault
        own_file = config.master_key is None and config.master_key_file is None
        file = assembly.master_key_path(config) if own_file else None
        if new_key is None and file is None:
            raise InvalidInput("this store's master key is supplied from outside, so the new one must be too")
        if new_key is None and is_held_elsewhere(assembly.master_key(config)):
            raise InvalidInput("this store's master key is held elsewhere, so the new one must be named")
        text = new_master_key() if new_key is None else new_key.get_secret_value().strip()
        try:
            new = parse_master_key(text)
        except MasterKeyError as error:
            raise InvalidInput(f"the new key cannot be used: {error}") from None
        # The lock keeps a backup, or another rotation, from falling between the steps.
        with self._store.writing() as writing:
            by = self._by(writing)
            try:
                if file is not None:
                    # Whichever key the file holds after a crash, it opens the vault.
                    old = assembly.master_key(config)
                    Vault(vault.folder, old)
                    vault.rewrap(old, new)
                    durable.replace(file, f"{text}\n".encode())
                vault.rewrap(new)
            except OSError as error:
                raise StoreError(f"the master key cannot be rotated: {error}") from None
            writing.append(MasterKeyRotated(by=by))
        return MasterKeyRotation(file=str(file) if file else None)
