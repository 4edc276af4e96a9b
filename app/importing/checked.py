"""One file in which every row is a valid record, and those rows as the store is to get them."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from attestmem.importing.dates import AmbiguousDate
from attestmem.importing.entries import Context, Entries, ParsedRow
from attestmem.importing.fields import FieldReader
from attestmem.importing.formats.source import Source
from attestmem.importing.former import FirstReader, SecondReader
from attestmem.importing.options import ImportOptions
from attestmem.importing.repeats import Repeats, content
from attestmem.inputs.arguments import Draft, ImportRow, parse_draft
from attestmem.ledger.errors import InvalidInput


class CheckedFile:
    def __init__(self, source: Source, digest: str, options: ImportOptions, context: Context) -> None:
        self.source, self.digest, self.options = source, digest, options
        self.reader = FieldReader(options)
        self._formers = FirstReader(options, self.reader.dates), SecondReader(options, self.reader.dates)
        self.entries = Entries(source, digest, self.reader.columns, options, context)
        self.reader.is_table = self.entries.format == "table"
        self.count = 0
        self.unwanted: Counter[str] = Counter()

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.entries.warnings.values(), *self.reader.warnings.values())

    def check(self, repeats: Repeats, on_row: Callable[[int], None]) -> None:
        try:
            self._check(repeats, on_row)
        except AmbiguousDate:
            for entry in self.entries:
                with suppress(AmbiguousDate):
                    self.reader.learn_date_order(entry.number, entry.row)
            self._check(repeats, on_row)

    def _check(self, repeats: Repeats, on_row: Callable[[int], None]) -> None:
        for self.count, (entry, _, draft) in enumerate(self._drafts(), 1):  # noqa: B020
            repeats.check(entry.number, draft, self.source.name)
            on_row(self.count)

    def _drafts(self) -> Iterator[tuple[ParsedRow, dict[str, Any], Draft]]:
        self.unwanted.clear()
        for entry in self.entries:
            fields = self.reader.read(entry.number, entry.row)
            if isinstance(fields, str):
                self.unwanted[fields] += 1
                continue
            try:
                draft = parse_draft(fields)
            except InvalidInput as error:
                raise InvalidInput(f"Row {entry.number}: {error}.") from None
            yield entry, fields, draft

    def rows(self) -> Iterator[ImportRow]:
        """Each with the readings of earlier releases that differ from today's. They may have refused it."""
        for entry, fields, draft in self._drafts():
            former, read = None, [fields]
            first, second = entry.former
            if second is entry.row and fields.keys().isdisjoint(("heading", "replaces")):
                second = None  # Nothing else has changed in how a row is read.
            for reader, row in zip(self._formers, (first, second), strict=True):
                with suppress(InvalidInput):
                    earlier = row and reader.read(entry.number, row)
                    if earlier and not isinstance(earlier, str) and earlier not in read:
                        former = self._row(entry, parse_draft(earlier), former)
                        read.append(earlier)
            yield self._row(entry, draft, former)

    def _row(self, entry: ParsedRow, draft: Draft, former: ImportRow | None) -> ImportRow:
        # The options count only through their effect, so one that changes nothing adds no duplicate.
        file = b"" if entry.place is None else self.digest.encode()
        origin = f"{hashlib.sha256(file + content(draft)).hexdigest()}:{entry.place or ''}"
        return ImportRow(entry.number, origin, draft.model_dump(mode="json", exclude_unset=True), former)
