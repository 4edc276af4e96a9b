"""Recalls and abstentions by cause, over time."""

from collections import Counter
from datetime import timedelta

from attestmem.console.auditor.chart import HEIGHT, WIDTH, chart
from attestmem.console.web.sections import Section
from attestmem.console.web.visit import View, Visit

section = Section("Recalls", "/recalls", ("auditor", "privacy_officer"))

_DAYS = 30


@section.page()
def activity(visit: Visit) -> View:
    if not visit.view:
        visit.view = {"since": str(visit.standing.now.date() - timedelta(days=_DAYS - 1))}
    terms = {name: visit.view.get(name) for name in ("principal", "since", "until")}
    days = visit.attempt(lambda: visit.memory.audit.activity(**terms)) or []
    totals = sum((Counter(each.endings) for each in days), Counter[str]())
    picture = days and chart(days)
    return View(
        "auditor/activity", terms=terms, days=days, totals=totals, chart=picture, size=(WIDTH, HEIGHT)
    )
