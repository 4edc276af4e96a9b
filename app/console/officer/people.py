"""Finding a person, and their page."""

from datetime import timedelta
from functools import partial
from typing import Any

from attestmem.audit.spreadsheet import csv_text
from attestmem.console.officer import finder
from attestmem.console.web.context import PAGE_SIZE, Context, Done, Download, View
from attestmem.console.web.sections import Section
from attestmem.privacy.disclosures import as_rows

section = Section("People", "/people", ("privacy_officer",))

_A_LIFETIME = timedelta(days=150 * 365)


@section.page()
def search(context: Context) -> View:
    return View("officer/people/search", matches=finder.matches_of(context))


def _period(context: Context) -> dict[str, Any]:
    return {name: context.view.get(name) for name in ("since", "until")}


@section.page("/person")
def person(context: Context) -> View:
    memory, subject, view = context.memory, context.chosen("subject"), context.view
    found = memory.people.get(subject)
    retention, horizon = memory.retention, context.standing.now.date() + _A_LIFETIME
    reads = partial(memory.privacy.disclosures_page, subject, cursor=view.get("reads"), limit=PAGE_SIZE)
    return View(
        "officer/people/person",
        person=found,
        requests=memory.privacy.requests(subject=subject, closed=True),
        readers=memory.privacy.readers(subject),
        reads=context.attempt(lambda: reads(**_period(context))),
        holds=retention.holds_page(subject=subject, cursor=view.get("holds"), limit=PAGE_SIZE),
        due=retention.due_page(horizon, subject=subject, cursor=view.get("due"), limit=PAGE_SIZE),
        marks=retention.marks(subject),
    )


@section.page("/disclosures", ("POST",))
def disclosures(context: Context) -> Download:
    found = context.memory.privacy.disclosures(context.chosen("subject"), **_period(context))
    return Download("disclosures.csv", "text/csv", "".join(csv_text(*as_rows(found))).encode("utf-8-sig"))


@section.page("/links")
def links(context: Context) -> View:
    """Without a search it proposes whoever shares a name or an identifier with the person."""
    people = context.memory.people
    found = people.get(context.chosen("subject"))
    matches = finder.matches_of(context) if "who" in context.view else people.alike(found.subject)
    others = [each for each in matches if each.subject not in found.subjects]
    return View("officer/people/links", person=found, matches=others)


@section.action("/link", "Linking the subjects")
def link(context: Context) -> Done:
    context.memory.people.link(context.chosen("subject"), context.form.get("other", ""))
    return Done("They are linked. Requests, holds and erasures now reach both.")


def _to_links(context: Context) -> str:
    return context.link(
        "/people/links", subject=context.chosen("subject"), request=context.view.get("request")
    )


@section.page("/unlink")
def unlinking(context: Context) -> View | Done:
    person, other = context.memory.people.get(context.chosen("subject")), context.chosen("other")
    if other not in person.subjects:
        return Done("These subjects are not linked.", _to_links(context))
    effect = context.memory.people.unlink(other, dry_run=True)
    return View("officer/people/unlinking", person=person, other=other, effect=effect)


@section.action("/unlink", "Parting the subjects")
def unlink(context: Context) -> Done:
    context.memory.people.unlink(context.chosen("other"), expect=context.confirmed())
    return Done("The subject now stands for a person of its own.", _to_links(context))


@section.action("/register", "Registering")
def register(context: Context) -> Done:
    names, identifiers = context.lines("names"), context.lines("identifiers")
    context.memory.people.register(context.chosen("subject"), names=names, identifiers=identifiers)
    return Done("The register is brought up to date.")


@section.action("/correct", "Correcting the register")
def correct(context: Context) -> Done:
    context.memory.people.correct(
        context.chosen("subject"), context.form.get("wrong", ""), context.typed("right")
    )
    return Done("It is replaced." if context.typed("right") else "It is removed.")
