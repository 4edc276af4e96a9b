"""A customer list into the register of people: each row's subject, with its names and identifiers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, Protocol

from pydantic import ValidationError

from attestmem.importing.columns import Columns, Row, fold
from attestmem.importing.formats.header import NoHeader
from attestmem.importing.formats.rows import RowFile
from attestmem.importing.formats.source import FilePath, Source, open_source
from attestmem.importing.options import ImportOptions
from attestmem.importing.values import as_items, as_name, is_blank, is_null
from attestmem.inputs.arguments import describe
from attestmem.ledger.errors import InvalidInput
from attestmem.ledger.frozen import Frozen
from attestmem.records.people.register import RegisterCounts, Registration

BATCH_ROWS = 500

# Matched against a column's folded name.
_NAME_PARTS = tuple(map(re.compile, ("(first|given|fore)names?", "middlenames?", "(last|family|sur)name")))
_NAME = re.compile(r"((full|maiden|preferred|nick|customer|patient)?names?|alias(es)?)\d*")
_IDENTIFIER = re.compile(r"(identifiers?|emails?(address)?|((tele)?phones?|mobile)(number|no)?|iban)\d*")


class PeopleCalls(Protocol):
    def register_many(self, rows: Sequence[Registration]) -> RegisterCounts: ...


class HasRegister(Protocol):
    """A `Memory`, embedded or over HTTP."""

    @property
    def people(self) -> PeopleCalls: ...


class PeopleSummary(Frozen):
    """Each of the `rows` was `registered`, or was left out as `erased`."""

    rows: int
    registered: int
    erased: int
    warnings: tuple[str, ...] = ()


class CustomerList:
    """A file in which every row is a valid registration."""

    def __init__(self, source: Source, options: ImportOptions) -> None:
        if options.columns.keys() - {"subject"} or options.subject or options.scope:
            raise InvalidInput("A list of people takes no --subject or --scope, and --map only for subject.")
        self._options = options
        self._subject = options.columns.get("subject", "subject")
        named = (*options.name_columns, *options.identifier_columns, *options.ignore)
        self._columns = Columns((self._subject, *named))
        self._file = RowFile(source, self._columns.names, options)
        self._seen: set[str] = set()
        self._used = {self._subject, *map(self._columns.match, options.ignore)}
        try:
            self.rows = sum(1 for _ in self._registrations())
        except NoHeader as error:
            raise InvalidInput(
                f"{error} Add a header, or name the column with --map subject=COLUMN."
            ) from None
        if self.rows and (unseen := [name for name in named if self._columns.match(name) not in self._seen]):
            raise InvalidInput(f"No row has the column {unseen[0]!r} that an option names.")
        if self.rows and not self._used - {self._subject, *map(self._columns.match, options.ignore)}:
            raise InvalidInput(
                "No column holds names or identifiers. Pass --name-column or --identifier-column."
            )
        self.warnings = tuple(self._file.warnings.values())
        if unused := sorted(self._seen - self._used):
            self.warnings += (
                f"These columns were left out: {', '.join(map(repr, unused[:20]))}. To register one, "
                "pass --name-column or --identifier-column.",
            )

    def write(self, memory: HasRegister) -> PeopleSummary:
        registered = erased = 0
        rows = self._registrations()
        while batch := list(islice(rows, BATCH_ROWS)):
            counts = memory.people.register_many(batch)
            registered, erased = registered + counts.registered, erased + counts.erased
        return PeopleSummary(rows=self.rows, registered=registered, erased=erased, warnings=self.warnings)

    def _registrations(self) -> Iterator[Registration]:
        options = self._options
        for number, row in self._file:
            self._seen.update(row)
            try:
                if not self._given(row.get(self._subject)):
                    raise InvalidInput(
                        "must name a subject. If another column does, pass --map subject=COLUMN"
                    )
                whole = " ".join(part for pattern in _NAME_PARTS for part in self._values(row, pattern))
                yield Registration(
                    subject=as_name(row[self._subject]),
                    names=(*filter(None, [whole]), *self._values(row, _NAME, options.name_columns)),
                    identifiers=self._values(row, _IDENTIFIER, options.identifier_columns),
                )
            except InvalidInput as error:
                raise InvalidInput(f"Row {number}: a cell {error}.") from None
            except ValidationError as error:
                raise InvalidInput(f"Row {number}: {describe(error)}.") from None

    def _given(self, value: Any) -> bool:
        return not is_blank(value) and (self._options.keep_nulls or not is_null(value))

    def _values(self, row: Row, usual: re.Pattern[str], named: Sequence[str] = ()) -> tuple[str, ...]:
        """What the `named` columns hold, and those with a `usual` name that no option speaks of."""
        wanted = set(map(self._columns.match, named))
        keys = [
            key
            for key in row
            if key in wanted or (not self._columns.match(key) and usual.fullmatch(fold(key)))
        ]
        self._used.update(keys)
        # A comma splits nothing unless it is the stated separator, as in "Doe, Jane".
        separator = self._options.list_separator or ";"
        cells = (as_items(row[key], separator) for key in keys if self._given(row[key]))
        return tuple(as_name(item) for cell in cells for item in cell if self._given(item))


@contextmanager
def customer_list(path: FilePath, options: ImportOptions | None = None) -> Iterator[CustomerList]:
    """The check alone, which needs no store."""
    with open_source(path) as source:
        yield CustomerList(source, options or ImportOptions())


def import_people(memory: HasRegister, path: FilePath, options: ImportOptions | None = None) -> PeopleSummary:
    """Register each row's names and identifiers. A fault in any row is raised before anything is written."""
    with customer_list(path, options) as customers:
        return customers.write(memory)
