"""The HTTP connection: uvicorn's own, which bounds the size of headers, with a bound on their time too."""

import asyncio
import socket
import time
from typing import Any

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from attestmem.service import problems
from attestmem.service.listener import Listener, Peer


class Connection(H11Protocol):
    _hanging_up: asyncio.TimerHandle | None = None
    _peer: Peer | None = None

    def __init__(self, listener: socket.socket, **options: Any) -> None:
        super().__init__(**options)
        self._listener = listener

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if isinstance(self._listener, Listener):
            self._peer = self._listener.peers.get(transport.get_extra_info("socket").fileno())
        self.access_log = False  # uvicorn's has URLs, and comes back on if anyone gives its logger a handler.
        self._watch()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._watch()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._note_activity()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._hanging_up:
            self._hanging_up.cancel()

    def _has_no_call(self) -> bool:
        """Headers are awaited, or the rest of a body that was refused."""
        return self.conn.their_state is h11.IDLE or self.conn.our_state is h11.DONE

    def _note_activity(self) -> None:
        if (peer := self._peer) is None:
            return
        if self._has_no_call():
            peer.idle_since = peer.idle_since or time.monotonic()
        else:
            peer.has_called, peer.idle_since = True, None

    def _watch(self) -> None:
        self._note_activity()
        if self._has_no_call():
            if self._hanging_up is None:
                self._hanging_up = self.loop.call_later(self.timeout_keep_alive, self._hang_up)
        elif self._hanging_up:
            self._hanging_up.cancel()
            self._hanging_up = None

    def _hang_up(self) -> None:
        self._hanging_up = None
        if self._has_no_call():
            self.transport.close()

    def send_400_response(self, msg: str) -> None:
        if self.conn.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            reply = problems.malformed().response()
            head = b"".join(b"%s: %s\r\n" % header for header in reply.raw_headers)
            self.transport.write(b"HTTP/1.1 400 Bad Request\r\n%s\r\n%s" % (head, reply.body))
        self.transport.close()
