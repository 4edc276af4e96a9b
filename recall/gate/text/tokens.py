"""A text as words with their places, and the closed classes of words that its language's grammar has."""

import json
import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import NamedTuple

from attestmem.inputs.languages import language_of, stop_words
from attestmem.inputs.titles import TITLES
from attestmem.inputs.words import UNSPACED, fold, words

_TOKEN = re.compile(rf"[{UNSPACED}]+|\d+(?:[.,]\d+)*|[^\s\d!-/:-@\[-`{{-¿‐-‧　-〿！-？،؟।{UNSPACED}]+")
_ASKS = frozenset("?？؟")


class Token(NamedTuple):
    """`word` is folded, and `gap` is what stands between it and the token before."""

    word: str
    start: int
    end: int
    gap: str
    capital: bool


@cache
def grammar(language: str, *classes: str) -> frozenset[str]:
    """The words of these classes of grammar.json: question words, pronouns and the like; or `titles`."""
    listed = json.loads(files(__package__).joinpath("grammar.json").read_bytes())[language]
    listed["titles"] = TITLES.get(language, "")
    return frozenset(word for name in classes for word in words(listed[name]))


@dataclass(frozen=True)
class Text:
    written: str
    language: str

    @classmethod
    def of(cls, written: str) -> "Text":
        return cls(written, language_of(written))

    @cached_property
    def tokens(self) -> list[Token]:
        found, end = [], 0
        for match in _TOKEN.finditer(self.written):
            if word := fold(match[0]):
                found.append(
                    Token(word, *match.span(), self.written[end : match.start()], match[0][0].isupper())
                )
                end = match.end()
        return found

    @cached_property
    def content(self) -> list[Token]:
        """The tokens that carry a topic."""
        empty = stop_words(self.language) | grammar(self.language, "asks", "commands", "latest")
        return [token for token in self.tokens if token.word not in empty]

    def has(self, *classes: str) -> bool:
        return not grammar(self.language, *classes).isdisjoint(token.word for token in self.tokens)

    def is_a(self, place: int, *classes: str) -> bool:
        """Whether there is a token at this place, in one of these classes."""
        return 0 <= place < len(self.tokens) and self.tokens[place].word in grammar(self.language, *classes)

    def opens_sentence(self, place: int) -> bool:
        gap = self.tokens[place].gap
        if place and gap == " ":
            return False
        if not place or re.search(r"[!?\n。！？؟]", gap):
            return True
        # A full stop may also end a title, an initial or, in German, the number of a day.
        last = self.tokens[place - 1]
        abbreviated = self.is_a(place - 1, "titles") or (len(last.word) == 1 and last.capital)
        ordinal = self.language != "en" and last.word.isdigit() and len(last.word) <= 2
        return bool(re.search(r"\.\S*\s", gap)) and not abbreviated and not ordinal

    def piece(self, start: int, end: int | None = None) -> "Text":
        return Text(self.written[start:end].strip(), self.language)

    @cached_property
    def sentences(self) -> list["Text"]:
        starts = [0, *(each.start for at, each in enumerate(self.tokens) if at and self.opens_sentence(at))]
        if len(starts) == 1 and self.written == self.written.strip():
            return [self]
        return [self.piece(start, end) for start, end in zip(starts, [*starts[1:], None], strict=True)]

    @property
    def has_question(self) -> bool:
        return any(mark in self.written for mark in _ASKS)

    @property
    def is_question(self) -> bool:
        if not self.has_question:
            return False
        ending = self.written[self.tokens[-1].end :] if self.tokens else ""
        return not _ASKS.isdisjoint(ending)
