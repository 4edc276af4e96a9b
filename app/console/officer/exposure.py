"""What a token or a principal read and wrote, and the quarantine of what it wrote."""

from typing import Any

from attestmem.audit.trail.exposure import Exposure
from attestmem.console.web.context import PAGE_SIZE, Context, Done, Download, View
from attestmem.console.web.sections import Section

section = Section("Exposure", "/exposure", ("privacy_officer",))


def _exposure(context: Context) -> Exposure:
    terms = {name: context.view.get(name) for name in ("token", "principal", "since", "until")}
    return context.memory.audit.exposure(**terms)


@section.page()
def exposure(context: Context) -> View:
    memory, view = context.memory, context.view
    found = context.attempt(lambda: _exposure(context)) if view.keys() - {"tokens", "held"} else None
    return View(
        "officer/exposure",
        found=found,
        change=found and found.written and memory.preview_quarantine(found.written),
        people=found and context.paged(found.people),
        tokens=None
        if found
        else memory.tokens.list_page(ended=True, cursor=view.get("tokens"), limit=PAGE_SIZE),
        held=memory.quarantined_page(cursor=view.get("held"), limit=PAGE_SIZE),
    )


@section.page("/people", ("POST",))
def people_table(context: Context) -> Download:
    return Download("exposure-people.csv", "text/csv", _exposure(context).people_csv().encode())


@section.page("/written", ("POST",))
def written_table(context: Context) -> Download:
    return Download("exposure-written.csv", "text/csv", _exposure(context).written_csv().encode())


@section.action("/quarantine", "Placing in quarantine")
def quarantine(context: Context) -> Done:
    written, seen = _exposure(context).written, context.typed("seen") or "none"
    count = context.memory.quarantine(written, context.required("reason"), expect=seen)
    return Done(f"Versions placed in quarantine: {count:,}.")


@section.action("/unquarantine", "Lifting the quarantine")
def unquarantine(context: Context) -> Done:
    version: Any = {"id": context.typed("record"), "version": context.number("version")}
    context.memory.unquarantine([version])
    return Done("The version can be read again.")
