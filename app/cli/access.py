"""The commands for grants, roles and the rules that weigh facts."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from attestmem.cli.declare import Output, Shared, check, command
from attestmem.cli.options import TimeOption, argument, flag, option
from attestmem.cli.output import one_line, warn
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.memory import Memory
    from attestmem.records.grants import Grant

Grantee = Annotated[str, argument("An agent, a service or a person.", "PRINCIPAL")]


def _row(grant: "Grant") -> str:
    until = f" until {grant.expires_at:%Y-%m-%d %H:%M} UTC" if grant.expires_at else ""
    terms = f"may {' and '.join(grant.actions)} subject {grant.subject}, scope {grant.scope}{until}"
    return one_line(f"{grant.id} {grant.principal} {terms}{' (EMERGENCY)' if grant.emergency else ''}")


@command("grant")
def grant(
    shared: Shared,
    grantee: Grantee,
    subject: Annotated[str | None, option("Whose records.")] = None,
    all_subjects: Annotated[bool, flag("--all-subjects", "Every subject's records.")] = False,
    scope: Annotated[str | None, option("Only this scope. Default: all.")] = None,
    action: Annotated[
        list[str] | None, option("Repeatable. Default: read.", "read|write", names=["--action", "--actions"])
    ] = None,
    expires_at: TimeOption = None,
    purpose: Annotated[str | None, option("Why; it is logged with every read.")] = None,
    emergency: Annotated[
        int | None, option("Emergency access to read; --purpose is its reason.", "MINUTES")
    ] = None,
) -> Output:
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
    with shared.open(create=True) as memory:
        given = getattr(memory, call)(grantee, **terms)
    if given.warning:
        warn(given.warning)
    return given, _row(given)


@command("revoke")
def revoke(memory: "Memory", id: Annotated[str, argument("The grant's id.", "ID")]) -> Output:
    """End a grant."""
    from attestmem.records.grants import overlapping

    standing = memory.grants()
    memory.revoke(id)
    others = [other for each in standing if each.id == id for other in overlapping(each, standing)]
    return {"revoked": id}, "\n".join(["Revoked.", *(f"Still in force: {_row(each)}" for each in others)])


@command("grants")
def grants(memory: "Memory") -> Output:
    """List the grants in force."""
    found = memory.grants()
    return found, "\n".join(map(_row, found)) or "No grant is in force."


@command("role")
def role(
    shared: Shared,
    grantee: Annotated[str | None, argument("Who gets the role.", "[PRINCIPAL]")] = None,
    name: Annotated[str | None, argument("owner, auditor, privacy_officer or counsel.", "[ROLE]")] = None,
    remove: Annotated[bool, flag("--remove", "Take the role away.")] = False,
) -> Output:
    """Give a principal a role, or list the roles."""
    wanted: Any = (name or "").replace("-", "_")
    if grantee is not None:
        check("assign_role", grantee, wanted)
    elif remove:
        raise InvalidInput("--remove needs a principal and a role")
    with shared.open(create=grantee is not None and not remove) as memory:
        if grantee is not None:
            (memory.remove_role if remove else memory.assign_role)(grantee, wanted)
        held = memory.roles()
    lines = [f"{one_line(who)}: {', '.join(roles)}" for who, roles in held.items()]
    return held, "\n".join(lines) or "No one has a role but the owner."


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


@command("rules")
def rules(
    shared: Shared, file: Annotated[Path | None, argument("TOML that replaces the rules in force.")] = None
) -> Output:
    """Show or set which source wins a disagreement, and how long facts stay fresh."""
    wanted = None if file is None else _rules_in(file)
    with shared.open(create=file is not None) as memory:
        current = memory.rules() if wanted is None else memory.set_rules(wanted)
    lines = [rule.model_dump_json(exclude_defaults=True) for rule in current.rules]
    return current, "\n".join([f"Version {current.version}", *lines])
