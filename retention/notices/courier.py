"""Sending notices as webhooks: at least once, and in order for each subject.

A notice is closed only after its consumer has answered, so a crash in between sends it again.
"""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

from filelock import FileLock, Timeout
from sqlalchemy import exists, select

from attestmem.ledger.clock import SECOND
from attestmem.ledger.events.notices import DeliveryFailed
from attestmem.ledger.storage.database import AnyRow
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables.notices import OPEN, notices
from attestmem.retention.notices import closing, consumers, outbox, webhook

_LONGEST_WAIT = 6 * 60 * 60
# With so many waiting for a retry, the consumer itself is failing, and is sent no others meanwhile.
_MOST_FAILING = 20
_OUT_OF_SERVICE = (None, HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.GONE)
# Then the other consumers get their turn.
_MOST_PER_ROUND = 200
_MOST_THREADS = 8


def wait_after(failures: int, asked: int) -> float:
    """In seconds: it doubles with each failure, less up to a fifth, so that retries do not come together."""
    return min(max(min(2**failures, _LONGEST_WAIT) * random.uniform(0.8, 1), asked), _LONGEST_WAIT)


def _next(reading: Reading, consumer: str, since: int | None) -> AnyRow | None:
    """The notice to send now. With `since`, only a failure from that position on makes one wait."""
    theirs = select(notices).where(OPEN, notices.c.consumer == consumer, notices.c.lapses_at > reading.now)
    waits = notices.c.retry_at > reading.now
    if since is not None:
        failed = reading.ledger.entries(reading.connection, since, types=[DeliveryFailed])
        waits = notices.c.id.in_([entry.event.notice for entry in failed])
    waiting = reading.connection.execute(theirs.where(waits).limit(_MOST_FAILING)).all()
    if len(waiting) == _MOST_FAILING or any(row.status in _OUT_OF_SERVICE for row in waiting):
        return None
    earlier = notices.alias()
    behind = exists().where(
        earlier.c.subject == notices.c.subject,
        earlier.c.consumer == consumer,
        earlier.c.state == "open",
        earlier.c.position < notices.c.position,
    )
    return reading.connection.execute(theirs.where(~waits, ~behind).order_by("position").limit(1)).first()


class Courier:
    """`stopping` ends a round early."""

    def __init__(self, store: Store, stopping: threading.Event | None = None) -> None:
        self._store, self._stopping = store, stopping or threading.Event()

    def deliver(self, *, at_once: bool = False) -> None:
        """Let old notices lapse, and send those that are due or, `at_once`, all that are open."""
        with self._store.reading() as reading:
            if not reading.connection.scalar(select(notices.c.id).where(OPEN).limit(1)):
                return
        closing.lapse(self._store)
        with self._store.reading() as reading:
            since = reading.ledger.size(reading.connection) if at_once else None
            due = [
                row
                for row in consumers.registered(reading)
                if row.endpoint and _next(reading, row.consumer, since)
            ]
        # Side by side, so that a consumer that hangs delays no other by more than one timeout.
        with ThreadPoolExecutor(_MOST_THREADS, "attestmem-webhook") as threads:
            list(threads.map(lambda row: self._serve(row, since), due))

    def _serve(self, consumer: AnyRow, since: int | None) -> None:
        """One process at a time sends to a consumer, which keeps the order."""
        lock = FileLock(self._store.ledger.anchor.folder / f"sending-{consumer.consumer}.lock")
        try:
            with lock.acquire(timeout=0 if since is None else 60):
                self._send_due(consumer, since)
        except Timeout:
            return

    def _send_due(self, consumer: AnyRow, since: int | None) -> None:
        with self._store.reading() as reading:
            url, secret = consumers.url_of(reading, consumer), consumers.secret_of(reading, consumer)
        if url is None or secret is None:
            return
        with webhook.client_for(url) as client:
            for _ in range(_MOST_PER_ROUND):
                with self._store.reading() as reading:
                    row = _next(reading, consumer.consumer, since)
                    if (
                        row is None
                        or self._stopping.is_set()
                        or consumer not in consumers.registered(reading)
                    ):
                        return
                    opened = outbox.opened(reading, [row])
                for notice in opened:
                    self._note(row, webhook.send(client, url, secret, notice))

    def _note(self, row: AnyRow, reply: webhook.Reply) -> None:
        if reply.confirms:
            closing.confirm(self._store, row.consumer, row.id)
            return
        with self._store.writing() as writing:
            retry_at = writing.now + round(wait_after(row.failures + 1, reply.wait) * SECOND)
            if reply.status == HTTPStatus.GONE:
                retry_at = row.lapses_at
            writing.append(DeliveryFailed(notice=row.id, status=reply.status, retry_at=retry_at))
