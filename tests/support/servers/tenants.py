"""A folder of tenants, and a server on it."""

from contextlib import contextmanager

from attestmem import Memory
from attestmem.ledger.clock import system_clock
from attestmem.service.server import Service
from attestmem.tenants.host import Tenants
from support.commands import run
from support.standin import StandInModels


def created(folder, name, *options):
    """Gives the tenant's first token."""
    ran = run("tenant", "create", name, "--tenants", folder, *options)
    assert ran.code == 0, ran.err
    return ran.out.removesuffix("\n")


@contextmanager
def hosting(folder, clock=system_clock, **settings):
    """`settings` are those of [service]. Gives the tenants, with the server's `url` and `connect`."""
    with (
        Tenants(folder, clock=clock, models=StandInModels(), **settings) as tenants,
        Service(tenants, **{"port": 0, **settings}) as service,
    ):
        assert service.ready.wait(300), "the models did not load"
        tenants.url = service.url
        tenants.connect = lambda token: Memory.connect(service.url, token=token, retries=0)
        yield tenants


def is_open(folder):
    return (folder / "locks" / "holder.json").exists()
