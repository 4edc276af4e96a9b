"""This commit beside any earlier one: `uv run python benchmarks/speed_release.py PYTHON`.

Each has a store that it filled itself. They take turns, so that both meet the same load on the machine.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from figures import HEADER, Figure
from speed_load import CLIENTS, PER_SUBJECT, Load, Server, serving
from workload import RandomVectors, questions

from attestmem import Memory

TENANTS, PER_TENANT = 40, 1_000


@dataclass(frozen=True)
class Sizes:
    """Each is an option of the command."""

    loaded: int = 20_000
    seconds: int = 30
    turns: int = 2
    searched: int = 1_000_000
    erased: int = 50_000


def _job(python: str, name: str, folder: Path, *arguments: object) -> Any:
    script = Path(__file__).with_name("speed_jobs.py")
    return json.loads(subprocess.check_output([python, script, name, folder, *map(json.dumps, arguments)]))


def _stores(scratch: Path, earlier: str, *arguments: object) -> list[tuple[str, Path, str]]:
    """Our Python, store and token, and then the earlier commit's."""
    places = ((sys.executable, scratch / "ours"), (earlier, scratch / "earlier"))
    return [(python, folder, _job(python, "filled", folder, *arguments)) for python, folder in places]


def _copy(store: Path, to: Path) -> Path:
    subprocess.run(["cp", "-a", "--sparse=always", store, to], check=True)  # The index is mostly holes.
    return to


def _resident_mb(server: Server) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]) / 1024


def tenants(scratch: Path, earlier: str, sizes: Sizes) -> Iterator[Figure]:
    """Every tenant is open and has been searched. They are copies of one store, each with its own token."""
    model = scratch / "model"
    _job(sys.executable, "filled", model, PER_TENANT, PER_SUBJECT)
    asked, tokens = questions(PER_TENANT, PER_SUBJECT, 5), []
    for number in range(TENANTS):
        with Memory.open(_copy(model, scratch / f"{number}"), models=RandomVectors()) as memory:
            tokens.append(memory.tokens.create("owner").token)
    (scratch / "tenants").mkdir()

    def used(server: Server, token: str, *, first: bool = False) -> float:
        with Memory.connect(server.url, token=token) as memory:
            for query, subject in asked:
                memory.remember(f"Asked: {query}", subject=subject)
                result = memory.recall(query, profile=None if first else "fast")
                assert result.outcome != "unavailable"
        return _resident_mb(server)

    with serving(sys.executable, "--tenants", scratch / "tenants") as server:
        held = []
        for number, each in enumerate(tokens):
            (scratch / f"{number}").rename(scratch / "tenants" / f"{number}")
            held.append(used(server, each, first=not number))
    what = f"Memory of {TENANTS} open tenants of {PER_TENANT:,} records"
    yield Figure(what, "MB", held[-1], "one", held[0], at_most=2)


def load(scratch: Path, earlier: str, sizes: Sizes) -> Iterator[Figure]:
    (_, ours, token), (_, theirs, their_token) = _stores(scratch, earlier, sizes.loaded, PER_SUBJECT)
    set_ups = {
        "earlier": (their_token, earlier, "--store", theirs),
        "one process": (token, sys.executable, "--store", ours),
        "`--workers 0`": (
            token,
            sys.executable,
            "--store",
            _copy(ours, scratch / "copy"),
            "--workers",
            "0",
        ),
    }
    calls: dict[str, int] = defaultdict(int)
    cpu: dict[str, float] = defaultdict(float)
    timed = {name: scratch / f"{name}.seconds" for name in list(set_ups)[:2]}
    in_models: dict[str, float] = defaultdict(float)

    def model_seconds(name: str) -> float:
        return float(np.fromfile(timed[name])[0]) if name in timed else 0.0

    with ExitStack() as running:
        servers = {
            name: running.enter_context(serving(*each[1:], timed=timed.get(name)))
            for name, each in set_ups.items()
        }
        loads = {name: Load(servers[name].url, each[0], sizes.loaded) for name, each in set_ups.items()}
        for turn in range(sizes.turns + 1):
            for name, server in servers.items():
                before, judged = server.cpu_once_idle(), model_seconds(name)
                done = loads[name].run(sizes.seconds if turn else 2, erasing=False)
                # What a server puts off until later counts too, and must not fall in another's turn.
                spent = server.cpu_once_idle() - before
                if turn:
                    calls[name], cpu[name] = calls[name] + len(done), cpu[name] + spent
                    in_models[name] += model_seconds(name) - judged
                    loads[name].run(sizes.seconds, erasing=True)
                    server.cpu_once_idle()
    assert not any(each.replies["error"] for each in loads.values())
    rate = {name: count / sizes.turns / sizes.seconds for name, count in calls.items()}
    each_ms = {name: 1000 * cpu[name] / calls[name] for name in calls}
    wait = {name: statistics.median(each.certificates) for name, each in loads.items()}
    for name in list(set_ups)[1:]:
        what = f"{CLIENTS} clients on {sizes.loaded:,} records, {name}"
        yield Figure(f"{what}: calls", "a second", rate[name], "earlier", rate["earlier"])
        yield Figure(
            f"{what}: the server's CPU for a call", "ms", each_ms[name], "earlier", each_ms["earlier"]
        )
        yield Figure(f"{what}: a certificate", "s", wait[name], "earlier", wait["earlier"])
    earlier_ms, our_ms = (1000 * (cpu[name] - in_models[name]) / calls[name] for name in timed)
    yield Figure("One process's CPU for a call, outside the models", "ms", our_ms, "earlier", earlier_ms, 0.6)


def search(scratch: Path, earlier: str, sizes: Sizes) -> Iterator[Figure]:
    ours, theirs = (
        _job(python, "recall_of_all", folder, sizes.searched, PER_SUBJECT)
        for python, folder, _ in _stores(scratch, earlier, sizes.searched, PER_SUBJECT)
    )
    what = f"`fast` recall over all of {sizes.searched:,} records"
    yield Figure(what, "ms", ours[0], "earlier", theirs[0])
    yield Figure(f"{what}, CPU", "ms", ours[1], "earlier", theirs[1])


def erasure(scratch: Path, earlier: str, sizes: Sizes) -> Iterator[Figure]:
    stores = _stores(scratch, earlier, sizes.erased, sizes.erased)
    ours, theirs = (_job(python, "erasure", folder) for python, folder, _ in stores)
    what = f"Erasing a subject of {sizes.erased:,} records"
    yield Figure(what, "s", ours[0], "earlier", theirs[0])
    yield Figure(f"{what}, CPU", "s", ours[1], "earlier", theirs[1])


def main() -> None:
    parts = {each.__name__: each for each in (tenants, load, search, erasure)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="The Python in which the earlier commit is installed.")
    parser.add_argument("--part", action="append", choices=parts, help="Repeatable. Default: all.")
    for field in fields(Sizes):
        parser.add_argument(f"--{field.name}", type=int, default=field.default, metavar="N")
    options = parser.parse_args()
    sizes = Sizes(**{field.name: getattr(options, field.name) for field in fields(Sizes)})
    print(HEADER)
    for part in options.part or parts:
        with tempfile.TemporaryDirectory(prefix="attestmem-speed-") as scratch:
            for figure in parts[part](Path(scratch), options.python, sizes):
                print(figure.row(), flush=True)


if __name__ == "__main__":
    main()
