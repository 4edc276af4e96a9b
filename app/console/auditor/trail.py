"""The audit trail, and what was decided in one read."""

from contextlib import suppress
from itertools import islice
from typing import Any, get_args

from attestmem.audit.wording import CAUSES
from attestmem.console.web.context import Context, Done, View
from attestmem.console.web.sections import Section
from attestmem.ledger.errors import NotFound
from attestmem.ledger.events.reads import ReadKind

section = Section("Trail", "/trail", ("auditor", "privacy_officer"))

_FILTERS = ("principal", "operation", "since", "until", "reference", "handle")


@section.page()
def trail(context: Context) -> View:
    terms: dict[str, Any] = {name: context.view.get(name) for name in _FILTERS}
    ending = context.view.get("ending")
    if ending == "emergency":
        terms["emergency"] = True
    else:
        terms["cause" if ending in CAUSES else "outcome"] = ending
    page = context.attempt(
        lambda: context.memory.audit.reads_page(**terms, **context.paging, newest_first=True)
    )
    return View("auditor/trail", page=page, operations=get_args(ReadKind))


@section.action("/open", "Looking for the read")
def find(context: Context) -> Done:
    audit, wanted = context.memory.audit, context.required("receipt_or_reference")
    with suppress(NotFound):
        return Done(to=context.link(f"/trail/{audit.recall(wanted).receipt}"))
    found = list(islice(audit.reads(reference=wanted, newest_first=True, limit=2), 2))
    if not found:
        raise NotFound("no read has this receipt or reference. Check its spelling; it may also have expired")
    only = len(found) == 1
    return Done(
        to=context.link(f"/trail/{found[0].receipt}") if only else context.link("/trail", reference=wanted)
    )


@section.action("/answer", "Looking for the check")
def find_check(context: Context) -> Done:
    for check in context.memory.audit.reads(answer=context.required("answer"), newest_first=True):
        return Done(to=context.link(f"/trail/{check.receipt}"))
    raise NotFound(
        "no check has this very text. The agent may have changed the answer afterwards, or never had it "
        "checked. The check may also have expired, or concern someone who was erased"
    )


@section.page("/{id}")
def receipt(context: Context) -> View:
    told = context.memory.audit.explain(context.id)
    return View("auditor/receipt", entry=told.entry, text=told.text)
