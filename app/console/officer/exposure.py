"""What a token or a principal read and wrote, and the quarantine of what it wrote."""

from typing import Any

from attestmem.audit.trail.exposure import Exposure
from attestmem.console.web.sections import Section
from attestmem.console.web.visit import PAGE_SIZE, Done, Download, View, Visit

section = Section("Exposure", "/exposure", ("privacy_officer",))


def _exposure(visit: Visit) -> Exposure:
    terms = {name: visit.view.get(name) for name in ("token", "principal", "since", "until")}
    return visit.memory.audit.exposure(**terms)


@section.page()
def exposure(visit: Visit) -> View:
    memory, view = visit.memory, visit.view
    found = visit.attempt(lambda: _exposure(visit)) if view.keys() - {"tokens", "held"} else None
    return View(
        "officer/exposure",
        found=found,
        people=found and visit.paged(found.people),
        tokens=None if found else memory.tokens.list_page(cursor=view.get("tokens"), limit=PAGE_SIZE),
        held=memory.quarantined_page(cursor=view.get("held"), limit=PAGE_SIZE),
    )


@section.page("/people", ("POST",))
def people_table(visit: Visit) -> Download:
    return Download("exposure-people.csv", "text/csv", _exposure(visit).people_csv().encode())


@section.page("/written", ("POST",))
def written_table(visit: Visit) -> Download:
    return Download("exposure-written.csv", "text/csv", _exposure(visit).written_csv().encode())


@section.action("/quarantine", "Placing in quarantine")
def quarantine(visit: Visit) -> Done:
    count = visit.memory.quarantine(_exposure(visit).written, visit.required("reason"))
    return Done(f"Versions placed in quarantine: {count:,}.")


@section.action("/unquarantine", "Lifting the quarantine")
def unquarantine(visit: Visit) -> Done:
    version: Any = {"id": visit.typed("record"), "version": visit.number("version")}
    visit.memory.unquarantine([version])
    return Done("The version can be read again.")
