"""The listening socket. It sheds surplus connections, so that they never take the store's descriptors."""

import logging
import os
import resource
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from attestmem.ledger.errors import ServiceUnavailable

logger = logging.getLogger(__name__)

BACKLOG = 2048
_QUIET_SECONDS = 60


@dataclass(slots=True)
class Peer:
    """An accepted connection. It counts from then on, and so also while TLS is being set up."""

    socket: socket.socket
    has_called: bool = False
    idle_since: float | None = field(default_factory=time.monotonic)
    """None during a call."""


class Listener(socket.socket):
    """It is used from the event loop alone."""

    def __init__(self, bound: socket.socket, most: int) -> None:
        super().__init__(fileno=bound.detach())
        allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._most = most if allowed == resource.RLIM_INFINITY else min(most, allowed // 2)
        self._quiet_until, self._has_accepted = 0.0, False
        self.peers: dict[int, Peer] = {}

    def accept(self) -> tuple[socket.socket, Any]:
        # The loop accepts until it is told to wait. One at a time, it frees a shed connection's descriptor
        # before the next, and leaves other processes their share.
        if self._has_accepted:
            self._has_accepted = False
            raise BlockingIOError
        connection, address = super().accept()
        if len(self.peers) >= self._most:
            self.peers = {number: peer for number, peer in self.peers.items() if peer.socket.fileno() >= 0}
        if len(self.peers) >= self._most and not self._shed_one():
            connection.close()
            raise BlockingIOError
        self.peers[connection.fileno()] = Peer(connection)
        self._has_accepted = True
        return connection, address

    def _shed_one(self) -> bool:
        """End the connection that has been idle for longest, and first one that never made a call."""
        if (now := time.monotonic()) > self._quiet_until:
            self._quiet_until = now + _QUIET_SECONDS
            logger.warning("At the limit of %d connections, so surplus ones are closed.", self._most)
        idle = [(peer.has_called, peer.idle_since, n) for n, peer in self.peers.items() if peer.idle_since]
        if idle:
            with suppress(OSError):
                self.peers.pop(min(idle)[2]).socket.shutdown(socket.SHUT_RDWR)
        return bool(idle)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        bound = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "there is no such address"
        raise ServiceUnavailable(f"cannot listen on {host} port {port}: {cause}") from None
    # Connections inherit this. Without it, a reply's body waits 40 ms for its headers to be acknowledged.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound
