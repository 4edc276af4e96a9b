"""Sweeps that are killed. It runs as a program, since only a process with no threads can safely fork."""

import itertools
import os
import shutil
import signal
import sys
from datetime import datetime
from pathlib import Path

import attestmem.runtime  # noqa: F401  Imported before forking, so that no child pays for it.
from attestmem import Memory
from attestmem.ledger.storage.database import Database
from support.clock import FakeClock
from support.standin import StandInModels


def sweep_until(step, folder, now, **settings):
    """Die at this step, counting the moments just before and just after each commit."""
    quiet = {"attribution_seconds": 3600, "checkpoint_seconds": 3600}
    memory = Memory.open(folder, clock=FakeClock(now), models=StandInModels(), **quiet, **settings)
    steps, commit = itertools.count(1), Database._finish

    def dying(database):
        for action in (lambda: commit(database), lambda: None):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            action()

    Database._finish = dying
    memory.retention.sweep()
    os._exit(0)


def at_every_step(template, now):
    """Leave a copy of the store for each step, as a kill there left it."""
    import qdrant_edge  # noqa: F401

    for step in itertools.count(1):
        copy = shutil.copytree(template, template.with_name(f"killed-{step}"))
        if not (child := os.fork()):
            try:
                sweep_until(step, copy, now)
            finally:
                os._exit(1)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code != -signal.SIGKILL:
            shutil.rmtree(copy)
            return code


if __name__ == "__main__":
    store, moment = Path(sys.argv[1]), datetime.fromisoformat(sys.argv[2])
    if len(sys.argv) > 3:
        sweep_until(int(sys.argv[3]), store, moment, database_url=sys.argv[4])
    sys.exit(at_every_step(store, moment))
