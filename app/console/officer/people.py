"""Finding a person, and their page."""

from datetime import timedelta

from attestmem.console.officer import finder
from attestmem.console.web.sections import Section
from attestmem.console.web.visit import PAGE_SIZE, Done, View, Visit

section = Section("People", "/people", ("privacy_officer",))

_MOST_COMPARED = 5
_A_LIFETIME = timedelta(days=150 * 365)


@section.page()
def search(visit: Visit) -> View:
    return View("officer/people/search", matches=finder.matches_of(visit))


@section.page("/person")
def person(visit: Visit) -> View:
    memory, subject, view = visit.memory, visit.chosen("subject"), visit.view
    found = memory.people.get(subject)
    retention, horizon = memory.retention, visit.standing.now.date() + _A_LIFETIME
    days = view.get("days", "30")
    since = visit.standing.now - timedelta(days=int(days)) if days in ("30", "365") else None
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
def links(visit: Visit) -> View:
    """Without a search it proposes whoever shares a name or an identifier with the person."""
    people = visit.memory.people
    found = people.get(visit.chosen("subject"))
    known_as = (*found.identifiers[:_MOST_COMPARED], *found.names[:_MOST_COMPARED])
    if "who" in visit.view:
        matches = finder.matches_of(visit)
    else:
        matches = [each for text in known_as for each in people.find(text) if each.why != "part_of_name"]
    others: dict[str, object] = {}
    for each in matches:
        if each.subject not in found.subjects:
            others.setdefault(each.subject, each)
    return View("officer/people/links", person=found, matches=list(others.values()))


@section.action("/link", "Linking the subjects")
def link(visit: Visit) -> Done:
    visit.memory.people.link(visit.chosen("subject"), visit.form.get("other", ""))
    return Done("They are linked. Requests, holds and erasures now reach both.")


@section.page("/unlink")
def unlinking(visit: Visit) -> View:
    person = visit.memory.people.get(visit.chosen("subject"))
    return View("officer/people/unlinking", person=person, other=visit.chosen("other"))


@section.action("/unlink", "Parting the subjects")
def unlink(visit: Visit) -> Done:
    visit.require_seen(other := visit.chosen("other"))
    visit.memory.people.unlink(other)
    back = visit.link("/people/links", subject=visit.chosen("subject"), request=visit.view.get("request"))
    return Done("The subject now stands for a person of its own.", back)


@section.action("/register", "Registering")
def register(visit: Visit) -> Done:
    names, identifiers = visit.lines("names"), visit.lines("identifiers")
    visit.memory.people.register(visit.chosen("subject"), names=names, identifiers=identifiers)
    return Done("The register is brought up to date.")
