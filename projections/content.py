"""The two sealed parts of a record's version, as bytes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, JsonValue
from sqlalchemy import Column, select

from attestmem.inputs.arguments import Time
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import altered
from attestmem.ledger.storage.database import chunks
from attestmem.projections.session import Reading
from attestmem.projections.tables.record_tables import records, versions


class Content(Frozen, hide_input_in_errors=True):
    """What was written, read back without the limits of a draft, which a later release may tighten."""

    text: str
    subject: str
    scope: str = "default"
    heading: str | None = None
    key: str | None = None
    ref: str | None = None
    source: str | None = None
    speaker: str | None = None
    thread: str | None = None
    occurred_at: Time | None = None
    confidence: float = 1.0
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    mentions: tuple[str, ...] = ()
    derived_from: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()
    idempotency_key: str | None = None


class Sealed(Content):
    retry: tuple[str, ...] = ()
    """How a repeat of this write is known: by a principal and its idempotency key, or by a file's row."""
    reason: str | None = None
    """Why this version was written, if it is a correction."""

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode()


@dataclass(frozen=True, slots=True)
class Vectors:
    """A line of JSON with the embedder and each passage's offsets, then little-endian float32 rows."""

    embedder: str
    spans: Sequence[Sequence[int]]
    rows: NDArray[np.float32]

    def encode(self) -> bytes:
        header = json.dumps({"embedder": self.embedder, "spans": self.spans}, separators=(",", ":"))
        return header.encode() + b"\n" + self.rows.astype("<f4").tobytes()

    @classmethod
    def decode(cls, data: bytes) -> "Vectors":
        line, _, raw = data.partition(b"\n")
        header = json.loads(line)
        return cls(
            header["embedder"], header["spans"], np.frombuffer(raw, "<f4").reshape(len(header["spans"]), -1)
        )


def _parts(reading: Reading, name: str, positions: Sequence[int], at: Column[int]) -> dict[int, bytes]:
    """`at` is the column of `versions` that the positions come from."""
    parts = reading.ledger.parts(reading.connection, name, positions)
    for chunk in chunks([position for position in positions if position not in parts]):
        live = (
            select(at)
            .join(records, records.c.created == versions.c.created)
            .where(records.c.erasure.is_(None))
        )
        lost = live.where(at.in_(chunk), records.c.slot.not_in(reading.ledger.given_up)).limit(1)
        if (position := reading.connection.scalar(lost)) is not None:
            raise altered(f"the {name} of event {position} is missing, and no erasure explains it", position)
    return parts


def contents(reading: Reading, positions: Sequence[int]) -> dict[int, Sealed]:
    """By position, without those that are erased."""
    parts = _parts(reading, "content", positions, versions.c.position)
    return {position: Sealed.model_validate_json(data) for position, data in parts.items()}


def vectors(reading: Reading, positions: Sequence[int]) -> dict[int, Vectors]:
    parts = _parts(reading, "vectors", positions, versions.c.vectors)
    return {position: Vectors.decode(data) for position, data in parts.items()}
