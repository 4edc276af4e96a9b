"""The commands for grants, roles and the rules that weigh facts."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from attestmem.cli.common import AsOption, JsonOption, StoreOption, check, emit, one_line, opened
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.records.grants import Grant

Grantee = Annotated[str, typer.Argument(metavar="PRINCIPAL", help="An agent, a service or a person.")]


def _row(grant: "Grant") -> str:
    until = f" until {grant.expires_at:%Y-%m-%d %H:%M} UTC" if grant.expires_at else ""
    terms = f"may {' and '.join(grant.actions)} subject {grant.subject}, scope {grant.scope}{until}"
    return one_line(f"{grant.id} {grant.principal} {terms}{' (EMERGENCY)' if grant.emergency else ''}")


def grant(
    grantee: Grantee,
    subject: Annotated[str | None, typer.Option(help="Whose records.")] = None,
    all_subjects: Annotated[bool, typer.Option("--all-subjects", help="Every subject's records.")] = False,
    scope: Annotated[str | None, typer.Option(help="Only this scope. Default: all.")] = None,
    action: Annotated[
        list[str] | None,
        typer.Option("--action", "--actions", metavar="read|write", help="Repeatable. Default: read."),
    ] = None,
    expires_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="ISO 8601; UTC if it has no zone.")
    ] = None,
    purpose: Annotated[str | None, typer.Option(help="Why; it is logged with every read.")] = None,
    emergency: Annotated[
        int | None, typer.Option(metavar="MINUTES", help="Emergency access to read; --purpose is its reason.")
    ] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let a principal read or write records."""
    from attestmem.records.grants import ALL

    if all_subjects == (subject is not None):
        raise InvalidInput("give either --subject or --all-subjects")
    terms: dict[str, Any] = {
        "subject": ALL if all_subjects else subject,
        "scope": ALL if scope is None else scope,
    }
    if emergency is not None and (all_subjects or action or expires_at or purpose is None):
        raise InvalidInput("--emergency needs --subject and --purpose, and takes no --action or --expires-at")
    if emergency is None:
        actions = tuple(each.strip() for listed in action or ["read"] for each in listed.split(","))
        terms.update(actions=actions, expires_at=expires_at, purpose=purpose)
    else:
        terms.update(reason=purpose, minutes=emergency)
    call = "grant" if emergency is None else "grant_emergency"
    check(call, grantee, **terms)
    with opened(store, principal, create=True) as memory:
        given = getattr(memory, call)(grantee, **terms)
    emit(given, as_json, _row(given))


def revoke(
    id: Annotated[str, typer.Argument(metavar="ID", help="The grant's id.")],
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """End a grant."""
    with opened(store, principal) as memory:
        memory.revoke(id)
    emit({"revoked": id}, as_json, "Revoked.")


def grants(store: StoreOption = None, principal: AsOption = None, as_json: JsonOption = False) -> None:
    """List the grants in force."""
    with opened(store, principal) as memory:
        found = memory.grants()
    emit(found, as_json, "\n".join(map(_row, found)) or "No grant is in force.")


def role(
    grantee: Annotated[str | None, typer.Argument(metavar="[PRINCIPAL]")] = None,
    name: Annotated[str | None, typer.Argument(metavar="[owner|auditor|privacy_officer]")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take the role away.")] = False,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a principal a role, or list the roles."""
    wanted: Any = (name or "").replace("-", "_")
    if grantee is not None:
        check("assign_role", grantee, wanted)
    elif remove:
        raise InvalidInput("--remove needs a principal and a role")
    with opened(store, principal, create=grantee is not None and not remove) as memory:
        if grantee is not None:
            (memory.remove_role if remove else memory.assign_role)(grantee, wanted)
        held = memory.roles()
    lines = [f"{one_line(who)}: {', '.join(roles)}" for who, roles in held.items()]
    emit(held, as_json, "\n".join(lines) or "No one has a role but the owner.")


def _rules_in(file: Path) -> Any:
    from attestmem.importing import read_text

    try:
        document = tomllib.loads(read_text(file))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidInput(f"{file} is not valid TOML: {error}") from None
    # A file that came out empty must not take every rule away.
    if document.keys() != {"rule"} or not isinstance(document["rule"], list):
        raise InvalidInput(
            f"{file} must hold [[rule]] tables and nothing else; for no rules, write rule = []"
        )
    check("set_rules", document["rule"])
    return document["rule"]


def rules(
    file: Annotated[Path | None, typer.Argument(help="TOML that replaces the rules in force.")] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show or set which source wins a disagreement, and how long facts stay fresh."""
    wanted = None if file is None else _rules_in(file)
    with opened(store, principal, create=file is not None) as memory:
        current = memory.rules() if wanted is None else memory.set_rules(wanted)
    lines = [rule.model_dump_json(exclude_defaults=True) for rule in current.rules]
    emit(current, as_json, "\n".join([f"Version {current.version}", *lines]))


def register(app: typer.Typer) -> None:
    for command in (grant, revoke, grants, role, rules):
        app.command(rich_help_panel="Access and rules")(command)
