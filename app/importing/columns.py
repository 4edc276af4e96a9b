"""Matching a file's column names to the expected ones, whatever their case and spacing."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from attestmem.ledger.errors import InvalidInput

MAX_ROW_CHARACTERS = 4_000_000

Row = dict[str, Any]

_SPACING = re.compile(r"[\s_\-\ufeff\u200b]+")


def fold(name: str) -> str:
    """`Occurred At`, `occurredAt` and `occurred_at` fold to the same name."""
    return _SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())


class Columns:
    """The expected names. The first is the one that tells a row from whatever surrounds it."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._by_fold = {fold(name): name for name in reversed(self.names)}

    def match(self, name: str) -> str | None:
        return self._by_fold.get(fold(name)) if len(name) <= 256 else None

    def has_main(self, names: Sequence[str]) -> bool:
        return bool(self.names) and any(self.match(name) == self.names[0] for name in names)

    def respell(self, number: int, row: Row) -> Row:
        """The row with its expected keys spelled as expected, and its other keys as they were."""
        result: Row = {}
        for key, value in row.items():
            name = self.match(key) or key
            if name in result:
                raise InvalidInput(f"Row {number}: two keys both mean {name!r}. Remove one.")
            result[name] = value
        return result
