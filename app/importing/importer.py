"""An import, in three passes: check the file, check it against the store, and only then write."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, Literal, Protocol

from attestmem.importing.dates import AmbiguousDate
from attestmem.importing.entries import Entries, ParsedRow
from attestmem.importing.fields import FieldReader
from attestmem.importing.formats.source import FilePath, Source, open_source
from attestmem.importing.former import FormerReader
from attestmem.importing.options import ImportOptions
from attestmem.importing.repeats import Repeats, content
from attestmem.inputs.arguments import Draft, ImportRow, parse_draft
from attestmem.ledger.errors import AttestmemError, InvalidInput
from attestmem.ledger.frozen import Frozen

BATCH_ROWS = 1_024
# Keeps a batch of long records within a request that a server accepts.
BATCH_BYTES = 500_000

Stage = Literal["reading", "checking", "writing"]
ImportProgress = Callable[[Stage, int, int | None], None]
"""Called with the stage, the rows done, and the rows in all once that is known."""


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

    def import_rows(self, rows: list[ImportRow], *, check: bool = False) -> RowCounts: ...


class ImportSummary(Frozen):
    """Each of the `rows` was `written`, was already `existing`, or was left out as `erased` or `expired`.

    `warnings` say where the file could have been read in another way, and which option settles it.
    """

    rows: int
    written: int
    existing: int
    erased: int
    expired: int = 0
    warnings: tuple[str, ...] = ()


class CheckedFile:
    """A file in which every row is a valid record."""

    def __init__(self, source: Source, options: ImportOptions, progress: ImportProgress | None) -> None:
        self._source = source
        self._progress: ImportProgress = progress or (lambda stage, done, total: None)
        self._reader = FieldReader(options)
        self._former = FormerReader(options, self._reader.dates)
        self._digest = source.sha256()
        self._entries = Entries(source, self._digest, self._reader.columns, options)
        try:
            self.rows = self._check()
        except AmbiguousDate:
            self._learn_date_order()
            self.rows = self._check()
        self.warnings = (*self._entries.warnings.values(), *self._reader.warnings.values())

    def write(self, memory: Destination) -> ImportSummary:
        for batch in self._batches("checking"):
            memory.import_rows(batch, check=True)
        written = existing = erased = 0
        notices: Counter[str | None] = Counter()
        try:
            for batch in self._batches("writing"):
                counts = memory.import_rows(batch)
                written += counts.written
                existing += counts.existing
                erased += counts.erased
                notices[getattr(counts, "notice", None)] += len(batch)
        except AttestmemError as error:
            # The batch that failed may have been written in part.
            kept = f"at least {written:,} records, which are kept" if written else "few records, if any"
            error.args = (f"{error} (The import stopped after writing {kept}. It can be run again.)",)
            raise
        return ImportSummary(
            rows=self.rows + self.expired,
            written=written,
            existing=existing,
            erased=erased,
            expired=self.expired,
            warnings=(*self.warnings, *(each for each, _ in notices.most_common(1) if each)),
        )

    def _check(self) -> int:
        count = 0
        with closing(Repeats()) as repeats:
            for count, (entry, _, draft) in enumerate(self._drafts(), 1):
                repeats.check(entry.number, draft)
                if count % BATCH_ROWS == 0:
                    self._progress("reading", count, None)
        if count:
            self._reader.check_options_applied()
        self._progress("reading", count, count)
        return count

    def _learn_date_order(self) -> None:
        for entry in self._entries:
            with suppress(AmbiguousDate):
                self._reader.learn_date_order(entry.number, entry.row)

    def _drafts(self) -> Iterator[tuple[ParsedRow, dict[str, Any], Draft]]:
        self.expired = 0
        for entry in self._entries:
            fields = self._reader.read(entry.number, entry.row)
            if fields is None:
                self.expired += 1
                continue
            try:
                draft = parse_draft(fields)
            except InvalidInput as error:
                raise InvalidInput(f"Row {entry.number}: {error}.") from None
            yield entry, fields, draft

    def _batches(self, stage: Stage) -> Iterator[list[ImportRow]]:
        done = 0
        self._progress(stage, done, self.rows)
        self._require_unchanged()
        for batch in self._grouped():
            self._require_unchanged()
            yield batch
            done += len(batch)
            self._progress(stage, done, self.rows)
        if done != self.rows:
            self._require_unchanged()

    def _require_unchanged(self) -> None:
        if self._source.changed():
            raise InvalidInput("The file changed while it was being imported.")

    def _grouped(self) -> Iterator[list[ImportRow]]:
        batch: list[ImportRow] = []
        size = 0
        for entry, fields, draft in self._drafts():
            former = self._former_draft(entry, fields)
            length = sum(len(content(each)) for each in (draft, former) if each)
            if batch and (len(batch) == BATCH_ROWS or size + length > BATCH_BYTES):
                yield batch
                batch, size = [], 0
            batch.append(self._row(entry, draft, self._row(entry, former) if former else None))
            size += length
        if batch:
            yield batch

    def _former_draft(self, entry: ParsedRow, fields: dict[str, Any]) -> Draft | None:
        """None if the first release read the same, or refused the row."""
        with suppress(InvalidInput):
            if (
                entry.former
                and (former := self._former.read(entry.number, entry.former))
                and former != fields
            ):
                return parse_draft(former)
        return None

    def _row(self, entry: ParsedRow, draft: Draft, former: ImportRow | None = None) -> ImportRow:
        # The options count only through their effect, so one that changes nothing adds no duplicate.
        file = b"" if entry.place is None else self._digest.encode()
        origin = f"{hashlib.sha256(file + content(draft)).hexdigest()}:{entry.place or ''}"
        return ImportRow(entry.number, origin, draft.model_dump(mode="json", exclude_unset=True), former)


@contextmanager
def checked_file(
    path: FilePath, options: ImportOptions | None = None, progress: ImportProgress | None = None
) -> Iterator[CheckedFile]:
    """The first pass alone, which needs no store."""
    with open_source(path) as source:
        yield CheckedFile(source, options or ImportOptions(), progress)


def import_file(
    memory: Destination,
    path: FilePath,
    options: ImportOptions | None = None,
    progress: ImportProgress | None = None,
) -> ImportSummary:
    """Import a file's rows as records. A fault in any row is raised before anything is written."""
    with checked_file(path, options, progress) as file:
        return file.write(memory)
