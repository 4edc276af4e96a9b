"""Run the oracle of tests/oracle/: random histories on a store and on a naive model of its rules.

    python benchmarks/histories.py [--steps 100000] [--seconds N] [--seed 0] [--postgres] [--progress FILE]

It goes from seed to seed until one of the two limits, or until the two differ; then it prints a short history
that shows the difference. With --progress it can be stopped, and goes on from there when it is run again.
--postgres uses the server in ATTESTMEM_TEST_POSTGRES. No model is loaded. Set TMPDIR to a folder in memory.
"""

import argparse
import gc
import json
import logging
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from oracle.histories import Difference, history, play, shrink


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=float("inf"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--postgres", dest="database", action="store_const", const="postgres", default="sqlite"
    )
    parser.add_argument("--progress", type=Path)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    gc.freeze()
    state = {"next_seed": given.seed, "steps": 0, "cpu_seconds": 0, "kinds": {}}
    if given.progress and given.progress.exists():
        state = json.loads(given.progress.read_text())
    kinds, deadline = Counter(state["kinds"]), time.monotonic() + given.seconds
    while kinds.total() < given.steps and time.monotonic() < deadline:
        start, seed = time.process_time(), state["next_seed"]
        try:
            kinds += play(history(seed), given.database, verify=seed % 10 == 0)
        except Difference as difference:
            print(f"Seed {seed} differs at {difference.args[0]}", flush=True)
            sys.exit("\n".join(map(repr, shrink(history(seed), given.database))))
        spent = round(state["cpu_seconds"] + time.process_time() - start, 1)
        state = {"next_seed": seed + 1, "steps": kinds.total(), "cpu_seconds": spent, "kinds": kinds}
        if given.progress:
            given.progress.write_text(json.dumps(state))
    print(f"{kinds.total():,} steps on {given.database}, and no difference: {json.dumps(state)}")


if __name__ == "__main__":
    main()
