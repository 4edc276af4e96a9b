"""The note that a copy of a partition keeps of how far along the log it is."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlalchemy import bindparam, select

from attestmem.ledger.storage.prepared import Prepared
from attestmem.ledger.storage.schema import events
from attestmem.projections.index import terms
from attestmem.projections.session import Reading

_HASH = Prepared(select(events.c.hash).where(events.c.position == bindparam("position")))


def mark_at(reading: Reading, position: int) -> dict[str, object]:
    """The event's hash ties the copy to this history, not to one that a restore abandoned."""
    digest = _HASH.scalar(reading.connection, position=position)
    return {"position": position, "hash": digest and digest.hex(), "terms": terms.VERSION}


def trusted_position(reading: Reading, mark: Mapping[str, Any]) -> int | None:
    with suppress(ValueError, KeyError, TypeError, OverflowError):
        if mark["hash"] and mark == mark_at(reading, int(mark["position"])):
            return int(mark["position"])
    return None
