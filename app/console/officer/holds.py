"""Legal holds."""

from typing import get_args

from attestmem.audit.wording import counted
from attestmem.console.officer import finder
from attestmem.console.web.sections import Section
from attestmem.console.web.visit import Done, View, Visit, fingerprint
from attestmem.ledger.events.erasure import HoldGround
from attestmem.retention.holds import Hold

section = Section("Holds", "/holds", ("privacy_officer",))


@section.page()
def listing(visit: Visit) -> View:
    finding = finder.whom(visit)
    page = visit.memory.retention.holds_page(subject=finding.subject, **visit.paging)
    names = finder.names_of(visit, (each.subject for each in page.items))
    return View("officer/retention/holds", page=page, finding=finding, names=names)


@section.page("/new")
def placing(visit: Visit) -> View:
    person = finder.person_of(visit, visit.view.get("subject"))
    return View(
        "officer/retention/new_hold",
        person=person,
        matches=finder.matches_of(visit),
        grounds=get_args(HoldGround),
    )


@section.action("/new", "Placing the hold")
def place(visit: Visit) -> Done:
    hold = visit.memory.retention.hold(
        subject=visit.chosen("subject"),
        reason=visit.required("reason"),
        ground=visit.required("ground"),
        scope=visit.typed("scope"),
        records=visit.lines("records") or None,
        review_on=visit.typed("review_on"),
    )
    late = f" It comes too late for {hold.too_late_for:,}, whose erasure is under way." * bool(
        hold.too_late_for
    )
    kept = f"The hold is placed. It keeps {counted(hold.records, 'record')}.{late}"
    return Done(kept, visit.link("/holds", subject=hold.subject))


def _seen(hold: Hold) -> str:
    return fingerprint(hold.id, hold.erases, hold.expires)


@section.page("/{id}/release")
def releasing(visit: Visit) -> View:
    hold = visit.memory.retention.release(visit.id, dry_run=True)
    return View(
        "officer/retention/release", hold=hold, names=finder.names_of(visit, [hold.subject]), seen=_seen(hold)
    )


@section.action("/{id}/release", "Releasing the hold")
def release(visit: Visit) -> Done:
    retention = visit.memory.retention
    visit.require_seen(_seen(retention.release(visit.id, dry_run=True)))
    retention.release(visit.id)
    return Done("The hold is released.", visit.link("/holds"))
