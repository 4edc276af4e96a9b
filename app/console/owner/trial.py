"""A recall as some principal, beside what the trail says of it."""

from contextlib import suppress
from typing import Any

from attestmem.api.operation import OWNERS, Group, Operation
from attestmem.console.web.context import Context, Done, View
from attestmem.console.web.sections import Section
from attestmem.ledger.errors import Denied, InvalidInput, NotFound
from attestmem.ledger.events.log import OWNER
from attestmem.ledger.events.trials import RecallTried
from attestmem.records.receipts import by_receipt

section = Section("Try a recall", "/trial", ("owner",))

_PURPOSE = "A trial in the console"


def _mark(self: Group, receipt: str) -> None:
    with self._store.writing() as writing:
        if row := by_receipt(writing, receipt):
            writing.append(RecallTried(read=row.position, by=self._by(writing)))


# It is on no interface, or an agent's own recalls could be taken out of its figures.
_MARK = Operation("console.trial", _mark, OWNERS, local=True)


def _now_shown(context: Context, kept: dict[str, Any]) -> dict[str, Any]:
    """The session keeps no record's text, so that a page which is opened again shows none that was erased."""
    with suppress(NotFound):
        if (record := context.memory.get(kept["id"])).version == kept["version"]:
            return kept | {"record": record}
    return kept | {"record": None}


@section.page()
def trial(context: Context) -> View:
    if (tried := context.remembered("tried")) is None:
        return View("owner/trial", result=None, asked={})
    return View(
        "owner/trial",
        **tried | {"evidence": [_now_shown(context, each) for each in tried["evidence"]]},
        entry=context.attempt(lambda: context.memory.audit.recall(tried["result"]["receipt"])),
    )


@section.action("/recall", "Recalling")
def recall(context: Context) -> Done:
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
    _MARK.run(context.memory, _MARK.check((result.receipt,), {}))
    shown = result.model_dump(include={"receipt", "outcome", "confidence", "cause", "next_step", "options"})
    given = [*getattr(result, "evidence", ()), *getattr(result, "sides", ())]
    given += [result.last_known] if result.outcome == "stale" else []
    evidence = [
        each.model_dump(include={"span", "answerability", "trust"})
        | each.record.model_dump(include={"id", "version"})
        for each in given
    ]
    asked = {name: context.typed(name) or "" for name in ("question", "principal", "subject")}
    tried = context.remember({"asked": asked, "result": shown, "evidence": evidence})
    return Done(to=context.link("/trial", tried=tried))
