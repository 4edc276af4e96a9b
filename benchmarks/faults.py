"""Run the simulator of tests/simulator/: random operations, a fault in each, and the five promises after it.

    python benchmarks/faults.py [--faults 10000] [--seconds N] [--seed 0] [--progress FILE]

It goes from seed to seed until one of the two limits. With --progress it can be stopped, and goes on from
there when it is run again. It needs Linux. No model is loaded.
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

from simulator.simulation import simulate


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=float("inf"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--progress", type=Path)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    gc.freeze()
    state = {"next_seed": given.seed, "faults": {}, "cpu_seconds": 0}
    if given.progress and given.progress.exists():
        state = json.loads(given.progress.read_text())
    counts, deadline = Counter(state["faults"]), time.monotonic() + given.seconds
    while counts.total() < given.faults and time.monotonic() < deadline:
        start = time.process_time()
        counts += simulate(state["next_seed"])
        spent = state["cpu_seconds"] + time.process_time() - start
        state = {"next_seed": state["next_seed"] + 1, "faults": counts, "cpu_seconds": round(spent, 1)}
        if given.progress:
            given.progress.write_text(json.dumps(state))
    print(f"{counts.total():,} faults, and no loss, ghost, leak or lie: {json.dumps(state)}")


if __name__ == "__main__":
    main()
