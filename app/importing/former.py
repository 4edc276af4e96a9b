"""Rows as earlier releases read them.

A store knows an imported row by the values that were read from it. Where they are now read better, the
store is asked about the former reading too, so that a repeat adds no duplicate and undoes no erasure.
"""

from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from attestmem.importing.columns import Row
from attestmem.importing.dates import UNIX, DateColumn
from attestmem.importing.fields import FieldReader
from attestmem.importing.options import ImportOptions
from attestmem.importing.values import as_digits, is_blank


class SecondReader(FieldReader):
    """For a store of format 2. It shares `dates` with today's reader, which has learnt their order."""

    def __init__(self, options: ImportOptions, dates: DateColumn) -> None:
        super().__init__(options)
        self.dates = dates

    def _new_sources(self, row: Row) -> dict[str, str]:
        return {}

    def _add_columns(self, *_: Any) -> None:
        pass


class FirstReader(SecondReader):
    """For a store of format 1."""

    @cached_property
    def _unix(self) -> DateColumn:
        return DateColumn(UNIX, UTC)

    def _absent(self, name: str, value: Any) -> bool:
        return is_blank(value)

    def _name(self, value: Any) -> str:
        return as_digits(value)

    def _date(self, value: Any) -> datetime:
        digits = str(value).strip()
        return (self._unix if len(digits) == 10 and digits.isdecimal() else self.dates).read(value)

    def _brought_up_to_date(self, number: int, row: Row, fields: dict[str, Any]) -> dict[str, Any]:
        return fields
