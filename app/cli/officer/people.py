"""The commands for the register of people."""

from typing import TYPE_CHECKING, Annotated

import typer

from attestmem.cli.common import AsOption, JsonOption, StoreOption, check, emit, one_line, opened

if TYPE_CHECKING:
    from attestmem.records.people.register import Person

people = typer.Typer(help="Keep what people are called, and find whom a name means.", no_args_is_help=True)

Subject = Annotated[str, typer.Argument(metavar="SUBJECT")]


def _person_text(person: "Person") -> str:
    known = {"Also stored as": person.subjects[1:], "Names": person.names, "Identifiers": person.identifiers}
    lines = [f"  {label}: {'; '.join(map(one_line, values))}" for label, values in known.items() if values]
    return "\n".join([one_line(person.subject), *lines])


@people.command()
def register(
    subject: Subject,
    name: Annotated[list[str] | None, typer.Option(help="A name that they go by. Repeatable.")] = None,
    identifier: Annotated[
        list[str] | None, typer.Option(help="An e-mail address, phone number, IBAN or the like. Repeatable.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Drop those registered before.")] = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add names and identifiers to a subject."""
    names, identifiers = name or [], identifier or []
    check("people.register", subject, names=names, identifiers=identifiers)
    with opened(store, principal, create=bool(names or identifiers)) as memory:
        memory.people.register(subject, names=names, identifiers=identifiers, replace=replace)
    emit({"subject": subject}, as_json, "Registered.")


@people.command()
def show(
    subject: Subject, store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False
) -> None:
    """Show the person behind a subject."""
    with opened(store, principal) as memory:
        person = memory.people.get(subject)
    emit(person, as_json, _person_text(person))


@people.command()
def find(
    text: Annotated[
        str, typer.Argument(help="A name, an identifier or a subject, as it was written to you.")
    ],
    limit: Annotated[int, typer.Option(help="The most people to show.")] = 20,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the people whom a name or an identifier may mean, closest first."""
    with opened(store, principal) as memory:
        found = memory.people.find(text, limit=limit)
    lines = [
        f"{_person_text(each)}\n  Found by {each.why.replace('_', ' ')}: {one_line(each.matched)}"
        for each in found
    ]
    if len(found) == limit:
        lines.append("There may be more. Raise --limit, or give more of the name.")
    emit(found, as_json, "\n".join(lines) or "No one is known by this.")


@people.command()
def link(
    subject: Subject,
    other: Annotated[str, typer.Argument(metavar="OTHER")],
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say that two subjects are one person, whom requests, holds and erasures then reach under both."""
    with opened(store, principal) as memory:
        memory.people.link(subject, other)
        person = memory.people.get(subject)
    emit(person, as_json, _person_text(person))


@people.command()
def unlink(
    subject: Subject,
    other: Annotated[str | None, typer.Argument(metavar="[OTHER]")] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Undo a link or, without OTHER, part the subject from all the rest."""
    with opened(store, principal) as memory:
        memory.people.unlink(subject, other)
    emit({"subject": subject, "other": other}, as_json, "Unlinked.")
