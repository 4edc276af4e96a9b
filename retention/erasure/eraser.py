"""Taking an erasure from requested to certified. Each step can be repeated, so a crash only delays it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from filelock import Timeout
from sqlalchemy import func, select

from attestmem.ledger import signing, tree, volumes
from attestmem.ledger.clock import from_micros
from attestmem.ledger.errors import AttestmemError, DiskFull, ErasureIncomplete, NotFound
from attestmem.ledger.events.erasure import (
    ErasureCertified,
    ErasureVerified,
    KeysDestroyed,
    PartitionsRebuilt,
)
from attestmem.ledger.events.log import LogRestored
from attestmem.ledger.files import anchor
from attestmem.ledger.proofs.notes import encode
from attestmem.ledger.storage.database import AnyRow
from attestmem.ledger.timekeeper import at_any_time
from attestmem.projections import retirement
from attestmem.projections.index.points import read_points
from attestmem.projections.session import Reading
from attestmem.projections.store import Store
from attestmem.projections.tables import placement
from attestmem.projections.tables.erasures import UNDER_WAY, erasures
from attestmem.projections.tables.record_tables import records, versions
from attestmem.retention.erasure import account, request
from attestmem.retention.erasure.certificate import (
    CHECKED,
    CHECKED_AFTER_RESTORE,
    LIMITS,
    NOTICES_OPEN,
    Certificate,
)
from attestmem.retention.erasure.keys import Probes, destroy_keys, flush_partitions, logged
from attestmem.retention.erasure.scan import PROBE_SIZE, scan
from attestmem.retention.notices.outbox import holding

Step = TypeVar("Step", PartitionsRebuilt, ErasureVerified)

SPARED = (
    "Other people's records that mention the person, and are inside their minimum keep time, stay until an "
    "officer approves their destruction."
)


def _step(reading: Reading, erasure: AnyRow, kind: type[Step]) -> Step:
    entries = reading.ledger.entries(reading.connection, erasure.started, types=[kind])
    return next(entry.event for entry in entries if entry.event.erasure == erasure.id)


def certificate_of(reading: Reading, erasure: str) -> Certificate:
    wanted = select(erasures.c.certified).where(erasures.c.id == erasure)
    position = reading.connection.scalar(wanted) if erasure.isalnum() else None
    entry = None if position is None else reading.ledger.entry(reading.connection, position)
    if entry is None:
        raise NotFound("there is no such certificate")
    return Certificate.read(entry.event.certificate)


@contextmanager
def _incomplete_if_files_fail() -> Iterator[None]:
    try:
        yield
    except (DiskFull, OSError) as error:
        cause = volumes.shortage(error, Path()) or error
        raise ErasureIncomplete(f"the records are unreadable, but a file failed: {cause}") from None


class Eraser:
    """`before_destroying` is the last chance to read the records, which cause attribution needs."""

    def __init__(self, store: Store, before_destroying: Callable[[], object]) -> None:
        self._store, self._before_destroying = store, before_destroying
        self._threads = threading.Lock()

    def _under_way(self) -> list[str]:
        with self._store.reading() as reading:
            unfinished = select(erasures.c.id).where(erasures.c.state.in_(UNDER_WAY))
            return list(reading.connection.scalars(unfinished.order_by(erasures.c.started)))

    def _progress(self) -> list[int | None]:
        with self._store.reading() as reading:
            steps = (KeysDestroyed, PartitionsRebuilt, ErasureCertified)
            latest = (reading.ledger.latest(reading.connection, step) for step in steps)
            return [entry.position if entry else None for entry in latest]

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Wait for another process's erasure for as long as it moves on."""
        lock, seen = self._store.ledger.anchor.erasing(), None
        while True:
            try:
                held = lock.acquire(timeout=0 if seen is None else anchor.LOCK_SECONDS)
                break
            except Timeout:
                if seen == (seen := self._progress()):
                    raise ErasureIncomplete(
                        "the records are unreadable, but another process is still erasing. The erasure is "
                        "finished when that process goes on or ends"
                    ) from None
        with held:
            yield

    def finish(self) -> int:
        """Finish every erasure under way, oldest first, and count them."""
        if not self._under_way():
            return 0
        with self._threads, self._turn(), at_any_time():
            unfinished = self._under_way()
            if unfinished:
                with _incomplete_if_files_fail():
                    self._before_destroying()
            failure: AttestmemError | None = None
            for erasure in unfinished:
                try:
                    # A later erasure may have left records to an earlier one, so it is not certified first.
                    with _incomplete_if_files_fail():
                        self._advance(erasure, certify=failure is None)
                except AttestmemError as error:
                    failure = failure or error
            if failure:
                raise failure
        return len(unfinished)

    def _advance(self, erasure_id: str, *, certify: bool) -> None:
        """The steps of an erasure whose records are withdrawn. After a crash it goes on from its state."""
        with self._store.reading() as reading:
            erasure = reading.connection.execute(select(erasures).filter_by(id=erasure_id)).one()
        # 1. Check against the log that no record was left out.
        if erasure.state == "requested":
            self._require_complete(erasure)
        if erasure.state in ("requested", "keys_destroyed"):
            # 2. Show that a scan finds the keys and the vectors. Then destroy the keys, and what they sealed.
            destroy_keys(self._store, erasure)
            # 3. Build each partition that held the vectors afresh, without them.
            self._rebuild(erasure)
        # 4. Remove the old partitions, and show that the same scan now finds nothing.
        if erasure.state != "verified":
            self._verify(erasure)
        # 5. If as many records went as the log says had to, sign the certificate.
        if certify:
            self._certify(erasure)

    def _require_complete(self, erasure: AnyRow) -> None:
        with self._store.reading() as reading:
            if account.is_complete(reading, erasure):
                return
        # Tables that have been mended since the request may show more.
        with self._store.writing() as writing:
            request.extend(writing, erasure.by, erasure)
            writing.flush()
            if not account.is_complete(writing, erasure):
                raise account.unaccounted()

    def _rebuild(self, erasure: AnyRow) -> None:
        theirs = versions.c.created.in_(select(records.c.created).where(records.c.erasure == erasure.id))
        homes = select(versions.c.partition, func.count(), func.sum(versions.c.passages)).where(theirs)
        homes = homes.group_by(versions.c.partition)
        with self._store.reading() as reading:
            for number, _, points in reading.connection.execute(homes).all():
                if (old := placement.partition(reading.connection, number)) and old.points > points:
                    self._store.index.prepare(reading, old.after(erasure.id))
        with self._store.writing() as writing:
            found = writing.connection.execute(homes).all()
            count = writing.connection.scalar(select(func.count()).where(records.c.erasure == erasure.id))
            writing.append(
                PartitionsRebuilt(
                    erasure=erasure.id,
                    partitions=tuple(row[0] for row in found),
                    records=count or 0,
                    versions=sum(row[1] for row in found),
                )
            )

    def _verify(self, erasure: AnyRow) -> None:
        store, index = self._store, self._store.index
        with store.reading() as reading:
            index.retire(reading, everywhere=True)
            steps = logged(reading, erasure)
            sealed = reading.ledger.parts(reading.connection, "probes", [step.position for step in steps])
            restored = reading.ledger.latest(reading.connection, LogRestored)
            since = restored.position if restored else 0
            if any(step.position > since and step.position not in sealed for step in steps):
                raise ErasureIncomplete("the probes of an erasure are missing; run `attestmem verify`")
            probes = [Probes.model_validate_json(data) for data in sealed.values()]
            homes = set(_step(reading, erasure, PartitionsRebuilt).partitions).union(
                *(p.partitions for p in probes)
            )
            flush_partitions(store, reading, homes)
            slots = [slot for step in steps for slot in step.event.slots]
            retirement.destroy(store, slots)  # Again, or a key that a scan once found would stay for ever.
            copies = filter(Path.exists, reading.ledger.anchor.name_keys(reading.vault).files(slots))
            keys = scan([*reading.vault.files(slots), *copies], {key for each in probes for key in each.keys})
            vectors = scan(
                index.contents(reading, sorted(homes)), {v for each in probes for v in each.vectors}
            )
            # Another record with the same text has the same vector, and has a right to it.
            for number in homes if vectors.found else ():
                for batch in read_points(reading, number):
                    vectors.found -= {index.encode(point.dense)[:PROBE_SIZE] for point in batch}
        if keys.found or vectors.found:
            raise ErasureIncomplete(
                f"the records are unreadable, but the scan still found {len(keys.found)} of their keys and "
                f"{len(vectors.found)} of their vectors. Run `attestmem rebuild`, which goes on with the "
                "erasure"
            )
        with store.writing() as writing:
            scanned = {"files_scanned": keys.files + vectors.files, "bytes_scanned": keys.size + vectors.size}
            writing.append(ErasureVerified(erasure=erasure.id, **scanned))
            retirement.retire(writing, "erasure_checked", sorted({step.event.probe_slot for step in steps}))

    def _certify(self, erasure: AnyRow) -> None:
        ledger = self._store.ledger
        with self._store.reading() as reading:
            steps = [entry.event for entry in logged(reading, erasure)]
            rebuilt, verified = (
                _step(reading, erasure, PartitionsRebuilt),
                _step(reading, erasure, ErasureVerified),
            )
            if rebuilt.records != len(account.withdrawn(reading, erasure)):
                raise account.unaccounted()
            size = ledger.size(reading.connection)
            root = tree.root(reading.connection, size)
            restored = ledger.latest(reading.connection, LogRestored)
        retirement.destroy(self._store, {step.probe_slot for step in steps})
        destroyed, seen = sum(len(step.slots) for step in steps), sum(step.keys_seen for step in steps)
        # The control needs the keys, and the scan its probes. A restore may have come with neither.
        uncontrolled = restored is not None and (seen < destroyed or erasure.started < restored.position)
        with self._store.writing() as writing:
            identity = signing.identity(ledger, writing.connection)
            notices = holding(writing, erasure.id)
            caveats = [NOTICES_OPEN] * bool(notices) + [SPARED] * bool(account.spared(writing, erasure))
            certificate = Certificate.sign(
                identity.signer,
                id=erasure.id,
                origin=identity.origin,
                ground=erasure.ground,
                requested_at=from_micros(erasure.requested_at),
                completed_at=from_micros(max(writing.now, writing.transaction.time)),
                records_erased=rebuilt.records,
                versions_erased=rebuilt.versions,
                keys_destroyed=destroyed,
                partitions_rebuilt=len(rebuilt.partitions),
                keys_found_before=seen,
                vectors_found_before=sum(step.vectors_seen for step in steps),
                files_scanned=verified.files_scanned,
                bytes_scanned=verified.bytes_scanned,
                log_size=size,
                log_root=encode(root),
                checked=(*(CHECKED_AFTER_RESTORE if uncontrolled else CHECKED), *self._store.index.checked),
                limits=(*LIMITS, *self._store.index.unchecked, *caveats),
                notices_open=notices,
            )
            writing.append(
                ErasureCertified(erasure=erasure.id, records=rebuilt.records, certificate=certificate.note)
            )
        signing.advance_anchor(ledger)
