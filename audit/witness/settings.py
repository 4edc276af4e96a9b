"""A witness as a store's settings name it, and as a report states it."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, AnyHttpUrl

from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.proofs.cosignatures import WitnessKey, cosignature
from attestmem.ledger.signing import claimed

Problem = Literal[
    "unreachable",
    "busy",
    "malformed",
    "failed",
    "unknown_origin",
    "unknown_key",
    "other_history",
    "bad_reply",
]


def _key(text: str) -> str:
    try:
        return str(WitnessKey.parse(text))
    except InvalidInput:
        raise ValueError(
            "must be a witness's key, such as the line that `attestmem witness init` printed"
        ) from None


def _prefix(url: AnyHttpUrl) -> AnyHttpUrl:
    if url.query or url.fragment or url.username or url.password:
        raise ValueError("must have the form https://HOST:PORT, with or without a path")
    return url


class WitnessAddress(Frozen, extra="forbid"):
    url: Annotated[AnyHttpUrl, AfterValidator(_prefix)]
    key: Annotated[str, AfterValidator(_key)]


class Witnessed(Frozen, extra="forbid"):
    """How far one witness has seen the log."""

    key: str
    checkpoint: str | None
    """The latest checkpoint of this log that it cosigned, with the cosignature."""
    problem: Problem | None
    """Why that is not the checkpoint that it was just asked about."""

    @property
    def name(self) -> str:
        return WitnessKey.parse(self.key).name

    @property
    def size(self) -> int:
        """How many events it has cosigned."""
        return claimed(self.checkpoint).size if self.checkpoint else 0

    @property
    def time(self) -> datetime | None:
        """When it did, by its own clock. Raises `IntegrityError` if the cosignature does not hold."""
        return cosignature(self.checkpoint, WitnessKey.parse(self.key)).time if self.checkpoint else None
