"""What falls due, the review before its destruction, and the events that schedules count from."""

from attestmem.audit.spreadsheet import csv_text
from attestmem.audit.wording import counted
from attestmem.console.officer import finder
from attestmem.console.web.sections import Section
from attestmem.console.web.visit import PAGE_SIZE, Done, Download, View, Visit, fingerprint
from attestmem.ledger.errors import InvalidInput, ServiceUnavailable
from attestmem.records.pages import Page
from attestmem.retention.expiry.review import Due
from attestmem.retention.sweep import Sweep

section = Section("Disposal", "/disposal", ("privacy_officer",))


def _due(visit: Visit, subject: str | None) -> Page[Due]:
    return visit.memory.retention.due_page(visit.view.get("until"), subject=subject, **visit.paging)


@section.page()
def listing(visit: Visit) -> View:
    finding = finder.whom(visit)
    page = visit.attempt(lambda: _due(visit, finding.subject))
    awaiting = visit.memory.retention.awaiting_page(cursor=visit.view.get("awaiting"), limit=PAGE_SIZE)
    return View(
        "officer/retention/disposal",
        page=page,
        finding=finding,
        awaiting=awaiting,
        seen=fingerprint(page and page.items),
    )


@section.page("/table", ("POST",))
def table(visit: Visit) -> Download:
    due = visit.memory.retention.due(visit.view.get("until"), subject=finder.whom(visit).subject)
    text = "".join(csv_text(Due.model_fields, (dict(each).values() for each in due)))
    return Download("disposal-list.csv", "text/csv", text.encode())


@section.action("/approve", "Approving the destruction")
def approve(visit: Visit) -> Done:
    if not (records := visit.form.getlist("records")):
        raise InvalidInput("tick the records whose destruction you approve")
    visit.require_seen(fingerprint(_due(visit, finder.whom(visit).subject).items))
    count = visit.memory.retention.approve(records, until=visit.view.get("until"))
    return Done(f"Approved: {counted(count, 'record')}. The first sweep after their day destroys them.")


def _seen(sweep: Sweep) -> str:
    return fingerprint(sweep.policy, sweep.records)


@section.page("/sweep")
def sweeping(visit: Visit) -> View:
    sweep = visit.memory.retention.sweep(dry_run=True)
    return View("officer/retention/sweep", sweep=sweep, seen=_seen(sweep))


@section.action("/sweep", "Destroying what is due")
def sweep(visit: Visit) -> Done:
    retention = visit.memory.retention
    visit.require_seen(_seen(retention.sweep(dry_run=True)))
    if (swept := retention.sweep()).outcome == "busy":
        raise ServiceUnavailable("another sweep is running. Look again once it has finished")
    to = visit.link(f"/erasures/{swept.certificate}" if swept.certificate else "/disposal")
    return Done(f"The sweep destroyed {counted(swept.records, 'record')}.", to)


@section.page("/mark")
def marking(visit: Visit) -> View:
    subject = visit.chosen("subject")
    return View(
        "officer/retention/mark",
        subject=subject,
        event=visit.chosen("event"),
        names=finder.names_of(visit, [subject]),
    )


@section.action("/mark", "Marking the event")
def mark(visit: Visit) -> Done:
    subject, event = visit.chosen("subject"), visit.chosen("event")
    visit.require_seen(event)
    visit.memory.retention.mark(subject, event, on=visit.required("day"))
    return Done("The event is marked.", visit.link("/people/person", subject=subject))
