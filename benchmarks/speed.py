"""Speed beside Mem0, and growth with the store: `uv run --group peers python benchmarks/speed.py`."""

import argparse
import tempfile
from pathlib import Path

import speed_growth
import speed_load
import speed_peer
from figures import HEADER

PARTS = {
    "peer": speed_peer.measure,
    "growth": speed_growth.measure,
    "load": speed_load.measure,
    "chain": speed_growth.chain,
    "subject": speed_growth.one_subject,
    "million": speed_growth.million,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--part", action="append", choices=PARTS, help="Repeatable. Default: all but million."
    )
    options = parser.parse_args()
    print(HEADER)
    for part in options.part or list(PARTS)[:-1]:
        with tempfile.TemporaryDirectory(prefix="attestmem-speed-") as scratch:
            for figure in PARTS[part](Path(scratch)):
                print(figure.row(), flush=True)


if __name__ == "__main__":
    main()
