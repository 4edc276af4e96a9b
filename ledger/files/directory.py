"""A table from keyed tags to numbers, in files from which an entry can be wiped."""

from collections.abc import Callable, Iterable
from pathlib import Path

from attestmem.ledger.files.durable import SlotFiles

_TAG_SIZE = 24
_ENTRY_SIZE = 32


class Directory:
    """A tag may have several values. Writers hold the log's append lock."""

    def __init__(self, folder: Path, buckets: int) -> None:
        self.files = SlotFiles(folder, _ENTRY_SIZE)
        self._buckets = buckets

    def _bucket(self, tag: bytes) -> str:
        return f"{tag[0] % self._buckets:02x}"

    @staticmethod
    def _matches(data: bytes, tag: bytes) -> list[tuple[int, int]]:
        found, at = [], data.find(tag[:_TAG_SIZE])
        while at >= 0:
            found.append((at // _ENTRY_SIZE, int.from_bytes(data[at + _TAG_SIZE : at + _ENTRY_SIZE])))
            at = data.find(tag[:_TAG_SIZE], at + _ENTRY_SIZE)
        return found

    def find(self, tag: bytes) -> list[int]:
        """The tag's values, oldest first."""
        return [value for _, value in self._matches(self.files.read(self._bucket(tag)), tag)]

    def find_any(self, tags: Iterable[bytes]) -> list[int]:
        """The values of all these tags, reading each file once."""
        loaded: dict[str, bytes] = {}
        values: list[int] = []
        for tag in tags:
            bucket = self._bucket(tag)
            if bucket not in loaded:
                loaded[bucket] = self.files.read(bucket)
            values.extend(value for _, value in self._matches(loaded[bucket], tag))
        return values

    def add(self, tag: bytes, value: int) -> None:
        self.add_all([tag], value)

    def add_all(self, tags: Iterable[bytes], value: int) -> None:
        entries: dict[str, list[bytes]] = {}
        for tag in tags:
            entries.setdefault(self._bucket(tag), []).append(tag[:_TAG_SIZE] + value.to_bytes(8))
        for bucket, added in entries.items():
            self.files.append(bucket, None, b"".join(added))

    def remove(self, tag: bytes, keep: int | None = None) -> None:
        """Wipe the tag's entries, but for the one with the value `keep`."""
        bucket = self._bucket(tag)
        for index, value in self._matches(self.files.read(bucket), tag):
            if value != keep:
                self.files.write(bucket, index)

    def remove_where(self, due: Callable[[int], bool], *, dry_run: bool = False) -> int:
        """Wipe every entry whose value is due, and count them."""
        removed = 0
        for bucket in (f"{number:02x}" for number in range(self._buckets)):
            data = self.files.read(bucket)
            for at in range(0, len(data), _ENTRY_SIZE):
                entry = data[at : at + _ENTRY_SIZE]
                if any(entry) and due(int.from_bytes(entry[_TAG_SIZE:])):
                    removed += 1
                    if not dry_run:
                        self.files.write(bucket, at // _ENTRY_SIZE)
        return removed
