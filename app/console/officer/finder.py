"""From what an officer types into a search box to the person who is meant."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from attestmem.console.web.context import PAGE_SIZE, Context, Done
from attestmem.ledger.errors import NotFound
from attestmem.records.people.matches import PersonMatch
from attestmem.records.people.register import Person


class Finding(NamedTuple):
    """`subject` is None if nobody was searched for. While `undecided`, a match has yet to be picked."""

    subject: str | None
    matches: list[PersonMatch]
    undecided: bool = False


def matches_of(context: Context) -> list[PersonMatch]:
    text = context.view.get("who")
    return (text and context.attempt(lambda: context.memory.people.find(text, limit=PAGE_SIZE))) or []


def whom(context: Context) -> Finding:
    """For a list that can be narrowed to one person."""
    if "subject" in context.view or "who" not in context.view:
        return Finding(context.view.get("subject"), [])
    found = matches_of(context)
    exact = [each for each in found if each.why != "near"]
    return Finding(exact[0].subject, found) if len(exact) == 1 else Finding(None, found, undecided=True)


def person_of(context: Context, subject: str | None) -> Person | None:
    with suppress(NotFound):
        return None if subject is None else context.memory.people.get(subject)
    return None


def names_of(context: Context, subjects: Iterable[str | None]) -> dict[str | None, str]:
    """The first registered name of each that has one."""
    found = {subject: person_of(context, subject) for subject in set(subjects)}
    return {subject: person.names[0] for subject, person in found.items() if person and person.names}


def warned(message: str, to: str, warning: str | None, near_matches: Sequence[str] = ()) -> Done:
    """With a warning, nothing is shown as a success."""
    near = f" Did you mean: {'; '.join(near_matches)}?" if near_matches else ""
    return Done(to=to, warning=f"{message} {warning}{near}") if warning else Done(message, to)
