"""Runs `attestmem`, of this commit or an earlier one, and keeps its CPU time in the models in a file.

python speed_served.py FILE ARGUMENT...
"""

import runpy
import sys
import threading
import time
from typing import Any

import numpy as np

from attestmem.models.encoder import Encoder

_run, _adding = Encoder.run, threading.Lock()
_spent = np.memmap(sys.argv.pop(1), np.float64, "w+", shape=1)


def _timed(*arguments: Any) -> Any:
    """The models of `fast` run on the thread that calls them."""
    start = time.thread_time()
    try:
        return _run(*arguments)
    finally:
        with _adding:
            _spent[0] += time.thread_time() - start


Encoder.run = _timed
runpy.run_module("attestmem", run_name="__main__")
