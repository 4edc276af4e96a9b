"""Finding a person, and their page."""

from datetime import timedelta

from attestmem.console.officer import finder
from attestmem.console.web.context import PAGE_SIZE, Context, Done, View
from attestmem.console.web.sections import Section

section = Section("People", "/people", ("privacy_officer",))

_MOST_COMPARED = 5
_A_LIFETIME = timedelta(days=150 * 365)


@section.page()
def search(context: Context) -> View:
    return View("officer/people/search", matches=finder.matches_of(context))


@section.page("/person")
def person(context: Context) -> View:
    memory, subject, view = context.memory, context.chosen("subject"), context.view
    found = memory.people.get(subject)
    retention, horizon = memory.retention, context.standing.now.date() + _A_LIFETIME
    days = view.get("days", "30")
    since = context.standing.now - timedelta(days=int(days)) if days in ("30", "365") else None
    return View(
        "officer/people/person",
        person=found,
        requests=memory.privacy.requests(subject=subject, closed=True),
        grants=memory.grants_page(subject=subject, cursor=view.get("grants"), limit=PAGE_SIZE),
        reads=memory.privacy.disclosures_page(
            subject, since=since, cursor=view.get("reads"), limit=PAGE_SIZE
        ),
        holds=retention.holds_page(subject=subject, cursor=view.get("holds"), limit=PAGE_SIZE),
        due=retention.due_page(horizon, subject=subject, cursor=view.get("due"), limit=PAGE_SIZE),
        marks=retention.marks(subject),
    )


@section.page("/links")
def links(context: Context) -> View:
    """Without a search it proposes whoever shares a name or an identifier with the person."""
    people = context.memory.people
    found = people.get(context.chosen("subject"))
    known_as = (*found.identifiers[:_MOST_COMPARED], *found.names[:_MOST_COMPARED])
    if "who" in context.view:
        matches = finder.matches_of(context)
    else:
        matches = [each for text in known_as for each in people.find(text) if each.why != "part_of_name"]
    others: dict[str, object] = {}
    for each in matches:
        if each.subject not in found.subjects:
            others.setdefault(each.subject, each)
    return View("officer/people/links", person=found, matches=list(others.values()))


@section.action("/link", "Linking the subjects")
def link(context: Context) -> Done:
    context.memory.people.link(context.chosen("subject"), context.form.get("other", ""))
    return Done("They are linked. Requests, holds and erasures now reach both.")


@section.page("/unlink")
def unlinking(context: Context) -> View:
    person = context.memory.people.get(context.chosen("subject"))
    effect = context.memory.people.unlink(other := context.chosen("other"), dry_run=True)
    return View("officer/people/unlinking", person=person, other=other, effect=effect)


@section.action("/unlink", "Parting the subjects")
def unlink(context: Context) -> Done:
    context.memory.people.unlink(context.chosen("other"), expect=context.confirmed())
    back = context.link(
        "/people/links", subject=context.chosen("subject"), request=context.view.get("request")
    )
    return Done("The subject now stands for a person of its own.", back)


@section.action("/register", "Registering")
def register(context: Context) -> Done:
    names, identifiers = context.lines("names"), context.lines("identifiers")
    context.memory.people.register(context.chosen("subject"), names=names, identifiers=identifiers)
    return Done("The register is brought up to date.")
