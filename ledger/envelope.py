"""The public part of an event. Its RFC 8785 bytes are the leaf that the chain and the tree hash."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from typing import Any

import rfc8785

from attestmem.ledger.clock import format_micros, to_micros
from attestmem.ledger.errors import IntegrityError, NewerFormat

FORMAT = 3
"""The format of what is written today. Every earlier one is still read."""
SALT_SIZE = 16
NO_PREVIOUS = "0" * 64

_PLAIN = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)
# An escape, a float, or an integer that may be past 2**53.
_UNUSUAL = re.compile(r"\\|[:,\[]-?(?:\d+[.e]|9\d{15}|\d{17})")


def require_known_format(found: object) -> None:
    if isinstance(found, int) and found > FORMAT:
        raise NewerFormat(
            f"this store has format {found}, and this release of attestmem reads up to format {FORMAT}; "
            "upgrade attestmem. The store was left untouched"
        )


def canonical(fields: Mapping[str, Any]) -> bytes:
    """RFC 8785. For ASCII text and safe integers, which is nearly every event, `json` writes the same."""
    text = _PLAIN.encode(fields)
    return rfc8785.dumps(fields) if _UNUSUAL.search(text) else text.encode()


def commit_to(salt: bytes, facts: bytes) -> str:
    return sha256(salt + facts).hexdigest()


@dataclass(frozen=True, slots=True)
class Envelope:
    position: int
    time: int
    type: str
    facts: str
    parts: Mapping[str, str]
    previous: str
    format: int = FORMAT

    def encode(self) -> bytes:
        return canonical(
            {
                "facts": self.facts,
                "format": self.format,
                "parts": dict(self.parts),
                "position": self.position,
                "previous": self.previous,
                "time": format_micros(self.time),
                "type": self.type,
            }
        )

    @classmethod
    def decode(cls, leaf: bytes, position: int) -> "Envelope":
        """Read the leaf that should stand at `position`."""
        try:
            fields = json.loads(leaf)
            known = fields["format"] in range(1, FORMAT + 1)
            envelope = cls(**{**fields, "time": to_micros(datetime.fromisoformat(fields["time"]))})
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise IntegrityError(f"event {position} is not a readable envelope", position) from None
        if not known:
            raise IntegrityError(f"event {position} is in an unknown format", position)
        if envelope.position != position:
            raise IntegrityError(f"position {position} holds an event from elsewhere in the log", position)
        return envelope
