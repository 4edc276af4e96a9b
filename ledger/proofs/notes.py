"""C2SP signed notes with Ed25519. Parsing is strict: a note has exactly one spelling."""

import base64
import re
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import ClassVar, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from attestmem.ledger.errors import IntegrityError, InvalidInput

_SIGNATURE_LINE = re.compile(r"— ([^\s+]+) (\S+)")


def encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


def decode(text: str) -> bytes:
    """Decode base64, refusing the spellings whose spare bits are set."""
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        data = b""
    if not data or encode(data) != text:
        raise IntegrityError("a hash or signature is not canonical base64")
    return data


@dataclass(frozen=True)
class VerifierKey:
    signature_type: ClassVar[bytes] = b"\x01"
    noun: ClassVar[str] = "verifier key"

    name: str
    public: bytes

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + self.signature_type + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{encode(self.signature_type + self.public)}"

    @classmethod
    def parse(cls, text: str) -> Self:
        text = text.strip()
        try:
            name, _, material = text.split("+", 2)
            key = cls(name, decode(material)[1:])
            if len(key.public) == 32 and str(key) == text:
                return key
        except (ValueError, IntegrityError):
            pass
        raise InvalidInput(f"this is not a {cls.noun}, which is one line of the form NAME+ID+KEY")

    def check(self, signature: bytes, text: str) -> None:
        try:
            Ed25519PublicKey.from_public_bytes(self.public).verify(signature, text.encode())
        except InvalidSignature:
            raise IntegrityError("the signature does not match the text") from None

    def line(self, signature: bytes) -> str:
        """The line of a note that holds this key's signature."""
        return f"— {self.name} {encode(self.id + signature)}\n"


class Signer:
    def __init__(self, name: str, seed: bytes) -> None:
        self._private = Ed25519PrivateKey.from_private_bytes(seed)
        self.key = VerifierKey(name, self._private.public_key().public_bytes_raw())

    def sign(self, text: str) -> str:
        """Make a note of `text`, which ends in a newline."""
        return f"{text}\n{self.key.line(self._private.sign(text.encode()))}"


def split_note(note: str, keys: Iterable[VerifierKey]) -> tuple[str, list[tuple[VerifierKey, bytes]]]:
    """A note's text, and its signatures that claim to be by one of `keys`, unchecked."""
    text, gap, signatures = note.rpartition("\n\n")
    if not gap or not signatures.endswith("\n") or re.search(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]", note):
        raise IntegrityError("this is not a signed note")
    known, claimed = {(key.name, key.id): key for key in keys}, []
    for line in signatures[:-1].split("\n"):
        match = _SIGNATURE_LINE.fullmatch(line)
        if match is None:
            raise IntegrityError("a signature line is malformed")
        signature = decode(match[2])
        if key := known.get((match[1], signature[:4])):
            claimed.append((key, signature[4:]))
    return f"{text}\n", claimed


def open_note(note: str, keys: Iterable[VerifierKey]) -> str:
    """The text of a note that one of `keys` signed. Signatures by other keys are passed over."""
    text, signatures = split_note(note, keys)
    if not signatures:
        raise IntegrityError("there is no signature by the expected key")
    for key, signature in signatures:
        key.check(signature, text)
    return text
