"""Who has which role."""

from typing import get_args

from attestmem.console.web.sections import Section
from attestmem.console.web.visit import Done, View, Visit
from attestmem.ledger.events.access import Role

section = Section("Roles", "/roles", ("owner",))


@section.page()
def listing(visit: Visit) -> View:
    wanted = visit.view.get("principal", "").casefold()
    held = sorted(visit.memory.roles().items())
    rows = [
        (principal, role) for principal, roles in held if wanted in principal.casefold() for role in roles
    ]
    return View("owner/roles", page=visit.paged(rows), roles=get_args(Role))


@section.action("/assign", "Assigning the role")
def assign(visit: Visit) -> Done:
    visit.memory.assign_role(visit.required("principal"), visit.required("role"))
    return Done("The role is assigned.")


@section.action("/remove", "Removing the role")
def remove(visit: Visit) -> Done:
    visit.memory.remove_role(visit.form.get("principal", ""), visit.required("role"))
    return Done("The role is removed.")
