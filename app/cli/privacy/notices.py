"""The commands for the systems downstream, and the notices that they are left."""

from typing import TYPE_CHECKING, Annotated

from attestmem.audit.wording import counted
from attestmem.cli.declare import Output, command
from attestmem.cli.options import argument, flag, option
from attestmem.cli.output import one_line

if TYPE_CHECKING:
    from attestmem.memory import Memory
    from attestmem.retention.notices.consumers import Consumer
    from attestmem.retention.notices.outbox import Delivery, Notice


PrincipalArgument = Annotated[str, argument("The system's principal.", "PRINCIPAL")]


def _consumer_text(found: "Consumer") -> str:
    how = "polls" if found.url is None else one_line(found.url)
    waiting = counted(found.open_notices, "open notice")
    return f"{one_line(found.principal)}  {how}  {waiting}, kept for {counted(found.keep_days, 'day')}"


def _notice_text(found: "Notice") -> str:
    terms = {"scope": found.scope, "purpose": found.purpose, "refs": ", ".join(found.refs)}
    extent = "the person" if found.whole else counted(len(found.records), "record")
    details = "".join(f"  {label}: {one_line(value)}" for label, value in terms.items() if value)
    return f"{found.id}  {found.kind:13}  {one_line(found.subject)}  {extent}{details}"


def delivery_text(found: "Delivery") -> str:
    state = f"{found.state}, OVERDUE" if found.overdue else found.state
    text = (
        f"{found.notice}  {found.kind} to {one_line(found.consumer)} on {found.issued_at:%Y-%m-%d}: {state}"
    )
    if found.failures and found.state != "confirmed":
        text += f"; {counted(found.failures, 'failed webhook')}, last {found.status or 'unanswered'}"
    return text


@command("consumer add")
def add(
    memory: "Memory",
    name: PrincipalArgument,
    url: Annotated[str | None, option("Send it webhooks here. For owners.")] = None,
    keep_days: Annotated[int | None, option("When an unconfirmed notice lapses. At first 30.")] = None,
) -> Output:
    """Register a consumer, or change one. With --url, it prints the new secret of the webhooks, once."""
    found = memory.privacy.add_consumer(name, url=url, keep_days=keep_days)
    return found, _consumer_text(found) + (f"\nSecret: {found.secret}" if found.secret else "")


@command("consumer remove")
def remove(memory: "Memory", name: PrincipalArgument) -> Output:
    """Leave a consumer no more notices. Its open ones lapse."""
    memory.privacy.remove_consumer(name)
    return {"removed": name}, f"Removed {one_line(name)}."


@command("consumer list")
def list_consumers(memory: "Memory") -> Output:
    """List the consumers."""
    found = memory.privacy.consumers()
    return found, "\n".join(map(_consumer_text, found)) or "No consumer is registered."


@command("notice list")
def list_notices(memory: "Memory") -> Output:
    """List the open notices of the consumer that --as names, oldest first."""
    found = memory.privacy.notices()
    none = "No notice is open for this principal. For everyone's: attestmem notice status"
    return found, "\n".join(map(_notice_text, found)) or none


@command("notice acknowledge")
def acknowledge(
    memory: "Memory", ids: Annotated[list[str], argument("The notices' ids.", "ID...")]
) -> Output:
    """Confirm notices as the consumer that --as names, which destroys the identifiers in them."""
    for id in ids:
        memory.privacy.acknowledge(id)
    return {"acknowledged": ids}, f"Confirmed {counted(len(ids), 'notice')}."


@command("notice status")
def status(
    memory: "Memory", overdue: Annotated[bool, flag("--overdue", "Only those past their due day.")] = False
) -> Output:
    """List the notices that are not confirmed. It names no subject."""
    found = memory.privacy.deliveries(overdue=overdue)
    none = "No notice is overdue." if overdue else "Every notice is confirmed."
    return found, "\n".join(map(delivery_text, found)) or none


@command("notice send")
def send(memory: "Memory") -> Output:
    """Try the open notices' webhooks now, and list those that are still open."""
    memory.privacy.send_notices()
    found = [each for each in memory.privacy.deliveries() if each.state == "open"]
    return found, "\n".join(map(delivery_text, found)) or "No notice is open."
