"""What falls due, the review before its destruction, and the events that schedules count from."""

from attestmem.audit.spreadsheet import csv_text
from attestmem.audit.wording import counted
from attestmem.console.officer import finder
from attestmem.console.web.context import PAGE_SIZE, Context, Done, Download, View, fingerprint
from attestmem.console.web.sections import Section
from attestmem.ledger.errors import InvalidInput, ServiceUnavailable
from attestmem.records.pages import Page
from attestmem.retention.expiry.review import Due

section = Section("Disposal", "/disposal", ("privacy_officer",))


def _due(context: Context, subject: str | None) -> Page[Due]:
    return context.memory.retention.due_page(context.view.get("until"), subject=subject, **context.paging)


@section.page()
def listing(context: Context) -> View:
    finding = finder.whom(context)
    page = context.attempt(lambda: _due(context, finding.subject))
    awaiting = context.memory.retention.awaiting_page(cursor=context.view.get("awaiting"), limit=PAGE_SIZE)
    return View(
        "officer/retention/disposal",
        page=page,
        finding=finding,
        awaiting=awaiting,
        seen=fingerprint(page and page.items),
    )


@section.page("/table", ("POST",))
def table(context: Context) -> Download:
    due = context.memory.retention.due(context.view.get("until"), subject=finder.whom(context).subject)
    text = "".join(csv_text(Due.model_fields, (dict(each).values() for each in due)))
    return Download("disposal-list.csv", "text/csv", text.encode())


@section.action("/approve", "Approving the destruction")
def approve(context: Context) -> Done:
    if not (records := context.form.getlist("records")):
        raise InvalidInput("tick the records whose destruction you approve")
    context.require_seen(fingerprint(_due(context, finder.whom(context).subject).items))
    count = context.memory.retention.approve(records, until=context.view.get("until"))
    return Done(f"Approved: {counted(count, 'record')}. The first sweep after their day destroys them.")


@section.page("/sweep")
def sweeping(context: Context) -> View:
    sweep = context.memory.retention.sweep(dry_run=True)
    return View("officer/retention/sweep", sweep=sweep)


@section.action("/sweep", "Destroying what is due")
def sweep(context: Context) -> Done:
    if (swept := context.memory.retention.sweep(expect=context.confirmed())).outcome == "busy":
        raise ServiceUnavailable("another sweep is running. Look again once it has finished")
    to = context.link(f"/erasures/{swept.certificate}" if swept.certificate else "/disposal")
    return Done(f"The sweep destroyed {counted(swept.records, 'record')}.", to)


@section.page("/mark")
def marking(context: Context) -> View:
    subject = context.chosen("subject")
    return View(
        "officer/retention/mark",
        subject=subject,
        event=context.chosen("event"),
        names=finder.names_of(context, [subject]),
    )


@section.action("/mark", "Marking the event")
def mark(context: Context) -> Done:
    subject, event = context.chosen("subject"), context.chosen("event")
    context.require_seen(event)
    done = context.memory.retention.mark(subject, event, on=context.required("day"))
    due = done.effect.awaiting_review
    at_once = [f"It makes {counted(len(due), 'record')} due at once, for your approval. Check the day."]
    warning = " ".join([*done.warnings, *(at_once if due else ())])
    return finder.warned(
        "The event is marked.", context.link("/people/person", subject=subject), warning, done.near_matches
    )
