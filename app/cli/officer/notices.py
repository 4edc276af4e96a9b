"""The commands for the systems downstream, and the notices that they are left."""

from typing import TYPE_CHECKING, Annotated

import typer

from attestmem.audit.wording import counted
from attestmem.cli.common import AsOption, JsonOption, StoreOption, emit, one_line, opened

if TYPE_CHECKING:
    from attestmem.retention.notices.consumers import Consumer
    from attestmem.retention.notices.outbox import Delivery, Notice

consumer = typer.Typer(help="Register the systems downstream that are left notices.", no_args_is_help=True)
notice = typer.Typer(help="Read, confirm and follow the notices to systems downstream.", no_args_is_help=True)

PrincipalArgument = Annotated[str, typer.Argument(metavar="PRINCIPAL", help="The system's principal.")]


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


@consumer.command()
def add(
    name: PrincipalArgument,
    url: Annotated[str | None, typer.Option(help="Send it webhooks here. For owners.")] = None,
    keep_days: Annotated[
        int | None, typer.Option(help="When an unconfirmed notice lapses. At first 30.")
    ] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Register a consumer, or change one. With --url, it prints the new secret of the webhooks, once."""
    with opened(store, principal) as memory:
        found = memory.privacy.add_consumer(name, url=url, keep_days=keep_days)
    emit(found, as_json, _consumer_text(found) + (f"\nSecret: {found.secret}" if found.secret else ""))


@consumer.command()
def remove(
    name: PrincipalArgument,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Leave a consumer no more notices. Its open ones lapse."""
    with opened(store, principal) as memory:
        memory.privacy.remove_consumer(name)
    emit({"removed": name}, as_json, f"Removed {one_line(name)}.")


@consumer.command("list")
def list_consumers(
    store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False
) -> None:
    """List the consumers."""
    with opened(store, principal) as memory:
        found = memory.privacy.consumers()
    emit(found, as_json, "\n".join(map(_consumer_text, found)) or "No consumer is registered.")


@notice.command("list")
def list_notices(store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False) -> None:
    """List the open notices of the consumer that --as names, oldest first."""
    with opened(store, principal) as memory:
        found = memory.privacy.notices()
    none = "No notice is open for this principal. For everyone's: attestmem notice status"
    emit(found, as_json, "\n".join(map(_notice_text, found)) or none)


@notice.command()
def acknowledge(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The notices' ids.")],
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Confirm notices as the consumer that --as names, which destroys the identifiers in them."""
    with opened(store, principal) as memory:
        for id in ids:
            memory.privacy.acknowledge(id)
    emit({"acknowledged": ids}, as_json, f"Confirmed {counted(len(ids), 'notice')}.")


@notice.command()
def status(
    overdue: Annotated[bool, typer.Option("--overdue", help="Only those past their due day.")] = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the notices that are not confirmed. It names no subject."""
    with opened(store, principal) as memory:
        found = memory.privacy.deliveries(overdue=overdue)
    none = "No notice is overdue." if overdue else "Every notice is confirmed."
    emit(found, as_json, "\n".join(map(delivery_text, found)) or none)


@notice.command()
def send(store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False) -> None:
    """Try the open notices' webhooks now, and list those that are still open."""
    with opened(store, principal) as memory:
        memory.privacy.send_notices()
        found = [each for each in memory.privacy.deliveries() if each.state == "open"]
    emit(found, as_json, "\n".join(map(delivery_text, found)) or "No notice is open.")


def register(app: typer.Typer) -> None:
    app.add_typer(consumer, name="consumer")
    app.add_typer(notice, name="notice")
