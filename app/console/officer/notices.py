"""The notices that downstream systems have not confirmed, and those systems."""

from attestmem.console.web.context import Context, Done, View, fingerprint
from attestmem.console.web.sections import Section

section = Section("Notices", "/notices", ("privacy_officer",))


@section.page()
def listing(context: Context) -> View:
    privacy = context.memory.privacy
    page = privacy.deliveries_page(overdue=context.view.get("shown") == "overdue", **context.paging)
    return View("officer/notices", page=page, consumers=privacy.consumers())


@section.action("/send", "Sending the webhooks")
def send(context: Context) -> Done:
    context.memory.privacy.send_notices()
    return Done("The webhooks were tried again. Those still listed are not confirmed.")


@section.action("/consumers", "Adding the system")
def add_consumer(context: Context) -> Done:
    added = context.memory.privacy.add_consumer(context.required("principal"), url=context.typed("url"))
    secret = " Copy the secret that signs its webhooks now: it is shown this once." if added.secret else ""
    return Done(f"The system is left notices from now on.{secret}", secret=added.secret)


@section.page("/consumers/remove")
def removing(context: Context) -> View | Done:
    wanted = context.chosen("principal")
    for consumer in context.memory.privacy.consumers():
        if consumer.principal == wanted:
            return View("officer/removal", consumer=consumer, seen=fingerprint(wanted))
    return Done("This system has been removed.", context.link("/notices"))


@section.action("/consumers/remove", "Removing the system")
def remove_consumer(context: Context) -> Done:
    context.require_seen(fingerprint(principal := context.chosen("principal")))
    context.memory.privacy.remove_consumer(principal)
    return Done("The system is left no more notices.", context.link("/notices"))
