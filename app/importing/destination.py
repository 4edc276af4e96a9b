"""What an import asks of the store, and how it learns what the store has without writing."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from pydantic_core import to_json

from attestmem.access.lineage import Record
from attestmem.inputs.arguments import ImportRow
from attestmem.ledger.errors import InvalidInput

BATCH_ROWS = 1_024
# Keeps a batch of long records within a request that a server accepts.
BATCH_BYTES = 500_000


class RowCounts(Protocol):
    """They may also have a `notice`, which becomes a warning."""

    @property
    def written(self) -> int: ...
    @property
    def existing(self) -> int: ...
    @property
    def erased(self) -> int: ...


class Destination(Protocol):
    """A `Memory`, embedded or over HTTP."""

    def import_rows(
        self, rows: list[ImportRow], *, check: bool = False, run: str | None = None
    ) -> RowCounts: ...
    def finish_import(self, run: str, /) -> object: ...
    def records(self, subject: str, *, where: dict[str, Any]) -> Iterator[Record]: ...
    def get(self, id: str) -> Record: ...
    def correct(self, id: str, *, metadata: dict[str, Any], reason: str) -> Record: ...


def batches(rows: Iterable[ImportRow]) -> Iterator[list[ImportRow]]:
    batch: list[ImportRow] = []
    size = 0
    for row in rows:
        length = len(to_json(row))
        if batch and (len(batch) == BATCH_ROWS or size + length > BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(row)
        size += length
    if batch:
        yield batch


def conflicts(memory: Destination, rows: Sequence[ImportRow]) -> list[ImportRow]:
    """Of valid rows, those whose `ref` or idempotency key the store has with other content."""
    try:
        memory.import_rows(list(rows), check=True)
    except InvalidInput:
        half = len(rows) // 2
        return conflicts(memory, rows[:half]) + conflicts(memory, rows[half:]) if half else list(rows)
    return []


def is_stored(memory: Destination, row: ImportRow) -> bool:
    """With this content or another. A row that was erased is not."""
    try:
        return memory.import_rows([row], check=True).existing > 0
    except InvalidInput:
        return True
