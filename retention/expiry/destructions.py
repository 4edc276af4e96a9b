"""The destruction register: what retention destroyed, on whose authority and with whose approval."""

from datetime import datetime
from itertools import islice

from attestmem.ledger.clock import from_micros
from attestmem.ledger.events.schedules import DestructionListed
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Entry
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.records.pages import Page, open_cursor, seal_cursor
from attestmem.retention.expiry import policy_versions


class Destruction(Frozen, defer_build=True):
    """The records of one scope that one erasure destroyed, and the months (`2009-03`) of their dates."""

    scope: str
    first_month: str
    last_month: str
    records: int
    authority: str | None
    approvers: tuple[str, ...]
    certificate: str
    destroyed_at: datetime


def month_text(month: int) -> str:
    return f"{month // 100:04}-{month % 100:02}"


def describe(reading: Reading, entry: Entry[DestructionListed]) -> Destruction:
    event = entry.event
    scope = names.reveal(reading, event.scope) or event.scope
    return Destruction(
        scope=scope,
        first_month=month_text(event.first_month),
        last_month=month_text(event.last_month),
        records=event.records,
        authority=policy_versions.in_force(reading, entry.position).policy.ages(scope).authority,
        approvers=tuple(names.principal_name(reading, each) for each in event.approvers),
        certificate=event.erasure,
        destroyed_at=from_micros(entry.time),
    )


def register(reading: Reading, cursor: str | None, limit: int) -> Page[Destruction]:
    start = open_cursor(reading.vault, cursor) + 1
    found = list(
        islice(reading.ledger.entries(reading.connection, start, types=[DestructionListed]), limit + 1)
    )
    following = seal_cursor(reading.vault, found[limit - 1].position) if len(found) > limit else None
    return Page[Destruction](
        items=tuple(describe(reading, each) for each in found[:limit]), next_cursor=following
    )
