"""A table in memory from keyed tags to numbers, at 32 bytes an entry."""

import numpy as np
from numpy.typing import NDArray

ENTRY_SIZE, VALUE_AT = 32, 24
"""An entry starts with its tag, and ends with its number."""

_MATCHED = 16


def entry_of(tag: bytes, value: int) -> bytes:
    return tag[:VALUE_AT].ljust(VALUE_AT, b"\0") + value.to_bytes(ENTRY_SIZE - VALUE_AT)


def value_of(entry: bytes) -> int:
    return int.from_bytes(entry[VALUE_AT:])


def split(data: bytes) -> list[bytes]:
    return [data[at : at + ENTRY_SIZE] for at in range(0, len(data), ENTRY_SIZE)]


def values_in(data: bytes) -> NDArray[np.int64]:
    """The number of each whole entry."""
    return np.frombuffer(data, ">i8", len(data) // ENTRY_SIZE * 4)[3::4]


class TagTable:
    """A tag may have several values. Threads may look up while one adds."""

    def __init__(self) -> None:
        self._buckets: dict[int, bytearray] = {}

    def _bucket(self, tag: bytes) -> bytearray:
        return self._buckets.setdefault(tag[0] << 4 | tag[1] >> 4, bytearray())

    def add(self, entry: bytes) -> None:
        self._bucket(entry).extend(entry)

    def remove(self, entry: bytes) -> None:
        bucket = self._bucket(entry)
        while (at := bucket.find(entry)) >= 0:
            bucket[at : at + ENTRY_SIZE] = bytes(ENTRY_SIZE)

    def find(self, tag: bytes) -> list[int]:
        bucket, values, at = self._bucket(tag), [], -ENTRY_SIZE
        while (at := bucket.find(tag[:_MATCHED], at + ENTRY_SIZE)) >= 0:
            values.append(int.from_bytes(bucket[at + VALUE_AT : at + ENTRY_SIZE]))
        return values
