"""Who may read or write what. An officer sees the grants, and an owner changes them."""

from typing import Any

from attestmem.console.officer import finder
from attestmem.console.web.sections import Section
from attestmem.console.web.visit import Done, View, Visit
from attestmem.ledger.errors import InvalidInput
from attestmem.records.grants import ALL

section = Section("Grants", "/grants", ("privacy_officer",))


@section.page()
def listing(visit: Visit) -> View:
    finding, principal = finder.whom(visit), visit.view.get("principal")
    page = visit.attempt(lambda: visit.memory.grants_page(principal, subject=finding.subject, **visit.paging))
    return View("officer/grants", page=page, finding=finding)


@section.action("/new", "Granting access")
def grant(visit: Visit) -> Done:
    subject = visit.typed("subject")
    # A blank field must not open everyone's records.
    if (subject is None) == (visit.typed("everyone") is None):
        raise InvalidInput("give a subject, or tick that the grant is on all subjects, but not both")
    actions: Any = tuple(visit.required("actions").split())
    visit.memory.grant(
        principal := visit.required("principal"),
        subject=subject or ALL,
        scope=visit.typed("scope") or ALL,
        actions=actions,
        expires_at=visit.typed("expires_at"),
        purpose=visit.typed("purpose"),
    )
    return Done("The grant is in force.", visit.link("/grants", principal=principal))


@section.page("/{id}/revoke")
def revoking(visit: Visit) -> View:
    return View("officer/revocation", grant=visit.chosen("grant"))


@section.action("/{id}/revoke", "Revoking the grant")
def revoke(visit: Visit) -> Done:
    visit.require_seen(visit.id)
    visit.memory.revoke(visit.id)
    return Done("The grant is revoked.", visit.link("/grants"))
