"""Spreads a model's inputs over the cores that are idle."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_MOST = 8


class Cores:
    """The caller works too, and takes only helpers that are free. So a recall never waits for an import."""

    def __init__(self, count: int | None = None) -> None:
        every = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.count = count or min(_MOST, every)
        self._pool = ThreadPoolExecutor(self.count, thread_name_prefix="attestmem-model")
        self._busy, self._counting = 0, threading.Lock()

    def map(self, work: Callable[[_In], _Out], items: Sequence[_In]) -> list[_Out]:
        waiting, results = deque(enumerate(items)), dict[int, _Out]()

        def take() -> tuple[int, _In] | None:
            with suppress(IndexError):
                return waiting.popleft()
            return None

        def work_through() -> None:
            try:
                while each := take():
                    results[each[0]] = work(each[1])
            finally:
                waiting.clear()
                with self._counting:
                    self._busy -= 1

        with self._counting:
            wanted = max(0, min(len(items), self.count - self._busy) - 1)
            self._busy += 1 + wanted
        helpers = [self._pool.submit(work_through) for _ in range(wanted)]
        work_through()
        for helper in helpers:
            helper.result()
        return [results[at] for at in range(len(items))]
