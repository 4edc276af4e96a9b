"""The service's tokens."""

from attestmem.console.web.context import Context, Done, View
from attestmem.console.web.sections import Section

section = Section("Tokens", "/tokens", ("owner",))


@section.page()
def listing(context: Context) -> View:
    principal = context.view.get("principal")
    return View(
        "owner/tokens",
        page=context.attempt(lambda: context.memory.tokens.list_page(principal, **context.paging)),
    )


@section.action("/new", "Creating the token")
def create(context: Context) -> Done:
    terms = {"days": context.number("days"), "label": context.typed("label")}
    issued = context.memory.tokens.create(context.required("principal"), **terms)
    to = context.link("/tokens", principal=issued.principal)
    return Done(
        "Copy the token now. The store keeps only its hash, so it is shown this once.", to, issued.token
    )


@section.page("/{id}/revoke")
def revoking(context: Context) -> View | Done:
    for each in context.memory.tokens.list(context.chosen("principal")):
        if each.id == context.id:
            return View("owner/revocation", token=each)
    return Done("This token is no longer in force.", context.link("/tokens"))


@section.action("/{id}/revoke", "Revoking the token")
def revoke(context: Context) -> Done:
    context.require_seen(context.id)
    context.memory.tokens.revoke(context.id)
    return Done("The token is revoked, and its sessions have ended.", context.link("/tokens"))
