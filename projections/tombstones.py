"""Keyed marks of the addresses that were erased. They expire, and say nothing of content.

They let an auditor learn that a question was about something erased, and stop a late retry from bringing
a record back. They live in the anchor, so no backup keeps them and no restore loses them.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from attestmem.inputs.words import fold, is_unspaced
from attestmem.ledger.clock import SECOND
from attestmem.ledger.errors import IntegrityError
from attestmem.ledger.events.upkeep import TombstonesRecorded
from attestmem.ledger.files.tags import ENTRY_SIZE, TagTable, entry_of, values_in
from attestmem.projections import settings
from attestmem.projections.content import Sealed
from attestmem.projections.session import Reading, Writing

Address = tuple[str, ...]
T = TypeVar("T")

_MOST_WORDS = 5
_MOST_UNSPACED = 12


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(text))


def spoken(name: str) -> str:
    """A name as a query may spell it: without case, spaces or punctuation."""
    return "".join(_words(name))


def phrases(query: str) -> set[str]:
    """Every short run of the query's words, in the form of `spoken`."""
    pieces = [piece for word in _words(query) for piece in _pieces(word)]
    found: set[str] = set()
    for start in range(len(pieces)):
        reach = _MOST_UNSPACED if is_unspaced(pieces[start]) else _MOST_WORDS
        found.update("".join(pieces[start:end]) for end in range(start + 1, start + reach + 1))
    return found


def _pieces(word: str) -> list[str]:
    """A word in an unspaced script may be several, so each of its characters stands alone."""
    pieces: list[str] = []
    for character in word:
        if pieces and not is_unspaced(character) and not is_unspaced(pieces[-1]):
            pieces[-1] += character
        else:
            pieces.append(character)
    return pieces


def of_subject(subject: str) -> list[Address]:
    return [("subject", subject), *([("spoken subject", spoken(subject))] if spoken(subject) else [])]


def of_repeats(record: Sealed) -> Iterator[Address]:
    """The addresses by which a repeat of this write is known."""
    if record.ref is not None:
        yield ("ref", record.subject, record.scope, record.ref)
    if record.retry:
        yield ("retry", record.subject, record.scope, *record.retry)


def of_record(record_id: str, record: Sealed) -> Iterator[Address]:
    yield from of_repeats(record)
    yield ("record", record_id)
    yield ("some of", record.subject)
    yield ("some of spoken", spoken(record.subject))
    if record.key is not None and spoken(record.key):
        yield ("key", record.subject, spoken(record.key))


def tag_of(reading: Reading, address: Address) -> bytes:
    return reading.vault.tag("tombstone", *address)


def recorded(reading: Reading) -> TombstonesRecorded | None:
    entry = reading.ledger.latest(reading.connection, TombstonesRecorded)
    return entry.event if entry else None


def _from_files(reading: Reading, read: Callable[[TombstonesRecorded], T]) -> T | None:
    """None where no tombstone was ever left."""
    state = reading.cached("tombstones", lambda: recorded(reading))
    while state is not None:
        try:
            return read(state)
        except IntegrityError:
            # A sweep may have replaced the file since this piece of work began.
            if state == (state := recorded(reading)):
                raise
    return None


def _times(reading: Reading, addresses: Iterable[Address]) -> list[int]:
    written = _from_files(reading, reading.ledger.anchor.tombstones.table)
    tables = [written] if written else []
    if isinstance(reading, Writing) and reading.tombstones:
        tables.append(unwritten := TagTable())
        for entry in reading.tombstones:
            unwritten.add(entry)
    tags = [tag_of(reading, each) for each in addresses] if tables else []
    return [time for table in tables for tag in tags for time in table.find(tag)]


def leave(writing: Writing, addresses: Iterable[Address]) -> None:
    leave_tags(writing, (tag_of(writing, each) for each in set(addresses)))


def leave_tags(writing: Writing, tags: Iterable[bytes]) -> None:
    # While the clock is in doubt the log's time lags, and a tombstone dated by it would expire early.
    time = max(writing.transaction.time, writing.now)
    writing.tombstones += [entry_of(tag, time) for tag in tags]


def stands(reading: Reading, addresses: Iterable[Address], *, at: int | None = None) -> bool:
    """Whether one of the addresses has a tombstone that has not expired, now or at the time `at`."""
    oldest = (at or reading.now) - settings.policy(reading).tombstone_age * SECOND
    return any(oldest < time and (at is None or time < at) for time in _times(reading, addresses))


def left_after(reading: Reading, addresses: Iterable[Address], time: int) -> bool:
    return any(left > time for left in _times(reading, addresses))


def mark_erasure(writing: Writing, name: str, time: int) -> None:
    """Note the log time at which an erasure of this name started."""
    writing.tombstones.append(entry_of(tag_of(writing, ("erasure of", name)), time))


def erasure_times(reading: Reading, name: str) -> list[int]:
    return _times(reading, [("erasure of", name)])


def entries(reading: Reading) -> bytes:
    """All of them, read from the disk and checked against the log."""
    return _from_files(reading, reading.ledger.anchor.tombstones.read) or b""


def replace_all(writing: Writing, kept: bytes) -> None:
    files = writing.ledger.anchor.tombstones
    writing.append(state := files.write_anew(kept))
    writing.afterwards.append(lambda: files.remove_others(state))


def salvage(writing: Writing, state: TombstonesRecorded | None) -> None:
    """Make whatever the files hold count from now on."""
    replace_all(writing, b"".join(writing.ledger.anchor.tombstones.unchecked(state)))


def write_out(writing: Writing) -> None:
    """Put those that this work has left on the disk, and log that they count."""
    if writing.tombstones:
        added, writing.tombstones = b"".join(writing.tombstones), []
        if state := recorded(writing):
            writing.append(writing.ledger.anchor.tombstones.append(state, added))
        else:
            replace_all(writing, added)


def wipe(reading: Reading, oldest: int, *, dry_run: bool) -> int:
    """Remove those left up to the time `oldest`, and count them. All but a dry run need a `Writing`."""
    data = entries(reading)
    due = values_in(data) <= oldest
    if due.any() and not dry_run:
        assert isinstance(reading, Writing)
        replace_all(reading, np.frombuffer(data, f"V{ENTRY_SIZE}")[~due].tobytes())
    return int(due.sum())
