"""Taking other people's names and identifiers out of a record that is handed to its subject."""

from collections.abc import Collection, Iterable, Iterator
from gettext import NullTranslations
from typing import Any

from attestmem.projections.normal_forms import normalize
from attestmem.projections.session import Reading
from attestmem.records.people import lookup, spelling
from attestmem.records.people.labels import Labels
from attestmem.records.people.register import Identity, identities, merged
from attestmem.retention.privacy.languages import ENGLISH


class Mask:
    """It covers each name and identifier, and each part of a name that the person's own do not share."""

    def __init__(self, others: Identity, own: Identity, words: NullTranslations = ENGLISH) -> None:
        self._mark = words.gettext("[another person]")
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


def _telling_keys(text: str) -> Iterator[str]:
    """Those that can point at one of many people, as a lone small word or a short number cannot."""
    parts = spelling.words(text)
    for first, word in enumerate(parts):
        for key, last in spelling.phrases(parts, first):
            code = "".join(each.plain for each in parts[first : last + 1])
            small_word = first == last and word.written.islower() and code.isalpha()
            short_number = code.isdigit() and len(code) < spelling.PHONE_DIGITS
            if not (key.startswith(spelling.PART) or small_word or short_number):
                yield key


def registered_in(
    reading: Reading, texts: Iterable[str], own: Identity, subjects: Collection[str]
) -> Identity:
    """What the registered people, other than `subjects`, are called whom the texts name."""
    # A namesake is not named by the person's own name.
    keys = {key for text in set(texts) for key in _telling_keys(text)}.difference(lookup.identity_keys(own))
    found = identities(reading, set(lookup.candidates(reading, keys)).difference(subjects))
    return merged([each for each in found.values() if not keys.isdisjoint(lookup.identity_keys(each))])
