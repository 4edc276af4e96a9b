"""The state of the store, and the calibration in force."""

from datetime import timedelta

from attestmem.console.web.sections import Section
from attestmem.console.web.visit import View, Visit, sentence
from attestmem.ledger.errors import ModelMismatch, ServiceUnavailable

section = Section("Health", "/health", ("owner",))


@section.page()
def health(visit: Visit) -> View:
    memory, calibration, fault = visit.memory, None, None
    try:
        calibration = memory.calibration()
    except (ModelMismatch, ServiceUnavailable) as error:
        fault = sentence(error)
    today = memory.audit.activity(since=visit.standing.now - timedelta(days=1))
    return View(
        "owner/health",
        status=memory.status(),
        calibration=calibration,
        fault=fault,
        recalls=sum(sum(each.endings.values()) for each in today),
        outages=sum(each.endings.get("unavailable", 0) for each in today),
    )
