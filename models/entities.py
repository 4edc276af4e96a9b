"""Finding people's names in a text, with a model that tags each token.

The model leans on capitals. So a word that is written without them, or in nothing else, is first given the
case that a dictionary expects. It knows the Latin script only. In the others, whatever could be a name is
taken for one, and `is_readable` says where not even that works.
"""

import re
import unicodedata
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from attestmem.inputs.languages import is_english_word, is_inflected, language_of, stop_words
from attestmem.inputs.titles import TITLES
from attestmem.inputs.words import fold
from attestmem.models.passages import split

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from attestmem.models.encoder import Encoder

Span = tuple[int, int]

# A missed name is a leak, and a needless mask is one click. So a small chance is enough, and for a word that
# looks like a proper noun, still less: the model often takes a foreign name for that of a place or a firm.
_LIKELY, _POSSIBLE = 0.15, 0.003
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n])\W*$")
_WORD = re.compile(r"(?:[^\W\d_]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0981-\u0df3])+")
_WITHIN_A_NAME = re.compile(r"[ \u00a0'\u2019-]|(?<=\b\w)\. ?")
_TITLES = frozenset(fold(word) for titles in TITLES.values() for word in titles.split())


class Tagger(NamedTuple):
    """An encoder, the layer that turns a token's state into each label's logit, and which are people's."""

    encoder: "Encoder"
    weight: "NDArray[np.float32]"
    bias: "NDArray[np.float32]"
    is_person: "NDArray[np.bool_]"


def _is_latin(letter: str) -> bool:
    return letter.isascii() or unicodedata.name(letter, "").startswith("LATIN")


def is_readable(text: str) -> bool:
    """False for a text that is mostly in a script without capitals, where nothing sets a name apart."""
    letters = [each for each in text if each.isalpha()]
    return 2 * sum(each.lower() == each.upper() for each in letters) <= len(letters)


def is_title(word: str) -> bool:
    return fold(word) in _TITLES


def is_unusual(word: str) -> bool:
    """Whether the word is neither a title nor in the English dictionary."""
    return not (is_english_word(fold(word)) or is_title(word))


def _mostly_capital(encoder: "Encoder", word: str) -> bool:
    """Whether the model's vocabulary has the word with a capital, and not without."""
    return encoder.rank(word.title()) < 1 <= encoder.rank(word.lower())


def _recased(encoder: "Encoder", text: str, language: str) -> str:
    shouted = text.isupper()

    def cased(found: re.Match[str]) -> str:
        word = found[0]
        if word.islower() or (word.isupper() and (shouted or len(word) > 3)):
            strange = language == "en" and is_unusual(word)
            proper = len(word) > 2 and (strange or _mostly_capital(encoder, word))
            if proper and (language == "en" or shouted or text.islower() or word.isupper()):
                word = word.title()
            elif shouted:
                word = word.lower()
        return word if len(word) == len(found[0]) else found[0]

    return _WORD.sub(cased, text)


def _chances(tagger: Tagger, text: str) -> "NDArray[np.float64]":
    """For each character, how likely it is to be in a person's name."""
    found = np.zeros(len(text))
    for start, end in split(text):
        encoding, outputs = tagger.encoder.run(text[start:end])
        logits = outputs["states"] @ tagger.weight.T + tagger.bias
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        if not np.isfinite(odds).all():
            raise FloatingPointError
        shares = odds[:, tagger.is_person].sum(axis=1) / odds.sum(axis=1)
        for (first, last), share in zip(encoding.offsets, shares, strict=True):
            found[start + first : start + last] = np.maximum(found[start + first : start + last], share)
    return found


def _opens(word: re.Match[str]) -> bool:
    return _SENTENCE_START.search(word.string, max(0, word.start() - 8), word.start()) is not None


def _is_name(encoder: "Encoder", word: re.Match[str], written: str, chance: float, language: str) -> bool:
    """`word` is in the recased text."""
    if not _is_latin(written[0]):
        return not written.islower() and (len(written) > 1 or not written.isupper())
    if not word[0][0].isupper() or (len(written) > 1 and is_title(written)):
        return False
    if written.islower():
        return chance >= _LIKELY
    opens, known = _opens(word), _mostly_capital(encoder, written)
    if language == "en":
        # An inflected word that opens a sentence is mostly a verb, as in "Phoned Keller".
        is_verb = opens and is_inflected(fold(written)) and encoder.rank(word[0]) >= 1
        return not is_verb and chance >= (_POSSIBLE if known or is_unusual(written) else _LIKELY)
    if opens:
        return fold(written) not in stop_words(language) and chance >= (_POSSIBLE if known else _LIKELY)
    # The model learnt from English, so a capital tells more than its doubts. German gives every noun one.
    return known or language != "de" or chance >= _LIKELY


def names_in(tagger: Tagger, text: str) -> list[Span]:
    """Each name, without any title before it. A word that is in doubt stands as a name of its own."""
    # Names are in no dictionary, so a note of a few capitalised words would pass for another language.
    encoder, language = tagger.encoder, "en" if text.istitle() else language_of(text)
    readable, cased = is_readable(text), _recased(encoder, text, language)
    chances, found, last_is_sure = _chances(tagger, cased), list[Span](), False
    for word in _WORD.finditer(cased):
        (start, end), written = word.span(), text[slice(*word.span())]
        latin, chance = _is_latin(written[0]), chances[start:end].max()
        if (readable or latin) and _is_name(encoder, word, written, chance, language):
            everyday = _opens(word) and encoder.rank(written.lower()) < encoder.rank(written.title())
            is_sure = not latin or len(written) == 1 or (chance >= _LIKELY and not everyday)
            if found and _continues(text, found[-1][1], start, chances, sure=is_sure and last_is_sure):
                start = found.pop()[0]
            found.append((start, end))
            last_is_sure = is_sure
    return found


def _continues(text: str, start: int, end: int, chances: "NDArray[np.float64]", *, sure: bool) -> bool:
    """Whether what lies between two names makes them one, as a space or "van der" does."""
    between = list(_WORD.finditer(text, start, end))
    if not between:
        return sure and _WITHIN_A_NAME.fullmatch(text, start, end) is not None
    spaced = text[start:end] == f" {' '.join(each[0] for each in between)} "
    return spaced and len(between) <= 2 and all(chances[each.start()] >= _LIKELY for each in between)
