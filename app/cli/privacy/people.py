"""The commands for the register of people."""

from typing import TYPE_CHECKING, Annotated

from attestmem.cli.declare import Output, Shared, check, command
from attestmem.cli.effects import DryRun, Expect, agreed, effect_lines, show_preview
from attestmem.cli.options import Subject, Yes, argument, flag, option
from attestmem.cli.output import one_line

if TYPE_CHECKING:
    from attestmem.memory import Memory
    from attestmem.records.people.matches import PersonMatch
    from attestmem.records.people.register import Person


def _person_text(person: "Person") -> str:
    known = {"Also stored as": person.subjects[1:], "Names": person.names, "Identifiers": person.identifiers}
    lines = [f"  {label}: {'; '.join(map(one_line, values))}" for label, values in known.items() if values]
    return "\n".join([one_line(person.subject), *lines])


def _match_text(match: "PersonMatch") -> str:
    how = "a near spelling" if match.why == "near" else match.why.replace("_", " ")
    return f"{_person_text(match)}\n  Found by {how}: {one_line(match.matched)}"


@command("people register")
def register(
    shared: Shared,
    subject: Subject,
    name: Annotated[list[str] | None, option("A name that they go by. Repeatable.")] = None,
    identifier: Annotated[
        list[str] | None, option("An e-mail address, phone number, IBAN or the like. Repeatable.")
    ] = None,
    login: Annotated[
        list[str] | None,
        option("A principal that is this person, and goes with them. Repeatable.", names=["--principal"]),
    ] = None,
    replace: Annotated[bool, flag("--replace", "Drop those registered before.")] = False,
) -> Output:
    """Add names and identifiers to a subject."""
    names, identifiers = name or [], identifier or []
    check("people.register", subject, names=names, identifiers=identifiers)
    with shared.open(create=bool(names or identifiers)) as memory:
        memory.people.register(
            subject, names=names, identifiers=identifiers, principals=login or [], replace=replace
        )
    return {"subject": subject}, "Registered."


@command("people correct")
def correct(
    memory: "Memory",
    subject: Subject,
    wrong: Annotated[str, argument("The name or identifier, as it is registered.", "WRONG")],
    right: Annotated[str | None, argument("What takes its place. Leave it out to remove.", "[RIGHT]")] = None,
) -> Output:
    """Replace or remove one of a person's names or identifiers."""
    memory.people.correct(subject, wrong, right)
    person = memory.people.get(subject)
    return person, _person_text(person)


@command("people show")
def show(memory: "Memory", subject: Subject) -> Output:
    """Show the person behind a subject."""
    person = memory.people.get(subject)
    return person, _person_text(person)


@command("people find")
def find(
    memory: "Memory",
    text: Annotated[str, argument("A name, an identifier or a subject, as it was written to you.")],
    limit: Annotated[int, option("The most people to show.")] = 20,
) -> Output:
    """List the people whom a name or an identifier may mean, closest first."""
    found = memory.people.find(text, limit=limit)
    lines = list(map(_match_text, found))
    if len(found) == limit:
        lines.append("There may be more. Raise --limit, or give more of the name.")
    return found, "\n".join(lines) or "No one is known by this."


@command("people alike")
def alike(memory: "Memory", subject: Subject) -> Output:
    """List those who are not linked to the person, but have one of their identifiers or names."""
    found = memory.people.alike(subject)
    return found, "\n".join(map(_match_text, found)) or "No one else is called as they are."


@command("people link")
def link(
    memory: "Memory", subject: Subject, other: Annotated[str, argument("Another of their subjects.", "OTHER")]
) -> Output:
    """Say that two subjects are one person, whom requests, holds and erasures then reach under both."""
    memory.people.link(subject, other)
    person = memory.people.get(subject)
    return person, _person_text(person)


@command("people unlink")
def unlink(
    memory: "Memory",
    shared: Shared,
    subject: Subject,
    other: Annotated[str | None, argument("The other end of the link.", "[OTHER]")] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    expect: Expect = None,
) -> Output | None:
    """Undo a link or, without OTHER, part the subject from all the rest."""
    if dry_run or not (yes or expect):
        preview = memory.people.unlink(subject, other, dry_run=True)
        if dry_run:
            show_preview(shared, preview, preview, "Nothing was unlinked.")
            return None
        expect = agreed(shared, preview, preview, "A hold or a restriction ends with this link.", "Unlink?")
    effect = memory.people.unlink(subject, other, expect=expect or None)
    return {"subject": subject, "other": other, "effect": effect}, "\n".join(
        ["Unlinked.", *effect_lines(effect)]
    )
