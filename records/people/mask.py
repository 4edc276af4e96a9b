"""Taking people's names and identifiers out of a text."""

from typing import Any

from attestmem.inputs.normal_forms import normalize
from attestmem.records.people import spelling
from attestmem.records.people.labels import Labels
from attestmem.records.people.register import Identity


class Mask:
    """It covers each name and identifier, and each part of a name that the person's own do not share."""

    def __init__(self, others: Identity, own: Identity, mark: str) -> None:
        self._mark = mark
        self._others, self._own = Labels(others), Labels(own)
        self._wordless = {name.strip() for name in others.names if not spelling.words(name)}

    def _text(self, text: str) -> str:
        parts, pieces, done, first = spelling.words(text), [], 0, 0
        while first < len(parts):
            # The person's own are matched too, so that another's name inside one of them is left alone.
            own, other = self._own.at(text, parts, first), self._others.at(text, parts, first)
            if other and (own is None or own.rank < other.rank):
                pieces += [text[done : parts[first].start], self._mark]
                done, own = parts[other.last].end, other
            first = own.last + 1 if own else first + 1
        text = "".join([*pieces, text[done:]])
        for name in self._wordless:
            text = self._mark.join(piece.replace(name, self._mark) for piece in text.split(self._mark))
        return text

    def __call__(self, value: Any) -> Any:
        """`value` is text, or JSON that holds text. What names no one else comes back unchanged."""
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item) for item in value]
        if type(value) not in (str, int):
            return value
        text = normalize("NFC", str(value))
        masked = self._text(text)
        return value if masked == text else masked
