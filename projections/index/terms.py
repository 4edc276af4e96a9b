"""The index terms of a passage, in any script, from its own record alone.

Besides words there are marked terms, which no word can equal: who spoke, the subject's name, the day, the
identifiers and the names in the text.
"""

import re
import threading
from collections import Counter
from datetime import datetime
from typing import Any

import Stemmer  # type: ignore[import-not-found, unused-ignore]

from attestmem.projections.index.stopwords import ENGLISH, IRREGULAR
from attestmem.projections.normal_forms import normalize

# Raise this whenever a record's terms change, so that indexes are rebuilt.
VERSION = 3

SPEAKER, SUBJECT, DAY, IDENTIFIER, NAME = "by:", "of:", "on:", "id:", "name:"

_K1, _B, _AVERAGE_LENGTH = 1.2, 0.4, 20
_LONGEST_WORD = 64
# Han, kana, Hangul, Thai, Lao, Myanmar and Khmer. Korean has spaces, but joins particles to its words.
UNSPACED = (
    "\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af\uac00-\ud7a3"
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"
)
# The vowel signs of Indic scripts are marks, which `\w` leaves out.
_LETTER = rf"(?:[^\W\d_{UNSPACED}]|[\u0900-\u0963\u0981-\u09e3\u0a01-\u0df3\u0f71-\u0fbc])"
_WORD = re.compile(rf"[{UNSPACED}]+|\d+(?:[.,]\d+)*|{_LETTER}+")
_ASCII_WORD = re.compile(r"[a-z]+|\d+(?:[.,]\d+)*")
_UNSPACED = re.compile(f"[{UNSPACED}]")
# Accents, and the optional vowels and stretching of Hebrew and Arabic.
_OPTIONAL = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670\u00ad\u200c-\u200f]"
)
_DIGIT = re.compile(r"(?![0-9])\d")
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_CODE = re.compile(rf"[^\W_{UNSPACED}]+(?:[-\u2010-\u2013\u2212\uff0d_/.@][^\W_{UNSPACED}]+)*")
# Account, card and telephone numbers are written in groups.
_GROUPED = re.compile(
    r"(?<![\w.,/-])(?:[A-Z]{2}\d\d(?: [A-Z]{4})?|\d{2,5})(?: \d{2,6}){2,8}(?![\w/-]|[.,]\d)"
)
_QUANTITY = re.compile(
    r"(?:[a-z]{3,}-)?[\d.]+(?:[-/][\d.]+)*(?:st|nd|rd|th|s|k|m|bn|x|g|mg|mcg|kg|ml|l|cm|mm|km|h|hr|min|am|pm|[kmgt]b)?"
    r"(?:[-/][a-z]+)*"
)
_CAPITALISED = re.compile(r"\b[^\W\d_a-z][^\W\d_]+")
_HAS_CODE = re.compile(r"[\d@]")
_stemmers = threading.local()


def fold(text: str) -> str:
    """The text without case, accents, width or the script of its digits."""
    if text.isascii():
        return text.lower()
    bare = _OPTIONAL.sub("", normalize("NFKD", text).casefold())
    return _DIGIT.sub(lambda digit: str(int(digit[0])), normalize("NFC", bare))


def words(text: str) -> list[str]:
    """Folded words and numbers in order. A run of an unspaced script is one word."""
    folded = fold(text)
    return (_ASCII_WORD if folded.isascii() else _WORD).findall(folded)


def is_unspaced(word: str) -> bool:
    return _UNSPACED.match(word) is not None


def stem(word: str) -> str:
    """The term for a word of a spaced script."""
    first = word[0]
    if first.isdigit():
        number = word.replace(",", "" if _THOUSANDS.fullmatch(word) else ".")
        return number[:_LONGEST_WORD]
    language = "russian" if "а" <= first <= "я" else "arabic" if "ء" <= first <= "ي" else "english"
    return _root(_stemmer(language).stemWord(IRREGULAR.get(word, word[:_LONGEST_WORD])))


def stems(found: list[str]) -> list[str]:
    """`stem` of each word, with English stop words left as they are."""
    english = _stemmer("english").stemWord
    return [
        word
        if word in ENGLISH
        else _root(english(IRREGULAR.get(word, word[:_LONGEST_WORD])))
        if "a" <= word < "{"
        else stem(word)
        for word in found
    ]


def _root(stemmed: str) -> str:
    # The stemmer keeps "allergy" from "allergic", and "diagnosis" from "diagnosed".
    return stemmed.removesuffix("i") if len(stemmed) > 5 else stemmed


def _stemmer(language: str) -> Any:
    if (stemmer := getattr(_stemmers, language, None)) is None:
        # With no cache: it would keep the words of erased records.
        stemmer = Stemmer.Stemmer(language, 0)
        setattr(_stemmers, language, stemmer)
    return stemmer


def terms(text: str) -> list[str]:
    """Stems without English stop words; for unspaced scripts, pairs of characters and single ideographs."""
    found: list[str] = []
    for word in words(text):
        if word in ENGLISH:
            continue
        if word.isascii() or not is_unspaced(word):
            found.append(stem(word))
        else:
            found += [word[i : i + 2] for i in range(len(word) - 1)]
            found += [letter for letter in word if letter >= "\u3400" or len(word) == 1]
    return found


def identifiers(text: str) -> list[tuple[str, int, int]]:
    """Codes such as ACME-48201, long numbers and e-mail addresses: each without punctuation, and where."""
    if not _HAS_CODE.search(text):
        return []
    grouped = [(squeeze(m[0]), *m.span()) for m in _GROUPED.finditer(text) if len(m[0]) > 10]
    found = list(grouped)
    for match in _CODE.finditer(text):
        if not _HAS_CODE.search(match[0]) or any(start <= match.start() < end for _, start, end in grouped):
            continue
        # "INV-204-related" is about INV-204.
        written = match[0] if "@" in match[0] else re.sub(r"(?<=\d)(?:-[a-z]{4,})+$", "", match[0])
        code = fold(written)
        if re.fullmatch(r"\d{1,4}([-/.])\d\d?\1\d{1,4}|\d+\.\d+|\d{4}[-–/](?:\d\d|[12]\d{3})", code):
            continue
        numbered = re.fullmatch(r"\d{5,}|[a-z]+-\d+|\d+(?:-\d+)+", code) and len(code) > 5 - code.isdigit()
        if numbered or not _QUANTITY.fullmatch(code):
            found.append((squeeze(code), match.start(), match.start() + len(written)))
    return sorted(found, key=lambda code: code[1])


def squeeze(text: str) -> str:
    """Only the folded letters and digits, so that `ACME 48201` and `acme-48201` are equal."""
    return re.sub(r"[\W_]+", "", fold(text))[: 2 * _LONGEST_WORD]


def term_weights(
    text: str,
    *,
    subject: str,
    speaker: str | None = None,
    key: str | None = None,
    occurred_at: datetime | None = None,
) -> dict[str, float]:
    """BM25's term-frequency weights, against a fixed average length so that no other record has a say."""
    counts = Counter(terms(text))
    if key:
        counts.update(terms(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key)))
    damping = _K1 * (1 - _B + _B * counts.total() / _AVERAGE_LENGTH)
    weights = {term: count * (_K1 + 1) / (count + damping) for term, count in counts.items()}
    marked = [SUBJECT + term for term in terms(subject)]
    marked += [IDENTIFIER + code for field in (text, subject, key or "") for code, _, _ in identifiers(field)]
    capitalised = (fold(word) for word in _CAPITALISED.findall(text) if word[0].isupper())
    marked += [NAME + stem(word) for word in capitalised if word and word not in ENGLISH]
    if speaker:
        marked += [SPEAKER + term for term in terms(speaker)]
    if occurred_at:
        marked += [f"{DAY}{occurred_at.year}-{occurred_at.month}", f"{DAY}{occurred_at.date()}"]
    weights.update(dict.fromkeys(marked, 1.0))
    return weights
