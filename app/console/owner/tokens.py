"""The service's tokens."""

from attestmem.console.web.sections import Section
from attestmem.console.web.visit import Done, View, Visit

section = Section("Tokens", "/tokens", ("owner",))


@section.page()
def listing(visit: Visit) -> View:
    principal = visit.view.get("principal")
    return View(
        "owner/tokens", page=visit.attempt(lambda: visit.memory.tokens.list_page(principal, **visit.paging))
    )


@section.action("/new", "Creating the token")
def create(visit: Visit) -> Done:
    terms = {"days": visit.number("days"), "label": visit.typed("label")}
    issued = visit.memory.tokens.create(visit.required("principal"), **terms)
    to = visit.link("/tokens", principal=issued.principal)
    return Done(
        "Copy the token now. The store keeps only its hash, so it is shown this once.", to, issued.token
    )


@section.page("/{id}/revoke")
def revoking(visit: Visit) -> View:
    return View("owner/revocation", token=visit.chosen("token"))


@section.action("/{id}/revoke", "Revoking the token")
def revoke(visit: Visit) -> Done:
    visit.require_seen(visit.id)
    visit.memory.tokens.revoke(visit.id)
    return Done("The token is revoked, and its sessions have ended.", visit.link("/tokens"))
