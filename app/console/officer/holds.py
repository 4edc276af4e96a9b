"""Legal holds."""

from typing import get_args

from attestmem.audit.wording import counted
from attestmem.console.officer import finder
from attestmem.console.web.context import Context, Done, View
from attestmem.console.web.sections import Section
from attestmem.ledger.events.erasure import HoldGround

section = Section("Holds", "/holds", ("privacy_officer",))


@section.page()
def listing(context: Context) -> View:
    finding = finder.whom(context)
    # The holds that keep a request's records may be on other people, so its pages name them by id.
    if only := context.view.get("only"):
        page = context.paged([each for each in context.memory.retention.holds() if each.id in only])
    else:
        page = context.memory.retention.holds_page(subject=finding.subject, **context.paging)
    names = finder.names_of(context, (each.subject for each in page.items))
    return View("officer/retention/holds", page=page, finding=finding, names=names)


@section.page("/new")
def placing(context: Context) -> View:
    person = finder.person_of(context, context.view.get("subject"))
    return View(
        "officer/retention/new_hold",
        person=person,
        matches=finder.matches_of(context),
        grounds=get_args(HoldGround),
    )


@section.action("/new", "Placing the hold")
def place(context: Context) -> Done:
    hold = context.memory.retention.hold(
        subject=context.chosen("subject"),
        reason=context.required("reason"),
        ground=context.required("ground"),
        scope=context.typed("scope"),
        records=context.lines("records") or None,
        review_on=context.typed("review_on"),
    )
    late = f" It comes too late for {hold.too_late_for:,}, whose erasure is under way." * bool(
        hold.too_late_for
    )
    kept = f"The hold is placed. It keeps {counted(hold.records, 'record')}.{late}"
    return finder.warned(kept, context.link("/holds", subject=hold.subject), hold.warning, hold.near_matches)


@section.page("/{id}/release")
def releasing(context: Context) -> View | Done:
    if (hold := context.memory.retention.release(context.id, dry_run=True)).released_at:
        return Done("This hold has been released.", context.link("/holds"))
    return View(
        "officer/retention/release",
        hold=hold,
        names=finder.names_of(context, [hold.subject]),
    )


@section.action("/{id}/release", "Releasing the hold")
def release(context: Context) -> Done:
    context.memory.retention.release(context.id, expect=context.confirmed())
    return Done("The hold is released.", context.link("/holds"))
