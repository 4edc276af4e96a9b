"""Who may read or write what. An officer sees the grants, and an owner changes them."""

from typing import Any

from attestmem.audit.wording import counted
from attestmem.console.officer import finder
from attestmem.console.web.context import Context, Done, View
from attestmem.console.web.sections import Section
from attestmem.ledger.errors import InvalidInput
from attestmem.records.grants import ALL, overlapping

section = Section("Grants", "/grants", ("privacy_officer",))


@section.page()
def listing(context: Context) -> View:
    finding, principal = finder.whom(context), context.view.get("principal")
    page = context.attempt(
        lambda: context.memory.grants_page(principal, subject=finding.subject, **context.paging)
    )
    return View("officer/grants", page=page, finding=finding)


@section.action("/new", "Granting access")
def grant(context: Context) -> Done:
    subject = context.typed("subject")
    # A blank field must not open everyone's records.
    if (subject is None) == (context.typed("everyone") is None):
        raise InvalidInput("give a subject, or tick that the grant is on all subjects, but not both")
    actions: Any = tuple(context.required("actions").split())
    given = context.memory.grant(
        principal := context.required("principal"),
        subject=subject or ALL,
        scope=context.typed("scope") or ALL,
        actions=actions,
        expires_at=context.typed("expires_at"),
        purpose=context.typed("purpose"),
    )
    said = "The grant is logged." if given.warning else "The grant is in force."
    return finder.warned(said, context.link("/grants", principal=principal), given.warning)


@section.page("/{id}/revoke")
def revoking(context: Context) -> View | Done:
    theirs = context.memory.grants(context.chosen("principal"))
    for each in theirs:
        if each.id == context.id:
            return View("officer/revocation", grant=each, others=overlapping(each, theirs))
    return Done("This grant is no longer in force.", context.link("/grants"))


@section.action("/{id}/revoke", "Revoking the grant")
def revoke(context: Context) -> Done:
    context.require_seen(context.id)
    theirs = context.memory.grants(principal := context.chosen("principal"))
    context.memory.revoke(context.id)
    others = sum(len(overlapping(each, theirs)) for each in theirs if each.id == context.id)
    still = f"The principal keeps access through {counted(others, 'other grant')}." if others else None
    return finder.warned(
        "The grant is revoked.", context.link("/grants", principal=others and principal), still
    )
