"""The master key, whose one job is to wrap the root key, and the bytes in which the wrappings are kept."""

import base64
import os
from dataclasses import dataclass, field
from typing import Protocol

from attestmem.ledger.errors import MasterKeyError
from attestmem.ledger.sealing import KEY_SIZE, seal, unseal

_ROOT_CONTEXT = b"attestmem root key"
_SEALED_SIZE = 60
_HEADER = b"attestmem wrappings\n"


class MasterKey(Protocol):
    """One that is held elsewhere raises `ServiceUnavailable` or `MasterKeyError` if it cannot be asked."""

    def wrap(self, secret: bytes, context: bytes) -> bytes: ...

    def unwrap(self, wrapping: bytes, context: bytes) -> bytes | None:
        """None if this key did not make the wrapping."""


@dataclass(frozen=True)
class _InMemory:
    key: bytes = field(repr=False)

    def wrap(self, secret: bytes, context: bytes) -> bytes:
        return seal(self.key, secret, context)

    def unwrap(self, wrapping: bytes, context: bytes) -> bytes | None:
        return unseal(self.key, wrapping, context)


def new_master_key() -> str:
    return base64.b64encode(os.urandom(KEY_SIZE)).decode()


def is_held_elsewhere(key: MasterKey) -> bool:
    return not isinstance(key, _InMemory)


def parse_master_key(text: str) -> MasterKey:
    """From the key itself, or from the address of one that never leaves its holder."""
    text = text.removeprefix("\ufeff").strip()
    if text.startswith("pkcs11:"):
        from attestmem.ledger.custody.device import DeviceKey

        return DeviceKey(text)
    if text.startswith(("https://", "http://")):
        from attestmem.ledger.custody.transit import TransitKey

        return TransitKey(text)
    try:
        key = bytes.fromhex(text) if len(text) == 2 * KEY_SIZE else base64.b64decode(text, b"-_", True)
    except ValueError:
        key = b""
    if len(key) != KEY_SIZE:
        raise MasterKeyError(
            "the master key must be 32 bytes in base64 or hex, the URL of a transit key, or a pkcs11: URI"
        )
    return _InMemory(key)


def wrap_root(root: bytes, *master_keys: MasterKey) -> bytes:
    """The content of a file that each of these keys opens. A wrapping that does not open is refused."""
    wrappings = [key.wrap(root, _ROOT_CONTEXT) for key in master_keys]
    if any(key.unwrap(each, _ROOT_CONTEXT) != root for key, each in zip(master_keys, wrappings, strict=True)):
        raise MasterKeyError("the master key does not unwrap what it has wrapped")
    if all(len(each) == _SEALED_SIZE for each in wrappings):
        return b"".join(wrappings)
    return _HEADER + b"".join(each.hex().encode() + b"\n" for each in wrappings)


def unwrap_root(content: bytes, master_key: MasterKey) -> bytes | None:
    """None if the master key opens none of the file's wrappings."""
    if content.startswith(_HEADER):
        try:
            wrappings = [bytes.fromhex(line.decode()) for line in content.removeprefix(_HEADER).split()]
        except ValueError:
            return None
    else:
        wrappings = [content[at : at + _SEALED_SIZE] for at in range(0, len(content), _SEALED_SIZE)]
    return next(filter(None, (master_key.unwrap(each, _ROOT_CONTEXT) for each in wrappings)), None)
