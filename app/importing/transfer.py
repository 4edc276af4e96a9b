"""One checked file on its way into a store: first checked against it, and only then written."""

import io
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from attestmem.importing.checked import CheckedFile
from attestmem.importing.destination import Destination, batches, conflicts
from attestmem.importing.editions import Edition, Library
from attestmem.importing.entries import Context
from attestmem.importing.formats.sandbox import Sandbox
from attestmem.importing.formats.source import Source
from attestmem.inputs.arguments import ImportRow
from attestmem.ledger.errors import Denied, InvalidInput

# Their readers make each row's `ref`, so a user cannot settle a conflict by giving a row another.
_OWN_REFS = ("whatsapp", "telegram", "slack")
# Releases up to 0.3 read these as plain notes, in rows that have nothing to do with today's.
_ONCE_NOTES = ("whatsapp", "eml", "mbox", "html")
_PROBED_BYTES, _PROBED_ROWS = 32_768, 32


class Transfer:
    """`name` is the file's, as evidence gives it. `counts` has the fields of the summary."""

    def __init__(self, file: CheckedFile, name: str, memory: Destination) -> None:
        self.file, self._name, self._memory = file, name, memory
        self.counts = file.unwanted.copy()
        self.warnings: list[str] = []
        self.notices: Counter[str | None] = Counter()
        self._edition: Edition | None = None
        self._skipped: set[str] = set()

    def check(self, library: Library, advance: Callable[[int], None]) -> None:
        file, document = self.file, self.file.options.document
        if file.entries.format in _ONCE_NOTES and self._was_imported_as_notes():
            self._edition = Edition()
            self.warnings.append(
                "The file is stored already, read as plain notes without speakers or headings, so nothing "
                "was added. To have it read anew, erase those records and import a copy with a line added."
            )
            advance(file.count)
            return
        if file.entries.is_document and (document or self._name):
            name = document or self._name
            self._edition = library.edition(
                list(file.rows()), self._name or name, name, stated=bool(document)
            )
            self.counts.update(existing=file.count - len(self._edition.rows), replaced=self._edition.replaced)
            advance(self.counts["existing"])
            if self._edition.has_namesake:
                self.warnings.append(
                    "A stored document has the same name and nothing else in common with this one, so both "
                    "are kept. To replace it, pass its name as --document."
                )
        for batch in self._batches():
            if self._edition or file.entries.format in _OWN_REFS:
                self._skipped.update(row.origin for row in conflicts(self._memory, batch))
            else:
                self._memory.import_rows(batch, check=True)
            advance(len(batch))
        for note in self._edition.notes if self._edition else ():
            self._memory.import_rows([note], check=True)
        if self._skipped:
            self.counts["existing"] += len(self._skipped)
            self.warnings.append(
                f"{len(self._skipped):,} of the rows are stored already in another form, as after an edit or "
                "under another name. They were left as they are stored."
            )

    def write(self, run: str, advance: Callable[[int], None]) -> None:
        advance(self.counts["existing"] + self.counts["erased"])
        for batch in self._batches():
            counts = self._memory.import_rows(batch, run=run)
            self.counts.update(written=counts.written, existing=counts.existing, erased=counts.erased)
            self.notices[getattr(counts, "notice", None)] += len(batch)
            advance(len(batch))
        if self._edition:
            for note in self._edition.notes:
                self._memory.import_rows([note], run=run)
            for record, metadata in self._edition.moved.items():
                self._memory.correct(record, metadata=metadata, reason="A later edition has it on this page.")

    def _batches(self) -> Iterator[list[ImportRow]]:
        rows = self._edition.rows if self._edition else self.file.rows()
        self._require_unchanged()
        for batch in batches(row for row in rows if row.origin not in self._skipped):
            self._require_unchanged()
            yield batch
        self._require_unchanged()

    def _require_unchanged(self) -> None:
        if self.file.source.changed():
            raise InvalidInput("The file changed while it was being imported.")

    def _was_imported_as_notes(self) -> bool:
        """An import writes in order, so the store knows the first rows if it knows any."""
        with suppress(InvalidInput, Denied):
            start = self.file.source.rewound().read(_PROBED_BYTES)
            # Cut at a line, unless it is in UTF-16 or UTF-32, so that no character is cut in two.
            is_whole = len(start) < _PROBED_BYTES or b"\0" in start
            whole_lines = start if is_whole else start[: start.rfind(b"\n") + 1]
            first = list(islice(self._as_notes(Source(io.BytesIO(whole_lines))), _PROBED_ROWS))
            counts = self._memory.import_rows(first, check=True)
            if not counts.existing + counts.erased:
                return False
            for batch in batches(self._as_notes(self.file.source)):
                counts = self._memory.import_rows(batch, check=True)
                self.counts.update(existing=counts.existing, erased=counts.erased)
            return True
        return False

    def _as_notes(self, source: Source) -> Iterator[ImportRow]:
        options = replace(self.file.options, format="notes")
        return CheckedFile(source, self.file.digest, options, Context(Sandbox())).rows()
