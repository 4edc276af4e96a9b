"""Writing and reading what people are called. It is sealed under the subject's key, and goes with it."""

from collections.abc import Collection, Iterable, Sequence
from typing import Annotated

from pydantic import Field
from sqlalchemy import select

from attestmem.access.sight import Sight, acting, sight_at
from attestmem.inputs.arguments import Name, Names
from attestmem.ledger.errors import Denied, NotFound
from attestmem.ledger.events.people import PeopleRead, PersonRegistered
from attestmem.ledger.frozen import Frozen
from attestmem.ledger.log import Part
from attestmem.ledger.storage.database import AnyRow
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.projections import tombstones
from attestmem.projections.calls.confinement import subject_key
from attestmem.projections.session import Reading, Writing
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.people import person, registrations

IDENTITY = "identity"
"""The scope that a grant must cover for its holder to write a subject's names, or to recall by them."""

_OF_SUBJECTS = Prepared(
    select(registrations).where(among(registrations.c.subject, "subjects")).order_by(registrations.c.position)
)


class Identity(Frozen, hide_input_in_errors=True):
    """What someone is called. An identifier is an e-mail address, a phone number, an IBAN or the like."""

    names: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()


class _Sealed(Identity):
    principals: tuple[str, ...] | None = None
    """Those that an officer said are this person. None where the entry is older than this field."""


class Registration(Frozen, extra="forbid", hide_input_in_errors=True):
    """The arguments of `people.register`, as one row of a list."""

    subject: Name
    names: Names = ()
    identifiers: Names = ()


Registrations = Annotated[Sequence[Registration], Field(max_length=1_000)]


class RegisterCounts(Frozen):
    """`registered` includes those known already and, for a writer, those passed over as `erased`.

    Telling them apart would let a writer test names.
    """

    registered: int
    erased: int


class Person(Identity):
    """One person, with the names and identifiers of all their subjects. `subject` is the first of those."""

    subject: str
    subjects: tuple[str, ...]


def merged(parts: Collection[Identity]) -> Identity:
    return Identity(
        names=tuple(dict.fromkeys(name for part in parts for name in part.names)),
        identifiers=tuple(dict.fromkeys(each for part in parts for each in part.identifiers)),
    )


def _entries(reading: Reading, subjects: Iterable[str]) -> list[tuple[AnyRow, _Sealed]]:
    rows = _OF_SUBJECTS.rows(reading.connection, subjects=list(subjects))
    if rows and isinstance(reading, Writing):
        reading.flush()
    sealed = reading.ledger.parts(reading.connection, "identity", [row.position for row in rows])
    return [
        (row, _Sealed.model_validate_json(sealed[row.position])) for row in rows if row.position in sealed
    ]


def identities(reading: Reading, subjects: Iterable[str]) -> dict[str, Identity]:
    """By handle, whoever may read them. A subject with nothing registered is left out."""
    parts: dict[str, list[Identity]] = {}
    for row, entry in _entries(reading, subjects):
        parts.setdefault(row.subject, []).append(entry)
    return {subject: merged(each) for subject, each in parts.items()}


def _logins(identifiers: Iterable[str]) -> list[str]:
    """Patients, customers and staff are numbered separately, so a bare number says nothing of a principal."""
    return [each for each in identifiers if not each.isdigit()]


def _by_officer(reading: Reading, position: int) -> bool:
    entry = reading.ledger.entry(reading.connection, position)
    had = sight_at(reading, entry.event.by, position, entry.time).roles if entry else frozenset()
    return not had.isdisjoint(("owner", "privacy_officer"))


def declared_principals(reading: Reading, subjects: Iterable[str]) -> list[str]:
    """The names of the principals that an officer said are one of these subjects."""
    found: list[str] = []
    for row, entry in _entries(reading, subjects):
        if entry.principals is not None:
            found += entry.principals
        elif _by_officer(reading, row.position):
            found += _logins(entry.identifiers)
    return found


def names_for(reading: Reading, sight: Sight, subjects: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """The registered names of those subjects whose `identity` scope the sight opens, by handle.

    A linked subject's names are not among them, since a link grants nothing.
    """
    scope = names.handle(reading, "scope", IDENTITY)
    found = identities(reading, [subject for subject in subjects if sight.may_search(subject, scope)])
    return {subject: each.names for subject, each in found.items() if each.names}


def describe(reading: Reading, subject: str) -> Person | None:
    """The person behind a handle; None from the moment their erasure begins."""
    known = {handle: name for handle in person(reading, subject) if (name := names.reveal(reading, handle))}
    if subject not in known:
        return None
    called = merged(identities(reading, known).values())
    return Person(subject=known[subject], subjects=tuple(known.values()), **dict(called))


def log_shown(store: Store, principal: str, operation: str, subjects: Iterable[str]) -> None:
    """Log that an officer is given the names of these handles. `Denied` if the role was lost meanwhile."""
    with store.writing() as writing:
        by = acting(writing, principal, "privacy_officer").principal
        writing.append(PeopleRead(by=by, operation=operation, subjects=tuple(subjects)))


def register(
    writing: Writing,
    sight: Sight,
    rows: Sequence[Registration],
    *,
    replace: bool = False,
    listed: bool = False,
    principals: Sequence[str] = (),
) -> RegisterCounts:
    """Rows that are `listed` come from a file or another system, and bring no erased person back.

    The `principals` are the person, and so are those called as an identifier that an officer gives by hand.
    """
    officer = sight.is_owner or "privacy_officer" in sight.roles
    handles = [names.handle(writing, "subject", row.subject) for row in rows]
    scope = names.handle(writing, "scope", IDENTITY)
    if replace or principals:
        sight.require("privacy_officer")
    if "privacy_officer" not in sight.roles and not all(
        sight.has_grant("write", subject_key(writing, row.subject), scope) for row in rows
    ):
        raise Denied(
            f'this needs a grant to write to the subject\'s "{IDENTITY}" scope, or a privacy officer'
        )
    stored, erased = identities(writing, handles), 0
    for row, handle in zip(rows, handles, strict=True):
        if listed and handle not in stored and tombstones.stands(writing, [tombstone(row.subject)]):
            erased += 1
            continue
        old = Identity() if replace else stored.get(handle, Identity())
        said = [*principals, *_logins(row.identifiers)] if officer and not listed else []
        declared = declared_principals(writing, [handle]) if said and not replace else []
        new = _Sealed(
            names=tuple(each for each in row.names if each not in old.names),
            identifiers=tuple(each for each in row.identifiers if each not in old.identifiers),
            principals=tuple(each for each in said if each not in declared),
        )
        if new.names or new.identifiers or new.principals or (replace and handle in stored):
            known = names.register(writing, "subject", row.subject)
            event = PersonRegistered(subject=known.handle, by=sight.principal, replaces=replace)
            writing.append(event, identity=Part(known.slot, new.model_dump_json().encode()))
    erased = erased if officer else 0
    return RegisterCounts(registered=len(rows) - erased, erased=erased)


def correct(writing: Writing, by: str, subject: str, wrong: str, right: str | None) -> None:
    """Replace or remove a name or an identifier, under whichever of the person's subjects has it."""

    def put_right(labels: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (right if each == wrong else each for each in labels))))

    stored = identities(writing, person(writing, names.handle(writing, "subject", subject)))
    having = {handle: old for handle, old in stored.items() if wrong in (*old.names, *old.identifiers)}
    if not having:
        raise NotFound("the person has no name or identifier that is written exactly so")
    for handle, old in having.items():
        # A mistyped address may be someone else's login, which must not go with this person's erasure.
        principals = tuple(each for each in declared_principals(writing, [handle]) if each != wrong)
        new = _Sealed(
            names=put_right(old.names), identifiers=put_right(old.identifiers), principals=principals
        )
        if known := names.by_handle(writing, handle):
            event = PersonRegistered(subject=handle, by=by, replaces=True)
            writing.append(event, identity=Part(known.slot, new.model_dump_json().encode()))


def tombstone(subject: str) -> tombstones.Address:
    """The mark that a registered subject of this name was erased."""
    return ("registered", subject)
