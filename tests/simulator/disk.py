"""A disk that knows what has been flushed, and that can fail at any step.

It stands between the store and the system's calls. For the keys and the anchor it keeps what a power cut is
sure to leave: each file's content as of its last flush, and each folder's list as of its own.
SQLite's commits are taken to be atomic and durable, and are steps too.
"""

import errno
import os
import sqlite3
import stat
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from sqlalchemy import Engine, event
from sqlalchemy.exc import OperationalError

_REAL = {
    name: getattr(os, name)
    for name in ("pwrite", "fsync", "replace", "unlink", "rmdir", "ftruncate", "statvfs")
}


class Killed(Exception):
    """From the first of these on, nothing reaches the disk, whoever catches it."""


@dataclass
class _File:
    descriptor: int
    """Held open, so that its number is not given to another file, and it can be read after its removal."""
    flushed: bytes = b""
    unflushed: list = field(default_factory=list)

    def read(self):
        return os.pread(self.descriptor, os.fstat(self.descriptor).st_size, 0)

    def after(self, writes, size):
        data = bytearray(self.flushed)
        for at, written in writes:
            data[: at + len(written)] = data[:at].ljust(at, b"\0") + written
        return bytes(data if size is None else data[:size].ljust(size, b"\0"))


class Disk:
    def __init__(self, store):
        self.store = store
        self._roots = tuple(f"{store}/{name}" for name in ("keys", "anchor", "restoring/anchor"))
        self._files, self._listed = {}, {}
        self.heal()

    def heal(self):
        self.fault, self._countdown, self.struck, self.steps = None, 0, False, 0

    def arm(self, fault, step):
        """A `kill`, a `full` disk or a failed `fsync`, at this step from now."""
        self.fault, self._countdown = fault, step

    def _strikes(self, *faults):
        if threading.current_thread() is threading.main_thread():
            self.steps += 1
            self._countdown -= 1
            if self.fault in faults and self._countdown < 0 and not self.struck:
                self.struck = True
                return True
        return self.struck and self.fault in faults and self.fault != "fsync"

    def _step(self, *faults):
        if self._strikes("kill", *faults):
            if self.fault == "kill":
                raise Killed
            code = errno.ENOSPC if self.fault == "full" else errno.EIO
            raise OSError(code, os.strerror(code))

    def _file(self, path):
        number = os.stat(path).st_ino  # noqa: PTH116
        if number not in self._files:
            self._files[number] = _File(os.open(path, os.O_RDONLY))
        return self._files[number]

    def _list(self, folder):
        return {each.name: self._file(each.path) for each in os.scandir(folder) if each.is_file()}

    def _folders(self):
        return [folder for root in self._roots for folder, _, _ in os.walk(root)]

    def _pwrite(self, descriptor, data, at):
        path = os.readlink(f"/proc/self/fd/{descriptor}")  # noqa: PTH115
        self._step("full")
        if path.startswith(self._roots):
            self._file(f"/proc/self/fd/{descriptor}").unflushed.append((at, data))
        return _REAL["pwrite"](descriptor, data, at)

    def _fsync(self, descriptor):
        path = os.readlink(f"/proc/self/fd/{descriptor}")  # noqa: PTH115
        if not path.startswith(self._roots):
            self._step("fsync")
        elif stat.S_ISDIR(os.fstat(descriptor).st_mode):
            self._step("fsync")
            self._listed[path] = self._list(path)
        else:
            file = self._file(path)
            try:
                self._step("fsync")
            except OSError:
                file.unflushed = []  # As on Linux: they can still be read, but no later flush writes them.
                raise
            file.flushed, file.unflushed = file.after(file.unflushed, os.fstat(descriptor).st_size), []

    def _statvfs(self, path):
        real = _REAL["statvfs"](path)
        return (
            os.statvfs_result((*real[:3], 0, 0, *real[5:])) if self.struck and self.fault == "full" else real
        )

    def _stepping(self, name):
        def call(target, *arguments, **options):
            # The system lets go of a dead process's locks.
            if "lock" not in str(target):
                self._step()
            return _REAL[name](target, *arguments, **options)

        return call

    def _statement(self, connection, cursor, statement, *_):
        if statement == "COMMIT":
            try:
                self._step("full")
            except OSError:
                full = sqlite3.OperationalError("database or disk is full")
                full.sqlite_errorcode = sqlite3.SQLITE_FULL
                raise OperationalError(statement, None, full) from None

    @contextmanager
    def installed(self):
        calls = {name: self._stepping(name) for name in _REAL}
        calls |= {"pwrite": self._pwrite, "fsync": self._fsync, "statvfs": self._statvfs}
        with ExitStack() as undo:
            undo.enter_context(mock.patch.multiple(os, **calls))
            event.listen(Engine, "before_cursor_execute", self._statement)
            undo.callback(event.remove, Engine, "before_cursor_execute", self._statement)
            undo.callback(self._forget)
            yield

    def _forget(self):
        for file in self._files.values():
            os.close(file.descriptor)
        self._files, self._listed = {}, {}

    def settle(self):
        """Take all that is there as flushed."""
        self._forget()
        self._listed = {folder: self._list(folder) for folder in self._folders()}
        for file in self._files.values():
            file.flushed = file.read()

    def cut_power(self, chance):
        """Each write, and each change to a folder, that was not flushed is kept or lost on its own."""
        kept = chance.choice([0, 0.5])
        for folder in self._folders():
            flushed, present = self._listed.get(folder, {}), self._list(folder)
            for name in sorted({*flushed, *present}):
                file = (present if chance.random() < kept else flushed).get(name)
                data = file and file.after([each for each in file.unflushed if chance.random() < kept], None)
                if file is not present.get(name) or (file and data != file.read()):
                    Path(folder, name).unlink(missing_ok=True)
                    if file:
                        Path(folder, name).write_bytes(data)
        self.settle()
