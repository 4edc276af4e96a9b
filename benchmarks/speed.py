"""Speed beside Mem0, under load, and of one chain: `uv run --group peers python benchmarks/speed.py`."""

import argparse
import tempfile
from pathlib import Path

import speed_chain
import speed_load
import speed_peer
from figures import HEADER

PARTS = {
    "peer": speed_peer.measure,
    "load": speed_load.measure,
    "chain": speed_chain.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="Repeatable. Default: all.")
    options = parser.parse_args()
    print(HEADER)
    for part in options.part or PARTS:
        with tempfile.TemporaryDirectory(prefix="attestmem-speed-") as scratch:
            for figure in PARTS[part](Path(scratch)):
                print(figure.row(), flush=True)


if __name__ == "__main__":
    main()
