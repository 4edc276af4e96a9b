"""The notices that downstream systems have not confirmed, and those systems."""

from attestmem.console.web.sections import Section
from attestmem.console.web.visit import Done, View, Visit, fingerprint
from attestmem.ledger.errors import NotFound

section = Section("Notices", "/notices", ("privacy_officer",))


@section.page()
def listing(visit: Visit) -> View:
    privacy = visit.memory.privacy
    page = privacy.deliveries_page(overdue=visit.view.get("shown") == "overdue", **visit.paging)
    return View("officer/notices", page=page, consumers=privacy.consumers())


@section.action("/send", "Sending the webhooks")
def send(visit: Visit) -> Done:
    visit.memory.privacy.send_notices()
    return Done("The webhooks were tried again. Those still listed are not confirmed.")


@section.action("/consumers", "Adding the system")
def add_consumer(visit: Visit) -> Done:
    added = visit.memory.privacy.add_consumer(visit.required("principal"), url=visit.typed("url"))
    secret = " Copy the secret that signs its webhooks now: it is shown this once." if added.secret else ""
    return Done(f"The system is left notices from now on.{secret}", secret=added.secret)


@section.page("/consumers/remove")
def removing(visit: Visit) -> View:
    wanted = visit.chosen("principal")
    for consumer in visit.memory.privacy.consumers():
        if consumer.principal == wanted:
            return View("officer/removal", consumer=consumer, seen=fingerprint(wanted))
    raise NotFound("there is no such downstream system")


@section.action("/consumers/remove", "Removing the system")
def remove_consumer(visit: Visit) -> Done:
    visit.require_seen(fingerprint(principal := visit.chosen("principal")))
    visit.memory.privacy.remove_consumer(principal)
    return Done("The system is left no more notices.", visit.link("/notices"))
