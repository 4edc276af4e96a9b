"""A recall as some principal, beside what the trail says of it."""

from attestmem.console.web.sections import Section
from attestmem.console.web.visit import View, Visit
from attestmem.ledger.errors import Denied, InvalidInput
from attestmem.ledger.events.log import OWNER

section = Section("Try a recall", "/trial", ("owner",))

_PURPOSE = "A trial in the console"


@section.page("", ("GET", "POST"))
def trial(visit: Visit) -> View:
    if not visit.form:
        return View("owner/trial", result=None)
    caller, me = visit.memory, visit.standing.principal
    if (principal := visit.typed("principal")) not in (None, me):
        try:
            caller = caller.acting_as(principal, user=me)
        except Denied:
            raise InvalidInput(
                "the role of owner is not enough to ask as someone else. Sign in with a token of the "
                f'principal "{OWNER}", or leave the principal blank'
            ) from None
    result = caller.acting_for(purpose=_PURPOSE).recall(
        visit.required("question"), subject=visit.typed("subject")
    )
    entry = visit.attempt(lambda: visit.memory.audit.recall(result.receipt))
    return View("owner/trial", result=result, entry=entry)
