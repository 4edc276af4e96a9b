"""A recall as some principal, beside what the trail says of it."""

from attestmem.console.web.context import Context, View
from attestmem.console.web.sections import Section
from attestmem.ledger.errors import Denied, InvalidInput
from attestmem.ledger.events.log import OWNER

section = Section("Try a recall", "/trial", ("owner",))

_PURPOSE = "A trial in the console"


@section.page("", ("GET", "POST"))
def trial(context: Context) -> View:
    if not context.form:
        return View("owner/trial", result=None)
    caller, me = context.memory, context.standing.principal
    if (principal := context.typed("principal")) not in (None, me):
        try:
            caller = caller.acting_as(principal, user=me)
        except Denied:
            raise InvalidInput(
                "the role of owner is not enough to ask as someone else. Sign in with a token of the "
                f'principal "{OWNER}", or leave the principal blank'
            ) from None
    result = caller.acting_for(purpose=_PURPOSE).recall(
        context.required("question"), subject=context.typed("subject")
    )
    entry = context.attempt(lambda: context.memory.audit.recall(result.receipt))
    return View("owner/trial", result=result, entry=entry)
