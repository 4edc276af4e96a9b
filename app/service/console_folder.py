"""The temporary folder for the console's sessions. If its server is killed, the next to start removes it."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

_PREFIX, _LOCK = "attestmem-console-", "server.lock"


def _remove_abandoned() -> None:
    for folder in Path(gettempdir()).glob(f"{_PREFIX}*"):
        # The lock is refused for as long as the folder's server lives.
        with suppress(OSError):
            if folder.lstat().st_uid == os.getuid():
                with (folder / _LOCK).open("rb") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)


@contextmanager
def console_folder() -> Iterator[Path]:
    _remove_abandoned()
    with TemporaryDirectory(prefix=_PREFIX) as folder, (draft := Path(folder, "starting")).open("wb") as lock:
        # It gets its name only once it is locked, or a server that starts meanwhile would remove the folder.
        fcntl.flock(lock, fcntl.LOCK_EX)
        draft.rename(draft.with_name(_LOCK))
        yield Path(folder)
