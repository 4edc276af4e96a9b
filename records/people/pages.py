"""The lookup table of people, in pages that each cover a stretch of the log, and are kept in files.

A page is sealed under a key that is derived from the keys of all its subjects. So it becomes unreadable, in
every copy, once one of them is erased, and an erasure need not know of it. A page that does not open, for
that or any other cause, is made again from the log.
"""

import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import bindparam, select

from attestmem.ledger.files import durable
from attestmem.ledger.sealing import seal, unseal
from attestmem.ledger.storage.prepared import Prepared, among
from attestmem.ledger.storage.schema import events
from attestmem.projections.session import Reading
from attestmem.projections.tables.names import names
from attestmem.projections.tables.people import registrations
from attestmem.records.people import spelling
from attestmem.records.people.keys import identity_keys, subject_keys, words_of
from attestmem.records.people.register import Identity

PAGE = 2_000
"""How many subjects and registrations fill a page."""
COMPARED = 10
"""How many letters of a word are kept."""
# Raise this whenever a page's layout or a name's keys change.
_VERSION = 2

_SUBJECTS = select(names.c.position, names.c.handle, names.c.slot).filter_by(kind="subject")
_REGISTERED = select(registrations.c.position, names.c.handle, names.c.slot).join(
    names, names.c.handle == registrations.c.subject
)
_LOGGED = {
    part: Prepared(
        query.where(position >= bindparam("start"), position < bindparam("end"))
        .order_by(position)
        .limit(PAGE)
    )
    for part, query in (("name", _SUBJECTS), ("identity", _REGISTERED))
    for position in (query.selected_columns.position,)
}
_HASHES = Prepared(select(events.c.position, events.c.hash).where(among(events.c.position, "positions")))


class Page(NamedTuple):
    """The owner of a key or a word is a place in `handles`. `keys` are hashes, in order."""

    handles: NDArray[np.bytes_]
    keys: NDArray[np.uint32]
    key_owners: NDArray[np.uint16]
    words: NDArray[np.bytes_]
    letters: NDArray[np.uint32]
    word_owners: NDArray[np.uint16]


_TYPES = ("S32", "<u4", "<u2", f"S{COMPARED}", "<u4", "<u2")


class Entry(NamedTuple):
    """A subject, or one registration of its names."""

    position: int
    handle: str
    slot: int
    part: str


def hashed(keys: Iterable[str]) -> NDArray[np.uint32]:
    return np.fromiter((zlib.crc32(key.encode(errors="replace")) for key in keys), np.uint32)


def spelt(word: str) -> bytes:
    """A byte for each letter. Two letters that share one only let more candidates through."""
    return bytes(ord(letter) % 255 + 1 for letter in word[:COMPARED])


def letters_in(word: bytes) -> int:
    """A bit for each of its letters, of which far-apart ones share one."""
    return sum({1 << letter % 32 for letter in word})


def entries(reading: Reading, start: int, end: int) -> list[Entry]:
    """The first `PAGE` between two positions."""
    found = (
        Entry._make((*row, part))
        for part, query in _LOGGED.items()
        for row in query.tuples(reading.connection, start=start, end=end)
    )
    return sorted(found)[:PAGE]


def made(reading: Reading, logged: Sequence[Entry]) -> Page:
    """Without those whose names are erased."""
    read: dict[int, bytes] = {}
    for part in _LOGGED:
        read |= reading.ledger.parts(reading.connection, part, [e.position for e in logged if e.part == part])
    handles, keys, words = list[str](), list[tuple[str, int]](), list[tuple[bytes, int]]()
    for owner, entry in enumerate(each for each in logged if each.position in read):
        if entry.part == "name":
            subject = read[entry.position].decode()
            own, called = set(subject_keys(subject)), (subject,) * spelling.is_wordy(subject)
        else:
            identity = Identity.model_validate_json(read[entry.position])
            own, called = set(identity_keys(identity)), identity.names
        handles.append(entry.handle)
        keys += ((key, owner) for key in own)
        words += ((word, owner) for word in {spelt(each) for name in called for each in words_of(name)})
    columns = (
        handles,
        hashed(key for key, _ in keys),
        [owner for _, owner in keys],
        [word for word, _ in words],
        [letters_in(word) for word, _ in words],
        [owner for _, owner in words],
    )
    return _in_order(Page._make(map(np.array, columns, _TYPES)))


def joined(first: Page, second: Page) -> Page:
    shift = len(first.handles)
    second = second._replace(key_owners=second.key_owners + shift, word_owners=second.word_owners + shift)
    return _in_order(Page._make(np.concatenate([first[at], second[at]]) for at in range(len(first))))


def _in_order(page: Page) -> Page:
    order = np.argsort(page.keys, kind="stable")
    return page._replace(keys=page.keys[order], key_owners=page.key_owners[order])


def _packed(columns: Sequence[NDArray[Any]]) -> bytes:
    return b"".join(
        (np.array([len(each) for each in columns], "<u8").tobytes(), *(e.tobytes() for e in columns))
    )


def _unpacked(data: bytes, types: Sequence[str]) -> Iterator[NDArray[Any]]:
    at = 8 * len(types)
    for length, kind in zip(np.frombuffer(data, "<u8", len(types)).tolist(), types, strict=True):
        yield (column := np.frombuffer(data, kind, length, at))
        at += column.nbytes


class _Stored(NamedTuple):
    """A file: where its stretch ends, the slots of its subjects' keys, and the sealed page."""

    end: int
    slots: NDArray[np.int64]
    sealed: memoryview


def _file(reading: Reading, start: int) -> Path:
    return reading.vault.folder / "people" / str(start)


def _stored(reading: Reading, size: int) -> Iterator[tuple[int, _Stored]]:
    """The files that follow one another from the log's start. Nothing in them is to be trusted yet."""
    start = 0
    with suppress(OSError, ValueError, OverflowError):
        while True:
            (end,), slots, sealed = _unpacked(_file(reading, start).read_bytes(), ("<i8", "<i8", "u1"))
            if not start < end <= size:
                return
            yield start, _Stored(int(end), slots, sealed.data)
            start = int(end)


def _sealing(reading: Reading, start: int, last: bytes, wrapped: NDArray[np.uint8]) -> tuple[bytes, bytes]:
    """The key and the context. The hash of the `last` event ties a page to this history."""
    key = reading.vault.tag("people", sha256(wrapped.data).hexdigest())
    return key, b"%d %d %s" % (_VERSION, start, last)


def _hashes(reading: Reading, ends: Iterable[int]) -> dict[int, bytes]:
    rows = _HASHES.tuples(reading.connection, positions=[end - 1 for end in ends])
    return {position + 1: digest for position, digest in rows}


def _save(reading: Reading, start: int, end: int, logged: Sequence[Entry]) -> Page:
    # The keys are read before the names, so that no name is sealed under a key that has gone already.
    slots = np.unique(np.array([each.slot for each in logged], np.int64))
    wrapped = reading.vault.wrapped_rows(slots)
    page, living = made(reading, logged), wrapped.any(axis=1)
    key, context = _sealing(reading, start, _hashes(reading, [end]).get(end, b""), wrapped[living])
    sealed = np.frombuffer(seal(key, _packed(page), context), "u1")
    with suppress(OSError):  # It only saves time.
        (file := _file(reading, start)).parent.mkdir(mode=0o700, exist_ok=True)
        with io.FileIO(file, "w", opener=durable.open_private) as opened:
            opened.write(_packed((np.array([end], "<i8"), slots[living], sealed)))
    return page


def full_pages(reading: Reading, size: int) -> Iterator[tuple[int, Page]]:
    """Each page before position `size`, with its end. Those that have no file that opens are saved."""
    stored, end = dict(_stored(reading, size)), 0
    hashes = _hashes(reading, (each.end for each in stored.values()))
    slots = np.sort(np.concatenate([np.empty(0, np.int64), *(each.slots for each in stored.values())]))
    wrapped = reading.vault.wrapped_rows(slots)
    for start, file in stored.items():
        own = wrapped.take(slots.searchsorted(file.slots), axis=0)
        key, context = _sealing(reading, start, hashes.get(file.end, b""), own)
        if data := unseal(key, file.sealed, context):
            yield (end := file.end), Page._make(_unpacked(data, _TYPES))
            continue
        logged = entries(reading, start, file.end)
        if len(logged) == PAGE and entries(reading, logged[-1].position + 1, file.end):
            break  # Its stretch is of another history.
        yield (end := file.end), _save(reading, start, end, logged)
    while len(logged := entries(reading, end, size)) == PAGE:
        start, end = end, logged[-1].position + 1
        yield end, _save(reading, start, end, logged)
