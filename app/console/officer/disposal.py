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


def _ticks(context: Context) -> dict[str, list[str]]:
    """The records that were ticked before a page was turned, each with those shown to go with it."""
    return context.remembered("ticks") or {}


def _with_this_page(context: Context, page: Page[Due]) -> dict[str, list[str]]:
    shown = {each.record for each in page.items}
    return {id: derived for id, derived in _ticks(context).items() if id not in shown} | {
        id: [each.record for each in page.items if each.rule == f"derives from {id}"]
        for id in context.form.getlist("records")
    }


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
        ticked=_ticks(context),
    )


@section.page("/table", ("POST",))
def table(context: Context) -> Download:
    if (finding := finder.whom(context)).undecided:
        raise InvalidInput("the search fits no single person. Pick one, or clear it")
    due = context.memory.retention.due(context.view.get("until"), subject=finding.subject)
    text = "".join(csv_text(Due.model_fields, (dict(each).values() for each in due)))
    return Download("disposal-list.csv", "text/csv", text.encode())


@section.action("/approve", "Approving the destruction")
def approve(context: Context) -> Done:
    page = _due(context, finder.whom(context).subject)
    if not (ticked := _with_this_page(context, page)):
        raise InvalidInput("tick the records whose destruction you approve")
    context.require_seen(fingerprint(page.items))
    records = [*ticked, *(each for derived in ticked.values() for each in derived)]
    count = context.memory.retention.approve(records, until=context.view.get("until"))
    said = f"Approved: {counted(count, 'record')}. The first sweep after their day destroys them."
    return Done(said, context.link("/disposal", **dict(context.view, ticks=None)))


@section.action("/turn", "Turning the page")
def turn(context: Context) -> Done:
    ticks = context.remember(_with_this_page(context, _due(context, finder.whom(context).subject)))
    return Done(
        to=context.link("/disposal", **dict(context.view, ticks=ticks, cursor=context.typed("cursor")))
    )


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
