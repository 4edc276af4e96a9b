"""The form of a delegated token. It carries its own terms, sealed, so the store keeps little of it.

A subject that the store knows is carried as a handle, which means nothing once the subject is erased. One
that it does not know yet is carried by name, and so leaves no trace in the store. The token is as long either
way, or its length would tell who is known.
"""

import base64
from hashlib import sha256
from typing import NamedTuple

from pydantic import BaseModel

from attestmem.ledger.files.vault import Vault
from attestmem.ledger.sealing import seal, unseal
from attestmem.projections.tables.names import UNKNOWN

PREFIX = "amt_d."
"""No other token of the store has a dot."""


class Covered(NamedTuple):
    handle: str
    name: str
    shared: bool


class Delegation(BaseModel):
    ids: tuple[str, ...]
    """From the first delegation down to this one."""
    token: str | None
    """What the first was made with, as `Via` names it. The user and the purpose are handles."""
    issuer: str | None
    user: str | None
    purpose: str | None
    issued_at: int
    subjects: tuple[Covered, ...]


def store_mark(store_id: str, folder_name: str) -> str:
    """By this a server of tenants finds a token's store. Nobody can make it from a tenant's name alone."""
    return PREFIX + sha256(f"{store_id} {folder_name}".encode(errors="replace")).hexdigest()[:24]


def mark_in(secret: str) -> str | None:
    return secret.rpartition(".")[0] if secret.startswith(PREFIX) else None


def sealed(vault: Vault, folder_name: str, terms: Delegation) -> str:
    carried = tuple(each if each.handle == UNKNOWN else each._replace(name="") for each in terms.subjects)
    plain = terms.model_copy(update={"subjects": carried}).model_dump_json().encode()
    body = seal(vault.tag("delegation"), plain.ljust(len(terms.model_dump_json().encode())), b"")
    return f"{store_mark(vault.id, folder_name)}.{base64.urlsafe_b64encode(body).decode().rstrip('=')}"


def opened(vault: Vault, secret: str | None) -> Delegation | None:
    """The terms of a token that this store delegated, whether or not it is still in force."""
    if secret is None or not secret.startswith(PREFIX):
        return None
    try:
        body = base64.urlsafe_b64decode(secret.rpartition(".")[2] + "==")
    except ValueError:
        return None
    plain = unseal(vault.tag("delegation"), body, b"")
    return None if plain is None else Delegation.model_validate_json(plain)
