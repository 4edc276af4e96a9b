"""The commands for tenants. Any other command takes a tenant's own folder as its --store."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from attestmem.audit.wording import counted
from attestmem.cli.declare import Output, command
from attestmem.cli.options import Yes, argument, option
from attestmem.cli.prompts import confirm
from attestmem.ledger.errors import InvalidInput

if TYPE_CHECKING:
    from attestmem.tenants.folder import TenantFolder
    from attestmem.tenants.host import Tenants

NameArgument = Annotated[str, argument("The tenant's name.", "NAME")]
TenantsOption = Annotated[str, option("The folder of tenants.", "DIR", envvar="ATTESTMEM_TENANTS")]
ServedTenantsOption = Annotated[
    str | None, option("Serve every store in this folder.", "DIR", envvar="ATTESTMEM_TENANTS")
]


def hosted(tenants: str, store: Path | None) -> "Tenants":
    """The tenants in a folder. They come before ATTESTMEM_STORE, which the container's image sets."""
    from attestmem.tenants.host import Tenants

    if store is not None and store != Path(os.environ.get("ATTESTMEM_STORE", "")):
        raise InvalidInput("give either --store or --tenants (or ATTESTMEM_TENANTS)")
    return Tenants(tenants)


def _folder(path: str, *, create: bool = False) -> "TenantFolder":
    from attestmem.tenants.folder import TenantFolder

    return TenantFolder(path, create=create)


@command("tenant create", takes=["--json"])
def create(
    name: NameArgument,
    tenants: TenantsOption,
    grant_to: Annotated[str | None, option("The PostgreSQL role that the server uses.", "ROLE")] = None,
) -> Output:
    """Make a tenant, and print its first owner's token. It is shown this once."""
    from attestmem.tenants import creation

    issued = creation.create(_folder(tenants, create=True), name, grant_to=grant_to)
    return {"tenant": name, **issued.model_dump()}, issued.token


@command("tenant list", takes=["--json"])
def list_(tenants: TenantsOption) -> Output:
    """List the tenants. No store is opened."""
    folder = _folder(tenants)
    states = {name: folder.state(name) for name in folder.names()}
    found = [{"name": name, "state": state, "store": folder.path / name} for name, state in states.items()]
    lines = [name if state == "active" else f"{name} ({state})" for name, state in states.items()]
    return found, "\n".join(lines) or "There is no tenant."


@command("tenant suspend", takes=["--json"])
def suspend(name: NameArgument, tenants: TenantsOption) -> Output:
    """Have every server close the tenant, as a restore or a move needs. Its calls get 503 meanwhile."""
    from attestmem.tenants import folder

    folder.suspend(_folder(tenants).existing(name))
    return {"name": name, "state": "suspended"}, "Suspended. No server has it open, or sweeps it."


@command("tenant resume", takes=["--json"])
def resume(name: NameArgument, tenants: TenantsOption) -> Output:
    """Serve a suspended tenant again."""
    from attestmem.tenants import folder

    folder.resume(_folder(tenants).existing(name))
    return {"name": name, "state": "active"}, "Resumed."


@command("tenant erase", takes=["--json"])
def erase(name: NameArgument, tenants: TenantsOption, yes: Yes = False) -> Output:
    """Erase a tenant's whole store for good, with a signed certificate. A legal hold prevents it."""
    from attestmem.tenants import erasure

    folder = _folder(tenants)
    if not yes:
        folder.existing(name)
        question = f"Erase the tenant {name}, with all its records and its log?"
        confirm(question, needs_yes="nothing was erased. An erasure cannot be undone, so it needs --yes")
    certificate, file = erasure.erase(folder, name)
    return (
        certificate,
        f"Erased the tenant {name}, with {counted(certificate.records_erased, 'record')}.\n"
        f"Certificate: {file}\nSigned by: {certificate.verifier_key}",
    )
