"""Erasing on request what the policy says to keep. It is allowed, and it is put on record with its reason."""

from collections.abc import Collection, Sequence

from attestmem.access.sight import limits
from attestmem.ledger.events.schedules import MinimumOverridden
from attestmem.ledger.files.vault import STORE_KEY
from attestmem.ledger.log import Part
from attestmem.projections.session import Reading, Writing
from attestmem.projections.tables import names
from attestmem.projections.tables.people import person
from attestmem.projections.tables.record_tables import RecordRow
from attestmem.records.people.mask import Mask
from attestmem.records.people.register import Identity, identities, merged


def nameless(reading: Reading, reason: str, subjects: Collection[str]) -> str:
    """The reason outlives the erasure, so whatever the store knows these people as is taken out of it."""
    handles = {each for subject in subjects for each in person(reading, subject)}
    keys = Identity(names=tuple(name for each in handles if (name := names.reveal(reading, each))))
    return str(Mask(merged([keys, *identities(reading, handles).values()]), Identity(), "[name]")(reason))


def log_override(
    writing: Writing, by: str, erasure: str, rows: Sequence[RecordRow], reason: str | None
) -> None:
    """Nothing is logged unless some of the rows are inside their minimum keep time."""
    now = limits(writing)
    if count := sum(now.within_min_keep(row, writing.now) for row in rows):
        event = MinimumOverridden(erasure=erasure, records=count, reason_given=reason is not None, by=by)
        writing.append(event, note=None if reason is None else Part(STORE_KEY, reason.encode()))
