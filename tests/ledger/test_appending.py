import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from attestmem import InvalidInput, VersionConflict
from support.shared import ROOT


@pytest.fixture
def store_settings(any_database):
    return any_database


def together(work, count=8):
    def attempt(number):
        try:
            return work(number)
        except (InvalidInput, VersionConflict) as error:
            return error

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(attempt, range(count)))


@pytest.mark.parametrize("marker", ["idempotency_key", "ref"])
def test_threads_that_repeat_a_write_make_one_record(memory, marker):
    replies = together(lambda _: memory.remember("Takes warfarin", subject="p1", **{marker: "k"}))
    assert replies == [*memory.records()] * 8


def test_one_of_several_corrections_of_a_version_wins(memory):
    record = memory.remember("Dose 5 mg", subject="p1")
    replies = together(lambda n: memory.correct(record.id, f"Dose {n + 6} mg", expected_version=1))
    (winner,) = [reply for reply in replies if not isinstance(reply, VersionConflict)]
    assert [each.text for each in memory.history(record.id)] == ["Dose 5 mg", winner.text]


def test_a_writer_that_fails_takes_no_one_in_its_commit_along(memory):
    def work(number):
        for turn in range(12):
            memory.remember(f"Note {number} {turn}", subject=f"p{number}")
            with pytest.raises(ZeroDivisionError), memory._store.writing() as writing:
                writing.connection.exec_driver_sql("DELETE FROM records")
                raise ZeroDivisionError

    together(work)
    assert len(list(memory.records())) == 96
    assert memory.verify().ok


def test_time_in_the_log_never_runs_backwards(open_memory, clock):
    memory = open_memory(clock=clock)
    first = memory.remember("One", subject="p1")
    clock.advance(hours=-3)
    assert memory.remember("Two", subject="p1").recorded_at > first.recorded_at
    assert memory.verify().ok


WRITER = """
import itertools, sys
from attestmem import Memory
from support.standin import StandInModels
memory = Memory.open(sys.argv[1], models=StandInModels())
for n in itertools.count():
    print(memory.remember(f"Parcel ZX-{n:05} left the depot", subject=f"s{n % 4}").id, flush=True)
"""


def test_acknowledged_writes_survive_a_kill(folder, store_settings, open_memory):
    settings = {f"ATTESTMEM_{name.upper()}": value for name, value in store_settings.items()}
    environment = {**os.environ, **settings, "PYTHONPATH": str(ROOT / "tests")}
    with subprocess.Popen(
        [sys.executable, "-c", WRITER, folder], env=environment, stdout=subprocess.PIPE, text=True
    ) as writer:
        acknowledged = [writer.stdout.readline().strip() for _ in range(40)]
        writer.send_signal(signal.SIGKILL)
        acknowledged += writer.stdout.read().split()
    memory = open_memory()
    assert [record.id for record in memory.records()][: len(acknowledged)] == acknowledged
    assert (
        memory.recall("Parcel ZX-00039 left the depot", subject="s3").evidence[0].record.id
        == acknowledged[39]
    )
    assert memory.verify().ok
