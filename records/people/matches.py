"""Whom a name or an identifier may mean. It only proposes: an officer decides."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from math import inf
from typing import Literal, get_args

from rapidfuzz.distance.DamerauLevenshtein import distance

from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables import names
from attestmem.projections.tables.people import person
from attestmem.records.people import lookup, register, spelling
from attestmem.records.people.keys import full_name_keys, identity_keys, subject_keys
from attestmem.records.people.register import Person

Likeness = Literal["subject", "identifier", "name", "part_of_name", "near"]

_MOST_NEAR = 10
_MOST_CHECKED = 100
_MOST_COMPARED = 20


class PersonMatch(Person):
    """`matched` is the subject, identifier or name, as it is stored, that is like the text.

    One that is `near` is spelt a little differently, or only begins as the text does.
    """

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
        if _agree(subject_keys(subject), subject, whole, text):
            yield "subject", subject
    for identifier in found.identifiers:
        if _agree(spelling.identifier_keys(identifier), identifier, whole, text):
            yield "identifier", identifier
    for name in found.names:
        if _agree(spelling.name_keys(name), name, whole, text):
            yield "name", name
    for name in found.names:
        if _agree(identity_keys(register.Identity(names=(name,))), name, partial, text):
            yield "part_of_name", name


def _matches(
    reading: Reading, text: str, favoured: Iterable[str] = ()
) -> Iterator[tuple[list[str], PersonMatch]]:
    """Each person once, with their handles. Of those with only part of the name, the `favoured` are first."""
    whole, partial = [*spelling.identifier_keys(text), *spelling.name_keys(text)], []
    if spelling.is_wordy(text):
        partial = spelling.short_name_keys(text) or spelling.part_keys(text)
    seen: set[str] = set()
    full = lookup.candidates(reading, [*full_name_keys(text), *whole])
    for handle in chain(full, favoured, lookup.candidates(reading, partial)):
        if handle not in seen and (found := register.describe(reading, handle)):
            seen.update(handles := person(reading, handle))
            for why, matched in islice(_likenesses(found, text, whole, partial), 1):
                yield handles, PersonMatch(**dict(found), why=why, matched=matched)


def _slips(typed: str, stored: str) -> float:
    """Letters added, lost, changed or swapped. To give only a word's start counts as half a slip."""
    if typed != stored and len(typed) >= lookup.SHORTEST_START and stored.startswith(typed):
        return 0.5
    return min(distance(typed, stored), distance(spelling.stem(typed), spelling.stem(stored)))


def _by_words(typed: Sequence[str], name: str) -> float:
    """Of several words two must fit, as the others may be a title or a middle name."""
    stored = [word.plain for word in spelling.main_words(name)]
    paired: list[tuple[float, int, int]] = []
    for fit in sorted((_slips(a, b), i, j) for i, a in enumerate(typed) for j, b in enumerate(stored)):
        if all(fit[1] != i and fit[2] != j for _, i, j in paired):
            paired.append(fit)
    needed = min(2, len(typed))
    return sum(slips for slips, _, _ in paired[:needed]) if len(paired) >= needed else inf


def _near(reading: Reading, text: str) -> dict[str, str]:
    """By handle, the name that is near the text. The nearest are first."""
    typed = [word.plain for word in spelling.words(text) if len(word.plain) > 1][:_MOST_COMPARED]
    letters = spelling.compact(text)
    if not typed or len(letters) < lookup.SHORTEST_START or not spelling.is_wordy(text):
        return {}
    allowed = 0.5 if len(letters) < 4 else 1 if len(letters) < 7 else 2
    handles = lookup.near_candidates(reading, typed, _MOST_CHECKED)
    called, found = register.identities(reading, handles), []
    for handle in handles:
        subject = None if handle in called else names.reveal(reading, handle)
        for name in called[handle].names if handle in called else [subject] if subject else []:
            # A name that is near as a whole comes before one of which only some words are.
            whole, by_words = distance(letters, spelling.compact(name)), _by_words(typed, name)
            if min(whole, by_words) <= allowed:
                found.append((whole if whole <= allowed or len(typed) > 2 else by_words + 1.25, handle, name))
    nearest: dict[str, str] = {}
    for _, handle, name in sorted(found, key=lambda each: each[0]):
        nearest.setdefault(handle, name)
    return nearest


def _all_matches(reading: Reading, text: str) -> Iterator[tuple[list[str], PersonMatch]]:
    near, seen = _near(reading, text), set[str]()
    # Many may share a part of the name, and the rest of it tells them apart.
    for handles, match in _matches(reading, text, near if len(spelling.words(text)) > 1 else ()):
        seen.update(handles)
        yield handles, match
    for handle, name in near.items():
        if handle not in seen and (who := register.describe(reading, handle)):
            seen.update(handles := person(reading, handle))
            yield handles, PersonMatch(**dict(who), why="near", matched=name)


def alike(reading: Reading, subject: str) -> list[tuple[list[str], PersonMatch]]:
    """The other people who have one of this person's subjects, identifiers or whole names, closest first."""
    if (who := register.describe(reading, subject)) is None:
        return []
    found = [
        (handles, match)
        for labels in (who.identifiers, who.subjects, who.names)
        for text in labels[:_MOST_COMPARED]
        for handles, match in islice(_matches(reading, text), _MOST_COMPARED)
        if subject not in handles and match.why != "part_of_name"
    ]
    closest: dict[str, tuple[list[str], PersonMatch]] = {}
    for handles, match in sorted(found, key=lambda each: get_args(Likeness).index(each[1].why)):
        closest.setdefault(min(handles), (handles, match))
    return list(closest.values())


def find_alike(store: Store, principal: str, subject: str, operation: str) -> list[PersonMatch]:
    with store.reading() as reading:
        found = alike(reading, names.handle(reading, "subject", subject))
    if found or operation == "people.alike":
        register.log_shown(store, principal, operation, (each for handles, _ in found for each in handles))
    return [match for _, match in found]


def find(store: Store, principal: str, text: str, limit: int) -> list[PersonMatch]:
    with store.reading() as reading:
        found = list(islice(_all_matches(reading, text), limit))
    register.log_shown(store, principal, "people.find", (each for handles, _ in found for each in handles))
    return sorted((match for _, match in found), key=lambda match: get_args(Likeness).index(match.why))


def near(store: Store, principal: str, subject: str, operation: str) -> tuple[str, ...]:
    """The subjects of other people whom a subject that matched nothing may have been meant for."""
    with store.reading() as reading:
        own = names.handle(reading, "subject", subject)
        others = ((handles, match) for handles, match in _all_matches(reading, subject) if own not in handles)
        found = {handles[0]: match.subject for handles, match in islice(others, _MOST_NEAR)}
    if found:
        register.log_shown(store, principal, operation, found)
    return tuple(found.values())
