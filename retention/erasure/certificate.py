"""The certificate of an erasure: a signed note that names no one and says what was and was not checked."""

import json
from datetime import datetime
from typing import Any

from pydantic import Field, ValidationError

from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.events.erasure import ErasureGround
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.proofs.notes import Signer, VerifierKey, open_note

HEADER = "attestmem erasure certificate v1\n"

CHECKED = (
    "The keys of the records were overwritten, and their sealed bodies deleted.",
    "Each index partition that held their vectors was built afresh, and the old one removed.",
    "A scan found the keys and vectors while they existed, and none of them afterwards.",
)
CHECKED_AFTER_RESTORE = (
    *CHECKED[:2],
    "This was finished on a restored backup. The restore left out keys that were destroyed before it, so "
    "the scan looked only for those that still existed.",
)
LIMITS = (
    "Freed disk blocks and file system snapshots were not checked, and can keep old keys and vectors.",
    "Key backups made before this erasure hold the keys until those backups are deleted.",
    "Copies that were given to callers or exported earlier are out of the store's reach.",
    "Other records that name the person are covered only if they list them in mentions, or an officer "
    "confirmed that they do.",
    "The log keeps each event's type, time and random handles. Keyed tombstones stay until they expire.",
)
NOTICES_OPEN = (
    "Notices that downstream systems have not confirmed hold the subject and refs, until they are confirmed "
    "or lapse."
)


class Certificate(Frozen):
    """`note` is the certificate proper. The other fields repeat what it says."""

    id: str
    origin: str
    ground: ErasureGround
    requested_at: datetime
    completed_at: datetime
    records_erased: int
    versions_erased: int
    keys_destroyed: int
    partitions_rebuilt: int
    keys_found_before: int
    vectors_found_before: int
    files_scanned: int
    bytes_scanned: int
    log_size: int
    log_root: str
    checked: tuple[str, ...]
    limits: tuple[str, ...]
    notices_open: int = Field(default=0, exclude_if=lambda count: not count)
    """How many unconfirmed notices to downstream systems still held identifiers when this was signed."""
    verifier_key: str
    note: str
    near_matches: tuple[str, ...] = Field(default=(), exclude_if=lambda found: not found)
    """If `erase` matched nothing, the subjects that may have been meant. They are not signed or stored."""

    @classmethod
    def sign(cls, signer: Signer, **statement: Any) -> "Certificate":
        draft = cls(**statement, verifier_key=str(signer.key), note="")
        text = (
            HEADER
            + json.dumps(draft.model_dump(mode="json", exclude={"note", "near_matches"}), indent=1)
            + "\n"
        )
        return draft.model_copy(update={"note": signer.sign(text)})

    @classmethod
    def read(cls, note: str) -> "Certificate":
        """What a note says, with no check of its signature."""
        try:
            if note.startswith(HEADER):
                return cls(**json.loads(note.rpartition("\n\n")[0].removeprefix(HEADER)), note=note)
        except (ValueError, TypeError, ValidationError, RecursionError):
            pass
        raise IntegrityError("this is not an erasure certificate")

    def verify(self, key: str) -> None:
        """Raise `IntegrityError` unless a verifier key, one to a line, signed exactly these fields."""
        open_note(self.note, [VerifierKey.parse(line) for line in key.split() or [key]])
        if self.read(self.note) != self.model_copy(update={"near_matches": ()}):
            raise IntegrityError("the certificate's fields differ from its signed note")
