"""Signs that a passage says of one thing what the query asks of another. `stems` are the passage's."""

import re
from collections.abc import Mapping
from itertools import pairwise
from os.path import commonprefix

from attestmem.projections.index import terms as index
from attestmem.projections.index.stopwords import ENGLISH
from attestmem.recall.gate.query import Query, Term
from attestmem.recall.gate.rarity import SPECIFIC, Rarity

_PREPOSITIONS = frozenset(("of", "to", "for", "in", "at", "from", "with", "on"))
_SHARED_ROOT = 5
_DOSE = re.compile(r"\d ?(?:mg|mcg|µg|g|ml|iu|units|micrograms|milligrams)\b|\btablets?\b", re.I)
_DOSE_OF = re.compile(r"\b(?:how much|(?:doses?|dosage|amount|strength|units|mg|tablets) of) $", re.I)
_ITS_DOSE = re.compile(r" (?:doses?|dosage|tablets)\b", re.I)


def substitutions(
    query: Query, needed: list[Term], words: list[str], stems: list[str], rarity: Rarity
) -> Mapping[str, float]:
    """`needed` are the query's topic words that neither the passage nor its neighbours have."""
    if not needed:
        return {}
    return {
        "swapped_word": _swapped(query, needed, stems),
        "swapped_object": max((rarity[t.stem] for t in needed if _displaced(query, t, stems)), default=0.0),
        "swapped_specific": float(_other_specific(query, needed, words, stems, rarity)),
    }


def renumbered(missing: list[Term], stems: list[str]) -> bool:
    """Whether the passage has "parcel 3" where the query has "parcel 39"."""
    labels = {index.stem(t.after) for t in missing if t.stem[0].isdigit() and t.after.isalpha()} - ENGLISH
    return bool(labels) and any(first in labels and second[0].isdigit() for first, second in pairwise(stems))


def other_drug(query: Query, needed: list[Term], text: str, rarity: Rarity) -> bool:
    """Whether the query wants one drug's dose and the text gives another's. The reader takes any dose."""
    asked = [term for term in needed if rarity[term.stem] >= SPECIFIC and _dosed(query, term)]
    if not asked or not _DOSE.search(text):
        return False
    return not all(_related(term, index.words(text)) for term in asked)


def _dosed(query: Query, term: Term) -> bool:
    return bool(_DOSE_OF.search(query.text[: term.start]) or _ITS_DOSE.match(query.text, term.end))


def _related(term: Term, words: list[str]) -> bool:
    return any(len(commonprefix([term.stem, word])) >= _SHARED_ROOT for word in words)  # noqa: RUF071


def _swapped(query: Query, needed: list[Term], stems: list[str]) -> float:
    """Whether the passage has "liver panel" where the query has "kidney panel"."""
    own = {term.stem for term in query.terms}
    for left, right in pairwise(query.terms):
        if right.start - left.end == 1 and left in needed and right not in needed:
            modifiers = [first for first, second in pairwise(stems) if second == right.stem]
            if any(word not in ENGLISH and word not in own for word in modifiers):
                return 1.0
    return 0.0


def _displaced(query: Query, term: Term, stems: list[str]) -> bool:
    """Whether the passage has "to Oslo" where the query has "to Rome"."""
    own = query.stems
    objects = (second for first, second in pairwise(stems) if first == term.after)
    return term.after in _PREPOSITIONS and any(
        w.isalpha() and w not in ENGLISH and w not in own for w in objects
    )


def _other_specific(
    query: Query, needed: list[Term], words: list[str], stems: list[str], rarity: Rarity
) -> bool:
    """Whether the passage has "warfarin" where the query has "heparin", and lacks nothing else of it."""
    things = [term for term in needed if not term.verb]
    if query.form == "yes_no" or len(things) != 1 or rarity[things[0].stem] < SPECIFIC:
        return False
    asked = set(index.stems(query.words))
    others = [word for word, stem in zip(words, stems, strict=True) if stem not in asked and len(word) > 5]
    return not _related(things[0], others) and rarity.any_specific(others)
