"""The public evaluation data, which lies beside the checkout and is no part of it."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def shared_data(name):
    path = Path(os.environ.get("BENCHMARK_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"{path} is not there; docs/contributors/benchmarks.md says what it holds")
    return path
