"""The audit trail, and what was decided in one read."""

from contextlib import suppress
from itertools import islice
from typing import Any, get_args

from attestmem.audit.wording import CAUSES
from attestmem.console.web.sections import Section
from attestmem.console.web.visit import Done, View, Visit
from attestmem.ledger.errors import NotFound
from attestmem.ledger.events.reads import ReadKind

section = Section("Trail", "/trail", ("auditor", "privacy_officer"))

_FILTERS = ("principal", "operation", "since", "until", "reference", "handle")


@section.page()
def trail(visit: Visit) -> View:
    terms: dict[str, Any] = {name: visit.view.get(name) for name in _FILTERS}
    ending = visit.view.get("ending")
    if ending == "emergency":
        terms["emergency"] = True
    else:
        terms["cause" if ending in CAUSES else "outcome"] = ending
    page = visit.attempt(lambda: visit.memory.audit.reads_page(**terms, **visit.paging, newest_first=True))
    return View("auditor/trail", page=page, operations=get_args(ReadKind))


@section.action("/open", "Looking for the read")
def find(visit: Visit) -> Done:
    audit, wanted = visit.memory.audit, visit.required("receipt_or_reference")
    with suppress(NotFound):
        return Done(to=visit.link(f"/trail/{audit.recall(wanted).receipt}"))
    found = list(islice(audit.reads(reference=wanted, newest_first=True, limit=2), 2))
    if not found:
        raise NotFound("no read has this receipt or reference. Check its spelling; it may also have expired")
    only = len(found) == 1
    return Done(
        to=visit.link(f"/trail/{found[0].receipt}") if only else visit.link("/trail", reference=wanted)
    )


@section.page("/{id}")
def receipt(visit: Visit) -> View:
    told = visit.memory.audit.explain(visit.id)
    return View("auditor/receipt", entry=told.entry, text=told.text)
