"""Taking other people's names out of a record that is handed to its subject."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from attestmem.projections.index.terms import is_unspaced

MASK = "[another person]"

_WORD = re.compile(r"[^\W_]+")
_SHORTEST_PART = 3


def _whole(words: str) -> str:
    """A pattern for a name with any spacing or punctuation, but not inside a longer word."""
    start = "" if is_unspaced(words[0]) else r"(?<![^\W_])"
    end = "" if is_unspaced(words[-1]) else r"(?![^\W_])"
    inner = r"[\W_]*".join(map(re.escape, _WORD.findall(words))) or re.escape(words)
    # In a sentence of an unspaced script, a Latin name has letters on both sides.
    return f"(?:{start}|(?<=[\u0e00-\u0eff\u3040-\u9fff])){inner}(?:{end}|(?=[\u0e00-\u0eff\u3040-\ud7af]))"


class Mask:
    """It covers each whole name, and each part of one that the subject's own name does not share."""

    def __init__(self, others: Iterable[str], subject: str) -> None:
        own = {word.casefold() for word in _WORD.findall(subject)}
        names = {name.strip() for name in others}
        parts = {
            word
            for name in names
            for word in _WORD.findall(name)
            if len(word) >= _SHORTEST_PART and word.casefold() not in own
        }
        self._others = names | parts
        # The subject's own name is matched too, so that another's inside it is left alone.
        longest_first = sorted({*self._others, subject.strip()}, key=lambda name: (-len(name), name))
        self._own = re.compile(_whole(subject.strip()), re.IGNORECASE)
        self._names = re.compile("|".join(map(_whole, longest_first)), re.IGNORECASE)

    def _replace(self, found: re.Match[str]) -> str:
        return found[0] if self._own.fullmatch(found[0]) and found[0] not in self._others else MASK

    def __call__(self, value: Any) -> Any:
        """`value` is text, or JSON that holds text."""
        if isinstance(value, str):
            return self._names.sub(self._replace, unicodedata.normalize("NFC", value))
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item) for item in value]
        return MASK if isinstance(value, int) and str(value) in self._others else value
