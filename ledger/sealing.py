"""AES-256-GCM sealing and keyed tags."""

import hmac
import os
import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEY_SIZE = 32
_NONCE_SIZE = 12


def new_id() -> str:
    """A random id or handle. It says nothing about when, or after how many others, it was made."""
    return secrets.token_hex(16)


def seal(key: bytes, plaintext: bytes, context: bytes) -> bytes:
    nonce = os.urandom(_NONCE_SIZE)
    return nonce + AESGCM(key).encrypt(nonce, plaintext, context)


def unseal(key: bytes, sealed: bytes | memoryview, context: bytes) -> bytes | None:
    """The plaintext, or None if the key, the context or the bytes are not the ones sealed."""
    try:
        return AESGCM(key).decrypt(sealed[:_NONCE_SIZE], sealed[_NONCE_SIZE:], context)
    except (InvalidTag, ValueError, TypeError):
        return None


def tag(key: bytes, *fields: str) -> bytes:
    """HMAC-SHA-256 of length-prefixed fields, so that no two lists of fields give the same input."""
    encoded = (field.encode() for field in fields)
    return hmac.digest(key, b"".join(len(field).to_bytes(4) + field for field in encoded), "sha256")
