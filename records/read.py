"""Reading records by id or in pages. Each runs under the append lock, so its log entry is exact."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, or_, select, true

from attestmem.access.lineage import Lineage, Record
from attestmem.access.selection import select_visible
from attestmem.access.sight import Sight, acting
from attestmem.inputs.filters import compile_filter
from attestmem.ledger.errors import NotFound
from attestmem.ledger.frozen import Frozen
from attestmem.projections import content
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.record_tables import RecordRow, records
from attestmem.records.pages import Page, open_cursor, seal_cursor
from attestmem.records.receipts import Request, log_read

NO_SUCH_RECORD = "there is no such record"

_PAGE = 256
_MOST_IN_QUERY = 5_000


class RecordPage(Frozen):
    """`next_cursor` is None on the last page."""

    records: tuple[Record, ...]
    next_cursor: str | None


def within_grants(sight: Sight) -> ColumnElement[bool]:
    """A condition that spares reading most hidden rows. `Sight.sees` still decides."""
    named = [*filter(None, sight.grants), *(subject for subject, _ in sight.held_files)]
    scopes = {grant.scope for grant in sight.grants.get(None, ()) if grant.read}
    if sight.is_owner or None in scopes or len(named) + len(scopes) > _MOST_IN_QUERY:
        return true()
    return (
        or_(records.c.subject.in_(named), records.c.scope.in_(scopes))
        if scopes
        else records.c.subject.in_(named)
    )


def visible_rows(reading: Reading, sight: Sight, subject: str | None, after: int = -1) -> Iterator[RecordRow]:
    """The rows that the sight admits, in order of writing. `subject` is a handle."""
    # Walking a subject's hidden rows would take a time that tells it from an unknown one.
    if subject is not None and not sight.is_owner and not select_visible(reading, sight, subject).size:
        return
    wanted = select(records).where(within_grants(sight) if subject is None else records.c.subject == subject)
    while True:
        page = wanted.where(records.c.created > after).order_by(records.c.created).limit(_PAGE)
        rows = [RecordRow._make(row) for row in reading.connection.execute(page)]
        yield from filter(sight.sees, rows)
        if len(rows) < _PAGE:
            return
        after = rows[-1].created


def _for_history(sight: Sight) -> Sight:
    """The owner's history has what is in quarantine, since someone must be able to judge it."""
    return sight.widened() if sight.is_owner else sight


def fetch(store: Store, principal: str, record: str, *, history: bool) -> list[Record]:
    with store.writing() as writing:
        sight = acting(writing, principal)
        lineage = Lineage(writing, _for_history(sight) if history else sight)
        row = lineage.row(record)
        found = [] if row is None else lineage.history(row) if history else lineage.records([row])
        log_read(writing, sight, "history" if history else "get", found, request=Request(record=record))
    if not found:
        raise NotFound(NO_SUCH_RECORD)
    return found


def history_page(store: Store, principal: str, record: str, cursor: str | None, limit: int) -> Page[Record]:
    after = open_cursor(store.ledger.vault, cursor)
    with store.writing() as writing:
        sight = acting(writing, principal)
        lineage = Lineage(writing, _for_history(sight))
        row = lineage.row(record)
        values = [] if row is None else lineage.own_values(row)
        steps = [
            (value, at, version.position)
            for value, versions in zip(values, lineage.versions(values), strict=True)
            for at, version in enumerate(versions)
        ]
        # Where the version that ended the last page has since been erased, the history starts again.
        start = next((place + 1 for place, step in enumerate(steps) if step[2] == after), 0)
        wanted = steps[start : start + limit]
        found = [each for value, at, _ in wanted for each in lineage.records([value], slice(at, at + 1))]
        log_read(writing, sight, "history", found, request=Request(record=record))
    if row is None:
        raise NotFound(NO_SUCH_RECORD)
    following = seal_cursor(store.ledger.vault, wanted[-1][2]) if start + limit < len(steps) else None
    return Page[Record](items=tuple(found), next_cursor=following)


def matching(lineage: Lineage, rows: Iterable[RecordRow], where: Mapping[str, Any]) -> Iterator[RecordRow]:
    """Of visible rows, those whose latest metadata matches. It is unsealed for this, and is in no index."""
    test, rest = compile_filter(where), iter(rows)
    while batch := list(islice(rest, _PAGE)):
        latest = [versions[-1].position for versions in lineage.versions(batch)]
        written = content.contents(lineage.reading, latest)
        yield from (
            row for row, at in zip(batch, latest, strict=True) if at in written and test(written[at].metadata)
        )


def page(
    store: Store,
    principal: str,
    subject: str | None,
    where: Mapping[str, Any] | None,
    cursor: str | None,
    limit: int,
) -> RecordPage:
    after = open_cursor(store.ledger.vault, cursor)
    with store.writing() as writing:
        sight = acting(writing, principal)
        lineage = Lineage(writing, sight)
        handle = None if subject is None else names.handle(writing, "subject", subject)
        current = (row for row in visible_rows(writing, sight, handle, after) if not lineage.successor(row))
        rows = list(islice(matching(lineage, current, where) if where else current, limit + 1))
        found = lineage.records(rows[:limit])
        asked_about = None if handle == names.UNKNOWN else handle
        log_read(writing, sight, "list", found, subject=asked_about, request=Request(subject=subject))
    more = len(rows) > limit
    following = seal_cursor(store.ledger.vault, rows[limit - 1].created) if more else None
    return RecordPage(records=tuple(found), next_cursor=following)
