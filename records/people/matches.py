"""Whom a name or an identifier may mean. It only proposes: an officer decides."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal, get_args

from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.people import person
from attestmem.records.people import lookup, register, spelling
from attestmem.records.people.register import Person

Likeness = Literal["subject", "identifier", "name", "part_of_name"]

_MOST_NEAR = 10


class PersonMatch(Person):
    """`matched` is the subject, identifier or name, as it is stored, that is like the text."""

    why: Likeness
    matched: str


def _agree(keys: Iterable[str], stored: str, wanted: Iterable[str], text: str) -> bool:
    shared = set(keys).intersection(wanted)
    return any(not key.startswith(spelling.PHONE) or spelling.same_number(stored, text) for key in shared)


def _likenesses(
    found: Person, text: str, whole: list[str], partial: list[str]
) -> Iterator[tuple[Likeness, str]]:
    """The closest first."""
    for subject in found.subjects:
        if _agree(lookup.subject_keys(subject), subject, whole, text):
            yield "subject", subject
    for identifier in found.identifiers:
        if _agree(spelling.identifier_keys(identifier), identifier, whole, text):
            yield "identifier", identifier
    for name in found.names:
        if _agree(spelling.name_keys(name), name, whole, text):
            yield "name", name
    for name in found.names:
        if _agree(lookup.identity_keys(register.Identity(names=(name,))), name, partial, text):
            yield "part_of_name", name


def _matches(reading: Reading, text: str) -> Iterator[tuple[list[str], PersonMatch]]:
    """Each person once, with their handles."""
    whole, partial = [*spelling.identifier_keys(text), *spelling.name_keys(text)], []
    if spelling.is_wordy(text):
        partial = spelling.short_name_keys(text) or spelling.part_keys(text)
    seen: set[str] = set()
    for handle in lookup.candidates(reading, [*lookup.full_name_keys(text), *whole, *partial]):
        if handle not in seen and (found := register.describe(reading, handle)):
            seen.update(handles := person(reading, handle))
            for why, matched in islice(_likenesses(found, text, whole, partial), 1):
                yield handles, PersonMatch(**dict(found), why=why, matched=matched)


def find(store: Store, principal: str, text: str, limit: int) -> list[PersonMatch]:
    with store.reading() as reading:
        found = list(islice(_matches(reading, text), limit))
    register.log_shown(store, principal, "people.find", (each for handles, _ in found for each in handles))
    return sorted((match for _, match in found), key=lambda match: get_args(Likeness).index(match.why))


def near(store: Store, principal: str, subject: str, operation: str) -> tuple[str, ...]:
    """The subjects of other people whom a subject that matched nothing may have been meant for."""
    with store.reading() as reading:
        own = names.handle(reading, "subject", subject)
        others = ((handles, match) for handles, match in _matches(reading, subject) if own not in handles)
        found = {handles[0]: match.subject for handles, match in islice(others, _MOST_NEAR)}
    if found:
        register.log_shown(store, principal, operation, found)
    return tuple(found.values())
