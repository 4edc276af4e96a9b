"""A master key in Vault's transit engine, named by its URL there."""

import os
import re
from base64 import b64decode, b64encode
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from attestmem.ledger.addresses import is_loopback
from attestmem.ledger.custody.credentials import credential
from attestmem.ledger.errors import MasterKeyError, ServiceUnavailable

TIMEOUT = 10
_PATH = re.compile(r"/v1/(?P<mount>[\w./-]+)/keys/(?P<name>[\w.-]+)")
_CIPHERTEXT = re.compile(rb"vault:v\d+:[\w+/=]+")
_FORM = (
    "a transit key's URL must have the form https://HOST:PORT/v1/MOUNT/keys/NAME, with at most the "
    "parameters token_file, namespace and ca_file. Plain http is for this machine alone"
)


class TransitKey:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            host = parts.hostname or ""
            private = parts.scheme == "https" or is_loopback(host)
        except ValueError:
            raise MasterKeyError(_FORM) from None
        self._options, path = dict(parse_qsl(parts.query)), _PATH.fullmatch(parts.path)
        known = self._options.keys() <= {"token_file", "namespace", "ca_file"}
        if not (host and path and private and known) or "@" in parts.netloc:
            raise MasterKeyError(_FORM)
        self._server, self._mount, self._name = f"{parts.scheme}://{parts.netloc}", *path.groups()

    def wrap(self, secret: bytes, context: bytes) -> bytes:
        ciphertext = self._ask("encrypt", context, "ciphertext", plaintext=b64encode(secret).decode())
        if ciphertext is None:
            raise MasterKeyError(f"Vault has no key {self._name} of a type such as aes256-gcm96")
        return ciphertext.encode()

    def unwrap(self, wrapping: bytes, context: bytes) -> bytes | None:
        if not _CIPHERTEXT.fullmatch(wrapping):
            return None
        plaintext = self._ask("decrypt", context, "plaintext", ciphertext=wrapping.decode())
        return None if plaintext is None else b64decode(plaintext)

    def _ask(self, action: str, context: bytes, wanted: str, **given: str) -> str | None:
        """None if Vault answers that this key cannot do it."""
        try:
            import hvac
            from hvac import exceptions
        except ImportError:
            raise MasterKeyError("a master key in Vault needs the extra attestmem[vault]") from None
        client: Any = hvac.Client(
            self._server,
            token=credential(self._options.get("token_file"), "VAULT_TOKEN"),
            namespace=self._options.get("namespace", os.environ.get("VAULT_NAMESPACE")),
            verify=self._options.get("ca_file") or os.environ.get("VAULT_CACERT") or True,
            timeout=TIMEOUT,
            allow_redirects=False,
        )
        client.session.trust_env = False  # No proxy from the environment may see the root key.
        call = getattr(client.secrets.transit, f"{action}_data")
        try:
            with client.session:
                bound = b64encode(context).decode()
                reply = call(self._name, associated_data=bound, mount_point=self._mount, **given)
                return str(reply["data"][wanted])
        except exceptions.InvalidRequest as refusal:
            if "too old" in str(refusal):  # Vault's only sign that the key may well be the right one.
                raise MasterKeyError(
                    f"the store's key was wrapped with a version of {self._name} that Vault's "
                    "min_decryption_version now forbids. Lower that, run `attestmem key rotate-master --to` "
                    "with the same address, and raise it again"
                ) from None
            return None
        except exceptions.InvalidPath:
            raise MasterKeyError(f"Vault has no transit engine at {self._mount}") from None
        except (exceptions.Forbidden, exceptions.Unauthorized):
            raise MasterKeyError(
                f"Vault refused the token. Set VAULT_TOKEN or token_file to one that may update "
                f"{self._mount}/{action}/{self._name}"
            ) from None
        except exceptions.VaultDown:
            cause = "it is sealed, or under maintenance"
        except (exceptions.VaultError, OSError, ValueError, LookupError, TypeError) as error:
            cause = type(error).__name__  # Its message may quote the token.
        raise ServiceUnavailable(f"the master key is in Vault at {self._server}, which failed: {cause}")
