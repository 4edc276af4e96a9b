"""Other makers' servers, installed on first use under .pytest_cache. As a program, it installs them all."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from filelock import FileLock

from support.servers.serving import is_listening, until

_CACHE = Path(__file__).parents[3] / ".pytest_cache" / "peers"
_OIDC_PROVIDER, _TORCHWOOD = "9.16.1", "v0.6.1"


def _require(command, least):
    said = (
        subprocess.run(command, capture_output=True, text=True).stdout if shutil.which(command[0]) else "0.0"
    )
    if tuple(map(int, re.search(r"(\d+)\.(\d+)", said).groups())) < least:
        pytest.skip(f"needs {command[0]} {least[0]}.{least[1]} or later")


def _installed(name, command):
    """The folder in which `command` has run to its end."""
    folder = _CACHE / name
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "done").exists():
            subprocess.run(command, cwd=folder, env={**os.environ, "GOBIN": str(folder)}, check=True)
            (folder / "done").touch()
    return folder


def oidc_provider():
    _require(["node", "--version"], (20, 0))
    _require(["npm", "--version"], (9, 0))
    quietly = ["--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts", "--prefix", "."]
    package = f"oidc-provider@{_OIDC_PROVIDER}"
    return _installed(package, ["npm", "install", *quietly, package])


def litewitness():
    _require(["go", "version"], (1, 24))
    if not shutil.which("ssh-agent"):
        pytest.skip("needs ssh-agent, where litewitness keeps its key")
    programs = [f"filippo.io/torchwood/cmd/{name}@{_TORCHWOOD}" for name in ("litewitness", "witnessctl")]
    return _installed(f"torchwood@{_TORCHWOOD}", ["go", "install", *programs])


@contextmanager
def started(command, ready, **options):
    """Runs a server until the block ends. `ready` is the port or the socket file that it listens on."""
    with subprocess.Popen(command, **options) as process:
        try:
            until(
                lambda: (
                    process.poll() is not None
                    or (ready.exists() if isinstance(ready, Path) else is_listening(ready))
                )
            )
            assert process.poll() is None, f"{command[0]} ended"
            yield process
        finally:
            process.kill()


if __name__ == "__main__":
    oidc_provider()
    litewitness()
