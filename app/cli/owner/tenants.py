"""The commands for tenants. Any other command takes a tenant's own folder as its --store."""

from typing import TYPE_CHECKING, Annotated

import typer

from attestmem.audit.wording import counted
from attestmem.cli.common import JsonOption, emit
from attestmem.cli.prompts import confirm

if TYPE_CHECKING:
    from attestmem.tenants.folder import TenantFolder

NameArgument = Annotated[str, typer.Argument(metavar="NAME")]
TenantsOption = Annotated[
    str, typer.Option("--tenants", metavar="DIR", envvar="ATTESTMEM_TENANTS", help="The folder of tenants.")
]


def _folder(path: str, *, create: bool = False) -> "TenantFolder":
    from attestmem.tenants.folder import TenantFolder

    return TenantFolder(path, create=create)


def create(
    name: NameArgument,
    tenants: TenantsOption,
    grant_to: Annotated[
        str | None, typer.Option(metavar="ROLE", help="The PostgreSQL role that the server uses.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a tenant, and print its first owner's token. It is shown this once."""
    from attestmem.tenants import creation

    issued = creation.create(_folder(tenants, create=True), name, grant_to=grant_to)
    emit({"tenant": name, **issued.model_dump()}, as_json, issued.token)


def list_(tenants: TenantsOption, as_json: JsonOption = False) -> None:
    """List the tenants. No store is opened."""
    folder = _folder(tenants)
    states = {name: folder.state(name) for name in folder.names()}
    found = [{"name": name, "state": state, "store": folder.path / name} for name, state in states.items()]
    lines = [name if state == "active" else f"{name} ({state})" for name, state in states.items()]
    emit(found, as_json, "\n".join(lines) or "There is no tenant.")


def suspend(name: NameArgument, tenants: TenantsOption, as_json: JsonOption = False) -> None:
    """Have every server close the tenant, as a restore or a move needs. Its calls get 503 meanwhile."""
    from attestmem.tenants import folder

    folder.suspend(_folder(tenants).existing(name))
    emit({"name": name, "state": "suspended"}, as_json, "Suspended. No server has it open, or sweeps it.")


def resume(name: NameArgument, tenants: TenantsOption, as_json: JsonOption = False) -> None:
    """Serve a suspended tenant again."""
    from attestmem.tenants import folder

    folder.resume(_folder(tenants).existing(name))
    emit({"name": name, "state": "active"}, as_json, "Resumed.")


def erase(
    name: NameArgument,
    tenants: TenantsOption,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Erase a tenant's whole store for good, with a signed certificate. A legal hold prevents it."""
    from attestmem.tenants import erasure

    folder = _folder(tenants)
    if not yes:
        folder.existing(name)
        question = f"Erase the tenant {name}, with all its records and its log?"
        confirm(question, needs_yes="nothing was erased. An erasure cannot be undone, so it needs --yes")
    certificate, file = erasure.erase(folder, name)
    emit(
        certificate,
        as_json,
        f"Erased the tenant {name}, with {counted(certificate.records_erased, 'record')}.\n"
        f"Certificate: {file}\nSigned by: {certificate.verifier_key}",
    )


def register(app: typer.Typer) -> None:
    tenant = typer.Typer(help="Create, list and erase the tenants of one server.", no_args_is_help=True)
    tenant.command("list")(list_)
    for command in (create, suspend, resume, erase):
        tenant.command()(command)
    app.add_typer(tenant, name="tenant", rich_help_panel="Service")
