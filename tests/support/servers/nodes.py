"""`attestmem serve` in processes of its own. Run as a module, this is the command line with the stand-in."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from support.servers.serving import until


class Node:
    def __init__(self, folder, log, settings):
        variables = {f"ATTESTMEM_{name.upper()}": str(value) for name, value in settings.items()}
        self.log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "support.servers.nodes", "serve", "--store", folder, "--port", "0"],
                env={**os.environ, **variables},
                cwd=Path(__file__).parents[2],
                stderr=file,
            )

    @property
    def url(self):
        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"Serving on (\S+)\n", self.log.read_text())

        return until(announced)[1]


@contextmanager
def nodes(count, folder, **settings):
    """Starts them all at the same moment, and kills those that are left afterwards."""
    started = [Node(folder, folder.with_name(f"node-{number}.log"), settings) for number in range(count)]
    try:
        yield started
    finally:
        for node in started:
            node.process.kill()
            node.process.wait()


if __name__ == "__main__":
    from attestmem.cli import main
    from support.standin import StandInModels

    with mock.patch("attestmem.runtime.lifetime.Models", lambda *_: StandInModels()):
        main()
