"""A master key on a PKCS#11 device: an AES key, named by a URI of RFC 7512."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from attestmem.ledger.custody.credentials import credential
from attestmem.ledger.errors import MasterKeyError, ServiceUnavailable

PIN_VARIABLE = "ATTESTMEM_PKCS11_PIN"
_NONCE_SIZE = 12
_NEEDED, _OPTIONAL = {"token", "object", "module-path"}, {"pin-source", "type"}
_FORM = (
    "a pkcs11: URI must have the form pkcs11:token=LABEL;object=LABEL?module-path=FILE, with the PIN in "
    f"&pin-source=FILE or {PIN_VARIABLE}"
)
# A login is the whole process's, and closing the session that made it would end another's.
_one_session = threading.Lock()


class DeviceKey:
    def __init__(self, uri: str) -> None:
        path, _, query = uri.removeprefix("pkcs11:").partition("?")
        pairs = (each.partition("=") for each in (*path.split(";"), *query.split("&")))
        self._named = {name: unquote(value) for name, _, value in pairs if name}
        if not _NEEDED <= self._named.keys() <= _NEEDED | _OPTIONAL:
            raise MasterKeyError(_FORM)

    def wrap(self, secret: bytes, context: bytes) -> bytes:
        """Some devices, such as AWS CloudHSM, choose the nonce, and write it over the one given."""
        with self._key() as key:
            from pkcs11 import exceptions as failed

            try:
                sealed = key.encrypt(secret, **_gcm(nonce := os.urandom(_NONCE_SIZE), context))
            except (failed.MechanismParamInvalid, failed.ArgumentsBad):  # They may insist on zeros there.
                sealed = key.encrypt(secret, **_gcm(nonce := bytes(_NONCE_SIZE), context))
        if not any(nonce) or self.unwrap(wrapping := nonce + bytes(sealed), context) != secret:
            raise MasterKeyError("the device neither takes a nonce for AES-GCM nor gives back its own")
        return wrapping

    def unwrap(self, wrapping: bytes, context: bytes) -> bytes | None:
        with self._key() as key:
            from pkcs11 import exceptions as failed

            try:
                return bytes(key.decrypt(wrapping[_NONCE_SIZE:], **_gcm(wrapping[:_NONCE_SIZE], context)))
            # The standard names the first two for a wrong tag. SoftHSM gives the third.
            except (failed.EncryptedDataInvalid, failed.EncryptedDataLenRange, failed.GeneralError):
                return None

    @contextmanager
    def _key(self) -> Iterator[Any]:
        try:
            import pkcs11
            from pkcs11 import exceptions as failed
        except ImportError:
            raise MasterKeyError("a master key on a device needs the extra attestmem[pkcs11]") from None
        token, label, source = self._named["token"], self._named["object"], self._named.get("pin-source")
        if not (pin := credential(source and source.removeprefix("file:"), PIN_VARIABLE)):
            raise MasterKeyError(f"the device's PIN is missing: set pin-source or {PIN_VARIABLE}")
        with _one_session:
            try:
                library = pkcs11.lib(self._named["module-path"])
            except (failed.PKCS11Error, ValueError) as error:
                raise MasterKeyError(f"the PKCS#11 module cannot be loaded: {error!r}") from None
            try:
                found = library.get_token(token_label=token)
                # Nothing is written, but AWS CloudHSM has no read-only sessions.
                writable = not found.flags & pkcs11.TokenFlag.WRITE_PROTECTED
                with found.open(rw=writable, user_pin=pin) as session:
                    key = session.get_key(pkcs11.ObjectClass.SECRET_KEY, pkcs11.KeyType.AES, label)
                    if not (hasattr(key, "encrypt") and hasattr(key, "decrypt")):
                        raise MasterKeyError(f"the key {label!r} must be allowed to encrypt and decrypt")
                    yield key
            except (failed.PinIncorrect, failed.PinInvalid, failed.PinLenRange, failed.PinLocked) as error:
                raise MasterKeyError(f"the device refused the PIN: {type(error).__name__}") from None
            except (failed.NoSuchKey, failed.MultipleObjectsReturned):
                raise MasterKeyError(f"the token {token!r} must have one AES key called {label!r}") from None
            except failed.PKCS11Error as error:
                raise ServiceUnavailable(
                    f"the master key is on the token {token!r}, which failed: {type(error).__name__}"
                ) from None


def _gcm(nonce: bytes, context: bytes) -> dict[str, Any]:
    from pkcs11 import GCMParams, Mechanism

    return {"mechanism": Mechanism.AES_GCM, "mechanism_param": GCMParams(nonce, context)}
