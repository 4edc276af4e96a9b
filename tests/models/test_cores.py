import threading

import pytest

from attestmem.models.cores import Cores


def test_results_keep_their_order():
    assert Cores(3).map(str, range(500)) == list(map(str, range(500)))
    assert Cores(3).map(str, []) == []


def test_idle_cores_work_together_also_after_a_failure():
    cores, together = Cores(3), threading.Barrier(3)
    with pytest.raises(ZeroDivisionError):
        cores.map(lambda each: 1 / each, [0])
    assert sorted(cores.map(lambda _: together.wait(30), range(3))) == [0, 1, 2]


def test_a_short_call_does_not_wait_for_a_long_one_that_has_every_core():
    cores, begun, done = Cores(2), threading.Barrier(3), threading.Event()
    long = threading.Thread(target=cores.map, args=(lambda _: (begun.wait(30), done.wait(30)), range(2)))
    long.start()
    begun.wait(30)
    assert cores.map(lambda _: threading.current_thread(), range(4)) == [threading.current_thread()] * 4
    done.set()
    long.join()


def test_a_helpers_failure_reaches_the_caller():
    caller, both = threading.current_thread(), threading.Barrier(2)

    def work(_):
        both.wait(30)
        return 1 / (threading.current_thread() is caller)

    with pytest.raises(ZeroDivisionError):
        Cores(2).map(work, range(2))
