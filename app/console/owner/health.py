"""The state of the store, and the calibration in force."""

from datetime import timedelta

from attestmem.console.web.context import Context, View, sentence
from attestmem.console.web.sections import Section
from attestmem.ledger.errors import ModelMismatch, ServiceUnavailable

section = Section("Health", "/health", ("owner",))


@section.page()
def health(context: Context) -> View:
    memory, calibration, fault = context.memory, None, None
    try:
        calibration = memory.calibration()
    except (ModelMismatch, ServiceUnavailable) as error:
        fault = sentence(error)
    today = memory.audit.activity(since=context.standing.now - timedelta(days=1))
    return View(
        "owner/health",
        status=memory.status(),
        calibration=calibration,
        fault=fault,
        recalls=sum(sum(each.endings.values()) for each in today),
        outages=sum(each.endings.get("unavailable", 0) for each in today),
    )
