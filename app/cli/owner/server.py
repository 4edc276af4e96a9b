"""The commands that serve a store, and those for its tokens."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from attestmem.cli.common import (
    AsOption,
    JsonOption,
    ServedTenantsOption,
    StoreOption,
    check,
    emit,
    hosted,
    one_line,
    opened,
    stderr,
)
from attestmem.cli.owner import tenants as tenant_commands

_PANEL = "Service"


def serve(
    port: Annotated[
        int | None, typer.Option(min=0, max=65_535, help="Default: 8470. With 0, any free port.")
    ] = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on. Default: 127.0.0.1")] = None,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this chain.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's key.")] = None,
    tls_client_ca: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also require client certificates from this authority."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=0, help="Processes, each with its own models. Default: 1. With 0, one a core."),
    ] = None,
    store: StoreOption = None,
    tenants: ServedTenantsOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Also print the URL as JSON.")] = False,
) -> None:
    """Serve the store over HTTP, and run its retention schedule. Every call needs a token."""
    from attestmem.service import process
    from attestmem.service.server import Service

    files = {"tls_cert": tls_cert, "tls_key": tls_key, "tls_client_ca": tls_client_ca}
    given: dict[str, Any] = {name: path and path.absolute() for name, path in files.items()}
    process.allow_many_files()
    with (
        process.stop_signals() as signals,
        opened(store, create=True, embedded=True) if tenants is None else hosted(tenants, store) as stores,
        Service(stores, host=host, port=port, workers=workers, **given) as service,
    ):
        process.log_as_a_server()
        stderr.print(f"Serving on {service.url}", soft_wrap=True)
        if service.settings.console:
            stderr.print(f"The console is at {service.url}/console", soft_wrap=True)
        if as_json:
            print(json.dumps({"url": service.url}), flush=True)
        process.serve_until(signals, service)
        stderr.print("Stopping, once the calls under way are done.")


def create(
    holder: Annotated[
        str, typer.Argument(metavar="PRINCIPAL", help='Whom it acts as; "owner" for the owner.')
    ],
    days: Annotated[int | None, typer.Option(help="How long it lasts. Default: 90.")] = None,
    expires_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="ISO 8601; UTC if it has no zone.")
    ] = None,
    label: Annotated[str | None, typer.Option(help="What it is for, shown in the list.")] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a new token. The store keeps only its hash, so it is shown this once."""
    terms: dict[str, Any] = {"days": days, "expires_at": expires_at, "label": label}
    check("tokens.create", holder, **terms)
    with opened(store, principal, create=True) as memory:
        issued = memory.tokens.create(holder, **terms)
    emit(issued, as_json, issued.token)


def list_(
    holder: Annotated[str | None, typer.Argument(metavar="[PRINCIPAL]")] = None,
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the tokens in force."""
    with opened(store, principal) as memory:
        found = memory.tokens.list(holder)
    rows = [
        one_line(f"{each.id} {each.principal} until {each.expires_at:%Y-%m-%d %H:%M} UTC {each.label or ''}")
        for each in found
    ]
    emit(found, as_json, "\n".join(rows) or "No token is in force.")


def revoke(
    id: Annotated[str, typer.Argument(metavar="ID", help="The token's id, or the token itself.")],
    store: StoreOption = None,
    principal: AsOption = None,
    as_json: JsonOption = False,
) -> None:
    """End a token, at once and on every server."""
    with opened(store, principal) as memory:
        memory.tokens.revoke(id)
    emit({"revoked": True}, as_json, "Revoked.")


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel=_PANEL)(serve)
    token = typer.Typer(help="Create, list and revoke the service's tokens.", no_args_is_help=True)
    token.command("create")(create)
    token.command("list")(list_)
    token.command("revoke")(revoke)
    app.add_typer(token, name="token", rich_help_panel=_PANEL)
    tenant_commands.register(app)
