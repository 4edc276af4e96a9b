"""Which subjects each stated end user and purpose was used about, so that it can go with the last of them."""

from typing import Any

from sqlalchemy import Column, Connection, Table, Text, bindparam, select

from attestmem.ledger.events import EVENT_TYPES, Event
from attestmem.ledger.log import Entry
from attestmem.ledger.storage.prepared import Prepared
from attestmem.projections.fold import Projection
from attestmem.projections.folds.names import UNKNOWN

PROJECTION = Projection("stated", layout=2)

stated_about = Table(
    "stated_about",
    PROJECTION.metadata,
    Column("handle", Text, primary_key=True),
    Column("subject", Text, primary_key=True, index=True),
)
_KNOWN = Prepared(select(stated_about).filter_by(handle=bindparam("handle"), subject=bindparam("subject")))
_INSERT = Prepared(stated_about.insert())


def subjects_of(event: Event) -> set[str]:
    """The handles of those whom an event is about, or whose records or names it gave out."""
    given = [each.subject for each in getattr(event, "disclosed", ())]
    listed = [*getattr(event, "subjects", ()), *getattr(event, "named", ())]
    return set(filter(None, [getattr(event, "subject", None), *given, *listed]))


@PROJECTION.on(*EVENT_TYPES.values())
def _used(connection: Connection, entry: Entry[Any]) -> None:
    for handle in filter(None, (entry.via.user, entry.via.purpose)) if entry.via else ():
        # A read about an unknown subject costs the same as one about a hidden subject.
        for subject in subjects_of(entry.event) or [UNKNOWN]:
            if _KNOWN.first(connection, handle=handle, subject=subject) is None:
                _INSERT.run(connection, handle=handle, subject=subject)
