"""The simulator can fail. CI runs it for a minute besides, through benchmarks/faults.py."""

import os

import pytest
from simulator.promises import Broken
from simulator.simulation import simulate

from attestmem.ledger.files import durable


@pytest.mark.parametrize("unflushed", ["keys/slots/0", "anchor/journal", "anchor/tombstones/0"])
def test_it_fails_with_a_seed_that_repeats_when_a_flush_is_taken_out(unflushed, monkeypatch):
    def flush(descriptor, real=durable.flush):
        if unflushed not in os.readlink(f"/proc/self/fd/{descriptor}"):  # noqa: PTH115
            real(descriptor)

    def failure():
        with pytest.raises(Broken, match="--seed 1 ") as raised:
            simulate(1, {"power": 1})
        return str(raised.value)

    monkeypatch.setattr(durable, "flush", flush)
    first = failure()
    assert "slots" not in unflushed or failure() == first
