"""How specific words are in the language at large, for the length of one query."""

from collections.abc import Iterable

from attestmem.models.inference import Scoring
from attestmem.recall.gate.query import Query

# About where the names of drugs and products begin.
SPECIFIC = 0.8


class Rarity:
    def __init__(self, query: Query, models: Scoring) -> None:
        self._models = models
        self._words: dict[str, float] = {}
        written = [query.text[term.start : term.end] for term in query.terms]
        self._terms = dict(zip((term.stem for term in query.terms), models.rarity(written), strict=True))

    def __getitem__(self, stem: str) -> float:
        """Of one of the query's terms, from 0 to 1."""
        return self._terms[stem]

    def any_specific(self, words: Iterable[str]) -> bool:
        for word in words:
            if word not in self._words:
                self._words[word] = self._models.rarity([word])[0]
            if self._words[word] >= SPECIFIC:
                return True
        return False
