"""Speed beside Mem0, beside an exporter, under load, and of one chain. Mem0 is in the group `peers`."""

import argparse
import tempfile
from pathlib import Path

import speed_chain
import speed_graph
import speed_load
import speed_peer
from figures import HEADER

PARTS = {
    "peer": speed_peer.measure,
    "graph": speed_graph.measure,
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
