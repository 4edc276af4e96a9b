"""The index terms of a passage, in any script, from its own record alone.

Besides words there are marked terms, which no word can equal: who spoke, the subject's name, the day, the
identifiers and the names in the text.
"""

import re
from collections import Counter
from datetime import datetime

from attestmem.inputs.languages import language_of, stem, stop_words
from attestmem.inputs.words import UNSPACED, fold, is_unspaced, words

# Raise this whenever a record's terms change, so that indexes are rebuilt.
VERSION = 6

SPEAKER, SUBJECT, DAY, IDENTIFIER, NAME = "by:", "of:", "on:", "id:", "name:"
SOLE_SPEAKER = "by only:"
"""Marks a speaker's name that is a single word."""

_K1, _B, _AVERAGE_LENGTH = 1.2, 0.4, 20
_LONGEST_WORD = 64
# 1,250.00 and 1.250,00 are one number.
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_CODE = re.compile(rf"[^\W_{UNSPACED}]+(?:[-\u2010-\u2013\u2212\uff0d_/.@][^\W_{UNSPACED}]+)*")
# Account, card and telephone numbers are written in groups.
_GROUPED = re.compile(
    r"(?<![\w.,/-])(?:[A-Z]{2}\d\d(?: [A-Z]{4})?|\d{2,5})(?: \d{2,6}){2,8}(?![\w/-]|[.,]\d)"
)
_QUANTITY = re.compile(
    r"(?:[a-z]{3,}-)?[\d.]+(?:[-/][\d.]+)*(?:st|nd|rd|th|er|e|eme|s|k|m|bn|x|g|mg|mcg|kg|ml|l|cm|mm|km|h|hr|min|am|pm|[kmgt]b)?"
    r"(?:[-/][a-z]+)*"
)
_CAPITALISED = re.compile(r"\b[^\W\d_a-z][^\W\d_]+")
_HAS_CODE = re.compile(r"[\d@]")


def term(word: str, language: str) -> str:
    """The term for a folded word of a spaced script, or for a number however it is written."""
    word = word[:_LONGEST_WORD]
    if not word[0].isdigit():
        return stem(word, language)
    if grouped := _THOUSANDS.fullmatch(word):
        word = word.replace(grouped[1], "")
    return re.sub(r"\.0+$", "", word.replace(",", "."))


def terms(text: str, language: str | None = None) -> list[str]:
    """Stems without stop words; for unspaced scripts, pairs of characters and single ideographs."""
    folded, found = words(text), list[str]()
    language = language or language_of(text)
    for word in folded:
        if word in stop_words(language):
            continue
        if word.isascii() or not is_unspaced(word):
            found.append(term(word, language))
        else:
            found += [word[i : i + 2] for i in range(len(word) - 1)]
            found += [letter for letter in word if letter >= "\u3400" or len(word) == 1]
    return found


def name_term(word: str) -> str:
    """What the forms of a folded name share. Of the known languages, Polish alone declines names."""
    return term(word, "pl")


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
    capitalised = " ".join(word for word in _CAPITALISED.findall(text) if word[0].isupper())
    named = ((SUBJECT, subject), (SPEAKER, speaker or ""), (NAME, capitalised))
    marked = [mark + name_term(word) for mark, field in named for word in words(field)]
    marked += [SOLE_SPEAKER + name_term(said[0])] if len(said := words(speaker or "")) == 1 else []
    marked += [IDENTIFIER + code for field in (text, subject, key or "") for code, _, _ in identifiers(field)]
    if occurred_at:
        marked += [f"{DAY}{occurred_at.year}-{occurred_at.month}", f"{DAY}{occurred_at.date()}"]
    weights.update(dict.fromkeys(marked, 1.0))
    return weights
