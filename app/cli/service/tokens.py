"""The commands for the service's tokens."""

from typing import TYPE_CHECKING, Annotated, Any

from attestmem.cli.declare import Output, Shared, check, command
from attestmem.cli.options import TimeOption, argument, option
from attestmem.cli.output import one_line

if TYPE_CHECKING:
    from attestmem.memory import Memory


SharedOption = Annotated[
    list[str] | None,
    option(
        "A further subject, such as a policy, that may only be read. Repeatable.",
        "SUBJECT",
        names=["--shared"],
    ),
]


@command("token create")
def create(
    shared: Shared,
    holder: Annotated[str, argument('Whom it acts as; "owner" for the owner.', "PRINCIPAL")],
    days: Annotated[int | None, option("How long it lasts. Default: 90.")] = None,
    expires_at: TimeOption = None,
    label: Annotated[str | None, option("What it is for, shown in the list.")] = None,
) -> Output:
    """Print a new token. The store keeps only its hash, so it is shown this once."""
    terms: dict[str, Any] = {"days": days, "expires_at": expires_at, "label": label}
    check("tokens.create", holder, **terms)
    with shared.open(create=True) as memory:
        issued = memory.tokens.create(holder, **terms)
    return issued, issued.token


@command("token delegate")
def delegate(
    memory: "Memory",
    subject: Annotated[list[str], option("A subject that it is confined to. Repeatable.")],
    minutes: Annotated[int, option("How long it lasts, up to a day.")],
    shared_subject: SharedOption = None,
    user: Annotated[str | None, option("The end user whom its calls are logged for.")] = None,
) -> Output:
    """Print a short-lived token of the caller's principal, confined to one conversation's subjects."""
    issued = memory.tokens.delegate(subjects=subject, minutes=minutes, user=user, shared=shared_subject or ())
    return issued, issued.token


@command("token list")
def list_(
    memory: "Memory", holder: Annotated[str | None, argument("Only this principal's.", "[PRINCIPAL]")] = None
) -> Output:
    """List the tokens in force."""
    found = memory.tokens.list(holder)
    rows = [
        one_line(f"{each.id} {each.principal} until {each.expires_at:%Y-%m-%d %H:%M} UTC {each.label or ''}")
        for each in found
    ]
    return found, "\n".join(rows) or "No token is in force."


@command("token revoke")
def revoke(
    memory: "Memory", id: Annotated[str, argument("The token's id, or the token itself.", "ID")]
) -> Output:
    """End a token, at once and on every server."""
    memory.tokens.revoke(id)
    return {"revoked": True}, "Revoked."
