"""From the keys of names and identifiers to the subjects that may have them.

The table lives in memory, and is read from the log at a process's first use. On disk it would be one more
thing that an erasure must wipe, and a database keeps what it has deleted. It holds handles and hashes, but no
text. Nothing is ever taken out of it, so the caller checks each hit against the sealed names.
"""

import threading
from array import array
from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import select

from attestmem.ledger.events.log import NameRegistered
from attestmem.ledger.events.people import PersonRegistered
from attestmem.ledger.log import Ledger
from attestmem.ledger.storage.database import chunks
from attestmem.projections.session import Reading
from attestmem.projections.tables.names import names
from attestmem.projections.tables.people import registrations
from attestmem.records.people import spelling
from attestmem.records.people.register import Identity


def subject_keys(subject: str) -> list[str]:
    return spelling.name_keys(subject) if spelling.is_wordy(subject) else spelling.identifier_keys(subject)


def full_name_keys(name: str) -> list[str]:
    """Keys that no longer name shares, so that a limit on results never cuts off the closest."""
    return [f"full {key}" for key in spelling.name_keys(name)[:1]]


def identity_keys(identity: Identity) -> Iterator[str]:
    for name in identity.names:
        yield from full_name_keys(name)
        yield from (*spelling.name_keys(name), *spelling.short_name_keys(name), *spelling.part_keys(name))
    for identifier in identity.identifiers:
        yield from spelling.identifier_keys(identifier)


def _logged(reading: Reading, start: int, end: int) -> Iterator[tuple[str, Iterable[str]]]:
    """The handle and the keys of each subject and each registration between two positions."""
    subjects = select(names.c.position, names.c.handle).filter_by(kind="subject")
    entries = select(registrations.c.position, registrations.c.subject)
    for part, query in (("name", subjects), ("identity", entries)):
        new = query.where(query.selected_columns.position.between(start, end - 1))
        for chunk in chunks(reading.connection.execute(new).all()):
            handles = {row.position: row[1] for row in chunk}
            for position, data in reading.ledger.parts(reading.connection, part, list(handles)).items():
                if part == "name":
                    yield handles[position], subject_keys(data.decode())
                else:
                    yield handles[position], identity_keys(Identity.model_validate_json(data))


class _Table:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reached = 0
        self._handles: list[str] = []
        self._hashes = np.empty(0, np.int64)
        """In order. `_owners` has, for each, a place in `_handles`."""
        self._owners = np.empty(0, np.int64)

    def _catch_up(self, reading: Reading) -> None:
        ledger, connection = reading.ledger, reading.connection
        size = ledger.size(connection)
        latest = (ledger.latest(connection, kind, size) for kind in (NameRegistered, PersonRegistered))
        end = max((entry.position + 1 for entry in latest if entry), default=0)
        if end <= self._reached:
            return
        hashes, owners = array("q"), array("q")
        for handle, keys in _logged(reading, self._reached, end):
            distinct = set(map(hash, keys))
            hashes.extend(distinct)
            owners.extend([len(self._handles)] * len(distinct))
            self._handles.append(handle)
        order = np.argsort(hashes, kind="stable")
        added = np.array(hashes)[order]
        places = np.searchsorted(self._hashes, added, side="right")
        self._owners = np.insert(self._owners, places, np.array(owners)[order])
        self._hashes = np.insert(self._hashes, places, added)
        self._reached = end

    def handles(self, reading: Reading, keys: Iterable[str]) -> list[str]:
        wanted = np.fromiter(map(hash, keys), np.int64)
        with self._lock:
            self._catch_up(reading)
            starts, ends = self._hashes.searchsorted(wanted), self._hashes.searchsorted(wanted, side="right")
            hit = starts < ends
            runs = [
                self._owners[start:end].tolist() for start, end in zip(starts[hit], ends[hit], strict=True)
            ]
            return list(dict.fromkeys(self._handles[owner] for run in runs for owner in run))


_TABLES: WeakKeyDictionary[Ledger, _Table] = WeakKeyDictionary()


def candidates(reading: Reading, keys: Iterable[str]) -> list[str]:
    """The handles that have or had one of the keys, in the order of the keys. Not for a `Writing`."""
    return _TABLES.setdefault(reading.ledger, _Table()).handles(reading, keys)
