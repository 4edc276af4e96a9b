"""Recalls and abstentions by cause, over time."""

from collections import Counter
from datetime import timedelta

from attestmem.console.auditor.chart import HEIGHT, WIDTH, chart
from attestmem.console.web.context import Context, View
from attestmem.console.web.sections import Section

section = Section("Recalls", "/recalls", ("auditor", "privacy_officer"))

_DAYS = 30


@section.page()
def activity(context: Context) -> View:
    if not context.view:
        context.view = {"since": str(context.standing.now.date() - timedelta(days=_DAYS - 1))}
    terms = {name: context.view.get(name) for name in ("principal", "since", "until")}
    days = context.attempt(lambda: context.memory.audit.activity(**terms)) or []
    trials, days = sum(each.trials for each in days), [each for each in days if each.endings]
    totals = sum((Counter(each.endings) for each in days), Counter[str]())
    picture = days and chart(days)
    return View(
        "auditor/activity",
        terms=terms,
        trials=trials,
        days=days,
        totals=totals,
        chart=picture,
        size=(WIDTH, HEIGHT),
    )
