"""C2SP `tlog-cosignature`: a witness's word that a checkpoint extends all that it has seen.

Both of its types are checked, Ed25519 and ML-DSA-44. This project's own witness signs with Ed25519.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PublicKey

from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.proofs.checkpoints import Checkpoint
from attestmem.ledger.proofs.notes import VerifierKey, decode, split_note

_TIME_SIZE = 8
_ML_DSA_SIZE, _LONGEST_NAME = 1312, 255
_LAST_SECOND = int(datetime(9999, 12, 31, tzinfo=UTC).timestamp())


@dataclass(frozen=True)
class WitnessKey(VerifierKey):
    signature_type = b"\x04"
    noun = "witness's key"

    @classmethod
    def parse(cls, text: str) -> "WitnessKey":
        with suppress(ValueError, IntegrityError):
            name, _, material = text.strip().split("+", 2)
            key = MlDsaWitnessKey(name, decode(material)[1:])
            if len(key.public) == _ML_DSA_SIZE and str(key) == text.strip():
                return key
        return super().parse(text)

    def check_at(self, seconds: int, signature: bytes, text: str) -> None:
        self.check(signature, _message(seconds, text))


@dataclass(frozen=True)
class MlDsaWitnessKey(WitnessKey):
    signature_type = b"\x06"

    def check_at(self, seconds: int, signature: bytes, text: str) -> None:
        """The signed message is the specification's `cosigned_message`, for the subtree that starts at 0."""
        seen = Checkpoint.parse(text)
        name, origin = self.name.encode(), seen.origin.encode()
        if max(len(name), len(origin)) > _LONGEST_NAME:
            raise IntegrityError("the witness's name or the origin is too long to be cosigned")
        signer = bytes([len(name)]) + name + seconds.to_bytes(_TIME_SIZE)
        subtree = bytes([len(origin)]) + origin + bytes(8) + seen.size.to_bytes(8) + seen.root
        try:
            MLDSA44PublicKey.from_public_bytes(self.public).verify(
                signature, b"subtree/v1\n\0" + signer + subtree
            )
        except InvalidSignature:
            raise IntegrityError("the signature does not match the text") from None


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
    key.check_at(seconds, signed[_TIME_SIZE:], text)
    if seconds > _LAST_SECOND:
        raise IntegrityError("the cosignature's time is no date")
    return Cosignature(datetime.fromtimestamp(seconds, UTC), key.line(signed))
