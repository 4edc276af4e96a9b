"""A person's accounting of disclosures: date, recipient, description and purpose (HIPAA 164.528)."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from gettext import NullTranslations

from sqlalchemy import func, select

from attestmem.access.sight import sight_at
from attestmem.ledger.clock import from_micros
from attestmem.ledger.events.log import OWNER
from attestmem.ledger.events.reads import ReadKind, RecordsRead
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import END
from attestmem.privacy.languages import ENGLISH
from attestmem.projections.calls import stated
from attestmem.projections.session import Reading
from attestmem.projections.tables import names
from attestmem.projections.tables.access import grants
from attestmem.projections.tables.reads import NAME_ONLY, disclosures
from attestmem.projections.tables.records import by_ids
from attestmem.projections.tables.requests import audit_expiries
from attestmem.records.pages import Page, rows_after

_COLUMNS = ("time", "recipient", "description", "purpose", "emergency", "records", "receipt", "user")


class Disclosure(Frozen, defer_build=True):
    """One read that gave out records of the person. It says nothing of other people in the same read."""

    time: datetime
    recipient: str
    description: str
    purpose: str
    emergency: bool
    records: tuple[str, ...]
    receipt: str
    user: str | None = None
    """The end user for whom the recipient said that it acted."""


class DisclosurePage(Page[Disclosure]):
    """A page of a person's disclosures."""

    expired_before: datetime | None = None
    """Set if the record of the reads before this time has expired, so that the list starts there."""
    total: int = 0
    """How many there are in the period, on all pages."""


def as_rows(found: Iterable[Disclosure]) -> tuple[tuple[str, ...], Iterator[list[object]]]:
    """The columns and the rows of the list as a table."""
    return ("date", *_COLUMNS[1:]), ([getattr(each, column) for column in _COLUMNS] for each in found)


def expired_before(reading: Reading) -> datetime | None:
    before = reading.connection.scalar(select(func.max(audit_expiries.c.before)))
    return from_micros(before) if before else None


def _description(words: NullTranslations, operation: ReadKind, count: int, scopes: str) -> str:
    _ = words.gettext
    if not count:
        return _("The name alone, among those whom a question might be about")
    how = {
        "recall": _("in answer to a question"),
        "get": _("fetched by id"),
        "history": _("with earlier versions"),
        "list": _("in a listing"),
        "export": _("in a package for a privacy request"),
        "review": _("read by a privacy officer"),
        "brief": _("in a brief for an agent"),
        "related": _("as related to a text"),
        "check": _("to check what an agent said"),
        "repeat": _("in reply to a repeated write"),
    }[operation]
    what = words.ngettext("%(num)s record", "%(num)s records", count) % {"num": count}
    return f"{what} ({scopes}) {how}" if scopes else f"{what} {how}"


def disclosure_page(
    reading: Reading, subjects: Sequence[str], since: int, until: int | None, cursor: str | None, limit: int
) -> DisclosurePage:
    """`since` and `until` are times."""
    position, first = disclosures.c.position, reading.ledger.size_at(reading.connection, since - 1)
    wanted = select(position).where(disclosures.c.subject.in_(subjects), position >= first).distinct()
    if until is not None:
        wanted = wanted.where(position < reading.ledger.size_at(reading.connection, until - 1))
    total = reading.connection.scalar(select(func.count()).select_from(wanted.subquery())) or 0
    rows, following = rows_after(reading, wanted, position, cursor, limit)
    found = disclosure_list(reading, subjects, rows[0].position, rows[-1].position) if rows else []
    return DisclosurePage(
        items=tuple(found), next_cursor=following, expired_before=expired_before(reading), total=total
    )


def disclosure_list(
    reading: Reading,
    subjects: Sequence[str],
    first: int = 0,
    last: int = END,
    words: NullTranslations = ENGLISH,
) -> list[Disclosure]:
    """Those from one position to another, oldest first. `subjects` are handles."""
    connection, _ = reading.connection, words.gettext
    given: dict[int, dict[str, None]] = {}
    theirs = select(disclosures).where(
        disclosures.c.subject.in_(subjects), disclosures.c.position.between(first, last)
    )
    for row in connection.execute(theirs.order_by("position")):
        ids = given.setdefault(row.position, {})
        if row.record != NAME_ONLY:
            ids[row.record] = None
    stored = by_ids(connection, list({record for ids in given.values() for record in ids}))
    covering = select(grants).where(grants.c.subject.in_(subjects) | grants.c.subject.is_(None))
    terms = {row.id: row for row in connection.execute(covering)}
    notes = reading.ledger.parts(connection, "note", [row.began for row in terms.values()])
    found = []
    for position, ids in given.items():
        entry = reading.ledger.entry(connection, position)
        if entry is None:
            continue
        event = entry.event
        operation: ReadKind = event.operation if isinstance(event, RecordsRead) else "recall"
        scopes = {stored[record].scope for record in ids if record in stored}
        # The read may have used further grants, for other subjects' records or other scopes.
        used = [terms[grant] for grant in event.grants if grant in terms]
        if ids and all(record in stored for record in ids):
            used = [grant for grant in used if grant.scope is None or grant.scope in scopes]
        purposes = sorted({notes[grant.began].decode() for grant in used if grant.began in notes})
        if operation in ("export", "review"):
            purposes = [
                _("Answering the person's own request")
                if operation == "export"
                else _("Answering a privacy request")
            ]
        user, purpose = stated.of_event(reading, entry)
        purposes = list(dict.fromkeys([purpose, *purposes])) if purpose else purposes
        if not (purposes or used or event.by == OWNER):
            had = sight_at(reading, event.by, position, entry.time).roles
            purposes = [_("Legal advice")] if "counsel" in had and "owner" not in had else []
        where = ", ".join(sorted(names.reveal(reading, scope) or scope for scope in scopes))
        found.append(
            Disclosure(
                time=from_micros(entry.time),
                recipient=names.principal_name(reading, event.by),
                description=_description(words, operation, len(ids), where),
                purpose="; ".join(purposes) or (_("None stated") if used else _("The store owner's own use")),
                emergency=operation != "export" and any(grant.emergency for grant in used),
                records=tuple(ids),
                receipt=event.receipt,
                user=user,
            )
        )
    return found
