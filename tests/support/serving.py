"""Running the real server in this process."""

from contextlib import contextmanager

from attestmem.service.server import Service


@contextmanager
def served(memory, **settings):
    """Serves an open store on a free loopback port, and gives its URL. `settings` are those of [service]."""
    with Service(memory, **{"host": "127.0.0.1", "port": 0, **settings}) as service:
        assert service.ready.wait(300), "the models did not load"
        yield service.url
