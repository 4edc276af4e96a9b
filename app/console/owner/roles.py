"""Who has which role."""

from typing import get_args

from attestmem.console.web.context import Context, Done, View
from attestmem.console.web.sections import Section
from attestmem.ledger.events.access import Role

section = Section("Roles", "/roles", ("owner",))


@section.page()
def listing(context: Context) -> View:
    wanted = context.view.get("principal", "").casefold()
    held = sorted(context.memory.roles().items())
    rows = [
        (principal, role) for principal, roles in held if wanted in principal.casefold() for role in roles
    ]
    return View("owner/roles", page=context.paged(rows), roles=get_args(Role))


@section.action("/assign", "Assigning the role")
def assign(context: Context) -> Done:
    context.memory.assign_role(context.required("principal"), context.required("role"))
    return Done("The role is assigned.")


@section.action("/remove", "Removing the role")
def remove(context: Context) -> Done:
    context.memory.remove_role(context.form.get("principal", ""), context.required("role"))
    return Done("The role is removed.")
