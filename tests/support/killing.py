"""Running an operation in a real process, which is killed with SIGKILL at a chosen step or moment."""

import multiprocessing
import os
import signal
import sys
import threading

from attestmem import Memory
from attestmem.ledger.storage.database import Database
from attestmem.runtime.restoration import restore
from support.standin import StandInModels

# A parent with everything imported and no threads makes each process quick to start, and safe to fork.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    [
        "attestmem.runtime.lifetime",
        "attestmem.runtime.restoration",
        "attestmem.public",
        "alembic.command",
        "psycopg",
        "pytest",
    ]
)


def erase(begin, folder, settings, subject):
    with Memory.open(folder, models=StandInModels(), **settings) as memory:
        begin()
        memory.erase(subject=subject)


def restore_backup(begin, folder, settings, backup):
    begin()
    restore(folder, backup, replace=True, models=StandInModels(), **settings)


def sweep(begin, folder, settings):
    with Memory.open(folder, models=StandInModels(), **settings) as memory:
        begin()
        memory.retention.sweep()


def rotate(begin, folder, settings, which):
    with Memory.open(folder, models=StandInModels(), **settings) as memory:
        begin()
        getattr(memory.maintenance, f"rotate_{which}_key")()


def _caller():
    frame, names = sys._getframe(2), []
    while frame:
        if frame.f_globals["__name__"].startswith("attestmem."):
            names.append(f"{frame.f_code.co_name}:{frame.f_lineno}")
        frame = frame.f_back
    return " < ".join(names)


def _watch(on_step):
    """A step is a commit, or a write, rename or removal of a file, at a place in the code not seen before."""
    seen = set()

    def after(owner, name):
        real = getattr(owner, name)

        def watched(*arguments, **options):
            result = real(*arguments, **options)
            if threading.current_thread() is threading.main_thread() and (place := _caller()) not in seen:
                seen.add(place)
                on_step(place)
            return result

        setattr(owner, name, watched)

    for name in ("replace", "pwrite", "unlink", "rmdir", "fdopen"):
        after(os, name)
    after(Database, "_finish")


def _run(pipe, work, arguments, step):
    steps = []

    def on_step(place):
        steps.append(place)
        if len(steps) - 1 == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def begin():
        _watch(on_step)
        pipe.send("begun")

    work(begin, *arguments)
    pipe.send(steps)


def run(work, *arguments, step=None, after=None):
    """Kill at a step, or `after` some seconds of the work. Gives the steps if it ended first, else None."""
    ours, theirs = _processes.Pipe()
    process = _processes.Process(target=_run, args=(theirs, work, arguments, step))
    process.start()
    theirs.close()
    try:
        assert ours.poll(120) and ours.recv() == "begun"
        if after is not None and not ours.poll(after):
            process.kill()
        assert ours.poll(120)
        try:
            return ours.recv()
        except EOFError:
            process.join()
            assert process.exitcode == -signal.SIGKILL, "the work failed by itself"
            return None
    finally:
        process.kill()
        process.join()
        ours.close()
