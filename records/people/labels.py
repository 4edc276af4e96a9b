"""Spotting a person's names and identifiers in a text."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from attestmem.records.people import spelling
from attestmem.records.people.register import Identity
from attestmem.records.people.spelling import Word

Spotted = Literal["identifier", "name", "part_of_name"]


class Spot(NamedTuple):
    """`label` is the name or identifier as it is stored, and `last` the place of its last word."""

    why: Spotted
    label: str
    last: int

    @property
    def rank(self) -> tuple[int, bool]:
        return self.last, self.why != "part_of_name"


def texts_in(value: Any) -> Iterator[str]:
    """The strings and whole numbers of a JSON value, with its keys."""
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif type(value) in (str, int):
        yield str(value)


class Labels:
    """The cost of a look depends on the text, and not on how many names there are."""

    def __init__(self, called: Identity) -> None:
        self._by_key: dict[str, list[tuple[Spotted, str]]] = {}
        for identifier in called.identifiers:
            self._add(spelling.identifier_keys(identifier), "identifier", identifier)
        for name in called.names:
            self._add([*spelling.name_keys(name), *spelling.short_name_keys(name)], "name", name)
        for name in called.names:
            self._add([*spelling.initial_keys(name), *spelling.part_keys(name)], "part_of_name", name)
        self._longest = max(
            (len(spelling.compact(each)) for each in (*called.names, *called.identifiers)), default=0
        )

    def _add(self, keys: Sequence[str], why: Spotted, label: str) -> None:
        for key in keys:
            self._by_key.setdefault(key, []).append((why, label))

    def at(self, text: str, parts: Sequence[Word], first: int) -> Spot | None:
        """The longest label that begins at one of the text's words."""
        spots = (
            Spot(why, label, last)
            for key, last in spelling.phrases(parts, first, self._longest)
            for why, label in self._by_key.get(key, ())
            if not key.startswith(spelling.PHONE)
            or spelling.same_number(label, text[parts[first].start : parts[last].end])
        )
        return max(spots, key=lambda spot: spot.rank, default=None)
