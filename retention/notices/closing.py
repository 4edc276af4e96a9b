"""Closing notices, which destroys the identifiers in them."""

from collections.abc import Sequence

from sqlalchemy import select

from attestmem.ledger.errors import NotFound
from attestmem.ledger.events.notices import NoticeClosed
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections import retirement
from attestmem.projections.session import Writing
from attestmem.projections.store import Store
from attestmem.projections.tables.notices import OPEN, notices

_MOST_PER_COMMIT = 500


def close(writing: Writing, rows: Sequence[AnyRow], *, confirmed: bool) -> list[int]:
    """Gives the slots to destroy after the commit."""
    for row in rows:
        writing.append(NoticeClosed(notice=row.id, confirmed=confirmed))
    if slots := [row.slot for row in rows if row.state == "open" and row.slot is not None]:
        retirement.retire(writing, "notice_closed", slots)
    return slots


def confirm(store: Store, consumer: str, notice: str) -> None:
    """Confirming twice is no error, and one that has lapsed can still be confirmed."""
    with store.writing() as writing:
        theirs = select(notices).filter_by(id=notice, consumer=consumer)
        row = writing.connection.execute(theirs).first() if notice.isalnum() else None
        if row is None:
            raise NotFound("there is no such notice")
        spent = close(writing, [] if row.state == "confirmed" else [row], confirmed=True)
    retirement.destroy(store, spent)


def abandon(writing: Writing, consumer: str) -> list[int]:
    """Let all of a consumer's notices lapse now. Gives the slots to destroy after the commit."""
    theirs = select(notices).where(OPEN, notices.c.consumer == consumer)
    return close(writing, writing.connection.execute(theirs).all(), confirmed=False)


def lapse(store: Store) -> None:
    """Close the notices that have held their identifiers for as long as they may."""
    while True:
        with store.reading() as reading:
            due = select(notices).where(OPEN, notices.c.lapses_at <= reading.now).limit(_MOST_PER_COMMIT)
            if reading.connection.execute(due).first() is None:
                return
        store.ledger.time.require_believed(destroying=True)
        with store.writing() as writing:
            spent = close(writing, writing.connection.execute(due).all(), confirmed=False)
        retirement.destroy(store, spent)
