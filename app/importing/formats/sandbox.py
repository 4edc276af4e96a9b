"""Parsers of PDF, Office, HTML and mail run in a process of their own, with bounded memory and time.

So one that crashes, hangs or is handed a file that unpacks without end costs only that file. The process
has no store open and no secret in its environment, and its replies are JSON, which can run nothing.
"""

import gc
import json
import os
import resource
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from importlib import import_module
from typing import Any

from attestmem.importing.formats.limits import MIB, Unreadable
from attestmem.ledger.errors import InvalidInput

MAX_MEMORY_BYTES = 1_536 * MIB
# Of processor time, for a start. A parser asks for more as it gets on, with `allow`.
SECONDS = 10
# By the clock, for a process that has stopped without using the processor.
MAX_WAIT_SECONDS = 1_800

_START = (
    "import sys; sys.path[:] = sys.argv[1:]; from attestmem.importing.formats.sandbox import serve; serve()"
)
_TOO_LARGE = (
    f"The file is damaged, or needs more than {MAX_MEMORY_BYTES // MIB:,} MiB of memory once unpacked. "
    "Its parser was stopped."
)
_serving = False


class Sandbox:
    """The process starts with the first call, and again after one that killed it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, parser: str, data: bytes, *arguments: Any) -> Any:
        """`parser(data, *arguments)`, as JSON gives it back.

        The parser is given by its name in this folder, so that only the other process loads its library.
        """
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # A parser's complaints may quote the file.
            env={name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_"))},
        )
        assert process.stdin and process.stdout
        request = json.dumps([*parser.rsplit(".", 1), len(data), arguments])
        watch = threading.Timer(MAX_WAIT_SECONDS, process.kill)
        watch.start()
        try:
            with suppress(BrokenPipeError):
                process.stdin.writelines([request.encode(), b"\n", data])
                process.stdin.flush()
            reply = process.stdout.readline()
        finally:
            watch.cancel()
        if not reply.endswith(b"\n"):
            late = process.wait() in (-signal.SIGPROF, -signal.SIGKILL)
            self.close()
            raise Unreadable(
                "The file took too long to read. Its parser was stopped." if late else _TOO_LARGE
            )
        outcome, value = json.loads(reply)
        if outcome != "read":
            raise (Unreadable if outcome == "unreadable" else InvalidInput)(value)
        return value

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(BrokenPipeError), process:
                pass  # Leaving the block closes the pipes and waits.


def allow(seconds: float) -> None:
    """Give the running parser this much processor time from now. The signal then ends the process."""
    if _serving:
        signal.setitimer(signal.ITIMER_PROF, seconds)


def serve() -> None:
    global _serving
    _serving = True
    for kind, most in ((resource.RLIMIT_AS, MAX_MEMORY_BYTES), (resource.RLIMIT_CORE, 0)):
        with suppress(ValueError, OSError):  # The limit is lower already, or the system has none.
            resource.setrlimit(kind, (most, most))
    # A large document is millions of objects that all stay alive, and each collection would visit them.
    gc.set_threshold(100_000, 50, 100)
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(2, 1)  # What a library prints must not pass for a reply.
    while line := requests.readline():
        module, name, size, arguments = json.loads(line)
        parser = getattr(import_module(f"{__package__}.{module}"), name)
        allow(SECONDS + 2 * size / MIB)
        try:
            reply = ["read", parser(requests.read(size), *arguments)]
        except InvalidInput as error:
            reply = ["unreadable" if isinstance(error, Unreadable) else "invalid", str(error)]
        except MemoryError:
            reply = ["unreadable", _TOO_LARGE]
        except RecursionError:
            reply = ["unreadable", "The file's parts are nested too deeply."]
        except Exception as error:  # Parsers raise errors of any type on a damaged file.
            reply = ["unreadable", f"The file is damaged: its parser raised {type(error).__name__}."]
        print(json.dumps(reply, ensure_ascii=False), file=replies, flush=True)
