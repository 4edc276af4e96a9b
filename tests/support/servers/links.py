"""A loopback port that passes connections on to another, and can be told to refuse or to freeze some."""

import socket
import threading
from contextlib import contextmanager, suppress
from pathlib import Path


def is_of(port, process):
    """Whether the connection from this loopback port is that process's."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    sockets = {f"socket:[{row[9]}]" for row in rows if row[1] == f"0100007F:{port:04X}"}
    for descriptor in Path(f"/proc/{process}/fd").iterdir():
        with suppress(FileNotFoundError):
            if str(descriptor.readlink()) in sockets:
                return True
    return False


class Link:
    def __init__(self, target, host="127.0.0.1"):
        self._target, self._listener = (host, target), socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._callers, self._barred = {}, lambda port: False
        self._frozen, self.freezes_new_ones = set(), False

    def freeze(self, *, new_ones):
        """A frozen connection stays open, and nothing gets through."""
        self.freezes_new_ones = new_ones
        self._frozen.update(list(self._callers.values()))

    def bar(self, barred=lambda port: False):
        """Ends and refuses the connections from these ports."""
        self._barred = barred
        for port in filter(barred, list(self._callers)):
            _end(self._callers.pop(port))

    def _serve(self):
        with suppress(OSError):
            while True:
                near, (_, port) = self._listener.accept()
                self._callers[port] = near
                if self.freezes_new_ones:
                    self._frozen.add(near)
                threading.Thread(target=self._connect, args=(near, port), daemon=True).start()

    def _connect(self, near, port):
        with near, suppress(OSError), socket.create_connection(self._target) as far:
            if not self._barred(port):
                threading.Thread(target=self._pass_on, args=(far, near, near), daemon=True).start()
                self._pass_on(near, far, near)

    def _pass_on(self, source, target, caller):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if caller not in self._frozen:
                    target.sendall(data)
        _end(target)

    @contextmanager
    def running(self):
        threading.Thread(target=self._serve, daemon=True).start()
        with self._listener:
            try:
                yield self
            finally:
                self.bar(lambda port: True)
                _end(self._listener)


def _end(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
