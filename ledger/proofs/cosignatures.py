"""C2SP `tlog-cosignature` with Ed25519: a witness's word that a checkpoint extends all that it has seen."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.proofs.notes import VerifierKey, split_note

_TIME_SIZE = 8
_LAST_SECOND = int(datetime(9999, 12, 31, tzinfo=UTC).timestamp())


@dataclass(frozen=True)
class WitnessKey(VerifierKey):
    signature_type = b"\x04"
    noun = "witness's key"


class Cosignature(NamedTuple):
    time: datetime
    line: str


def _message(seconds: int, text: str) -> str:
    return f"cosignature/v1\ntime {seconds}\n{text}"


class Cosigner:
    def __init__(self, name: str, seed: bytes) -> None:
        self._private = Ed25519PrivateKey.from_private_bytes(seed)
        self.key = WitnessKey(name, self._private.public_key().public_bytes_raw())

    def cosign(self, text: str, seconds: int) -> str:
        """The signature line for a checkpoint's text, at a POSIX time."""
        signature = self._private.sign(_message(seconds, text).encode())
        return self.key.line(seconds.to_bytes(_TIME_SIZE) + signature)


def cosignature(note: str, key: WitnessKey) -> Cosignature:
    """The witness's cosignature on a checkpoint. Raises `IntegrityError` unless it is there and holds."""
    text, signatures = split_note(note, [key])
    if not signatures:
        raise IntegrityError("there is no cosignature by the witness's key")
    signed = signatures[0][1]
    seconds = int.from_bytes(signed[:_TIME_SIZE])
    key.check(signed[_TIME_SIZE:], _message(seconds, text))
    if seconds > _LAST_SECOND:
        raise IntegrityError("the cosignature's time is no date")
    return Cosignature(datetime.fromtimestamp(seconds, UTC), key.line(signed))
