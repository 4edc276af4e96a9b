"""`attestmem serve`."""

import json
from pathlib import Path
from typing import Annotated, Any

from attestmem.cli.declare import Shared, command
from attestmem.cli.options import option
from attestmem.cli.output import stderr
from attestmem.cli.service.tenants import ServedTenantsOption, hosted


@command("serve", takes=["--store", "--json"])
def serve(
    shared: Shared,
    port: Annotated[int | None, option("Default: 8470. With 0, any free port.", min=0, max=65_535)] = None,
    host: Annotated[str | None, option("The address to listen on. Default: 127.0.0.1")] = None,
    tls_cert: Annotated[Path | None, option("Serve HTTPS with this chain.", "FILE")] = None,
    tls_key: Annotated[Path | None, option("The certificate's key.", "FILE")] = None,
    tls_client_ca: Annotated[
        Path | None, option("Also require client certificates from this authority.", "FILE")
    ] = None,
    workers: Annotated[
        int | None, option("Processes, each with its own models. Default: 1. With 0, one a core.", min=0)
    ] = None,
    tenants: ServedTenantsOption = None,
) -> None:
    """Serve the store over HTTP, and run its retention schedule. --json prints the URL."""
    from attestmem.service import process
    from attestmem.service.server import Service

    files = {"tls_cert": tls_cert, "tls_key": tls_key, "tls_client_ca": tls_client_ca}
    given: dict[str, Any] = {name: path and path.absolute() for name, path in files.items()}
    process.allow_many_files()
    with (
        process.stop_signals() as signals,
        shared.open(create=True, embedded=True)
        if tenants is None
        else hosted(tenants, shared.store) as stores,
        Service(stores, host=host, port=port, workers=workers, **given) as service,
    ):
        process.log_as_a_server()
        stderr.print(f"Serving on {service.url}", soft_wrap=True)
        if service.settings.console:
            stderr.print(f"The console is at {service.url}/console", soft_wrap=True)
        if shared.as_json:
            print(json.dumps({"url": service.url}), flush=True)
        process.serve_until(signals, service)
        stderr.print("Stopping, once the calls under way are done.")
